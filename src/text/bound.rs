//! From a text to the fields of a row.

use std::sync::Arc;

use super::companions::lists;
use super::encoder::MOST_TOKENS;
use super::pieces::{Count, PiecewiseEncoder, Wanted};
use super::reader::{SampleParts, TokenizerInput};
use super::tokens::{GOES_ON, IGNORED, LEARNT, Tokens, id_of, label_of};
use super::{ChatTemplate, Encoder, Template, Truncation, passages};
use crate::message::{option, option_as};
use crate::order::fingerprint;
use crate::record::allowance::reserve;
use crate::record::next_field;
use crate::source::{LateNote, SharedMemory};
use crate::{
    BoxError, Context, Error, FieldSpec, FieldsMut, Ragged, RaggedRow, Result, SourceInfo, Stage,
};

/// An [`Encoder`] whose settings were checked against what the samples of one source hold.
#[derive(Clone)]
pub(super) struct BoundEncoder {
    pub encoder: Encoder,
    pub parts: SampleParts,
    pub template: Arc<Template>,
    pub pad_id: u32,
    pub packed: Option<ForPacking>,
    pub nothing_learnt: LateNote,
}

/// How documents are made ready for packed rows.
#[derive(Clone)]
pub(super) struct ForPacking {
    /// For running text, the tokens before a file and after it.
    pub around_file: Arc<Template>,
    /// Whether a passage and the next are one piece of a row.
    pub joins_passages: bool,
}

impl BoundEncoder {
    pub fn add_to(&self, info: &mut SourceInfo) {
        let Encoder { tokenizer, chat, .. } = &self.encoder;
        if chat.is_some() || self.encoder.offsets {
            // It may load more for offsets. If that fails, the first sample tells why.
            let _told_later = tokenizer.encode_with_offsets("", &mut Vec::new(), &mut Vec::new());
        }
        info.shared.push(SharedMemory {
            owner: tokenizer.fingerprint().unwrap_or(Arc::as_ptr(tokenizer).addr() as u64),
            bytes: tokenizer.held_bytes(),
            bytes_for_each_cpu: tokenizer.cache_bytes(),
        });
        if !self.parts.ids {
            info.meaning.tokens = Some(self.encoder.hash_of_vocabulary());
            let Template { prefix, infix, suffix, .. } = self
                .packed
                .as_ref()
                .filter(|_| self.parts.is_running)
                .map_or(&*self.template, |own| &own.around_file);
            let special = [prefix, infix, suffix].into_iter().flatten().map(|&(id, _)| id.into());
            info.meaning.origin =
                fingerprint(special.chain([
                    info.meaning.origin,
                    chat.as_ref().map_or(0, ChatTemplate::fingerprint),
                ]));
        }
        if chat.is_some() {
            info.notes.push(self.nothing_learnt.clone());
        }
    }

    /// Whether only the tokens that have [`LEARNT`] get labels.
    pub fn marks_learnt(&self) -> bool {
        self.has_chats() || (self.packed.is_some() && self.parts.companions.choose_labels())
    }

    pub fn has_chats(&self) -> bool {
        self.encoder.chat.is_some()
    }

    /// Whether rows have `labels`. Chats do, unless they are prompts to sample from.
    fn has_labels(&self) -> bool {
        self.encoder.chat.as_ref().is_some_and(|template| !template.adds_prompt)
    }

    /// Every setting that changes a text's tokens, as a name in the store on disk. None if the tokenizer has no fingerprint.
    pub fn all_that_shapes_tokens(&self) -> Option<String> {
        let Encoder { tokenizer, chat, keeps_end, .. } = &self.encoder;
        let (tokenizer, chat) =
            (tokenizer.fingerprint()?, chat.as_ref().map(ChatTemplate::fingerprint_of_labels));
        let (most, truncation) = (self.encoder.most_tokens(), self.truncation());
        let (parts, template) = (self.parts.name_in_store(), &self.template);
        let mut all =
            format!("{tokenizer} {chat:?} {most} {truncation:?} {keeps_end} {parts} {template:?}");
        if let Some(ForPacking { around_file, joins_passages }) = &self.packed
            && (self.parts.is_running || !self.parts.companions.is_empty())
        {
            all += &format!(" {around_file:?} {joins_passages}");
        }
        Some(all)
    }

    /// Tells encoders apart that give the same texts other lengths.
    pub fn fingerprint(&self) -> u64 {
        let chat = self.encoder.chat.as_ref().map_or(0, ChatTemplate::fingerprint);
        fingerprint(self.encoder.probed_ids().chain([self.template.special_count() as u64, chat]))
    }

    fn truncation(&self) -> Truncation {
        self.encoder
            .max_length
            .map_or(Truncation::Refuse, |_| self.encoder.truncation.unwrap_or_default())
    }

    fn has_type_ids(&self) -> bool {
        self.encoder
            .type_ids
            .unwrap_or_else(|| self.parts.pair && self.encoder.tokenizer.has_type_ids())
    }

