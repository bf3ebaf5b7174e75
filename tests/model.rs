//! The slot protocol under a model checker, which tries thousands of interleavings.
//!
//! No timer ever rescues a waiter here, so a lost wake-up is reported as a deadlock. The checker
//! treats every atomic as sequentially consistent, and each deque operation as one step.

#[path = "../src/engine/scheduler.rs"]
mod scheduler;
#[path = "../src/engine/share.rs"]
mod share;

use std::sync::Arc;
use std::time::Duration;

use scheduler::{PassId, Planned, Scheduler, Work};
use share::{Part, Whole};
use shuttle::sync::atomic::AtomicUsize;
use shuttle::sync::atomic::Ordering::SeqCst;
use shuttle::sync::{Condvar, Mutex};
use shuttle::thread;

mod sync {
    use std::sync::LockResult;
    use std::time::Duration;

    use shuttle::rand::{Rng, thread_rng};
    pub use shuttle::sync::atomic::AtomicUsize;
    pub use shuttle::sync::{Mutex, MutexGuard};

    /// Adds timeouts to the checker's own, which has none.
    pub struct Condvar(shuttle::sync::Condvar);

    pub struct Waited(bool);

    impl Waited {
        pub fn timed_out(&self) -> bool {
            self.0
        }
    }

    impl Condvar {
        pub fn new() -> Self {
            Self(shuttle::sync::Condvar::new())
        }

        pub fn notify_one(&self) {
            self.0.notify_one();
        }

        pub fn notify_all(&self) {
            self.0.notify_all();
        }

        pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
            self.0.wait(guard)
        }

        /// Times out at once, or just as it is notified, or never.
        pub fn wait_timeout<'a, T>(
            &self,
            guard: MutexGuard<'a, T>,
            _: Duration,
        ) -> LockResult<(MutexGuard<'a, T>, Waited)> {
            let choice = thread_rng().gen_range(0..4);
            let guard = if choice == 0 { guard } else { self.0.wait(guard).unwrap() };
            Ok((guard, Waited(choice < 2)))
        }

        /// Times out only if there is no time at all.
        pub fn wait_timeout_while<'a, T>(
            &self,
            guard: MutexGuard<'a, T>,
            time: Duration,
            mut waits: impl FnMut(&mut T) -> bool,
        ) -> LockResult<(MutexGuard<'a, T>, Waited)> {
            let guard = self.0.wait_while(guard, |value| !time.is_zero() && waits(value));
            Ok((guard.unwrap(), Waited(time.is_zero())))
        }
    }
}

const FOR_EVER: Duration = Duration::MAX;

/// A count that can be waited for.
#[derive(Default)]
struct Level(Mutex<usize>, Condvar);

impl Level {
    fn raise(&self) {
        *self.0.lock().unwrap() += 1;
        self.1.notify_all();
    }

    fn wait_for(&self, level: usize) {
        drop(self.1.wait_while(self.0.lock().unwrap(), |now| *now < level));
    }
}

/// What one pass does.
#[derive(Default)]
struct Script {
    /// The rows of each batch.
    batches: Vec<usize>,
    /// A batch can be planned only once the trainer has the one before it, as from a live feed.
    plans_wait: bool,
    /// The first row of the first batch waits for `released`.
    has_stuck_row: bool,
    /// Only as many workers are woken as there are CPUs, of which the model has one.
    has_quick_rows: bool,
    planned: AtomicUsize,
    planners: AtomicUsize,
    taken: Level,
    filled: Level,
    stuck: Level,
    released: Level,
}

fn script(batches: &[usize]) -> Script {
    Script { batches: batches.to_vec(), ..Script::default() }
}

struct Slot {
    script: Arc<Script>,
    number: usize,
    /// How often each row was written.
    writes: Vec<AtomicUsize>,
    finishes: usize,
}

impl Work for Slot {
    type Worker = ();

    fn plan(&mut self, (): &mut ()) -> Planned {
        let script = &self.script;
        assert_eq!(script.planners.fetch_add(1, SeqCst), 0, "two workers plan one pass");
        self.number = script.planned.fetch_add(1, SeqCst);
        if script.plans_wait {
            script.taken.wait_for(self.number);
        }
        let rows = script.batches[self.number];
        (self.writes, self.finishes) = ((0..rows).map(|_| AtomicUsize::new(0)).collect(), 0);
        script.planners.fetch_sub(1, SeqCst);
        Planned { rows, more: self.number + 1 < script.batches.len() }
    }

    fn grain(&self) -> usize {
        if self.script.has_quick_rows { 8 } else { 1 }
    }

    fn fill(part: &mut Part<Self>, (): &mut ()) {
        for row in part.rows() {
            if part.script.has_stuck_row && (part.number, row) == (0, 0) {
                part.script.stuck.raise();
                part.script.released.wait_for(1);
            }
            assert_eq!(part.writes[row].fetch_add(1, SeqCst), 0, "a row has two writers");
            assert_eq!(part.finishes, 0, "a row is written after its batch was finished");
            part.script.filled.raise();
        }
    }

    fn finish(&mut self, (): &mut ()) {
        self.finishes += 1;
    }

    fn help((): &mut ()) -> bool {
        false
    }

    fn woke((): &mut (), _: bool) {}
}

/// The trainer's side of a pass.
struct Trainer<'a> {
    scheduler: &'a Scheduler<Slot>,
    script: Arc<Script>,
    id: PassId,
    slots: usize,
    taken: usize,
}

