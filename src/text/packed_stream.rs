//! Packs a stream of documents as it is read. Each block is packed by itself, so a checkpoint is still
//! just a place in the files.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use super::bound::BoundEncoder;
use super::corpus::Corpus;
use super::packed_row::{self, PackedRow};
use super::packing::{DocumentPiece, best_fit, concatenate, row_starts, vary};
use super::token_runs::{TOKEN_BYTES, TokenRuns};
use super::tokens::Tokens;
use super::{Encoder, Packing};
use crate::batch::{Buffer, Schema};
use crate::context::for_each_sample;
use crate::error::catch;
use crate::memory::Reservation;
use crate::order::fingerprint;
use crate::record::{RecordStream, Sink};
use crate::source::{AnyState, Block, Hints, Opaque, Rewrapped, Sliceable, Slicing};
use crate::{
    Ahead, BoxError, Context, DynLayout, Error, ErrorKind, Field, FieldsMut, Open, ReadContext,
    Result, Rng, Stage, Stream, StreamInfo,
};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
/// A block has about this many rows, of which only the last few can be left half empty.
const BLOCK_ROWS: usize = 256;
/// Very long rows are fewer: as many as have this many tokens, and at least [`LEAST_ROWS`].
const BLOCK_TOKENS: usize = 1 << 20;
const LEAST_ROWS: usize = 64;
const WINDOW_BYTES: u64 = 16 << 20;
/// Small files are packed together, as long as this many partitions remain for the ranks.
const LEAST_PARTITIONS: u64 = 64;
/// A slice ends in a row that is not full, so it is this long for each token of a row at least.
const SLICE_BYTES_FOR_EACH_TOKEN: u64 = 1 << 10;

/// The texts of a read are cut into this many shares, which threads tokenise side by side.
const SHARES: usize = 8;
/// A position with this bit counts texts from the start, for a file that cannot be opened in its middle.
const COUNTS_TEXTS: u64 = 1 << 63;
/// The position of a partition that has been read to its end.
const ENDED: u64 = u64::MAX;
/// What a stored error takes.
const FAULT_BYTES: u64 = 512;

thread_local! {
    /// Filling a row of the documents' stream writes no field, and adds the document's tokens to this.
    static GATHERED: RefCell<TokenizedDocuments> = RefCell::default();
}

impl Encoder {
    /// Packs the documents of a corpus as they are read.
    pub(crate) fn pack_as_read(&self, corpus: &Corpus, packing: Packing) -> Result<PackedStream> {
        let running = self.running_text(corpus, &packing)?;
        let earlier = self.earlier_rows(corpus, &packing, running.is_some(), Self::pack_as_read);
        let corpus = running.as_ref().unwrap_or(corpus);
        let reading = corpus.reading();
        let output = self.whole_texts(&reading, &packing)?;
        let (bound, origin) = (output.bound.clone(), reading.keys.hash());
        let sink = Sink {
            layout: DynLayout::new([]),
            fill: Box::new(move |record, _, cx| {
                Tokens::with(|tokens| {
                    output.tokens(record, tokens, cx)?;
                    GATHERED.with_borrow_mut(|documents| documents.push(&output.bound, tokens))
                })
            }),
            describe: Box::new(move |info| (info.earlier, info.meaning.origin) = (earlier, origin)),
        };
        let RecordStream { source, partition_bytes, hash_of_columns } =
            corpus.container.stream(&reading.keys, sink)?;
        let (documents, width) = (Rewrapped::of(&source), self.row_width()?);
        let sizes = partition_bytes.unwrap_or_else(|| corpus.container.files().sizes());
        let groups = groups(&sizes, width);
        Ok(PackedStream { documents, hash_of_columns, groups, bound, width, packing })
    }
}

/// Which of the documents' partitions, of about these sizes, are packed together.
fn groups(sizes: &[u64], width: usize) -> Vec<Range<usize>> {
    let total = sizes.iter().copied().fold(0, u64::saturating_add);
    let enough = ((LEAST_ROWS * width * TOKEN_BYTES) as u64).min(total / LEAST_PARTITIONS);
    let (mut groups, mut first, mut bytes) = (Vec::new(), 0, 0u64);
    for (partition, &size) in sizes.iter().enumerate() {
        bytes = bytes.saturating_add(size);
        if bytes >= enough
            || sizes.len() as u64 <= LEAST_PARTITIONS
            || sizes.get(partition + 1).is_none_or(|&next| next >= enough)
        {
            groups.push(first..partition + 1);
            (first, bytes) = (partition + 1, 0);
        }
    }
    groups
}

