//! Megatron's tokens: a flat `.bin` file, and an `.idx` file beside it that says where each document is.
//!
//! The index has a header, each sequence's length and offset, and the first sequence of each document and of
//! one after the last. A sequence is a whole document, or one of its sentences.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use crate::prepare::Progress;
use crate::record::{
    Check, Container, Key, Keys, Reach, Record, Records, Value, Values, Visit, Visitor, name_of_row,
};
use crate::storage::{Contents, Files};
use crate::{BoxError, Context, DType, Error, Result, SourceInfo};

pub(crate) const IDS: &str = "input_ids";
const MARK: &[u8] = b"MMIDIDX\0\0";
/// The mark, a version, the type of a token, and the counts of the sequences and of the documents' bounds.
const HEADER_BYTES: usize = 34;

/// The documents of some `.bin` files, which are mapped. Clones share them.
#[derive(Clone)]
pub(crate) struct Documents {
    files: Files,
    bins: Arc<[BinFile]>,
    /// The documents up to the end of each file.
    ends: Arc<[usize]>,
}

/// A `.bin` file, and the index beside it.
struct BinFile {
    tokens: Contents,
    index: Index,
}

pub(crate) struct Index {
    contents: Contents,
    pub dtype: DType,
    sequences: usize,
    documents: usize,
}

/// The file of the same stem with another extension.
pub(crate) fn beside(files: &Files, number: usize, extension: &str) -> Files {
    let (name, mut other) = (files.name(number), files.emptied());
    other.push(
        format!("{}.{extension}", name.rsplit_once('.').map_or(&*name, |(stem, _)| stem))
            .as_bytes(),
    );
    other
}

pub(crate) fn is_index(files: &Files, number: usize) -> bool {
    files.open(number).and_then(|file| file.head(MARK.len() as u64)).is_ok_and(|head| head == MARK)
}

impl Index {
    /// Reads the index beside a `.bin` file, and checks that it agrees with that file's length.
    pub fn of(files: &Files, number: usize) -> Result<Self> {
        let own = beside(files, number, "idx");
        let read = || Self::parse(Contents::of(&own.open(0)?)?);
        let index = read().map_err(|cause| Error::at(own.describe(0), cause))?;
        let len =
            files.open(number).map_err(|cause| Error::at(files.describe(number), cause))?.len();
        match index.bytes_of(0..index.sequences) {
            Some(bytes) if bytes == (0..len) => Ok(index),
            stated => {
                let stated =
                    stated.map_or("is damaged".to_owned(), |own| format!("states {}", own.end));
                Err(Error::at(
                    files.describe(number),
                    format!("it has {len} bytes, but {} {stated}", own.name(0)),
                ))
            }
        }
    }

    fn parse(contents: Contents) -> Result<Self, BoxError> {
        let header = contents
            .get(..HEADER_BYTES)
            .filter(|own| own.starts_with(MARK))
            .ok_or("it is no index of Megatron's")?;
        let dtype = match (number(header, 9), header[17]) {
            (1, 1) => DType::U8,
            (1, 3) => DType::I16,
            (1, 4) => DType::I32,
            (1, 5) => DType::I64,
            (1, 8) => DType::U16,
            (1, other) => {
                return Err(format!(
                    "its values are of the type number {other}, which holds no tokens"
                )
                .into());
            }
            (version, _) => {
                return Err(format!("it is of version {version}, but only 1 is read").into());
            }
        };
        let (sequences, bounds) = (number(header, 18), number(header, 26));
        if HEADER_BYTES as u128 + 12 * u128::from(sequences) + 8 * u128::from(bounds)
            > contents.len() as u128
        {
            return Err("it is cut off".into());
        }
        let index = Self {
            contents,
            dtype,
            sequences: sequences as usize,
            documents: bounds.saturating_sub(1) as usize,
        };
        if bounds == 0 || (index.bound(0), index.bound(index.documents)) != (0, index.sequences) {
            return Err("its documents do not cover its sequences".into());
        }
        Ok(index)
    }

    fn bound(&self, document: usize) -> usize {
        number(&self.contents, HEADER_BYTES + 12 * self.sequences + 8 * document) as usize
    }

    /// Where some sequences are in the `.bin` file. None if the index is damaged.
    fn bytes_of(&self, sequences: Range<usize>) -> Option<Range<u64>> {
        if sequences.start == sequences.end {
            return Some(0..0);
        }
        let last = sequences
            .end
            .checked_sub(1)
            .filter(|last| (sequences.start..self.sequences).contains(last))?;
        let offset = |sequence: usize| {
            number(&self.contents, HEADER_BYTES + 4 * self.sequences + 8 * sequence)
        };
        let len = u32::from_le_bytes(*self.contents[HEADER_BYTES + 4 * last..].first_chunk()?);
        Some(
            offset(sequences.start)
                ..offset(last).checked_add(u64::from(len) * self.dtype.size() as u64)?,
        )
    }
}

