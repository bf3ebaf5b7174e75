//! An order, worked out for one epoch.

use bumpalo::Bump;

use super::choice::{Kind, MixturePart};
use super::{Order, Permutation, Purpose, Rng, Weights, derive_key};
use crate::error::{catch, require};
use crate::{Error, Result};

/// Maps positions in an epoch to sample indices. Its memory is reused from epoch to epoch.
pub(crate) struct EpochOrder {
    order: Order,
    dataset_len: usize,
    len: usize,
    formula: Formula,
    table: Vec<usize>,
}

impl EpochOrder {
    pub fn new(order: Order, dataset_len: usize, len: usize, seed: u64) -> Self {
        let formula = Formula::new(seed, 0, 0, 0);
        Self { order, dataset_len, len, formula, table: Vec::new() }
    }

    pub fn order(&self) -> &Order {
        &self.order
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The epoch begins `skipped` positions into the order of `round`, and goes on into the next round.
    /// Unless epochs are short, each is one round.
    pub fn begin(&mut self, round: u64, skipped: usize, arena: &Bump) -> Result<()> {
        let (seed, len) = (self.formula.seed, self.len);
        self.formula = Formula::new(seed, round, len, skipped);
        self.table.clear();
        self.add_to_table(round, arena)?;
        if skipped > 0 && !self.table.is_empty() {
            self.table.drain(..skipped);
            self.add_to_table(round.wrapping_add(1), arena)?;
            self.table.truncate(len);
        }
        Ok(())
    }

    fn add_to_table(&mut self, round: u64, arena: &Bump) -> Result<()> {
        let key = Purpose::Order.key(self.formula.seed, round);
        match &self.order.0 {
            Kind::WeightedOnce { weights, samples } => {
                self.table.extend(draw_without_replacement(weights, key, arena).take(*samples));
            }
            Kind::Custom { name, samples, arrange } => {
                let first = self.table.len();
                self.table.extend(0..*samples);
                catch(|| arrange(round, &mut self.table[first..], &mut Rng::new(key)))
                    .map_err(|cause| Error::at(format_args!("the order {name:?}"), cause))?;
                let (largest, len) = (self.table.iter().max().unwrap_or(&0), self.dataset_len);
                require!(
                    *largest < len,
                    "the order {name:?} gave index {largest} of {len} samples"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Replaces each position by the index of the sample at that position.
    pub fn resolve(&self, positions: &mut [usize]) {
        match self.formula() {
            Some(formula) => formula.resolve(&self.order, positions),
            None => positions.iter_mut().for_each(|position| *position = self.table[*position]),
        }
    }

    /// What resolves positions on any thread, unless the order needs its table.
    pub fn formula(&self) -> Option<&Formula> {
        let has_table = matches!(self.order.0, Kind::WeightedOnce { .. } | Kind::Custom { .. });
        (!has_table).then_some(&self.formula)
    }

    pub fn is_custom(&self) -> bool {
        matches!(self.order.0, Kind::Custom { .. })
    }

    /// Samples from anywhere in the epoch, for the batch with this key.
    pub fn stand_ins<const N: usize>(&self, batch_key: u64) -> [usize; N] {
        // Inverted, since a row's own substitutes are keyed on the same numbers.
        let Formula { seed, round, .. } = self.formula;
        let key = derive_key(Purpose::Substitute.key(seed, round), !batch_key);
        let mut rng = Rng::new(key);
        let mut positions = std::array::from_fn(|_| rng.range(0..self.len));
        self.resolve(&mut positions);
        positions
    }
}

/// All that an order without a table needs for one epoch.
#[derive(Clone)]
pub(crate) struct Formula {
    seed: u64,
    round: u64,
    len: usize,
    /// The positions of the round that earlier epochs have taken.
    skipped: usize,
    permutation: Permutation,
}

impl Formula {
    fn new(seed: u64, round: u64, len: usize, skipped: usize) -> Self {
        let permutation = Permutation::new(len as u64, Purpose::Order.key(seed, round));
        Self { seed, round, len, skipped, permutation }
    }

    /// Replaces each position in the epoch by the index of the sample at that position.
    pub fn resolve(&self, order: &Order, positions: &mut [usize]) {
        if self.skipped == 0 {
            return self.resolve_in_round(order, positions);
        }
        let left = self.len - self.skipped;
        for run in positions.chunk_by_mut(|a, b| (*a < left) == (*b < left)) {
            if run[0] < left {
                run.iter_mut().for_each(|position| *position += self.skipped);
                self.resolve_in_round(order, run);
            } else {
                run.iter_mut().for_each(|position| *position -= left);
                Self::new(self.seed, self.round.wrapping_add(1), self.len, 0)
                    .resolve_in_round(order, run);
            }
        }
    }

    fn resolve_in_round(&self, order: &Order, positions: &mut [usize]) {
        match &order.0 {
            Kind::Sequential => {}
            Kind::Shuffled => self.permutation.apply(positions),
            Kind::Weighted { weights, .. } => {
                let key = Purpose::Order.key(self.seed, self.round);
                for position in positions {
                    *position = weights.draw(&mut Rng::new(derive_key(key, *position as u64)));
                }
            }
            Kind::Mixture(parts) => {
                self.permutation.apply(positions);
                positions.iter_mut().for_each(|draw| *draw = self.mixture_index(parts, *draw));
            }
            Kind::WeightedOnce { .. } | Kind::Custom { .. } => {
                unreachable!("an order with a table gives no formula")
            }
        }
    }

    /// Each part is walked in shuffled laps that run on across epochs, so that all its samples are
    /// seen before any is seen again.
    fn mixture_index(&self, parts: &[MixturePart], mut draw: usize) -> usize {
        let mut first = 0;
        for (number, part) in parts.iter().enumerate() {
            if draw < part.quota {
                let walked = u128::from(self.round) * part.quota as u128 + draw as u128;
                let (lap, place) = (walked / part.len as u128, walked % part.len as u128);
                let key = derive_key(Purpose::Mix.key(self.seed, lap as u64), number as u64);
                return first + Permutation::new(part.len as u64, key).get(place as u64) as usize;
            }
            draw -= part.quota;
            first += part.len;
        }
        unreachable!("the quotas add up to the epoch's length")
    }
}

/// Sorts by exponential waiting times, which is drawing without replacement.
fn draw_without_replacement<'a>(
    weights: &Weights,
    key: u64,
    arena: &'a Bump,
) -> impl Iterator<Item = usize> + use<'a> {
    let (mut rng, mut each) = (Rng::new(key), weights.iter());
    let times = arena.alloc_slice_fill_with(weights.len(), |index| {
        let wait = -libm::log(1.0 - rng.random::<f64>());
        let weight = each.next().filter(|&weight| weight > 0);
        (weight.map_or(f64::INFINITY, |weight| wait / weight as f64), index)
    });
    times.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    times.iter().map(|&(_, index)| index)
}
