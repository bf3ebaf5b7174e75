//! Statistics. Sleeps give lower bounds, which hold on any machine.

use std::time::Duration;

use batchwell::{Stage, Stats, from_fn};

use crate::support::*;
use crate::tables::Tables;

#[test]
fn time_is_booked_to_stages_and_samples() {
    let pause = Duration::from_millis(2);
    let data = from_fn(6, pair(), move |index, out, cx| {
        cx.stage(Stage::Read);
        std::thread::sleep(if index == 3 { 10 * pause } else { pause });
        cx.stage(Stage::Decode);
        std::thread::sleep(pause);
        write(index as u64, out, cx)
    });
    let loader = builder(data, 4).threads(0).build().unwrap();
    assert_eq!(loader.stats().verdict(), "no batch has been loaded yet");
    assert_eq!(loader.epoch(0).map(Result::unwrap).count(), 2);
    let stats = loader.stats();
    assert_eq!((stats.batches, stats.samples, stats.transform), (2, 6, Duration::ZERO));
    assert!(stats.read >= 15 * pause && stats.decode >= 6 * pause, "{stats}");
    assert!(stats.read + stats.decode <= stats.busy && stats.busy <= stats.waited, "{stats}");
    assert!(stats.waited <= stats.elapsed && stats.elapsed == loader.stats().elapsed);
    assert!(stats.slowest.is_sorted_by(|a, b| a.time >= b.time));
    assert!(stats.slowest.iter().any(|slow| slow.name == "sample 3" && slow.time >= 11 * pause));
    assert!(stats.to_string().contains("6 samples in 2 batches"));
}

#[test]
fn the_time_of_workers_that_help_with_a_read_is_booked() {
    let pause = Duration::from_millis(5);
    let loader = builder(Tables { pause, ..Tables::new(&[32], 16) }, 8).threads(4).build().unwrap();
    assert_eq!(loader.epoch(0).map(Result::unwrap).count(), 4);
    let stats = loader.stats();
    assert!(32 * pause <= stats.read && 32 * pause <= stats.busy, "{stats}");
}

#[test]
fn prefetched_batches_are_not_counted() {
    let fills = Counter::default();
    let loader = builder(counting(40, &fills), 4).build().unwrap();
    let mut pass = loader.epoch(0);
    pass.next();
    wait_until(|| fills.get() >= 16);
    let stats = loader.stats();
    assert_eq!((stats.batches, stats.samples, stats.threads), (1, 4, 2));
}

#[test]
fn the_verdict_names_the_limit() {
    let verdict = |waited, busy, decode| {
        let mut stats = Stats::default();
        (stats.batches, stats.threads, stats.threads_on_duty) = (1, 64, 2);
        [stats.elapsed, stats.waited, stats.busy, stats.decode] =
            [100, waited, busy, decode].map(Duration::from_secs);
        stats.verdict()
    };
    assert!(verdict(1, 50, 0).contains("keeps up"));
    assert!(verdict(50, 40, 0).contains("only 20% busy"));
    assert!(verdict(50, 200, 150).contains("75% of the work is decoding"));
}