/// The little-endian `u64` at a byte offset, which the caller has checked to be within `bytes`.
fn number(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].first_chunk().map_or(0, |own| u64::from_le_bytes(*own))
}

impl Documents {
    pub fn open(files: Files) -> Result<Self> {
        let bin = |number| {
            let tokens = files.open(number).and_then(|file| Contents::of(&file));
            let tokens = tokens.map_err(|cause| Error::at(files.describe(number), cause))?;
            Ok(BinFile { tokens, index: Index::of(&files, number)? })
        };
        let bins: Arc<[BinFile]> = (0..files.len()).map(bin).collect::<Result<_>>()?;
        let ends = bins.iter().scan(0, |end, bin| {
            *end += bin.index.documents;
            Some(*end)
        });
        Ok(Self { ends: ends.collect(), files, bins })
    }

    fn document(&self, index: usize) -> Document<'_> {
        let bin = self.ends.partition_point(|&end| end <= index);
        Document {
            all: self,
            bin,
            number: index - bin.checked_sub(1).map_or(0, |before| self.ends[before]),
        }
    }
}

struct Document<'a> {
    all: &'a Documents,
    bin: usize,
    number: usize,
}

impl Values for Document<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        fn ids<const N: usize, T: TryInto<u32>>(
            bytes: &[u8],
            read: fn([u8; N]) -> T,
        ) -> Option<Vec<u32>> {
            bytes.as_chunks().0.iter().map(|&token| read(token).try_into().ok()).collect()
        }
        if key.name == Key::NAME {
            return Ok(name_of_row(&self.all.files.name(self.bin), self.number as u64));
        } else if key.name != IDS {
            return Err(Error::config(format_args!(
                "a document has no {:?}, only {IDS:?}",
                key.name
            ))
            .into());
        }
        let BinFile { tokens, index } = &self.all.bins[self.bin];
        let place = index.bytes_of(index.bound(self.number)..index.bound(self.number + 1));
        let bytes = place
            .and_then(|own| tokens.get(own.start as usize..own.end as usize))
            .ok_or("its place in the index is damaged")?;
        let ids = match index.dtype {
            DType::U8 => ids(bytes, u8::from_le_bytes),
            DType::U16 => ids(bytes, u16::from_le_bytes),
            DType::I16 => ids(bytes, i16::from_le_bytes),
            DType::I32 => ids(bytes, i32::from_le_bytes),
            _ => ids(bytes, i64::from_le_bytes),
        };
        Ok(Value::Words(ids.ok_or("it holds a number that is no token id")?.into()))
    }
}

impl Container for Documents {
    fn files(&self) -> &Files {
        &self.files
    }

    fn has(&self, name: &str) -> bool {
        name == IDS
    }

    fn known_keys(&self) -> Vec<String> {
        vec![IDS.to_owned()]
    }

    fn scan(&self, _: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        let mut progress = Progress::new("reading documents", self.bins.len());
        for (bin, BinFile { index, .. }) in self.bins.iter().enumerate() {
            let file = self.files.describe(bin);
            for number in 0..index.documents {
                progress.step(bin)?;
                let flow = visit(&file, Ok(Record::of(&Document { all: self, bin, number })));
                if let ControlFlow::Break(()) = flow
                    .map_err(|cause| Error::at(format_args!("{file}, document {number}"), cause))?
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn reach(&self) -> Result<Reach> {
        Ok(Reach::InPlace)
    }

    fn dataset(&self, _: &Keys, _: &Check<'_>) -> Result<Arc<dyn Records>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Records for Documents {
    fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    fn read(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<(), BoxError> {
        visit(Record { values: &self.document(index), index: Some(index) }, cx)
    }

    fn name(&self, index: usize) -> Option<String> {
        let Document { bin, number, .. } = self.document(index);
        Some(format!("{}, document {number}", self.files.describe(bin)))
    }

    fn info(&self) -> SourceInfo {
        let mut info = SourceInfo::default();
        for contents in self.bins.iter().flat_map(|bin| [&bin.tokens, &bin.index.contents]) {
            contents.count_in(0..contents.len(), &mut info);
        }
        info
    }

    fn bytes(&self) -> Option<u64> {
        Some(
            self.bins
                .iter()
                .map(|bin| (4 * bin.tokens.len() / bin.index.dtype.size()) as u64)
                .sum(),
        )
    }
}
