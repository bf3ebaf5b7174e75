//! Records in memory, for a container that cannot be read by number in place.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Container, Edges, Form, Key, Keys, Record, Records, Value, Values, Visit};
use crate::error::unspelled;
use crate::prepare::Loading;
use crate::{BoxError, Context, Error, ErrorKind, Result, SourceInfo};

/// What a stored error takes, besides its message and a copy of that in its cause.
const FAULT_BYTES: usize = 256;

/// Tells whether a record will do.
pub(crate) type Check<'a> = dyn Fn(Record<'_>) -> Result<(), BoxError> + 'a;

/// One value. Those with a start and a length lie in a buffer.
#[derive(Clone, Copy)]
enum Cell {
    Null,
    Integer(i64),
    Float(f64),
    Text(usize, u32, Edges),
    Json(usize, u32),
    Words(usize, u32),
    /// A list of `f32`, among the words. As text it would take five times the room.
    Singles(usize, u32),
    Bytes(usize, u32),
}

pub(crate) struct LoadedRecords {
    keys: Vec<Key>,
    /// For each key of the outputs, its position among those that are kept here.
    positions: Vec<Option<usize>>,
    len: usize,
    cells: Vec<Cell>,
    texts: String,
    words: Vec<u32>,
    bytes: Vec<u8>,
    /// Bad samples keep their places, and fail where the error policy applies.
    faults: Vec<Fault>,
    fault_bytes: usize,
    loading: Loading,
    /// A hash of all the stored records, if the container has made one.
    pub fingerprint: Option<u64>,
}

/// Consecutive samples that are bad for one reason, as when a key is missing from a whole file.
struct Fault {
    samples: Range<usize>,
    /// The file and the line of the first, unless `cause` tells them.
    place: Option<(String, u64)>,
    cause: Error,
}

impl LoadedRecords {
    /// It keeps the values under those keys that pass `is_kept`.
    pub fn new(all: &Keys, is_kept: impl Fn(&Key) -> bool) -> Self {
        let keys: Vec<_> = all.iter().filter(|key| is_kept(key)).cloned().collect();
        Self {
            positions: all.iter().map(|key| keys.iter().position(|own| own.at == key.at)).collect(),
            keys,
            len: 0,
            cells: Vec::new(),
            texts: String::new(),
            words: Vec::new(),
            bytes: Vec::new(),
            faults: Vec::new(),
            fault_bytes: 0,
            loading: Loading::new("stream it, or store it uncompressed"),
            fingerprint: None,
        }
    }

