//! Checks the settings and turns them into an engine.

use std::sync::Arc;

use super::assembled::Assembled;
use super::earlier;
use super::identity::Identity;
use super::memory_plan::MemoryNeeds;
use super::settings::Settings;
use crate::batch::Schema;
use crate::engine::{Blueprint, Dealing, Input, Pipeline, SlotLayout, StreamLayout, StreamOrder};
use crate::error::require;
use crate::message::{option, option_as};
use crate::order::{BucketRule, BucketTable, Weights};
use crate::source::{ErasedDataset, ErasedStream, Rewrapped, SourceKind, measure_lengths};
use crate::system::fork::PerProcess;
use crate::{Error, FieldSpec, Order, Pool, Preparation, Result, Shard, Uneven, system};

const MAX_BUFFERS: usize = 1 << 16;

pub(super) fn assemble(mut settings: Settings) -> Result<Assembled> {
    let Settings { dealing, error_budget, held_batches, .. } = settings;
    let threads = settings.threads.unwrap_or_else(system::default_threads);
    require!(dealing.batch_size > 0, "the batch size is 0; it must be at least 1");
    require!(
        u32::try_from(dealing.batch_size).is_ok(),
        "a batch size of {} overflows",
        dealing.batch_size
    );
    require!(
        settings.batches_per_epoch != Some(0),
        "batches per epoch is 0; it must be at least 1"
    );
    require!(settings.shuffle_window != Some(0), "the shuffle window is 0; it must be at least 1");
    require!(
        (0.0..=1.0).contains(&error_budget.share),
        "the error budget's share is {}, not from 0 to 1",
        error_budget.share
    );
    require!(
        settings.timeout.is_none() || threads > 0,
        "a timeout needs worker threads, but there are 0"
    );
    let mut info = settings.source.info();
    info.refusal.take().map_or(Ok(()), Err)?;
    let mut given = settings.clone();
    if let Some(buckets) = &mut settings.buckets {
        buckets.resolve_seconds(info.items_per_second)?;
    }
    // A batch of one has one shape anyway.
    if info.has_shape_buckets && dealing.batch_size > 1 {
        let len = match &settings.source {
            SourceKind::Dataset(dataset, _) => Some(dataset.len()),
            SourceKind::Streams(..) => None,
        };
        settings.buckets = Some(settings.buckets.take().unwrap_or_default().of_shapes(len)?);
        settings.elastic = settings.elastic.or(len.is_none().then_some(true));
    }
    // A tokenizer holds a cache for each CPU, but only one of them is needed.
    let on_all_cpus = info.held_bytes_on(threads.clamp(1, system::cpus()));
    info.held_bytes = info.held_bytes_on(1);
    let schemas = settings
        .stages
        .iter()
        .map(|fields| Schema::new(fields.clone(), dealing.batch_size).map(Arc::new));
    let schemas = schemas.collect::<Result<Vec<_>>>()?;

    let input = match &settings.source {
        SourceKind::Dataset(dataset, own_order) => {
            plan_dataset(&settings, dataset, own_order.as_ref(), threads)?
        }
        SourceKind::Streams(streams, weights) => {
            plan_streams(&settings, streams, weights.as_ref())?
        }
    };
    let token_budget = match &input {
        Input::Dataset { buckets: Some(table), .. } => table.budget_and_most_rows(),
        Input::Streams { order: StreamOrder { buckets: Some((rule, _)), .. }, .. } => {
            rule.token_budget.map(|tokens| (tokens, dealing.batch_size))
        }
        _ => None,
    };
    let slot_layout = Arc::new(SlotLayout::new(schemas, settings.hook, token_budget));
    let needs = MemoryNeeds {
        input: &input,
        source: &info,
        batch_bytes: slot_layout.bytes,
        batches_grow: slot_layout.grows,
        held_batches,
        threads,
        cache_bytes: on_all_cpus - info.held_bytes,
        limit: settings.memory_limit.unwrap_or_else(system::default_memory_limit),
    };
    let memory = needs.plan(if threads == 0 { Some(0) } else { settings.prefetch })?;
    require!(
        memory.buffers() <= MAX_BUFFERS,
        "prefetch and held batches may add up to {MAX_BUFFERS} at most"
    );
    let allowances = needs.allowances(&memory, settings.prefetch);

    let identity = Arc::new(Identity::new(&input, &info, &settings.stages[0], settings.rules));
    let order_has_changed = earlier::order_differs(&given, &input);
    let fields = settings.stages[settings.stages.len() - 1].clone();
    let (steps, on_error) = (settings.steps, settings.on_error);
    let blueprint = Blueprint {
        pipeline: Arc::new(Pipeline { input, steps, on_error, packed: info.packed }),
        slot_layout,
        pool: settings.pool.map_or_else(|| Pool::new(threads), Ok)?,
        allowances,
        timeout: settings.timeout,
        error_budget,
        cancel: settings.cancel.unwrap_or_default(),
    };
    (given.pool, given.cancel) = (Some(blueprint.pool.clone()), Some(blueprint.cancel.clone()));
    let assembled = Assembled {
        blueprint,
        source_fields: given.stages[0].clone(),
        settings_if_order_changed: order_has_changed.then_some(given),
        engines: PerProcess::new(),
        identity,
        memory,
        fields,
        epoch_starts: Default::default(),
        source_notes: info.notes,
        logged_notes: Default::default(),
    };
    assembled.engine().slots.make_planned()?;
    Ok(assembled)
}

