//! Hugging Face's tokenizers.
//!
//! There are two implementations. Version 0.23 of their crate is *complete*, and is what transformers
//! runs. Version 1.0 is *fast*, but refuses some tokenizers and gives wrong ids for others, so it is
//! used only for the shapes on which tests show the two to agree.

mod complete;
mod fast;
mod shape;
mod stages;
mod vocabulary;

use std::path::Path;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use self::complete::Complete;
use self::fast::Fast;
use super::allowance::{ENCODING_FACTOR, TOKENIZER_FACTOR};
use super::{Template, Tokenizer, model_files};
use crate::error::catch;
use crate::fork::PerProcess;
use crate::storage::Files;
use crate::{BoxError, Error, Result, encoding};

const MAX_FILE_BYTES: u64 = 1 << 28;
/// What a cache of words grows to.
const CACHE_BYTES: u64 = 6 << 20;
const PAD_TOKENS: [&str; 3] = ["[PAD]", "<pad>", "<|pad|>"];

/// A tokenizer from a `tokenizer.json`. It runs on the loader's threads and starts none of its own.
///
/// It gives the ids that Python's `tokenizers` gives. The file's own truncation and padding are not
/// used, since the [`Encoder`](super::Encoder) does both, and nor is its dropout, which no seed controls.
/// Clones share it.
#[derive(Clone)]
pub struct HuggingFace {
    implementation: Arc<Implementation>,
    fingerprint: u64,
    vocabulary_fingerprint: Option<u64>,
    /// From the `tokenizer_config.json` beside it.
    configured_pad_id: Option<u32>,
}

enum Implementation {
    /// Offsets need the complete one too, which is made from the text when they are first asked for.
    Fast {
        fast: Box<Fast>,
        json: String,
        for_offsets: PerProcess<OnceCell<Complete>>,
    },
    Complete(Box<Complete>),
}

impl HuggingFace {
    /// Reads a `tokenizer.json`, or the one in a model's folder. If it has no pad token, that of the
    /// `tokenizer_config.json` beside it is taken.
    ///
    /// # Errors
    /// If it cannot be read, or is not a tokenizer.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let files = Files::find(&path, |name| name == "tokenizer.json")?
            .require_some(path.as_ref(), "tokenizer.json")?;
        let read =
            || Ok(Self::from_json(encoding::decode(&files.open(0)?.head(MAX_FILE_BYTES)?)?)?);
        let mut tokenizer =
            read().map_err(|cause: BoxError| Error::at(files.describe(0), cause))?;
        if tokenizer.pad_id().is_none() {
            let token = model_files::pad_token(path.as_ref());
            tokenizer.configured_pad_id = token.and_then(|token| tokenizer.token_id(&token).ok());
        }
        Ok(tokenizer)
    }

    /// The same from the file's text.
    ///
    /// # Errors
    /// If it is not a tokenizer.
    pub fn from_json(json: &str) -> Result<Self> {
        let json = encoding::without_marks(json);
        let fast = || {
            let fast = Box::new(catch(|| Fast::new(json))?);
            Ok(Implementation::Fast { fast, json: json.to_owned(), for_offsets: PerProcess::new() })
        };
        let complete = || Ok(Implementation::Complete(Box::new(catch(|| Complete::new(json))?)));
        let (verdict, vocabulary_fingerprint) = shape::of(json);
        let chosen: Result<_, BoxError> = match verdict {
            shape::Verdict::OnlyFastReadsIt => fast(),
            shape::Verdict::FastIsEqual => fast().or_else(|_| complete()),
            shape::Verdict::HasNoModel => Err(
                "it has no \"model\" with a \"vocab\"; give tokenizer.json itself, not tokenizer_config.json".into(),
            ),
            // Version 1.0 reads files that leave settings out, which Python cannot judge at all.
            shape::Verdict::Unknown => complete().or_else(|cause| fast().map_err(|_| cause)),
        };
        let fingerprint = twox_hash::XxHash3_64::oneshot(json.as_bytes());
        chosen
            .map(|chosen| Self {
                implementation: Arc::new(chosen),
                fingerprint,
                vocabulary_fingerprint,
                configured_pad_id: None,
            })
            .map_err(|cause| Error::data(format_args!("not a usable tokenizer.json: {cause}")))
    }

    /// The id of a token such as `<|endoftext|>`.
    ///
    /// # Errors
    /// If the text is not exactly one token.
    pub fn token_id(&self, token: &str) -> Result<u32> {
        let id = match &*self.implementation {
            Implementation::Fast { fast, .. } => fast.token_id(token),
            Implementation::Complete(complete) => complete.token_id(token),
        };
        id.ok_or_else(|| Error::config(format_args!("the tokenizer has no token {token:?}")))
    }

    /// Whether the fast implementation runs it. The other is several times slower.
    pub fn is_fast(&self) -> bool {
        matches!(*self.implementation, Implementation::Fast { .. })
    }
}

impl Tokenizer for HuggingFace {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        match &*self.implementation {
            Implementation::Fast { fast, .. } => fast.encode(text, ids),
            Implementation::Complete(complete) => complete.encode(text, ids),
        }
    }

    fn working_bytes(&self, text_bytes: usize) -> u64 {
        text_bytes as u64 * if self.is_fast() { TOKENIZER_FACTOR } else { ENCODING_FACTOR }
    }

    fn cache_bytes(&self) -> u64 {
        CACHE_BYTES
    }

    fn fingerprint(&self) -> Option<u64> {
        Some(self.fingerprint)
    }

    fn vocabulary_fingerprint(&self) -> Option<u64> {
        // The same vocabulary may be used with and without capitals, say.
        let mut ids = Vec::new();
        self.encode("Two Cafés,  1024 ÅSA's\n", &mut ids).ok()?;
        Some(crate::order::fingerprint(
            ids.into_iter().map(u64::from).chain([self.vocabulary_fingerprint?]),
        ))
    }

    /// Encoders such as BERT end a pair with a special token. GPT-2 and Llama have no types of token.
    fn has_type_ids(&self) -> bool {
        !self.template(true).suffix.is_empty()
    }

    fn encode_with_offsets(
        &self,
        text: &str,
        ids: &mut Vec<u32>,
        offsets: &mut Vec<[u32; 2]>,
    ) -> Result<(), BoxError> {
        let complete = match &*self.implementation {
            Implementation::Complete(complete) => complete,
            Implementation::Fast { json, for_offsets, .. } => {
                for_offsets.get().get_or_try_init(|| {
                    Complete::new(json).map_err(|cause| {
                        Error::config(format_args!(
                            "this tokenizer.json cannot give offsets: {cause}"
                        ))
                    })
                })?
            }
        };
        complete.encode_with_offsets(text, ids, offsets)
    }

    fn template(&self, is_pair: bool) -> Template {
        match &*self.implementation {
            Implementation::Fast { fast, .. } => fast.template(is_pair),
            Implementation::Complete(complete) => complete.templates[usize::from(is_pair)].clone(),
        }
    }

    fn pad_id(&self) -> Option<u32> {
        let stated = match &*self.implementation {
            Implementation::Fast { fast, .. } => fast.stated_pad_id(),
            Implementation::Complete(complete) => complete.stated_pad_id,
        };
        stated
            .or_else(|| PAD_TOKENS.iter().find_map(|name| self.token_id(name).ok()))
            .or(self.configured_pad_id)
    }
}

debug_by_name!(HuggingFace);
