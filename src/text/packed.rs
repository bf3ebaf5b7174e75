//! Documents packed into rows of one length, for language models.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::bound::{BoundEncoder, ForPacking};
use super::corpus::{Corpus, Reading};
use super::encoder::MOST_TOKENS;
use super::output::TextOutput;
use super::packed_row::{self, PackedRow};
use super::packing::{DocumentPiece, best_fit, concatenate, row_starts};
use super::tokens::{LEARNT, Tokens};
use super::{Encoder, Texts, Truncation};
use crate::error::require;
use crate::message::option;
use crate::order::fingerprint;
use crate::prepare::{Loading, Task, TaskContext};
use crate::record::{CacheRoom, Output, Records};
use crate::source::{Earlier, Opaque};
use crate::system::lock;
use crate::{
    BoxError, Context, Dataset, DiskStore, DynLayout, Error, FieldsMut, IntoSource, Result, Rng,
    SourceInfo,
};

/// A document of more rows than this keeps its tokens, or each row would tokenise it all again.
const LONG_DOCUMENT_ROWS: usize = 4;
/// A piece, its copy in the finished list, and its share of the other lists that packing makes.
const TABLE_BYTES_FOR_EACH_PIECE: u64 = 64;

// Stored checkpoints depend on these sizes, so they may never change.
/// A row tokenises the passages at both its ends whole, so short ones waste least.
const JOINED_PASSAGE_BYTES: usize = 256;
/// For best fit, a file that fits a row must be one passage.
const PASSAGE_BYTES_FOR_EACH_TOKEN: usize = 8;
const MOST_PASSAGE_BYTES: usize = 4 << 20;

/// How [`Encoder::pack`] fills rows.
#[derive(Clone, Debug)]
#[must_use]
pub struct Packing {
    keeps_documents_whole: bool,
    pub(super) end_token: Option<u32>,
    pub(super) shuffle: Option<u64>,
    pub(crate) cache: Option<CacheRoom>,
    /// For a checkpoint of 0.2.0, in which every line was a document, and long chats were split.
    pub(crate) is_as_in_0_2: bool,
}

impl Packing {
    /// Lays the documents end to end and cuts them into rows. Only the last row is padded. Chats are
    /// always packed by [best fit](Self::best_fit), since half of one teaches the wrong thing.
    pub fn concatenate() -> Self {
        Self {
            keeps_documents_whole: false,
            end_token: None,
            shuffle: None,
            cache: None,
            is_as_in_0_2: false,
        }
    }

    /// Keeps every document whole that fits a row, and fills the rows by best fit. A longer one is
    /// split. A longer chat is bad data, unless the encoder is told [how to cut it](Encoder::truncation).
    pub fn best_fit() -> Self {
        Self { keeps_documents_whole: true, ..Self::concatenate() }
    }

    /// Ends each document with this token, such as GPT-2's `<|endoftext|>`. It pads too, if no other does.
    pub fn end_token(self, id: u32) -> Self {
        Self { end_token: Some(id), ..self }
    }

    /// Shuffles the documents before they are packed: once for a dataset, and in each epoch for a
    /// stream, whose default is the seed of a loader that shuffles. Running text keeps its order.
    pub fn shuffle_seed(self, seed: u64) -> Self {
        Self { shuffle: Some(seed), ..self }
    }

    /// Keeps tokens as [`Tokenized::cache`](super::Tokenized::cache) does, for a dataset.
    pub fn cache(self, bytes: u64) -> Self {
        Self { cache: (bytes > 0).then(|| CacheRoom::new(bytes, None)), ..self }
    }

    /// Keeps them as [`Tokenized::cache_in`](super::Tokenized::cache_in) does, so that a later run packs without tokenising.
    pub fn cache_in(self, store: &DiskStore, bytes: u64) -> Self {
        Self { cache: Some(CacheRoom::new(bytes, Some(store))), ..self }
    }

    pub(super) fn keeps_whole(&self, bound: &BoundEncoder) -> bool {
        self.keeps_documents_whole || bound.has_chats()
    }
}

