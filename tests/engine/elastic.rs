//! The elastic order: each row once in a round, whatever happens to the ranks.

use std::ops::Range;

use batchwell::{
    BoxError, Checkpoint, Context, ErrorKind, IntoSource, Loader, LoaderBuilder, Open, ReadContext,
    Rng, Row, RowKind, Source, Stream, StreamInfo, Uneven, live, mix_streams,
};

use crate::support::*;

const ROUND: u64 = 1_000_000;

/// A row's id tells its round, its stream, its partition and its number there.
#[derive(Clone, Default)]
struct Rounds {
    first_id: u64,
    lens: Vec<u64>,
    block_rows: u64,
    lanes: usize,
    tells_lens: bool,
    seeks: bool,
    skips: bool,
    rows_read: Counter,
}

impl Rounds {
    fn even(partitions: usize, len: u64) -> Self {
        Self { lens: vec![len; partitions], block_rows: 5, lanes: 4, ..Self::default() }
    }

    fn random(rng: &mut Rng, first_id: u64) -> Self {
        let mut lens: Vec<u64> =
            (0..rng.range(1..14)).map(|_| [0, 1, 7, 20, 90][rng.range(0..5usize)]).collect();
        lens[0] += 6;
        let [tells_lens, seeks, skips] = [0.4, 0.5, 0.5].map(|chance| rng.chance(chance));
        Self {
            first_id,
            lens,
            block_rows: rng.range(1..9),
            lanes: rng.range(1..=8),
            tells_lens,
            seeks,
            skips,
            ..Self::default()
        }
    }

    fn ids_of(&self, partition: usize, round: u64) -> Range<u64> {
        let first = round * ROUND + self.first_id + 1000 * partition as u64;
        first..first + self.lens[partition]
    }

    fn ids(&self, round: u64) -> Vec<u64> {
        (0..self.lens.len()).flat_map(|partition| self.ids_of(partition, round)).collect()
    }
}

impl Stream for Rounds {
    type Layout = Pair;
    type Reader = Range<u64>;
    type Block = Vec<u64>;
    type State = ();

    fn layout(&self) -> Pair {
        pair()
    }
    fn partitions(&self) -> usize {
        self.lens.len()
    }
    fn partition_len(&self, partition: usize) -> Option<u64> {
        self.tells_lens.then(|| self.lens[partition])
    }
    fn open(&self, request: Open<Range<u64>>) -> Result<Range<u64>, BoxError> {
        let ids = self.ids_of(request.partition, request.epoch);
        Ok(ids.start + request.position.unwrap_or(0)..ids.end)
    }
    fn read(
        &self,
        ids: &mut Range<u64>,
        block: &mut Vec<u64>,
        _: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        *block = ids.take(self.block_rows as usize).collect();
        self.rows_read.add(block.len());
        Ok(block.len())
    }
    fn skip(&self, ids: &mut Range<u64>, at_most: u64) -> Option<usize> {
        let rows = self.block_rows.min(ids.end - ids.start);
        (self.skips && (1..=at_most).contains(&rows)).then(|| ids.take(rows as usize).count())
    }
    fn position(&self, ids: &Range<u64>) -> Option<u64> {
        self.seeks.then_some(ids.start % 1000)
    }
    fn reads_in_parallel(&self) -> bool {
        self.lanes % 2 == 1
    }
    fn state(&self) -> Result<(), BoxError> {
        Ok(())
    }
    fn fill(
        &self,
        block: &Vec<u64>,
        row: usize,
        out: Row<'_, Pair>,
        _: &mut (),
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        write(block[row], out, cx)
    }
    fn info(&self) -> StreamInfo {
        let mut info = StreamInfo::default();
        (info.block_rows, info.open_partitions) = (self.block_rows as usize, self.lanes);
        info
    }
}

