//! Passes are independent, whatever else uses their threads.

use batchwell::{Pool, from_fn, from_fn_with};
use rayon::prelude::*;

use crate::support::*;

#[test]
fn two_live_passes_both_finish() {
    without_hanging(|| {
        for threads in [0, 1, 3] {
            let loader = builder(numbers(50), 4).shuffle(true).threads(threads).build().unwrap();
            let (first, second): (Vec<_>, Vec<_>) = loader.epoch(0).zip(loader.epoch(1)).unzip();
            assert_eq!(collect(first.into_iter()), collect(loader.epoch(0)));
            assert_eq!(collect(second.into_iter()), collect(loader.epoch(1)));
        }
    });
}

#[test]
fn a_sanity_check_can_be_abandoned_before_training_and_validating() {
    without_hanging(|| {
        let pool = Pool::new(1).unwrap();
        let train = builder(numbers(60), 4).shuffle(true).pool(&pool).build().unwrap();
        let valid = builder(numbers(30), 4).pool(&pool).build().unwrap();
        assert_eq!(ids(valid.epoch(0).take(2)), up_to(8));
        for pass in train.epochs(0..3) {
            assert_eq!(sorted(ids(pass)), up_to(60));
            assert_eq!(ids(valid.epoch(0)), up_to(30));
        }
    });
}

#[test]
fn the_passes_of_a_range_can_be_abandoned_or_used_out_of_order() {
    without_hanging(|| {
        let loader = builder(numbers(20), 4).shuffle(true).build().unwrap();
        for pass in loader.epochs(2..=6) {
            let (epoch, steps) = (pass.epoch(), if pass.epoch() % 2 == 0 { 2 } else { 9 });
            assert_eq!(collect(pass.take(steps)), collect(loader.epoch(epoch).take(steps)));
        }
        let passes: Vec<_> = loader.epochs(0..3).collect();
        for (epoch, pass) in passes.into_iter().enumerate().rev() {
            assert_eq!(collect(pass), collect(loader.epoch(epoch as u64)));
        }
    });
}

#[test]
fn an_endless_pass_is_one_epoch_after_another() {
    let loader = builder(numbers(10), 4).shuffle(true).build().unwrap();
    let expected: Vec<_> = (0..4).flat_map(|epoch| collect(loader.epoch(epoch))).collect();
    assert_eq!(collect(loader.endless().take(12)), expected);
    assert_eq!(loader.endless().nth(7).unwrap().unwrap().epoch(), 2);
}

#[test]
fn the_highest_epoch_number_is_an_epoch_like_any_other() {
    without_hanging(|| {
        let loader = builder(numbers(10), 4).build().unwrap();
        assert_eq!(ids(loader.epoch(u64::MAX)), up_to(10));
    });
}

#[test]
fn prefetch_fills_that_many_batches_ahead() {
    for prefetch in [0, 3] {
        let fills = Counter::default();
        let loader = builder(counting(100, &fills), 4).prefetch(prefetch).build().unwrap();
        let mut pass = loader.epoch(0);
        wait_until(|| fills.get() >= 4 * prefetch);
        let _held = pass.next();
        wait_until(|| fills.get() >= 4 * (prefetch + 1));
        drop(pass);
        assert_eq!(fills.get(), 4 * (prefetch + 1));
    }
}

#[test]
fn a_range_prefetches_across_its_epochs() {
    let fills = Counter::default();
    let loader = builder(counting(8, &fills), 4).build().unwrap();
    let mut epochs = loader.epochs(0..2);
    assert_eq!(epochs.next().unwrap().map(Result::unwrap).count(), 2);
    wait_until(|| fills.get() == 16);
    assert_eq!((ids(epochs.next().unwrap()), fills.get()), (up_to(8), 16));
}

#[test]
fn one_slow_sample_does_not_hold_up_later_batches() {
    let (gate, fills) = (Gate::default(), Counter::default());
    let (held, counted) = (gate.clone(), fills.clone());
    let data = checked(12, move |index| {
        match index {
            0 => held.pass_through(),
            4.. => _ = counted.add(1),
            _ => {}
        }
        Ok(())
    });
    let pass = builder(data, 4).build().unwrap().epoch(0);
    wait_until(|| fills.get() == 8);
    gate.open();
    assert_eq!(ids(pass), up_to(12));
}

#[test]
fn rayon_works_inside_fill() {
    without_hanging(|| {
        for threads in [0, 1, 3] {
            let data = from_fn(12, pair(), |index, out, cx| {
                let sum: u64 = (0..100u64).into_par_iter().sum();
                let (left, right) = rayon::join(|| index as u64, || 50);
                let mut scoped = 0;
                rayon::scope(|scope| scope.spawn(|_| scoped = 5000));
                if index == 5 {
                    assert_eq!(rayon::broadcast(|_| ()).len(), rayon::current_num_threads());
                }
                write(sum + left + right - scoped, out, cx)
            });
            assert_eq!(ids(builder(data, 5).threads(threads).build().unwrap().epoch(0)), up_to(12));
        }
    });
}

