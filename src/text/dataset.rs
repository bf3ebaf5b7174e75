//! Texts that are tokenised as batches are made.

use std::sync::Arc;

use super::bound::Bound;
use super::cache::Cache;
use super::stored_tokens::StoredTokens;
use super::tokens::Tokens;
use super::{Encoder, Texts};
use crate::error::require;
use crate::source::{Earlier, Opaque};
use crate::{
    BoxError, Context, Dataset, DiskStore, DynLayout, FieldsMut, Result, RowsMut, SourceInfo,
};

/// The dataset that [`Encoder::dataset`] makes. Clones share the cache.
#[derive(Clone)]
pub struct Tokenized {
    pub(super) texts: Texts,
    pub(super) bound: Bound,
    cache: Option<Arc<Cache>>,
    stored: Option<Arc<StoredTokens>>,
}

impl Encoder {
    /// The dataset of these texts, one to a row.
    ///
    /// # Errors
    /// If there is no pad token, or the settings leave no room for text.
    pub fn dataset(&self, mut texts: Texts) -> Result<Tokenized> {
        if let Some(read) = texts.earlier.clone() {
            let encoder = self.clone();
            texts.info.earlier = Some(Earlier::new(move || encoder.dataset(read()?)));
        }
        Ok(Tokenized::new(self.bind(texts.parts)?, texts))
    }
}

impl Tokenized {
    pub(super) fn new(bound: Bound, texts: Texts) -> Self {
        Self { texts, bound, cache: None, stored: None }
    }

    /// Keeps tokens, at four bytes each, until they fill `bytes`, so that later epochs neither read
    /// nor tokenise. Each text must then depend on its index alone.
    ///
    /// # Errors
    /// If offsets are wanted, which are not kept.
    pub fn cache(mut self, bytes: u64) -> Result<Self> {
        require!(!self.bound.encoder.offsets, "offsets cannot be cached");
        self.cache = Some(Arc::new(Cache::new(
            self.len(),
            self.bound
                .encoder
                .most_tokens()
                .saturating_mul(1 + self.texts.parts.companions.iter().count()),
            self.texts.bytes,
            self.texts.parts.floats,
            bytes,
        )));
        Ok(self)
    }

    /// Keeps tokens in the store instead, for all ranks of a machine and for later runs, until its
    /// tokens and decoded pictures fill `bytes`. Each text is still read, to see that it is the same.
    ///
    /// # Errors
    /// If offsets are wanted, or the tokenizer has no [`fingerprint`](super::Tokenizer::fingerprint).
    pub fn cache_in(mut self, store: &DiskStore, bytes: u64) -> Result<Self> {
        require!(!self.bound.encoder.offsets, "offsets cannot be cached");
        self.stored = StoredTokens::open(store, bytes, &self.texts, &self.bound)?.map(Arc::new);
        Ok(self)
    }

    /// Fills empty `tokens`.
    #[inline]
    pub(super) fn tokens(
        &self,
        index: usize,
        tokens: &mut Tokens,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        if !self.cache.as_ref().is_some_and(|cache| cache.get(index, tokens)) {
            let text = self.texts.source.get(index, cx.arena, cx)?;
            let tokenize = |tokens: &mut Tokens| self.bound.tokenize(text, tokens, cx);
            match &self.stored {
                Some(stored) => stored.get_or_add(index, text, tokens, cx, tokenize)?,
                None => tokenize(tokens)?,
            }
            self.cache.iter().for_each(|cache| cache.offer(index, tokens));
        }
        Ok(())
    }
}

impl Dataset for Tokenized {
    type Layout = DynLayout;
    type State = Opaque;

    fn len(&self) -> usize {
        self.texts.len
    }

    fn layout(&self) -> DynLayout {
        self.bound.layout()
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        out: FieldsMut<'_>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        Tokens::with(|tokens| {
            self.tokens(index, tokens, cx)?;
            self.bound.write(tokens, out)
        })
    }

    fn fill_rows(&self, indices: &[usize], mut out: RowsMut<'_, DynLayout>) -> bool {
        let Some(cache) = &self.cache else { return false };
        Tokens::with(|tokens| {
            indices.iter().enumerate().all(|(row, &index)| {
                tokens.ids.iter_mut().for_each(Vec::clear);
                cache.get(index, tokens) && self.bound.write(tokens, out.row(row)).is_ok()
            })
        })
    }

    fn describe(&self, index: usize) -> Option<String> {
        self.texts.source.describe(index)
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.texts.info.clone();
        info.held_bytes += self.cache.as_ref().map_or(0, |cache| cache.most_bytes());
        self.bound.add_to(&mut info);
        info
    }
}

debug_by_name!(Tokenized);
