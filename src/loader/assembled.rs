//! What all clones of a loader, and all its passes, share.

use super::MemoryPlan;
use super::identity::Identity;
use super::landmarks::Landmarks;
use crate::FieldSpec;
use crate::engine::{Blueprint, Engine};
use crate::fork::PerProcess;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(super) struct Assembled {
    pub blueprint: Blueprint,
    pub engines: PerProcess<Arc<Engine>>,
    pub identity: Arc<Identity>,
    pub memory: MemoryPlan,
    pub fields: Vec<FieldSpec>,
    pub landmarks: Landmarks,
    pub has_logged_notes: AtomicBool,
}

impl Assembled {
    /// This process's engine. A child of a `fork` gets a new one on its first use.
    pub fn engine(&self) -> &Arc<Engine> {
        self.engines.get_or_init(|| Engine::new(&self.blueprint))
    }
}