pub(crate) struct PackedStream {
    documents: Rewrapped,
    hash_of_columns: u64,
    /// For each partition, those of the documents.
    groups: Vec<Range<usize>>,
    bound: BoundEncoder,
    width: usize,
    packing: Packing,
}

/// The files of a packed stream, in their groups. A file can be sliced only if it is alone in its group.
struct Grouped {
    files: Arc<dyn Sliceable>,
    groups: Vec<Range<usize>>,
}

impl Sliceable for Grouped {
    fn lengths(&self, least_bytes: u64) -> Vec<(u64, bool)> {
        let lengths = self.files.lengths(least_bytes);
        let of_group = |group: &Range<usize>| match &lengths[group.clone()] {
            [only] => *only,
            several => (several.iter().map(|&(bytes, _)| bytes).sum(), false),
        };
        self.groups.iter().map(of_group).collect()
    }

    fn fetch_ahead(&self, partition: usize, bytes: Range<u64>) -> Ahead {
        self.files.fetch_ahead(self.groups[partition].start, bytes)
    }
}

/// The tokens of some documents, one after another.
#[derive(Default)]
struct TokenizedDocuments {
    tokens: TokenRuns,
    lengths: Vec<u32>,
    /// Each bad document becomes a row of its own, which fails where the error policy applies.
    faults: Vec<Error>,
}

impl TokenizedDocuments {
    fn push(&mut self, bound: &BoundEncoder, tokens: &Tokens) -> Result<(), BoxError> {
        let ids = self.tokens.add(bound.length(tokens))?;
        bound.lay_out_ids(tokens, ids, u32::to_ne_bytes);
        self.lengths.push(ids.len() as u32);
        Ok(())
    }
}

#[derive(Default)]
pub struct PackedBlock {
    documents: TokenizedDocuments,
    /// Each piece's tokens, row after row, and where each row's pieces start.
    pieces: Vec<Range<usize>>,
    starts: Vec<usize>,
    reservation: Reservation,
}

pub struct PackedReader {
    /// The documents' partitions that are left. The first may be open.
    partitions: Range<usize>,
    open: Option<AnyState>,
    /// Where to open the first, if not at its start.
    position: Option<u64>,
    slice: Option<Range<u64>>,
    epoch: u64,
    /// The texts that have been read, unless a position has left that unknown, and how many to pass over.
    texts: Option<u64>,
    texts_done: u64,
    rows: u64,
    key: Option<u64>,
    is_one_partition: bool,
}

impl PackedStream {
    fn block_rows(&self) -> usize {
        (BLOCK_TOKENS / self.width).clamp(LEAST_ROWS, BLOCK_ROWS)
    }

    /// Cuts documents of these lengths into rows. How many does not depend on the generator.
    fn pack(&self, lengths: &[u32], mut rng: Option<Rng>) -> Vec<DocumentPiece> {
        let (mut documents, width): (Vec<_>, _) =
            (lengths.iter().copied().enumerate().collect(), self.width as u32);
        if !self.packing.keeps_whole(&self.bound) {
            rng.iter_mut()
                .filter(|_| !self.bound.parts.is_running)
                .for_each(|rng| rng.shuffle(&mut documents));
            return concatenate(documents.into_iter(), width);
        }
        let mut pieces = best_fit(documents.into_iter(), width);
        rng.iter_mut().for_each(|rng| vary(&mut pieces, width, rng));
        pieces
    }

    /// Reads the next texts into `block`, and returns their number; 0 is the end.
    fn read_texts(
        &self,
        reader: &mut PackedReader,
        block: &mut Option<Block>,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        while !reader.partitions.is_empty() {
            cx.interrupt.check()?;
            cx.stage(Stage::Read);
            let open = match &mut reader.open {
                Some(open) => open,
                closed => {
                    let (position, epoch) = (reader.position.take(), reader.epoch);
                    let request = Open {
                        position,
                        epoch,
                        knows_rows_before: false,
                        slice: reader.slice.clone(),
                        ..Open::start(reader.partitions.start)
                    };
                    closed.insert(self.documents.open(request)?)
                }
            };
            let is_done = reader.texts.is_some_and(|texts| texts < reader.texts_done);
            let skipped = is_done.then(|| self.documents.skip(open, u64::MAX)).flatten();
            let count = skipped.map_or_else(|| self.documents.read(open, block, cx), Ok)?;
            reader.texts = reader.texts.map(|texts| texts + count as u64);
            if count == 0 {
                reader.open = None;
                reader.partitions.start += 1;
            } else if !is_done {
                return Ok(count);
            }
        }
        Ok(0)
    }

