//! Text files with one sample to a line.

use std::collections::BTreeSet;
use std::io::Read;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use crate::memory::{Arena, ByteBuffer};
use serde_json::Value;

use super::json::{extract, judge_record};
use super::line::Line;
use super::lines::{Lines, line_start};
use super::passages::{self, Edges, Passages};
use super::texts::Parts;
use super::{Text, TextKeys};
use crate::error::require;
use crate::filter::Stored;
use crate::prepare::Progress;
use crate::source::Meaning;
use crate::storage::{File, Files, Kind, Listing, Sequential};
use crate::{BoxError, ByteSize, Error, Filter, Result, encoding, json};

/// An index keeps a line's length in 24 bits, of which one value means "too long".
pub(super) const MAX_LINE_BYTES: usize = (1 << 24) - 2;

/// A filter's key must be in one of this many first records, or it is taken for a slip.
const RECORDS_WITH_KEY: usize = 10_000;

/// Files with one sample on each line that is not blank, plain or compressed with gzip or zstd.
///
/// [`index`](Self::index) makes them reachable by number; [`Encoder::stream`](super::Encoder::stream)
/// streams them.
#[derive(Clone, Debug)]
pub struct TextFiles {
    pub(super) files: Files,
    keys: Option<TextKeys>,
    pub(super) filter: Option<Filter>,
    pub(super) max_line_bytes: usize,
    /// If they are read as running text, the least bytes of a passage.
    passage_bytes: Option<usize>,
}

impl TextFiles {
    /// Lists a file, folder, glob or URL in which each line is a text.
    ///
    /// # Errors
    /// If there are no such files.
    pub fn lines(source: impl AsRef<Path>) -> Result<Self> {
        let files = Listing::of(source.as_ref())?.choose_kinds(&[Kind::Text])?.logged();
        Ok(Self::of_files(files, None))
    }