/// The limits on work before the first pass.
fn preparation(settings: &Settings) -> Preparation {
    let mut preparation = Preparation::current();
    preparation.memory_limit = settings.memory_limit.or(preparation.memory_limit);
    preparation.timeout = settings.timeout.or(preparation.timeout);
    if let Some(cancel) = &settings.cancel {
        preparation.cancel = cancel.clone();
    }
    preparation
}

fn plan_dataset(
    settings: &Settings,
    dataset: &Arc<dyn ErasedDataset>,
    own_order: Option<&Order>,
    threads: usize,
) -> Result<Input> {
    let (dealing, len) = (settings.dealing, dataset.len());
    require!(len > 0, "the dataset is empty");
    require!(
        own_order.is_none() || settings.order.as_ref().is_none_or(Order::is_shuffled),
        "a mix has its own shuffled order; leave the order unset"
    );
    let order = own_order.or(settings.order.as_ref()).cloned().unwrap_or_else(Order::sequential);
    let order_len = order.epoch_len(len)?;
    require!(isize::try_from(order_len).is_ok(), "an epoch of {order_len} samples overflows");
    check_some_batch(&dealing, order_len as u64)?;
    let world = dealing.shard.world_size();
    let mut epoch_len = order_len;
    if let Some(batches) = settings.batches_per_epoch {
        require!(
            settings.buckets.is_none(),
            "buckets cannot be combined with a fixed number of batches"
        );
        let batch_size = dealing.batch_size as u64;
        let last_rank = Dealing { shard: Shard::new(world - 1, world)?, ..dealing };
        let most = last_rank.rows(order_len as u64).div_ceil(batch_size);
        require!(
            batches <= most,
            "{batches} batches per epoch were asked for, but the dataset gives {most}"
        );
        epoch_len = order_len.min((batches * batch_size).saturating_mul(world as u64) as usize);
    }
    let buckets = settings.buckets.as_ref().map(|buckets| {
        let lengths = match &buckets.lengths {
            Some(lengths) => Arc::clone(lengths),
            None => {
                let fields = earlier::measured_fields(settings);
                preparation(settings).run(|| measure_lengths(dataset, &fields, threads))?.into()
            }
        };
        require!(
            lengths.len() == len,
            "the buckets have {} lengths for {len} samples",
            lengths.len()
        );
        let table = BucketTable::new(BucketRule::new(buckets, dealing.batch_size, world)?, lengths);
        require!(
            !(dealing.drop_last && table.has_only_short_batches()),
            "drop_last leaves no batch: each shape has fewer pictures than the batch size"
        );
        Ok::<_, Error>(table)
    });
    let (dataset, buckets) = (Arc::clone(dataset), buckets.transpose()?);
    let starts_anew = settings.rules.are_earlier() || order.has_independent_draws();
    let stride = if starts_anew { order_len } else { epoch_len };
    let input = Input::Dataset { dealing, dataset, order, order_len, epoch_len, stride, buckets };
    if dealing.uneven == Uneven::Drop
        && world > 1
        && let Some(batches) = input.bucket_batches(0)?
    {
        require!(
            batches >= world as u64,
            "dropping the uneven end leaves nothing: {batches} batches for {world} ranks"
        );
    }
    Ok(input)
}

