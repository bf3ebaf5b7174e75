//! Strings that can be reached by number.

use std::sync::Arc;

use crate::memory::Arena;
use bumpalo::collections::String as ArenaString;

use super::TextFiles;
use super::companions::Companions;
use super::passages::Edges;
use crate::{BoxError, Context, Result, SourceInfo};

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
    /// In place of the text, if the source is tokenised already. Any [`Companions`] are among them.
    pub(super) ids: &'a [u32],
    /// In place of the label, the bits of some `f32`.
    pub(super) floats: &'a [u32],
    /// For a passage of running text.
    pub(super) edges: Edges,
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

pub(super) trait TextSource: Send + Sync {
    fn get<'a>(
        &'a self,
        index: usize,
        arena: &'a Arena<'a>,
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
    pub ids: bool,
    /// Each text is a chat in JSON.
    pub chat: bool,
    /// How many `f32` the label has, if it is of those, and whether it is a list.
    pub floats: usize,
    pub floats_are_list: bool,
    pub companions: Companions,
    /// Each text is a passage of a file.
    pub is_running: bool,
}

impl Parts {
    /// Stored tokens are found by this, so it may only be added to.
    pub fn name_in_store(&self) -> String {
        let Self { pair, label, ids, chat, floats, floats_are_list, companions, is_running } = self;
        let mut name = format!(
            "Parts {{ pair: {pair}, label: {label}, ids: {ids}, chat: {chat}, floats: {floats}, \
             floats_are_list: {floats_are_list} }}"
        );
        name.extend(companions.iter().map(|own| own.name).chain(is_running.then_some("running")));
        name
    }
}

/// Texts that can be reached by number, for [`Encoder::dataset`](super::Encoder::dataset).
#[derive(Clone)]
pub struct Texts {
    pub(super) source: Arc<dyn TextSource>,
    pub(super) len: usize,
    pub(super) parts: Parts,
    pub(super) info: SourceInfo,
    /// Of all the texts, if that is known.
    pub(super) bytes: Option<u64>,
    /// The files whose lines these are.
    pub(super) files: Option<TextFiles>,
    /// Reads them as 0.2.0 did, if that read fewer of their keys.
    pub(super) earlier: Option<Arc<dyn Fn() -> Result<Texts> + Send + Sync>>,
}

struct Generated<F>(F, bool);

impl<F: Fn(usize, &mut ArenaString<'_>, &mut Context<'_>) -> Result<i64, BoxError> + Send + Sync>
    TextSource for Generated<F>
{
    fn get<'a>(
        &'a self,
        index: usize,
        arena: &'a Arena<'a>,
        cx: &mut Context<'_>,
    ) -> Result<Text<'a>, BoxError> {
        let mut text = ArenaString::new_in(arena.bump());
        let label = Some(self.0(index, &mut text, cx)?).filter(|_| self.1);
        Ok(Text { text: text.into_bump_str(), label, ..Text::default() })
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
            parts: Parts { label, ..Parts::default() },
            info: SourceInfo::default(),
            bytes: None,
            files: None,
            earlier: None,
        }
    }

    pub(super) fn as_in_0_2(&self) -> Result<Self> {
        self.earlier.as_ref().map_or_else(|| Ok(self.clone()), |read| read())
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

impl std::fmt::Debug for Texts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Texts").field("len", &self.len).field("parts", &self.parts).finish()
    }
}
