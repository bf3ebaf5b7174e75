//! Before plus after equals the uninterrupted run, for streams.

use std::ops::Range;

use batchwell::{
    Checkpoint, ErrorKind, IntoSource, Rng, Source, Stream, Uneven, from_seekable_iter, mix_streams,
};

use crate::resume::assert_ranks_resume;
use crate::streams::iterators;
use crate::support::*;
use crate::tables::Tables;

fn seekable(lens: Vec<u64>, items: &Counter) -> Source<Pair> {
    struct Counting(Range<u64>, Counter);
    impl Iterator for Counting {
        type Item = u64;
        fn next(&mut self) -> Option<u64> {
            self.0.next().inspect(|_| _ = self.1.add(1))
        }
    }
    let (partitions, items) = (lens.len(), items.clone());
    let open = move |n: usize, position| {
        let first = 1000 * n as u64;
        Ok(Counting(first + position..first + lens[n], items.clone()))
    };
    let position = |items: &Counting| items.0.start % 1000;
    let stream =
        from_seekable_iter(partitions, pair(), open, position, |&id, out, cx| write(id, out, cx));
    stream.block_rows(5).into_source()
}

#[test]
fn any_ranks_checkpoint_restores_every_rank() {
    for case in 0..90 {
        let rng = &mut Rng::new(case);
        let (world, batch_size, window) = (rng.range(1..4), rng.range(1..7), rng.range(1..25));
        let steps = rng.chance(0.4).then(|| rng.range(1..20));
        let mut random_tables = || {
            let mut tables = Tables::random(rng, 3);
            if steps.is_some() {
                // A rank with no rows at all could not fill its steps.
                tables.lens.iter_mut().for_each(|len| *len += 3);
            }
            tables
        };
        let (tables, other) = (random_tables(), Tables { first_id: 50_000, ..random_tables() });
        let (source, is_counted) = match case % 6 {
            0 => (iterators(&tables.lens).into_source(), false),
            1 => (seekable(tables.lens, &Counter::default()), false),
            2 => (mix_streams([(tables, 2.0), (other, 1.0)]).unwrap(), false),
            3 => (tables.counted().unwrap().into_source(), true),
            _ => (tables.clone().into_source(), tables.tells_lens),
        };
        let uneven = UNEVEN[if is_counted || steps.is_some() { rng.range(0..3) } else { 2 }];
        let (shuffle, drop_last) = (rng.chance(0.8), !is_counted && rng.chance(0.3));
        let build = |rank| {
            let loader =
                builder(source.clone(), batch_size).shuffle(shuffle).shuffle_window(window);
            let loader = steps.into_iter().fold(loader, |l, steps| l.batches_per_epoch(steps));
            let loader = loader.shard(shard(rank, world)).uneven(uneven).drop_last(drop_last);
            loader.seed(case).threads((rank + case as usize / 6) % 3).build().unwrap()
        };
        let ranks: Vec<_> = (0..world).map(build).collect();
        assert_ranks_resume(&ranks, rng.range(0..world), rng, case);
    }
}

#[test]
fn a_stream_that_seeks_rereads_at_most_one_window() {
    let items = Counter::default();
    let loader = builder(seekable(vec![300; 4], &items), 10).shuffle(true).shuffle_window(50);
    let loader = loader.threads(0).build().unwrap();
    let (batches, saved) = record(loader.epoch(0));
    let before = items.get();
    assert_eq!(collect(loader.resume(&saved[102]).unwrap()), batches[103..]);
    assert_eq!(items.get() - before, 170 + 30);
    assert!(saved.iter().all(|checkpoint| checkpoint.to_json().len() < 600));
}

#[test]
fn a_stream_that_skips_reads_little_even_from_another_ranks_checkpoint() {
    let tables = Tables { seeks: false, ..Tables::new(&[300; 4], 5) };
    let rank = |rank| {
        let loader = builder(tables.clone(), 10).shuffle(true).shuffle_window(50).threads(0);
        loader.shard(shard(rank, 2)).build().unwrap()
    };
    let (saved, batches) = (record(rank(0).epoch(0)).1, collect(rank(1).epoch(0)));
    let before = tables.rows_read.get();
    assert_eq!(collect(rank(1).resume(&saved[52]).unwrap()), batches[53..]);
    assert_eq!(tables.rows_read.get() - before, 70 + 30);
}

#[test]
fn the_batch_size_may_change_but_not_the_world_or_the_window() {
    let base = |rows| builder(Tables::new(&[40, 30], 4), rows).shuffle(true).shuffle_window(16);
    let (batches, saved) = record(base(4).build().unwrap().epoch(0));
    let resume = |builder: batchwell::LoaderBuilder<Pair>| builder.build()?.resume(&saved[4]);
    assert_eq!(collect(resume(base(7)).unwrap()).concat(), batches[5..].concat());
    let sharded = base(4).shard(shard(0, 2)).uneven(Uneven::Exact);
    assert_error(resume(sharded), ErrorKind::Checkpoint, &["world size is 1"]);
    assert_error(resume(base(4).shuffle_window(17)), ErrorKind::Checkpoint, &["order"]);
}

#[test]
fn a_cursor_outside_the_stream_is_an_error() {
    let loader = builder(Tables::new(&[40], 4), 4).build().unwrap();
    let json = record(loader.epoch(0)).1[3].to_json();
    let damaged = Checkpoint::from_json(&json.replace("\"next_segment\":1", "\"next_segment\":7"));
    let pass = loader.resume(&damaged.unwrap()).unwrap();
    assert_error(until_error(pass).1, ErrorKind::Checkpoint, &["outside the stream"]);
}
