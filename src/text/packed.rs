//! Documents packed into rows of one length, for language models.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use bumpalo::Bump;

use super::packing::{Piece, best_fit, concatenate};
use super::tokens::Tokens;
use super::{Encoder, Texts, Tokenized};
use crate::error::require;
use crate::order::fingerprint;
use crate::source::Opaque;
use crate::source::{measure_with, try_sample};
use crate::system::check_loadable;
use crate::util::lock;
use crate::{
    BoxError, Context, Dataset, DynLayout, Error, Field, FieldsMut, Result, Rng, SourceInfo,
};

/// A document of more rows than this keeps its tokens, or each row would tokenise it all again.
const LONG_DOCUMENT_ROWS: usize = 4;

/// How [`Encoder::pack`] fills rows.
#[derive(Clone, Debug)]
#[must_use]
pub struct Packing {
    keeps_documents_whole: bool,
    end_token: Option<u32>,
    shuffle: Option<u64>,
    cache_bytes: u64,
}

impl Packing {
    /// Lays the documents end to end and cuts them into rows. Only the last row is padded.
    pub fn concatenate() -> Self {
        Self { keeps_documents_whole: false, end_token: None, shuffle: None, cache_bytes: 0 }
    }

    /// Keeps every document whole that fits a row, and fills the rows by best fit.
    pub fn best_fit() -> Self {
        Self { keeps_documents_whole: true, ..Self::concatenate() }
    }

    /// Ends each document with this token, such as GPT-2's `<|endoftext|>`.
    pub fn end_token(self, id: u32) -> Self {
        Self { end_token: Some(id), ..self }
    }

    /// Shuffles the documents before they are packed, once.
    pub fn shuffle_seed(self, seed: u64) -> Self {
        Self { shuffle: Some(seed), ..self }
    }

    /// Keeps tokens as [`Tokenized::cache`] does.
    pub fn cache(self, bytes: u64) -> Self {
        Self { cache_bytes: bytes, ..self }
    }
}

/// The dataset that [`Encoder::pack`] makes. Clones share it.
///
/// Its fields are `input_ids`, `attention_mask`, `position_ids`, which start from 0 in each piece
/// of a document, and `segment_ids`, which number a row's pieces from 1 and are 0 for padding.
#[derive(Clone)]
pub struct Packed {
    documents: Tokenized,
    width: usize,
    pieces: Arc<[Piece]>,
    /// Where each row's pieces start, and where the last ones end.
    starts: Arc<[usize]>,
    long_documents: Arc<HashMap<usize, Box<[u32]>>>,
}

impl Encoder {
    /// Packs the texts into rows of the maximum length. No token is lost or repeated.
    ///
    /// Every text is tokenised once now, in parallel, to learn its length, and must depend on its
    /// index alone. The rows are an ordinary dataset, so they shuffle, shard and resume like any. A
    /// bad text gets a row of its own, which fails where the error policy applies.
    ///
    /// # Errors
    /// If there is no pad token, there are pairs or labels, or a text cannot be read.
    pub fn pack(&self, texts: Texts, packing: Packing) -> Result<Packed> {
        let width = self.max_length;
        require!((1..=1 << 24).contains(&width), "cannot pack into rows of {width} tokens");
        require!(
            !texts.parts.pair && !texts.parts.label && !self.offsets,
            "packed rows have no pairs, labels or offsets"
        );
        let mut documents = self
            .clone()
            .max_length(u32::MAX as usize - 1)
            .truncation(super::Truncation::Refuse)
            .dataset(texts)?;
        documents.bound.template.suffix.extend(packing.end_token.map(|id| (id, 0)));
        if packing.cache_bytes > 0 {
            documents = documents.cache(packing.cache_bytes)?;
        }
        let (long_documents, kept_bytes) = (Mutex::new(HashMap::new()), AtomicU64::new(0));
        let measure = |arena: &mut Bump, index: usize| {
            try_sample(
                index,
                || name(&documents, index),
                arena,
                |cx| {
                    let ids = all_ids(&documents, index, cx)?;
                    if ids.len() > LONG_DOCUMENT_ROWS * width {
                        let bytes = size_of_val(ids) as u64;
                        let advice =
                            "packing keeps the tokens of long documents, so use a token file";
                        check_loadable(kept_bytes.fetch_add(bytes, Relaxed) + bytes, advice)?;
                        lock(&long_documents).insert(index, ids.into());
                    }
                    Ok(ids.len() as u32)
                },
            )
        };
        let lengths = measure_with(documents.len(), None, || Ok(Bump::new()), measure)?;
        let mut order: Vec<usize> = (0..lengths.len()).collect();
        packing.shuffle.into_iter().for_each(|seed| Rng::new(seed).shuffle(&mut order));
        let good = order.iter().filter_map(|&document| Some((document, lengths[document]?)));
        let mut pieces = if packing.keeps_documents_whole {
            best_fit(good, width as u32)
        } else {
            concatenate(good, width as u32)
        };
        let bad = (0..lengths.len()).filter(|&document| lengths[document].is_none());
        let next_row = pieces.last().map_or(0, |last| last.row + 1);
        pieces.extend(bad.zip(next_row..).map(|(document, row)| Piece {
            row,
            document,
            start: 0,
            len: 0,
        }));
        let starts = (0..=pieces.len())
            .filter(|&at| {
                at == 0 || pieces.get(at).is_none_or(|piece| piece.row != pieces[at - 1].row)
            })
            .collect();
        let long_documents = Arc::new(std::mem::take(&mut *lock(&long_documents)));
        Ok(Packed { documents, width, pieces: pieces.into(), starts, long_documents })
    }
}

