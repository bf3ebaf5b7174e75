//! Cuts a CSV file into runs of whole records, and splits those into columns.

use std::io::{self, Read};

use super::dialect::{Dialect, count_lines, parser, record_start};
use crate::storage::{File, Sequential};
use crate::table::cells::{Cells, Piece, Storage};
use crate::{BoxError, ReadContext, Stage};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
/// The text of one block, and of one thread's share of it.
pub(super) const TEXT_BYTES: usize = 4 << 20;
const PIECE_BYTES: usize = 128 << 10;

pub(super) struct CsvReader {
    input: Sequential,
    dialect: Dialect,
    columns: Vec<usize>,
    /// Read but not yet parsed. It starts at a record.
    text: Vec<u8>,
    /// The lines and the rows before it. The lines are unknown after a seek.
    lines: Option<u64>,
    rows: u64,
}

impl CsvReader {
    pub fn open(
        file: &File,
        columns: Vec<usize>,
        dialect: Dialect,
        offset: Option<u64>,
        rows: u64,
    ) -> Result<Self, BoxError> {
        let mut input = Sequential::open_text(file, offset)?;
        let (header_bytes, header_lines) = if offset.is_none() { dialect.start } else { (0, 0) };
        io::copy(&mut (&mut input).take(header_bytes as u64), &mut io::sink())?;
        Ok(Self {
            input,
            dialect,
            columns,
            text: Vec::new(),
            lines: offset.is_none().then_some(header_lines),
            rows,
        })
    }

    pub fn offset(&self) -> Option<u64> {
        self.input.offset().map(|offset| offset - self.text.len() as u64)
    }

    pub fn read(&mut self, pieces: &mut Vec<Piece>, cx: &ReadContext<'_>) -> Result<(), BoxError> {
        let mut wanted = TEXT_BYTES;
        loop {
            cx.stage(Stage::Read);
            let missing = wanted.saturating_sub(self.text.len());
            let has_ended =
                (&mut self.input).take(missing as u64).read_to_end(&mut self.text)? < missing;
            let (ends, is_in_quotes) = cut(&self.text, self.dialect.separator, has_ended);
            if ends.is_empty() {
                let place = self
                    .lines
                    .map_or(format!("row {}", self.rows), |lines| format!("line {}", lines + 1));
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
                return Ok(());
            }
        }
    }

    fn parse(
        &mut self,
        ends: &[usize],
        pieces: &mut Vec<Piece>,
        cx: &ReadContext<'_>,
    ) -> Result<u64, BoxError> {
        pieces.resize_with(ends.len(), Piece::default);
        let (mut tasks, mut start) = (Vec::new(), 0);
        for (piece, &end) in pieces.iter_mut().zip(ends) {
            let text = &self.text[std::mem::replace(&mut start, end)..end];
            tasks.push((piece, text, self.lines));
            self.lines = self.lines.map(|lines| lines + count_lines(text, self.dialect.newline));
        }
        let (dialect, columns) = (&self.dialect, &self.columns);
        cx.for_each(tasks, |(piece, text, lines)| split(text, lines, dialect, columns, piece))?;
        self.text.drain(..start);
        let before = self.rows;
        for piece in pieces {
            piece.first_row = self.rows;
            self.rows += piece.rows as u64;
        }
        Ok(self.rows - before)
    }
}

/// Where runs of whole records end, and whether the text ends inside quotes.
fn cut(text: &[u8], separator: u8, has_ended: bool) -> (Vec<usize>, bool) {
    let (mut ends, mut at, mut last_end) = (Vec::new(), 0, 0);
    let is_newline = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let is_in_quotes = loop {
        // As in the parser, a quote is special only at the start of a field.
        let opens = |&quote: &usize| {
            quote == 0 || text[quote - 1] == separator || is_newline(&text[quote - 1])
        };
        let quote = memchr::memchr_iter(b'"', &text[at..]).map(|found| at + found).find(opens);
        let unquoted = &text[..quote.unwrap_or(text.len())];
        while let from = at.max(ends.last().unwrap_or(&0) + PIECE_BYTES)
            && let Some(found) =
                unquoted.get(from..).and_then(|rest| rest.iter().position(is_newline))
        {
            ends.push(from + found + 1);
        }
        last_end =
            unquoted[at..].iter().rposition(is_newline).map_or(last_end, |found| at + found + 1);
        let Some(quote) = quote else { break false };
        let mut quotes =
            memchr::memchr_iter(b'"', &text[quote + 1..]).map(|found| quote + 1 + found);
        // Two quotes in a row are one, escaped.
        let closing = loop {
            match quotes.next() {
                Some(found) if text.get(found + 1) == Some(&b'"') => drop(quotes.next()),
                other => break other,
            }
        };
        let Some(closing) = closing else { break true };
        at = closing + 1;
    };
    let end = if has_ended && !is_in_quotes { text.len() } else { last_end };
    ends.extend(Some(end).filter(|&end| end > *ends.last().unwrap_or(&0)));
    (ends, is_in_quotes)
}

fn split(
    text: &[u8],
    mut lines: Option<u64>,
    dialect: &Dialect,
    columns: &[usize],
    piece: &mut Piece,
) -> Result<(), BoxError> {
    piece.columns.resize_with(columns.len(), Cells::default);
    piece.columns.iter_mut().for_each(|cells| cells.reset(Storage::Written(dialect.decimal_mark)));
    piece.lines.clear();
    piece.broken.clear();
    piece.rows = 0;
    let (mut parser, mut record, mut counted) =
        (parser(dialect.separator, text), csv::ByteRecord::new(), 0);
    let named = dialect
        .columns
        .iter()
        .rposition(|column| !column.name.is_empty())
        .map_or(0, |last| last + 1);
    while parser.read_byte_record(&mut record)? {
        if record.as_slice().trim_ascii().is_empty() {
            continue;
        }
        let start = record_start(&record, text);
        lines = lines.map(|lines| {
            lines
                + count_lines(&text[std::mem::replace(&mut counted, start)..start], dialect.newline)
        });
        piece.lines.extend(lines.map(|before| before + 1));
        let has_extra = (dialect.columns.len()..record.len())
            .any(|extra| !record[extra].trim_ascii().is_empty());
        if record.len() < named || has_extra {
            piece.broken.push((
                piece.rows,
                format!("it has {} fields, but the header has {named}", record.len()),
            ));
        } else if record.as_slice().len() > dialect.max_record_bytes {
            piece.broken.push((
                piece.rows,
                format!(
                    "the record is longer than the limit of {} bytes",
                    dialect.max_record_bytes
                ),
            ));
        }
        for (cells, &column) in piece.columns.iter_mut().zip(columns) {
            cells.strings.push(record.get(column).unwrap_or_default());
        }
        piece.rows += 1;
    }
    Ok(())
}
