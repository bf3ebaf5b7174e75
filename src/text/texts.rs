//! Strings that can be reached by number.

use std::sync::Arc;

use crate::memory::Arena;
use bumpalo::collections::String as ArenaString;

use crate::{BoxError, Context, SourceInfo};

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
    /// In place of the text, if the source is tokenised already.
    pub(super) ids: &'a [u32],
    /// In place of the label, the bits of some `f32`.
    pub(super) floats: &'a [u32],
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

impl std::fmt::Debug for Texts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Texts").field("len", &self.len).field("parts", &self.parts).finish()
    }
}
