//! Streams: order, sharding, mixing and failures.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::mpsc::channel;

use batchwell::{
    Buckets, ErrorKind, FromIter, IntoSource, OnError, Order, Rng, RowKind, Stream, Uneven,
    from_iter, live, mix_streams,
};

use crate::support::*;
use crate::tables::Tables;

/// The rows of [`Tables`], from iterators of unknown length.
pub fn iterators(lens: &[u64]) -> FromIter<Pair, Range<u64>> {
    let (partitions, lens) = (lens.len(), lens.to_vec());
    let open = move |n: usize| Ok(1000 * n as u64..1000 * n as u64 + lens[n]);
    from_iter(partitions, pair(), open, |&id, out, cx| write(id, out, cx)).block_rows(3)
}

#[test]
fn batches_are_full_across_blocks_and_partitions() {
    let loader = builder(iterators(&[5, 0, 1, 4]), 4).build().unwrap();
    let batches: Vec<_> = collect(loader.epoch(0)).iter().map(|batch| real_ids(batch)).collect();
    assert_eq!(batches, [vec![0, 1, 2, 3], vec![4, 2000, 3000, 3001], vec![3002, 3003]]);
    assert_eq!(loader.batches_per_epoch(), None);
    let origins = |loader: &batchwell::Loader<Pair>| {
        let batch = loader.epoch(0).nth(1).unwrap().unwrap();
        batch.origins().map(|origin| (origin.partition.unwrap(), origin.index)).collect::<Vec<_>>()
    };
    assert_eq!(origins(&loader), [(0, 4), (2, 0), (3, 0), (3, 1)]);
    let counted = builder(iterators(&[5, 0, 1, 4]).counted().unwrap(), 4).drop_last(true);
    let counted = counted.build().unwrap();
    assert_eq!(origins(&counted), [(0, 4), (2, 5), (3, 6), (3, 7)]);
    assert_eq!(
        (counted.batches_per_epoch(), counted.epoch(0).map(Result::unwrap).count()),
        (Some(2), 2)
    );
}

#[test]
fn a_repeated_list_is_complete_after_an_abandoned_pass() {
    without_hanging(|| {
        let list = || (1..=7u64).cycle().take(700);
        for rank in 0..2 {
            let stream = from_iter(1, pair(), move |_| Ok(list()), |&n, out, cx| write(n, out, cx));
            let loader = builder(stream, 1).shard(shard(rank, 2)).uneven(Uneven::Exact);
            let loader = loader.prefetch(0).build().unwrap();
            let mut abandoned = loader.epoch(0);
            assert_eq!(ids(abandoned.by_ref().take(1)), [1 + rank as u64]);
            assert_eq!(ids(loader.epoch(0)), list().skip(rank).step_by(2).collect::<Vec<_>>());
        }
    });
}

#[test]
fn a_shuffled_stream_is_the_same_at_any_thread_count_and_mixes_partitions() {
    let tables = Tables::new(&[100, 90, 110], 7);
    let run = |threads, prefetch| {
        let loader = builder(tables.clone(), 16).shuffle(true).shuffle_window(60).threads(threads);
        loader.prefetch(prefetch).build().unwrap().epochs(0..2).map(collect).collect::<Vec<_>>()
    };
    let epochs = run(0, 0);
    for (threads, prefetch) in [(1, 0), (2, 1), (7, 30), (64, 3)] {
        assert_eq!(run(threads, prefetch), epochs);
    }
    let (first, second) = (epochs[0].concat(), epochs[1].concat());
    assert_ne!(real_ids(&first), real_ids(&second));
    assert_eq!(sorted(real_ids(&second)), tables.ids());
    assert_eq!(first.iter().chain(&second).map(|row| row.draw).collect::<HashSet<_>>().len(), 600);
    assert_eq!(epochs[0][0].iter().map(|row| row.id / 1000).collect::<HashSet<_>>().len(), 3);
}

