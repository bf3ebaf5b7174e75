//! Text: tokenised, padded, bucketed or packed.
//!
//! ```no_run
//! use batchwell::text::{Encoder, HuggingFace, TextFiles, TextKeys};
//! use batchwell::{Buckets, Loader, ndarray::Ix2};
//!
//! let texts = TextFiles::jsonl("reviews.jsonl", TextKeys::new("text").label("stars"))?.index()?;
//! let encoder = Encoder::new(HuggingFace::from_file("tokenizer.json")?).max_length(256);
//! let tokens = encoder.dataset(texts)?.cache(1 << 30)?;
//! let loader = Loader::builder(tokens).shuffle(true).buckets(Buckets::new()).build()?;
//! for batch in loader.epoch(0) {
//!     let batch = batch?;
//!     let (ids, mask) = (batch.array::<i64, Ix2>("input_ids")?, batch.array::<i64, Ix2>("attention_mask")?);
//! }
//! # Ok::<(), batchwell::Error>(())
//! ```

mod cache;
mod dataset;
mod encoder;
mod files;
mod hugging_face;
mod index;
mod json;
mod lines;
mod packed;
mod packing;
mod stages;
mod stream;
#[cfg(any(feature = "csv", feature = "parquet"))]
mod table;
mod texts;
mod token_file;
mod tokenizer;
mod tokens;

pub use dataset::Tokenized;
pub use encoder::{Encoder, Truncation};
pub use files::{TextFiles, TextKeys};
pub use hugging_face::HuggingFace;
pub use packed::{Packed, Packing};
pub use stream::TokenizedStream;
pub use texts::{Text, Texts};
pub use token_file::TokenFile;
pub use tokenizer::{Template, Tokenizer};
