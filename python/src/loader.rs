//! A loader and its passes.

use std::sync::Mutex;

use batchwell::{Buckets, DynLayout, Epochs, LoaderBuilder, OnError, Order, Shard, Uneven};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::batch::{Batch, Checkpoint};
use crate::errors::{OrRaise, as_keyword, exception};
use crate::settings::Settings;
use crate::source::Source;
use crate::waiting::{DroppedDetached, lock, next_batch, prepare};

const POLICIES: &[(&str, OnError)] =
    &[("fail", OnError::Fail), ("skip", OnError::Skip), ("replace", OnError::Replace)];
const UNEVEN_ENDS: &[(&str, Uneven)] =
    &[("pad", Uneven::Pad), ("drop", Uneven::Drop), ("exact", Uneven::Exact)];

/// Puts some fields of a struct into a dict, each through a conversion.
macro_rules! put {
    ($dict:ident, $from:ident, $convert:expr, $($field:ident)+) => {
        $($dict.set_item(stringify!($field), $convert(&$from.$field))?;)+
    };
}

#[pyfunction]
pub fn ranks_from_launcher(py: Python<'_>) -> PyResult<(usize, usize)> {
    Shard::from_env().map(|shard| (shard.rank(), shard.world_size())).or_raise(py)
}

/// The number of the next epoch, and the epochs from that one on.
type Upcoming = (u64, Epochs<DynLayout>);

#[pyclass(frozen, module = "batchwell._native")]
pub struct Loader {
    /// The epoch after the latest pass. If that pass has ended, its first batches are being filled.
    upcoming: DroppedDetached<Mutex<Option<Upcoming>>>,
    loader: DroppedDetached<batchwell::Loader<DynLayout>>,
}

#[pymethods]
impl Loader {
    #[new]
    fn new(py: Python<'_>, source: &Source, keywords: Bound<'_, PyDict>) -> PyResult<Self> {
        let given = Settings(keywords);
        let mut source = source.source.clone();
        if given.flag("counted")? {
            let preparation = given.preparation()?;
            source = prepare(py, move |cancel| preparation(cancel).run(|| source.counted()))?;
        }
        let builder = builder(source, &given)?;
        let loader = prepare(py, move |cancel| builder.cancel_handle(cancel).build())?;
        let upcoming = DroppedDetached::new(Mutex::default());
        Ok(Self { upcoming, loader: DroppedDetached::new(loader) })
    }

    /// A pass over an epoch, less what a checkpoint has done.
    fn start(&self, py: Python<'_>, epoch: u64, after: Option<&Checkpoint>) -> PyResult<Pass> {
        let start = || {
            let upcoming = lock(&self.upcoming).take();
            let mut epochs = match upcoming.filter(|(next, _)| *next == epoch && after.is_none()) {
                Some((_, epochs)) => epochs,
                None => self.loader.epochs(epoch..),
            };
            if let Some(Checkpoint(checkpoint)) = after {
                epochs = epochs.resume(checkpoint)?;
            }
            let pass = epochs.next().unwrap_or_else(|| self.loader.epoch(epoch));
            *lock(&self.upcoming) = Some((pass.epoch().saturating_add(1), epochs));
            Ok(pass)
        };
        let pass = py.detach(start).or_raise(py)?;
        Ok(Pass { epoch: pass.epoch(), pass: DroppedDetached::new(Mutex::new(pass)) })
    }

    /// As `start`, but with only every `count`th batch, of which this caller has turn `own`.
    fn start_by_turns(
        &self,
        py: Python<'_>,
        epoch: u64,
        after: Option<&Checkpoint>,
        own: u64,
        count: u64,
    ) -> PyResult<Pass> {
        let after = after.map(|Checkpoint(checkpoint)| checkpoint);
        let pass =
            py.detach(|| self.loader.epoch_by_turns(epoch, after, own, count)).or_raise(py)?;
        Ok(Pass { epoch: pass.epoch(), pass: DroppedDetached::new(Mutex::new(pass)) })
    }

    /// A pass over the given batches. Their rows get the random draws from `position` on in `epoch`.
    fn batches_of(
        &self,
        py: Python<'_>,
        batches: Vec<Vec<usize>>,
        epoch: u64,
        position: u64,
    ) -> PyResult<Pass> {
        let pass = py.detach(|| self.loader.batches_of(batches, epoch, position)).or_raise(py)?;
        Ok(Pass { epoch, pass: DroppedDetached::new(Mutex::new(pass)) })
    }

    /// The checkpoint before the first batch, which tells the run apart from others.
    fn first_checkpoint(&self, py: Python<'_>) -> Checkpoint {
        Checkpoint(py.detach(|| self.loader.epoch(0).checkpoint()))
    }

    /// This rank's checkpoint before the first batch that `start` would give.
    fn checkpoint_at_start(
        &self,
        py: Python<'_>,
        epoch: u64,
        after: Option<&Checkpoint>,
    ) -> PyResult<Checkpoint> {
        let find = || {
            let mut epochs = self.loader.epochs(epoch..);
            if let Some(Checkpoint(checkpoint)) = after {
                epochs = epochs.resume(checkpoint)?;
            }
            Ok(epochs.next().unwrap_or_else(|| self.loader.epoch(epoch)).checkpoint())
        };
        py.detach(find).map(Checkpoint).or_raise(py)
    }

