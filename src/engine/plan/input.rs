//! A loader's dataset or streams, and how their rows are dealt.

use std::sync::Arc;

use super::Dealing;
use super::dataset::DatasetPlanner;
use super::{BatchPlan, Pick, Planner, SampleId};
use crate::engine::stream::{ElasticPlanner, Readers, StreamPlanner};
use crate::engine::{Footprint, StreamLayout, StreamOrder};
use crate::memory::Recycler;
use crate::message::option;
use crate::order::{BucketTable, EpochOrder, Weights};
use crate::source::{ErasedDataset, Filler};
use crate::{Order, Result, Rng};

pub(crate) enum Input {
    Dataset {
        dealing: Dealing,
        dataset: Arc<dyn ErasedDataset>,
        order: Order,
        /// The length of the order, and how much of it an epoch uses: less under `batches_per_epoch`.
        order_len: usize,
        epoch_len: usize,
        /// How many positions later the next epoch starts. Short epochs go on from each other.
        stride: usize,
        buckets: Option<BucketTable>,
    },
    Streams {
        dealing: Dealing,
        streams: Vec<Arc<StreamLayout>>,
        weights: Option<Weights>,
        order: StreamOrder,
    },
}

impl Input {
    pub fn dealing(&self) -> &Dealing {
        let (Self::Dataset { dealing, .. } | Self::Streams { dealing, .. }) = self;
        dealing
    }

    pub fn seed(&self) -> u64 {
        self.dealing().seed
    }

    pub fn batch_size(&self) -> usize {
        self.dealing().batch_size
    }

    pub fn sources(&self) -> usize {
        if let Self::Streams { streams, .. } = self { streams.len() } else { 1 }
    }

    #[inline]
    pub fn filler(&self, source: usize) -> &dyn Filler {
        match self {
            Self::Dataset { dataset, .. } => &**dataset,
            Self::Streams { streams, .. } => &*streams[source].stream,
        }
    }

    /// Whether a pass can start again from where it stands.
    pub fn is_reproducible(&self) -> bool {
        self.streams().iter().all(|stream| stream.info.reproducible)
    }

    pub(in crate::engine) fn dataset(&self) -> Option<&Arc<dyn ErasedDataset>> {
        if let Self::Dataset { dataset, .. } = self { Some(dataset) } else { None }
    }

    /// Where a dataset's epoch starts, if the one `epochs` before it starts at `start`.
    pub fn start_after(&self, start: u64, epochs: u64) -> Option<u64> {
        let Self::Dataset { stride, .. } = self else { return None };
        Some(start.wrapping_add(epochs.wrapping_mul(*stride as u64)))
    }

    pub fn has_short_epochs(&self) -> bool {
        matches!(self, Self::Dataset { order_len, stride, .. } if stride < order_len)
    }

    pub fn is_elastic(&self) -> bool {
        matches!(self, Self::Streams { order, .. } if order.is_elastic)
    }

    /// The batches of an epoch under a dataset's buckets, for the whole world.
    pub fn bucket_batches(&self, epoch: u64) -> Result<Option<u64>> {
        let Self::Dataset { dealing, dataset, order, order_len, buckets: Some(table), .. } = self
        else {
            return Ok(None);
        };
        let mut order = EpochOrder::new(order.clone(), dataset.len(), *order_len, dealing.seed);
        let (mut table, arena) = (table.clone(), bumpalo::Bump::new());
        order.begin(epoch, 0, &arena)?;
        table.form(&order, None, dealing.drop_last, &arena);
        Ok(Some(table.batches() as u64))
    }

    /// Empty for a dataset.
    pub fn streams(&self) -> &[Arc<StreamLayout>] {
        if let Self::Streams { streams, .. } = self { streams } else { &[] }
    }

    /// What a pass over a dataset keeps to know its order.
    pub fn table_bytes(&self) -> u64 {
        let Self::Dataset { order, order_len, buckets, .. } = self else { return 0 };
        let buckets = buckets.as_ref().map_or(0, |table| table.bytes(*order_len));
        order.table_bytes().saturating_add(buckets)
    }