/// One stream, or a mix of two.
fn random_streams(rng: &mut Rng) -> (Vec<Rounds>, Source<Pair>) {
    let streams: Vec<_> = (0..rng.range(0..3u64).max(1))
        .map(|number| Rounds::random(rng, 100_000 * number))
        .collect();
    let source = match &streams[..] {
        [one] => one.clone().into_source(),
        _ => mix_streams(streams.iter().cloned().zip([0.7, 0.3])).unwrap(),
    };
    (streams, source)
}

fn elastic<M>(source: impl IntoSource<M, Layout = Pair>, batch_size: usize) -> LoaderBuilder<Pair> {
    builder(source, batch_size).elastic(true).shuffle(true).uneven(Uneven::Exact)
}

fn stored(checkpoint: &Checkpoint) -> Checkpoint {
    Checkpoint::from_json(&checkpoint.to_json()).unwrap()
}

/// Up to `batches` batches of some epochs, and the place after them.
fn advance(
    loader: &Loader<Pair>,
    from: Option<&Checkpoint>,
    epochs: u64,
    mut batches: usize,
) -> (Vec<Vec<Seen>>, Checkpoint) {
    let (mut seen, mut place) = (Vec::new(), None);
    for mut pass in
        from.iter().try_fold(loader.epochs(0..epochs), |all, from| all.resume(from)).unwrap()
    {
        let own = collect(pass.by_ref().take(batches));
        batches -= own.len();
        seen.extend(own);
        place = Some(stored(&pass.checkpoint()));
        if batches == 0 {
            break;
        }
    }
    (seen, place.unwrap())
}

#[test]
fn no_row_is_lost_or_repeated_however_the_ranks_change() {
    for case in 0..120 {
        let rng = &mut Rng::new(case);
        let ((streams, source), has_steps, shuffle) =
            (random_streams(rng), rng.chance(0.5), rng.chance(0.8));
        let is_even = streams.len() == 1 && streams[0].tells_lens && rng.chance(0.7);
        let (mut seen, mut place) = (Vec::new(), None);
        for stage in 0..4 {
            let is_last = stage == 3;
            // A single rank finishes each round before the next, so that it shows what is missing.
            let world = if is_last && has_steps { 1 } else { rng.range(1..7) };
            let (batch_size, window, steps) = (rng.range(1..7), rng.range(1..40), rng.range(1..9));
            let (stop, in_step) = (rng.range(0..12), rng.chance(0.5));
            let run_rank = |rank| {
                let loader = elastic(source.clone(), if is_last { 7 } else { batch_size })
                    .shuffle(shuffle)
                    .shuffle_window(window);
                let loader = if has_steps { loader.batches_per_epoch(steps) } else { loader };
                let loader = loader.uneven(if is_even { Uneven::Pad } else { Uneven::Exact });
                let loader =
                    loader.shard(shard(rank, world)).seed(case).threads(rank % 3).build().unwrap();
                let batches = match (is_last, has_steps) {
                    (false, _) => {
                        if in_step {
                            stop
                        } else {
                            rng.range(0..12)
                        }
                    }
                    (true, false) => usize::MAX,
                    (true, true) => 500,
                };
                advance(&loader, place.as_ref(), if has_steps { u64::MAX } else { 2 }, batches)
            };
            let (batches, places): (Vec<_>, Vec<Checkpoint>) = (0..world).map(run_rank).unzip();
            let is_one_epoch = places.iter().all(|own| own.epoch() == places[0].epoch());
            if !has_steps && streams.len() > 1 && !is_one_epoch {
                // Those of a mix cannot be pooled, so this stage is taken back.
                let other = elastic(source.clone(), 7).shuffle(shuffle).seed(case).build().unwrap();
                let refusal = other.resume(&Checkpoint::merge(places).unwrap()).err().unwrap();
                assert!(refusal.to_string().contains("of one epoch"), "case {case}: {refusal}");
                continue;
            }
            if has_steps {
                let is_full = |batch: &Vec<Seen>| {
                    batch.len() == batch_size && batch.iter().all(|row| row.kind == RowKind::Sample)
                };
                assert!(is_last || batches.iter().flatten().all(is_full), "case {case}");
            }
            seen.extend(real_ids(&batches.concat().concat()));
            place = Some(stored(&Checkpoint::merge(places).unwrap()));
        }
        for stream in &streams {
            let is_own = |id: &u64| id % ROUND / 100_000 == stream.first_id / 100_000;
            let own = sorted(seen.iter().copied().filter(is_own).collect());
            if !has_steps && streams.len() > 1 {
                // Each epoch has rounds of its own. Its first is whole, and no row of any comes twice.
                let mut firsts = [0, 1 << 32].into_iter().flat_map(|round| stream.ids(round));
                assert!(firsts.all(|id| own.binary_search(&id).is_ok()), "case {case}");
                assert!(own.is_sorted_by(|a, b| a < b), "case {case}");
                continue;
            }
            let whole_rounds =
                if has_steps { seen.iter().copied().rfind(is_own).unwrap() / ROUND } else { 2 };
            let expected: Vec<_> = (0..whole_rounds).flat_map(|round| stream.ids(round)).collect();
            assert!(whole_rounds > 0 && own.starts_with(&expected), "case {case}");
            assert!(
                own.is_sorted_by(|a, b| a < b) && (has_steps || own == expected),
                "case {case}"
            );
        }
    }
}

