//! Batches whose samples the caller has listed.

use std::sync::Arc;

use super::plan::BatchPlan;
use crate::order::Purpose;

#[derive(Clone)]
pub(crate) struct Listed {
    pub batches: Arc<[Vec<usize>]>,
    /// How many of them are done.
    pub done: usize,
    /// The next row gets the random draws of this position in this epoch.
    pub epoch: u64,
    pub position: u64,
}

impl Listed {
    /// Plans the next batch, and tells whether another follows.
    pub(super) fn plan(&mut self, plan: &mut BatchPlan, seed: u64) -> bool {
        let indices = &self.batches[self.done];
        plan.choose(indices);
        plan.keys.iter_mut().zip(self.position..).for_each(|(key, position)| *key = position);
        (plan.epoch, plan.key) = (self.epoch, self.position);
        plan.sample_key = Purpose::Sample.key(seed, self.epoch);
        plan.is_listed = true;
        self.move_on();
        plan.ends_epoch = self.done == self.batches.len();
        !plan.ends_epoch
    }

    pub(super) fn move_on(&mut self) {
        self.position += self.batches[self.done].len() as u64;
        self.done += 1;
    }
}
