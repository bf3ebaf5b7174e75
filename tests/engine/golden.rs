//! Values that users depend on across releases. If one of these fails, fix the code.

use batchwell::{
    Buckets, Checkpoint, Loader, LoaderBuilder, OnError, Order, Rng, mix, mix_streams, split,
    split_stratified,
};

use crate::support::*;
use crate::tables::Tables;

fn first_batch(builder: LoaderBuilder<Pair>) -> Vec<Seen> {
    collect(builder.seed(7).build().unwrap().epoch(1).take(1)).concat()
}

fn first_ids(builder: LoaderBuilder<Pair>) -> Vec<u64> {
    real_ids(&first_batch(builder))
}

#[test]
fn orders() {
    let ordered = |len, rows, order| first_ids(builder(numbers(len), rows).order(order));
    assert_eq!(ordered(10, 10, Order::shuffled()), [8, 6, 7, 2, 9, 5, 3, 0, 4, 1]);
    assert_eq!(ordered(1000, 5, Order::shuffled()), [98, 902, 867, 853, 786]);
    assert_eq!(ordered(10_000_000_000, 3, Order::shuffled()), [3472065746, 2506167950, 8741087077]);
    let weights = [1.0, 2.0, 3.0, 4.0, 0.5];
    assert_eq!(ordered(5, 8, Order::weighted(&weights, 8).unwrap()), [3, 4, 3, 1, 3, 3, 0, 3]);
    let once = Order::weighted_without_replacement(&weights, 5).unwrap();
    assert_eq!(ordered(5, 5, once), [3, 1, 0, 4, 2]);
    let mixed = mix([(numbers(4), 1.0), (numbers(9), 1.0)], 8).unwrap();
    assert_eq!(first_ids(builder(mixed, 8)), [3, 0, 1, 3, 0, 4, 1, 2]);
    let buckets = Buckets::new().lengths((0..40).map(|n| n % 7)).window(20);
    assert_eq!(first_ids(builder(numbers(40), 4).shuffle(true).buckets(buckets)), [37, 31, 17, 10]);
    let replacing = builder(with_bad(100, |index| index < 3), 3).on_error(OnError::Replace);
    assert_eq!(first_ids(replacing), [59, 18, 74]);
}

#[test]
fn splits() {
    assert_eq!(first_ids(builder(split(numbers(20), 0.2, 7).unwrap().1, 4)), [2, 19, 17, 14]);
    let stratified = split_stratified(numbers(20), (0..20).map(|n| n % 2), 0.2, 7).unwrap();
    assert_eq!(first_ids(builder(stratified.1, 4)), [1, 5, 6, 8]);
}

#[test]
fn draws() {
    let draws = |rows: Vec<Seen>| rows.iter().map(|row| row.draw).collect::<Vec<_>>();
    assert_eq!(
        draws(first_batch(builder(numbers(9), 2))),
        [14751442491077710801, 11566298776314929669]
    );
    assert_eq!(
        draws(first_batch(builder(Tables::new(&[9], 4), 2))),
        [11184143622745483531, 15773345601029623680]
    );
    let stepped = builder(numbers(9), 1).edit_batch(|(_, mut draws), cx| {
        draws.fill(cx.rng().random());
        Ok(())
    });
    assert_eq!(draws(first_batch(stepped)), [9470109449559846327]);

    let (mut rng, mut bulk) = (Rng::new(7), [0.0; 70]);
    let single = [rng.range(0..1000), rng.random::<f32>().to_bits().into(), rng.normal().to_bits()];
    assert_eq!(single, [524, 1050325494, 4610636699547110912]);
    rng.fill(&mut bulk);
    assert_eq!([0, 17, 69].map(|at| bulk[at].to_bits()), [1062024017, 1047952976, 1039385280]);
}

fn shuffled_stream() -> LoaderBuilder<Pair> {
    builder(Tables::new(&[30, 20, 25, 10], 4), 8).shuffle(true).shuffle_window(16)
}

#[test]
fn stream_orders() {
    assert_eq!(first_ids(shuffled_stream()), [3005, 3000, 3004, 2, 1, 1003, 3001, 3007]);
    assert_eq!(
        first_ids(shuffled_stream().shard(shard(1, 2))),
        [19, 1001, 1005, 1004, 18, 17, 16, 15]
    );
    let other = Tables { first_id: 100, ..Tables::new(&[20], 4) };
    let mixed = mix_streams([(Tables::new(&[20], 4), 1.0), (other, 1.0)]).unwrap();
    let plain = builder(mixed.clone(), 8).batches_per_epoch(9).elastic(false);
    assert_eq!(first_ids(plain), [0, 100, 1, 2, 101, 102, 3, 4]);
    assert_eq!(first_ids(builder(mixed, 8)), [0, 100, 1, 2, 101, 3, 102, 4]);
}

/// The stored checkpoint follows the second batch of epoch 1. Returns the ids of the third.
fn resume_stored(loader: &Loader<Pair>, json: &str) -> Vec<u64> {
    let (stored, (batches, saved)) =
        (Checkpoint::from_json(json).unwrap(), record(loader.epoch(1)));
    let place = |own: &Checkpoint| {
        own.to_json().split(",\"values\"").next().unwrap().trim_end_matches('}').to_owned()
    };
    assert_eq!(place(&saved[1]), place(&stored));
    assert_eq!(collect(loader.resume(&stored).unwrap()), batches[2..]);
    real_ids(&batches[2])
}

#[test]
fn stored_checkpoints() {
    let dataset = builder(numbers(100), 4).shuffle(true).seed(7).shard(shard(1, 2));
    let third = resume_stored(&dataset.build().unwrap(), include_str!("stored/dataset.json"));
    assert_eq!(third, [62, 1, 96, 4]);
    let stream = shuffled_stream().batch_size(12).seed(7).shard(shard(1, 2));
    let third = resume_stored(&stream.build().unwrap(), include_str!("stored/stream.json"));
    assert_eq!(third, [2004, 25, 1009, 27, 1008, 24, 21, 22, 1017, 29, 1012]);
}