/// The dataset that [`Encoder::pack`] makes. Clones share it.
///
/// Its fields are `input_ids`, `attention_mask`, which is 0 for padding, `position_ids`, which start
/// from 0 in each piece of a document, `segment_ids`, which number a row's pieces from 1 and are 0 for
/// padding, and `labels`. Those are not shifted, and are −100 for padding and for a piece's first token.
#[derive(Clone)]
pub struct Packed {
    documents: DocumentSource,
    width: usize,
    pieces: Arc<[DocumentPiece]>,
    /// Where each row's pieces start, and where the last ones end.
    starts: Arc<[usize]>,
    long_documents: Arc<LongDocuments>,
    info: SourceInfo,
}

#[derive(Clone)]
struct DocumentSource {
    records: Arc<dyn Records>,
    output: TextOutput,
}

/// The tokens of each document that is too long to tokenise again for every row.
struct LongDocuments {
    ids: HashMap<usize, Box<[u32]>>,
    bytes: u64,
    loading: Loading,
}

impl LongDocuments {
    fn new() -> Self {
        let advice = "packing keeps the tokens of long documents, so use a token file";
        Self { ids: HashMap::new(), bytes: 0, loading: Loading::new(advice) }
    }

    fn insert(&mut self, index: usize, ids: &[u32]) -> Result<()> {
        self.bytes += size_of_val(ids) as u64;
        self.loading.grow_to(self.bytes)?;
        self.ids.insert(index, ids.into());
        Ok(())
    }
}

impl Encoder {
    pub(super) fn row_width(&self) -> Result<usize> {
        let width = self.max_length.ok_or_else(|| {
            Error::config(format!("packing needs the length of a row: {}", option("max_length")))
        })?;
        require!((1..=MOST_TOKENS).contains(&width), "cannot pack into rows of {width} tokens");
        Ok(width)
    }

    /// The output for documents, which may be longer than a row.
    pub(super) fn whole_texts(&self, reading: &Reading, packing: &Packing) -> Result<TextOutput> {
        let (width, parts) = (self.row_width()?, reading.text.parts);
        require!(
            !parts.pair && reading.label.is_none() && !self.offsets,
            "packed rows have no pairs, labels or offsets"
        );
        if let Some(name) = parts.companions.first_of_decoder() {
            return Err(Error::config(format_args!("packed rows have no place for {name:?}")));
        }
        let truncation = self.truncation.unwrap_or(Truncation::Refuse);
        let is_split = self.chat.is_none()
            || (packing.is_as_in_0_2 && self.truncation != Some(Truncation::Refuse));
        let mut whole = match is_split {
            true => self.clone().max_length(u32::MAX as usize - 1).truncation(Truncation::Refuse),
            false => self.clone().max_length(width).truncation(truncation),
        };
        whole.pad_id = whole.pad_id.or(packing.end_token);
        let mut bound = whole.bind(parts)?;
        let mark = if parts.companions.choose_labels() { LEARNT } else { 0 };
        Arc::make_mut(&mut bound.template)
            .suffix
            .extend(packing.end_token.map(|id| (id | mark, 0)));
        require!(
            is_split || width > bound.template.special_count(),
            "a row of {width} has no room for a chat"
        );
        let around_file =
            if parts.is_running { std::mem::take(&mut bound.template) } else { Arc::default() };
        bound.packed =
            Some(ForPacking { around_file, joins_passages: !packing.keeps_documents_whole });
        Ok(TextOutput::of_bound(bound, reading.text.clone()))
    }

    /// The corpus as running text, unless each of its records is a document.
    pub(super) fn running_text(
        &self,
        corpus: &Corpus,
        packing: &Packing,
    ) -> Result<Option<Corpus>> {
        let passage_bytes = match packing.keeps_documents_whole {
            true => MOST_PASSAGE_BYTES.min(PASSAGE_BYTES_FOR_EACH_TOKEN * self.row_width()?),
            false => JOINED_PASSAGE_BYTES,
        };
        if self.chat.is_some() || packing.is_as_in_0_2 {
            return Ok(None);
        }
        let has_end = packing.end_token.is_some() || self.ends_texts();
        let passages = corpus.container.in_passages(has_end, passage_bytes)?;
        Ok(passages.map(|container| Corpus { container, is_running: true, ..corpus.clone() }))
    }

