//! The fields of a text: `input_ids`, `attention_mask` and more.

use std::hash::Hasher;
use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::Encoder;
use super::bound::BoundEncoder;
use super::cache::Cache;
use super::reader::TextReader;
use super::stored_tokens::StoredTokens;
use super::tokens::Tokens;
use crate::error::require;
use crate::order::{derive_key, fingerprint};
use crate::record::{CacheRoom, Keeps, Output, Record, Records};
use crate::source::hash_of_names;
use crate::{BoxError, Context, FieldSpec, FieldsMut, Result, SourceInfo};

/// Clones share the cache.
#[derive(Clone)]
pub(crate) struct TextOutput {
    reader: TextReader,
    pub(super) bound: BoundEncoder,
    field_count: usize,
    cache: Option<Arc<Cache>>,
    stored: Option<Arc<StoredTokens>>,
}

impl TextOutput {
    pub fn new(reader: TextReader, encoder: &Encoder) -> Result<Self> {
        Ok(Self::of_bound(encoder.bind(reader.parts)?, reader))
    }

    pub(super) fn of_bound(bound: BoundEncoder, reader: TextReader) -> Self {
        Self { reader, field_count: bound.fields().len(), bound, cache: None, stored: None }
    }

    /// Fills empty `tokens` and returns true, if they are in memory.
    #[inline]
    pub(super) fn kept_tokens(&self, index: usize, tokens: &mut Tokens) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.get(index, tokens))
    }

    /// Fills empty `tokens`.
    #[inline]
    pub(super) fn tokens(
        &self,
        record: Record<'_>,
        tokens: &mut Tokens,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        if record.index.is_some_and(|index| self.kept_tokens(index, tokens)) {
            return Ok(());
        }
        let input = self.reader.read(record)?;
        let tokenize = |tokens: &mut Tokens| self.bound.tokenize(&input, tokens, cx);
        match self.stored.as_ref().zip(record.index) {
            Some((stored, index)) => stored.get_or_add(index, &input, tokens, cx, tokenize)?,
            None => tokenize(tokens)?,
        }
        self.cache.iter().zip(record.index).for_each(|(cache, index)| cache.offer(index, tokens));
        Ok(())
    }

    /// Adds the texts to the records' own fingerprint, if that lacks them.
    fn fingerprint(&self, records: &dyn Records, own: u64) -> u64 {
        if records.has_values_in_fingerprint()
            || self.reader.keys().any(|key| records.reads_file_for(key))
        {
            return own;
        }
        let (mut of_texts, mut of_ids) = (XxHash3_64::new(), 0);
        for index in 0..records.len() {
            records.at_hand(index, &mut |record| {
                let input = self.reader.read(record).unwrap_or_default();
                [&input.text]
                    .into_iter()
                    .chain(&input.pair)
                    .for_each(|text| of_texts.write(text.as_bytes()));
                of_ids = input.ids.iter().map(|&id| id.into()).fold(of_ids, derive_key);
            });
        }
        let hash = if self.reader.parts.ids { of_ids } else { of_texts.finish() };
        if own == 0 { hash } else { fingerprint([own, hash]) }
    }
}

impl Output for TextOutput {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        Ok(self.bound.fields())
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        Tokens::with(|tokens| {
            self.tokens(record, tokens, cx)?;
            self.bound.write(tokens, FieldsMut(row.0.take(self.field_count)))
        })
    }

    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        info.fingerprint =
            records.map_or(info.fingerprint, |records| self.fingerprint(records, info.fingerprint));
        info.held_bytes = info
            .held_bytes
            .saturating_add(self.cache.as_ref().map_or(0, |cache| cache.most_bytes()));
        self.bound.add_to(info);
    }

    fn check(&self, record: Record<'_>) -> Result<(), BoxError> {
        self.reader.read(record).map(drop)
    }

    fn keeps(&self) -> Keeps {
        Keeps::Tokens
    }

    fn attach(&mut self, records: &dyn Records, room: Option<&CacheRoom>) -> Result<()> {
        let Some(&CacheRoom { bytes, ref store }) = room else { return Ok(()) };
        let BoundEncoder { encoder, parts, .. } = &self.bound;
        require!(!encoder.offsets, "offsets cannot be cached");
        if let Some(store) = store {
            let mut hash = self.fingerprint(records, records.info().fingerprint);
            if self.reader.is_one_of_several {
                hash = derive_key(hash, hash_of_names(self.reader.keys().map(|key| &key.name)));
            }
            self.stored =
                StoredTokens::open(store, bytes, records, hash, &self.bound)?.map(Arc::new);
        } else {
            let most = encoder.most_tokens().saturating_mul(1 + parts.companions.iter().count());
            self.cache = Some(Arc::new(Cache::new(records.len(), most, records.bytes(), bytes)));
        }
        Ok(())
    }

    fn has_kept(&self, indices: &[usize]) -> bool {
        self.cache.as_ref().is_some_and(|cache| indices.iter().all(|&index| cache.has(index)))
    }

    fn write_kept(&self, indices: &[usize], rows: &mut FieldsMut<'_>) -> Result<(), BoxError> {
        let mut rows = rows.0.take(self.field_count);
        Tokens::with(|tokens| {
            indices.iter().enumerate().try_for_each(|(row, &index)| {
                tokens.ids.iter_mut().for_each(Vec::clear);
                self.kept_tokens(index, tokens);
                self.bound.write(tokens, FieldsMut(rows.row(row)))
            })
        })
    }
}
