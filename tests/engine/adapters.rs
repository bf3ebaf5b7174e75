//! Datasets made of other datasets.

use batchwell::ndarray::{Array1, Array2, array};
use batchwell::{
    Dataset, ErrorKind, IntoSource, Order, concat, from_array, mix, split, split_stratified,
    subset, zip,
};

use crate::support::*;

fn members(dataset: impl Dataset<Layout = Pair>) -> Vec<u64> {
    ids(builder(dataset, 16).threads(0).build().unwrap().epoch(0))
}

fn offset(len: usize, first: u64) -> impl Dataset<Layout = Pair> {
    numbers(len).edit(move |(mut id, _), _| {
        id += first;
        Ok(())
    })
}

#[test]
fn a_subset_keeps_its_order_and_names_the_original_file() {
    assert_eq!(members(subset(numbers(10), [7, 2, 7]).unwrap()), [7, 2, 7]);
    assert_error(subset(numbers(10), [10]), ErrorKind::Config, &["index 10"]);
    let loader = builder(subset(with_bad(10, |_| true), [7]).unwrap(), 1).build().unwrap();
    assert_error(loader.batch_of(&[0]), ErrorKind::Data, &["sample 0 (data/7.bin)"]);
}

#[test]
fn a_split_is_a_seeded_partition() {
    let halves = |seed| split(numbers(103), 0.2, seed).map(|(t, v)| (members(t), members(v)));
    let (train, valid) = halves(1).unwrap();
    assert_eq!(valid.len(), 21);
    assert_eq!(sorted([&train[..], &valid].concat()), up_to(103));
    assert_eq!(halves(1).unwrap().1, valid);
    assert_ne!(sorted(halves(2).unwrap().1), sorted(valid));
    assert_error(split(numbers(3), 0.01, 0), ErrorKind::Config, &["empty"]);
    assert_error(split(numbers(3), f64::NAN, 0), ErrorKind::Config, &["NaN"]);
}

#[test]
fn a_stratified_split_gives_each_class_its_share() {
    let class = |id: u64| [0, 0, 0, 0, 0, 0, 1, 1, 1, 2][id as usize % 10];
    let (train, valid) = split_stratified(numbers(200), (0..200).map(class), 0.25, 3).unwrap();
    let (train, valid) = (members(train), members(valid));
    let count = |wanted| valid.iter().filter(|&&id| class(id) == wanted).count();
    assert_eq!([0, 1, 2].map(count), [30, 15, 5]);
    assert_eq!(sorted([train, valid].concat()), up_to(200));
    assert_error(split_stratified(numbers(9), [0; 3], 0.5, 0), ErrorKind::Config, &["3 labels"]);
}

#[test]
fn concatenation_joins_kinds_of_dataset_and_checks_their_fields() {
    let parts = [numbers(2).boxed(), numbers(0).boxed(), offset(3, 100).boxed()];
    assert_eq!(members(concat(parts).unwrap()), [0, 1, 100, 101, 102]);
    let wide = |width| from_array("x", Array2::<u8>::zeros((1, width)));
    assert_error(concat([wide(2), wide(3)]), ErrorKind::Config, &["part 1", "[3]", "[2]"]);
}

#[test]
fn a_mix_has_exact_shares_and_uses_a_part_up_before_repeating_it() {
    let parts = [(offset(10, 0), 3.0), (offset(30, 100), 1.0), (offset(5, 200), 0.0)];
    let mixed = mix(parts, 40).unwrap();
    let loader = builder(mixed.clone(), 7).build().unwrap();
    let mut large = Vec::new();
    for pass in loader.epochs(0..3) {
        let ids = ids(pass);
        assert!(!ids.is_sorted_by_key(|id| id / 100));
        let (small, rest): (Vec<_>, Vec<_>) = ids.into_iter().partition(|&id| id < 100);
        assert_eq!(sorted(small), sorted(up_to(10).repeat(3)));
        large.extend(rest);
    }
    assert_eq!(sorted(large), (100..130).collect::<Vec<_>>());
    let reordered = builder(mixed, 7).order(Order::sequential()).build();
    assert_error(reordered, ErrorKind::Config, &["its own"]);
}

#[test]
fn arrays_stay_aligned_through_zips_subsets_and_transposes() {
    let x = Array2::from_shape_fn((2, 300), |(column, row)| (2 * row + column) as f32);
    let y = from_array("y", Array1::from_iter(0..300i64));
    let zipped = zip((from_array("x", x.reversed_axes()), y.clone())).unwrap();
    let backwards = subset(zipped, (0..300).rev()).unwrap();
    let loader = builder(backwards, 150).shuffle(true).build().unwrap();
    for batch in loader.epochs(0..4).batches().map(Result::unwrap) {
        let (x, y) = batch.views();
        for (row, &index) in batch.indices().iter().enumerate() {
            let original = (299 - index) as f32;
            assert_eq!(x.row(row), array![2.0 * original, 2.0 * original + 1.0]);
            assert_eq!(y[row], original as i64);
        }
    }
    let partly_bulk = builder(zip((y.clone(), offset(300, 5))).unwrap(), 2).build().unwrap();
    let batch = partly_bulk.batch_of(&[9, 4]).unwrap();
    let (plain, (shifted, _)) = batch.views();
    assert_eq!((plain.to_vec(), shifted.to_vec()), (vec![9, 4], vec![14, 9]));
    assert_error(zip((y, numbers(2))), ErrorKind::Config, &["[300, 2]"]);
}

#[test]
fn filters_on_datasets_and_iterators_give_full_batches() {
    let thirds: Vec<u64> = (0..900).step_by(3).collect();
    let items = batchwell::from_iter(1, pair(), |_| Ok(0..900), |&id, out, cx| write(id, out, cx));
    let sources = [
        numbers(900).filter(|index| index % 3 == 0).into_source(),
        items.block_rows(2).filter(|id| id % 3 == 0).into_source(),
    ];
    for source in sources {
        let batches = collect(builder(source, 50).build().unwrap().epoch(0));
        assert_eq!((batches.len(), real_ids(&batches.concat())), (6, thirds.clone()));
    }
}