impl<'a> Trainer<'a> {
    fn open(scheduler: &'a Scheduler<Slot>, script: Script, slots: usize) -> Self {
        let (id, script) = (scheduler.open(slots), Arc::new(script));
        let slot = || Slot { script: Arc::clone(&script), number: 0, writes: vec![], finishes: 0 };
        scheduler.submit(id, &mut (0..slots).map(|_| Whole::new(slot())).collect());
        Self { scheduler, script, id, slots, taken: 0 }
    }

    /// Takes the next batch, checks it and hands its slot back.
    fn step(&mut self, wanted: usize) {
        let slot = self.scheduler.take(self.id, wanted, FOR_EVER).expect("it waited for ever");
        assert!(Arc::ptr_eq(&slot.script, &self.script), "the slot is another pass's");
        assert_eq!((slot.number, slot.finishes), (self.taken, 1));
        assert!(slot.writes.iter().all(|count| count.load(SeqCst) == 1), "a row is unwritten");
        self.taken += 1;
        self.script.taken.raise();
        self.scheduler.submit(self.id, &mut vec![slot]);
    }

    fn close(self) {
        let mut slots = Vec::new();
        assert!(self.scheduler.close(self.id, FOR_EVER, &mut slots));
        assert_eq!(slots.len(), self.slots, "a slot was lost");
    }

    fn run_to_end(mut self, wanted: usize) {
        while self.taken < self.script.batches.len() {
            self.step(wanted);
        }
        self.close();
    }
}

/// Checks `trainer` beside each of these numbers of workers, under seeded schedules of two kinds.
fn check(worker_counts: &[usize], trainer: fn(&Arc<Scheduler<Slot>>)) {
    use shuttle::scheduler::{PctScheduler, RandomScheduler};
    for &workers in worker_counts {
        let world = move || {
            let (scheduler, deques) = Scheduler::new(workers, 1);
            let scheduler = Arc::new(scheduler);
            let spawn = |(index, deque)| {
                let scheduler = Arc::clone(&scheduler);
                thread::spawn(move || scheduler.work(index, &deque, &mut ()))
            };
            let threads: Vec<_> = deques.into_iter().enumerate().map(spawn).collect();
            trainer(&scheduler);
            assert_eq!(scheduler.shut_down(FOR_EVER), vec![true; workers]);
            threads.into_iter().for_each(|thread| thread.join().unwrap());
        };
        let config = || {
            let mut config = shuttle::Config::new();
            (config.silence_warnings, config.stack_size) = (true, 1 << 18);
            config
        };
        shuttle::Runner::new(RandomScheduler::new_from_seed(1, 150), config()).run(world);
        shuttle::Runner::new(PctScheduler::new_from_seed(1, 4, 150), config()).run(world);
    }
}

#[test]
fn batches_arrive_in_order_with_every_row_written_once() {
    check(&[1, 2, 3], |scheduler| Trainer::open(scheduler, script(&[3, 0, 2, 1]), 2).run_to_end(1));
}

#[test]
fn a_trainer_that_wants_several_batches_is_woken_for_the_last_few() {
    check(&[1, 2], |scheduler| Trainer::open(scheduler, script(&[1, 2, 1, 1]), 3).run_to_end(2));
}

#[test]
fn quick_rows_are_all_filled_though_few_workers_are_woken() {
    check(&[2, 3], |scheduler| {
        let quick = Script { has_quick_rows: true, ..script(&[17, 2, 9]) };
        Trainer::open(scheduler, quick, 2).run_to_end(1);
    });
}

#[test]
fn two_passes_share_the_workers() {
    check(&[1, 2], |scheduler| {
        let other = Arc::clone(scheduler);
        let other = thread::spawn(move || Trainer::open(&other, script(&[2, 1]), 1).run_to_end(1));
        scheduler.call_for_help(1);
        Trainer::open(scheduler, script(&[2, 2]), 2).run_to_end(1);
        other.join().unwrap();
    });
}

#[test]
fn an_abandoned_pass_gives_back_every_slot_and_the_next_one_works() {
    check(&[1, 2], |scheduler| {
        Trainer::open(scheduler, script(&[2; 9]), 2).close();
        let mut second = Trainer::open(scheduler, script(&[2; 9]), 3);
        second.step(1);
        second.close();
        Trainer::open(scheduler, script(&[2]), 1).run_to_end(1);
    });
}

#[test]
fn a_plan_that_waits_never_keeps_a_planned_batch_from_being_filled() {
    check(&[1, 2, 3], |scheduler| {
        Trainer::open(scheduler, Script { plans_wait: true, ..script(&[2, 2, 1]) }, 3)
            .run_to_end(1);
    });
}

#[test]
fn a_stuck_row_holds_up_nothing_else_and_its_slot_never_comes_back() {
    check(&[2, 3], |scheduler| {
        let stuck = Trainer::open(scheduler, Script { has_stuck_row: true, ..script(&[3, 2]) }, 2);
        stuck.script.stuck.wait_for(1);
        stuck.script.filled.wait_for(4);
        let mut slots = Vec::new();
        assert!(!scheduler.close(stuck.id, Duration::ZERO, &mut slots));
        assert!(slots.iter().all(|slot| slot.number == 1));
        let mut next = Trainer::open(scheduler, script(&[1, 2]), 2);
        next.step(1);
        stuck.script.released.raise();
        next.run_to_end(1);
    });
}

#[test]
fn idle_workers_are_woken_to_steal_rows() {
    check(&[2, 3], |scheduler| {
        let trainer = Trainer::open(scheduler, Script { has_stuck_row: true, ..script(&[4]) }, 1);
        trainer.script.filled.wait_for(3);
        trainer.script.released.raise();
        trainer.run_to_end(1);
    });
}
