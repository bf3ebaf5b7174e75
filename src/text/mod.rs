//! Text: tokenised, padded, bucketed or packed.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # std::fs::write("reviews.jsonl", r#"{"text": "good film", "stars": 5}"#)?;
//! # std::fs::write("tokenizer.json", r#"{"version": "1.0", "pre_tokenizer": {"type": "WhitespaceSplit"},
//! #     "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"[PAD]": 0, "?": 1, "good": 2}},
//! #     "added_tokens": [{"id": 0, "content": "[PAD]", "special": true, "single_word": false,
//! #                       "lstrip": false, "rstrip": false, "normalized": false}]}"#)?;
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
//!     assert_eq!((ids.dim(), mask.sum()), ((1, 2), 2));
//! }
//! # Ok::<(), batchwell::BoxError>(())
//! ```

mod allowance;
mod bound;
mod cache;
mod chat;
mod companions;
mod dataset;
mod encoder;
mod files;
mod hugging_face;
mod index;
mod json;
mod json_array;
mod keys;
mod line;
mod lines;
mod model_files;
mod packed;
mod packed_row;
mod packed_stream;
mod packing;
mod passages;
mod pieces;
mod stored;
mod stored_tokens;
mod stream;
#[cfg(any(feature = "csv", feature = "parquet"))]
mod table;
mod texts;
mod token_file;
mod token_runs;
mod tokenizer;
mod tokens;

#[cfg(feature = "open")]
pub(crate) use chat::ChatColumns;
pub use chat::ChatTemplate;
#[cfg(feature = "open")]
pub(crate) use companions::Companions;
pub use dataset::Tokenized;
pub use encoder::{Encoder, Truncation};
pub use files::TextFiles;
pub use hugging_face::HuggingFace;
pub use keys::TextKeys;
pub use packed::{Packed, Packing};
pub use stream::TokenizedStream;
pub use texts::{Text, Texts};
pub use token_file::TokenFile;
pub use tokenizer::{Template, Tokenizer};
