//! Lines that are read from the disk when they are needed.

use std::ops::ControlFlow;
use std::sync::Arc;

use bumpalo::Bump;
use once_cell::sync::OnceCell;
use xxhash_rust::xxh3::Xxh3;

use super::texts::{Stored, TextSource};
use super::{Text, TextFiles, Texts};
use crate::storage::File;
use crate::{BoxError, Context, Error, Result, SourceInfo, Stage};

const LEN_BITS: u32 = 24;
const TOO_LONG: u64 = (1 << LEN_BITS) - 1;
/// This many files stay open. Any others are opened for each line.
const OPEN_FILES: usize = 64;

struct Index {
    files: TextFiles,
    open: [OnceCell<File>; OPEN_FILES],
    /// The first sample of each file.
    firsts: Vec<usize>,
    /// Each sample's offset and length, and its line: 12 bytes.
    spans: Vec<u64>,
    numbers: Vec<u32>,
}

impl TextFiles {
    /// Finds the lines, so that they can be reached by number. Plain local files are not loaded: the
    /// index takes 12 bytes a line. Compressed, UTF-16 and remote ones are read into memory.
    ///
    /// # Errors
    /// If a file cannot be read, there is no line, or what must be loaded does not fit.
    pub fn index(&self) -> Result<Texts> {
        let mut content = Xxh3::with_seed(self.keys_fingerprint());
        let mut texts = match self.are_plain()? {
            true => self.index_in_place(&mut content)?,
            false => self.load(&mut content)?,
        };
        texts.info.fingerprint = content.digest();
        match texts.is_empty() {
            true => {
                Err(Error::data(format_args!("{}: there is no text in it", self.files.describe(0))))
            }
            false => Ok(texts),
        }
    }

    fn index_in_place(&self, content: &mut Xxh3) -> Result<Texts> {
        let (mut firsts, mut spans, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        self.for_each_line(|file, line, bytes| {
            firsts.resize(file + 1, spans.len());
            let offset = line
                .offset
                .filter(|offset| offset.leading_zeros() >= LEN_BITS)
                .ok_or("the file is over 1 TiB; stream it")?;
            spans.push(offset << LEN_BITS | line.len.map_or(TOO_LONG, |len| len as u64));
            numbers.push(
                u32::try_from(line.number.unwrap_or(0))
                    .map_err(|_| "the file has over 2^32 lines; stream it")?,
            );
            content.update(bytes);
            Ok(ControlFlow::Continue(()))
        })?;
        spans.shrink_to_fit();
        numbers.shrink_to_fit();
        let (len, held_bytes) = (spans.len(), 12 * spans.len() as u64 + self.files.held_bytes());
        let index = Index {
            files: self.clone(),
            open: std::array::from_fn(|_| OnceCell::new()),
            firsts,
            spans,
            numbers,
        };
        let info = SourceInfo { held_bytes, ..SourceInfo::default() };
        Ok(Texts { source: Arc::new(index), len, parts: self.parts(), info })
    }

    fn load(&self, content: &mut Xxh3) -> Result<Texts> {
        let (mut stored, mut arena) = (Stored::new(self.parts()), Bump::new());
        self.for_each_line(|file, line, bytes| {
            arena.reset();
            content.update(bytes);
            let place = |cause| {
                Error::at(
                    format_args!(
                        "{}, line {}",
                        self.files.describe(file),
                        line.number.unwrap_or(0)
                    ),
                    cause,
                )
            };
            stored.push(self.parse(line.len.map(|_| bytes), &arena).map_err(place));
            stored.check_size()?;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(stored.into())
    }
}

impl Index {
    fn file_of(&self, index: usize) -> usize {
        self.firsts.partition_point(|&first| first <= index) - 1
    }
}

impl TextSource for Index {
    fn get<'a>(
        &'a self,
        index: usize,
        arena: &'a Bump,
        cx: &mut Context<'_>,
    ) -> Result<Text<'a>, BoxError> {
        let (number, offset, len) =
            (self.file_of(index), self.spans[index] >> LEN_BITS, self.spans[index] & TOO_LONG);
        if len == TOO_LONG {
            return self.files.parse(None, arena);
        }
        cx.stage(Stage::Read);
        let (open, bytes) =
            (|| self.files.files.open(number), arena.alloc_slice_fill_copy(len as usize, 0));
        let read = match self.open.get(number) {
            Some(kept) => kept.get_or_try_init(open)?.read_exact_at(bytes, offset),
            None => open()?.read_exact_at(bytes, offset),
        };
        read?;
        self.files.parse(Some(bytes), arena)
    }

    fn describe(&self, index: usize) -> Option<String> {
        Some(format!(
            "{}, line {}",
            self.files.files.describe(self.file_of(index)),
            self.numbers[index]
        ))
    }
}