    fn tokenize_share(
        &self,
        block: &Option<Block>,
        rows: Range<usize>,
        share: &mut TokenizedDocuments,
    ) -> Result<(), BoxError> {
        let schema = Arc::new(Schema::new(vec![Field::<u8, _>::new("unused", []).into()], 1)?);
        let (mut no_row, mut state) = (Buffer::new(&schema, None)?, self.documents.state()?);
        // A tokenizer that waits for rayon may have this thread begin another share meanwhile.
        let outer = GATHERED.take();
        let outcome = for_each_sample(rows, |row, cx| {
            let tokenized = catch(|| {
                self.documents.fill(block, row, FieldsMut(no_row.region()), &mut state, cx)
            });
            match tokenized.map_err(|cause| Error::at("packing", cause)) {
                Err(error) if error.kind() == ErrorKind::Data => {
                    GATHERED.with_borrow_mut(|own| own.faults.push(error))
                }
                other => other?,
            }
            Ok(())
        });
        *share = GATHERED.replace(outer);
        outcome
    }

    /// Tokenises texts until they fill a block's rows, or end.
    fn gather(
        &self,
        reader: &mut PackedReader,
        all: &mut TokenizedDocuments,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        let wanted = self.block_rows() * self.width * TOKEN_BYTES;
        let mut texts = None;
        while all.tokens.bytes() + all.faults.len() * self.width * TOKEN_BYTES < wanted {
            let count = self
                .read_texts(reader, &mut texts, cx)
                .map_err(|cause| self.in_group(reader, cause))?;
            if count == 0 {
                break;
            }
            let (mut shares, rows) =
                (<[TokenizedDocuments; SHARES]>::default(), count.div_ceil(SHARES));
            cx.stage(Stage::Transform);
            cx.for_each(shares.iter_mut().zip((0..count).step_by(rows)), |(share, first)| {
                self.tokenize_share(&texts, first..count.min(first + rows), share)
            })
            .map_err(|cause| self.in_group(reader, cause))?;
            let added: usize = shares.iter().map(|share| share.tokens.bytes()).sum();
            all.tokens.reserve(added.max(wanted.saturating_sub(all.tokens.bytes())))?;
            for share in shares {
                all.tokens.append(share.tokens)?;
                all.lengths.extend(share.lengths);
                all.faults.extend(share.faults.into_iter().map(|own| self.in_group(reader, own)));
            }
        }
        Ok(all.tokens.close()?)
    }

    /// Names the file that is being read, if the partition has several.
    fn in_group<E: From<Error> + Into<BoxError>>(&self, reader: &PackedReader, cause: E) -> E {
        let name = self.documents.describe(reader.partitions.start);
        match name.filter(|_| !reader.is_one_partition) {
            Some(name) => Error::at(name, cause).into(),
            None => cause,
        }
    }
}

impl Stream for PackedStream {
    type Layout = DynLayout;
    type Reader = PackedReader;
    type Block = PackedBlock;
    type State = Opaque;

    fn layout(&self) -> DynLayout {
        packed_row::layout(self.width)
    }

    fn partitions(&self) -> usize {
        self.groups.len()
    }

    fn open(&self, request: Open<Self::Reader>) -> Result<Self::Reader, BoxError> {
        let group = self.groups[request.partition].clone();
        let position = request.position.filter(|position| position & COUNTS_TEXTS == 0);
        let seed = self.packing.shuffle.or(request.shuffle_seed);
        Ok(PackedReader {
            is_one_partition: group.len() == 1,
            partitions: if request.position == Some(ENDED) { group.end..group.end } else { group },
            open: None,
            position,
            epoch: request.epoch,
            texts: position.is_none().then_some(0),
            texts_done: request.position.map_or(0, |position| position & !COUNTS_TEXTS),
            rows: request.rows_before,
            key: seed.map(|seed| {
                let start = request.slice.as_ref().map(|bytes| bytes.start);
                fingerprint(
                    [seed, request.epoch, request.partition as u64].into_iter().chain(start),
                )
            }),
            slice: request.slice,
        })
    }