    pub fn of(
        container: &(impl Container + ?Sized),
        keys: &Keys,
        check: &Check<'_>,
    ) -> Result<Arc<dyn Records>> {
        let mut loaded = Self::new(keys, |_| true);
        container.scan(keys, &mut |file, record| {
            let pushed = record
                .and_then(|own| loaded.push(own, check).map_err(|cause| own.values.locate(cause)));
            pushed.or_else(|cause| loaded.push_fault(file, None, cause))?;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(Arc::new(loaded))
    }

    pub fn held_bytes(&self) -> u64 {
        (self.texts.len()
            + self.bytes.len()
            + size_of_val(&*self.words)
            + size_of_val(&*self.cells)
            + self.fault_bytes) as u64
    }

    /// If it fails, nothing is added.
    pub fn push(&mut self, record: Record<'_>, check: &Check<'_>) -> Result<(), BoxError> {
        let (cells, texts, words, bytes) =
            (self.cells.len(), self.texts.len(), self.words.len(), self.bytes.len());
        // Checking the copies spares reading each value twice.
        let pushed = self
            .push_cells(record)
            .and_then(|()| check(Record { values: &Newest(self, record), ..record }));
        if pushed.is_ok() {
            self.len += 1;
        } else {
            self.cells.truncate(cells);
            self.texts.truncate(texts);
            self.words.truncate(words);
            self.bytes.truncate(bytes);
        }
        pushed
    }

    fn push_cells(&mut self, record: Record<'_>) -> Result<(), BoxError> {
        for at in 0..self.keys.len() {
            let value = settled(record.get(&self.keys[at])?, &self.keys[at])?;
            match &value {
                Value::Text(text) => self.make_room_for(text.len())?,
                Value::Words(words) => self.make_room_for(size_of_val(&**words))?,
                Value::Bytes(bytes) => self.make_room_for(bytes.len())?,
                _ if at == 0 => self.make_room_for(0)?,
                _ => {}
            }
            self.push_cell(value);
        }
        Ok(())
    }

    fn make_room_for(&mut self, bytes: usize) -> Result<()> {
        self.loading.grow_to(self.held_bytes() + bytes as u64)
    }

    fn push_cell(&mut self, value: Value<'_>) {
        let mut add = |text: &str| {
            self.texts.push_str(text);
            (self.texts.len() - text.len(), text.len() as u32)
        };
        let text_cell = |(start, len), edges| Cell::Text(start, len, edges);
        self.cells.push(match value {
            Value::Integer(number) => Cell::Integer(number),
            Value::Float(number) => Cell::Float(number),
            Value::Bytes(bytes) => {
                self.bytes.extend_from_slice(bytes);
                Cell::Bytes(self.bytes.len() - bytes.len(), bytes.len() as u32)
            }
            Value::Text(text) => text_cell(add(&text), Edges::default()),
            Value::Passage(text, edges) => text_cell(add(text), edges),
            Value::Words(words) => {
                self.words.extend_from_slice(&words);
                Cell::Words(self.words.len() - words.len(), words.len() as u32)
            }
            Value::Json(json) if let Some(singles) = singles_in(&json) => {
                self.words.extend_from_slice(&singles);
                Cell::Singles(self.words.len() - singles.len(), singles.len() as u32)
            }
            Value::Json(json) => match (json.as_i64(), json.as_f64().filter(|_| json.is_f64())) {
                (Some(number), _) => Cell::Integer(number),
                (_, Some(number)) => Cell::Float(number),
                _ => {
                    let (start, len) = add(&json.to_string());
                    Cell::Json(start, len)
                }
            },
            Value::Null | Value::File(..) => Cell::Null,
        });
    }

    /// Adds a bad sample. Any failure but bad data ends the loading.
    pub fn push_fault(
        &mut self,
        file: &str,
        line: Option<u64>,
        cause: BoxError,
    ) -> Result<(), BoxError> {
        let message = unspelled(&*cause);
        let located = Error::at(file, cause);
        if located.kind() != ErrorKind::Data {
            return Err(Error::new(located.kind(), message).into());
        }
        self.make_room_for(0)?;
        let place = line.map(|line| (file.to_owned(), line));
        let goes_on = |last: &&mut Fault| {
            let next_place =
                last.place.clone().map(|(file, first)| (file, first + last.samples.len() as u64));
            last.samples.end == self.len
                && place.is_some()
                && next_place == place
                && last.cause.unspelled() == message
        };
        match self.faults.last_mut().filter(goes_on) {
            Some(last) => last.samples.end += 1,
            None => {
                self.fault_bytes += FAULT_BYTES + file.len() + 2 * message.len();
                let cause = if place.is_some() { Error::data(message) } else { located };
                self.faults.push(Fault { samples: self.len..self.len + 1, place, cause });
            }
        }
        self.cells.extend(self.keys.iter().map(|_| Cell::Null));
        self.len += 1;
        Ok(())
    }

    pub fn fault(&self, index: usize) -> Option<Error> {
        let before = self.faults.partition_point(|fault| fault.samples.start <= index);
        let fault = self.faults[..before].last().filter(|fault| index < fault.samples.end)?;
        let Some((file, first_line)) = &fault.place else { return Some(fault.cause.clone()) };
        let line = first_line + (index - fault.samples.start) as u64;
        Some(Error::at(format_args!("{file}, line {line}"), fault.cause.clone()))
    }

    /// It is null under a key that is not kept.
    #[inline]
    pub fn get(&self, row: usize, key: &Key) -> Result<Value<'_>, BoxError> {
        let Some(position) = self.positions[key.at] else { return Ok(Value::Null) };
        let text = |start: usize, len: u32| &self.texts[start..start + len as usize];
        Ok(match self.cells[row * self.keys.len() + position] {
            Cell::Null => Value::Null,
            Cell::Integer(number) => Value::Integer(number),
            Cell::Float(number) if key.form == Form::Number => Value::Float(number),
            Cell::Float(number) => Value::Json(Cow::Owned(number.into())),
            Cell::Bytes(start, len) => Value::Bytes(&self.bytes[start..start + len as usize]),
            Cell::Text(start, len, edges) if edges == Edges::default() => {
                Value::Text(text(start, len).into())
            }
            Cell::Text(start, len, edges) => Value::Passage(text(start, len), edges),
            Cell::Json(start, len) => return parsed(text(start, len)),
            Cell::Singles(start, len) => list_of_singles(&self.words[start..start + len as usize]),
            Cell::Words(start, len) => Value::Words(self.words[start..start + len as usize].into()),
        })
    }
}

/// It is not inlined, so that the usual values pay nothing for the parser.
#[inline(never)]
fn parsed(json: &str) -> Result<Value<'static>, BoxError> {
    Ok(Value::Json(Cow::Owned(json.parse::<Json>()?)))
}