    /// How 0.2.0 packed, if that gave other rows.
    fn earlier_packing(&self, packing: &Packing, was_read_otherwise: bool) -> Option<Packing> {
        let were_chats_split = self.chat.is_some() && self.truncation != Some(Truncation::Refuse);
        ((was_read_otherwise || were_chats_split) && !packing.is_as_in_0_2)
            .then(|| Packing { is_as_in_0_2: true, ..packing.clone() })
    }

    /// What `pack` makes of a corpus as 0.2.0 read and packed it, if that gave other rows.
    pub(super) fn earlier_rows<M, S: IntoSource<M>>(
        &self,
        corpus: &Corpus,
        packing: &Packing,
        is_running: bool,
        pack: impl Fn(&Self, &Corpus, Packing) -> Result<S> + Send + Sync + 'static,
    ) -> Option<Earlier> {
        let as_before = corpus.as_in_0_2();
        let packing = self.earlier_packing(packing, is_running || as_before.is_some())?;
        let (encoder, corpus) = (self.clone(), as_before.unwrap_or(corpus.clone()));
        Some(Earlier::new(move || pack(&encoder, &corpus, packing.clone())))
    }

    /// Packs the texts into rows of the maximum length. No token is lost or repeated.
    ///
    /// Every text is tokenised once now, in parallel, to learn its length, and must depend on its
    /// index alone. The rows are an ordinary dataset, so they shuffle, shard and resume like any. A
    /// bad text gets a row of its own, which fails where the error policy applies.
    ///
    /// The [lines of plain files](super::TextFiles::lines) are documents only if there is an
    /// [end token](Packing::end_token), or the tokenizer adds one, and the files start without blank lines. Otherwise they are running
    /// text: each file is one document, with its newlines.
    ///
    /// # Errors
    /// If there is no maximum length or no pad token, there are pairs or labels, or a text cannot be read.
    pub fn pack(&self, texts: Texts, packing: Packing) -> Result<Packed> {
        if let Some(corpus) = texts.corpus.clone() {
            return self.pack_corpus(&corpus, Some(texts), packing);
        }
        let (encoder, own) = (self.clone(), texts.clone());
        let twin =
            |packing: Packing| Earlier::new(move || encoder.pack(own.clone(), packing.clone()));
        let earlier = self.earlier_packing(&packing, false).map(twin);
        self.pack_documents(texts, packing, earlier)
    }

    /// `texts` are those of the corpus, if they have been found already.
    pub(crate) fn pack_corpus(
        &self,
        corpus: &Corpus,
        texts: Option<Texts>,
        packing: Packing,
    ) -> Result<Packed> {
        self.row_width()?;
        let running = self.running_text(corpus, &packing)?;
        let pack = |own: &Self, corpus: &Corpus, packing| own.pack_corpus(corpus, None, packing);
        let earlier = self.earlier_rows(corpus, &packing, running.is_some(), pack);
        let texts = match texts.filter(|_| running.is_none()) {
            Some(texts) => texts,
            None => Texts::of(running.unwrap_or(corpus.clone()))?,
        };
        self.pack_documents(texts, packing, earlier)
    }

