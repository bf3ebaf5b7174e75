//! Sources and helpers that the topics share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use batchwell::ndarray::Ix0;
use batchwell::{
    Batch, BoxError, Checkpoint, Context, Dataset, Error, ErrorKind, Field, IntoSource, Loader,
    LoaderBuilder, Result, Row, RowKind, Shard, Uneven,
};

/// Only a hang takes this long, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(240);

pub const UNEVEN: [Uneven; 3] = [Uneven::Pad, Uneven::Drop, Uneven::Exact];

/// A sample's own number, and its first random draw.
pub type Pair = (Field<u64, Ix0>, Field<u64, Ix0>);

pub fn pair() -> Pair {
    (Field::new("id", []), Field::new("draw", []))
}

pub fn write(id: u64, mut out: Row<'_, Pair>, cx: &mut Context<'_>) -> Result<(), BoxError> {
    out.0.fill(id);
    out.1.fill(cx.rng().random());
    Ok(())
}

/// Samples that hold their index, and run a check before they are filled.
pub struct Numbers {
    len: usize,
    check: Box<dyn Fn(usize) -> Result<(), BoxError> + Send + Sync>,
}

pub fn numbers(len: usize) -> Numbers {
    checked(len, |_| Ok(()))
}

pub fn checked(
    len: usize,
    check: impl Fn(usize) -> Result<(), BoxError> + Send + Sync + 'static,
) -> Numbers {
    Numbers { len, check: Box::new(check) }
}

pub fn with_bad(len: usize, is_bad: impl Fn(usize) -> bool + Send + Sync + 'static) -> Numbers {
    checked(len, move |index| if is_bad(index) { Err("torn page".into()) } else { Ok(()) })
}

pub fn counting(len: usize, fills: &Counter) -> Numbers {
    let fills = fills.clone();
    checked(len, move |_| {
        fills.add(1);
        Ok(())
    })
}

impl Dataset for Numbers {
    type Layout = Pair;
    type State = ();

    fn len(&self) -> usize {
        self.len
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
        (): &mut (),
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        (self.check)(index)?;
        write(index as u64, out, cx)
    }
    fn describe(&self, index: usize) -> Option<String> {
        Some(format!("data/{index}.bin"))
    }
}

/// A builder whose defaults do not depend on the machine.
pub fn builder<M, S: IntoSource<M>>(source: S, batch_size: usize) -> LoaderBuilder<S::Layout> {
    Loader::builder(source).batch_size(batch_size).threads(2).prefetch(3)
}

pub fn shard(rank: usize, world_size: usize) -> Shard {
    Shard::new(rank, world_size).unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seen {
    pub id: u64,
    pub draw: u64,
    pub kind: RowKind,
}

pub fn rows(batch: &Batch<Pair>) -> Vec<Seen> {
    let (ids, draws) = batch.views();
    assert_eq!((ids.len(), draws.len()), (batch.len(), batch.indices().len()));
    let rows = ids.iter().zip(draws).zip(batch.origins());
    rows.map(|((&id, &draw), origin)| Seen { id, draw, kind: origin.kind }).collect()
}

pub fn collect(batches: impl Iterator<Item = Result<Batch<Pair>>>) -> Vec<Vec<Seen>> {
    batches.map(|batch| rows(&batch.unwrap())).collect()
}

/// Each batch, and its checkpoint after a trip through JSON.
pub fn record(
    batches: impl Iterator<Item = Result<Batch<Pair>>>,
) -> (Vec<Vec<Seen>>, Vec<Checkpoint>) {
    let stored = |batch: &Batch<Pair>| Checkpoint::from_json(&batch.checkpoint().to_json());
    batches.map(Result::unwrap).map(|batch| (rows(&batch), stored(&batch).unwrap())).unzip()
}

pub fn ids(batches: impl Iterator<Item = Result<Batch<Pair>>>) -> Vec<u64> {
    collect(batches).concat().iter().map(|row| row.id).collect()
}

pub fn real_ids(rows: &[Seen]) -> Vec<u64> {
    rows.iter().filter(|row| row.kind != RowKind::Padding).map(|row| row.id).collect()
}

pub fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values
}

pub fn up_to(end: usize) -> Vec<u64> {
    (0..end as u64).collect()
}

#[track_caller]
pub fn assert_error<T>(result: Result<T>, kind: ErrorKind, phrases: &[&str]) -> Error {
    let error = result.err().expect("there should have been an error");
    assert_eq!(error.kind(), kind, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "{phrase:?} is missing from: {error}");
    }
    error
}

/// The batches before a pass's error, and that error, which must be its last item.
pub fn until_error<L>(mut pass: impl Iterator<Item = Result<Batch<L>>>) -> (usize, Result<()>) {
    let mut good = 0;
    while let Some(item) = pass.next() {
        if let Err(error) = item {
            assert!(pass.next().is_none());
            return (good, Err(error));
        }
        good += 1;
    }
    (good, Ok(()))
}

pub fn without_hanging(test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = channel::<()>();
    let thread = std::thread::spawn(move || {
        let _alive = alive;
        test();
    });
    assert_eq!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected), "it hangs");
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

#[track_caller]
pub fn wait_until(holds: impl Fn() -> bool) {
    let since = Instant::now();
    while !holds() {
        assert!(since.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Returns the count before.
    pub fn add(&self, count: usize) -> usize {
        self.0.fetch_add(count, Ordering::SeqCst)
    }

    pub fn get(&self) -> usize {
        self.add(0)
    }
}

/// Holds up whoever passes through, until it is opened.
#[derive(Clone, Default)]
pub struct Gate {
    open: Arc<(Mutex<bool>, Condvar)>,
    pub arrivals: Counter,
}

impl Gate {
    pub fn pass_through(&self) {
        self.arrivals.add(1);
        drop(self.open.1.wait_while(self.open.0.lock().unwrap(), |open| !*open));
    }

    pub fn open(&self) {
        *self.open.0.lock().unwrap() = true;
        self.open.1.notify_all();
    }

    /// Numbers of which one waits here.
    pub fn holding(&self, len: usize, stuck: usize) -> Numbers {
        let gate = self.clone();
        checked(len, move |index| {
            if index == stuck {
                gate.pass_through();
            }
            Ok(())
        })
    }
}
