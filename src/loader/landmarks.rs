//! The places that an elastic loader knows, so that a later epoch starts from one and not by replay.

use std::sync::Mutex;

use crate::engine::{Place, Progress};
use crate::util::lock;

#[derive(Default)]
pub(super) struct Landmarks(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// Of the checkpoint that was resumed last. No replay leads to it if the ranks have changed.
    resumed: Place,
    /// The end of the epoch that finished last since then.
    latest: Place,
}

impl Landmarks {
    pub fn resume_at(&self, place: &Place) {
        *lock(&self.0) = Known { resumed: place.clone(), latest: place.clone() };
    }

    pub fn end_epoch_at(&self, place: &Place) {
        let mut known = lock(&self.0);
        if place.history == known.resumed.history {
            known.latest.clone_from(place);
        }
    }

    pub fn start_of(&self, epoch: u64) -> Progress {
        let known = lock(&self.0);
        let before = [&known.latest, &known.resumed]
            .into_iter()
            .find(|place| (place.epoch, place.batches, place.ends_epoch) <= (epoch, 0, false));
        Progress { place: before.cloned().unwrap_or_default(), ..Progress::default() }
    }
}
