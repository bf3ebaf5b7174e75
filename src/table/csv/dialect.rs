//! Works out how a CSV file was written, from its first lines.

use std::io::Read;

use serde::{Deserialize, Serialize};

use super::super::number::{parse, parse_date};
use super::sample::{Line, lines, usual_width};
use super::syntax::{Syntax, count_lines, is_newline};
use crate::record::is_missing;
use crate::record::number::Number;
use crate::storage::{File, Sequential};
use crate::table::{ColumnInfo, ColumnKind};
use crate::{BoxError, Error};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
const FINGERPRINT_BYTES: usize = 64 << 10;
const SAMPLE_BYTES: usize = 256 << 10;

/// What to assume about CSV files. Whatever is left as `None` is worked out for each file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CsvOptions {
    /// The byte between fields.
    #[serde(with = "character")]
    pub separator: Option<u8>,
    /// `b'.'` or `b','`.
    #[serde(with = "character")]
    pub decimal_mark: Option<u8>,
    /// The header's line, from 1. With 0 there is none, and the columns are named `0`, `1`, ….
    pub header_line: Option<u64>,
    /// Whether a field may be quoted. If not, a quote is a character like any other.
    pub quoting: Option<bool>,
    /// Whether a line of nothing but separators is a row of nulls, as pandas writes one, or a blank row of a
    /// spreadsheet, which is skipped. Unset, it is skipped, but refused between rows where it would be a sample
    /// or a step of a series.
    pub keep_empty_rows: Option<bool>,
    /// The longest record; 16 MiB by default.
    pub max_record_bytes: u64,
    /// Every numeric column is read, so a later file may not have one that the first lacks.
    pub(crate) reads_all_numbers: bool,
}

/// A byte that is stored as the character that it is.
mod character {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    pub fn serialize<S: Serializer>(byte: &Option<u8>, serializer: S) -> Result<S::Ok, S::Error> {
        byte.map(char::from).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u8>, D::Error> {
        Option::<char>::deserialize(deserializer)?
            .map(u8::try_from)
            .transpose()
            .map_err(Error::custom)
    }
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self {
            separator: None,
            decimal_mark: None,
            header_line: None,
            quoting: None,
            keep_empty_rows: None,
            max_record_bytes: 16 << 20,
            reads_all_numbers: false,
        }
    }
}

#[derive(Clone)]
pub(super) struct Dialect {
    pub syntax: Syntax,
    /// The user has not said whether fields may be quoted.
    pub is_quoting_guessed: bool,
    pub keeps_empty_rows: bool,
    pub decimal_mark: u8,
    /// The byte by which lines are counted.
    pub newline: u8,
    pub columns: Vec<ColumnInfo>,
    /// The columns up to the last one that has a name, which every row must have.
    pub named: usize,
    /// The named columns whose first rows have no value, so that their kind is unknown.
    pub blank_columns: Vec<usize>,
    /// The bytes and the lines before the first row.
    pub start: (usize, u64),
    pub max_record_bytes: usize,
    /// A typical row's length, if there are rows.
    pub line_bytes: Option<usize>,
    pub fingerprint: u64,
}

/// Guesses whether fields are quoted. Many files with tabs or bars have no quoting, and quotes in their texts.
fn syntax_of(text: &[u8], separator: u8, options: &CsvOptions, is_whole: bool) -> Syntax {
    let (mut sound, mut strays, mut joins_lines) = (0, 0, false);
    let quoting = Syntax { separator, has_quoting: true };
    for quoted in quoting.quoted_fields(text) {
        joins_lines |= !quoted.is_stray && quoting.swallows_rows(text, &quoted);
        // A sample that is not the whole file may end inside a field.
        if quoted.is_stray && (is_whole || quoted.span.end < text.len()) {
            (strays, joins_lines) =
                (strays + 1, joins_lines || text[quoted.span].iter().any(is_newline));
        } else {
            sound += 1;
        }
    }
    let is_bare = matches!(separator, b'\t' | b'|') && (joins_lines || strays > sound);
    Syntax { separator, has_quoting: options.quoting.unwrap_or(!is_bare) }
}

