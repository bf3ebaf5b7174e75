//! The memory plan, the limit, and the buffer hook.

use std::sync::{Arc, Mutex};

use batchwell::ndarray::{Array2, Ix1};
use batchwell::{BufferEvent, ErrorKind, Field, FromFn, Loader, from_array, from_fn};

use crate::support::*;
use crate::tables::{BLOCK_BYTES, Tables};

fn rows_of(bytes: usize) -> FromFn<Field<u8, Ix1>> {
    from_fn(100, Field::new("x", [bytes]), |index, out, _| {
        out.into_slice().unwrap().fill(index as u8);
        Ok(())
    })
}

#[test]
fn the_plan_is_kept_whatever_the_thread_count() {
    for threads in [1, 9] {
        let loader = builder(rows_of(10_000), 10).threads(threads).held_batches(2).build().unwrap();
        let plan = loader.memory_plan();
        assert!((100_000..101_000).contains(&plan.batch_bytes), "{plan}");
        assert_eq!(plan.total_bytes(), 5 * plan.batch_bytes + plan.scratch_bytes);
        let mut previous = None;
        for batch in loader.epochs(0..3).batches() {
            assert_eq!(loader.stats().buffer_bytes, 5 * plan.batch_bytes);
            previous.replace(batch.unwrap());
        }
    }
}

#[test]
fn a_stream_makes_no_more_blocks_than_were_planned() {
    for (window, prefetch) in [(None, 0), (None, 9), (Some(7), 9), (Some(100), 0), (Some(100), 4)] {
        let tables = Tables::new(&[400, 300, 500], 10);
        let loader = builder(tables.clone(), 16).prefetch(prefetch).shuffle(window.is_some());
        let loader = loader.shuffle_window(window.unwrap_or(1)).build().unwrap();
        assert_eq!(ids(loader.epochs(0..3).batches()).len(), 3600);
        let (made, planned) =
            (tables.blocks_made.get() as u64, loader.memory_plan().pass_bytes / BLOCK_BYTES);
        assert!(made <= planned && planned < 40, "{made} of {planned} for {window:?}, {prefetch}");
    }
}

#[test]
fn the_plan_counts_data_in_memory() {
    let loader = builder(from_array("x", Array2::<f32>::zeros((100, 10))), 4).build().unwrap();
    assert_eq!(loader.memory_plan().source_bytes, 4000);
    assert!(loader.memory_plan().to_string().contains("4.0 kB in the source"));
}

#[test]
fn the_default_prefetch_follows_the_batch_size_and_the_limit() {
    let prefetch = |bytes, limit| {
        let loader = Loader::builder(rows_of(bytes)).batch_size(10).threads(1).memory_limit(limit);
        loader.build().unwrap().memory_plan().prefetch
    };
    assert_eq!([10, 900_000, 9_000_000].map(|bytes| prefetch(bytes, 1 << 30)), [64, 5, 2]);
    assert_eq!(prefetch(900_000, 40_000_000), 3);
}

#[test]
fn a_plan_over_the_limit_is_refused_with_figures_and_advice() {
    let built = builder(rows_of(1_000_000), 10).memory_limit(25_000_000).build();
    let phrases = ["40.3 MB", "3 prefetched", "25.0 MB", "lower the batch size"];
    assert_error(built, ErrorKind::Memory, &phrases);
    assert_error(builder(rows_of(1 << 50), 10).build(), ErrorKind::Memory, &["memory limit"]);
}

#[test]
fn keeping_batches_past_the_limit_is_an_error_and_not_a_hang() {
    without_hanging(|| {
        for threads in [0, 2] {
            let loader = builder(rows_of(100_000), 10).threads(threads).memory_limit(6_900_000);
            let loader = loader.build().unwrap();
            let mut kept: Vec<_> = loader.epoch(0).collect();
            assert_error(kept.pop().unwrap(), ErrorKind::Memory, &["all 6 batch buffers", "kept"]);
            assert_eq!(kept.len(), 6);
            drop(kept);
            assert_eq!(loader.epoch(0).map(Result::unwrap).count(), 10);
            let plan = loader.memory_plan();
            let planned = (plan.prefetch as u64 + 1) * plan.batch_bytes;
            wait_until(|| loader.stats().buffer_bytes == planned);
        }
    });
}

#[test]
fn the_hook_sees_each_buffer_once_at_each_end_of_its_life() {
    let (alive, created) = (Arc::new(Mutex::new(Vec::new())), Counter::default());
    let (list, count) = (Arc::clone(&alive), created.clone());
    let loader = builder(rows_of(1000), 10).on_buffer(move |event| match event {
        BufferEvent::Created { start, bytes, .. } => {
            assert_eq!(start.addr() % 4096, 0);
            list.lock().unwrap().push(start.addr()..start.addr() + bytes);
            count.add(1);
        }
        BufferEvent::Released { start, bytes, .. } => {
            list.lock().unwrap().retain(|range| *range != (start.addr()..start.addr() + bytes));
        }
        _ => {}
    });
    let loader = loader.build().unwrap();
    for batch in loader.epochs(0..3).batches() {
        let address = batch.unwrap().views().as_ptr().addr();
        assert!(alive.lock().unwrap().iter().any(|range| range.contains(&address)));
    }
    assert_eq!(created.get(), 4);
    let last = loader.batch_of(&[0]).unwrap();
    drop(loader);
    wait_until(|| alive.lock().unwrap().len() == 1);
    drop(last);
    wait_until(|| alive.lock().unwrap().is_empty());
}

#[test]
fn one_outsized_sample_does_not_pin_its_arena() {
    for threads in [0, 1] {
        let data = from_fn(200, pair(), |index, out, cx| {
            let bytes = if index == 0 { 20_000_000 } else { 100 };
            cx.arena().alloc_layout(std::alloc::Layout::array::<u8>(bytes)?);
            write(index as u64, out, cx)
        });
        let loader = builder(data, 4).threads(threads).prefetch(0).build().unwrap();
        let mut pass = loader.epoch(0);
        pass.next();
        assert!(loader.stats().arena_bytes >= 20_000_000);
        assert_eq!(pass.map(Result::unwrap).count(), 49);
        assert!(loader.stats().arena_bytes < 1_000_000);
    }
}
