//! Cuts a CSV file into runs of whole records, for the threads to split.

use std::io::{self, BufRead, Read};

use super::dialect::Dialect;
use super::split::{EmptyRow, Lines, split};
use super::syntax::{Syntax, is_newline};
use crate::memory::ByteBuffer;
use crate::message::option_as;
use crate::storage::{File, Sequential};
use crate::table::piece::{Piece, RowLocation};
use crate::table::scan::ChosenColumn;
use crate::{BoxError, Error, ReadContext, Stage};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
/// The text of one block.
pub(super) const TEXT_BYTES: usize = 4 << 20;

/// One thread's share of that. Each share has cells for every column, so a wide table's is larger.
const PIECE_BYTES: usize = 128 << 10;
const PIECE_BYTES_FOR_EACH_COLUMN: usize = 256;

enum ByteSource {
    /// A local file of UTF-8, which all threads can read from this offset on.
    Plain(File, u64),
    Other(Sequential),
}

pub(super) struct CsvReader {
    input: ByteSource,
    dialect: Dialect,
    columns: Vec<ChosenColumn>,
    /// What was read but not yet parsed. It starts at a record, and is small between blocks.
    unparsed: ByteBuffer,
    /// The lines and the rows before it. The lines are unknown after a seek.
    lines: Option<u64>,
    rows: u64,
    /// The byte from which the rows count, if those before it are unknown.
    pub counted_from: Option<u64>,
    /// Whether it matters if a line of nothing but separators is a row, and the user has not said.
    pub refuses_empty_rows: bool,
    /// The rows before the first such line, and its place. At the end of a file it is only a blank row.
    first_empty_row: Option<(u64, RowLocation)>,
}

impl CsvReader {
    pub fn open(
        file: &File,
        columns: Vec<ChosenColumn>,
        dialect: Dialect,
        offset: Option<u64>,
        rows: u64,
    ) -> Result<Self, BoxError> {
        let mut input = Sequential::open_text(file, offset)?;
        let (header_bytes, header_lines) = if offset.is_none() { dialect.start } else { (0, 0) };
        io::copy(&mut (&mut input).take(header_bytes as u64), &mut io::sink())?;
        let plain = input.offset().filter(|_| !file.is_remote());
        Ok(Self {
            input: plain
                .map_or(ByteSource::Other(input), |offset| ByteSource::Plain(file.clone(), offset)),
            dialect,
            columns,
            unparsed: ByteBuffer::default(),
            lines: offset.is_none().then_some(header_lines),
            rows,
            counted_from: None,
            refuses_empty_rows: false,
            first_empty_row: None,
        })
    }

    pub fn offset(&self) -> Option<u64> {
        let read = match &self.input {
            ByteSource::Plain(_, offset) => *offset,
            ByteSource::Other(input) => input.offset()?,
        };
        Some(read - self.unparsed.len() as u64)
    }

    pub fn read(&mut self, pieces: &mut Vec<Piece>, cx: &ReadContext<'_>) -> Result<(), BoxError> {
        let mut wanted = TEXT_BYTES;
        loop {
            cx.stage(Stage::Read);
            let has_ended = !self.read_up_to(wanted, cx)?;
            let piece_bytes = PIECE_BYTES.max(PIECE_BYTES_FOR_EACH_COLUMN * self.columns.len());
            let (ends, is_in_quotes) =
                cut(&self.unparsed, self.dialect.syntax, piece_bytes, has_ended);
            if ends.is_empty() {
                let place =
                    self.lines.map_or(RowLocation::Row(self.rows, self.counted_from), |lines| {
                        RowLocation::Line(lines + 1)
                    });
                let limit = self.dialect.max_record_bytes;
                match (has_ended, is_in_quotes) {
                    (true, false) => return Ok(()),
                    (true, true) => return Err(format!("{place}: a quote is never closed").into()),
                    _ if wanted > limit => return Err(format!("{place}: the record is longer than the limit of {limit} bytes, or a quote is never closed").into()),
                    _ => wanted *= 2,
                }
                continue;
            }
            cx.stage(Stage::Decode);
            if self.parse(&ends, pieces, cx)? > 0 {
                pieces.iter_mut().for_each(|piece| piece.counted_from = self.counted_from);
                return Ok(());
            }
        }
    }

