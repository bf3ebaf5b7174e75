//! Slots between trainers and workers, with reading ahead and pauses for memory.

use std::sync::Arc;
use std::time::Duration;

use shuttle::sync::atomic::AtomicUsize;
use shuttle::sync::atomic::Ordering::SeqCst;
use shuttle::thread;

use crate::scheduler::{PassId, PlanOutcome, Scheduler, Work};
use crate::share::{Part, Whole};
use crate::{Level, explore};

const FOR_EVER: Duration = Duration::MAX;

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
    /// It is short of memory while a batch is planned but not finished.
    has_room_for_one_batch: bool,
    /// How many blocks can be read ahead. Each waits for `released`.
    blocks_ahead: usize,
    unfinished: AtomicUsize,
    reads_claimed: AtomicUsize,
    reads_begun: Level,
    reads_ended: AtomicUsize,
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
    type Reads = Arc<Script>;

    fn plan(&mut self, (): &mut ()) -> PlanOutcome {
        let script = &self.script;
        assert_eq!(script.planners.fetch_add(1, SeqCst), 0, "two workers plan one pass");
        let others = script.unfinished.fetch_add(1, SeqCst);
        assert!(others == 0 || !script.has_room_for_one_batch, "it planned while short of memory");
        self.number = script.planned.fetch_add(1, SeqCst);
        if script.plans_wait {
            script.taken.wait_for(self.number);
        }
        let rows = script.batches[self.number];
        (self.writes, self.finishes) = ((0..rows).map(|_| AtomicUsize::new(0)).collect(), 0);
        script.planners.fetch_sub(1, SeqCst);
        PlanOutcome { rows, has_more: self.number + 1 < script.batches.len() }
    }

    fn prepare(&mut self) {}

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
        self.script.unfinished.fetch_sub(1, SeqCst);
    }

    fn is_short_of_memory(script: &Arc<Script>) -> bool {
        script.has_room_for_one_batch && script.unfinished.load(SeqCst) > 0
    }

    fn read(script: &Arc<Script>, (): &mut ()) -> bool {
        if script.reads_claimed.fetch_add(1, SeqCst) >= script.blocks_ahead {
            return false;
        }
        script.reads_begun.raise();
        script.released.wait_for(1);
        script.reads_ended.fetch_add(1, SeqCst);
        true
    }

    fn help((): &mut ()) -> bool {
        false
    }

    fn woke((): &mut ()) {}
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
        let script = Arc::new(script);
        let id = scheduler.open(slots, Some(Arc::clone(&script)));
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

/// Checks `trainer` beside each of these numbers of workers.
fn check(worker_counts: &[usize], trainer: fn(&Arc<Scheduler<Slot>>)) {
    check_with(worker_counts, None, trainer);
}

/// With `is_runnable`, all workers but one start in reserve.
fn check_with(
    worker_counts: &[usize],
    is_runnable: Option<fn(usize) -> bool>,
    trainer: fn(&Arc<Scheduler<Slot>>),
) {
    for &workers in worker_counts {
        let world = move || {
            let (scheduler, deques) =
                Scheduler::new(workers, 1, is_runnable.map(|own| Box::new(own) as _));
            let scheduler = Arc::new(scheduler);
            let spawn = |(index, deque)| {
                let scheduler = Arc::clone(&scheduler);
                thread::spawn(move || scheduler.work(index, &deque, &mut ()))
            };
            let threads: Vec<_> = deques.into_iter().enumerate().map(spawn).collect();
            trainer(&scheduler);
            assert!(is_runnable.is_some() || scheduler.on_duty() == workers);
            assert_eq!(scheduler.shut_down(FOR_EVER), vec![true; workers]);
            threads.into_iter().for_each(|thread| thread.join().unwrap());
        };
        explore(world);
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
fn workers_in_reserve_lose_no_batch_and_stop_with_the_others() {
    for is_runnable in [|_| true, |_| false] {
        check_with(&[2, 3], Some(is_runnable), |scheduler| {
            Trainer::open(scheduler, script(&[3, 0, 2, 1, 3, 2]), 2).run_to_end(1);
        });
    }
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

#[test]
fn a_pass_that_is_short_of_memory_plans_one_batch_at_a_time_and_still_ends() {
    check(&[1, 2, 3], |scheduler| {
        let tight = Script { has_room_for_one_batch: true, ..script(&[2, 0, 3, 1]) };
        Trainer::open(scheduler, tight, 3).run_to_end(2);
    });
}

#[test]
fn a_stuck_read_holds_up_no_batch_and_closing_waits_for_it() {
    check(&[2, 3], |scheduler| {
        let mut trainer =
            Trainer::open(scheduler, Script { blocks_ahead: 1, ..script(&[2, 1]) }, 1);
        let script = Arc::clone(&trainer.script);
        scheduler.call_for_reads(1);
        script.reads_begun.wait_for(1);
        trainer.step(1);
        trainer.step(1);
        script.released.raise();
        trainer.close();
        assert_eq!(script.reads_ended.load(SeqCst), 1);
    });
}

#[test]
fn a_caller_can_make_its_own_batches_while_every_worker_is_stuck() {
    check(&[1], |scheduler| {
        let stuck = Trainer::open(scheduler, Script { has_stuck_row: true, ..script(&[1]) }, 1);
        stuck.script.stuck.wait_for(1);
        let mut inner = Trainer::open(scheduler, script(&[2, 3]), 2);
        while scheduler.work_for(inner.id, &mut ()) {}
        inner.step(1);
        inner.run_to_end(1);
        stuck.script.released.raise();
        stuck.run_to_end(1);
    });
}