/// Such as `-12.5`.
fn is_plain_number(value: &[u8]) -> bool {
    let unsigned = value.strip_prefix(b"-").unwrap_or(value);
    let digits = unsigned.iter().filter(|byte| byte.is_ascii_digit()).count();
    digits > 0
        && (digits == unsigned.len() || (digits + 1 == unsigned.len() && unsigned.contains(&b'.')))
}

/// Digits with only the signs that spreadsheets put around them. Such a column counts as numeric
/// even if it cannot be read, so that it is reported and not passed over as text.
fn looks_numeric(value: &[u8]) -> bool {
    // Most are, and the rules below are slow.
    if is_plain_number(value) {
        return true;
    }
    let text = String::from_utf8_lossy(value);
    let is_decoration = |c: char| c.is_whitespace() || ".,'+-−%$€£¥()eE\u{fffd}".contains(c);
    let has_inner_dash = text
        .trim_start_matches(['-', '$', '€', '£'])
        .replace("e-", "")
        .replace("E-", "")
        .contains('-');
    text.contains(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || is_decoration(c))
        && !has_inner_dash
        && !text.starts_with(['e', 'E'])
        && (text.matches('.').count() <= 1
            || text.split(['.', ',']).nth(1).is_some_and(|group| group.len() == 3))
}

impl Dialect {
    /// None if the file is empty.
    pub fn detect(file: &File, options: &CsvOptions) -> Result<Option<Self>, BoxError> {
        let (mut input, mut text) = (Sequential::open_text(file, None)?, Vec::new());
        let is_whole = loop {
            let is_whole =
                (&mut input).take(SAMPLE_BYTES as u64).read_to_end(&mut text)? < SAMPLE_BYTES;
            if is_whole
                || memchr::memchr2_iter(b'\n', b'\r', &text).nth(16).is_some()
                || text.len() as u64 > options.max_record_bytes
            {
                break is_whole;
            }
        };
        if text.starts_with(b"PK\x03\x04")
            || text.starts_with(b"\xD0\xCF\x11\xE0")
            || is_binary(&text[..text.len().min(1024)])
        {
            return Err("it is not a text file; save a spreadsheet as CSV first".into());
        }
        let newline = if text.contains(&b'\n') { b'\n' } else { b'\r' };
        let (separator, hinted) = match text[..] {
            [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => (separator, 1),
            _ => {
                (options.separator.unwrap_or_else(|| choose_separator(&text, options, is_whole)), 0)
            }
        };
        let syntax = syntax_of(&text, separator, options, is_whole);
        let lines = lines(&text, syntax, is_whole);
        let lines = lines.get(hinted..).unwrap_or_default();
        if lines.is_empty() {
            let limit = options.max_record_bytes;
            return if is_whole {
                Ok(None)
            } else {
                Err(format!(
                    "line 1 is longer than the limit of {limit} bytes, or a quote is never closed"
                )
                .into())
            };
        }
        let number_of = |line: &Line| count_lines(&text[..line.start], newline) + 1;
        let header = match options.header_line {
            Some(0) => None,
            Some(number) => Some(
                lines
                    .iter()
                    .position(|line| number_of(line) == number)
                    .ok_or(format!("line {number} holds no header"))?,
            ),
            None => Some(find_header(lines)),
        };
        let rows = &lines[header.map_or(0, |header| header + 1)..];
        let names: Vec<String> = match header {
            Some(header) => lines[header].fields().map(decode_name).collect(),
            None => (0..usual_width(lines).0).map(|number| number.to_string()).collect(),
        };
        let values = |column: usize| {
            rows.iter().filter_map(move |row| row.field(column)).filter(|value| !is_missing(value))
        };
        let is_numeric = |column: usize| {
            values(column).map(|value| if looks_numeric(value) { 1 } else { -1 }).sum::<i32>() > 0
        };
        let numeric: Vec<usize> = (0..names.len()).filter(|&column| is_numeric(column)).collect();
        if let Some(header) = header.filter(|_| options.header_line.is_none())
            && are_values(numeric.iter().map(|&column| &names[column]), rows.is_empty())
        {
            let line = number_of(&lines[header]);
            return Err(format!("line {line} holds numbers, not column names; set the header line (0 if there is no header)").into());
        }
        let decimal_mark = match options.decimal_mark {
            Some(mark @ (b'.' | b',')) => mark,
            Some(_) => return Err(Error::config("the decimal mark must be '.' or ','").into()),
            None => choose_decimal_mark(rows, &numeric, separator).map_err(|(line, value)| {
                format!("line {}: {value:?} may have a decimal mark or a thousands separator; set the decimal mark", number_of(line))
            })?,
        };
        let is_blank =
            |&column: &usize| !names[column].is_empty() && values(column).next().is_none();
        let blank_columns = (0..names.len()).filter(is_blank).collect();
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |at| at + 1);
        let columns = names.into_iter().enumerate().map(|(column, name)| {
            let values: Vec<_> = values(column).collect();
            let is_numeric = numeric.binary_search(&column).is_ok();
            ColumnInfo::new(name, guess_kind(&values, is_numeric, decimal_mark), 0)
        });
        let keeps_empty_rows = options.keep_empty_rows == Some(true);
        let start = match header {
            Some(header) => lines[header].end,
            None if keeps_empty_rows && hinted == 0 => 0,
            None => lines[0].start,
        };
        Ok(Some(Self {
            columns: columns.collect(),
            named,
            blank_columns,
            start: (start, count_lines(&text[..start], newline)),
            line_bytes: rows.last().map(|last| ((last.end - start) / rows.len()).max(1)),
            fingerprint: twox_hash::XxHash3_64::oneshot(&text[..text.len().min(FINGERPRINT_BYTES)]),
            max_record_bytes: options.max_record_bytes.try_into().unwrap_or(usize::MAX),
            syntax,
            is_quoting_guessed: options.quoting.is_none(),
            keeps_empty_rows,
            decimal_mark,
            newline,
        }))
    }
}

