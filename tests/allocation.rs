//! The engine allocates nothing once it is warm.

mod process;
#[allow(dead_code)]
#[path = "engine/support.rs"]
mod support;

use batchwell::ndarray::Array2;
use batchwell::{
    Batch, Buckets, Field, Order, Ragged, Result, Stage, from_array, from_fn, from_iter, mix,
    mix_streams,
};
use support::*;

#[track_caller]
fn assert_steady<L>(mut batches: impl Iterator<Item = Result<Batch<L>>>) {
    let mut use_batches = |count| batches.by_ref().take(count).map(Result::unwrap).count();
    use_batches(200);
    let before = process::allocations();
    assert_eq!(use_batches(1000), 1000);
    assert_eq!(process::allocations() - before, 0);
}

fn datasets(threads: usize, prefetch: usize) {
    let data = from_fn(50, pair(), |index, out, cx| {
        cx.stage(Stage::Decode);
        let scratch = cx.arena().alloc_slice_fill_copy(1000, index as u64);
        write(scratch[999], out, cx)
    });
    let loader =
        builder(data, 4).shuffle(true).threads(threads).prefetch(prefetch).build().unwrap();
    assert_steady(loader.endless());
    assert_steady((0..).flat_map(|epoch| loader.epoch(epoch)));

    let array = from_array("x", Array2::<f32>::zeros((50, 3)));
    assert_steady(builder(array, 4).threads(threads).prefetch(prefetch).build().unwrap().endless());

    let once = Order::weighted_without_replacement(&[1.0; 50], 30).unwrap();
    let weighted = builder(numbers(50), 4).order(once).shard(shard(3, 4));
    assert_steady(weighted.threads(threads).prefetch(prefetch).build().unwrap().endless());

    let tokens = from_fn(50, Ragged::<u8, _>::new("tokens", [64]), |index, mut out, _| {
        Ok(out.extend_from_slice(&[1; 64][..index])?)
    });
    let lengths = builder(tokens, 4).shuffle(true).buckets(Buckets::new().window(16)).map_batch(
        Field::<u32, _>::new("length", []),
        |tokens, mut out, _| {
            (0..out.len()).for_each(|row| out.row(row).fill(tokens.lengths[row]));
            Ok(())
        },
    );
    assert_steady(lengths.threads(threads).prefetch(prefetch).build().unwrap().endless());
}

/// How many blocks are in use at once depends on timing, unless nothing is prefetched.
fn streams_and_mixes(threads: usize) {
    let endless =
        || from_iter(2, pair(), |_| Ok(0u64..), |&id, out, cx| write(id, out, cx)).block_rows(8);
    for shuffle in [false, true] {
        let loader = builder(endless(), 4).shuffle(shuffle).shuffle_window(16);
        assert_steady(loader.threads(threads).prefetch(0).build().unwrap().epoch(0));
    }
    let mixed = mix_streams([(endless(), 1.0), (endless(), 2.0)]).unwrap();
    // The elastic order allocates for each window.
    let plain = builder(mixed, 4).elastic(false).batches_per_epoch(1 << 40);
    assert_steady(plain.threads(threads).prefetch(0).build().unwrap().epoch(0));
    // One worker, since each allocates a mix's states when it first fills.
    let mixed = mix([(numbers(9), 1.0), (numbers(30), 2.0)], 50).unwrap();
    assert_steady(builder(mixed, 4).threads(threads.min(1)).build().unwrap().endless());
}

#[test]
fn a_thousand_batches_allocate_nothing() {
    without_hanging(|| {
        let before = process::allocations();
        std::hint::black_box(vec![0u8; 10]);
        assert_eq!(process::allocations() - before, 1, "the counter should see this thread");
        for (threads, prefetch) in [(0, 0), (1, 0), (3, 2), (4, 64)] {
            datasets(threads, prefetch);
        }
        for threads in [0, 2] {
            streams_and_mixes(threads);
        }
    });
}