/// Whether streams get the elastic order: if the user asks, and unasked for short epochs and for mixes, since
/// only that order goes on from epoch to epoch and keeps a mix to its weights.
fn is_elastic(settings: &Settings, streams: &[Arc<dyn ErasedStream>], is_mix: bool) -> bool {
    let Dealing { batch_size, shard, .. } = settings.dealing;
    let needs_it = match settings.batches_per_epoch {
        None => is_mix,
        Some(steps) => {
            let rows = (0..streams[0].partitions()).try_fold(0u64, |rows, number| {
                rows.checked_add(streams[0].partition_len(number).filter(|_| !is_mix)?)
            });
            let dealt = steps.saturating_mul(batch_size as u64 * shard.world_size() as u64);
            rows.is_none_or(|rows| dealt < rows)
        }
    };
    let can_have_it =
        !settings.rules.are_earlier() && streams.iter().all(|own| own.info().reproducible);
    settings.elastic.unwrap_or(needs_it && can_have_it)
}

fn plan_streams(
    settings: &Settings,
    erased: &[Arc<dyn ErasedStream>],
    weights: Option<&Weights>,
) -> Result<Input> {
    let (dealing, steps) = (settings.dealing, settings.batches_per_epoch);
    let order = settings.order.clone().unwrap_or_else(Order::sequential);
    require!(
        order.is_sequential() || order.is_shuffled(),
        "a stream is read in order or shuffled; other orders need a dataset, so load the data whole"
    );
    let is_elastic = is_elastic(settings, erased, weights.is_some());
    let buckets = settings.buckets.as_ref().map(|buckets| {
        let fields = earlier::measured_fields(settings);
        let tells_lengths = settings.source.info().tells_lengths();
        require!(
            is_elastic,
            "buckets need a dataset, or a stream in the elastic order; load the data whole, or call `elastic(true)`"
        );
        require!(
            buckets.lengths.is_none() && (tells_lengths || fields.iter().any(FieldSpec::is_sequence)),
            "buckets on a stream need a ragged field, and cannot be given lengths"
        );
        Ok((BucketRule::new(buckets, dealing.batch_size, 1)?, fields))
    });
    let order = StreamOrder {
        is_shuffled: order.is_shuffled(),
        shuffle_window: settings.shuffle_window,
        is_elastic,
        ends_when_all_are_through: is_elastic
            && weights.is_some()
            && steps.is_none()
            && !settings.rules.are_earlier(),
        steps,
        buckets: buckets.transpose()?,
    };
    let mut streams = Vec::new();
    for stream in erased {
        let slice =
            || preparation(settings).run(|| Rewrapped::new(stream, &settings.stages[0]).sliced());
        let may_be_sliced = order.is_shuffled
            && !settings.rules.are_earlier()
            && stream.info().hints.slicing.is_some();
        let sliced = if may_be_sliced { slice()? } else { None };
        let layout = StreamLayout::new(
            sliced.unwrap_or_else(|| Arc::clone(stream)),
            &streams,
            &order,
            &dealing,
        )?;
        require!(
            layout.info.reproducible || !order.is_elastic,
            "a live feed cannot be read again, as the elastic order needs"
        );
        require!(
            layout.info.reproducible || dealing.shard.world_size() == 1,
            "a live feed cannot be sharded; give each rank a feed of its own"
        );
        streams.push(Arc::new(layout));
    }
    let known_len = streams[0].len().filter(|_| weights.is_none());
    require!(known_len != Some(0), "the stream is empty");
    let steps_may_differ = dealing.shard.world_size() > 1 && dealing.uneven != Uneven::Exact;
    if steps.is_none() {
        require!(
            order.buckets.is_none() || !steps_may_differ,
            "with buckets on a stream, ranks could take different numbers of steps; set `batches_per_epoch` \
             ({}), or choose `Uneven::Exact` ({})",
            option("batches_per_epoch"),
            option_as("uneven", "exact")
        );
        require!(
            known_len.is_some() || !steps_may_differ,
            "the stream's length is unknown, so ranks could take different numbers of steps; set \
             `batches_per_epoch`, call `counted` on the stream, or choose `Uneven::Exact` ({})",
            option_as("uneven", "exact")
        );
        if let (Some(len), None) = (known_len, &order.buckets) {
            check_some_batch(&dealing, len)?;
        }
    }
    Ok(Input::Streams { dealing, streams, weights: weights.cloned(), order })
}

/// Fails if an epoch would have no batch. Every rank checks the share of rank 0, which is the largest, so that
/// all come to the same answer.
fn check_some_batch(dealing: &Dealing, total: u64) -> Result<()> {
    let (world, batch_size) = (dealing.shard.world_size(), dealing.batch_size);
    let share = Shard::new(0, world)?.share(total, dealing.uneven);
    require!(
        share > 0,
        "dropping the uneven end leaves nothing: {total} samples for {world} ranks"
    );
    require!(
        !dealing.drop_last || share >= batch_size as u64,
        "drop_last leaves no batch: {share} samples are fewer than the batch size of {batch_size}"
    );
    Ok(())
}
