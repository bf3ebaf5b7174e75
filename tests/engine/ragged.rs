//! Ragged fields and length buckets.

use batchwell::ndarray::{Ix1, array, s};
use batchwell::{
    Batch, Buckets, ErrorKind, FromFn, OnError, Padding, Ragged, Rng, RowKind, Uneven, from_fn,
};

use crate::support::*;

type Tokens = Ragged<i32, Ix1>;

fn tokens() -> Tokens {
    Ragged::new("tokens", [40]).pad_value(-7)
}

/// Sample `n` is `lengths[n]` copies of `n`.
fn sentences(field: Tokens, lengths: &[usize]) -> FromFn<Tokens> {
    let lengths = lengths.to_vec();
    from_fn(lengths.len(), field, move |index, mut out, _| {
        out.extend_zeroed(lengths[index])?.fill(index as i32);
        Ok(())
    })
}

fn random_lengths(count: usize, seed: u64) -> Vec<usize> {
    let mut rng = Rng::new(seed);
    (0..count).map(|_| rng.range(1..=40)).collect()
}

/// Checks every element, and returns the batch's width.
fn check(batch: &Batch<Tokens>, lengths: &[usize]) -> usize {
    let view = batch.views();
    assert!(view.values.is_standard_layout() && view.lengths.len() == batch.len());
    for (row, &index) in batch.indices().iter().enumerate() {
        let length = lengths[index].min(40);
        assert_eq!(view.lengths[row] as usize, length);
        assert!(view.values.slice(s![row, ..length]).iter().all(|&token| token == index as i32));
        assert!(view.values.slice(s![row, length..]).iter().all(|&token| token == -7));
    }
    view.values.ncols()
}

