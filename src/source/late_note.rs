//! What a source notices only while it is read.

use std::sync::Arc;

use once_cell::sync::OnceCell;

/// A line for [`Loader::notes`](crate::Loader::notes) that a source may write once. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct LateNote(Arc<OnceCell<String>>);

impl LateNote {
    pub fn write(&self, line: impl FnOnce() -> String) {
        self.0.get_or_init(line);
    }

    pub fn line(&self) -> Option<&String> {
        self.0.get()
    }
}