#[test]
fn the_same_ranks_go_on_bit_for_bit_from_their_own_checkpoints_or_from_any() {
    for case in 0..70 {
        let rng = &mut Rng::new(1000 + case);
        let ((streams, source), world, batch_size) =
            (random_streams(rng), rng.range(1..4), rng.range(1..7));
        let (steps, window, shuffle) =
            (rng.chance(0.5).then(|| rng.range(1..9)), rng.range(1..40), rng.chance(0.8));
        let is_even = streams.len() == 1 && streams[0].tells_lens;
        let uneven = UNEVEN[if is_even { rng.range(0..3) } else { 2 }];
        let build = |rank| {
            let loader = elastic(source.clone(), batch_size)
                .shuffle(shuffle)
                .shuffle_window(window)
                .uneven(uneven);
            let loader = steps.into_iter().fold(loader, LoaderBuilder::batches_per_epoch);
            loader.shard(shard(rank, world)).seed(case).build().unwrap()
        };
        let runs: Vec<_> =
            (0..world).map(|rank| record(build(rank).epochs(0..3).batches())).collect();
        for (rank, (batches, places)) in
            runs.iter().enumerate().filter(|(_, (batches, _))| !batches.is_empty())
        {
            let done = rng.range(0..batches.len());
            let others = (steps.is_some() || (is_even && uneven != Uneven::Exact))
                .then(|| &runs[(rank + 1) % world].1[done]);
            for place in [&places[done]].into_iter().chain(others) {
                let rest = collect(build(rank).epochs(0..3).resume(place).unwrap().batches());
                assert_eq!(rest, batches[done + 1..], "case {case}");
            }
            // With no checkpoint, a later epoch is found by replay.
            let last = collect(build(rank).epoch(2));
            assert_eq!(
                last.len(),
                places.iter().filter(|place| place.epoch() == 2).count(),
                "case {case}"
            );
            assert!(batches.ends_with(&last), "case {case}");
        }
    }
}

#[test]
fn ten_epochs_of_a_tenth_see_each_row_once() {
    for (partitions, tells_lens, world) in
        [(1, false, 1), (20, false, 4), (2, false, 4), (5, true, 4)]
    {
        let data = Rounds { tells_lens, ..Rounds::even(partitions, 800) };
        let steps = (partitions * 80 / world / 4) as u64;
        let loader = |rank| {
            elastic(data.clone(), 4)
                .shuffle_window(70)
                .batches_per_epoch(steps)
                .shard(shard(rank, world))
        };
        let seen =
            (0..world).flat_map(|rank| ids(loader(rank).build().unwrap().epochs(0..10).batches()));
        assert_eq!(sorted(seen.collect()), data.ids(0));
    }
}

