//! Samples that take turns with the memory budget.

use std::sync::Arc;

use shuttle::thread;

use crate::budget::Budget;
use crate::explore;
use crate::gate::{Gate, Refusal, Rules, Shrink};

const LIMIT: u64 = 100;

struct Arena;

impl Shrink for Arena {
    fn shrink(&mut self) {}
}

/// Runs one sample on each thread. A sample asks for each of its sizes in turn, and a refused one
/// gives up what it holds.
fn run<const N: usize>(room: u64, samples: [&'static [u64]; N]) -> [Result<(), Refusal>; N] {
    let budget = Budget::new(LIMIT);
    let rules = Rules { room, large_bytes: 30, most_large: 2, modest_bytes: 0 };
    let gate = Arc::new(Gate::new(&budget, rules, (0..N).map(|_| Arena)));
    let keeper = Arc::downgrade(&gate);
    budget.add_keeper(keeper);
    let threads: [_; N] = std::array::from_fn(|own| {
        let sizes = samples[own];
        let gate = Arc::clone(&gate);
        thread::spawn(move || {
            let (arena, mut held) = gate.enter(own, sizes[0].min(room), || false).unwrap();
            let result = sizes.iter().try_for_each(|&wanted| {
                if wanted > held {
                    gate.grow(held, wanted, || false)?;
                    held = wanted;
                }
                thread::yield_now();
                Ok(())
            });
            if result.is_err() {
                assert!(gate.settle(std::mem::take(&mut held), 0));
            }
            gate.leave(own, arena, held);
            // A next sample, which may find the arena where this one has left it.
            let (arena, held) = gate.enter(own, held.min(room), || false).unwrap();
            gate.leave(own, arena, held);
            result
        })
    });
    let results = threads.map(|thread| thread.join().unwrap());
    assert!(budget.peak() <= LIMIT);
    // What idle arenas keep must give way to a need.
    assert!(budget.take(LIMIT));
    budget.give_back(LIMIT);
    drop(gate);
    assert_eq!(budget.used(), 0);
    results
}

#[test]
fn samples_that_fit_one_at_a_time_all_run() {
    explore(|| assert_eq!(run(LIMIT, [&[5, 70], &[5, 80], &[10, 20]]), [Ok(()); 3]));
}

#[test]
fn without_room_they_take_turns_up_to_the_limit() {
    explore(|| assert_eq!(run(0, [&[60, 100], &[90], &[1, 2, 99]]), [Ok(()); 3]));
}

#[test]
fn a_sample_over_the_limit_is_refused_and_holds_up_no_other() {
    explore(|| {
        let results = run(LIMIT, [&[10, 101], &[10, 60], &[5]]);
        assert_eq!(results, [Err(Refusal::OverLimit), Ok(()), Ok(())]);
    });
}

#[test]
fn samples_that_each_need_what_the_other_holds_do_not_deadlock() {
    // One may be refused, after which the engine starts again with one sample at a time.
    explore(|| assert!(run(LIMIT, [&[50, 90], &[50, 90]]).contains(&Ok(()))));
}
