//! Finds where a record starts, in text from the middle of a CSV file.
//!
//! A line may also start within a quoted field. From there, the field's closing quote looks stray, or the
//! lines have the wrong number of fields. Should a wrong start pass all the same, the slice before it ends
//! within quotes, which is an error.

use super::dialect::Dialect;
use super::syntax::{Syntax, is_newline};

// Shuffled orders and stored checkpoints depend on these numbers, so they may never change.
const LINES_TRIED: usize = 1024;
const CHECKED_RECORDS: usize = 8;
const CHECKED_QUOTED_FIELDS: usize = 8;

pub(super) fn record_start(text: &[u8], dialect: &Dialect) -> Option<usize> {
    // The last line may be cut off.
    let text = &text[..=text.iter().rposition(is_newline)?];
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).map(|end| end + 1);
    let mut starts =
        ends.filter(|&at| text.get(at).is_some_and(|byte| !is_newline(byte))).take(LINES_TRIED);
    if !dialect.syntax.has_quoting {
        return starts.next();
    }
    let fits = |&at: &usize| has_whole_records(&text[at..], dialect);
    let is_sound = |at: &usize| has_sound_quotes(&text[*at..], dialect.syntax) && fits(at);
    // Some files have quotes in fields that are not quoted, as in `5" nail`.
    starts
        .clone()
        .find(is_sound)
        .or_else(|| starts.find(|at| dialect.columns.len() > 1 && fits(at)))
}

/// Whether each of the first quotes opens or closes a field.
fn has_sound_quotes(text: &[u8], syntax: Syntax) -> bool {
    let mut checked = 0;
    for (number, quoted) in syntax.quoted_fields(text).enumerate() {
        if text[checked..quoted.span.start].contains(&b'"') {
            return false;
        } else if quoted.span.end == text.len() || number == CHECKED_QUOTED_FIELDS {
            return number > 0;
        } else if quoted.is_stray {
            return false;
        }
        checked = quoted.span.end;
    }
    !text[checked..].contains(&b'"')
}

/// Whether the first records are as wide as the header.
fn has_whole_records(text: &[u8], dialect: &Dialect) -> bool {
    // Parsing is slow, so it ends with the lines that those records can take.
    let mut end = 0;
    for _ in 0..CHECKED_RECORDS {
        end = record_end(text, end, dialect.syntax).unwrap_or(end);
    }
    let mut all_fit = end > 0;
    dialect.syntax.for_each_record(&text[..end], |record| {
        all_fit &= record.len() >= dialect.named && record.is_blank_from(dialect.columns.len());
    });
    all_fit
}

/// The byte after the first line ending from `at` on that is not within quotes.
fn record_end(text: &[u8], mut at: usize, syntax: Syntax) -> Option<usize> {
    loop {
        let line_end = at + memchr::memchr2(b'\n', b'\r', &text[at..])?;
        if syntax.next_quotes(&text[..line_end], at).is_none() {
            return Some(line_end + 1);
        }
        at = syntax.next_quotes(text, at)?.1? + 1;
    }
}