    /// Fails unless the checkpoint is of this run.
    fn check(&self, py: Python<'_>, checkpoint: &Checkpoint) -> PyResult<()> {
        py.detach(|| self.loader.epochs(..).resume(&checkpoint.0).map(drop)).or_raise(py)
    }

    fn batches_in_epoch(&self, py: Python<'_>, epoch: u64) -> PyResult<Option<u64>> {
        py.detach(|| self.loader.batches_in_epoch(epoch)).or_raise(py)
    }

    fn notes(&self) -> Vec<String> {
        self.loader.notes_spelled(as_keyword)
    }

    fn bad_samples<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.loader.bad_samples().iter().map(|error| exception(py, error)).collect()
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (stats, dict) = (self.loader.stats(), PyDict::new(py));
        put!(dict, stats, Clone::clone, batches samples skipped replaced truncated threads);
        put!(dict, stats, Clone::clone, buffer_bytes arena_bytes budget_bytes budget_peak_bytes);
        put!(dict, stats, std::time::Duration::as_secs_f64, elapsed waited busy read decode transform);
        let slowest = stats.slowest.iter().map(|slow| (&slow.name, slow.time.as_secs_f64()));
        dict.set_item("slowest", slowest.collect::<Vec<_>>())?;
        dict.set_item("lost_share", stats.lost_share())?;
        dict.set_item("wait_share", stats.wait_share())?;
        dict.set_item("verdict", stats.verdict())?;
        dict.set_item("_text", stats.to_string())?;
        Ok(dict)
    }

    fn memory_plan<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (plan, dict) = (self.loader.memory_plan(), PyDict::new(py));
        put!(dict, plan, Clone::clone, batch_bytes prefetch held_batches scratch_bytes source_bytes);
        put!(dict, plan, Clone::clone, pass_bytes fetch_bytes mapped_bytes limit_bytes is_estimate);
        dict.set_item("total_bytes", plan.total_bytes())?;
        dict.set_item("_text", plan.to_string())?;
        Ok(dict)
    }
}

fn builder(
    source: batchwell::Source<DynLayout>,
    given: &Settings<'_>,
) -> PyResult<LoaderBuilder<DynLayout>> {
    let py = given.0.py();
    let samples = source.samples();
    let mut builder = batchwell::Loader::builder(source)
        .drop_last(given.flag("drop_last")?)
        .elastic(given.flag("elastic")?);
    // A mix of datasets has an order of its own, and refuses to be told not to shuffle.
    if given.flag("shuffle")? {
        builder = builder.shuffle(true);
    }
    macro_rules! set {
        ($($setting:ident = $value:expr;)+) => {$(
            if let Some(value) = $value {
                builder = builder.$setting(value);
            }
        )+};
    }
    set! {
        batch_size = given.get("batch_size")?;
        seed = given.get("seed")?;
        shuffle_window = given.get("shuffle_window")?;
        batches_per_epoch = given.get("batches_per_epoch")?;
        uneven = given.choice("uneven", UNEVEN_ENDS)?;
        threads = given.get("threads")?;
        prefetch = given.get("prefetch")?;
        held_batches = given.get("held_batches")?;
        memory_limit = given.size("memory_limit")?;
        on_error = given.choice("on_error", POLICIES)?;
        timeout = given.seconds("timeout")?;
    }
    if let Some((rank, world_size)) = given.get::<(usize, usize)>("shard")? {
        builder = builder.shard(Shard::new(rank, world_size).or_raise(py)?);
    }
    if let Some((burst, share)) = given.get::<(u64, f64)>("error_budget")? {
        builder = builder.error_budget(burst, share);
    }
    if let Some(weights) = given.get::<Vec<f64>>("weights")? {
        let draws = samples.map_or(weights.len(), |samples| samples as usize);
        builder = builder.order(Order::weighted(&weights, draws).or_raise(py)?);
    }
    let mut buckets = Buckets::new();
    if let Some(tokens) = given.get("token_budget")? {
        buckets = buckets.token_budget(tokens);
    }
    if let Some(seconds) = given.get("batch_seconds")? {
        buckets = buckets.batch_seconds(seconds);
    }
    Ok(if given.flag("buckets")? { builder.buckets(buckets) } else { builder })
}

#[pyclass(module = "batchwell._native")]
pub struct Pass {
    #[pyo3(get)]
    epoch: u64,
    /// The mutex only makes it `Sync`; PyO3 refuses a second thread while one is in `take`.
    pass: DroppedDetached<Mutex<batchwell::Pass<DynLayout>>>,
}

#[pymethods]
impl Pass {
    fn checkpoint(&self) -> Checkpoint {
        Checkpoint(lock(&self.pass).checkpoint())
    }

    fn take(&mut self, py: Python<'_>) -> PyResult<Option<Batch>> {
        Ok(next_batch(py, &mut lock(&self.pass), None)?.map(Batch::new))
    }
}
