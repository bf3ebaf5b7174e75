//! Lines that are read from the disk when they are needed.

use std::hash::Hasher;
use std::ops::ControlFlow;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use twox_hash::XxHash3_64;

use super::LineFiles;
use crate::memory::{ArenaGauge, Arenas, Recycler};
use crate::prepare::Loading;
use crate::record::{Check, Edges, Keys, LoadedRecords, Record, Records, Visit};
use crate::storage::File;
use crate::system::fork::PerProcess;
use crate::{BoxError, Context, Error, ErrorKind, Result, SourceInfo, Stage};

const LEN_BITS: u32 = 24;
const TOO_LONG: u64 = (1 << LEN_BITS) - 1;
const LINE_BYTES: u64 = 12;
/// This many files stay open, or a quarter of what the system allows. Any others are opened for
/// each line.
const OPEN_FILES: usize = 64;
/// Lines that come to no more than this, nor to this share of the memory limit, are kept. Asking the system for
/// a short line takes longer than tokenising it.
const KEPT_BYTES: u64 = 4 << 20;
const KEPT_SHARE: u64 = 64;

struct Index {
    files: LineFiles,
    keys: Keys,
    fingerprint: u64,
    open: PerProcess<Box<[OnceCell<File>]>>,
    /// If they are few, all the lines, each at its span's offset.
    kept: Option<Box<[u8]>>,
    /// The first sample of each file.
    firsts: Vec<usize>,
    /// Each sample's offset and length, its line, and a checksum that tells if the file changes.
    spans: Vec<u64>,
    numbers: LineNumbers,
    checksums: Vec<u16>,
    /// Each sample's row in its file, if a key asks for that.
    rows: Option<LineNumbers>,
    _loading: Loading,
}

/// Line numbers in two bytes each. The higher bits seldom change, and are kept only where they do.
#[derive(Default)]
struct LineNumbers {
    low: Vec<u16>,
    /// The first sample that has these higher bits.
    high: Vec<(usize, u64)>,
}

impl LineNumbers {
    fn push(&mut self, number: u64) {
        let high = number & !u64::from(u16::MAX);
        if self.high.last().is_none_or(|&(_, last)| last != high) {
            self.high.push((self.low.len(), high));
        }
        self.low.push(number as u16);
    }

    fn get(&self, index: usize) -> u64 {
        let (_, high) = self.high[self.high.partition_point(|&(first, _)| first <= index) - 1];
        high | u64::from(self.low[index])
    }
}

impl LineFiles {
    /// Plain local files are not loaded unless they are small: the index takes 12 bytes a line. Any others are read into memory.
    pub(super) fn index(&self, keys: &Keys, check: &Check<'_>) -> Result<Arc<dyn Records>> {
        let content = XxHash3_64::with_seed(self.fingerprint_of(keys)?);
        let records: Arc<dyn Records> = match self.are_plain()? {
            true => Arc::new(self.index_in_place(keys, content)?),
            false => Arc::new(self.load(keys, check, content)?),
        };
        match (records.len(), &self.filter) {
            (0, Some(_)) => Err(Error::at(self.files.describe(0), "no line passes the filter")),
            (0, None) => Err(Error::at(self.files.describe(0), "there is no text in it")),
            _ => Ok(records),
        }
    }

    fn index_in_place(&self, keys: &Keys, mut content: XxHash3_64) -> Result<Index> {
        let (mut firsts, mut spans, mut numbers) = (Vec::new(), Vec::new(), LineNumbers::default());
        let (mut checksums, mut loading) = (Vec::new(), Loading::new("stream it"));
        let mut rows = keys.want_row_names().then(LineNumbers::default);
        let most_kept = KEPT_BYTES.min(Recycler::current().account().budget().limit() / KEPT_SHARE);
        let mut kept = (self.files.typical_total_bytes()? <= most_kept).then(Vec::new);
        self.for_each_line(|file, line, bytes| {
            loading.grow_to((LINE_BYTES + rows.as_ref().map_or(0, |_| 2)) * spans.len() as u64)?;
            rows.iter_mut().for_each(|rows| rows.push(line.row));
            firsts.resize(file + 1, spans.len());
            let offset = line
                .offset
                .filter(|offset| offset.leading_zeros() >= LEN_BITS)
                .ok_or("the file is over 1 TiB; stream it")?;
            spans.push(offset << LEN_BITS | line.len.map_or(TOO_LONG, |len| len as u64));
            numbers.push(line.number.unwrap_or(0));
            let bytes = bytes.unwrap_or_default();
            checksums.push(checksum(bytes));
            content.write(bytes);
            kept.take_if(|kept| (kept.len() + bytes.len()) as u64 > most_kept);
            kept.iter_mut().for_each(|kept| kept.extend_from_slice(bytes));
            Ok(ControlFlow::Continue(()))
        })?;
        if kept.is_some() {
            let mut offset = 0;
            for span in spans.iter_mut().filter(|span| **span & TOO_LONG != TOO_LONG) {
                *span = offset << LEN_BITS | *span & TOO_LONG;
                offset += *span & TOO_LONG;
            }
        }
        checksums.shrink_to_fit();
        spans.shrink_to_fit();
        numbers.low.shrink_to_fit();
        Ok(Index {
            files: self.clone(),
            keys: keys.clone(),
            fingerprint: content.finish(),
            open: PerProcess::new(),
            kept: kept.map(Vec::into_boxed_slice),
            firsts,
            spans,
            numbers,
            checksums,
            rows,
            _loading: loading,
        })
    }

