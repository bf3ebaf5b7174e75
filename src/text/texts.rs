//! Strings that can be reached by number.

use std::sync::Arc;

use bumpalo::collections::String as ArenaString;

use super::corpus::{Corpus, Reading};
use super::reader::TextReader;
use crate::record::{
    Check, Form, Key, Keys, LoadedRecords, Output, Record, Records, Value, Values, Visit,
};
use crate::values::{LabelOutput, LabelRule};
use crate::{BoxError, Context, Error, Result, SourceInfo};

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
        Self { text, ..Self::default() }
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

impl Values for Text<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        Ok(match (key.form, key.at) {
            (Form::Integer, _) => self.label.map_or(Value::Null, Value::Integer),
            (_, 0) => Value::Text(self.text.into()),
            _ => self.pair.map_or(Value::Null, |pair| Value::Text(pair.into())),
        })
    }
}

/// For texts that have the parts of this one.
fn reading_of(first: Text<'_>) -> Reading {
    let mut keys = Keys::default();
    let text = TextReader::of_form(Form::Text, "text", first.pair.map(|_| "pair"), &mut keys);
    let label = first.label.map(|_| LabelOutput::new(&["label"], LabelRule::Whole, &mut keys));
    Reading { keys, text, label }
}

/// Texts that can be reached by number, for [`Encoder::dataset`](super::Encoder::dataset).
#[derive(Clone)]
pub struct Texts {
    pub(super) records: Arc<dyn Records>,
    pub(super) reading: Reading,
    /// Where they are from, if from files.
    pub(super) corpus: Option<Corpus>,
    /// Why they cannot be used.
    pub(super) refusal: Option<Error>,
}

/// Copies the texts into one buffer. They must all have a pair or a label if the first does.
impl<'a, T: Into<Text<'a>>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut texts = texts.into_iter().map(Into::into).peekable();
        let first = texts.peek().copied().unwrap_or_default();
        let reading = reading_of(first);
        let mut loaded = LoadedRecords::new(&reading.keys, |_| true);
        let pushed = texts.try_for_each(|text| match (text.pair.is_some(), text.label.is_some()) {
            parts if parts == (first.pair.is_some(), first.label.is_some()) => {
                loaded.push(Record::of(&text), &|_| Ok(()))
            }
            _ => Err(Error::config("either every text has a pair or a label, or none has").into()),
        });
        let refusal =
            pushed.err().map(|cause| Error::at(format_args!("text {}", loaded.len()), cause));
        Self { records: Arc::new(loaded), reading, corpus: None, refusal }
    }
}

struct Generated<F>(usize, F);

impl<F: Fn(usize, &mut ArenaString<'_>, &mut Context<'_>) -> Result<i64, BoxError> + Send + Sync>
    Records for Generated<F>
{
    fn len(&self) -> usize {
        self.0
    }

    fn read(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<(), BoxError> {
        let mut text = ArenaString::new_in(cx.arena());
        let label = self.1(index, &mut text, cx)?;
        visit(Record { values: &Text::new(&text).label(label), index: Some(index) }, cx)
    }

    fn info(&self) -> SourceInfo {
        SourceInfo::default()
    }
}

impl Texts {
    pub(super) fn of(corpus: Corpus) -> Result<Self> {
        let container = Arc::clone(&corpus.container);
        Self::found_by(corpus, |keys, check| container.dataset(keys, check))
    }

    pub(crate) fn found_by(
        corpus: Corpus,
        find: impl FnOnce(&Keys, &Check<'_>) -> Result<Arc<dyn Records>>,
    ) -> Result<Self> {
        let reading = corpus.reading();
        let records = find(&reading.keys, &|record| {
            reading.text.read(record)?;
            reading.label.iter().try_for_each(|label| label.check(record))
        })?;
        Ok(Self { records, reading, corpus: Some(corpus), refusal: None })
    }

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
        let labeled =
            Self::labeled_from_fn(len, move |index, text, cx| write(index, text, cx).map(|()| 0));
        Self { reading: reading_of(Text::default()), ..labeled }
    }

    /// The same, where `write` returns the text's label.
    pub fn labeled_from_fn<F>(len: usize, write: F) -> Self
    where
        F: Fn(usize, &mut ArenaString<'_>, &mut Context<'_>) -> Result<i64, BoxError>
            + Send
            + Sync
            + 'static,
    {
        let reading = reading_of(Text::default().label(0));
        Self { records: Arc::new(Generated(len, write)), reading, corpus: None, refusal: None }
    }

    /// The number of texts.
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

debug_by_name!(Texts);
