//! A tokenizer, and the settings by which its ids become fields.

use std::sync::Arc;

use ndarray::{Dimension, Ix1};

use super::bound::BoundEncoder;
use super::reader::{SampleParts, TokenizerInput};
use super::tokens::Tokens;
use super::{ChatTemplate, Template, Text, Tokenizer};
use crate::error::require;
use crate::message::option;
use crate::{BoxError, Context, Error, Padding, Ragged, RaggedRow, Result};

/// The most tokens in a row. A longer text is bad data.
pub(super) const MOST_TOKENS: usize = 1 << 24;
/// The room that a row has at first, where texts are kept whole. Stored checkpoints depend on it.
const FIRST_ROOM: usize = 128;

/// What to do with a sample that is longer than the maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Truncation {
    /// Cut it, and of a pair the longer text first.
    #[default]
    LongestFirst,
    /// Cut only the first text. If that is not enough, the sample is bad data.
    OnlyFirst,
    /// Cut only the second text, likewise.
    OnlySecond,
    /// It is bad data.
    Refuse,
}

/// A tokenizer, and how its ids become fields.
///
/// Every field is `i64`. There are `input_ids` and `attention_mask`, `token_type_ids` for
/// pairs if the tokenizer [has them](Tokenizer::has_type_ids), `label` for labelled texts and `labels` for chats. Reach them by name, with [`Batch::array`](crate::Batch::array).
#[derive(Clone)]
#[must_use]
pub struct Encoder {
    pub(super) tokenizer: Arc<dyn Tokenizer>,
    /// The tokenizer's special tokens around one text, and around a pair.
    templates: [Arc<Template>; 2],
    pub(super) chat: Option<ChatTemplate>,
    pub(super) max_length: Option<usize>,
    pub(super) truncation: Option<Truncation>,
    pub(super) keeps_end: bool,
    pub(super) padding: Padding,
    pub(super) pad_id: Option<u32>,
    /// In place of the id, a number that is no token, such as −100.
    pub(crate) pad_value: Option<i64>,
    /// The width of every batch. It is no less than the maximum length.
    pub(crate) pad_to: Option<usize>,
    pads_left: bool,
    pub(super) has_mask: bool,
    special_tokens: bool,
    /// By default, pairs have them if the tokenizer does.
    pub(crate) type_ids: Option<bool>,
    pub(super) special_tokens_mask: bool,
    pub(super) offsets: bool,
}

impl Encoder {
    /// Adds special tokens, keeps every text whole, and pads to the longest sample.
    pub fn new(tokenizer: impl Tokenizer) -> Self {
        Self {
            pad_id: tokenizer.pad_id(),
            templates: [false, true].map(|is_pair| Arc::new(tokenizer.template(is_pair))),
            chat: None,
            tokenizer: Arc::new(tokenizer),
            max_length: None,
            truncation: None,
            keeps_end: false,
            padding: Padding::Longest,
            pad_value: None,
            pad_to: None,
            pads_left: false,
            has_mask: true,
            special_tokens: true,
            type_ids: None,
            special_tokens_mask: false,
            offsets: false,
        }
    }

    /// The most tokens in a row, special ones included. Without it, a batch grows to its longest text.
    pub fn max_length(self, max_length: usize) -> Self {
        Self { max_length: Some(max_length), ..self }
    }

    /// What to do with a longer sample. A packed chat is cut only if this is given.
    pub fn truncation(self, truncation: Truncation) -> Self {
        Self { truncation: Some(truncation), ..self }
    }

    /// Cuts tokens from a text's start instead of from its end.
    pub fn truncate_left(self, left: bool) -> Self {
        Self { keeps_end: left, ..self }
    }

    /// How wide batches are.
    pub fn padding(self, padding: Padding) -> Self {
        Self { padding, ..self }
    }

    /// Puts the padding before each text, as a prompt needs it for generation.
    pub fn pad_left(self, left: bool) -> Self {
        Self { pads_left: left, ..self }
    }

    /// Whether there is a field `attention_mask`, as there is by default.
    pub fn attention_mask(self, has_mask: bool) -> Self {
        Self { has_mask, ..self }
    }

    /// Pads with this id. A tokenizer without a pad token, such as GPT-2's, needs one.
    pub fn pad_id(self, id: u32) -> Self {
        Self { pad_id: Some(id), ..self }
    }

    /// Whether the tokenizer's special tokens are added, as they are by default.
    pub fn special_tokens(self, special_tokens: bool) -> Self {
        Self { special_tokens, ..self }
    }

    /// Adds `token_type_ids` for single texts too.
    pub fn token_type_ids(self, type_ids: bool) -> Self {
        Self { type_ids: type_ids.then_some(true), ..self }
    }

    /// Adds `special_tokens_mask`: 1 for added tokens and padding.
    pub fn special_tokens_mask(self, special_tokens_mask: bool) -> Self {
        Self { special_tokens_mask, ..self }
    }

    /// Adds `offset_mapping`: each token's start and end in its text, in characters. With Hugging
    /// Face's tokenizers this is several times slower.
    pub fn offsets(self, offsets: bool) -> Self {
        Self { offsets, ..self }
    }

    /// Takes each text for a chat, and renders it with a model's template. That adds `labels`: the
    /// token where the assistant speaks or ends its turn, and −100 elsewhere. They are not shifted.
    ///
    /// Files and tables name their chats by [`TextKeys::chat`](super::TextKeys::chat); any other text
    /// is a JSON list of messages. Without a pad token, the one of the template's file is taken.
    pub fn chat(self, template: ChatTemplate) -> Self {
        let single_id = |token: &str| {
            let mut ids = Vec::new();
            self.tokenizer.encode(token, &mut ids).ok()?;
            (ids.len() == 1).then(|| ids[0])
        };
        let pad_id = self.pad_id.or_else(|| single_id(template.pad_token()?));
        Self { pad_id, chat: Some(template), ..self }
    }

