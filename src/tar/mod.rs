//! WebDataset shards: tar files in which neighbouring members with one key make a sample.
//!
//! ```no_run
//! use batchwell::{Field, Loader, tar::Shards};
//!
//! let stream = Shards::open("speech-{000..127}.tar")?.map(Field::<u64, _>::new("bytes", []), |sample, mut out, _| {
//!     out.fill(sample.get("wav")?.len() as u64);
//!     Ok(())
//! });
//! let loader = Loader::builder(stream).shuffle(true).build()?;
//! # Ok::<(), batchwell::Error>(())
//! ```

mod members;
mod samples;
mod stream;
mod writer;

pub use samples::Sample;
pub use stream::{ShardStream, Shards};
pub use writer::ShardWriter;
