//! From a text to the fields of a row.

use std::sync::Arc;

use ndarray::Ix1;

use super::allowance::{ENCODING_FACTOR, reserve};
use super::texts::Parts;
use super::tokens::{IGNORED, LEARNT, Tokens, id_of, label_of};
use super::{ChatTemplate, Template, Text, Tokenizer};
use crate::SourceInfo;
use crate::error::require;
use crate::order::fingerprint;
use crate::source::LateNote;
use crate::{
    BoxError, Context, DType, DynLayout, Error, Field, FieldSpec, FieldsMut, Padding, Ragged,
    RaggedRow, Result, Stage,
};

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
/// Every field is `i64`. `input_ids` and `attention_mask` are always there, `token_type_ids` for
/// pairs, `label` for labelled texts and `labels` for chats. Reach them by name, with [`Batch::array`](crate::Batch::array).
#[derive(Clone)]
#[must_use]
pub struct Encoder {
    pub(super) tokenizer: Arc<dyn Tokenizer>,
    /// The tokenizer's special tokens around one text, and around a pair.
    templates: [Arc<Template>; 2],
    pub(super) chat: Option<ChatTemplate>,
    pub(super) max_length: usize,
    pub(super) truncation: Truncation,
    keeps_end: bool,
    padding: Padding,
    pub(super) pad_id: Option<u32>,
    special_tokens: bool,
    type_ids: bool,
    special_tokens_mask: bool,
    pub(super) offsets: bool,
}

impl Encoder {
    /// Adds special tokens, truncates at 128 tokens, and pads to the longest sample.
    pub fn new(tokenizer: impl Tokenizer) -> Self {
        Self {
            pad_id: tokenizer.pad_id(),
            templates: [false, true].map(|is_pair| Arc::new(tokenizer.template(is_pair))),
            chat: None,
            tokenizer: Arc::new(tokenizer),
            max_length: 128,
            truncation: Truncation::LongestFirst,
            keeps_end: false,
            padding: Padding::Longest,
            special_tokens: true,
            type_ids: false,
            special_tokens_mask: false,
            offsets: false,
        }
    }

    /// The most tokens in a row, special ones included.
    pub fn max_length(self, max_length: usize) -> Self {
        Self { max_length, ..self }
    }

    /// What to do with a longer sample.
    pub fn truncation(self, truncation: Truncation) -> Self {
        Self { truncation, ..self }
    }

    /// Cuts tokens from a text's start instead of from its end.
    pub fn truncate_left(self, left: bool) -> Self {
        Self { keeps_end: left, ..self }
    }

    /// How wide batches are.
    pub fn padding(self, padding: Padding) -> Self {
        Self { padding, ..self }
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
        Self { type_ids, ..self }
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
        let pad_id = self.bind(Parts::default())?.pad_id;
        Ok(Ragged::new(name, [self.max_length]).pad_value(pad_id.into()).padding(self.padding))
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
        let text = text.into();
        let bound = self.bind(Parts { pair: text.pair.is_some(), ..Parts::default() })?;
        Tokens::with(|tokens| {
            bound.tokenize(text, tokens, cx)?;
            bound.write_ids(tokens, &mut out)
        })
    }

    /// Whether the tokenizer puts special tokens around each text.
    #[cfg(feature = "open")]
    pub(crate) fn adds_tokens(&self) -> bool {
        self.templates[0].special_count() > 0
    }

    pub(super) fn bind(&self, parts: Parts) -> Result<Bound> {
        let pad_id = self.pad_id.ok_or_else(|| {
            Error::config(
                "the tokenizer has no pad token; choose one with --pad-token, or in Rust with `Encoder::pad_id`",
            )
        })?;
        require!(
            !parts.chat || self.chat.is_some(),
            "chats need a template: `Encoder::chat` (--chat-template)"
        );
        require!(
            self.chat.is_none() || !(parts.pair || parts.ids || self.offsets),
            "a chat template takes no pairs, token ids or offsets; name the chats with `TextKeys::chat`"
        );
        let mut template = Arc::clone(&self.templates[usize::from(parts.pair)]);
        // A chat template writes the special tokens itself.
        if !self.special_tokens || parts.ids || self.chat.is_some() {
            template = Arc::new(Template { type_ids: template.type_ids, ..Template::default() });
        }
        let (max, special) = (self.max_length, template.special_count());
        require!(
            max > special,
            "a maximum length of {max} leaves no room beside {special} special tokens"
        );
        require!(
            parts.pair || self.truncation != Truncation::OnlySecond,
            "only the second text is to be truncated, but there are no pairs"
        );
        let (nothing_learnt, chat_split) = Default::default();
        Ok(Bound { encoder: self.clone(), parts, template, pad_id, nothing_learnt, chat_split })
    }
}

/// An encoder that was checked against a source.
#[derive(Clone)]
pub(super) struct Bound {
    pub encoder: Encoder,
    pub parts: Parts,
    pub template: Arc<Template>,
    pub pad_id: u32,
    nothing_learnt: LateNote,
    chat_split: LateNote,
}

