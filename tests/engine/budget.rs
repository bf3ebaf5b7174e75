//! The limit holds at run time, and decides only when work happens.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use batchwell::{Buckets, ErrorKind, Loader, LoaderBuilder, OnError, Ragged, from_fn, from_iter};

use crate::support::*;

const MB: u64 = 1 << 20;

/// Six partitions of 100 items. Those of partition 4 claim `heavy` bytes each, the others 1 kB.
fn skewed(heavy: u64) -> LoaderBuilder<Pair> {
    let open = |partition| Ok(100 * partition as u64..100 * (partition as u64 + 1));
    let stream = from_iter(6, pair(), open, |&id, out, cx| write(id, out, cx))
        .block_rows(4)
        .item_bytes(1000, move |id| if id / 100 == 4 { heavy } else { 1000 })
        .partition_names(|partition| format!("part-{partition}.bin"))
        .parallel_reads();
    Loader::builder(stream).batch_size(8).seed(3)
}

#[test]
fn a_stream_gives_the_same_batches_at_any_limit_that_one_batch_fits() {
    without_hanging(|| {
        for shuffle in [false, true] {
            let loader = || skewed(MB).shuffle(shuffle).shuffle_window(16);
            let expected = record(loader().threads(0).build().unwrap().epochs(0..3).batches());
            for (threads, limit) in [(0, 34 * MB), (2, 34 * MB), (9, 36 * MB), (9, 60 * MB)] {
                let tight = loader().threads(threads).memory_limit(limit).build().unwrap();
                assert_eq!(record(tight.epochs(0..3).batches()), expected);
                assert!((4 * MB..=limit).contains(&tight.stats().budget_peak_bytes));
            }
        }
    });
}

#[test]
fn a_window_that_cannot_fit_names_the_partition_and_the_setting() {
    without_hanging(|| {
        let loader = skewed(MB).shuffle(true).shuffle_window(300).threads(2).memory_limit(20 * MB);
        let loader = loader.build().unwrap();
        assert!(loader.memory_plan().is_estimate);
        let phrases = ["part-4.bin", "`shuffle_window`", "21.0 MB"];
        assert_error(until_error(loader.epoch(0)).1, ErrorKind::Memory, &phrases);
        assert!(loader.stats().budget_peak_bytes <= 20 * MB);
    });
}

#[test]
fn large_samples_take_turns() {
    without_hanging(|| {
        let (now, most) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
        let seen = Arc::clone(&most);
        let data = from_fn(200, pair(), move |index, out, cx| {
            let bytes = if index % 3 == 0 { 40 * MB } else { MB };
            cx.reserve(bytes)?;
            seen.fetch_max(now.fetch_add(bytes, SeqCst) + bytes, SeqCst);
            std::thread::yield_now();
            now.fetch_sub(bytes, SeqCst);
            write(index as u64, out, cx)
        });
        let loader = builder(data, 16).threads(8).memory_limit(50 * MB).build().unwrap();
        assert_eq!(ids(loader.epoch(0)), up_to(200));
        assert!((40 * MB..=50 * MB).contains(&most.load(SeqCst)));
    });
}

