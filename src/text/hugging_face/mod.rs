//! Hugging Face's tokenizers.
//!
//! There are two implementations. Version 0.23 of their crate is *complete*, and is what transformers
//! runs. Version 1.0 is *fast*, but refuses some tokenizers and gives wrong ids for others, so it is
//! used only for the shapes on which tests show the two to agree.

mod bert;
mod byte_offsets;
mod complete;
mod cuts;
mod fast;
mod loaded;
mod seats;
mod shape;
mod sizes;
mod stand_ins;
mod vocabulary;
mod word_cache;

use std::path::Path;
use std::sync::Arc;

use self::byte_offsets::ByteLengths;
use self::complete::Complete;
use self::loaded::{Implementation, Loaded, is_refusal};
use self::sizes::{CACHE_BYTES, COMPLETE_FACTOR, FAST_FACTOR};
use super::model_files::{self, MAX_FILE_BYTES};
use super::{Template, Tokenizer};
use crate::storage::{Files, encoding};
use crate::{BoxError, Error, ErrorKind, Result};

const PAD_TOKENS: [&str; 3] = ["[PAD]", "<pad>", "<|pad|>"];

/// A tokenizer from a `tokenizer.json`. It runs on the loader's threads and starts none of its own.
///
/// It gives the ids that Python's `tokenizers` gives. The file's own truncation and padding are not
/// used, since the [`Encoder`](super::Encoder) does both, and nor is its dropout, which no seed controls.
/// Clones share it, and so do all that are read from equal files.
#[derive(Clone)]
pub struct HuggingFace {
    loaded: Arc<Loaded>,
    /// From the `tokenizer_config.json` beside it.
    configured_pad_id: Option<u32>,
}

impl HuggingFace {
    /// Reads a `tokenizer.json`, or the one in a model's folder. If it has no pad token, that of the
    /// `tokenizer_config.json` beside it is taken.
    ///
    /// A model's name, such as `google-t5/t5-small`, is looked up in Hugging Face's cache. With the
    /// feature `hub`, what that lacks is downloaded into it.
    ///
    /// # Errors
    /// If it cannot be read, or is not a tokenizer.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = &model_files::resolved(path.as_ref())?;
        let files = Files::find(path, |name| name == "tokenizer.json")?
            .require_some(path, "tokenizer.json")?;
        let read =
            || Ok(Self::from_json(encoding::decode(&files.open(0)?.head(MAX_FILE_BYTES)?)?)?);
        let mut tokenizer =
            read().map_err(|cause: BoxError| Error::at(files.describe(0), cause))?;
        if tokenizer.pad_id().is_none() {
            let token = model_files::pad_token(path);
            tokenizer.configured_pad_id = token.and_then(|token| tokenizer.token_id(&token).ok());
        }
        Ok(tokenizer)
    }

    /// The same from the file's text.
    ///
    /// # Errors
    /// If it is not a tokenizer.
    pub fn from_json(json: &str) -> Result<Self> {
        match Loaded::shared(encoding::without_marks(json)) {
            Ok(loaded) => Ok(Self { loaded, configured_pad_id: None }),
            Err(cause) if is_refusal(&cause) => Err(Error::new(ErrorKind::Memory, cause)),
            Err(cause) => Err(Error::data(format_args!("not a usable tokenizer.json: {cause}"))),
        }
    }

    /// The id of a token such as `<|endoftext|>`.
    ///
    /// # Errors
    /// If the text is not exactly one token.
    pub fn token_id(&self, token: &str) -> Result<u32> {
        let id = match &self.loaded.implementation {
            Implementation::Fast { for_offsets, first_stand_in: Some(_), .. } => {
                for_offsets.get().and_then(|(own, _)| own.token_id(token))
            }
            Implementation::Fast { fast, .. } => fast.token_id(token),
            Implementation::Complete(complete) => complete.token_id(token),
        };
        id.ok_or_else(|| Error::config(format_args!("the tokenizer has no token {token:?}")))
    }

    /// Whether the fast implementation runs it. The other is several times slower.
    pub fn is_fast(&self) -> bool {
        matches!(self.loaded.implementation, Implementation::Fast { .. })
    }
}

