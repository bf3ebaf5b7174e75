//! The files, and how a line of them becomes a record.

use std::io::Read;
use std::ops::{ControlFlow, Range};

use once_cell::sync::OnceCell;
use serde_json::Value as Json;
use twox_hash::XxHash3_64;

use super::line::Line;
use super::passages::{self, Passages};
use super::reader::{Lines, line_start};
use crate::error::require;
use crate::memory::{Arena, ByteBuffer};
use crate::prepare::Progress;
use crate::record::allowance::{UNRESERVED_BYTES, tree_bytes};
use crate::record::filter::Stored;
use crate::record::json::{self, JsonRecord};
use crate::record::{Edges, Flow, Form, Key, Keys, Value, Values};
use crate::storage::{File, Files, Sequential, encoding};
use crate::{BoxError, ByteSize, Error, Filter, Result};

/// An index keeps a line's length in 24 bits, of which one value means "too long".
const MAX_LINE_BYTES: usize = (1 << 24) - 2;
/// A filter's key must be in one of this many first records, or it is taken for a misspelling.
const RECORDS_WITH_KEY: usize = 10_000;
/// The one key of a plain line.
pub(super) const TEXT: &str = "text";

#[derive(Clone, Debug)]
pub(crate) struct LineFiles {
    pub(super) files: Files,
    pub(super) is_json: bool,
    /// Whether a file that starts with a bracket is one array of records.
    may_be_array: bool,
    pub(super) filter: Option<Filter>,
    max_line_bytes: usize,
    /// If they are read as running text, the least bytes of a passage.
    pub(super) passage_bytes: Option<usize>,
    first_record: OnceCell<Json>,
}

struct PlainLine<'a>(&'a str, Edges);

impl Values for PlainLine<'_> {
    fn get(&self, _: &Key) -> Result<Value<'_>, BoxError> {
        Ok(if self.1 == Edges::default() {
            Value::Text(self.0.into())
        } else {
            Value::Passage(self.0, self.1)
        })
    }
}

impl LineFiles {
    pub fn plain(files: Files) -> Self {
        Self {
            files,
            is_json: false,
            may_be_array: false,
            filter: None,
            max_line_bytes: MAX_LINE_BYTES,
            passage_bytes: None,
            first_record: OnceCell::new(),
        }
    }

    /// A `first_key` such as `0.content` means that each line is an array of its own.
    pub fn json(files: Files, first_key: Option<&str>) -> Self {
        let is_index =
            first_key.and_then(|key| key.split('.').next()?.parse::<usize>().ok()).is_some();
        Self { is_json: true, may_be_array: !is_index, ..Self::plain(files) }
    }

    pub fn max_line_bytes(self, bytes: u64) -> Self {
        Self { max_line_bytes: bytes.min(MAX_LINE_BYTES as u64) as usize, ..self }
    }

    pub fn unfiltered(&self) -> Self {
        Self { filter: None, ..self.clone() }
    }

    pub fn filter(self, filter: Filter) -> Result<Self> {
        for clause in &filter.clauses {
            let name = &clause.name;
            require!(
                self.is_json || name == TEXT,
                "lines of text have no {name:?} to filter by, only {TEXT:?}"
            );
            if self.is_json && !clause.is_about_nulls() {
                self.require_key(name)?;
            }
        }
        Ok(Self { filter: Some(filter.after(self.filter)), ..self })
    }

    fn require_key(&self, name: &str) -> Result<()> {
        let mut lack = None;
        self.first_records(RECORDS_WITH_KEY, |record| {
            lack = json::find(&record, name).err();
            lack.is_none()
        })?;
        lack.map_or(Ok(()), |lack| {
            Err(Error::config(format_args!("{}: for the filter, {lack}", self.files.describe(0))))
        })
    }

