//! The orders that a user can choose.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use super::{Rng, Weights, fingerprint};
use crate::error::require;
use crate::{BoxError, Result};

type Arrange = dyn Fn(u64, &mut [usize], &mut Rng) -> Result<(), BoxError> + Send + Sync;

/// The order in which an epoch visits a dataset. Every order works with sharding and resume.
///
/// ```
/// use batchwell::Order;
/// let rare_class_as_often_as_the_other = Order::class_balanced([0, 0, 0, 0, 1], 100)?;
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone)]
pub struct Order(pub(crate) Kind);

#[derive(Clone)]
pub(crate) enum Kind {
    Sequential,
    Shuffled,
    Weighted { weights: Arc<Weights>, samples: usize },
    WeightedOnce { weights: Arc<Weights>, samples: usize },
    Mixture(Arc<[MixturePart]>),
    Custom { name: String, samples: usize, arrange: Arc<Arrange> },
}

/// A stretch of a concatenation, and how many samples an epoch takes from it.
#[derive(Clone, Copy)]
pub(crate) struct MixturePart {
    pub len: usize,
    pub quota: usize,
}

impl Order {
    /// From the first sample to the last.
    pub fn sequential() -> Self {
        Self(Kind::Sequential)
    }

    /// Every sample once, in a new order each epoch. It needs no table, whatever the length.
    pub fn shuffled() -> Self {
        Self(Kind::Shuffled)
    }

    /// `samples` independent draws an epoch, in proportion to one weight for each sample.
    ///
    /// # Errors
    /// If a weight is negative or not finite, or all are zero.
    pub fn weighted(weights: &[f64], samples: usize) -> Result<Self> {
        Ok(Self(Kind::Weighted { weights: Arc::new(Weights::new(weights)?), samples }))
    }

    /// Like [`weighted`](Self::weighted), but no sample is drawn twice in an epoch.
    ///
    /// # Errors
    /// As for `weighted`, and if fewer than `samples` weights are positive.
    pub fn weighted_without_replacement(weights: &[f64], samples: usize) -> Result<Self> {
        let checked = Arc::new(Weights::new(weights)?);
        let positive = weights.iter().filter(|&&weight| weight > 0.0).count();
        require!(
            samples <= positive,
            "cannot draw {samples} samples without replacement: {positive} weights are positive"
        );
        Ok(Self(Kind::WeightedOnce { weights: checked, samples }))
    }

    /// `samples` draws an epoch in which every class is equally likely, given each sample's label.
    ///
    /// # Errors
    /// If there are no labels.
    pub fn class_balanced<T: Hash + Eq>(
        labels: impl IntoIterator<Item = T>,
        samples: usize,
    ) -> Result<Self> {
        let labels: Vec<T> = labels.into_iter().collect();
        require!(!labels.is_empty(), "a class-balanced order needs labels, but got none");
        let mut counts = HashMap::new();
        labels.iter().for_each(|label| *counts.entry(label).or_insert(0.0) += 1.0);
        Self::weighted(&labels.iter().map(|label| 1.0 / counts[label]).collect::<Vec<_>>(), samples)
    }

    /// An order of your own. `arrange` gets the epoch, `samples` indices to overwrite (they start
    /// as 0, 1, 2, …) and the epoch's generator, and must depend on nothing else.
    ///
    /// Checkpoints record `name`, so change it when the order changes.
    pub fn custom(
        name: impl Into<String>,
        samples: usize,
        arrange: impl Fn(u64, &mut [usize], &mut Rng) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self(Kind::Custom { name: name.into(), samples, arrange: Arc::new(arrange) })
    }

    pub(crate) fn mixture(lens: &[usize], quotas: &[usize]) -> Self {
        let parts = lens.iter().zip(quotas).map(|(&len, &quota)| MixturePart { len, quota });
        Self(Kind::Mixture(parts.collect()))
    }

    pub(crate) fn is_sequential(&self) -> bool {
        matches!(self.0, Kind::Sequential)
    }

    pub(crate) fn is_shuffled(&self) -> bool {
        matches!(self.0, Kind::Shuffled)
    }

    /// The length of an epoch over a dataset of `len` samples.
    pub(crate) fn epoch_len(&self, len: usize) -> Result<usize> {
        let samples = match &self.0 {
            Kind::Sequential | Kind::Shuffled => len,
            Kind::Weighted { weights, samples } | Kind::WeightedOnce { weights, samples } => {
                let count = weights.len();
                require!(count == len, "the order has {count} weights or labels for {len} samples");
                *samples
            }
            Kind::Mixture(parts) => parts.iter().map(|part| part.quota).sum(),
            Kind::Custom { samples, .. } => *samples,
        };
        require!(samples > 0, "the order draws 0 samples an epoch");
        Ok(samples)
    }

    /// Another sample that this order could have drawn in place of `bad`, if it can tell.
    pub(crate) fn substitute(&self, len: usize, bad: usize, rng: &mut Rng) -> Option<usize> {
        match &self.0 {
            Kind::Sequential | Kind::Shuffled => Some(rng.range(0..len)),
            Kind::Weighted { weights, .. } | Kind::WeightedOnce { weights, .. } => {
                Some(weights.draw(rng))
            }
            Kind::Mixture(parts) => {
                let mut ranges = parts
                    .iter()
                    .scan(0, |end, part| Some(std::mem::replace(end, *end + part.len)..*end));
                ranges.find(|range| range.contains(&bad)).map(|range| rng.range(range))
            }
            Kind::Custom { .. } => None,
        }
    }

    /// The memory of the order's tables, with one pass live.
    pub(crate) fn table_bytes(&self) -> u64 {
        let words = match &self.0 {
            Kind::Sequential | Kind::Shuffled | Kind::Mixture(_) => 0,
            Kind::Weighted { weights, .. } => weights.len(),
            Kind::WeightedOnce { weights, samples } => 3 * weights.len() + samples,
            Kind::Custom { samples, .. } => *samples,
        };
        (words as u64).saturating_mul(8)
    }

    /// Whether each position is drawn by itself, so that no sample has a turn.
    pub(crate) fn has_independent_draws(&self) -> bool {
        matches!(self.0, Kind::Weighted { .. })
    }

    /// What a checkpoint records. Stored checkpoints are compared with this text.
    pub(crate) fn identity(&self) -> String {
        match &self.0 {
            Kind::Sequential => "sequential".to_owned(),
            Kind::Shuffled => "shuffled".to_owned(),
            Kind::Weighted { weights, samples } => {
                format!("weighted {samples} {:016x}", weights.fingerprint())
            }
            Kind::WeightedOnce { weights, samples } => {
                format!("weighted-without-replacement {samples} {:016x}", weights.fingerprint())
            }
            Kind::Mixture(parts) => {
                let words = parts.iter().flat_map(|part| [part.len as u64, part.quota as u64]);
                format!("mixture {:016x}", fingerprint(words))
            }
            Kind::Custom { name, samples, .. } => format!("custom {samples} {name}"),
        }
    }
}

impl fmt::Debug for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Order({})", self.identity())
    }
}
