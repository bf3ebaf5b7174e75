//! The settings from which each pass makes its planner.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::dataset::DatasetPlanner;
use super::stream::StreamPlanner;
use super::{Pick, Plan, Planner, SampleId, StreamLayout};
use crate::order::{BucketTable, EpochOrder, Weights};
use crate::source::{ErasedDataset, Filler};
use crate::{Order, Rng, Shard, Uneven};

/// How rows are dealt into batches and among ranks.
#[derive(Clone, Copy)]
pub(crate) struct Dealing {
    pub seed: u64,
    pub batch_size: usize,
    pub drop_last: bool,
    pub shard: Shard,
    pub uneven: Uneven,
}

impl Dealing {
    /// This rank's rows, out of `total` for the whole world.
    pub fn rows(&self, total: u64) -> u64 {
        let share = self.shard.share(total, self.uneven);
        share - if self.drop_last { share % self.batch_size as u64 } else { 0 }
    }
}

pub(crate) enum Planning {
    Dataset {
        dealing: Dealing,
        dataset: Arc<dyn ErasedDataset>,
        order: Order,
        /// The positions of an epoch, and how many of them are used.
        order_len: usize,
        epoch_len: usize,
        buckets: Option<BucketTable>,
    },
    Streams {
        dealing: Dealing,
        streams: Vec<Arc<StreamLayout>>,
        weights: Option<Weights>,
        /// A fixed number of batches an epoch.
        steps: Option<u64>,
    },
}

impl Planning {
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

    pub(in crate::engine) fn planner(&self) -> Box<dyn Planner> {
        match self {
            Self::Dataset { dealing, dataset, order, order_len, epoch_len, buckets } => {
                let shuffle_batches = !order.is_sequential();
                let order = EpochOrder::new(order.clone(), dataset.len(), *order_len, dealing.seed);
                Box::new(DatasetPlanner::new(
                    *dealing,
                    order,
                    *epoch_len,
                    buckets.clone(),
                    shuffle_batches,
                ))
            }
            Self::Streams { dealing, streams, weights, steps } => {
                Box::new(StreamPlanner::new(*dealing, streams, weights.clone(), *steps))
            }
        }
    }

    /// A stand-in for a bad row. It comes from what the order itself could have drawn, so a sample
    /// that was given no weight, to keep it out of training, never appears.
    pub(in crate::engine) fn substitute(
        &self,
        plan: &Plan,
        row: usize,
        attempt: u64,
        rng: &mut Rng,
    ) -> Pick {
        let bad = plan.pick(row);
        let nearby = match self {
            // The batch itself may have no good row to offer.
            Self::Dataset { buckets, .. } if plan.stand_ins.is_some() && attempt % 2 == 1 => {
                let fits = |&index: &usize| {
                    buckets.as_ref().is_none_or(|table| table.fits(index, plan.rows()))
                };
                plan.stand_ins
                    .map(|others| others[attempt as usize / 2 % others.len()])
                    .filter(fits)
            }
            Self::Dataset { dataset, order, buckets: None, .. } => {
                order.substitute(dataset.len(), bad.index, rng)
            }
            Self::Streams { .. } if attempt.is_multiple_of(2) => {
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

    /// What a plan step that takes long is doing.
    pub(in crate::engine) fn describe_planning(&self) -> String {
        let Self::Streams { streams, .. } = self else {
            return "the epoch's order is still being worked out".to_owned();
        };
        let reading = streams
            .iter()
            .find_map(|s| Some(s.stream.name(s.reading.load(Relaxed).checked_sub(1)?)));
        format!("reading {} is stuck", reading.as_deref().unwrap_or("the stream"))
    }
}