#[test]
fn known_lengths_give_equal_steps_after_a_change_of_ranks() {
    for (window, uneven) in
        [10, 1000].into_iter().flat_map(|window| [(window, Uneven::Pad), (window, Uneven::Drop)])
    {
        let data = Rounds { tells_lens: true, ..Rounds::even(7, 28) };
        let loader = |rank, world| {
            elastic(data.clone(), 4)
                .shuffle_window(window)
                .uneven(uneven)
                .shard(shard(rank, world))
                .build()
                .unwrap()
        };
        let place =
            Checkpoint::merge((0..4).map(|rank| advance(&loader(rank, 4), None, 1, 3).1)).unwrap();
        let rows: Vec<_> =
            (0..5).map(|rank| ids(loader(rank, 5).resume(&place).unwrap()).len()).collect();
        // 148 rows are left.
        assert_eq!(rows, [if uneven == Uneven::Pad { 30 } else { 29 }; 5]);
    }
}

#[test]
fn a_resume_rereads_a_window_for_each_earlier_rank_and_the_beginnings_that_it_cannot_seek() {
    for (seeks, world) in [(true, 3), (true, 5), (true, 4), (false, 4), (false, 3), (false, 5)] {
        let data = Rounds { seeks, ..Rounds::even(40, 100) };
        let loader = |rank, world| {
            elastic(data.clone(), 10).shuffle_window(60).shard(shard(rank, world)).build().unwrap()
        };
        let place =
            Checkpoint::merge((0..4).map(|rank| advance(&loader(rank, 4), None, 1, 27).1)).unwrap();
        let before = data.rows_read.get();
        let rows: usize =
            (0..world).map(|rank| ids(loader(rank, world).resume(&place).unwrap()).len()).sum();
        assert_eq!(rows, 4000 - 4 * 270);
        // Each rank was 30 rows into a window of 60, with 60 rows of each of four files before that.
        assert_eq!(data.rows_read.get() - before - rows, 4 * (30 + if seeks { 0 } else { 240 }));
    }
}

#[test]
fn epochs_go_on_from_a_checkpoint_however_they_are_started() {
    let data = Rounds::even(6, 50);
    let loader = |rank, world, steps| {
        elastic(data.clone(), 5).batches_per_epoch(steps).shard(shard(rank, world)).build().unwrap()
    };
    let place =
        Checkpoint::merge((0..3).map(|rank| advance(&loader(rank, 3, 4), None, 1, 4).1)).unwrap();
    let whole = ids(loader(0, 1, 4).epochs(0..4).resume(&place).unwrap().batches());
    assert_eq!(whole.len(), 60);

    let single = loader(0, 1, 4);
    assert_eq!(ids(single.resume(&place).unwrap()), [0; 0]);
    assert_eq!(ids(single.epoch(3)), whole[40..]);
    assert_eq!(ids(single.epoch(1).take(1)), whole[..5]);
    assert_eq!(ids(single.epoch(2)), whole[20..40]);
    // A run of one long epoch is extended by more steps.
    assert_eq!(ids(loader(0, 1, 16).resume(&place).unwrap()), whole);
}

#[test]
fn a_mix_keeps_its_weights_and_gives_every_row() {
    let parts =
        [0, 1, 2].map(|number| Rounds { first_id: 100_000 * number, ..Rounds::even(3, 400) });
    let loader =
        elastic(mix_streams(parts.into_iter().zip([0.7, 0.2, 0.1])).unwrap(), 100).build().unwrap();
    let seen = ids(loader.epoch(0));
    let counts =
        [0, 1, 2].map(|number| seen[..1000].iter().filter(|&id| id / 100_000 == number).count());
    assert!(
        counts.iter().zip([700, 200, 100]).all(|(own, wanted)| own.abs_diff(wanted) <= 3),
        "{counts:?}"
    );
    // The epoch ends with the last row of the stream that takes longest. The others have begun again.
    let first_round = seen.iter().filter(|&&id| id < ROUND);
    assert_eq!((first_round.count(), seen.last().unwrap() / 100_000), (3600, 2));
    assert!(seen.len().abs_diff(12_000) < 20, "{}", seen.len());
}

