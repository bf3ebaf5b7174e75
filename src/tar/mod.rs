//! WebDataset shards: tar files in which neighbouring members with one key make a sample.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # for number in 0..3 {
//! #     let mut shard = batchwell::tar::ShardWriter::create(format!("speech-{number:03}.tar"))?;
//! #     shard.add("0", &[("wav", b"sound")])?;
//! #     shard.finish()?;
//! # }
//! use batchwell::{Field, Loader, tar::Shards};
//!
//! let stream = Shards::open("speech-{000..002}.tar")?.map(Field::<u64, _>::new("bytes", []), |sample, mut out, _| {
//!     out.fill(sample.get("wav")?.len() as u64);
//!     Ok(())
//! });
//! let loader = Loader::builder(stream).shuffle(true).build()?;
//! assert_eq!(loader.epoch(0).next().unwrap()?.views().to_vec(), [5, 5, 5]);
//! # Ok::<(), batchwell::BoxError>(())
//! ```

mod container;
mod filtering;
mod members;
mod samples;
mod stream;
mod writer;

#[cfg(feature = "image")]
pub(crate) use container::{CLASS, SampleValues, refuse_late_class};
pub use samples::Sample;
pub use stream::{ShardStream, Shards};
pub use writer::ShardWriter;
