//! What the encoder needs from a tokenizer.

use crate::{BoxError, Error};

/// Turns text into ids. [`HuggingFace`](super::HuggingFace) is one; implement this to use another.
///
/// ```
/// struct Utf8Bytes;
///
/// impl batchwell::text::Tokenizer for Utf8Bytes {
///     fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), batchwell::BoxError> {
///         ids.extend(text.bytes().map(u32::from));
///         Ok(())
///     }
/// }
/// ```
pub trait Tokenizer: Send + Sync + 'static {
    /// Appends the ids of `text`, without special tokens, truncation or padding.
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError>;

    /// The same, and appends each token's start and end in the text, counted in characters.
    fn encode_with_offsets(
        &self,
        text: &str,
        ids: &mut Vec<u32>,
        offsets: &mut Vec<[u32; 2]>,
    ) -> Result<(), BoxError> {
        let _ = (text, ids, offsets);
        Err(Error::config("this tokenizer does not give offsets").into())
    }

    /// The special tokens around one text, or around a pair.
    fn template(&self, is_pair: bool) -> Template {
        Template { type_ids: [0, is_pair.into()], ..Template::default() }
    }

    /// Whether its models take `token_type_ids` with a pair.
    fn has_type_ids(&self) -> bool {
        true
    }

    /// The id that pads, if the tokenizer has one.
    fn pad_id(&self) -> Option<u32> {
        None
    }

    /// The memory that `encode` takes for a text of this many bytes, for the memory budget.
    fn working_bytes(&self, text_bytes: usize) -> u64 {
        text_bytes as u64 * crate::record::allowance::TOKENIZER_FACTOR
    }

    /// The same for `encode_with_offsets`.
    fn working_bytes_with_offsets(&self, text_bytes: usize) -> u64 {
        self.working_bytes(text_bytes).saturating_mul(2)
    }

    /// Whether a long text may be tokenised in pieces that meet between these characters. Say so only if
    /// the ids on one side never depend on text more than 64 bytes into the other. By default, a text is
    /// tokenised whole.
    fn may_cut_between(&self, before: char, after: char) -> bool {
        let _ = (before, after);
        false
    }

    /// The memory of its vocabulary, for the memory plan.
    fn held_bytes(&self) -> u64 {
        0
    }

    /// The memory that it may come to hold for each further CPU that uses it, for the memory plan.
    fn cache_bytes(&self) -> u64 {
        0
    }

    /// A number that changes whenever its ids would. Without one, its tokens cannot be
    /// [stored on disk](super::Tokenized::cache_in).
    fn fingerprint(&self) -> Option<u64> {
        None
    }

    /// A number that changes only if an id comes to mean another token. A checkpoint is refused
    /// under another. Without one, its [`fingerprint`](Self::fingerprint) or the ids of a sample text stand in.
    fn vocabulary_fingerprint(&self) -> Option<u64> {
        None
    }
}

/// The special tokens around a sample, each with its type id. Start from the default and set fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Template {
    /// Before the first text.
    pub prefix: Vec<(u32, u8)>,
    /// Between the two texts of a pair.
    pub infix: Vec<(u32, u8)>,
    /// After the last text.
    pub suffix: Vec<(u32, u8)>,
    /// The type ids of the first and the second text.
    pub type_ids: [u8; 2],
}

impl Template {
    pub(super) fn special_count(&self) -> usize {
        self.prefix.len() + self.infix.len() + self.suffix.len()
    }
}
