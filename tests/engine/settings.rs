//! Settings that cannot work are refused, saying why.

use std::time::Duration;

use batchwell::{Buckets, ErrorKind, Field, LoaderBuilder, Order, Pool, Shard, Uneven, from_fn};

use crate::support::*;

#[track_caller]
fn refused(builder: LoaderBuilder<Pair>, phrase: &str) {
    assert_error(builder.build(), ErrorKind::Config, &[phrase]);
}

#[test]
fn impossible_settings() {
    let ten = || builder(numbers(10), 4);
    refused(ten().batch_size(0), "batch size is 0");
    refused(ten().batch_size(usize::MAX), "overflows");
    refused(builder(numbers(0), 4), "empty");
    refused(ten().batch_size(11).drop_last(true), "drop_last leaves no batch");
    refused(ten().shard(shard(0, 11)).uneven(Uneven::Drop), "10 samples for 11 ranks");
    refused(ten().batches_per_epoch(0), "is 0");
    refused(ten().batches_per_epoch(4), "the dataset gives 3");
    refused(ten().error_budget(0, f64::NAN), "NaN");
    refused(ten().threads(0).timeout(Duration::from_secs(1)), "needs worker threads");
    refused(ten().order(Order::weighted(&[1.0; 3], 5).unwrap()), "3 weights or labels for 10");
    refused(ten().order(Order::weighted(&[1.0; 10], 0).unwrap()), "0 samples");
    assert_error(Pool::new(1 << 20), ErrorKind::Config, &["too many"]);
}

#[test]
fn impossible_buckets() {
    let bucketed = |buckets| builder(numbers(10), 4).buckets(buckets);
    let lengths = || Buckets::new().lengths([1; 10]);
    refused(bucketed(Buckets::new()), "ragged field");
    refused(bucketed(Buckets::new().lengths([1; 3])), "3 lengths for 10");
    refused(bucketed(lengths().window(0)), "window is 0");
    refused(bucketed(lengths().token_budget(0)), "budget is 0");
    refused(bucketed(lengths()).shard(shard(0, 4)).uneven(Uneven::Drop), "3 batches for 4 ranks");
}

#[test]
fn shapes_that_overflow_and_names_that_clash() {
    for shape in [[usize::MAX, 2, 1], [1 << 40, 1 << 40, 0], [1 << 20; 3]] {
        let huge = from_fn(1, Field::<f32, _>::new("x", shape), |_, _, _| Ok(()));
        assert_error(builder(huge, 4).build(), ErrorKind::Config, &["overflows", "x: f32"]);
    }
    let twins = from_fn(1, (pair(), pair()), |_, _, _| Ok(()));
    assert_error(builder(twins, 4).build(), ErrorKind::Config, &["two fields are named \"id\""]);
}

#[test]
fn bad_weights() {
    for (weights, phrase) in [
        ([1.0, -1.0], "weight 1 is -1"),
        ([f64::NAN, 1.0], "weight 0 is NaN"),
        ([1.0, f64::INFINITY], "weight 1 is inf"),
        ([0.0, 0.0], "all 2 weights are zero"),
    ] {
        let once = Order::weighted_without_replacement(&weights, 1);
        assert_error(once, ErrorKind::Config, &[phrase]);
        assert_error(Order::weighted(&weights, 1), ErrorKind::Config, &[phrase]);
    }
    let too_few = Order::weighted_without_replacement(&[1.0, 0.0], 2);
    assert_error(too_few, ErrorKind::Config, &["cannot draw 2"]);
}

#[test]
fn a_rank_outside_the_world() {
    assert_error(Shard::new(4, 4), ErrorKind::Config, &["rank 4", "size 4"]);
    assert_error(Shard::new(0, 0), ErrorKind::Config, &["size 0"]);
}

#[test]
fn shuffle_does_not_discard_a_weighted_order() {
    let data = batchwell::from_array("x", batchwell::ndarray::array![0u8, 1]);
    let only_the_second = batchwell::Order::weighted(&[0.0, 1.0], 3).unwrap();
    let loader =
        batchwell::Loader::builder(data).order(only_the_second).shuffle(true).build().unwrap();
    assert_eq!(loader.epoch(0).next().unwrap().unwrap().indices(), [1, 1, 1]);
}