#[test]
fn samples_that_grow_in_steps_run_if_one_alone_fits() {
    without_hanging(|| {
        let data = from_fn(60, pair(), |index, out, cx| {
            for _ in 0..4 {
                cx.reserve(2 * MB)?;
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
            if index % 7 == 1 { Err("torn page".into()) } else { write(index as u64, out, cx) }
        });
        let loader = builder(data, 4).threads(6).on_error(OnError::Skip).memory_limit(10 * MB);
        let loader = loader.build().unwrap();
        let good = |ids: std::ops::Range<u64>| ids.filter(|id| id % 7 != 1).collect::<Vec<_>>();
        assert_eq!(ids(loader.epochs(0..2).batches()), good(0..60).repeat(2));
        assert_eq!(loader.stats().skipped, 18);
        assert_eq!(ids(loader.epoch_part(0, 10..31).unwrap()), good(10..31));
    });
}

#[test]
fn a_sample_over_the_limit_fails_in_its_place_even_if_fill_hides_that() {
    for hides in [false, true] {
        let data = from_fn(40, pair(), move |index, out, cx| {
            let reserved = cx.reserve(if index == 21 { 100 * MB } else { 0 });
            if !hides {
                reserved?;
            }
            write(index as u64, out, cx)
        });
        let data = data.sample_names(|index| format!("scan-{index}.dcm"));
        let loader =
            builder(data, 4).on_error(OnError::Skip).memory_limit(50 * MB).build().unwrap();
        let (good, error) = until_error(loader.epoch(0));
        assert_eq!(good, 5);
        assert_error(error, ErrorKind::Memory, &["scan-21.dcm", "`memory_limit`"]);
    }
}

#[test]
fn a_stated_scratch_size_is_planned_for_as_far_as_the_limit_allows() {
    let plan = |limit| {
        let data = from_fn(10, pair(), |index, out, cx| write(index as u64, out, cx));
        let data = data.with_info(|info| info.scratch_bytes = 30 * MB);
        builder(data, 2).threads(8).memory_limit(limit).build().map(|loader| loader.memory_plan())
    };
    assert_eq!(plan(1000 * MB).unwrap().scratch_bytes, 240 * MB);
    assert!((99 * MB..=100 * MB).contains(&plan(100 * MB).unwrap().total_bytes()));
    assert_error(plan(30 * MB), ErrorKind::Memory, &["of scratch"]);
}

#[test]
fn a_stated_fingerprint_keeps_another_source_from_resuming() {
    let loader = |fingerprint| {
        let data = from_fn(10, pair(), |index, out, cx| write(index as u64, out, cx));
        builder(data.with_info(|info| info.fingerprint = fingerprint), 2).build().unwrap()
    };
    let saved = loader(1).epoch(0).next().unwrap().unwrap().checkpoint();
    assert_eq!(ids(loader(1).resume(&saved).unwrap()), up_to(10)[2..]);
    assert_error(loader(2).resume(&saved), ErrorKind::Checkpoint, &["fingerprint"]);
}

#[test]
fn the_plan_honours_a_token_budget_and_charges_rows_that_break_it() {
    let loader = |claimed: fn(u32) -> u32| {
        let length = |index: u32| 100 + index % 7 * 300;
        let data =
            from_fn(3000, Ragged::<i64, _>::new("tokens", [32_768]), move |index, mut out, _| {
                Ok(out.extend_zeroed(length(index as u32) as usize).map(drop)?)
            });
        let buckets = Buckets::new().token_budget(8192).lengths((0..3000).map(length).map(claimed));
        builder(data, 256).buckets(buckets).build().unwrap()
    };
    let buffers_after_epoch = |loader: &Loader<_>| {
        assert_eq!(loader.epoch(0).map(|batch| batch.unwrap().len()).sum::<usize>(), 3000);
        loader.stats().buffer_bytes
    };
    let honest = loader(|length| length);
    assert!(honest.memory_plan().batch_bytes < 2 * MB, "{}", honest.memory_plan());
    assert_eq!(buffers_after_epoch(&honest), 4 * honest.memory_plan().batch_bytes);
    assert!(buffers_after_epoch(&loader(|length| length / 2)) >= 256 * 32_768 * 8);
}

#[test]
fn a_stream_that_is_read_once_is_not_used_up_by_counting() {
    let stream = from_iter(2, pair(), |_| Ok(0..100u64), |&id, out, cx| write(id, out, cx));
    assert_error(batchwell::Stream::counted(stream.read_once()), ErrorKind::Config, &["only once"]);
}

#[test]
fn a_stream_that_is_read_once_is_not_opened_again_for_a_retry() {
    let opened = Counter::default();
    let count = opened.clone();
    let open = move |_| {
        count.add(1);
        Ok(0..100u64)
    };
    let stream = from_iter(1, pair(), open, |&id, out, cx| write(id, out, cx)).block_rows(4);
    let stream = stream.item_bytes(1, |&id| if id == 50 { 99 * MB } else { 1 }).read_once();
    let loader = builder(stream, 4).memory_limit(20 * MB).build().unwrap();
    assert_error(until_error(loader.epoch(0)).1, ErrorKind::Memory, &["partition 0"]);
    assert_eq!(opened.get(), 1);
}

#[test]
fn a_mix_whose_streams_cannot_all_fit_is_refused_before_its_first_batch() {
    let built = |count: usize| {
        let stream = || {
            let numbers =
                from_iter(1, pair(), |_| Ok(0..400u64), |&id, out, cx| write(id, out, cx));
            numbers.block_rows(4).item_bytes(MB / 4, |_| MB / 4)
        };
        let rare = (0..count).map(|number| (stream(), if number == 0 { 100.0 } else { 1.0 }));
        let mix = Loader::builder(batchwell::mix_streams(rare).unwrap()).batch_size(4);
        mix.shuffle(true).shuffle_window(16).batches_per_epoch(300).memory_limit(60 * MB).build()
    };
    // Each that is accepted must finish.
    let finishes = |count| built(count).map(|loader| assert_eq!(ids(loader.epoch(0)).len(), 1200));
    assert!(finishes(2).is_ok());
    assert_error(finishes(40), ErrorKind::Memory, &["the loader needs", "`shuffle_window`"]);
    (3..40).step_by(3).for_each(|count| drop(finishes(count)));
}

#[test]
fn what_just_fits_on_one_thread_fits_on_many() {
    without_hanging(|| {
        let ids_within = |threads, limit| {
            let loader = skewed(MB).shuffle(true).shuffle_window(16).threads(threads);
            let loader = loader.memory_limit(limit).build()?;
            loader.epoch(0).map(|batch| Ok(batch?.len())).sum::<batchwell::Result<usize>>()
        };
        let least = (1..).map(|count| count * MB).find(|&limit| ids_within(1, limit).is_ok());
        assert_eq!(ids_within(64, least.unwrap()).unwrap(), 600);
    });
}
