//! The builder, the loader, its passes and their checkpoints.

mod assemble;
mod epochs;
mod assembled;
mod settings;
mod builder;
mod checkpoint;
mod checkpoint_format;
mod elastic_resume;
mod handle;
mod identity;
mod landmarks;
mod lease;
mod memory;
mod pass;

use crate::CancelHandle;
pub use builder::LoaderBuilder;
pub use checkpoint::Checkpoint;
pub use handle::Loader;
pub use lease::Batch;
pub use memory::MemoryPlan;
pub use pass::Pass;
pub use epochs::{Batches, Epochs};