impl Bound {
    pub fn add_to(&self, info: &mut SourceInfo) {
        info.bytes_for_each_cpu = self.encoder.tokenizer.cache_bytes();
        if self.has_chats() {
            info.notes = vec![self.nothing_learnt.clone(), self.chat_split.clone()];
        }
    }

    /// Is told the lengths of documents that are about to be packed.
    pub fn look_for_split_chats(&self, mut lengths: impl Iterator<Item = u32>, width: usize) {
        if self.has_chats() && lengths.any(|length| length as usize > width) {
            self.chat_split.write(|| {
                format!(
                    "chats of over {width} tokens are split across rows, so their ends are learnt \
                     without their beginnings; raise --max-length"
                )
            });
        }
    }

    pub fn has_chats(&self) -> bool {
        self.encoder.chat.is_some()
    }

    /// Tells encoders apart that give the same texts other tokens, if the tokenizer can be told.
    pub fn all_that_shapes_tokens(&self) -> Option<String> {
        let Encoder { tokenizer, chat, max_length, truncation, keeps_end, .. } = &self.encoder;
        let (tokenizer, chat) =
            (tokenizer.fingerprint()?, chat.as_ref().map(ChatTemplate::fingerprint));
        let Self { parts, template, .. } = self;
        Some(format!(
            "{tokenizer} {chat:?} {max_length} {truncation:?} {keeps_end} {parts:?} {template:?}"
        ))
    }

    /// Tells encoders apart that give the same texts other lengths.
    pub fn fingerprint(&self) -> u64 {
        const PROBE: &str =
            "The 1,024 quick brown foxes' café, in 東京:\n\tunderstandably TOKENISED!";
        let mut ids = Vec::new();
        let _as_far_as_it_goes = self.encoder.tokenizer.encode(PROBE, &mut ids);
        let chat = self.encoder.chat.as_ref().map_or(0, ChatTemplate::fingerprint);
        fingerprint(
            ids.into_iter().map(u64::from).chain([self.template.special_count() as u64, chat]),
        )
    }

    fn has_type_ids(&self) -> bool {
        self.parts.pair || self.encoder.type_ids
    }

    pub fn layout(&self) -> DynLayout {
        let Encoder { max_length, padding, special_tokens_mask, offsets, .. } = self.encoder;
        let Parts { floats, floats_are_list, .. } = self.parts;
        let tokens = |name, pad: i64| {
            FieldSpec::from(Ragged::new(name, [max_length]).pad_value(pad).padding(padding))
        };
        let fields = [
            Some(tokens("input_ids", self.pad_id.into())),
            Some(tokens("attention_mask", 0)),
            self.has_chats().then(|| tokens("labels", IGNORED)),
            self.has_type_ids().then(|| tokens("token_type_ids", 0)),
            special_tokens_mask.then(|| tokens("special_tokens_mask", 1)),
            offsets.then(|| {
                Ragged::<i64, _>::new("offset_mapping", [max_length, 2]).padding(padding).into()
            }),
            self.parts.label.then(|| Field::<i64, _>::new("label", []).into()),
            (floats > 0)
                .then(|| FieldSpec::new("label", DType::F32, &[floats][..floats_are_list.into()])),
        ];
        DynLayout::new(fields.into_iter().flatten())
    }

