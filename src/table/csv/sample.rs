//! The first records of a CSV file, from which its dialect is worked out.

use super::syntax::{CsvRecord, Syntax};
use crate::table::strings::Strings;

// Shuffled orders and stored checkpoints depend on this, so it may never change.
const SAMPLE_RECORDS: usize = 1000;

/// A record that is not blank, and the bytes that it spans.
pub(super) struct Line {
    /// In one buffer, since every file of a folder is sampled in every epoch.
    fields: Strings,
    pub width: usize,
    pub start: usize,
    pub end: usize,
}

impl Line {
    fn of(record: &CsvRecord<'_>) -> Self {
        let mut fields = Strings::default();
        fields.reserve(record.len(), record.place.len());
        (0..record.len()).for_each(|number| fields.push(record.get(number).trim_ascii()));
        Self { fields, width: record.len(), start: record.place.start, end: record.place.end }
    }

    pub fn field(&self, number: usize) -> Option<&[u8]> {
        (number < self.width).then(|| self.fields.get(number))
    }

    pub fn first_field(&self) -> &[u8] {
        self.field(0).unwrap_or_default()
    }

    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width).map(|number| self.fields.get(number))
    }
}

/// Unless the text is the whole file, its last record may be cut off, and is left out.
pub(super) fn lines(text: &[u8], syntax: Syntax, is_whole: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    syntax.for_each_record(text, |record| {
        if lines.len() < SAMPLE_RECORDS
            && !record.is_blank_from(0)
            && (is_whole || record.place.end < text.len())
        {
            lines.push(Line::of(record));
        }
    });
    lines
}

/// The commonest number of fields, and how many lines have it.
pub(super) fn usual_width(lines: &[Line]) -> (usize, usize) {
    let mut widths: Vec<_> = lines.iter().map(|line| line.width).collect();
    widths.sort_unstable();
    widths
        .chunk_by(|a, b| a == b)
        .map(|run| (run[0], run.len()))
        .max_by_key(|&(_, count)| count)
        .unwrap_or((0, 0))
}
