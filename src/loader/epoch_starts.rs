//! Where an epoch starts, if it goes on from the one before: under short epochs, and in the elastic order.
//!
//! A loader remembers the checkpoint that it resumed last, and the end of the epoch that finished last.

use std::sync::Mutex;

use crate::engine::{Input, Progress, RankPlace};
use crate::system::lock;

#[derive(Default)]
pub(super) struct EpochStarts(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// Of the checkpoint that was resumed last. No replay leads to it if the ranks have changed.
    resumed: RankPlace,
    /// The end of the epoch that finished last since then.
    latest: RankPlace,
    /// For a dataset, that checkpoint's epoch and where it started. Epochs may have had another length then.
    resumed_start: Option<(u64, u64)>,
}

impl EpochStarts {
    pub fn resume_at(&self, epoch: u64, Progress { place, epoch_start, .. }: &Progress) {
        let resumed_start = epoch_start.map(|start| (epoch, start));
        *lock(&self.0) = Known { resumed: place.clone(), latest: place.clone(), resumed_start };
    }

    pub fn end_epoch_at(&self, place: &RankPlace) {
        let mut known = lock(&self.0);
        if place.history == known.resumed.history {
            known.latest.clone_from(place);
        }
    }

    pub fn start_of(&self, epoch: u64, input: &Input) -> Progress {
        let known = lock(&self.0);
        let before = [&known.latest, &known.resumed]
            .into_iter()
            .find(|place| (place.epoch, place.batches, place.ends_epoch) <= (epoch, 0, false));
        let resumed = known.resumed_start.filter(|&(resumed, _)| resumed <= epoch);
        let known_start = resumed.or(input.has_short_epochs().then_some((0, 0)));
        Progress {
            epoch_start: known_start
                .and_then(|(known, start)| input.start_after(start, epoch - known)),
            place: before.cloned().unwrap_or_default(),
            ..Progress::default()
        }
    }
}