    /// The same where each line is a JSON object, or where a file is one JSON array of them. An
    /// array is streamed too, and its elements count as lines.
    ///
    /// # Errors
    /// If there are no such files, or class names are needed and cannot be read.
    pub fn jsonl(source: impl AsRef<Path>, keys: TextKeys) -> Result<Self> {
        let chosen = Listing::of(source.as_ref())?.choose_kinds(&[Kind::JsonLines, Kind::Json])?;
        let (listed, mut names) =
            (Self::of_files(chosen.logged(), Some(keys.clone())), BTreeSet::new());
        let Some(key) = keys.label_to_survey() else { return Ok(listed) };
        listed.for_each_json(|_, record| {
            match record.as_ref().ok().and_then(|record| json::find(record, key).ok()) {
                Some(Value::String(name)) => drop(names.insert(name.clone())),
                Some(Value::Number(_) | Value::Bool(_)) if names.is_empty() => {
                    return Ok(ControlFlow::Break(()));
                }
                _ => {}
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let needs_names = !names.is_empty();
        let mut keys = keys.classes(names);
        keys.needs_names = needs_names;
        Ok(Self { keys: Some(keys), ..listed })
    }

    /// With keys, the lines are JSON.
    pub(crate) fn of_files(files: Files, keys: Option<TextKeys>) -> Self {
        Self { files, keys, filter: None, max_line_bytes: MAX_LINE_BYTES, passage_bytes: None }
    }

    /// Shows `visit` each line's number and its JSON, or why it has none.
    pub(crate) fn for_each_json(
        &self,
        mut visit: impl FnMut(u64, Result<Value, BoxError>) -> Result<ControlFlow<()>, BoxError>,
    ) -> Result<()> {
        self.for_each_line(|_, line, bytes| {
            let record = self.decode(line.len.map(|_| bytes)).and_then(json::parse);
            visit(line.number.unwrap_or(0), record)
        })
    }

    pub(super) fn open_lines(&self, file: &File, offset: Option<u64>) -> std::io::Result<Lines> {
        // A key such as `0.content` means that each line is an array of its own.
        let is_index = |keys: &TextKeys| {
            keys.text.split('.').next().is_some_and(|key| key.parse::<usize>().is_ok())
        };
        let may_be_array = self.keys.as_ref().is_some_and(|keys| !is_index(keys));
        let mut lines = Lines::open(file, offset, self.max_line_bytes, may_be_array)?;
        lines.passages = self.passage_bytes.map(|least| Passages::new(least, offset.is_some()));
        Ok(lines)
    }

    /// The lines that start within some bytes of a file.
    pub(super) fn open_slice(
        &self,
        file: &File,
        bytes: &Range<u64>,
        offset: Option<u64>,
    ) -> std::io::Result<Lines> {
        let (slice, start) = file.slice(bytes, line_start)?;
        let mut lines = self.open_lines(&slice, offset.or(start))?;
        lines
            .passages
            .iter_mut()
            .for_each(|passages| passages.is_cut_off = slice.len() < file.len());
        Ok(lines)
    }

    /// The same files as running text, unless each of their lines is a document. That takes a token
    /// to end it in place of its newline, and no blank lines, which are the mark of prose.
    pub(super) fn as_running_text(
        &self,
        has_end_token: bool,
        passage_bytes: usize,
    ) -> Result<Option<Self>> {
        if self.keys.is_some()
            || (has_end_token && (self.filter.is_some() || !self.starts_with_paragraphs()?))
        {
            return Ok(None);
        }
        require!(
            self.filter.is_none(),
            "{}: a filter takes each line for a document, so packing needs --end-token to part them",
            self.files.describe(0)
        );
        Ok(Some(Self { passage_bytes: Some(passage_bytes), ..self.clone() }))
    }

    fn starts_with_paragraphs(&self) -> Result<bool> {
        // Stored checkpoints depend on these.
        const BYTES_LOOKED_AT: u64 = 64 << 10;
        const FILES_LOOKED_AT: usize = 16;
        let mut left = BYTES_LOOKED_AT;
        for number in (0..self.files.len()).take(FILES_LOOKED_AT) {
            let mut head = Vec::new();
            let mut read = || {
                Sequential::open_text(&self.files.open(number)?, None)?
                    .take(left)
                    .read_to_end(&mut head)
            };
            left -= read().map_err(|cause| Error::at(self.files.describe(number), cause))? as u64;
            let ending = if head.contains(&b'\n') { b'\n' } else { b'\r' };
            if head.trim_ascii().split(|&byte| byte == ending).skip(1).any(encoding::is_blank) {
                return Ok(true);
            } else if left == 0 {
                break;
            }
        }
        Ok(false)
    }

    /// A longer line is bad data, and is never held in memory. The default, and the most, is 16 MiB.
    pub fn max_line_bytes(self, bytes: u64) -> Self {
        Self { max_line_bytes: bytes.min(MAX_LINE_BYTES as u64) as usize, ..self }
    }

    /// The lines that pass. The classes stay those of all the lines.
    ///
    /// # Errors
    /// If none of the first 10,000 records has a key that the filter names. A plain line has only `text`.
    pub fn filter(self, filter: Filter) -> Result<Self> {
        for clause in
            filter.clauses.iter().filter(|clause| self.keys.is_none() || !clause.is_about_nulls())
        {
            require!(
                self.keys.is_some() || clause.name == "text",
                "lines of text have no {:?} to filter by, only \"text\"",
                clause.name
            );
            if self.keys.is_some() {
                Self { filter: None, ..self.clone() }.require_key(&clause.name)?;
            }
        }
        Ok(Self { filter: Some(filter.after(self.filter)), ..self })
    }

    fn require_key(&self, key: &str) -> Result<()> {
        let (mut lack, mut seen) = (None, 0);
        self.for_each_json(|_, record| {
            seen += 1;
            let is_found = record.is_ok_and(|record| {
                lack = json::find(&record, key).err();
                lack.is_none()
            });
            Ok(if is_found || seen == RECORDS_WITH_KEY {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        lack.map_or(Ok(()), |lack| {
            Err(Error::config(format_args!("{}: for the filter, {lack}", self.files.describe(0))))
        })
    }

    /// A line that cannot be judged is kept, and fails where the error policy applies.
    pub(super) fn keeps(&self, bytes: Option<&[u8]>) -> bool {
        let Some((filter, line)) =
            self.filter.as_ref().and_then(|filter| Some((filter, self.decode(bytes).ok()?)))
        else {
            return true;
        };
        let verdict = match &self.keys {
            None => judge_line(filter, line),
            Some(_) => json::parse(line).map_or(Ok(true), |record| judge_record(filter, &record)),
        };
        verdict != Ok(false)
    }

    /// The names of the classes, by label, if the labels are names.
    pub fn classes(&self) -> &[String] {
        self.keys.as_ref().map_or(&[], |keys| &keys.classes)
    }

    /// Whether every file is local, uncompressed UTF-8, so that [`index`](Self::index) need not
    /// load any text.
    ///
    /// # Errors
    /// If a file cannot be read.
    pub fn are_plain(&self) -> Result<bool> {
        (0..self.files.len()).try_fold(true, |so_far, number| {
            let is_plain = || {
                self.files.open(number).and_then(|file| {
                    Ok(!file.is_remote() && self.open_lines(&file, None)?.offset().is_some())
                })
            };
            Ok(so_far
                && is_plain().map_err(|cause| Error::at(self.files.describe(number), cause))?)
        })
    }

    pub(super) fn parts(&self) -> Parts {
        let plain = Parts { is_running: self.passage_bytes.is_some(), ..Parts::default() };
        self.keys.as_ref().map_or(plain, TextKeys::parts)
    }

    pub(super) fn as_in_0_2(&self) -> Option<Self> {
        Some(Self { keys: Some(self.keys.as_ref()?.as_in_0_2()?), ..self.clone() })
    }

    pub(super) fn describe(&self, meaning: &mut Meaning) {
        self.keys.iter().for_each(|keys| keys.describe(meaning));
    }

    pub(super) fn keys_fingerprint(&self) -> u64 {
        crate::order::fingerprint(
            self.keys
                .iter()
                .flat_map(TextKeys::hashes)
                .chain(self.filter.iter().map(Filter::fingerprint))
                .chain(self.passage_bytes.map(|bytes| bytes as u64)),
        )
    }

    pub(super) fn for_each_line(
        &self,
        mut visit: impl FnMut(usize, Line, &[u8]) -> Result<ControlFlow<()>, BoxError>,
    ) -> Result<()> {
        let mut bytes = ByteBuffer::default();
        let mut progress = Progress::new("reading text files", self.files.len());
        for (number, _fetching) in self.files.fetching_in_turn(0..self.files.len()) {
            let mut read = || {
                let mut lines = self.open_lines(&self.files.open(number)?, None)?;
                while let Some(line) = lines.next(&mut bytes)? {
                    if self.keeps(line.len.map(|_| &*bytes))
                        && visit(number, line, &bytes)?.is_break()
                    {
                        return Ok(true);
                    }
                    bytes.truncate(0);
                    progress.step(number)?;
                }
                Ok(false)
            };
            if read().map_err(|cause: BoxError| Error::at(self.files.describe(number), cause))? {
                break;
            }
        }
        Ok(())
    }

    /// `bytes` is none for a line over the limit.
    pub(super) fn parse<'a>(
        &self,
        bytes: Option<&'a [u8]>,
        edges: Edges,
        arena: &'a Arena<'a>,
    ) -> Result<Text<'a>, BoxError> {
        let line = self.decode(bytes).map_err(|cause| {
            match bytes.filter(|_| self.passage_bytes.is_some()) {
                Some(passage) => passages::name_bad_line(passage).into(),
                None => cause,
            }
        })?;
        match (&self.keys, &self.filter) {
            (Some(keys), filter) => extract(line, keys, filter.as_ref(), arena),
            (None, Some(filter)) => Ok(judge_line(filter, line).map(|_| Text::new(line))?),
            (None, None) => Ok(Text { edges, ..Text::new(line) }),
        }
    }

    fn decode<'a>(&self, bytes: Option<&'a [u8]>) -> Result<&'a str, BoxError> {
        let bytes = bytes.ok_or_else(|| {
            format!("the line is longer than the limit of {}", ByteSize(self.max_line_bytes as u64))
        })?;
        Ok(encoding::decode(bytes)?)
    }
}

fn judge_line(filter: &Filter, line: &str) -> Result<bool, String> {
    filter.judge(|clause| clause.passes(Stored::Text(line.as_bytes())))
}