#[test]
fn ranks_partition_a_stream_and_draws_follow_the_row() {
    for case in 0..200 {
        let rng = &mut Rng::new(case);
        let (tables, world) = (Tables::random(rng, 1), rng.range(1..6));
        let (len, batch_size, window) = (tables.ids().len(), rng.range(1..7), rng.range(1..30));
        let uneven = match UNEVEN[rng.range(0..3usize)] {
            Uneven::Drop if tables.tells_lens && len < world => Uneven::Pad,
            uneven if tables.tells_lens => uneven,
            _ => Uneven::Exact,
        };
        let base = || builder(tables.clone(), batch_size).threads(0).seed(case);
        let whole = collect(base().build().unwrap().epoch(1)).concat();
        assert_eq!(real_ids(&whole), tables.ids());
        let mut seen = Vec::new();
        for rank in 0..world {
            let loader = base().shuffle(case % 4 > 0).shuffle_window(window).uneven(uneven);
            let loader = loader.shard(shard(rank, world)).build().unwrap();
            let batches = collect(loader.epoch(1));
            let rows = batches.concat();
            assert_eq!(batches.len(), rows.len().div_ceil(batch_size), "case {case}");
            assert_eq!(loader.samples_per_epoch(), tables.tells_lens.then_some(rows.len() as u64));
            match uneven {
                Uneven::Pad => assert_eq!(rows.len(), len.div_ceil(world), "case {case}"),
                Uneven::Drop => assert_eq!(rows.len(), len / world, "case {case}"),
                _ => assert_eq!(rows.len(), real_ids(&rows).len()),
            }
            seen.extend(rows.into_iter().filter(|row| row.kind == RowKind::Sample));
        }
        assert!(seen.iter().all(|row| whole.contains(row)), "case {case}");
        assert!(sorted(real_ids(&seen)).is_sorted_by(|a, b| a < b), "case {case}");
        assert_eq!(seen.len(), if uneven == Uneven::Drop { len - len % world } else { len });
    }
}

#[test]
fn a_step_count_cuts_a_long_stream_and_pads_a_short_one() {
    let run = |rank| {
        let loader = builder(iterators(&[u64::MAX, 3]), 4).shard(shard(rank, 2)).elastic(false);
        let rows = collect(loader.batches_per_epoch(2).build().unwrap().epoch(0)).concat();
        (rows.iter().map(|row| row.id % 1000).collect::<Vec<_>>(), real_ids(&rows).len())
    };
    assert_eq!(run(0), (up_to(8), 8));
    assert_eq!(run(1), (vec![0, 1, 2, 0, 1, 2, 3, 4], 3));
}

#[test]
fn an_empty_stream_is_an_error_where_it_would_spin() {
    without_hanging(|| {
        let stepped = builder(iterators(&[0]), 4).batches_per_epoch(2).build().unwrap();
        assert_error(until_error(stepped.epoch(0)).1, ErrorKind::Config, &["no rows"]);
        let endless = builder(iterators(&[0]), 4).build().unwrap().endless();
        assert_error(until_error(endless).1, ErrorKind::Config, &["without any batch"]);
    });
}

#[test]
fn what_a_stream_cannot_do_is_refused() {
    let base = || builder(iterators(&[9, 9]), 4);
    let weighted = Order::weighted(&[1.0; 18], 5).unwrap();
    for (builder, phrase) in [
        (base().shard(shard(0, 2)), "batches_per_epoch"),
        (base().order(weighted), "need a dataset"),
        (base().buckets(Buckets::new()), "need a dataset"),
        (base().shuffle_window(0), "window is 0"),
        (builder(iterators(&[]), 4), "no partitions"),
        (builder(Tables::new(&[0, 0], 4), 4), "empty"),
    ] {
        assert_error(builder.build(), ErrorKind::Config, &[phrase]);
    }
    assert_error(base().build().unwrap().batch_of(&[0]), ErrorKind::Config, &["by index"]);
    assert_error(mix_streams([(numbers(3), 1.0)]), ErrorKind::Config, &["is a dataset"]);
}

#[test]
fn the_earliest_failed_read_ends_the_pass_in_order() {
    let tables = Tables { unreadable: vec![1013, 1011, 1019], ..Tables::new(&[10, 30], 10) };
    for threads in [0, 1, 4] {
        let loader = builder(tables.clone(), 5).on_error(OnError::Skip).threads(threads);
        let (good, result) = until_error(loader.build().unwrap().epoch(0));
        assert_error(result, ErrorKind::Io, &["part-1.table: lost the disk at 1011"]);
        assert_eq!(good, 4);
    }
    let uncounted = Tables { tells_lens: false, ..tables.clone() };
    assert_error(uncounted.counted(), ErrorKind::Io, &["part-1.table"]);
    // The second window is read ahead, but all of the first arrives.
    let shuffled = builder(Tables { unreadable: vec![21], ..Tables::new(&[40], 10) }, 5);
    let pass = shuffled.shuffle(true).shuffle_window(20).build().unwrap().epoch(0);
    assert!(matches!(until_error(pass), (4, Err(_))));
}

#[test]
fn a_partition_that_shrank_since_it_was_counted_is_an_error() {
    let opens = Counter::default();
    let open = move |_| Ok(0..if opens.add(1) == 0 { 9u64 } else { 6 });
    let stream = from_iter(1, pair(), open, |&id, out, cx| write(id, out, cx)).counted().unwrap();
    let result = until_error(builder(stream, 4).build().unwrap().epoch(0)).1;
    assert_error(result, ErrorKind::Data, &["only 6 rows where 9"]);
}