/// The bits of each, if it is a list of numbers that `f32` holds exactly.
fn singles_in(json: &Json) -> Option<Vec<u32>> {
    let single = |own: &Json| {
        own.as_f64().filter(|&number| own.is_f64() && f64::from(number as f32) == number)
    };
    json.as_array()?.iter().map(|own| Some((single(own)? as f32).to_bits())).collect()
}

#[inline(never)]
fn list_of_singles(bits: &[u32]) -> Value<'static> {
    Value::Json(Cow::Owned(bits.iter().map(|&own| f64::from(f32::from_bits(own))).collect()))
}

/// A value in the form in which it takes least room.
fn settled<'a>(value: Value<'a>, key: &Key) -> Result<Value<'a>, BoxError> {
    match (value, key.form) {
        (value, Form::Ids | Form::Integers) => value.into_words(key).map(Value::Words),
        (value, Form::Bytes | Form::File(_)) => Ok(value),
        (value @ Value::Bytes(_), _) => value.into_text(key).map(Value::Text),
        (value, _) => Ok(value),
    }
}

struct Row<'a>(&'a LoadedRecords, usize);

impl Values for Row<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        self.0.get(self.1, key)
    }
}

/// The row that is being added, and the record that it is from.
struct Newest<'a>(&'a LoadedRecords, Record<'a>);

impl Values for Newest<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        let Self(loaded, record) = self;
        if loaded.positions[key.at].is_some() {
            loaded.get(loaded.len, key)
        } else {
            record.get(key)
        }
    }

    fn undeclared(&self, name: &str) -> Option<&Json> {
        self.1.values.undeclared(name)
    }
}

impl Records for LoadedRecords {
    fn len(&self) -> usize {
        self.len
    }

    fn read(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<(), BoxError> {
        self.fault(index).map_or(Ok(()), Err)?;
        visit(Record { values: &Row(self, index), index: Some(index) }, cx)
    }

    fn at_hand(&self, index: usize, visit: &mut dyn FnMut(Record<'_>)) {
        if self.fault(index).is_none() {
            visit(Record { values: &Row(self, index), index: Some(index) });
        }
    }

    fn info(&self) -> SourceInfo {
        let (fingerprint, held_bytes) = (self.fingerprint.unwrap_or(0), self.held_bytes());
        SourceInfo { fingerprint, held_bytes, ..SourceInfo::default() }
    }

    fn has_values_in_fingerprint(&self) -> bool {
        self.fingerprint.is_some()
    }

    fn bytes(&self) -> Option<u64> {
        Some(self.held_bytes())
    }
}