/// Whether control bytes are common. A stray NUL, as fixed-width exports leave, is not enough.
fn is_binary(head: &[u8]) -> bool {
    32 * head.iter().filter(|byte| matches!(byte, 0..=8 | 14..=26)).count() > head.len()
}

/// The separator that gives the most lines one width. A comma loses ties, as it may be a decimal mark.
fn choose_separator(text: &[u8], options: &CsvOptions, is_whole: bool) -> u8 {
    let agreeing = |separator: u8| {
        let syntax = Syntax { separator, has_quoting: options.quoting.unwrap_or(true) };
        Some(usual_width(&lines(text, syntax, is_whole)))
            .filter(|&(width, _)| width > 1)
            .map(|(_, count)| count)
    };
    let mut candidates = vec![b',', b'|', b';', b'\t'];
    candidates.retain(|&separator| memchr::memchr(separator, text).is_some());
    if candidates == [b','] {
        return b',';
    }
    candidates
        .into_iter()
        .filter_map(|separator| Some((agreeing(separator)?, separator)))
        .max_by_key(|&(count, _)| count)
        .map_or(b',', |(_, separator)| separator)
}

/// The first line that fills most of the table's columns; titles and notes above it do not.
fn find_header(lines: &[Line]) -> usize {
    let filled = |line: &Line| line.fields().filter(|field| !field.is_empty()).count();
    let mut counts: Vec<_> = lines.iter().map(filled).collect();
    counts.sort_unstable();
    let typical = counts[counts.len() / 2];
    // pandas leaves the name of its index empty.
    let names = |line: &Line| {
        filled(line) + usize::from(line.first_field().is_empty() && filled(line) + 1 == line.width)
    };
    let is_comment = |line: &Line| line.first_field().starts_with(b"#") && filled(line) < typical;
    let has_numbers = |line: &Line| line.fields().any(looks_numeric);
    let is_header = |&at: &usize| {
        let line = &lines[at];
        let reaches_the_end = line.fields().skip(typical - 1).any(|field| !field.is_empty());
        // A title may hold separators and a header may lack names; only a header has data below.
        let is_above_data = lines.get(at + 1).is_none_or(has_numbers);
        match 2 * names(line) > typical {
            _ if is_comment(line) => false,
            true => line.width >= typical || is_above_data,
            false => filled(line) > 1 && reaches_the_end && is_above_data,
        }
    };
    (0..lines.len()).find(is_header).unwrap_or(0)
}

