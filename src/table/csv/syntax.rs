//! Finds the records and the fields of some CSV text.

use std::ops::Range;

/// How fields are told apart.
#[derive(Clone, Copy)]
pub(super) struct Syntax {
    pub separator: u8,
    /// If not, a quote is a character like any other.
    pub has_quoting: bool,
}

/// The text from a quote that opens a field to the one that closes it.
pub(super) struct Quoted {
    pub span: Range<usize>,
    /// The field does not end there, so the quotes were most likely meant as characters.
    pub is_stray: bool,
}

/// One record: where it is in the text, and its fields as spans of some bytes.
pub(super) struct CsvRecord<'a> {
    pub place: Range<usize>,
    /// True only if it is known to have no quoted field.
    pub is_unquoted: bool,
    bytes: &'a [u8],
    spans: &'a [Range<usize>],
}

impl<'a> CsvRecord<'a> {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Empty if the record is too short.
    pub fn get(&self, number: usize) -> &'a [u8] {
        self.spans.get(number).map_or(&[], |span| &self.bytes[span.clone()])
    }

    /// The bytes from a field's start on, and how many of them are its own.
    pub fn rest_from(&self, number: usize) -> (&'a [u8], usize) {
        self.spans.get(number).map_or((&[], 0), |span| (&self.bytes[span.start..], span.len()))
    }

    pub fn is_blank_from(&self, first: usize) -> bool {
        (first..self.len()).all(|number| self.get(number).trim_ascii().is_empty())
    }
}

pub(super) fn is_newline(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub(super) fn count_lines(text: &[u8], newline: u8) -> u64 {
    memchr::memchr_iter(newline, text).count() as u64
}

impl Syntax {
    /// The quote that opens the next quoted field from `at` on, and the one that closes it, if any.
    pub fn next_quotes(self, text: &[u8], at: usize) -> Option<(usize, Option<usize>)> {
        let mut quotes = memchr::memchr_iter(b'"', &text[at..]).map(|found| at + found);
        // As in the parser, a quote is special only at the start of a field.
        let opens = |&quote: &usize| quote == 0 || self.ends_field(&text[quote - 1]);
        let opening = self.has_quoting.then(|| quotes.find(opens))??;
        loop {
            match quotes.next() {
                // Two quotes in a row are one, escaped.
                Some(found) if text.get(found + 1) == Some(&b'"') => drop(quotes.next()),
                closing => return Some((opening, closing)),
            }
        }
    }

    fn ends_field(self, byte: &u8) -> bool {
        *byte == self.separator || is_newline(byte)
    }

    pub fn quoted_fields(self, text: &[u8]) -> impl Iterator<Item = Quoted> {
        let all = std::iter::successors(self.next_quotes(text, 0), move |&(_, closing)| {
            self.next_quotes(text, closing? + 1)
        });
        all.map(move |(opening, closing)| {
            let end = closing.map_or(text.len(), |closing| closing + 1);
            let next = text[end..].iter().find(|byte| **byte != b' ' || self.ends_field(byte));
            let is_stray = closing.is_none() || next.is_some_and(|byte| !self.ends_field(byte));
            Quoted { span: opening..end, is_stray }
        })
    }

    /// Whether a quoted field spans lines that each look like a whole row of a TSV file. One text
    /// then most likely starts with a quote, and a later one ends with one. Commas occur in texts
    /// too often for this to tell anything in a CSV file.
    pub fn swallows_rows(self, text: &[u8], quoted: &Quoted) -> bool {
        let Range { start, end } = quoted.span;
        if self.separator != b'\t' || !text[start..end].iter().any(is_newline) {
            return false;
        }
        let first = text[..start].iter().rposition(is_newline).map_or(0, |newline| newline + 1);
        let last = text[end..].iter().position(is_newline).map_or(text.len(), |len| end + len);
        let lines = text[first..last].split(is_newline).filter(|line| !line.is_empty());
        let mut tabs = lines.map(|line| memchr::memchr_iter(b'\t', line).count());
        tabs.next().is_some_and(|first| first > 0 && tabs.all(|own| own == first))
    }

    /// Shows `visit` each record that is not an empty line.
    pub fn for_each_record(self, text: &[u8], visit: impl FnMut(&CsvRecord<'_>)) {
        match self.has_quoting && memchr::memchr(b'"', text).is_some() {
            true => self.parse(text, visit),
            false => self.search(text, visit),
        }
    }

    fn parse(self, text: &[u8], mut visit: impl FnMut(&CsvRecord<'_>)) {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self.separator).has_headers(false).flexible(true);
        let (mut parser, mut record) = (builder.from_reader(text), csv::ByteRecord::new());
        let (mut spans, mut end) = (Vec::new(), 0);
        while parser.read_byte_record(&mut record).expect("flexible parsing of bytes cannot fail") {
            spans.clear();
            spans.extend((0..record.len()).filter_map(|number| record.range(number)));
            // The parser counts empty lines as part of the record after them.
            let start = end + text[end..].iter().take_while(|byte| is_newline(byte)).count();
            end = parser.position().byte() as usize;
            visit(&CsvRecord {
                place: start..end,
                is_unquoted: false,
                bytes: record.as_slice(),
                spans: &spans,
            });
        }
    }

    /// For text without quotes, as numbers are written. Searching for the ends of fields is several times
    /// as fast as the parser's step for each byte.
    fn search(self, text: &[u8], mut visit: impl FnMut(&CsvRecord<'_>)) {
        let (mut spans, mut start, mut field_start) = (Vec::new(), 0, 0);
        super::simd::for_each_end(text, self.separator, |end| {
            spans.push(std::mem::replace(&mut field_start, end + 1)..end);
            if text.get(end) != Some(&self.separator) {
                if end > start {
                    let place = start..field_start.min(text.len());
                    visit(&CsvRecord { place, is_unquoted: true, bytes: text, spans: &spans });
                }
                spans.clear();
                start = field_start;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::{CsvRecord, Syntax};
    use crate::Rng;

    #[test]
    fn searching_finds_the_records_that_the_parser_finds() {
        let (mut rng, syntax) = (Rng::new(4), Syntax { separator: b',', has_quoting: true });
        let owned = |record: &CsvRecord<'_>| {
            let fields: Vec<_> = (0..record.len()).map(|n| record.get(n).to_vec()).collect();
            (record.place.clone(), fields)
        };
        for _ in 0..2000 {
            let text: Vec<u8> =
                (0..rng.range(0..150)).map(|_| b"ab1 ,,;\n\r"[rng.range(0..9usize)]).collect();
            let (mut parsed, mut searched) = (Vec::new(), Vec::new());
            syntax.parse(&text, |record| parsed.push(owned(record)));
            syntax.search(&text, |record| searched.push(owned(record)));
            assert_eq!(searched, parsed, "{:?}", String::from_utf8_lossy(&text));
        }
    }
}
