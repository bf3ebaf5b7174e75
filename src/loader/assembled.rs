//! What all clones of a loader, and all its passes, share.

use super::MemoryPlan;
use super::identity::Identity;
use super::landmarks::Landmarks;
use crate::FieldSpec;
use crate::engine::{Blueprint, Engine};
use crate::fork::PerProcess;
use crate::source::LateNote;
use std::sync::{Arc, Mutex};

pub(super) struct Assembled {
    pub blueprint: Blueprint,
    pub engines: PerProcess<Arc<Engine>>,
    pub identity: Arc<Identity>,
    pub memory: MemoryPlan,
    pub fields: Vec<FieldSpec>,
    pub landmarks: Landmarks,
    pub source_notes: Vec<LateNote>,
    pub logged_notes: Mutex<Vec<String>>,
}

impl Assembled {
    /// This process's engine. A child of a `fork` gets a new one on its first use.
    pub fn engine(&self) -> &Arc<Engine> {
        self.engines.get_or_init(|| Engine::new(&self.blueprint))
    }
}