    /// Reads until there are `wanted` unparsed bytes. False if the file ends first.
    fn read_up_to(&mut self, wanted: usize, cx: &ReadContext<'_>) -> Result<bool, BoxError> {
        let start = self.unparsed.len();
        let text = &mut self.unparsed;
        let missing = wanted.saturating_sub(start) as u64;
        match &mut self.input {
            ByteSource::Plain(file, offset) => {
                let missing = missing.min(file.len().saturating_sub(*offset));
                text.set_len(start + missing as usize)?;
                cx.for_each(
                    text[start..].chunks_mut(PIECE_BYTES).enumerate(),
                    |(number, part)| {
                        Ok(file.read_exact_at(part, *offset + (number * PIECE_BYTES) as u64)?)
                    },
                )?;
                *offset += missing;
            }
            ByteSource::Other(input) => {
                while text.len() < wanted
                    && let available @ [_, ..] = input.fill_buf()?
                {
                    text.reserve(wanted - text.len())?;
                    let count = available.len().min(wanted - text.len());
                    text.extend_from_slice(&available[..count])?;
                    input.consume(count);
                }
            }
        }
        Ok(text.len() >= wanted)
    }

    fn parse(
        &mut self,
        ends: &[usize],
        pieces: &mut Vec<Piece>,
        cx: &ReadContext<'_>,
    ) -> Result<u64, BoxError> {
        // Those that a small file leaves empty are kept for the next large one.
        pieces.resize_with(ends.len().max(pieces.len()), Piece::default);
        let (mut line_counts, mut end) = (vec![Lines::default(); ends.len()], 0);
        let texts =
            ends.iter().map(|&next| &self.unparsed[std::mem::replace(&mut end, next)..next]);
        let (dialect, columns) = (&self.dialect, &self.columns);
        cx.for_each(texts.zip(&mut *pieces).zip(&mut line_counts), |((text, piece), lines)| {
            *lines = split(text, dialect, columns, piece);
            Ok(piece.settle()?)
        })?;
        // The large buffer goes back, for whichever file is read next.
        let mut rest = ByteBuffer::default();
        rest.extend_from_slice(&self.unparsed[end..])?;
        self.unparsed = rest;
        let before = self.rows;
        for (piece, Lines { count, first_skipped }) in pieces.iter_mut().zip(line_counts) {
            self.first_empty_row =
                self.first_empty_row.or(first_skipped.map(|own| self.place_of(own)));
            match self.lines {
                Some(lines) => piece.lines.iter_mut().for_each(|line| *line += lines),
                None => piece.lines.clear(),
            }
            piece.first_row = self.rows;
            self.lines = self.lines.map(|lines| lines + count);
            self.rows += piece.rows as u64;
        }
        self.refuse_empty_row_between_others()?;
        Ok(self.rows - before)
    }

    fn place_of(&self, EmptyRow { rows_before, line }: EmptyRow) -> (u64, RowLocation) {
        let row = self.rows + rows_before;
        let by_row = RowLocation::Row(row, self.counted_from);
        (row, self.lines.map_or(by_row, |lines| RowLocation::Line(lines + line)))
    }

    fn refuse_empty_row_between_others(&self) -> crate::Result<()> {
        match self.first_empty_row {
            Some((rows_before, place)) if self.refuses_empty_rows && self.rows > rows_before => {
                Err(Error::config(format_args!(
                    "{place} has nothing but separators; give {} if such a line is a row of nulls, or {} if it is \
                     only a blank row",
                    option_as("keep_empty_rows", true),
                    option_as("keep_empty_rows", false)
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Where runs of whole records end, and whether the text ends inside quotes.
fn cut(text: &[u8], syntax: Syntax, piece_bytes: usize, has_ended: bool) -> (Vec<usize>, bool) {
    let (mut ends, mut at, mut last_end) = (Vec::new(), 0, 0);
    let is_in_quotes = loop {
        let quotes = syntax.next_quotes(text, at);
        let unquoted = &text[..quotes.map_or(text.len(), |(opening, _)| opening)];
        while let from = at.max(ends.last().unwrap_or(&0) + piece_bytes)
            && let Some(found) =
                unquoted.get(from..).and_then(|rest| rest.iter().position(is_newline))
        {
            ends.push(from + found + 1);
        }
        last_end =
            unquoted[at..].iter().rposition(is_newline).map_or(last_end, |found| at + found + 1);
        let Some((_, closing)) = quotes else { break false };
        let Some(closing) = closing else { break true };
        at = closing + 1;
    };
    let end = if has_ended && !is_in_quotes { text.len() } else { last_end };
    ends.extend(Some(end).filter(|&end| end > *ends.last().unwrap_or(&0)));
    (ends, is_in_quotes)
}