    fn read(
        &self,
        reader: &mut Self::Reader,
        block: &mut PackedBlock,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        *block = PackedBlock::default();
        self.gather(reader, &mut block.documents, cx)?;
        let TokenizedDocuments { lengths, faults, .. } = &mut block.documents;
        let pieces =
            self.pack(lengths, reader.key.map(|key| Rng::new(fingerprint([key, reader.rows]))));
        let mut total = 0;
        let firsts: Vec<_> = std::mem::take(lengths)
            .into_iter()
            .map(|length| {
                total += length as usize;
                total - length as usize
            })
            .collect();
        let tokens_of = |piece: &DocumentPiece| {
            let start = firsts[piece.document] + piece.start as usize;
            start..start + piece.len as usize
        };
        block.pieces = pieces.iter().map(tokens_of).collect();
        block.starts = row_starts(&pieces).collect();
        let lists = size_of_val(&*block.pieces) + size_of_val(&*block.starts);
        block.reservation.resize(lists as u64 + FAULT_BYTES * faults.len() as u64)?;
        let rows = block.starts.len() - 1 + faults.len();
        reader.rows += rows as u64;
        Ok(rows)
    }

    fn position(&self, reader: &Self::Reader) -> Option<u64> {
        if reader.partitions.is_empty() {
            return Some(ENDED);
        }
        let own = reader
            .open
            .as_ref()
            .filter(|_| reader.is_one_partition)
            .and_then(|open| self.documents.position(open));
        own.filter(|position| position & COUNTS_TEXTS == 0)
            .or(reader.texts.map(|texts| texts | COUNTS_TEXTS))
    }

    fn block_bytes(&self, block: &PackedBlock) -> Option<u64> {
        let TokenizedDocuments { tokens, faults, .. } = &block.documents;
        Some((tokens.bytes() + 16 * block.pieces.len()) as u64 + FAULT_BYTES * faults.len() as u64)
    }

    fn reads_in_parallel(&self) -> bool {
        true
    }

    fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead {
        self.groups[partitions]
            .iter()
            .map(|group| self.documents.fetch_ahead(group.clone()))
            .collect()
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        block: &PackedBlock,
        row: usize,
        out: FieldsMut<'_>,
        _: &mut Opaque,
        _: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let Some(&[first, end]) = block.starts.get(row..row + 2) else {
            return Err(block.documents.faults[row + 1 - block.starts.len()].clone().into());
        };
        let (mut row, tokens) = (PackedRow::new(out, &self.bound)?, &block.documents.tokens);
        for piece in &block.pieces[first..end] {
            row.push(tokens.get(piece.clone()).iter().map(|&bytes| u32::from_ne_bytes(bytes)));
        }
        row.finish();
        Ok(())
    }

    fn describe(&self, partition: usize) -> Option<String> {
        let group = &self.groups[partition];
        let first = self.documents.describe(group.start)?;
        Some(if group.len() > 1 {
            format!("{first} and the {} after it", group.len() - 1)
        } else {
            first
        })
    }

    fn info(&self) -> StreamInfo {
        let (own, Self { bound, width, packing, .. }) = (self.documents.info(), self);
        let (block_rows, row_bytes) = (self.block_rows(), (width * TOKEN_BYTES) as u64);
        let read_bytes = own.hints.largest_block_bytes.unwrap_or(own.block_bytes);
        let block_bytes = block_rows as u64 * row_bytes;
        let slicing = own.hints.slicing.clone().map(|Slicing { files, slice_bytes, .. }| Slicing {
            files: Arc::new(Grouped { files, groups: self.groups.clone() }),
            slice_bytes: slice_bytes.max(SLICE_BYTES_FOR_EACH_TOKEN * *width as u64),
            rows: None,
        });
        let mut info = StreamInfo {
            block_rows,
            block_bytes,
            shuffle_window: (WINDOW_BYTES / row_bytes).max(LEAST_ROWS as u64) as usize,
            hints: Hints {
                window_bytes: Some(WINDOW_BYTES),
                charges_itself: true,
                slicing,
                largest_block_bytes: Some(block_bytes + read_bytes),
                bytes_for_each_read: 2 * read_bytes + own.hints.bytes_for_each_read,
                // A token takes about as many bytes as its text, of which a record may have other keys.
                least_total_bytes: own.hints.least_total_bytes / 4,
                least_for_a_read: if own.hints.sizes_are_known { 3 * read_bytes } else { 0 },
                ..Hints::default()
            },
            ..own
        };
        // Whatever changes the lengths of documents changes what a row is.
        let cuts = self
            .groups
            .iter()
            .map(|group| self.documents.partition_len(group.start).unwrap_or(group.start as u64));
        let how = [
            *width as u64,
            packing.keeps_whole(bound).into(),
            packing.shuffle.map_or(0, |seed| !seed),
            bound.fingerprint(),
        ];
        info.source.fingerprint =
            fingerprint(cuts.chain(how).chain([info.source.fingerprint ^ self.hash_of_columns]));
        info.source.packed = true;
        bound.add_to(&mut info.source);
        info
    }
}