    /// A field of ids for a layout of your own, which [`apply`](Self::apply) fills: a caption beside
    /// its picture, say. A batch of it has each row's length, in place of a mask.
    ///
    /// ```no_run
    /// # #[cfg(feature = "image")] {
    /// use batchwell::{image::Transform, tar::Shards, text::{Encoder, HuggingFace}};
    ///
    /// let (transform, encoder) = (Transform::train(224), Encoder::new(HuggingFace::from_file("tokenizer.json")?));
    /// let layout = (transform.field("image")?, encoder.field("caption")?);
    /// let pairs = Shards::open("shards/")?.map(layout, move |sample, (image, caption), cx| {
    ///     transform.apply(sample.get("jpg")?, image, cx)?;
    ///     encoder.apply(str::from_utf8(sample.get("txt")?)?, caption, cx)
    /// });
    /// # }
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`dataset`](Self::dataset).
    pub fn field(&self, name: impl Into<String>) -> Result<Ragged<i64, Ix1>> {
        let pad_id = self.bind(SampleParts::default())?.pad_id;
        Ok(self.token_field(name, pad_id.into()))
    }

    /// A field with a value for each token.
    pub(super) fn token_field(&self, name: impl Into<String>, pad: i64) -> Ragged<i64, Ix1> {
        self.padded(Ragged::new(name, [self.pad_to.unwrap_or(self.most_tokens())])).pad_value(pad)
    }

    pub(super) fn padded<D: Dimension>(&self, field: Ragged<i64, D>) -> Ragged<i64, D> {
        field.growing_from(self.first_room()).padding(self.padding).pad_left(self.pads_left)
    }

    pub(super) fn probed_ids(&self) -> impl Iterator<Item = u64> {
        const PROBE: &str =
            "The 1,024 quick brown foxes' café, in 東京:\n\tunderstandably TOKENISED!";
        let mut ids = Vec::new();
        let _as_far_as_it_goes = self.tokenizer.encode(PROBE, &mut ids);
        ids.into_iter().map(u64::from)
    }

    pub(super) fn hash_of_vocabulary(&self) -> u64 {
        self.tokenizer
            .vocabulary_fingerprint()
            .or_else(|| self.tokenizer.fingerprint())
            .unwrap_or_else(|| crate::order::fingerprint(self.probed_ids()))
    }

    pub(super) fn most_tokens(&self) -> usize {
        self.max_length.unwrap_or(MOST_TOKENS)
    }

    pub(super) fn first_room(&self) -> Option<usize> {
        self.max_length.is_none().then_some(FIRST_ROOM)
    }

    /// Tokenises a text, or a pair, into a row of a [`field`](Self::field).
    ///
    /// # Errors
    /// If the tokenizer fails, or the text is too long and may not be truncated.
    pub fn apply<'a>(
        &self,
        text: impl Into<Text<'a>>,
        mut out: RaggedRow<'_, i64>,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        let Text { text, pair, .. } = text.into();
        let text = TokenizerInput {
            text: text.into(),
            pair: pair.map(Into::into),
            ..TokenizerInput::default()
        };
        let bound =
            self.bind(SampleParts { pair: text.pair.is_some(), ..SampleParts::default() })?;
        Tokens::with(|tokens| {
            bound.tokenize(&text, tokens, cx)?;
            bound.write_ids(tokens, &mut out)
        })
    }

    /// Whether a token is put after each text, as BERT's `[SEP]` is.
    pub(super) fn ends_texts(&self) -> bool {
        self.special_tokens && !self.templates[0].suffix.is_empty()
    }

    /// Whether the tokenizer puts special tokens around each text.
    #[cfg(feature = "open")]
    pub(crate) fn adds_tokens(&self) -> bool {
        self.templates[0].special_count() > 0
    }

    pub(super) fn bind(&self, parts: SampleParts) -> Result<BoundEncoder> {
        let pad_id = self.pad_id.ok_or_else(|| {
            Error::config(format!(
                "the tokenizer has no pad token; choose one with {}, \
                 or in Rust with `Encoder::pad_id`",
                option("pad_token")
            ))
        })?;
        require!(
            !parts.chat || self.chat.is_some(),
            "chats need a template: `Encoder::chat` ({})",
            option("chat_template")
        );
        require!(
            self.chat.is_none() || !(parts.pair || parts.ids || self.offsets),
            "a chat template takes no pairs, token ids or offsets; name the chats with `TextKeys::chat`"
        );
        require!(
            self.max_length.is_some() || self.padding != Padding::Maximum,
            "padding to the maximum length needs one: {}",
            option("max_length")
        );
        let mut template = Arc::clone(&self.templates[usize::from(parts.pair)]);
        // A chat template writes the special tokens itself.
        if !self.special_tokens || parts.ids || self.chat.is_some() {
            template = Arc::new(Template { type_ids: template.type_ids, ..Template::default() });
        }
        let (max, special) = (self.most_tokens(), template.special_count());
        require!(
            max > special,
            "a maximum length of {max} leaves no room beside {special} special tokens"
        );
        require!(
            parts.pair || self.truncation != Some(Truncation::OnlySecond),
            "only the second text is to be truncated, but there are no pairs"
        );
        let nothing_learnt = Default::default();
        Ok(BoundEncoder {
            encoder: self.clone(),
            parts,
            template,
            pad_id,
            packed: None,
            nothing_learnt,
        })
    }
}

impl std::fmt::Debug for Encoder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Encoder")
            .field("max_length", &self.max_length)
            .field("pad_id", &self.pad_id)
            .finish_non_exhaustive()
    }
}
