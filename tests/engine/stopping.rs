//! Timeouts, cancellation, and samples that never return.

use std::sync::mpsc::channel;
use std::time::Duration;

use batchwell::{CancelHandle, ErrorKind, Order, from_iter, live};

use crate::support::*;

#[test]
fn a_timeout_names_the_stuck_sample_and_drop_leaves_it_behind() {
    without_hanging(|| {
        let gate = Gate::default();
        let backwards = Order::custom("backwards", 40, |_, indices, _| {
            indices.reverse();
            Ok(())
        });
        let loader = builder(gate.holding(40, 39), 4).order(backwards);
        let loader = loader.timeout(Duration::from_millis(30)).build().unwrap();
        let pass = loader.epoch(0);
        wait_until(|| gate.arrivals.get() == 1);
        let phrases = ["30ms", "sample 39 (data/39.bin) is stuck"];
        assert_error(until_error(pass).1, ErrorKind::Timeout, &phrases);
        drop(loader);
        gate.open();
    });
}

#[test]
fn a_timeout_names_the_partition_whose_read_is_stuck() {
    without_hanging(|| {
        let gate = Gate::default();
        let held = gate.clone();
        let open = move |partition| {
            if partition == 1 {
                held.pass_through();
            }
            Ok(0..2u64)
        };
        let stream = from_iter(2, pair(), open, |&id, out, cx| write(id, out, cx));
        let pass = builder(stream, 4).timeout(Duration::from_millis(30)).build().unwrap().epoch(0);
        wait_until(|| gate.arrivals.get() == 1);
        assert_error(until_error(pass).1, ErrorKind::Timeout, &["reading partition 1 is stuck"]);
        gate.open();
    });
}

#[test]
fn a_loader_works_on_after_its_only_thread_is_stuck() {
    without_hanging(|| {
        let gate = Gate::default();
        let loader = builder(gate.holding(8, 0), 4).threads(1).build().unwrap();
        let pass = loader.epoch(0);
        wait_until(|| gate.arrivals.get() == 1);
        drop(pass);
        let kept: Vec<_> = (1..8).map(|index| loader.batch_of(&[index]).unwrap()).collect();
        gate.open();
        assert_eq!(ids(loader.epoch(0)), up_to(8));
        assert_eq!(ids(kept.into_iter().map(Ok)), up_to(8)[1..]);
    });
}

#[test]
fn cancelling_ends_a_waiting_pass_at_a_checkpoint_that_resumes() {
    without_hanging(|| {
        let (gate, handle) = (Gate::default(), CancelHandle::new());
        let loader = builder(gate.holding(20, 8), 4).cancel_handle(&handle).build().unwrap();
        let mut pass = loader.epoch(0);
        assert_eq!(ids(pass.by_ref().take(2)), up_to(8));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                wait_until(|| gate.arrivals.get() == 1);
                handle.cancel();
            });
            assert_error(until_error(&mut pass).1, ErrorKind::Cancelled, &[]);
        });
        gate.open();
        assert_error(loader.batch_of(&[0]), ErrorKind::Cancelled, &[]);
        let kinds = loader.epochs(..).flatten().map(|batch| batch.unwrap_err().kind());
        assert_eq!(kinds.collect::<Vec<_>>(), [ErrorKind::Cancelled]);
        loader.cancel_handle().reset();
        assert_eq!(ids(loader.resume(&pass.checkpoint()).unwrap()), up_to(20)[8..]);
    });
}

#[test]
fn no_epoch_follows_the_one_that_was_cancelled() {
    let loader = builder(numbers(20), 4).build().unwrap();
    let mut epochs = loader.epochs(0..5);
    let pass = epochs.next().unwrap();
    loader.cancel_handle().cancel();
    assert_error(until_error(pass).1, ErrorKind::Cancelled, &[]);
    // Its checkpoint would claim that the cancelled epoch was done.
    assert!(epochs.next().is_none());
}

#[test]
fn cancelling_ends_a_pass_that_waits_for_a_silent_feed() {
    without_hanging(|| {
        for threads in [0, 2] {
            let (sender, receiver) = std::sync::mpsc::sync_channel(0);
            let feed = live(receiver, pair(), |&id, out, cx| write(id, out, cx));
            let loader = builder(feed, 4).threads(threads).build().unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    // This returns only once the loader is reading.
                    sender.send(1).unwrap();
                    loader.cancel_handle().cancel();
                });
                assert_error(until_error(loader.epoch(0)).1, ErrorKind::Cancelled, &[]);
            });
        }
    });
}

#[test]
fn dropping_a_pass_stops_it_reading_a_silent_feed() {
    without_hanging(|| {
        let (sender, receiver) = channel();
        let feed = live(receiver, pair(), |&id, out, cx| write(id, out, cx));
        let loader = builder(feed, 2).threads(1).build().unwrap();
        (0..2).for_each(|id| sender.send(id).unwrap());
        assert_eq!(ids(loader.epoch(0).take(1)), [0, 1]);
        drop(loader);
        wait_until(|| sender.send(2).is_err());
    });
}

#[test]
fn a_wait_that_is_given_up_loses_no_batch() {
    without_hanging(|| {
        let gate = Gate::default();
        let mut pass = builder(gate.holding(40, 0), 4).build().unwrap().epoch(0);
        for _ in 0..2 {
            let given_up = pass.next_unless(|| true).unwrap();
            assert_eq!(given_up.err().map(|error| error.kind()), Some(ErrorKind::Cancelled));
        }
        gate.open();
        let indices = pass.flat_map(|batch| batch.unwrap().indices().to_vec());
        assert_eq!(indices.collect::<Vec<_>>(), (0..40).collect::<Vec<_>>());
    });
}
