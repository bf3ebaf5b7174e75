//! What all clones of a loader, and all its passes, share.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::epoch_starts::EpochStarts;
use super::identity::Identity;
use super::settings::Settings;
use super::{MemoryPlan, earlier};
use crate::FieldSpec;
use crate::engine::{Blueprint, Engine, Input, Progress};
use crate::source::LateNote;
use crate::system::fork::PerProcess;

pub(super) struct Assembled {
    pub blueprint: Blueprint,
    pub engines: PerProcess<Arc<Engine>>,
    pub identity: Arc<Identity>,
    pub memory: MemoryPlan,
    pub fields: Vec<FieldSpec>,
    /// The source's own, before any batch step.
    pub source_fields: Vec<FieldSpec>,
    pub epoch_starts: EpochStarts,
    pub source_notes: Vec<LateNote>,
    pub logged_notes: Mutex<Vec<String>>,
    /// Kept only if they gave another order in release 0.2.0, so that its checkpoints can be resumed.
    pub settings_if_order_changed: Option<Settings>,
}

impl Assembled {
    /// This process's engine. A child of a `fork` gets a new one on its first use.
    pub fn engine(&self) -> &Arc<Engine> {
        self.engines.get_or_init(|| Engine::new(&self.blueprint))
    }

    pub fn input(&self) -> &Input {
        &self.blueprint.pipeline.input
    }

    pub fn start_of(&self, epoch: u64) -> Progress {
        self.epoch_starts.start_of(epoch, self.input())
    }

    pub fn notes(&self) -> Vec<String> {
        let is_cut_short =
            self.input().streams().iter().any(|stream| stream.was_cut_short.load(Relaxed));
        let cut_short = "an epoch's batches ended before its data; since the order is not elastic, each epoch \
                         starts at the beginning again";
        let own = [(self.identity.rules.are_earlier(), earlier::NOTE), (is_cut_short, cut_short)];
        let mut notes: Vec<_> =
            own.iter().filter(|(holds, _)| *holds).map(|(_, note)| (*note).to_owned()).collect();
        for line in self.source_notes.iter().filter_map(LateNote::line) {
            if !notes.contains(line) {
                notes.push(line.clone());
            }
        }
        notes
    }

    pub fn log_new_notes(&self) {
        for note in self.notes() {
            // A lock that was held at a `fork` stays so. The next pass looks again.
            let Ok(mut logged) = self.logged_notes.try_lock() else { return };
            if !logged.contains(&note) {
                log::warn!("{}", crate::message::spelled(&note, crate::message::in_rust));
                logged.push(note);
            }
        }
    }
}
