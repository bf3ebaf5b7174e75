//! The builder, the loader, its passes and their checkpoints.

mod assemble;
mod builder;
mod cancel;
mod checkpoint;
mod handle;
mod identity;
mod lease;
mod memory;
mod pass;

pub use builder::LoaderBuilder;
pub use cancel::CancelHandle;
pub use checkpoint::Checkpoint;
pub use handle::Loader;
pub use lease::Batch;
pub use memory::MemoryPlan;
pub use pass::{Batches, Epochs, Pass};
