//! Which values of a record are read.

use crate::source::hash_of_names;
use crate::storage::Kind;

/// What an output wants to find under a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    /// A file's contents, or its path.
    File(Kind),
    Text,
    /// Nested values as a text of JSON, with their keys in the stored order.
    Json,
    /// The same for a chat's messages, of which only what a template may print is needed.
    Messages,
    /// Bytes as they are stored, which are never a path.
    Bytes,
    Integer,
    /// A number or a list of them, however the format spells those.
    Number,
    /// A list of `u32`.
    Ids,
    /// A list of `i32`.
    Integers,
    /// Where a sample lies in its file.
    Seconds,
    /// A number, a name or a list, as it is stored.
    Any,
}

#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub name: String,
    pub form: Form,
    /// Its position among all the keys that are read.
    pub at: usize,
    /// Whether a record that lacks it has a null there, and is no bad sample.
    pub is_optional: bool,
}

impl Key {
    /// The sample's own file, in a folder or in a shard.
    pub const FILE: &str = "file";
    /// The folder that it lies in, which may be its class.
    pub const FOLDER: &str = "folder";
    /// The folder that it lies in, even where its row has a column that is called "folder".
    pub const OWN_FOLDER: &str = "__folder__";
    /// Its path, its key in a shard, or its file and its row.
    pub const NAME: &str = "__key__";
}

/// Each output adds its keys, and a container is then opened for all of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys {
    all: Vec<Key>,
    /// The names of the text, its pair and the label, as checkpoints of JSON files hold them.
    pub in_checkpoints: Vec<Option<String>>,
    /// Whether the user has named each field. Every row of a list is then one sample, good or bad.
    pub are_for_fields: bool,
}

impl Keys {
    pub fn of(names: &[impl AsRef<str>], form: Form) -> Self {
        let mut keys = Self::default();
        names.iter().for_each(|name| drop(keys.add(name.as_ref(), form)));
        keys
    }

    pub fn add(&mut self, name: &str, form: Form) -> Key {
        self.push(name, form, false)
    }

    pub fn add_optional(&mut self, name: &str, form: Form) -> Key {
        self.push(name, form, true)
    }

    fn push(&mut self, name: &str, form: Form, is_optional: bool) -> Key {
        let key = Key { name: name.to_owned(), form, at: self.all.len(), is_optional };
        self.all.push(key.clone());
        key
    }

    pub fn want_files(&self) -> bool {
        self.iter().any(|key| matches!(key.form, Form::File(_) | Form::Bytes))
    }

    /// Whether [`Key::NAME`] is read, for which a record must know its file and its row.
    pub fn want_row_names(&self) -> bool {
        self.iter().any(|key| key.name == Key::NAME)
    }

    /// A hash of the names, by which a checkpoint tells that other keys are read of the same
    /// records.
    pub fn hash(&self) -> u64 {
        hash_of_names(self.iter().map(|key| key.name.to_lowercase()))
    }
}

impl std::ops::Deref for Keys {
    type Target = [Key];
    fn deref(&self) -> &[Key] {
        &self.all
    }
}
