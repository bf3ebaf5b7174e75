//! Random loaders under random abuse, checked against a single-threaded run.
//!
//! `BATCHWELL_SOAK_SECONDS` sets the length and `BATCHWELL_SOAK_SEED` the first round's seed. A
//! failure names its round's seed, from which a run starts with that round.

#[cfg(feature = "cli")]
#[path = "../files/mod.rs"]
mod files;
mod made_up;
#[cfg(feature = "cli")]
mod media;
#[path = "../process/mod.rs"]
mod process;
#[cfg(feature = "cli")]
#[allow(dead_code)]
#[path = "../audio/sounds.rs"]
mod sounds;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;
#[allow(dead_code)]
#[path = "../engine/tables.rs"]
mod tables;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use batchwell::{Batch, Checkpoint, DynLayout, ErrorKind, Loader, LoaderBuilder, Pool, Rng};
use made_up::{Mischief, NOBODY};
use process::Usage;
use support::*;

const EPOCHS: std::ops::Range<u64> = 0..3;
const MOST_THREADS: usize = 64;

/// The same seed gives the same batches, whatever is set afterwards.
fn random_builder(seed: u64, mischief: &Arc<Mischief>) -> LoaderBuilder<DynLayout> {
    #[cfg(feature = "cli")]
    if seed % 3 == 2 {
        return media::builder(seed);
    }
    made_up::builder(seed, mischief)
}

#[derive(Debug, PartialEq)]
struct Snapshot {
    ids: Vec<u64>,
    origins: Vec<batchwell::Origin>,
    fields: Vec<(Vec<usize>, Vec<u8>)>,
    /// None in the elastic order, which may write one place in several ways.
    checkpoint: Option<Checkpoint>,
}

fn snapshot(batch: &Batch<DynLayout>) -> Snapshot {
    Snapshot {
        ids: batch.field("id").map_or(Vec::new(), |ids| ids.slice().unwrap().to_vec()),
        origins: batch.origins().collect(),
        fields: batch.fields().map(|field| (field.shape(), field.bytes().to_vec())).collect(),
        checkpoint: Some(batch.checkpoint()).filter(|own| !own.to_json().contains("\"ranks\"")),
    }
}

/// About the lowest limit at which the loader runs. It must give the same batches there.
fn least_limit(seed: u64, reference: &Loader<DynLayout>, model: &[Snapshot]) -> u64 {
    let runs_within = |limit| {
        let loader =
            random_builder(seed, &Mischief::none()).threads(0).memory_limit(limit).build()?;
        let batches = loader.epochs(EPOCHS).batches().map(|batch| Ok(snapshot(&batch?)));
        assert_eq!(batches.collect::<batchwell::Result<Vec<_>>>()?, model);
        Ok::<_, batchwell::Error>(())
    };
    let mut limit = reference.stats().budget_peak_bytes / 2;
    while let Err(error) = runs_within(limit) {
        assert_eq!(error.kind(), ErrorKind::Memory, "{error}");
        limit += limit / 4;
    }
    limit
}