    pub fn fields(&self) -> Vec<FieldSpec> {
        let (encoder, companions) = (&self.encoder, self.parts.companions);
        let tokens = |name, pad: i64| FieldSpec::from(encoder.token_field(name, pad));
        let of_tokens = [
            Some(tokens("input_ids", encoder.pad_value.unwrap_or(self.pad_id.into()))),
            encoder.has_mask.then(|| tokens("attention_mask", 0)),
            self.has_labels().then(|| tokens("labels", IGNORED)),
            self.has_type_ids().then(|| tokens("token_type_ids", 0)),
            encoder.special_tokens_mask.then(|| tokens("special_tokens_mask", 1)),
            encoder.offsets.then(|| {
                encoder.padded(Ragged::new("offset_mapping", [encoder.most_tokens(), 2])).into()
            }),
        ];
        let stored = companions
            .iter()
            .map(|own| tokens(own.name, own.padding.unwrap_or(self.pad_id.into())));
        of_tokens.into_iter().flatten().chain(stored).collect()
    }

    /// Fills empty `tokens`, truncated.
    pub fn tokenize(
        &self,
        text: &TokenizerInput<'_>,
        tokens: &mut Tokens,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        cx.stage(Stage::Transform);
        let Encoder { keeps_end, .. } = &self.encoder;
        let (most, counts_all) = (self.room(), self.truncation() == Truncation::Refuse);
        let wanted = Wanted { most, from_end: *keeps_end, counts_all };
        let mut counts = self.find_tokens(text, wanted, tokens, cx)?;
        if counts.iter().any(|count| count.is_estimate) && self.needs_exact_counts(counts) {
            tokens.clear();
            counts = self.find_tokens(text, Wanted { counts_all: true, ..wanted }, tokens, cx)?;
        }
        let [first, second] = counts.map(|count| count.tokens);
        let (whole, kept) =
            (first + second + self.template.special_count(), self.kept(first, second)?);
        for (part, count) in kept.into_iter().enumerate().take(if self.parts.ids { 1 } else { 2 }) {
            keep(&mut tokens.ids[part], count, *keeps_end);
            keep(&mut tokens.offsets[part], count, *keeps_end);
        }
        if self.has_labels() && !tokens.ids[0].iter().rev().any(|id| id & LEARNT != 0) {
            self.nothing_learnt.write(|| {
                format!(
                    "some chats have no labels: the assistant says nothing \
                 in them, or only after {}",
                    option("max_length")
                )
            });
        }
        tokens.lost = u32::try_from(whole - self.length(tokens)).unwrap_or(u32::MAX);
        Ok(())
    }

    /// Fills empty `tokens` with those that are wanted at least, and counts those of both texts.
    fn find_tokens(
        &self,
        text: &TokenizerInput<'_>,
        wanted: Wanted,
        tokens: &mut Tokens,
        cx: &Context<'_>,
    ) -> Result<[Count; 2], BoxError> {
        let Encoder { tokenizer, chat, offsets, .. } = &self.encoder;
        let mut counts = [Count::default(); 2];
        match (chat, &self.packed) {
            (Some(template), _) => {
                counts[0] =
                    template.tokenize(&text.text, &**tokenizer, wanted, tokens, cx.arena)?;
            }
            _ if self.parts.ids => {
                // They have been copied out of their record, and joined.
                reserve(cx.arena, 3 * size_of_val(&*text.ids) as u64)?;
                self.take_ids(&text.ids, tokens)?;
                counts[0].tokens = tokens.ids[0].len();
            }
            (_, Some(packed)) if self.parts.is_running => {
                self.encode_passage(text, packed, &mut tokens.ids[0], cx)?;
                counts[0].tokens = tokens.ids[0].len();
            }
            _ => {
                for (part, text) in [&text.text].into_iter().chain(&text.pair).enumerate() {
                    let offsets = offsets.then_some(&mut tokens.offsets[part]);
                    let mut pieces = PiecewiseEncoder::new(
                        &**tokenizer,
                        &mut tokens.ids[part],
                        offsets,
                        cx.arena,
                    );
                    counts[part] = pieces.encode(text, wanted)?;
                }
            }
        }
        Ok(counts)
    }

    /// Whether estimated lengths will not do. The error for a text that is too long states its length, and where
    /// a pair shares an odd number of tokens, the longer text gets the extra one.
    fn needs_exact_counts(&self, [first, second]: [Count; 2]) -> bool {
        let (room, shorter) = (self.room(), first.tokens.min(second.tokens));
        let is_shared = self.truncation() == Truncation::LongestFirst && shorter > room / 2;
        (is_shared && room % 2 == 1) || self.kept(first.tokens, second.tokens).is_err()
    }

    /// The most tokens that a sample's texts may have together.
    fn room(&self) -> usize {
        self.encoder.most_tokens() - self.template.special_count()
    }

