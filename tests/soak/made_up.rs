//! Sources of numbers, which panic, dawdle and claim memory when they are told to.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use batchwell::{
    BoxError, Buckets, Context, Dataset, DynLayout, IntoSource, Loader, LoaderBuilder, OnError,
    Order, Ragged, Rng, Row, Stream, Uneven, from_fn, from_iter, mix, mix_streams, zip,
};

use crate::support::*;
use crate::tables::Tables;

const HEAVY_BYTES: u64 = 4 << 20;
pub const NOBODY: u64 = u64::MAX;

/// The ids of the samples that misbehave at present.
pub struct Mischief {
    pub panics: AtomicU64,
    pub dawdles: AtomicU64,
}

impl Mischief {
    pub fn none() -> Arc<Self> {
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

pub fn builder(seed: u64, mischief: &Arc<Mischief>) -> LoaderBuilder<DynLayout> {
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