    fn load(
        &self,
        keys: &Keys,
        check: &Check<'_>,
        mut content: XxHash3_64,
    ) -> Result<LoadedRecords> {
        let arenas =
            Arenas::new(Recycler::current().account().budget(), 1, 0, &ArenaGauge::default());
        let (mut loaded, mut arena) = (LoadedRecords::new(keys, |_| true), arenas.lend()?);
        self.for_each_line(|file, line, bytes| {
            content.write(bytes.unwrap_or_default());
            let file_and_row = keys.want_row_names().then_some((file, line.row));
            let pushed =
                self.with_values(bytes, line.edges, file_and_row, Some((&arena, keys)), |values| {
                    loaded.push(Record::of(values), check)
                });
            pushed.or_else(|cause| {
                loaded.push_fault(&self.files.describe(file), line.number, cause)
            })?;
            arena.reset()?;
            Ok(ControlFlow::Continue(()))
        })?;
        loaded.fingerprint = Some(content.finish());
        Ok(loaded)
    }
}

#[inline]
fn checksum(line: &[u8]) -> u16 {
    XxHash3_64::oneshot(line) as u16
}

impl Index {
    fn file_of(&self, index: usize) -> usize {
        self.firsts.partition_point(|&first| first <= index) - 1
    }
}

impl Records for Index {
    fn len(&self) -> usize {
        self.spans.len()
    }

    fn read(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<(), BoxError> {
        let (number, offset, len) =
            (self.file_of(index), self.spans[index] >> LEN_BITS, self.spans[index] & TOO_LONG);
        let end = self.firsts.get(number + 1).copied().unwrap_or(self.spans.len());
        let edges = match self.files.passage_bytes.is_some() {
            true => Edges { follows: index > self.firsts[number], goes_on: index + 1 < end },
            false => Edges::default(),
        };
        if self.kept.is_none() {
            cx.stage(Stage::Read);
        }
        let arena = cx.arena;
        let mut show = |bytes| {
            let record = |values: &dyn crate::record::Values| {
                visit(Record { values, index: Some(index) }, cx)
            };
            let file_and_row = self.rows.as_ref().map(|rows| (number, rows.get(index)));
            self.files.with_values(bytes, edges, file_and_row, Some((arena, &self.keys)), record)
        };
        if len == TOO_LONG {
            return show(None);
        } else if let Some(kept) = &self.kept {
            return show(Some(&kept[offset as usize..][..len as usize]));
        }
        arena.claim(len)?;
        let bytes = arena.bump().alloc_slice_fill_copy(len as usize, 0);
        let open = || self.files.files.open(number);
        let kept = self.open.get_or_init(|| {
            let count = crate::system::open_file_limit()
                .map_or(OPEN_FILES, |most| OPEN_FILES.min(most / 4));
            (0..count).map(|_| OnceCell::new()).collect()
        });
        // The system counts the users of a handle, so threads that share one slow each other.
        let copies = (kept.len() / self.firsts.len()).clamp(1, crate::system::cpus());
        let read =
            match kept.get(number * copies + rayon::current_thread_index().unwrap_or(0) % copies) {
                Some(kept) => kept.get_or_try_init(open)?.read_exact_at(bytes, offset),
                None => open()?.read_exact_at(bytes, offset),
            };
        match read {
            Ok(()) if checksum(bytes) == self.checksums[index] => show(Some(bytes)),
            Err(cause) if cause.kind() != std::io::ErrorKind::UnexpectedEof => Err(cause.into()),
            // It is no bad sample, which could be skipped.
            _ => Err(Error::new(ErrorKind::Io, "the file has changed since it was indexed").into()),
        }
    }

    fn info(&self) -> SourceInfo {
        let held_bytes = LINE_BYTES * self.spans.len() as u64
            + self.files.files.held_bytes()
            + self.kept.as_ref().map_or(0, |kept| kept.len() as u64);
        SourceInfo { fingerprint: self.fingerprint, held_bytes, ..SourceInfo::default() }
    }

    fn bytes(&self) -> Option<u64> {
        Some(self.spans.iter().map(|span| span & TOO_LONG).sum())
    }

    fn name(&self, index: usize) -> Option<String> {
        Some(format!(
            "{}, line {}",
            self.files.files.describe(self.file_of(index)),
            self.numbers.get(index)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_numbers_come_back_across_gaps_and_files() {
        let given = [1, 2, 65_535, 65_536, 65_540, 5_000_000_000, 1, 3, 70_000];
        let mut numbers = LineNumbers::default();
        given.iter().for_each(|&number| numbers.push(number));
        assert_eq!(std::array::from_fn(|index| numbers.get(index)), given);
    }
}
