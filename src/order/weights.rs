//! Drawing by weight.

use super::{Rng, fingerprint};
use crate::Result;
use crate::error::require;

/// Checked weights, as running totals of integers so that every machine draws alike.
#[derive(Clone, Debug)]
pub(crate) struct Weights(Vec<u64>);

impl Weights {
    pub fn new(weights: &[f64]) -> Result<Self> {
        for (index, weight) in weights.iter().enumerate() {
            require!(
                weight.is_finite() && *weight >= 0.0,
                "weight {index} is {weight}; a weight must be a finite number, zero or more"
            );
        }
        let largest = weights.iter().copied().fold(0.0, f64::max);
        require!(
            largest > 0.0,
            "all {} weights are zero; at least one must be positive",
            weights.len()
        );
        let scale = (1u64 << 62) as f64 / weights.iter().map(|w| w / largest).sum::<f64>();
        let totals = weights.iter().scan(0, |total, &weight| {
            *total += ((weight / largest * scale) as u64).max(u64::from(weight > 0.0));
            Some(*total)
        });
        Ok(Self(totals.collect()))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn total(&self) -> u64 {
        self.0[self.0.len() - 1]
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().scan(0, |before, &total| Some(total - std::mem::replace(before, total)))
    }

    pub fn draw(&self, rng: &mut Rng) -> usize {
        let point = rng.below(self.total());
        self.0.partition_point(|&total| total <= point)
    }

    /// With the weights laid end to end and scaled to all of `u64`, the number of the one that holds `point`.
    pub fn at(&self, point: u64) -> usize {
        let point = scale(point, self.total());
        self.0.partition_point(|&total| total <= point)
    }

    /// The same if some are left out. None if the others are all zero.
    pub fn at_without(&self, point: u64, is_left_out: &[bool]) -> Option<usize> {
        let kept = || {
            self.iter().zip(is_left_out).map(|(weight, &is_out)| if is_out { 0 } else { weight })
        };
        let (point, mut total) = (scale(point, kept().sum()), 0);
        kept().position(|weight| {
            total += weight;
            point < total
        })
    }

    pub fn fingerprint(&self) -> u64 {
        fingerprint(self.0.iter().copied())
    }
}

fn scale(point: u64, total: u64) -> u64 {
    ((u128::from(point) * u128::from(total)) >> 64) as u64
}

/// Divides `count` in proportion to the weights. The shares add up to it exactly.
pub(crate) fn apportion(count: usize, weights: &Weights) -> Vec<usize> {
    let whole = u128::from(weights.total());
    let ends =
        weights.0.iter().map(|&total| (u128::from(total) * count as u128 + whole / 2) / whole);
    ends.scan(0, |before, end| Some((end - std::mem::replace(before, end)) as usize)).collect()
}