    /// What a user can change if a pass's own memory does not fit.
    pub fn memory_advice(&self) -> String {
        match self.streams().first() {
            None => "shorten the epoch, or keep fewer passes live".to_owned(),
            Some(stream) if stream.window.is_some() => {
                format!(
                    "lower the shuffle window ({}) or the batch size ({})",
                    option("shuffle_window"),
                    option("batch_size")
                )
            }
            Some(_) => format!("lower the batch size ({})", option("batch_size")),
        }
    }

    pub(in crate::engine) fn readers(
        &self,
        threads: usize,
        recycler: &Arc<Recycler>,
    ) -> Vec<Arc<Readers>> {
        let footprint = |layout| Footprint::new(layout, self.dealing(), threads);
        let readers =
            self.streams().iter().map(|layout| Readers::new(layout, footprint(layout), recycler));
        readers.map(Arc::new).collect()
    }

    /// Lists the rows that the plan step left unlisted.
    #[inline]
    pub(in crate::engine) fn list_rows(&self, plan: &mut BatchPlan) {
        if let (Self::Dataset { order, .. }, Some(positions)) = (self, plan.unlisted.take()) {
            positions.list(order, plan);
        }
    }

    pub(in crate::engine) fn planner(&self, readers: &[Arc<Readers>]) -> Box<dyn Planner> {
        match self {
            Self::Dataset { dealing, dataset, order, order_len, epoch_len, stride, buckets } => {
                let shuffle_batches = !order.is_sequential();
                let order = EpochOrder::new(order.clone(), dataset.len(), *order_len, dealing.seed);
                Box::new(DatasetPlanner::new(
                    *dealing,
                    order,
                    *epoch_len,
                    *stride,
                    buckets.clone(),
                    shuffle_batches,
                ))
            }
            Self::Streams { dealing, weights, order, .. } if order.is_elastic => {
                Box::new(ElasticPlanner::new(*dealing, readers, weights.clone()))
            }
            Self::Streams { dealing, weights, .. } => {
                Box::new(StreamPlanner::new(*dealing, readers, weights.clone()))
            }
        }
    }

    /// A stand-in for a bad row. It comes from what the order itself could have drawn, so a sample
    /// that was given no weight, to keep it out of training, never appears.
    pub(in crate::engine) fn substitute(
        &self,
        plan: &BatchPlan,
        row: usize,
        attempt: u64,
        rng: &mut Rng,
    ) -> Pick {
        let bad = plan.pick(row);
        let nearby = match self {
            // The list may keep to a part of the dataset, as a training set does.
            _ if plan.is_listed => None,
            // The batch itself may have no good row to offer.
            Self::Dataset { buckets, .. } if plan.stand_ins.is_some() && attempt % 2 == 1 => {
                let fits = |&index: &usize| {
                    buckets.as_ref().is_none_or(|table| table.fits(index, bad.index, plan.rows()))
                };
                plan.stand_ins
                    .map(|others| others[attempt as usize / 2 % others.len()])
                    .filter(fits)
            }
            Self::Dataset { dataset, order, buckets: None, .. } => {
                order.substitute(dataset.len(), bad.index, rng)
            }
            // Under buckets, only the batch has rows that are known to fit it.
            Self::Streams { order, .. } if attempt.is_multiple_of(2) && order.buckets.is_none() => {
                plan.block(bad).map(|block| rng.range(0..block.rows))
            }
            _ => None,
        };
        nearby.map_or_else(|| plan.pick(rng.range(0..plan.rows())), |index| Pick { index, ..bad })
    }

    pub(in crate::engine) fn name(&self, SampleId { partition, index }: SampleId) -> String {
        match self {
            Self::Dataset { dataset, .. } => dataset.name(index),
            Self::Streams { streams, .. } => {
                let owner =
                    &streams[streams.partition_point(|s| s.first_partition <= partition) - 1];
                format!(
                    "sample {index} of {}",
                    owner.stream.name(partition - owner.first_partition)
                )
            }
        }
    }

    /// Like [`name`](Self::name), with what a stream can add while the row's block is at hand.
    pub(in crate::engine) fn name_row(&self, plan: &BatchPlan, pick: Pick) -> String {
        let name = self.name(plan.id(pick));
        let own_name = plan.block(pick).and_then(|block| {
            self.streams()[block.source].stream.describe_sample(block, pick.index)
        });
        match own_name {
            Some(own_name) => format!("{name} ({own_name})"),
            None => name,
        }
    }
}