#[test]
fn a_mix_that_is_not_to_be_elastic_ends_with_the_first_stream_that_runs_out() {
    let parts = [0, 1].map(|number| Rounds { first_id: 100_000 * number, ..Rounds::even(3, 400) });
    let mixed = mix_streams(parts.into_iter().zip([0.9, 0.1])).unwrap();
    let seen = ids(builder(mixed, 100).elastic(false).build().unwrap().epoch(0));
    assert_eq!(seen.iter().filter(|&&id| id < 100_000).count(), 1200);
    assert!(seen.len() < 1400 && seen.iter().all(|&id| id < ROUND), "{}", seen.len());
}

#[test]
fn what_cannot_be_resumed_says_what_it_needs() {
    let data = Rounds::even(6, 50);
    let settings = |rank, world| elastic(data.clone(), 5).shard(shard(rank, world));
    let loader = |rank, world| settings(rank, world).build().unwrap();
    let places: Vec<_> = (0..3).map(|rank| advance(&loader(rank, 3), None, 1, 2).1).collect();
    let refused =
        |result, phrases: &[&str]| drop(assert_error(result, ErrorKind::Checkpoint, phrases));
    refused(loader(0, 2).resume(&places[1]).map(drop), &["more checkpoints", "rank 0, 2"]);
    refused(
        settings(1, 3).elastic(false).build().unwrap().resume(&places[1]).map(drop),
        &["its order is elastic"],
    );
    refused(settings(1, 3).seed(1).build().unwrap().resume(&places[1]).map(drop), &["seed"]);
    refused(Checkpoint::merge([]).map(drop), &["no checkpoint"]);
    let later = advance(&loader(0, 3), None, 1, 3).1;
    refused(
        Checkpoint::merge([places[0].clone(), later]).map(drop),
        &["two different checkpoints of rank 0"],
    );

    // After a change of ranks, no replay leads to a rank's place.
    let merged = Checkpoint::merge(places).unwrap();
    let second = advance(&loader(0, 2), Some(&merged), 1, 1).1;
    refused(loader(1, 2).resume(&second).map(drop), &["those of rank 1;"]);
    let fresh = advance(&loader(1, 2), None, 1, 1).1;
    refused(Checkpoint::merge([second, fresh]).map(drop), &["different runs"]);

    let feed = live(std::sync::mpsc::channel::<u64>().1, pair(), |&id, out, cx| write(id, out, cx));
    assert_error(elastic(feed, 5).build(), ErrorKind::Config, &["live feed"]);
}

#[test]
fn a_damaged_checkpoint_is_refused_or_runs_but_never_panics() {
    let data = Rounds { seeks: false, ..Rounds::even(6, 20) };
    let loader = |rank, world| {
        elastic(data.clone(), 5)
            .shuffle_window(15)
            .batches_per_epoch(9)
            .shard(shard(rank, world))
            .build()
            .unwrap()
    };
    let json = Checkpoint::merge((0..2).map(|rank| advance(&loader(rank, 2), None, 1, 2).1))
        .unwrap()
        .to_json();
    let is_number = |at: &usize| {
        json.as_bytes()[*at].is_ascii_digit() && b":[,".contains(&json.as_bytes()[at - 1])
    };
    let mut refusals = 0;
    for at in (1..json.len()).filter(is_number) {
        let rest = json[at..].trim_start_matches(|c: char| c.is_ascii_digit());
        // A later epoch or position would be a long replay, which is no damage.
        let is_target =
            json[..at].ends_with("\"position\":") || json[..at].ends_with("{\"epoch\":");
        for (number, world) in [0, 77, u64::MAX]
            .into_iter()
            .take(if is_target { 2 } else { 3 })
            .flat_map(|number| [(number, 2), (number, 3)])
        {
            let resumed = Checkpoint::from_json(&format!("{}{number}{rest}", &json[..at]))
                .and_then(|place| loader(0, world).resume(&place));
            if let Err(error) = resumed.and_then(|pass| until_error(pass).1) {
                assert_ne!(error.kind(), ErrorKind::Panic, "{error}, at {}", &json[..at]);
                refusals += 1;
            }
        }
    }
    assert!(refusals > 100);
}

