//! The files that lie beside a sample's own and have its stem, as `cat.txt` does beside `cat.jpg`.
//!
//! Their key is their extension. `json.KEY` reaches inside a `.json` file.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::record::json::{JsonRecord, keys_of};
use crate::record::{Form, Key, Value};
use crate::storage::Files;
use crate::{Ahead, BoxError, Error};

/// The most that one may hold, if it is read as text.
const MOST_TEXT_BYTES: u64 = 16 << 20;
const MISSING: usize = usize::MAX;

#[derive(Clone)]
pub(super) struct Sidecars {
    pub files: Arc<Files>,
    /// Each record's own among them.
    pub numbers: Arc<[usize]>,
    extension: String,
    /// The key inside a JSON file.
    inner: Option<String>,
}

/// The path without `.EXTENSION`, if it ends so in any letter case.
pub(crate) fn without_ending<'a>(path: &'a str, extension: &str) -> Option<&'a str> {
    let (front, own) = path.split_at_checked(path.len().checked_sub(extension.len())?)?;
    front.strip_suffix('.').filter(|_| own.eq_ignore_ascii_case(extension))
}

/// The paths that a sidecar's may begin with. `cat.png` goes with `cat.jpg`, and so does `cat.jpg.png`.
/// `cat.target.png` also goes with `cat.input.png`.
fn stems<'a>(path: &'a str, extension: &str) -> impl Iterator<Item = &'a str> {
    let name = path.rfind('/').map_or(0, |slash| slash + 1);
    let dots = path[name..].rmatch_indices('.').map(move |(dot, _)| &path[..name + dot]);
    dots.take(extension.split('.').count()).chain([path])
}

impl Sidecars {
    /// Those under a key, of all that were listed with `own`. None if no file has one.
    pub fn find(own: &Files, key: &str) -> Option<Self> {
        let inner = key.strip_prefix("json.").map(str::to_owned);
        let extension = if inner.is_some() { "json" } else { key };
        let (mut files, mut by_stem) = (own.emptied(), HashMap::new());
        for path in own.left_out().chain(own.names()) {
            if let Some(stem) = without_ending(&path, extension) {
                by_stem.insert(stem.to_owned(), files.len());
                files.push(path.as_bytes());
            }
        }
        let number = |path: std::borrow::Cow<'_, str>| {
            stems(&path, extension).find_map(|stem| by_stem.get(stem).copied()).unwrap_or(MISSING)
        };
        let numbers: Arc<[_]> = own.names().map(number).collect();
        let (files, extension) = (Arc::new(files), extension.to_owned());
        numbers.iter().any(|&own| own != MISSING).then_some(Self {
            files,
            numbers,
            extension,
            inner,
        })
    }

    /// The keys of those beside the first file.
    pub fn keys_beside_first(own: &Files) -> Vec<String> {
        let first = own.name(0);
        let stem = stems(&first, "").next().unwrap_or(&first);
        let ending = |path: std::borrow::Cow<'_, str>| {
            Some(path.strip_prefix(stem)?.strip_prefix('.')?.to_owned())
        };
        let mut keys = Vec::from_iter(own.left_out().filter_map(ending).collect::<BTreeSet<_>>());
        let json = Self::find(own, "json").and_then(|all| all.text(all.number(0).ok()?).ok());
        let tree = json.and_then(|text| crate::record::json::parse(&text).ok());
        keys.extend(tree.iter().flat_map(keys_of).map(|key| format!("json.{key}")));
        keys
    }

    fn number(&self, index: usize) -> Result<usize, BoxError> {
        match self.numbers[index] {
            MISSING => Err(format!("there is no .{} file beside it", self.extension).into()),
            number => Ok(number),
        }
    }

    fn text(&self, number: usize) -> Result<String, BoxError> {
        let text = self.files.small_text(number, MOST_TEXT_BYTES);
        Ok(text.map_err(|cause| Error::at(self.files.describe(number), cause))?.trim().to_owned())
    }

    /// Whether [`get`](Self::get) reads the file, and does not only name it.
    pub fn is_read_for(&self, key: &Key) -> bool {
        self.inner.is_some() || !matches!(key.form, Form::File(_) | Form::Bytes)
    }

    pub fn get(&self, index: usize, key: &Key) -> Result<Value<'_>, BoxError> {
        let number = self.number(index)?;
        if !self.is_read_for(key) {
            return Ok(Value::File(&self.files, number));
        }
        let text = self.text(number)?;
        let Some(inner) = &self.inner else { return Ok(Value::Text(text.into())) };
        let read = || {
            Ok(match JsonRecord::parse(&text)?.get_named(inner, key)? {
                Value::Text(text) => Value::Text(text.into_owned().into()),
                other => Value::Json(std::borrow::Cow::Owned(other.into_json()?)),
            })
        };
        read().map_err(|cause: BoxError| Error::at(self.files.describe(number), cause).into())
    }

    pub fn fetch_ahead(&self, index: usize) -> Ahead {
        self.number(index)
            .map_or_else(|_| Ahead::default(), |number| self.files.fetch_ahead(number))
    }
}
