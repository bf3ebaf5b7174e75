//! Random loaders under random abuse, checked against a single-threaded run.
//!
//! `BATCHWELL_SOAK_SECONDS` sets the length and `BATCHWELL_SOAK_SEED` the first round's seed. A
//! failure names its round's seed, from which a run starts with that round.

mod process;
#[allow(dead_code)]
#[path = "engine/support.rs"]
mod support;
#[allow(dead_code)]
#[path = "engine/tables.rs"]
mod tables;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use batchwell::{
    Batch, BoxError, Buckets, Checkpoint, Context, Dataset, DynLayout, ErrorKind, IntoSource,
    Loader, LoaderBuilder, OnError, Order, Pool, Ragged, Rng, Row, Stream, Uneven, from_fn,
    from_iter, mix, mix_streams, zip,
};
use process::Usage;
use support::*;
use tables::Tables;

const EPOCHS: std::ops::Range<u64> = 0..3;
const HEAVY_BYTES: u64 = 4 << 20;
const NOBODY: u64 = u64::MAX;

/// The ids of the samples that misbehave at present.
struct Mischief {
    panics: AtomicU64,
    dawdles: AtomicU64,
}

impl Mischief {
    fn none() -> Arc<Self> {
        Arc::new(Self { panics: NOBODY.into(), dawdles: NOBODY.into() })
    }

    fn edit(
        self: &Arc<Self>,
        has_bad_data: bool,
    ) -> impl Fn(Row<'_, Pair>, &mut Context<'_>) -> Result<(), BoxError> + use<> {
        let mischief = Arc::clone(self);
        move |(id, _), _| {
            let id = id[()];
            if has_bad_data && id % 13 == 5 {
                return Err("torn page".into());
            } else if id == mischief.panics.load(SeqCst) {
                // Unlike `panic!`, this prints nothing.
                std::panic::resume_unwind(Box::new("mischief"));
            } else if id == mischief.dawdles.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(2));
            }
            Ok(())
        }
    }
}

/// One sample in twenty claims a thousand times the memory of the others.
fn skewed_bytes(id: u64) -> u64 {
    if id.wrapping_mul(0x9E37_79B9) % 20 == 3 { HEAVY_BYTES } else { HEAVY_BYTES / 1000 }
}

fn skewed_stream(len: u64) -> impl Stream<Layout = Pair> {
    // One partition is much longer than the others.
    let open = move |partition| {
        Ok((1000 * partition as u64..).take(if partition == 2 { len } else { 7 } as usize))
    };
    let stream = from_iter(5, pair(), open, |&id, out, cx| write(id, out, cx)).block_rows(3);
    stream.item_bytes(HEAVY_BYTES / 1000, |&id| skewed_bytes(id)).parallel_reads()
}

fn skewed_dataset(len: usize) -> impl Dataset<Layout = Pair> {
    from_fn(len, pair(), |index, out, cx| {
        cx.reserve(1 << 20)?;
        std::thread::yield_now();
        cx.reserve(4 * skewed_bytes(index as u64))?;
        write(index as u64, out, cx)
    })
}

/// The same seed gives the same batches, whatever is set afterwards.
fn random_builder(seed: u64, mischief: &Arc<Mischief>) -> LoaderBuilder<DynLayout> {
    let rng = &mut Rng::new(seed);
    let (kind, len, world) = (rng.range(0..8), rng.range(20..200), rng.range(1..4));
    // A stream's substitutes come from one block and one batch, which here may hold no good row.
    let policy = [OnError::Fail, OnError::Skip, OnError::Replace]
        [rng.range(0..if kind < 4 { 3 } else { 2usize })];
    let edit = || mischief.edit(policy != OnError::Fail);
    let dataset = || numbers(len).edit(edit());
    let mut stream = |first_id| Tables { first_id, ..Tables::random(rng, 10) }.edit(edit());
    let tokens = from_fn(len, Ragged::<u32, _>::new("tokens", [30]), |index, mut out, cx| {
        let scratch = cx.arena().alloc_slice_fill_with(index % 31, |_| cx.rng().random());
        Ok(out.extend_from_slice(scratch)?)
    });
    let source = match kind {
        0 | 1 => dataset().into_source().into_dyn(),
        2 => zip((dataset(), tokens)).unwrap().into_source().into_dyn(),
        3 => mix([(dataset(), 1.0), (dataset(), 3.0)], len).unwrap().into_dyn(),
        4 => stream(0).into_source().into_dyn(),
        5 => mix_streams([(stream(0), 1.0), (stream(50_000), 2.0)]).unwrap().into_dyn(),
        6 => skewed_stream(len as u64).edit(edit()).into_source().into_dyn(),
        _ => skewed_dataset(len).edit(edit()).into_source().into_dyn(),
    };
    let builder = Loader::builder(source).batch_size(rng.range(1..20)).seed(seed).on_error(policy);
    let builder = builder.shuffle(kind == 3 || rng.chance(0.7)).shuffle_window(rng.range(1..40));
    let builder = builder.shard(shard(rng.range(0..world), world));
    match kind {
        1 => builder.order(Order::class_balanced((0..len).map(|n| n % 3 == 0), len).unwrap()),
        2 if rng.random() => builder.buckets(Buckets::new().window(40)),
        4..=6 => builder.uneven(Uneven::Exact),
        _ => builder.uneven(UNEVEN[rng.range(0..3usize)]),
    }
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
        ids: batch.field("id").unwrap().slice().unwrap().to_vec(),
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

    // What one batch at a time needs, and room for the threads' base arenas and for kept batches.
    let tight_limit = least_limit(seed, &reference, &model) + (8 << 18) + (1 << 20);

    let (rng, mischief) = (&mut Rng::new(!seed), Mischief::none());
    let restart = |rng: &mut Rng| {
        let mut builder =
            random_builder(seed, &mischief).prefetch([0, 1, 2, 9, 40][rng.range(0..5usize)]);
        if rng.chance(0.6) {
            builder = builder.memory_limit(tight_limit);
        }
        let builder = if rng.chance(0.3) {
            builder.pool(shared_pool)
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
