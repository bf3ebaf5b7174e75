//! Splits a run of whole records into the chosen columns.

use std::ops::Range;

use super::dialect::{Dialect, count_lines, parser, record_start};
use crate::BoxError;
use crate::table::cells::{Cells, Piece, Storage};

/// One record's fields, as spans of some bytes.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u8], &'a [Range<usize>]);

impl<'a> Fields<'a> {
    fn len(self) -> usize {
        self.1.len()
    }

    /// Empty if the record is too short.
    fn get(self, number: usize) -> &'a [u8] {
        self.1.get(number).map_or(&[], |span| &self.0[span.clone()])
    }

    fn are_blank_from(self, first: usize) -> bool {
        (first..self.len()).all(|number| self.get(number).trim_ascii().is_empty())
    }
}

/// `lines` is the number of lines before the text, if that is known.
pub(super) fn split(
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
    let mut counted = 0;
    let add = |start: usize, fields: Fields<'_>| {
        if fields.are_blank_from(0) {
            return;
        }
        let before = &text[std::mem::replace(&mut counted, start)..start];
        lines = lines.map(|lines| lines + count_lines(before, dialect.newline));
        piece.lines.extend(lines.map(|before| before + 1));
        piece.broken.extend(fault(fields, dialect).map(|cause| (piece.rows, cause)));
        for (cells, &column) in piece.columns.iter_mut().zip(columns) {
            cells.strings.push(fields.get(column));
        }
        piece.rows += 1;
    };
    match memchr::memchr(b'"', text) {
        Some(_) => Ok(for_each_record(text, dialect.separator, add)?),
        None => {
            for_each_unquoted_record(text, dialect.separator, add);
            Ok(())
        }
    }
}

fn fault(fields: Fields<'_>, dialect: &Dialect) -> Option<String> {
    let (columns, limit) = (&dialect.columns, dialect.max_record_bytes);
    let named = columns.iter().rposition(|column| !column.name.is_empty()).map_or(0, |at| at + 1);
    if fields.len() < named || !fields.are_blank_from(columns.len()) {
        Some(format!("it has {} fields, but the header has {named}", fields.len()))
    } else {
        (fields.1.iter().map(Range::len).sum::<usize>() > limit)
            .then(|| format!("the record is longer than the limit of {limit} bytes"))
    }
}

/// Shows `visit` where each record starts, and its fields.
fn for_each_record(
    text: &[u8],
    separator: u8,
    mut visit: impl FnMut(usize, Fields<'_>),
) -> csv::Result<()> {
    let (mut parser, mut record, mut spans) =
        (parser(separator, text), csv::ByteRecord::new(), Vec::new());
    while parser.read_byte_record(&mut record)? {
        spans.clear();
        spans.extend((0..record.len()).filter_map(|number| record.range(number)));
        visit(record_start(&record, text), Fields(record.as_slice(), &spans));
    }
    Ok(())
}

/// The same for text without quotes, as numbers are written. Searching for the ends of fields is
/// several times faster than the parser's step for each byte.
fn for_each_unquoted_record(text: &[u8], separator: u8, mut visit: impl FnMut(usize, Fields<'_>)) {
    let (mut spans, mut record_start, mut field_start) = (Vec::new(), 0, 0);
    for end in memchr::memchr3_iter(separator, b'\n', b'\r', text).chain([text.len()]) {
        spans.push(std::mem::replace(&mut field_start, end + 1)..end);
        if text.get(end) != Some(&separator) {
            if end > record_start {
                visit(record_start, Fields(text, &spans));
            }
            spans.clear();
            record_start = field_start;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Fields, for_each_record, for_each_unquoted_record};
    use crate::Rng;

    #[test]
    fn the_shortcut_finds_the_records_that_the_parser_finds() {
        let mut rng = Rng::new(4);
        for _ in 0..2000 {
            let text: Vec<u8> =
                (0..rng.range(0..80)).map(|_| b"ab1 ,,;\n\r"[rng.range(0..9usize)]).collect();
            let (mut parsed, mut searched) = (Vec::new(), Vec::new());
            let owned = |start: usize, fields: Fields<'_>| {
                (start, (0..fields.len()).map(|n| fields.get(n).to_vec()).collect::<Vec<_>>())
            };
            for_each_record(&text, b',', |start, fields| parsed.push(owned(start, fields)))
                .unwrap();
            for_each_unquoted_record(&text, b',', |start, fields| {
                searched.push(owned(start, fields))
            });
            assert_eq!(searched, parsed, "{:?}", String::from_utf8_lossy(&text));
        }
    }
}
