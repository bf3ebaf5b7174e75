//! Orders are as random as they claim. The seeds are fixed, so no test can fail by chance.

use batchwell::{ErrorKind, Field, Order, Rng, from_fn};

use crate::support::*;

/// The first `rows` indices of each epoch.
fn draw(len: usize, order: Order, rows: usize, epochs: u64) -> Vec<Vec<usize>> {
    let data = from_fn(len, Field::<u8, _>::new("nothing", [0]), |_, _, _| Ok(()));
    let loader = builder(data, rows).order(order).threads(0).build().unwrap();
    (0..epochs).map(|n| loader.epoch(n).next().unwrap().unwrap().indices().to_vec()).collect()
}

/// A chi-squared test at five deviations, on both sides: too even is not random either.
#[track_caller]
fn assert_uniform(cells: usize, draws: impl Iterator<Item = usize>) {
    let mut counts = vec![0.0; cells];
    draws.for_each(|cell| counts[cell] += 1.0);
    let mean = counts.iter().sum::<f64>() / cells as f64;
    let chi: f64 = counts.iter().map(|count| (count - mean).powi(2) / mean).sum();
    let freedom = (cells - 1) as f64;
    assert!((chi - freedom).abs() < 5.0 * (2.0 * freedom).sqrt(), "{chi} for {cells} cells");
}

#[test]
fn every_arrangement_of_a_tiny_dataset_is_equally_likely() {
    for (len, arrangements) in [(2, 2), (3, 6), (5, 120)] {
        let epochs = draw(len, Order::shuffled(), len, 15 * arrangements as u64 + 200);
        let number = |order: &Vec<usize>| {
            let smaller_later = |at: usize| order[at..].iter().filter(|&&x| x < order[at]).count();
            (0..len).fold(0, |number, at| number * (len - at) + smaller_later(at))
        };
        assert_uniform(arrangements, epochs.iter().map(number));
    }
}

#[test]
fn positions_and_neighbours_are_uniform_at_any_length() {
    for len in [64, 1000, 65_536, 1_000_003, 10_000_000_000] {
        let epochs = draw(len, Order::shuffled(), 16, 400);
        let (coarse, fine) = (|index: usize| index * 8 / len, |index: usize| index % 8);
        let placed = epochs.iter().flat_map(|order| order.iter().enumerate());
        assert_uniform(128, placed.map(|(position, &index)| 8 * position + coarse(index)));
        let pairs = || epochs.iter().flat_map(|order| order.chunks(2));
        assert_uniform(64, pairs().map(|pair| 8 * coarse(pair[0]) + coarse(pair[1])));
        assert_uniform(64, pairs().map(|pair| 8 * fine(pair[0]) + fine(pair[1])));
        assert_uniform(63, pairs().map(|pair| ((pair[1] + len - pair[0]) % len - 1) % 63));
    }
}

#[test]
fn neighbours_within_one_large_epoch_are_unrelated() {
    let len = 70_001;
    let order = draw(len, Order::shuffled(), len, 1).remove(0);
    for lag in [1, 2, 256] {
        let pairs = || order.iter().zip(&order[lag..]);
        assert_uniform(1024, pairs().map(|(a, b)| a * 32 / len * 32 + b * 32 / len));
        assert_uniform(1024, pairs().map(|(a, b)| a % 32 * 32 + b % 32));
    }
    assert!(sorted(order).into_iter().eq(0..len));
}

#[test]
fn a_shuffle_is_a_permutation_at_awkward_lengths() {
    for len in [1, 2, 63, 64, 65, 127, 129, 1025] {
        for order in draw(len, Order::shuffled(), len, 2) {
            assert!(sorted(order).into_iter().eq(0..len), "{len}");
        }
    }
}

#[track_caller]
fn assert_share(draws: &[usize], is_counted: impl Fn(usize) -> bool, share: f64) {
    let (count, all) = (draws.iter().filter(|&&i| is_counted(i)).count(), draws.len() as f64);
    let deviation = (all * share * (1.0 - share)).sqrt();
    assert!((count as f64 - all * share).abs() <= 4.0 * deviation, "{count} of {all}");
}

#[test]
fn weights_are_honoured_with_and_without_replacement() {
    let weights = [1e300, 0.0, 3e300, 6e300];
    let with = draw(4, Order::weighted(&weights, 4000).unwrap(), 4000, 1).concat();
    let without = draw(4, Order::weighted_without_replacement(&weights, 3).unwrap(), 3, 1000);
    let firsts: Vec<_> = without.iter().map(|order| order[0]).collect();
    for (index, share) in [0.1, 0.0, 0.3, 0.6].into_iter().enumerate() {
        assert_share(&with, |drawn| drawn == index, share);
        assert_share(&firsts, |drawn| drawn == index, share);
    }
    assert!(without.into_iter().all(|order| sorted(order) == [0, 2, 3]));
}

#[test]
fn classes_are_balanced() {
    let order = Order::class_balanced((0..100).map(|index| index < 3), 3000).unwrap();
    let draws = draw(100, order, 3000, 1).concat();
    assert_share(&draws, |index| index < 3, 0.5);
    assert_share(&draws, |index| index == 0, 1.0 / 6.0);
}

#[test]
fn a_custom_order_sees_the_epoch_and_is_checked() {
    let order = Order::custom("sliding", 3, |epoch, indices, _| {
        assert_ne!(epoch, 9, "unlucky epoch");
        indices.iter_mut().for_each(|index| *index += epoch as usize);
        Ok(())
    });
    let loader = builder(numbers(5), 2).order(order).build().unwrap();
    assert_error(until_error(loader.epoch(3)).1, ErrorKind::Config, &["sliding", "index 5"]);
    assert_error(until_error(loader.epoch(9)).1, ErrorKind::Panic, &["sliding", "unlucky"]);
    assert_eq!(ids(loader.epochs(1..3).batches()), [1, 2, 3, 2, 3, 4]);
}

#[test]
fn the_generator_is_uniform() {
    let mut rng = Rng::new(5);
    let mut values = vec![-1.0; 10_007];
    rng.fill(&mut values);
    assert!(values.iter().all(|value| (0.0..1.0).contains(value)));
    assert_uniform(100, values.iter().map(|value| (value * 100.0) as usize));
    assert_uniform(7, (0..2000).map(|_| (rng.range(-3..=3i8) + 3) as usize));
    let within_one: Vec<_> = (0..2000).map(|_| usize::from(rng.normal().abs() < 1.0)).collect();
    assert_share(&within_one, |within| within == 1, 0.6827);
}
