//! The builder, the loader, its passes and their checkpoints.
//!
//! | Word | Meaning |
//! |---|---|
//! | `Settings` | What the builder has collected, not yet checked |
//! | `Assembled` | What `assemble` makes of them: the engine's blueprint, the memory plan and the identity |
//! | `Identity` | The data, seed and order of a run. A checkpoint is resumed only where they are the same |
//! | [`Pass`] | The batches of one epoch |
//! | Short epoch | One that `batches_per_epoch` ends before the data does. The next goes on from there |
//! | Earlier order | The order that release 0.2.0 gave the same settings, in which its checkpoints go on |

mod assemble;
mod assembled;
mod batch;
mod builder;
mod checkpoint;
mod checkpoint_format;
mod earlier;
mod elastic_resume;
mod epoch_starts;
mod epochs;
mod handle;
mod identity;
mod memory_plan;
mod pass;
mod settings;

pub use batch::Batch;
pub use builder::LoaderBuilder;
pub use checkpoint::Checkpoint;
pub use epochs::{Batches, Epochs};
pub use handle::Loader;
pub use memory_plan::MemoryPlan;
pub use pass::Pass;
