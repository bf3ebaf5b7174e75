//! Strings that can be reached by number.

use std::sync::Arc;

use bumpalo::Bump;
use bumpalo::collections::String as ArenaString;

use crate::{BoxError, Context, Error, SourceInfo};

/// One sample: a text, perhaps a second that is paired with it, and perhaps a label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Text<'a> {
    /// The text.
    pub text: &'a str,
    /// The second text of a pair.
    pub pair: Option<&'a str>,
    /// The label.
    pub label: Option<i64>,
}

impl<'a> Text<'a> {
    /// A text alone.
    pub fn new(text: &'a str) -> Self {
        Self { text, pair: None, label: None }
    }

    /// With a second text.
    pub fn pair(self, pair: &'a str) -> Self {
        Self { pair: Some(pair), ..self }
    }

    /// With a label.
    pub fn label(self, label: i64) -> Self {
        Self { label: Some(label), ..self }
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::new(text)
    }
}

impl<'a> From<&'a String> for Text<'a> {
    fn from(text: &'a String) -> Self {
        Self::new(text)
    }
}

pub(super) trait TextSource: Send + Sync {
    fn get<'a>(
        &'a self,
        index: usize,
        arena: &'a Bump,
        cx: &mut Context<'_>,
    ) -> Result<Text<'a>, BoxError>;
    fn describe(&self, _index: usize) -> Option<String> {
        None
    }
}

/// Which parts every sample of a source has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Parts {
    pub pair: bool,
    pub label: bool,
}

/// Texts that can be reached by number, for [`Encoder::dataset`](super::Encoder::dataset).
#[derive(Clone)]
pub struct Texts {
    pub(super) source: Arc<dyn TextSource>,
    pub(super) len: usize,
    pub(super) parts: Parts,
    pub(super) info: SourceInfo,
}

struct Generated<F>(F, bool);

impl<F: Fn(usize, &mut ArenaString<'_>, &mut Context<'_>) -> Result<i64, BoxError> + Send + Sync>
    TextSource for Generated<F>
{
    fn get<'a>(
        &'a self,
        index: usize,
        arena: &'a Bump,
        cx: &mut Context<'_>,
    ) -> Result<Text<'a>, BoxError> {
        let mut text = ArenaString::new_in(arena);
        let label = Some(self.0(index, &mut text, cx)?).filter(|_| self.1);
        Ok(Text { text: text.into_bump_str(), pair: None, label })
    }
}

impl Texts {
    /// Texts that `write` makes on demand, into a string in the arena.
    ///
    /// ```
    /// use std::fmt::Write;
    /// let sums = batchwell::text::Texts::from_fn(5_000_000, |n, text, _| Ok(write!(text, "{n} + 1 = {}", n + 1)?));
    /// ```
    pub fn from_fn<F>(len: usize, write: F) -> Self
    where
        F: Fn(usize, &mut ArenaString<'_>, &mut Context<'_>) -> Result<(), BoxError>
            + Send
            + Sync
            + 'static,
    {
        Self::generated(len, false, move |index, text, cx| write(index, text, cx).map(|()| 0))
    }

    /// The same, where `write` returns the text's label.
    pub fn labeled_from_fn<F>(len: usize, write: F) -> Self
    where
        F: Fn(usize, &mut ArenaString<'_>, &mut Context<'_>) -> Result<i64, BoxError>
            + Send
            + Sync
            + 'static,
    {
        Self::generated(len, true, write)
    }

    fn generated<F>(len: usize, label: bool, write: F) -> Self
    where
        F: Fn(usize, &mut ArenaString<'_>, &mut Context<'_>) -> Result<i64, BoxError>
            + Send
            + Sync
            + 'static,
    {
        Self {
            source: Arc::new(Generated(write, label)),
            len,
            parts: Parts { pair: false, label },
            info: SourceInfo::default(),
        }
    }

    /// The number of texts.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

/// Copies the texts into one buffer. They must all have a pair or a label if the first does.
impl<'a, T: Into<Text<'a>>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let (mut texts, mut stored) =
            (texts.into_iter().map(Into::into).peekable(), Stored::default());
        let parts = texts
            .peek()
            .map(|first| Parts { pair: first.pair.is_some(), label: first.label.is_some() });
        stored.parts = parts.unwrap_or_default();
        texts.for_each(|text| stored.push(Ok(text)));
        stored.into()
    }
}

/// Texts in one buffer.
#[derive(Default)]
pub(super) struct Stored {
    pub parts: Parts,
    buffer: String,
    /// One entry for each text, and one more for its pair.
    ends: Vec<usize>,
    labels: Vec<i64>,
    /// Bad samples keep their places, and fail where the error policy applies.
    faults: Vec<(usize, Error)>,
}

impl Stored {
    pub fn new(parts: Parts) -> Self {
        Self { parts, ..Self::default() }
    }

    fn stride(&self) -> usize {
        1 + usize::from(self.parts.pair)
    }

    pub fn bytes(&self) -> u64 {
        (self.buffer.len() + 8 * (self.ends.len() + self.labels.len())) as u64
    }

    pub fn push(&mut self, text: Result<Text<'_>, Error>) {
        let text = text.and_then(|text| {
            match self.parts == (Parts { pair: text.pair.is_some(), label: text.label.is_some() }) {
                true => Ok(text),
                false => Err(Error::config("either every text has a pair or a label, or none has")),
            }
        });
        let text = text
            .map_err(|error| self.faults.push((self.ends.len() / self.stride(), error)))
            .unwrap_or_default();
        for part in [text.text, text.pair.unwrap_or("")].into_iter().take(self.stride()) {
            self.buffer.push_str(part);
            self.ends.push(self.buffer.len());
        }
        self.labels.extend(self.parts.label.then_some(text.label.unwrap_or(0)));
    }

    /// Refuses to grow past half of the machine's memory.
    pub fn check_size(&self) -> Result<(), Error> {
        crate::system::check_loadable(self.bytes(), "stream it, or store it uncompressed")
    }
}

impl From<Stored> for Texts {
    fn from(stored: Stored) -> Self {
        let fingerprint = xxhash_rust::xxh3::xxh3_64(stored.buffer.as_bytes());
        let info = SourceInfo { fingerprint, held_bytes: stored.bytes(), ..SourceInfo::default() };
        Self {
            len: stored.ends.len() / stored.stride(),
            parts: stored.parts,
            info,
            source: Arc::new(stored),
        }
    }
}

impl TextSource for Stored {
    fn get<'a>(
        &'a self,
        index: usize,
        _: &'a Bump,
        _: &mut Context<'_>,
    ) -> Result<Text<'a>, BoxError> {
        if let Ok(at) = self.faults.binary_search_by_key(&index, |(index, _)| *index) {
            return Err(self.faults[at].1.clone().into());
        }
        let part = |number: usize| {
            &self.buffer
                [number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
        };
        let first = index * self.stride();
        Ok(Text {
            text: part(first),
            pair: self.parts.pair.then(|| part(first + 1)),
            label: self.labels.get(index).copied(),
        })
    }
}

impl std::fmt::Debug for Texts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Texts").field("len", &self.len).field("parts", &self.parts).finish()
    }
}