#[test]
fn error_policies_apply_to_rows() {
    let run = |policy, threads| {
        let stream = iterators(&[6, 6])
            .edit(|(id, _), _| if id[()] == 1004 { Err("torn row".into()) } else { Ok(()) });
        builder(stream, 4).on_error(policy).threads(threads).build().unwrap().epoch(0)
    };
    let failed = until_error(run(OnError::Fail, 2)).1;
    assert_error(failed, ErrorKind::Data, &["sample 4 of partition 1: torn row"]);
    assert_eq!(ids(run(OnError::Skip, 2))[8..], [1002, 1003, 1005]);
    let replaced = collect(run(OnError::Replace, 3));
    assert!(replaced[2][2].kind == RowKind::Substitute && replaced[2][2].id != 1004);
    assert_eq!(collect(run(OnError::Replace, 0)), replaced);
}

#[test]
fn mixed_streams_follow_their_weights() {
    let small = Tables { first_id: 50_000, ..Tables::new(&[20], 4) };
    let parts = [(iterators(&[900]).into_source(), 3.0), (small.clone().into_source(), 1.0)];
    let mixed = mix_streams(parts).unwrap();
    let apart = |ids: Vec<u64>| ids.into_iter().partition::<Vec<_>, _>(|&id| id < 50_000);
    let (large, rest) = apart(ids(builder(mixed.clone(), 10).build().unwrap().epoch(0)));
    assert!(large == up_to(900) && rest.len().abs_diff(300) <= 3, "{}", rest.len());
    assert!(rest.iter().zip(small.ids().iter().cycle()).all(|(a, b)| a == b));

    let loader = builder(mixed, 10).batches_per_epoch(100).build().unwrap();
    let (large, rest) = apart(real_ids(&collect(loader.epoch(0)).concat()));
    assert!(large.len() + rest.len() == 1000 && (200..300).contains(&rest.len()));
    assert!(rest.iter().zip(small.ids().iter().cycle()).all(|(a, b)| a == b));
}

#[test]
fn a_live_feed_gives_batches_as_they_arrive_and_is_not_reproducible() {
    without_hanging(|| {
        for (threads, shuffle) in [(0, false), (1, false), (3, false), (2, true)] {
            let (sender, receiver) = channel();
            let feed = live(receiver, pair(), |&id, out, cx| write(id, out, cx)).into_source();
            let loader = builder(feed.clone(), 2).threads(threads).shuffle(shuffle);
            let loader = loader.shuffle_window(4).build().unwrap();
            let mut pass = loader.epoch(0);
            (0..5).for_each(|id| sender.send(id).unwrap());
            assert_eq!(sorted(ids(pass.by_ref().take(2))), up_to(4));
            drop(sender);
            assert_eq!(ids(pass.by_ref()), [4]);
            let resumed = loader.resume(&pass.checkpoint());
            assert_error(resumed, ErrorKind::Checkpoint, &["not reproducible"]);
            let sharded = builder(feed, 2).shard(shard(0, 2)).build();
            assert_error(sharded, ErrorKind::Config, &["cannot be sharded"]);
        }
    });
}

#[test]
fn a_rank_whose_partitions_are_empty_pads_from_others() {
    for (shuffle, epoch) in [(false, 0), (true, 0), (true, 1), (true, 2)] {
        for rank in 0..3 {
            let loader = builder(iterators(&[0, 5, 0]), 4).shard(shard(rank, 3)).shuffle(shuffle);
            assert_eq!(collect(loader.batches_per_epoch(2).build().unwrap().epoch(epoch)).len(), 2);
        }
    }
}

#[test]
fn one_long_partition_is_shared_anew_in_each_epoch() {
    let loader = builder(Tables::new(&[1000], 50), 100).shard(shard(0, 4)).shuffle(true);
    let loader = loader.build().unwrap();
    let seen: HashSet<_> = (0..8).flat_map(|epoch| ids(loader.epoch(epoch))).collect();
    assert!(seen.len() > 500, "{}", seen.len());
}

#[test]
fn a_rank_that_keeps_rows_by_turns_holds_no_more_blocks_than_one_alone() {
    let planned = |world| {
        let loader = builder(iterators(&[9]), 1).shard(shard(0, world)).uneven(Uneven::Exact);
        loader.shuffle(true).build().unwrap().memory_plan().pass_bytes
    };
    assert!(planned(64) <= planned(1));
}
