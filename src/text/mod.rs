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

// `reader` takes a `TokenizerInput` from a record. A `BoundEncoder` tokenises and truncates it into `Tokens`,
// and lays those out as fields. `output` joins these steps, with a cache between them.
//
// | Word | Meaning |
// |---|---|
// | Template | The special tokens around a text. A chat template is another thing: Jinja that renders messages |
// | Companion | A list that is stored beside ready token ids, such as `labels` |
// | Learnt | Of a token: its label is its id, and not −100 |
// | Document | A text that is packed into rows with others |
// | Running text | Plain files that are packed with their newlines, each file as one document |
// | Passage | A record of running text: a short stretch of its file |
// | Piece | In `packing`, the tokens of one document in one row. In `pieces`, a stretch of a long text |

mod bound;
mod cache;
mod chat;
mod companions;
mod corpus;
mod encoder;
mod hugging_face;
mod keys;
mod model_files;
mod output;
mod packed;
mod packed_row;
mod packed_stream;
mod packing;
mod passages;
mod pieces;
mod reader;
mod sources;
mod stored_tokens;
mod texts;
mod token_runs;
mod tokenized;
mod tokenizer;
mod tokens;

pub use chat::ChatTemplate;
pub use encoder::{Encoder, Truncation};
pub use hugging_face::HuggingFace;
pub use keys::TextKeys;
pub use packed::{Packed, Packing};
pub use sources::{TextFiles, TokenFile, TokenizedStream};
pub use texts::{Text, Texts};
pub use tokenized::Tokenized;
pub use tokenizer::{Template, Tokenizer};
#[cfg(feature = "open")]
pub(crate) use {companions::Companions, corpus::Corpus, output::TextOutput, reader::TextReader};