fn name(documents: &Tokenized, index: usize) -> String {
    documents.describe(index).unwrap_or_else(|| format!("text {index}"))
}

/// A document's ids with its special tokens, in the arena.
fn all_ids<'a>(
    documents: &Tokenized,
    index: usize,
    cx: &mut Context<'a>,
) -> Result<&'a [u32], BoxError> {
    Tokens::with(|tokens| {
        documents.tokens(index, tokens, cx)?;
        let ids = cx.arena().alloc_slice_fill_copy(documents.bound.length(tokens), 0);
        documents.bound.lay_out(tokens, ids, |id, _| id, |part, at| tokens.ids[part][at]);
        Ok(&*ids)
    })
}

impl Dataset for Packed {
    type Layout = DynLayout;
    type State = Opaque;

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn layout(&self) -> DynLayout {
        DynLayout::new(
            ["input_ids", "attention_mask", "position_ids", "segment_ids"]
                .map(|name| Field::<i64, _>::new(name, [self.width]).into()),
        )
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        mut out: FieldsMut<'_>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let mut next = || {
            out.next()
                .ok_or_else(|| Error::config("the row lacks a field of the packed layout"))?
                .into_slice::<i64>()
        };
        let (ids, mask, positions, segments) = (next()?, next()?, next()?, next()?);
        let mut used = 0;
        for (segment, piece) in (1..).zip(&self.pieces[self.starts[index]..self.starts[index + 1]])
        {
            let in_document = |cause| Error::at(name(&self.documents, piece.document), cause);
            let all = match self.long_documents.get(&piece.document) {
                Some(kept) => kept,
                None => all_ids(&self.documents, piece.document, cx).map_err(in_document)?,
            };
            let tokens = all
                .get(piece.start as usize..(piece.start + piece.len) as usize)
                .filter(|tokens| !tokens.is_empty());
            let tokens = tokens.ok_or_else(|| {
                in_document(Error::config("the text has changed since it was packed").into())
            })?;
            for ((at, position), &token) in (used..).zip(0..).zip(tokens) {
                (ids[at], mask[at], positions[at], segments[at]) =
                    (token.into(), 1, position, segment);
            }
            used += tokens.len();
        }
        ids[used..].fill(self.documents.bound.pad_id.into());
        [mask, positions, segments].into_iter().for_each(|field| field[used..].fill(0));
        Ok(())
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.documents.info();
        let pieces =
            self.pieces.iter().map(|piece| (piece.document as u64) << 24 ^ u64::from(piece.len));
        (info.fingerprint, info.packed) = (fingerprint(pieces.chain([info.fingerprint])), true);
        let kept: usize = self.long_documents.values().map(|ids| size_of_val(&**ids)).sum();
        info.held_bytes += (kept + size_of_val(&*self.pieces) + size_of_val(&*self.starts)) as u64;
        info
    }
}

debug_by_name!(Packed);