    pub fn encode(
        &self,
        text: Text<'_>,
        out: FieldsMut<'_>,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        Tokens::with(|tokens| {
            self.tokenize(text, tokens, cx)?;
            self.write(tokens, out)
        })
    }

    /// Fills empty `tokens`, truncated.
    pub fn tokenize(
        &self,
        text: Text<'_>,
        tokens: &mut Tokens,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        cx.stage(Stage::Transform);
        let Encoder { tokenizer, offsets, keeps_end, chat, .. } = &self.encoder;
        tokens.ids[0].extend_from_slice(text.ids);
        if let Some(template) = chat {
            template.tokenize(text.text, &**tokenizer, tokens, cx.arena)?;
        }
        let texts =
            [text.text].into_iter().chain(text.pair).filter(|_| !self.parts.ids && chat.is_none());
        for (part, text) in texts.enumerate() {
            let bytes = match offsets {
                true => text.len() as u64 * ENCODING_FACTOR,
                false => tokenizer.working_bytes(text.len()),
            };
            reserve(cx.arena, bytes)?;
            match offsets {
                true => tokenizer.encode_with_offsets(
                    text,
                    &mut tokens.ids[part],
                    &mut tokens.offsets[part],
                )?,
                false => tokenizer.encode(text, &mut tokens.ids[part])?,
            }
        }
        fn keep<T>(values: &mut Vec<T>, count: usize, keeps_end: bool) {
            if keeps_end {
                drop(values.drain(..values.len().saturating_sub(count)))
            } else {
                values.truncate(count)
            }
        }
        let whole = self.length(tokens);
        for (part, count) in
            self.kept(tokens.ids[0].len(), tokens.ids[1].len())?.into_iter().enumerate()
        {
            keep(&mut tokens.ids[part], count, *keeps_end);
            keep(&mut tokens.offsets[part], count, *keeps_end);
        }
        if chat.is_some() && !tokens.ids[0].iter().rev().any(|id| id & LEARNT != 0) {
            self.nothing_learnt.write(|| {
                "some chats have no labels: the assistant says nothing in them, or only after --max-length"
                    .to_owned()
            });
        }
        tokens.lost = u32::try_from(whole - self.length(tokens)).unwrap_or(u32::MAX);
        tokens.label = text.label.unwrap_or(0);
        text.floats.clone_into(&mut tokens.floats);
        Ok(())
    }

    /// How many tokens of each text stay, by Hugging Face's rules.
    fn kept(&self, first: usize, second: usize) -> Result<[usize; 2], BoxError> {
        let room = self.encoder.max_length - self.template.special_count();
        match self.encoder.truncation {
            _ if first + second <= room => Ok([first, second]),
            Truncation::LongestFirst => {
                let shorter = first.min(second).min(room / 2);
                Ok(if first <= second {
                    [shorter, room - shorter]
                } else {
                    [room - shorter, shorter]
                })
            }
            Truncation::OnlyFirst if second < room => Ok([room - second, second]),
            Truncation::OnlySecond if first < room => Ok([first, room - first]),
            _ => {
                let (length, max) =
                    (first + second + self.template.special_count(), self.encoder.max_length);
                Err(format!("it has {length} tokens, over the maximum of {max}, and may not be truncated to that").into())
            }
        }
    }

    /// Writes one value for each token of the row: `special` of an added one, `own` of a text's.
    #[inline]
    pub fn lay_out<V>(
        &self,
        tokens: &Tokens,
        mut out: &mut [V],
        special: impl Fn(u32, u8) -> V,
        own: impl Fn(usize, usize) -> V,
    ) {
        let Template { prefix, infix, suffix, .. } = &*self.template;
        // A loop over a slice of its own is one that the compiler can vectorise.
        let mut next = |count: usize| out.split_off_mut(..count.min(out.len())).unwrap_or_default();
        for (part, added) in [prefix, infix, suffix].into_iter().enumerate() {
            for (out, &(id, type_id)) in next(added.len()).iter_mut().zip(added.iter()) {
                *out = special(id, type_id);
            }
            for (at, out) in next(tokens.ids.get(part).map_or(0, Vec::len)).iter_mut().enumerate() {
                *out = own(part, at);
            }
        }
    }

    pub fn length(&self, tokens: &Tokens) -> usize {
        tokens.ids[0].len() + tokens.ids[1].len() + self.template.special_count()
    }

    #[inline]
    fn write_ids(&self, tokens: &Tokens, out: &mut RaggedRow<'_, i64>) -> Result<(), BoxError> {
        out.count_lost(tokens.lost as usize);
        let ids = out.extend_to_overwrite(self.length(tokens))?;
        self.lay_out(tokens, ids, |id, _| i64::from(id), |part, at| tokens.ids[part][at].into());
        if self.has_chats() {
            ids.iter_mut().for_each(|id| *id = id_of(*id as u32));
        }
        Ok(())
    }

    /// Writes the fields in the order of [`Self::layout`].
    pub fn write(&self, tokens: &Tokens, mut out: FieldsMut<'_>) -> Result<(), BoxError> {
        let length = self.length(tokens);
        let mut next = || {
            out.next().ok_or_else(|| Error::config("the row lacks a field of the encoder's layout"))
        };
        self.write_ids(tokens, &mut next()?.into_ragged()?)?;
        next()?.into_ragged::<i64>()?.extend_to_overwrite(length)?.fill(1);
        if self.has_chats() {
            let own = |part: usize, at: usize| label_of(tokens.ids[part][at]);
            self.lay_out(
                tokens,
                next()?.into_ragged()?.extend_to_overwrite(length)?,
                |_, _| IGNORED,
                own,
            );
        }
        if self.has_type_ids() {
            self.lay_out(
                tokens,
                next()?.into_ragged()?.extend_to_overwrite(length)?,
                |_, kind| i64::from(kind),
                |part, _| self.template.type_ids[part].into(),
            );
        }
        if self.encoder.special_tokens_mask {
            self.lay_out(
                tokens,
                next()?.into_ragged()?.extend_to_overwrite(length)?,
                |_, _| 1i64,
                |_, _| 0,
            );
        }
        if self.encoder.offsets {
            let own = |part: usize, at: usize| tokens.offsets[part][at].map(i64::from);
            self.lay_out(
                tokens,
                next()?.into_ragged()?.extend_to_overwrite(2 * length)?.as_chunks_mut().0,
                |_, _| [0; 2],
                own,
            );
        }
        if self.parts.label {
            next()?.into_slice()?.fill(tokens.label);
        } else if self.parts.floats > 0 {
            next()?.into_bytes().copy_from_slice(bytemuck::cast_slice(&tokens.floats));
        }
        Ok(())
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
