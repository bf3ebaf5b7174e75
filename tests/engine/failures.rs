//! Errors, panics, error policies and the budget.

use std::io;

use batchwell::{
    BoxError, Context, Dataset, ErrorKind, OnError, Order, Row, RowKind, RowsMut, from_fn_with,
};

use crate::support::*;

#[test]
fn the_first_error_arrives_in_order_and_the_next_pass_works() {
    for threads in [0, 1, 7] {
        let broken = Counter::default();
        let repaired = broken.clone();
        let data = with_bad(40, move |index| broken.get() == 0 && [13, 14, 22].contains(&index));
        let loader = builder(data, 4).threads(threads).prefetch(9).build().unwrap();
        let (good, result) = until_error(loader.epoch(0));
        let error = assert_error(result, ErrorKind::Data, &[]);
        assert_eq!(error.to_string(), "sample 13 (data/13.bin): torn page");
        assert_eq!((good, error.sample()), (3, Some(13)));
        repaired.add(1);
        assert_eq!(ids(loader.epoch(0)), up_to(40));
    }
}

#[test]
fn no_policy_skips_a_panic_or_a_failed_read() {
    for (policy, threads) in [(OnError::Fail, 2), (OnError::Skip, 0), (OnError::Replace, 3)] {
        let data = checked(20, |index| match index {
            9 => panic!("no such colour"),
            17 => Err(io::Error::from(io::ErrorKind::ConnectionReset).into()),
            _ => Ok(()),
        });
        let loader = builder(data, 4).on_error(policy).threads(threads).build().unwrap();
        let (good, result) = until_error(loader.epochs(0..2).batches());
        assert_error(result, ErrorKind::Panic, &["sample 9 (data/9.bin)", "no such colour"]);
        assert_eq!(good, 2);
        assert_error(loader.batch_of(&[17]), ErrorKind::Io, &["data/17.bin", "reset"]);
        assert_eq!(loader.batch_of(&[3]).unwrap().views().0[0], 3);
    }
}

#[test]
fn a_state_or_a_step_that_fails_ends_the_pass() {
    let stateless = from_fn_with(8, pair(), || Err("no decoder".into()), |_, _, (), _| Ok(()));
    let loader = builder(stateless, 4).on_error(OnError::Skip).build().unwrap();
    assert_error(until_error(loader.epoch(0)).1, ErrorKind::Config, &["no decoder"]);

    let loader = builder(numbers(12), 4).on_error(OnError::Skip);
    let loader =
        loader.edit_batch(|(ids, _), _| if ids[0] == 4 { panic!("no mask") } else { Ok(()) });
    let (good, result) = until_error(loader.build().unwrap().epoch(0));
    assert_error(result, ErrorKind::Panic, &["batch step 0", "no mask"]);
    assert_eq!(good, 1);
}

/// Panics when it is printed, and again when it is dropped.
#[derive(Debug)]
struct Touchy;

impl std::fmt::Display for Touchy {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        panic!("cannot be printed")
    }
}

impl std::error::Error for Touchy {}

impl Drop for Touchy {
    fn drop(&mut self) {
        assert!(std::thread::panicking(), "cannot be dropped");
    }
}

#[test]
fn a_second_panic_while_handling_a_failure_reaches_the_caller() {
    without_hanging(|| {
        let poisoned = from_fn_with(1, pair(), || Ok(Touchy), |_, _, _, _| panic!("first"));
        let unprintable = checked(1, |_| Err(Touchy.into()));
        let step = builder(numbers(1), 1).edit_batch(|_, _| Err(Touchy.into()));
        for (loader, phrase) in [
            (builder(poisoned, 1), "sample 0: panicked"),
            (builder(unprintable, 1), "sample 0 (data/0.bin): panicked: cannot be printed"),
            (step, "cannot be printed"),
        ] {
            let result = until_error(loader.build().unwrap().epoch(0)).1;
            assert_error(result, ErrorKind::Panic, &[phrase]);
        }
    });
}

struct BrokenShortcut(Numbers);

impl Dataset for BrokenShortcut {
    type Layout = Pair;
    type State = ();

    fn len(&self) -> usize {
        self.0.len()
    }
    fn layout(&self) -> Pair {
        pair()
    }
    fn state(&self) -> Result<(), BoxError> {
        Ok(())
    }
    fn fill(
        &self,
        index: usize,
        out: Row<'_, Pair>,
        state: &mut (),
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.0.fill(index, out, state, cx)
    }
    fn fill_rows(&self, indices: &[usize], _: RowsMut<'_, Pair>) -> bool {
        assert!(!indices.contains(&6), "off by one");
        false
    }
}

