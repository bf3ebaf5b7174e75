//! Texts in one buffer.

use std::sync::Arc;

use super::passages::Edges;
use super::texts::{Parts, TextSource};
use super::{Text, Texts};
use crate::memory::Arena;
use crate::prepare::Loading;
use crate::{BoxError, Context, Error, Result, SourceInfo};

/// What a stored error takes, besides its message and a copy of that in its cause.
const FAULT_BYTES: usize = 256;

pub(super) struct Stored {
    parts: Parts,
    buffer: String,
    /// One entry for each text, and one more for its pair.
    ends: Vec<usize>,
    labels: Vec<i64>,
    floats: Vec<u32>,
    edges: Vec<Edges>,
    /// For samples that are tokenised already. `ends` then counts in these.
    ids: Vec<u32>,
    /// Bad samples keep their places, and fail where the error policy applies.
    faults: Vec<Fault>,
    fault_bytes: usize,
    loading: Loading,
}

/// Consecutive samples that are bad for one reason, as when a key is missing from a whole file.
struct Fault {
    first: usize,
    count: usize,
    /// The file and the line of the first, unless `cause` tells them.
    place: Option<(String, u64)>,
    cause: Error,
}

/// Copies the texts into one buffer. They must all have a pair or a label if the first does.
impl<'a, T: Into<Text<'a>>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut texts = texts.into_iter().map(Into::into).peekable();
        let mut stored = Stored::new(texts.peek().map(Parts::of).unwrap_or_default());
        texts.for_each(|text| stored.push(Ok(text)));
        stored.into()
    }
}

impl Parts {
    fn of(text: &Text<'_>) -> Self {
        Self { pair: text.pair.is_some(), label: text.label.is_some(), ..Self::default() }
    }
}

impl Stored {
    pub fn new(parts: Parts) -> Self {
        Self {
            parts,
            buffer: String::new(),
            ends: Vec::new(),
            labels: Vec::new(),
            floats: Vec::new(),
            edges: Vec::new(),
            ids: Vec::new(),
            faults: Vec::new(),
            fault_bytes: 0,
            loading: Loading::new("stream it, or store it uncompressed"),
        }
    }

    fn stride(&self) -> usize {
        1 + usize::from(self.parts.pair)
    }

    fn len(&self) -> usize {
        self.ends.len() / self.stride()
    }

    fn bytes(&self) -> u64 {
        (self.buffer.len()
            + 4 * (self.floats.len() + self.ids.len())
            + 8 * (self.ends.len() + self.labels.len())
            + self.fault_bytes) as u64
    }

    pub fn push_within_limit(&mut self, text: Result<Text<'_>>) -> Result<()> {
        let added = text.as_ref().map_or(0, |text| {
            size_of_val(text.ids) + text.text.len() + text.pair.map_or(0, str::len)
        });
        self.loading.grow_to(self.bytes() + added as u64)?;
        self.push(text);
        Ok(())
    }

    pub fn push_bad_line(&mut self, file: String, line: u64, cause: BoxError) -> Result<()> {
        self.loading.grow_to(self.bytes())?;
        let (index, cause) = (self.len(), Error::data(cause));
        let goes_on = |last: &&mut Fault| {
            last.first + last.count == index
                && last
                    .place
                    .as_ref()
                    .is_some_and(|(own, first)| *own == file && first + last.count as u64 == line)
                && last.cause.to_string() == cause.to_string()
        };
        match self.faults.last_mut().filter(goes_on) {
            Some(last) => last.count += 1,
            None => self.add_fault(Some((file, line)), cause),
        }
        self.add(Text::default());
        Ok(())
    }

    fn push(&mut self, text: Result<Text<'_>>) {
        match text {
            Ok(text)
                if (text.pair.is_some(), text.label.is_some())
                    == (self.parts.pair, self.parts.label) =>
            {
                return self.add(text);
            }
            Ok(_) => {
                self.add_fault(
                    None,
                    Error::config("either every text has a pair or a label, or none has"),
                );
            }
            Err(cause) => self.add_fault(None, cause),
        }
        self.add(Text::default());
    }

    fn add_fault(&mut self, place: Option<(String, u64)>, cause: Error) {
        let file_bytes = place.as_ref().map_or(0, |(file, _)| file.len());
        self.fault_bytes += FAULT_BYTES + file_bytes + 2 * cause.to_string().len();
        self.faults.push(Fault { first: self.len(), count: 1, place, cause });
    }

    fn add(&mut self, text: Text<'_>) {
        for part in [text.text, text.pair.unwrap_or("")].into_iter().take(self.stride()) {
            self.buffer.push_str(part);
            self.ids.extend_from_slice(text.ids);
            self.ends.push(self.buffer.len() + self.ids.len());
        }
        self.floats.extend_from_slice(text.floats);
        self.floats.resize(self.len() * self.parts.floats, 0);
        self.edges.extend(self.parts.is_running.then_some(text.edges));
        self.labels.extend(self.parts.label.then_some(text.label.unwrap_or(0)));
    }

    fn fault(&self, index: usize) -> Option<Error> {
        let before = self.faults.partition_point(|fault| fault.first <= index);
        let fault =
            self.faults[..before].last().filter(|fault| index < fault.first + fault.count)?;
        let Some((file, first_line)) = &fault.place else { return Some(fault.cause.clone()) };
        let line = first_line + (index - fault.first) as u64;
        Some(Error::at(format_args!("{file}, line {line}"), fault.cause.clone()))
    }
}

impl From<Stored> for Texts {
    fn from(stored: Stored) -> Self {
        let fingerprint = match stored.parts.ids {
            true => crate::order::fingerprint(stored.ids.iter().map(|&id| id.into())),
            false => twox_hash::XxHash3_64::oneshot(stored.buffer.as_bytes()),
        };
        let info = SourceInfo { fingerprint, held_bytes: stored.bytes(), ..SourceInfo::default() };
        let bytes = Some(info.held_bytes);
        Self {
            len: stored.len(),
            parts: stored.parts,
            info,
            bytes,
            files: None,
            earlier: None,
            source: Arc::new(stored),
        }
    }
}

impl TextSource for Stored {
    fn get<'a>(
        &'a self,
        index: usize,
        _: &'a Arena<'a>,
        _: &mut Context<'_>,
    ) -> Result<Text<'a>, BoxError> {
        if let Some(fault) = self.fault(index) {
            return Err(fault.into());
        }
        let span = |number: usize| {
            number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]
        };
        let (first, Parts { pair, ids, floats, .. }) = (index * self.stride(), self.parts);
        Ok(Text {
            text: if ids { "" } else { &self.buffer[span(first)] },
            pair: pair.then(|| &self.buffer[span(first + 1)]),
            label: self.labels.get(index).copied(),
            ids: if ids { &self.ids[span(first)] } else { &[] },
            floats: &self.floats[index * floats..][..floats],
            edges: self.edges.get(index).copied().unwrap_or_default(),
        })
    }
}