/// Whether a supposed header is a row of data: the names of its numeric columns are numbers themselves.
/// Names that count up by one, from 0 or as years do, are taken for real names.
fn are_values<'a>(names: impl Iterator<Item = &'a String> + Clone, has_no_rows: bool) -> bool {
    let names = names.filter(|name| !is_missing(name.as_bytes()));
    let counting: Option<Vec<u64>> = names.clone().map(|name| name.parse().ok()).collect();
    let are_labels = counting.is_some_and(|n| {
        n.len() > 1
            && n.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]))
            && (n[0] == 0 || n[0] > 1000)
    });
    !has_no_rows
        && !are_labels
        && names.clone().next().is_some()
        && names.clone().all(|name| looks_numeric(name.as_bytes()))
}

/// Lets the values vote. If nothing decides and a value such as `1,234` could mean either, that is the error.
fn choose_decimal_mark<'a>(
    rows: &'a [Line],
    numeric: &[usize],
    separator: u8,
) -> Result<u8, (&'a Line, String)> {
    // Semicolons come from countries that write a thousand as 1.000.
    let separates_thousands = |mark| mark == b',' || separator == b';';
    let mut ambiguous = None;
    let mut votes = 0isize;
    for (row, value) in rows
        .iter()
        .flat_map(|row| numeric.iter().filter_map(move |&column| Some((row, row.field(column)?))))
    {
        let is_mark = |byte: &u8| matches!(byte, b'.' | b',');
        // Without any sign, currency or unit around it.
        let first = value.iter().position(|byte| byte.is_ascii_digit() || is_mark(byte));
        let digits = first.zip(value.iter().rposition(u8::is_ascii_digit));
        let digits = digits.and_then(|(first, last)| value.get(first..=last)).unwrap_or_default();
        let Some(last) = digits.iter().rposition(is_mark).filter(|_| looks_numeric(value)) else {
            continue;
        };
        let (whole, mark) = (&digits[..last], digits[last]);
        let may_group = digits.len() == last + 4
            && matches!(whole, [b'1'..=b'9'] | [b'1'..=b'9', _] | [b'1'..=b'9', _, _]);
        if may_group && separates_thousands(mark) {
            ambiguous = ambiguous.or(Some((row, String::from_utf8_lossy(value).into_owned())));
        } else if !whole.contains(&mark) {
            votes += if mark == b'.' { 1 } else { -1 };
        } else if separates_thousands(mark)
            && digits.split(is_mark).skip(1).all(|group| group.len() == 3)
        {
            // That speaks for the other mark. Addresses and phone numbers speak for neither.
            votes += if mark == b'.' { -1 } else { 1 };
        }
    }
    match (votes, ambiguous) {
        (0, Some(ambiguous)) => Err(ambiguous),
        _ => Ok(if votes < 0 || (votes == 0 && separator == b';') { b',' } else { b'.' }),
    }
}

fn guess_kind(values: &[&[u8]], is_numeric: bool, decimal_mark: u8) -> ColumnKind {
    let most = |test: &dyn Fn(&[u8]) -> bool| {
        2 * values.iter().filter(|value| test(value)).count() > values.len()
    };
    let is_integer = |value: &&[u8]| {
        let is_float = || matches!(parse(value, decimal_mark, false), Ok(Some(Number::Float(_))));
        !value.contains(&decimal_mark) && (value.iter().all(u8::is_ascii_digit) || !is_float())
    };
    if is_numeric {
        if values.iter().all(is_integer) { ColumnKind::Integer } else { ColumnKind::Float }
    } else if most(&|value| {
        value.eq_ignore_ascii_case(b"true") || value.eq_ignore_ascii_case(b"false")
    }) {
        ColumnKind::Boolean
    } else if most(&|value| parse_date(value).is_some()) {
        ColumnKind::Date
    } else {
        ColumnKind::Text
    }
}

fn decode_name(name: &[u8]) -> String {
    crate::storage::encoding::decode_column_name(name).trim().trim_matches('"').to_owned()
}