    fn encode_passage(
        &self,
        text: &TokenizerInput<'_>,
        packed: &ForPacking,
        ids: &mut Vec<u32>,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        let (tokenizer, Template { prefix, suffix, .. }) =
            (&*self.encoder.tokenizer, &*packed.around_file);
        passages::encode(tokenizer, &text.text, text.edges, ids, cx.arena)?;
        ids.splice(..0, prefix.iter().filter(|_| !text.edges.follows).map(|&(id, _)| id));
        ids.extend(suffix.iter().filter(|_| !text.edges.goes_on).map(|&(id, _)| id));
        if ids.iter().any(|id| id & GOES_ON != 0) {
            return Err(Error::config("packed text needs token ids below 2^31").into());
        }
        if let Some(first) = ids.first_mut().filter(|_| packed.joins_passages && text.edges.follows)
        {
            *first |= GOES_ON;
        }
        Ok(())
    }

    fn take_ids(&self, words: &[u32], tokens: &mut Tokens) -> Result<(), BoxError> {
        let (companions, [ids, others]) = (self.parts.companions, &mut tokens.ids);
        if companions.is_empty() {
            ids.extend_from_slice(words);
            return Ok(());
        }
        ids.extend_from_slice(lists(words).next().unwrap_or_default());
        let words = words.get(1 + ids.len()..).unwrap_or_default();
        match self.packed {
            Some(_) => companions.fold_into(ids, words)?,
            None => others.extend_from_slice(words),
        }
        Ok(())
    }

    /// How many tokens of each text stay, by Hugging Face's rules.
    fn kept(&self, first: usize, second: usize) -> Result<[usize; 2], BoxError> {
        let room = self.room();
        match self.truncation() {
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
                    (first + second + self.template.special_count(), self.encoder.most_tokens());
                let cause = match &self.packed {
                    Some(_) if self.has_chats() => {
                        format!(
                            "; a chat is not split across rows, so raise {}, or skip it with {}",
                            option("max_length"),
                            option_as("on_error", "skip")
                        )
                    }
                    None if max == MOST_TOKENS => format!("; {} cuts it", option("max_length")),
                    _ => ", and may not be truncated to that".to_owned(),
                };
                Err(format!("it has {length} tokens, over the maximum of {max}{cause}").into())
            }
        }
    }

    /// Writes the row's ids, with the special ones.
    #[inline]
    pub fn lay_out_ids<V>(&self, tokens: &Tokens, out: &mut [V], convert: impl Fn(u32) -> V) {
        self.lay_out(tokens, out, |id, _| convert(id), |part, at| convert(tokens.ids[part][at]));
    }

    /// Writes one value for each token of the row: `special` of an added one, `own` of a text's.
    #[inline]
    fn lay_out<V>(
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
        let second = if self.parts.ids { 0 } else { tokens.ids[1].len() };
        tokens.ids[0].len() + second + self.template.special_count()
    }

    #[inline]
    pub fn write_ids(&self, tokens: &Tokens, out: &mut RaggedRow<'_, i64>) -> Result<(), BoxError> {
        out.count_lost(tokens.lost as usize);
        let ids = out.extend_to_overwrite(self.length(tokens))?;
        self.lay_out_ids(tokens, ids, i64::from);
        if self.has_chats() {
            ids.iter_mut().for_each(|id| *id = id_of(*id as u32));
        }
        Ok(())
    }

    /// Writes the fields in the order of [`Self::fields`].
    pub fn write(&self, tokens: &Tokens, mut out: FieldsMut<'_>) -> Result<(), BoxError> {
        let length = self.length(tokens);
        let mut next = || next_field(&mut out)?.into_ragged::<i64>();
        self.write_ids(tokens, &mut next()?)?;
        if self.encoder.has_mask {
            next()?.extend_to_overwrite(length)?.fill(1);
        }
        if self.has_labels() {
            let own = |part: usize, at: usize| label_of(tokens.ids[part][at]);
            self.lay_out(tokens, next()?.extend_to_overwrite(length)?, |_, _| IGNORED, own);
        }
        if self.has_type_ids() {
            let own = |part: usize, _| self.template.type_ids[part].into();
            self.lay_out(tokens, next()?.extend_to_overwrite(length)?, |_, kind| kind.into(), own);
        }
        if self.encoder.special_tokens_mask {
            self.lay_out(tokens, next()?.extend_to_overwrite(length)?, |_, _| 1, |_, _| 0);
        }
        if self.encoder.offsets {
            let mut row = next()?;
            let pairs = row.extend_to_overwrite(2 * length)?.as_chunks_mut().0;
            let own = |part: usize, at: usize| tokens.offsets[part][at].map(i64::from);
            self.lay_out(tokens, pairs, |_, _| [0; 2], own);
        }
        for list in lists(&tokens.ids[1]).take(self.parts.companions.iter().count()) {
            let count = list.len().min(self.encoder.most_tokens());
            let mut row = next()?;
            row.count_lost(list.len() - count);
            let values = row.extend_to_overwrite(count)?.iter_mut();
            let first = if self.encoder.keeps_end { list.len() - count } else { 0 };
            values.zip(&list[first..]).for_each(|(out, &value)| *out = value.cast_signed().into());
        }
        Ok(())
    }
}

fn keep<T>(values: &mut Vec<T>, count: usize, keeps_end: bool) {
    if keeps_end {
        values.drain(..values.len().saturating_sub(count));
    } else {
        values.truncate(count);
    }
}
