//! The builder, the loader, its passes and their checkpoints.

mod assemble;
mod assembled;
mod builder;
mod checkpoint;
mod checkpoint_format;
mod earlier;
mod elastic_resume;
mod epochs;
mod handle;
mod identity;
mod landmarks;
mod lease;
mod memory;
mod pass;
mod settings;

pub use builder::LoaderBuilder;
pub use checkpoint::Checkpoint;
pub use epochs::{Batches, Epochs};
pub use handle::Loader;
pub use lease::Batch;
pub use memory::MemoryPlan;
pub use pass::Pass;