/// One run over some epochs, interrupted again and again, and resumed from its last checkpoint.
fn round(seed: u64, shared_pool: &Pool) {
    let reference = random_builder(seed, &Mischief::none()).threads(0).build().unwrap();
    let model: Vec<_> = reference.epochs(EPOCHS).batches().map(|b| snapshot(&b.unwrap())).collect();

    // What one batch at a time needs on one thread, and room for the batches that are kept.
    let least = least_limit(seed, &reference, &model);
    let tight_limit = least + (1 << 20).max(64 * reference.memory_plan().batch_bytes);

    let (rng, mischief) = (&mut Rng::new(!seed), Mischief::none());
    let restart = |rng: &mut Rng| {
        let mut builder =
            random_builder(seed, &mischief).prefetch([0, 1, 2, 9, 40][rng.range(0..5usize)]);
        if rng.chance(0.6) {
            builder = builder.memory_limit(tight_limit);
        }
        let builder = if rng.chance(0.3) {
            builder.pool(shared_pool)
        } else if rng.chance(0.2) {
            builder.threads(rng.range(9..=MOST_THREADS))
        } else {
            builder.threads(rng.range(0..9))
        };
        builder.build().unwrap()
    };
    let (mut loader, mut done, mut kept) = (restart(rng), 0, Vec::new());
    let mut saved = loader.epoch(0).checkpoint();
    while done < model.len() {
        if rng.chance(0.2) {
            loader = restart(rng);
        }
        let mut some_id = |chance| {
            let ids = &model[rng.range(done..model.len())].ids;
            ids.last().copied().filter(|_| rng.chance(chance)).unwrap_or(NOBODY)
        };
        let (panics, dawdles) = (some_id(0.3), some_id(0.3));
        mischief.panics.store(panics, SeqCst);
        mischief.dawdles.store(dawdles, SeqCst);
        let cancel_after = rng.chance(0.2).then(|| Duration::from_micros(rng.range(0..1500)));
        // A second pass needs memory of its own.
        let has_room = loader.memory_plan().limit_bytes > tight_limit;
        let _bystander = (rng.chance(0.5) && has_room).then(|| loader.epoch(rng.range(EPOCHS)));
        let (handle, steps) = (loader.cancel_handle(), rng.range(0..=model.len()));
        let mut batches = loader.epochs(EPOCHS).resume(&saved).unwrap().batches();
        std::thread::scope(|scope| {
            if let Some(delay) = cancel_after {
                let handle = &handle;
                scope.spawn(move || {
                    std::thread::sleep(delay);
                    handle.cancel();
                });
            }
            for _ in 0..steps {
                let must_panic = model.get(done).is_some_and(|next| next.ids.contains(&panics));
                match batches.next() {
                    None => return assert_eq!(done, model.len()),
                    Some(Err(error)) if error.kind() == ErrorKind::Cancelled => {
                        return assert!(cancel_after.is_some());
                    }
                    Some(Err(error)) => {
                        return assert!(must_panic && error.kind() == ErrorKind::Panic, "{error}");
                    }
                    Some(Ok(batch)) => {
                        let found = snapshot(&batch);
                        assert!(!must_panic, "a panic was hidden");
                        assert_eq!(found, model[done]);
                        saved = Checkpoint::from_json(&batch.checkpoint().to_json()).unwrap();
                        kept.extend(rng.chance(0.2).then_some((done, batch)));
                        done += 1;
                    }
                }
            }
        });
        handle.reset();
        mischief.panics.store(NOBODY, SeqCst);
        if rng.chance(0.3) {
            kept.drain(..).for_each(|(step, batch)| assert_eq!(snapshot(&batch), model[step]));
        }
    }
    drop(loader);
    kept.iter().for_each(|(step, batch)| assert_eq!(snapshot(batch), model[*step]));
}

fn setting(name: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is not a number"));
    std::env::var(name).map_or(default, parse)
}

#[test]
fn no_hang_no_wrong_byte_and_no_growth() {
    let length = Duration::from_secs(setting("BATCHWELL_SOAK_SECONDS", 3));
    let (first_seed, since) = (setting("BATCHWELL_SOAK_SEED", 0), Instant::now());
    let (pool, mut warm) = (Pool::new(3).unwrap(), None);
    #[cfg(feature = "cli")]
    let _files = media::open_all();
    let mut rounds = 0;
    while rounds < 20 || since.elapsed() < length {
        let (seed, pool) = (first_seed.wrapping_add(rounds), pool.clone());
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            without_hanging(move || round(seed, &pool))
        }));
        assert!(outcome.is_ok(), "failed with BATCHWELL_SOAK_SEED={seed}");
        rounds += 1;
        if rounds % 10 == 0 {
            // The slack is for what the deques of ended threads leave to be freed later.
            warm.get_or_insert_with(Usage::now).assert_returns(2 << 20);
        }
    }
    println!("{rounds} rounds in {:.0?}: {warm:?}, then {:?}", since.elapsed(), Usage::now());
}