#[test]
fn a_loader_can_be_iterated_from_rayon_workers() {
    without_hanging(|| {
        let loader = builder(numbers(30), 4).shuffle(true).build().unwrap();
        let callers = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let epochs: Vec<_> =
            callers.install(|| (0..6u64).into_par_iter().map(|e| ids(loader.epoch(e))).collect());
        assert_eq!(epochs, loader.epochs(0..6).map(ids).collect::<Vec<_>>());
    });
}

#[test]
fn a_fill_can_use_another_loader_of_its_own_pool() {
    without_hanging(|| {
        let pool = Pool::new(1).unwrap();
        let inner = builder(numbers(5), 2).pool(&pool).build().unwrap();
        let data = from_fn(3, pair(), move |index, out, cx| {
            write(index as u64 + ids(inner.epoch(0)).iter().sum::<u64>(), out, cx)
        });
        assert_eq!(ids(builder(data, 2).pool(&pool).build().unwrap().epoch(0)), [10, 11, 12]);
    });
}

#[test]
fn a_worker_keeps_its_state_until_it_panics() {
    let made = Counter::default();
    let counted = made.clone();
    let state = move || Ok(counted.add(1) as u64);
    let data = from_fn_with(4, pair(), state, |_, out, number, cx| {
        assert_ne!(cx.epoch(), 2, "unlucky epoch");
        write(*number, out, cx)
    });
    let loader = builder(data, 4).threads(1).build().unwrap();
    assert_eq!(ids(loader.epochs(0..2).batches()), [0; 8]);
    assert!(until_error(loader.epoch(2)).1.is_err());
    assert_eq!((ids(loader.epoch(3)), made.get()), (vec![1; 4], 2));
}

#[test]
fn the_parts_of_an_epoch_make_up_the_ranks_epoch() {
    use batchwell::{IntoSource, Loader, Shard, Stream};
    let layout = batchwell::Field::<u8, _>::new("x", []);
    let dataset = batchwell::from_fn(101, layout.clone(), |_, _, _| Ok(())).into_source();
    let stream = batchwell::from_iter(4, layout, |_| Ok(0..25), |_, _, _| Ok(())).block_rows(4);
    for source in [dataset, stream.counted().unwrap().into_source()] {
        let settings = Loader::builder(source).batch_size(7).shuffle(true).shuffle_window(10);
        let loader = settings.shard(Shard::new(2, 3).unwrap()).build().unwrap();
        let rows = |pass: batchwell::Pass<_>| {
            pass.flat_map(|batch| batch.unwrap().origins().collect::<Vec<_>>()).collect::<Vec<_>>()
        };
        let parts = [0..10, 10..10, 10..34].map(|part| rows(loader.epoch_part(5, part).unwrap()));
        assert_eq!(parts.concat(), rows(loader.epoch(5)));
        assert!(loader.epoch_part(5, 0..35).unwrap_err().to_string().contains("34"));
    }
}

/// A change that loses one of these breaks users' programs, and this then fails to compile.
const _: () = {
    const fn is_shared<T: Send + Sync + 'static>() {}
    const fn is_sent<T: Send + 'static>() {}
    is_shared::<(batchwell::Loader<Pair>, batchwell::Batch<Pair>, batchwell::Pool)>();
    is_shared::<(batchwell::Checkpoint, batchwell::CancelHandle, batchwell::Error)>();
    is_sent::<(batchwell::Pass<Pair>, batchwell::Epochs<Pair>, batchwell::Batches<Pair>)>();
};

#[test]
fn passes_that_take_turns_give_the_batches_and_checkpoints_of_one() {
    let loader = builder(numbers(103), 4)
        .shuffle(true)
        .shard(batchwell::Shard::new(1, 2).unwrap())
        .build()
        .unwrap();
    let after = loader.epoch(2).nth(2).unwrap().unwrap().checkpoint();
    let with_places = |pass: batchwell::Pass<Pair>| {
        let own =
            |batch: batchwell::Batch<Pair>| (batch.checkpoint(), collect([Ok(batch)].into_iter()));
        pass.map(|batch| own(batch.unwrap())).collect::<Vec<_>>()
    };
    let whole = with_places(loader.resume(&after).unwrap());
    for count in [1, 3, 20] {
        for own in 0..count {
            let part = with_places(
                loader.epoch_by_turns(2, Some(&after), own as u64, count as u64).unwrap(),
            );
            assert!(part.iter().eq(whole.iter().skip(own).step_by(count)), "{own} of {count}");
        }
    }
}

#[test]
fn the_default_prefetch_gives_every_thread_a_sample_within_half_the_limit() {
    let plan = |threads, limit| {
        let large =
            from_fn(100, batchwell::Field::<u8, _>::new("x", [20_000_000]), |_, _, _| Ok(()));
        batchwell::Loader::builder(large)
            .batch_size(2)
            .threads(threads)
            .memory_limit(limit)
            .build()
            .unwrap()
            .memory_plan()
    };
    assert_eq!(
        [plan(2, 4 << 30), plan(32, 4 << 30), plan(32, 500_000_000)].map(|own| own.prefetch),
        [2, 20, 6]
    );
}