#[test]
fn a_panic_in_the_bulk_path_is_not_hidden() {
    let loader = builder(BrokenShortcut(numbers(12)), 4).build().unwrap();
    let (good, result) = until_error(loader.epoch(0));
    assert_error(result, ErrorKind::Panic, &["off by one"]);
    assert_eq!(good, 1);
}

#[test]
fn skipping_shortens_batches_and_keeps_fields_aligned() {
    let is_bad = |index| [0, 2, 4, 5, 6, 7, 11].contains(&index);
    let mut expected = collect(builder(numbers(14), 4).build().unwrap().epoch(0));
    expected.iter_mut().for_each(|batch| batch.retain(|row| !is_bad(row.id as usize)));
    for threads in [0, 3] {
        let loader = builder(with_bad(14, is_bad), 4).on_error(OnError::Skip).threads(threads);
        let loader = loader.build().unwrap();
        assert_eq!(collect(loader.epoch(0)), expected);
        let listed: Vec<_> = loader.bad_samples().iter().filter_map(|e| e.sample()).collect();
        assert_eq!((listed, loader.stats().skipped), (vec![0, 2, 4, 5, 6, 7, 11], 7));
        let first = loader.epoch(0).next().unwrap().unwrap();
        assert_eq!((first.indices(), first.bad_samples().len()), (&[1, 3][..], 2));
    }
}

#[test]
fn replacing_keeps_the_shape_and_is_reproducible() {
    let run = |threads| {
        let loader = builder(with_bad(40, |index| index % 5 == 0), 4).threads(threads);
        let loader = loader.on_error(OnError::Replace).build().unwrap();
        let rows = collect(loader.epoch(0)).concat();
        assert_eq!((rows.len(), loader.stats().replaced), (40, 8));
        rows
    };
    let rows = run(0);
    for (index, row) in (0..).zip(&rows) {
        match index % 5 {
            0 => assert!(row.kind == RowKind::Substitute && row.id % 5 != 0),
            _ => assert_eq!((row.kind, row.id), (RowKind::Sample, index)),
        }
    }
    assert_eq!(run(5), rows);
}

#[test]
fn a_substitute_is_a_sample_that_the_order_could_draw() {
    let even: Vec<f64> = (0..20).map(|index| f64::from(1 - index % 2)).collect();
    let doubled = Order::custom("even", 10, |_, indices, _| {
        indices.iter_mut().for_each(|index| *index *= 2);
        Ok(())
    });
    for order in [Order::weighted_without_replacement(&even, 10).unwrap(), doubled] {
        // A batch of one has no neighbour that could stand in.
        let loader = builder(with_bad(20, |index| index == 4), 1).order(order);
        let ids = ids(loader.on_error(OnError::Replace).build().unwrap().epochs(0..5).batches());
        assert!(ids.len() == 50 && ids.iter().all(|&id| id % 2 == 0 && id != 4), "{ids:?}");
    }
}

#[test]
fn replacing_gives_up_when_everything_is_bad() {
    let loader = builder(with_bad(8, |_| true), 4).on_error(OnError::Replace).build().unwrap();
    assert_error(until_error(loader.epoch(0)).1, ErrorKind::Data, &["substitutes", "data/0.bin"]);
}

#[test]
fn the_budget_stops_data_that_turns_bad_but_not_rare_failures() {
    let run = |is_bad: fn(usize) -> bool| {
        let loader = builder(with_bad(400, is_bad), 10).on_error(OnError::Skip);
        let loader = loader.error_budget(20, 0.1).build().unwrap();
        let (good, result) = until_error(loader.epoch(0));
        assert_eq!(loader.stats().batches, good as u64);
        (good, result)
    };
    assert!(matches!(run(|index| index % 10 == 0), (40, Ok(()))));
    let (good, result) = run(|index| index >= 300);
    assert_error(result, ErrorKind::Budget, &["too many bad samples", "data/329.bin"]);
    assert_eq!(good, 32);
}

#[test]
fn the_list_of_bad_samples_is_bounded() {
    let loader = builder(with_bad(1500, |_| true), 100).on_error(OnError::Skip);
    let loader = loader.error_budget(0, 1.0).build().unwrap();
    assert_eq!(collect(loader.epoch(0)), vec![vec![]; 15]);
    assert_eq!((loader.bad_samples().len(), loader.stats().skipped), (1000, 1500));
}

#[test]
fn a_cause_can_be_found_and_is_told_once() {
    let data = checked(1, |_| Err(io::Error::from(io::ErrorKind::ConnectionReset).into()));
    let error = builder(data, 1).build().unwrap().batch_of(&[0]).unwrap_err();
    assert_eq!(error.downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::ConnectionReset);
    assert!(error.downcast_ref::<std::fmt::Error>().is_none());
    assert!(std::error::Error::source(&error).is_none());
}
