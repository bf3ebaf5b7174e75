//! Passes and loaders give back their memory and threads.

mod process;
#[allow(dead_code)]
#[path = "engine/support.rs"]
mod support;

use std::cell::RefCell;

use batchwell::{Field, Loader, Pool, from_fn, from_iter};
use process::Usage;
use support::*;

fn abandoned_passes_leave_nothing<L: batchwell::Layout>(loader: &Loader<L>, passes: u64) {
    let abandon = |epoch: u64| {
        let steps = epoch as usize % 3;
        let taken = match epoch % 2 {
            0 => loader.epoch(epoch).take(steps).map(Result::unwrap).count(),
            _ => loader.epochs(epoch..).batches().take(steps).map(Result::unwrap).count(),
        };
        assert_eq!(taken, steps);
    };
    (0..100).for_each(abandon);
    let (before, plan) = (Usage::now(), loader.memory_plan());
    (0..passes).for_each(abandon);
    before.assert_returns(100_000);
    wait_until(|| loader.stats().buffer_bytes <= 4 * plan.batch_bytes);
}

/// Counts when its thread ends.
struct Farewell(Counter);

impl Drop for Farewell {
    fn drop(&mut self) {
        self.0.add(1);
    }
}

fn the_last_owner_joins_the_threads() {
    thread_local!(static FAREWELL: RefCell<Option<Farewell>> = const { RefCell::new(None) });
    let (before, ended) = (Usage::now(), Counter::default());
    let (pool, counter) = (Pool::new(5).unwrap(), ended.clone());
    let data = from_fn(2, pair(), move |index, out, cx| {
        if index == 0 {
            rayon::broadcast(|_| FAREWELL.set(Some(Farewell(counter.clone()))));
        }
        write(index as u64, out, cx)
    });
    let mut pass = builder(data, 1).pool(&pool).build().unwrap().epoch(0);
    drop(pool);
    let batch = pass.next().unwrap().unwrap();
    assert_eq!((pass.by_ref().count(), ended.get()), (1, 0));
    drop(pass);
    assert_eq!((ended.get(), batch.len()), (5, 1));
    before.assert_returns(100_000);
}

fn a_thread_that_was_left_behind_ends_with_its_sample() {
    let (before, gate) = (Usage::now(), Gate::default());
    let pass = builder(gate.holding(8, 0), 4).threads(4).build().unwrap().epoch(0);
    wait_until(|| gate.arrivals.get() == 1);
    drop(pass);
    gate.open();
    before.assert_returns(100_000);
}

#[test]
fn nothing_is_left_behind() {
    without_hanging(|| {
        the_last_owner_joins_the_threads();
        a_thread_that_was_left_behind_ends_with_its_sample();

        let pages = from_fn(100, Field::<u8, _>::new("x", [8192]), |_, out, _| {
            out.into_slice().unwrap().fill(1);
            Ok(())
        });
        abandoned_passes_leave_nothing(&builder(pages, 2).shuffle(true).build().unwrap(), 10_000);

        // Each partition keeps a file open for as long as it is being read.
        let open = |_| {
            let file = std::fs::File::open(std::env::current_exe()?)?;
            Ok((0u64..).scan(file, |_, id| Some(id)))
        };
        let files = from_iter(3, pair(), open, |&id, out, cx| write(id, out, cx)).block_rows(2);
        let (before, loader) = (Usage::now(), builder(files, 2).shuffle(true).shuffle_window(6));
        let loader = loader.build().unwrap();
        abandoned_passes_leave_nothing(&loader, 2000);
        wait_until(|| Usage::now().open_files == before.open_files);
    });
}