impl Tokenizer for HuggingFace {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        self.loaded.implementation.encode(text, ids)
    }

    fn working_bytes(&self, text_bytes: usize) -> u64 {
        let is_always_fast =
            matches!(self.loaded.implementation, Implementation::Fast { first_stand_in: None, .. });
        let to_load = match &self.loaded.implementation {
            Implementation::Fast { fast, .. } if fast.loads_again_for(text_bytes) => {
                self.loaded.fast_size.loading
            }
            _ => 0,
        };
        to_load + text_bytes as u64 * if is_always_fast { FAST_FACTOR } else { COMPLETE_FACTOR }
    }

    fn working_bytes_with_offsets(&self, text_bytes: usize) -> u64 {
        text_bytes as u64 * COMPLETE_FACTOR
    }

    fn may_cut_between(&self, before: char, after: char) -> bool {
        self.loaded.cuts.allow(before, after)
    }

    fn held_bytes(&self) -> u64 {
        let Loaded { implementation, fast_size, complete_size, .. } = &*self.loaded;
        let vocabulary = match implementation {
            Implementation::Fast { fast, for_offsets, .. } => {
                fast_size.held
                    + fast.json.len() as u64
                    + for_offsets.get().map_or(0, |_| complete_size.held)
            }
            Implementation::Complete(_) => complete_size.held,
        };
        vocabulary + CACHE_BYTES
    }

    fn cache_bytes(&self) -> u64 {
        if self.is_fast() { CACHE_BYTES } else { 0 }
    }

    fn fingerprint(&self) -> Option<u64> {
        Some(self.loaded.fingerprint)
    }

    fn vocabulary_fingerprint(&self) -> Option<u64> {
        // The same vocabulary may be used with and without capitals, say.
        let mut ids = Vec::new();
        self.encode("Two Cafés,  1024 ÅSA's\n", &mut ids).ok()?;
        Some(crate::order::fingerprint(
            ids.into_iter().map(u64::from).chain([self.loaded.vocabulary_fingerprint?]),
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
        let complete = match &self.loaded.implementation {
            Implementation::Complete(complete) => complete,
            Implementation::Fast { fast, for_offsets, .. } => {
                // It is loaded even if few texts will need it, so that the memory plan knows of it.
                let load = || {
                    let complete =
                        self.loaded.complete_size.loading(|| Complete::new(&fast.json))?;
                    let lengths =
                        self.loaded.has_byte_offsets.then(|| ByteLengths::of(&complete.tokenizer));
                    Ok(Box::new((complete, lengths)))
                };
                let (complete, lengths) = for_offsets.get_or_try_init(load).map_err(|cause| {
                    match is_refusal(&cause) {
                        true => cause,
                        false => Error::config(format_args!(
                            "this tokenizer.json cannot give offsets: {cause}"
                        ))
                        .into(),
                    }
                })?;
                if let Some(lengths) = lengths.as_ref().filter(|_| fast.leaves_unchanged(text)) {
                    let first = ids.len();
                    fast.encode(text, ids)?;
                    if lengths.append(text, &ids[first..], offsets) {
                        return Ok(());
                    }
                    ids.truncate(first);
                }
                complete
            }
        };
        complete.encode_with_offsets(text, ids, offsets)
    }

    fn template(&self, is_pair: bool) -> Template {
        match &self.loaded.implementation {
            Implementation::Fast { fast, .. } => fast.template(is_pair),
            Implementation::Complete(complete) => complete.templates[usize::from(is_pair)].clone(),
        }
    }

    fn pad_id(&self) -> Option<u32> {
        let stated = match &self.loaded.implementation {
            Implementation::Fast { fast, .. } => fast.stated_pad_id(),
            Implementation::Complete(complete) => complete.stated_pad_id,
        };
        stated
            .or_else(|| PAD_TOKENS.iter().find_map(|name| self.token_id(name).ok()))
            .or(self.configured_pad_id)
    }
}

debug_by_name!(HuggingFace);