    fn pack_documents(
        &self,
        texts: Texts,
        packing: Packing,
        earlier: Option<Earlier>,
    ) -> Result<Packed> {
        let Texts { records, reading, refusal, .. } = texts;
        refusal.map_or(Ok(()), Err)?;
        let width = self.row_width()?;
        let mut info = SourceInfo { packed: true, earlier, ..records.info() };
        let mut output = self.whole_texts(&reading, &packing)?;
        output.attach(&*records, packing.cache.as_ref())?;
        info.meaning.origin = reading.keys.hash();
        output.describe(Some(&*records), &mut info);
        let documents = DocumentSource { records, output };
        let (lengths, long_documents) = documents.measure(LONG_DOCUMENT_ROWS * width)?;
        let pieces_at_most: u64 =
            lengths.iter().flatten().map(|&length| u64::from(length) / width as u64 + 2).sum();
        let mut tables = Loading::new("use a token file");
        tables.grow_to(TABLE_BYTES_FOR_EACH_PIECE * pieces_at_most)?;
        let mut order: Vec<usize> = (0..lengths.len()).collect();
        if let Some(seed) = packing.shuffle.filter(|_| !documents.output.bound.parts.is_running) {
            Rng::new(seed).shuffle(&mut order);
        }
        let good = order.iter().filter_map(|&document| Some((document, lengths[document]?)));
        let mut pieces = if packing.keeps_whole(&documents.output.bound) {
            best_fit(good, width as u32)
        } else {
            concatenate(good, width as u32)
        };
        let bad = (0..lengths.len()).filter(|&document| lengths[document].is_none());
        let next_row = pieces.last().map_or(0, |last| last.row + 1);
        pieces.extend(bad.zip(next_row..).map(|(document, row)| DocumentPiece {
            row,
            document,
            start: 0,
            len: 0,
        }));
        let starts = row_starts(&pieces).collect();
        let long_documents = Arc::new(long_documents);
        Ok(Packed { documents, width, pieces: pieces.into(), starts, long_documents, info })
    }
}

impl DocumentSource {
    /// Each document's length, unless it is bad, and the tokens of those longer than `long`.
    fn measure(&self, long: usize) -> Result<(Vec<Option<u32>>, LongDocuments)> {
        let long_documents = Arc::new(Mutex::new(LongDocuments::new()));
        let (own, kept) = (self.clone(), Arc::clone(&long_documents));
        let measure_one = move |index, task: &TaskContext<'_>| {
            let name = || own.name(index);
            task.try_sample(index, name, |cx| {
                let ids = own.all_ids(index, cx)?;
                if ids.len() > long {
                    lock(&kept).insert(index, ids)?;
                }
                Ok(ids.len() as u32)
            })
        };
        let task = Task::new("tokenising texts", self.records.len());
        let lengths = task.map(|index| self.name(index), measure_one)?;
        Ok((lengths, std::mem::replace(&mut lock(&long_documents), LongDocuments::new())))
    }

    fn name(&self, index: usize) -> String {
        self.records.name(index).unwrap_or_else(|| format!("text {index}"))
    }

    /// A document's ids with its special tokens, in the arena.
    fn all_ids<'a>(&self, index: usize, cx: &mut Context<'a>) -> Result<&'a [u32], BoxError> {
        let Self { records, output } = self;
        Tokens::with(|tokens| {
            if !output.kept_tokens(index, tokens) {
                records.read(index, cx, &mut |record, cx| output.tokens(record, tokens, cx))?;
            }
            let length = output.bound.length(tokens);
            cx.arena.claim(4 * length as u64)?;
            let ids = cx.arena().alloc_slice_fill_copy(length, 0);
            output.bound.lay_out_ids(tokens, ids, |id| id);
            Ok(&*ids)
        })
    }
}

impl Dataset for Packed {
    type Layout = DynLayout;
    type State = Opaque;

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn layout(&self) -> DynLayout {
        packed_row::layout(self.width)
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
        let mut row = PackedRow::new(out, &self.documents.output.bound)?;
        for piece in &self.pieces[self.starts[index]..self.starts[index + 1]] {
            let in_document = |cause| Error::at(self.documents.name(piece.document), cause);
            let all = match self.long_documents.ids.get(&piece.document) {
                Some(kept) => kept,
                None => self.documents.all_ids(piece.document, cx).map_err(in_document)?,
            };
            let tokens = all
                .get(piece.start as usize..(piece.start + piece.len) as usize)
                .filter(|tokens| !tokens.is_empty());
            let tokens = tokens.ok_or_else(|| {
                in_document(Error::config("the text has changed since it was packed").into())
            })?;
            row.push(tokens.iter().copied());
        }
        row.finish();
        Ok(())
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.info.clone();
        let pieces =
            self.pieces.iter().map(|piece| (piece.document as u64) << 24 ^ u64::from(piece.len));
        info.fingerprint = fingerprint(pieces.chain([info.fingerprint]));
        info.held_bytes += self.long_documents.bytes
            + (size_of_val(&*self.pieces) + size_of_val(&*self.starts)) as u64;
        info
    }
}

debug_by_name!(Packed);