#[test]
fn an_epoch_that_is_cut_short_gets_a_note_in_the_other_order() {
    for (steps, is_elastic, has_note) in
        [(5, false, true), (6, false, false), (7, false, false), (5, true, false)]
    {
        let loader = builder(Rounds::even(3, 10), 5)
            .batches_per_epoch(steps)
            .elastic(is_elastic)
            .build()
            .unwrap();
        assert_eq!(loader.epoch(0).count() as u64, steps);
        assert_eq!(
            loader.notes().concat().contains("starts at the beginning again"),
            has_note,
            "{steps}"
        );
    }
}

#[test]
fn changed_weights_are_named() {
    for is_elastic in [false, true] {
        let mixed = |weight| {
            mix_streams([(Rounds::even(2, 9), 1.0), (Rounds::even(2, 9), weight)]).unwrap()
        };
        let loader = |weight| builder(mixed(weight), 2).elastic(is_elastic).build().unwrap();
        assert_error(
            loader(2.0).resume(&loader(1.0).epoch(0).checkpoint()),
            ErrorKind::Checkpoint,
            &["other weights"],
        );
    }
    let loader = |weight| {
        builder(batchwell::mix([(numbers(9), 1.0), (numbers(9), weight)], 12).unwrap(), 2)
            .build()
            .unwrap()
    };
    assert_error(
        loader(2.0).resume(&loader(1.0).epoch(0).checkpoint()),
        ErrorKind::Checkpoint,
        &["other weights"],
    );
}

/// Written when format 2 was new. They must go on giving these rows.
#[test]
fn stored_checkpoints_and_orders_hold() {
    let parts = [(true, 0), (false, 100_000)].map(|(tells_lens, first_id)| Rounds {
        tells_lens,
        first_id,
        ..Rounds::even(5, 12)
    });
    let source = mix_streams(parts.into_iter().zip([2.0, 1.0])).unwrap();
    let loader = |rank, world| {
        elastic(source.clone(), 4)
            .shuffle_window(10)
            .seed(3)
            .batches_per_epoch(5)
            .shard(shard(rank, world))
            .build()
            .unwrap()
    };
    let (batches, places): (Vec<_>, Vec<_>) =
        (0..2).map(|rank| advance(&loader(rank, 2), None, 1, 2)).unzip();
    let place = Checkpoint::merge(places).unwrap();
    let stored = Checkpoint::from_json(include_str!("stored/elastic.json")).unwrap();
    assert_eq!(
        real_ids(&batches.concat().concat()),
        [
            3007, 104_000, 3008, 1000, 102_001, 1002, 3009, 104_003, 0, 103_001, 4000, 2, 103_002,
            4002, 1, 100_002
        ]
    );
    let ranks = |own: &Checkpoint| own.to_json().split("\"run\"").next().unwrap().to_owned();
    assert_eq!(ranks(&place), ranks(&stored));
    assert_eq!(
        ids(loader(1, 3).resume(&stored).unwrap()),
        [3, 100_003, 4001, 2011, 100_000, 4004, 4003, 103_004, 4, 100_001, 2009, 2008]
    );
}