    /// The first record that is sound, which speaks for the keys of all.
    pub fn first_record(&self) -> &Json {
        self.first_record.get_or_init(|| {
            let mut first = Json::Null;
            // Damage is reported later, in its place.
            let _as_far_as_it_goes = self.is_json.then(|| {
                self.first_records(100, |record| {
                    first = record;
                    !first.is_null()
                })
            });
            first
        })
    }

    /// Shows the sound records of so many first lines, whatever the filter, until it is enough.
    fn first_records(
        &self,
        mut lines: usize,
        mut is_enough: impl FnMut(Json) -> bool,
    ) -> Result<()> {
        self.unfiltered().for_each_line(|_, _, bytes| {
            lines -= 1;
            let record = self.decode(bytes).and_then(json::parse);
            Ok(if record.is_ok_and(&mut is_enough) || lines == 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })
    }

    /// Runs `read` on a file, and names that if it fails.
    pub(super) fn with_file<T>(
        &self,
        number: usize,
        read: impl FnOnce(&File) -> Result<T, BoxError>,
    ) -> Result<T> {
        let file = self.files.open(number).map_err(BoxError::from);
        file.and_then(|file| read(&file))
            .map_err(|cause| Error::at(self.files.describe(number), cause))
    }

    pub(super) fn open_lines(&self, file: &File, offset: Option<u64>) -> std::io::Result<Lines> {
        let mut lines = Lines::open(file, offset, self.max_line_bytes, self.may_be_array)?;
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

    pub(super) fn starts_with_paragraphs(&self) -> Result<bool> {
        // Stored checkpoints depend on these.
        const BYTES_LOOKED_AT: u64 = 64 << 10;
        const FILES_LOOKED_AT: usize = 16;
        let mut left = BYTES_LOOKED_AT;
        for number in (0..self.files.len()).take(FILES_LOOKED_AT) {
            let mut head = Vec::new();
            left -= self.with_file(number, |file| {
                Ok(Sequential::open_text(file, None)?.take(left).read_to_end(&mut head)? as u64)
            })?;
            let ending = if head.contains(&b'\n') { b'\n' } else { b'\r' };
            if head.trim_ascii().split(|&byte| byte == ending).skip(1).any(encoding::is_blank) {
                return Ok(true);
            } else if left == 0 {
                break;
            }
        }
        Ok(false)
    }

    /// A line that cannot be judged is kept, and fails where the error policy applies.
    pub(super) fn keeps(&self, bytes: Option<&[u8]>) -> bool {
        let Some(filter) = &self.filter else { return true };
        let Ok(line) = self.decode(bytes) else { return true };
        let verdict = match self.is_json {
            true => json::parse(line).map_or(Ok(true), |record| judge_record(filter, &record)),
            false => judge_line(filter, line),
        };
        verdict != Ok(false)
    }

    /// Whether every file is local, uncompressed UTF-8, so that a line can be read where it is.
    pub fn are_plain(&self) -> Result<bool> {
        let is_plain =
            |file: &File| Ok(!file.is_remote() && self.open_lines(file, None)?.offset().is_some());
        (0..self.files.len())
            .try_fold(true, |so_far, number| Ok(so_far && self.with_file(number, is_plain)?))
    }

    /// A hash of the keys, the filter and the size of passages, since each changes what samples the
    /// lines give.
    pub(super) fn fingerprint_of(&self, keys: &Keys) -> Result<u64> {
        require!(
            self.is_json || keys.iter().all(|key| key.name == TEXT),
            "lines of text have only the key {TEXT:?}"
        );
        let hash = |name: &Option<String>| {
            name.as_ref().map_or(0, |name| XxHash3_64::oneshot(name.as_bytes()))
        };
        let count = if self.is_json { keys.in_checkpoints.len().max(3) } else { 0 };
        let names = keys.in_checkpoints.iter().map(hash).chain(std::iter::repeat(0)).take(count);
        let filter = self.filter.iter().map(Filter::fingerprint);
        Ok(crate::order::fingerprint(
            names.chain(filter).chain(self.passage_bytes.map(|bytes| bytes as u64)),
        ))
    }

    /// Shows `visit` each line that passes the filter: its file, and its bytes unless it is over the limit.
    pub(super) fn for_each_line(
        &self,
        mut visit: impl FnMut(usize, Line, Option<&[u8]>) -> Flow,
    ) -> Result<()> {
        let mut bytes = ByteBuffer::default();
        let mut progress = Progress::new("reading text files", self.files.len());
        for (number, _fetching) in self.files.fetching_in_turn(0..self.files.len()) {
            let read = |file: &File| {
                let mut lines = self.open_lines(file, None)?;
                while let Some(line) = lines.next(&mut bytes)? {
                    let own = line.len.map(|_| &*bytes);
                    if self.keeps(own) && visit(number, line, own)?.is_break() {
                        return Ok(true);
                    }
                    bytes.truncate(0);
                    progress.step(number)?;
                }
                Ok(false)
            };
            if self.with_file(number, read)? {
                break;
            }
        }
        Ok(())
    }

    /// `bytes` is none for a line over the limit. With an arena, parsing is within the memory limit.
    /// `file_and_row` is the number of its file and its row there, if a key asks for those.
    pub(super) fn with_values<T>(
        &self,
        bytes: Option<&[u8]>,
        edges: Edges,
        file_and_row: Option<(usize, u64)>,
        arena: Option<(&Arena<'_>, &Keys)>,
        visit: impl FnOnce(&dyn Values) -> Result<T, BoxError>,
    ) -> Result<T, BoxError> {
        let visit = |values: &dyn Values| match file_and_row {
            Some((file, row)) => visit(&WithRowName { values, file: &self.files.name(file), row }),
            None => visit(values),
        };
        let line = self.decode(bytes).map_err(|cause| {
            match bytes.filter(|_| self.passage_bytes.is_some()) {
                Some(passage) => passages::name_bad_line(passage).into(),
                None => cause,
            }
        })?;
        if !self.is_json {
            self.filter.as_ref().map(|filter| judge_line(filter, line)).transpose()?;
            return visit(&PlainLine(line, edges));
        }
        if let Some((arena, keys)) = arena {
            // A chat's parts are joined, and a list of ids is copied.
            let is_copied = keys.iter().any(|key| matches!(key.form, Form::Messages | Form::Ids));
            let bytes = tree_bytes(line) + if is_copied { 2 * line.len() as u64 } else { 0 };
            (bytes > UNRESERVED_BYTES).then(|| arena.reserve(bytes)).transpose()?;
        }
        let record = JsonRecord::parse(line)?;
        self.filter.as_ref().map(|filter| judge_record(filter, &record.tree)).transpose()?;
        visit(&record)
    }

    fn decode<'a>(&self, bytes: Option<&'a [u8]>) -> Result<&'a str, BoxError> {
        let bytes = bytes.ok_or_else(|| {
            format!("the line is longer than the limit of {}", ByteSize(self.max_line_bytes as u64))
        })?;
        Ok(encoding::decode(bytes)?)
    }
}

struct WithRowName<'a> {
    values: &'a dyn Values,
    file: &'a str,
    row: u64,
}

impl Values for WithRowName<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        match key.name == Key::NAME && self.undeclared(Key::NAME).is_none() {
            true => Ok(crate::record::name_of_row(self.file, self.row)),
            false => self.values.get(key),
        }
    }

    fn undeclared(&self, name: &str) -> Option<&Json> {
        self.values.undeclared(name)
    }
}

fn judge_record(filter: &Filter, record: &Json) -> Result<bool, String> {
    filter.judge(|clause| clause.passes_json(json::get(record, &clause.name)))
}

fn judge_line(filter: &Filter, line: &str) -> Result<bool, String> {
    filter.judge(|clause| clause.passes(Stored::Text(line.as_bytes())))
}