#[test]
fn padding_has_the_chosen_width_and_never_shows_an_earlier_batch() {
    let lengths = [40, 39, 40, 1, 0, 3, 0, 0, 0, 33, 2, 16, 16];
    for (padding, expected) in [
        (Padding::Longest, [40, 3, 0, 33, 16]),
        (Padding::Multiple(16), [40, 16, 0, 40, 16]),
        (Padding::Maximum, [40; 5]),
    ] {
        let loader = builder(sentences(tokens().padding(padding), &lengths), 3).prefetch(0);
        let pass = loader.build().unwrap().epoch(0);
        assert_eq!(pass.map(|b| check(&b.unwrap(), &lengths)).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_long_sample_is_refused_skipped_or_cut() {
    let lengths = [2, 41, 5];
    let load = |field, policy| {
        builder(sentences(field, &lengths), 3)
            .on_error(policy)
            .build()
            .unwrap()
            .batch_of(&[0, 1, 2])
    };
    let phrases = ["sample 1", "length 41", "maximum of 40"];
    assert_error(load(tokens(), OnError::Fail), ErrorKind::Data, &phrases);
    let skipped = load(tokens(), OnError::Skip).unwrap();
    assert_eq!((check(&skipped, &lengths), skipped.indices()), (5, &[0, 2][..]));
    let replaced = load(tokens(), OnError::Replace).unwrap();
    assert_eq!((check(&replaced, &lengths), replaced.len()), (5, 3));
    assert_eq!(check(&load(tokens().truncate(true), OnError::Fail).unwrap(), &lengths), 40);
}

#[test]
fn items_can_be_arrays_and_a_step_can_make_ragged_rows() {
    let boxes = from_fn(4, Ragged::<u8, _>::new("boxes", [5, 2]), |index, mut out, _| {
        (0..index as u8).try_for_each(|n| out.extend_from_slice(&[n + 1, 9]))?;
        Ok(if index == 3 { out.extend_from_slice(&[1]) } else { Ok(()) }?)
    });
    let loader = builder(boxes, 2).build().unwrap();
    let batch = loader.batch_of(&[1, 2]).unwrap();
    assert_eq!(batch.views().values, array![[[1, 9], [0, 0]], [[1, 9], [2, 9]]]);
    assert_error(loader.batch_of(&[3]), ErrorKind::Config, &["items of 2"]);

    let loader = builder(numbers(9), 3).map_batch(tokens(), |(ids, _), mut out, _| {
        for (row, &id) in ids.iter().enumerate() {
            out.row(row).extend_zeroed(id as usize)?.fill(id as i32);
        }
        Ok(())
    });
    let (pass, lengths) = (loader.prefetch(0).build().unwrap().epoch(0), Vec::from_iter(0..9));
    assert_eq!(pass.map(|b| check(&b.unwrap(), &lengths)).collect::<Vec<_>>(), [2, 5, 8]);
}

#[test]
fn buckets_save_padding_and_change_with_the_epoch() {
    let lengths = random_lengths(500, 1);
    let run = |buckets: Buckets, threads, epoch| {
        let loader = builder(sentences(tokens(), &lengths), 8).shuffle(true).threads(threads);
        let pass = loader.buckets(buckets.window(256)).build().unwrap().epoch(epoch);
        let batches = pass.map(Result::unwrap);
        batches.map(|b| (check(&b, &lengths), b.indices().to_vec())).collect::<Vec<_>>()
    };
    let batches = run(Buckets::new(), 3, 0);
    let cells: usize = batches.iter().map(|(width, rows)| width * rows.len()).sum();
    assert!(cells * 100 < lengths.iter().sum::<usize>() * 105);
    assert!(!batches[..32].is_sorted_by_key(|(width, _)| width));
    assert!(sorted(batches.iter().flat_map(|b| b.1.clone()).collect()).into_iter().eq(0..500));
    assert_eq!(run(Buckets::new().lengths(lengths.iter().map(|&n| n as u32)), 0, 0), batches);
    assert_ne!(run(Buckets::new(), 3, 1), batches);
}

#[test]
fn ranks_take_equal_steps_within_the_token_budget() {
    for case in 0..24 {
        let rng = &mut Rng::new(case);
        let (lengths, world) = (random_lengths(rng.range(40..90), case), rng.range(1..5));
        let (uneven, budget) = (UNEVEN[case as usize % 3], (case % 2 == 0).then_some(36));
        let buckets = Buckets::new().lengths(lengths.iter().map(|&n| n as u32)).window(20);
        let buckets = budget.into_iter().fold(buckets, Buckets::token_budget);
        let (mut steps, mut seen) = (Vec::new(), Vec::new());
        for rank in 0..world {
            let loader = builder(sentences(tokens(), &lengths), 6).shuffle(true).threads(0);
            let loader = loader.buckets(buckets.clone()).shard(shard(rank, world)).uneven(uneven);
            let loader = loader.build().unwrap();
            let batches: Vec<_> = loader.epoch(case).map(Result::unwrap).collect();
            for batch in &batches {
                let cells = batch.len() * check(batch, &lengths);
                assert!(batch.len() == 1 || cells <= budget.unwrap_or(240));
                seen.extend(batch.origins().filter(|o| o.kind == RowKind::Sample).map(|o| o.index));
            }
            assert_eq!(
                loader.batches_per_epoch(),
                budget.is_none().then_some(batches.len() as u64)
            );
            steps.push(batches.len());
        }
        assert!(uneven == Uneven::Exact || steps.iter().all(|&count| count == steps[0]));
        let lost_at_most = if uneven == Uneven::Drop { 6 * (world - 1) } else { 0 };
        assert!(seen.len() + lost_at_most >= lengths.len());
        assert!(sorted(seen).is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn bad_samples_are_replaced_under_buckets() {
    // Enough bad samples to fill batches, and long ones that are batches by themselves.
    let mut lengths = random_lengths(200, 2);
    lengths.iter_mut().step_by(10).for_each(|length| *length = 99);
    for budget in [None, Some(50)] {
        let buckets = budget.into_iter().fold(Buckets::new(), Buckets::token_budget);
        let loader = builder(sentences(tokens(), &lengths), 8).shuffle(true).buckets(buckets);
        let loader = loader.on_error(OnError::Replace).build().unwrap();
        for batch in loader.epochs(0..3).batches().map(Result::unwrap) {
            assert!(batch.len() * check(&batch, &lengths) <= budget.unwrap_or(320));
        }
        assert_eq!((loader.stats().samples, loader.stats().replaced), (600, 60));
    }
}

#[test]
fn a_token_budget_tells_the_steps_of_each_epoch() {
    let field = batchwell::Ragged::<u8, _>::new("x", [40]);
    let fill = batchwell::fill_fn(&field, |index, mut row, _| {
        Ok((0..=index % 40).try_for_each(|_| row.push(1))?)
    });
    let buckets = batchwell::Buckets::new().window(64).token_budget(100);
    let loader = builder(batchwell::from_fn(500, field, fill), 16)
        .buckets(buckets)
        .shuffle(true)
        .shard(shard(1, 3));
    let loader = loader.build().unwrap();
    for epoch in 0..4 {
        assert_eq!(
            loader.batches_in_epoch(epoch).unwrap(),
            Some(loader.epoch(epoch).count() as u64)
        );
    }
}
