//! A list of files as records. Their keys are `file`, `folder`, `__key__`, the extensions of the files
//! beside them, and those of any rows that go with them.

use std::sync::Arc;

use super::FileList;
use super::classes::{class_name, folder_of};
use super::sidecars::Sidecars;
use crate::message::listing;
use crate::record::{
    Container, Form, Key, Keys, LoadedRecords, Record, Records, Value, Values, Visit, Visitor,
};
use crate::storage::Files;
use crate::{Ahead, BoxError, Context, Error, Result, SourceInfo};

/// Where the value under a key comes from.
#[derive(Clone)]
pub(super) enum Origin {
    File,
    Folder,
    Name,
    /// The list's own number of the class, or −1.
    Label,
    /// Another file for each record: a list, and each record's number in it.
    Beside(Arc<Files>, Arc<[usize]>),
    Sidecar(Sidecars),
    Row,
}

impl Origin {
    /// None if only a row could have the key.
    pub fn of(key: &Key) -> Option<Self> {
        match (&*key.name, key.form) {
            (Key::FILE, Form::File(_) | Form::Bytes) => Some(Self::File),
            (Key::FOLDER | Key::OWN_FOLDER, _) => Some(Self::Folder),
            // A mask is paired later.
            (Key::NAME | FolderRecords::MASK, _) => Some(Self::Name),
            (FolderRecords::LABEL, _) => Some(Self::Label),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub(crate) struct FolderRecords {
    pub list: FileList,
    /// One for each key.
    pub(super) origins: Vec<Origin>,
    pub(super) rows: Option<Arc<LoadedRecords>>,
    /// Each record's row, unless that is its own number.
    pub(super) row_numbers: Option<Arc<[usize]>>,
}

impl FolderRecords {
    /// The key of [`FileList::label`].
    pub const LABEL: &str = "__label__";
    /// The key of the file that [`with_masks`](Self::with_masks) gives each record.
    pub const MASK: &str = "__mask__";

    pub fn new(list: FileList, keys: &Keys) -> Result<Self> {
        let origin = |key: &Key| {
            let sidecars = || Sidecars::find(&list.files, &key.name).map(Origin::Sidecar);
            Origin::of(key).or_else(sidecars).ok_or_else(|| {
                Error::config(format_args!(
                    "{}: without metadata, a file has no {:?}, only {}",
                    list.files.describe(0),
                    key.name,
                    listing(list.known_keys())
                ))
            })
        };
        let origins = keys.iter().map(origin).collect::<Result<_>>()?;
        Ok(Self { list, origins, rows: None, row_numbers: None })
    }

    fn fault(&self, index: usize) -> Option<Error> {
        self.rows.as_ref()?.fault(self.row_of(index))
    }

    fn row_of(&self, index: usize) -> usize {
        self.row_numbers.as_ref().map_or(index, |own| own[index])
    }

    /// As [`new`](Self::new), for keys that every file is known to have, so that it cannot fail.
    pub fn of_own_keys(list: FileList, keys: &Keys) -> Self {
        let origins = keys.iter().map(|key| Origin::of(key).unwrap_or(Origin::Row)).collect();
        Self { list, origins, rows: None, row_numbers: None }
    }

    /// Takes out the records with these numbers, which must be in order.
    pub fn remove(&mut self, numbers: &[usize]) {
        if numbers.is_empty() {
            return;
        }
        let kept: Vec<_> =
            (0..self.len()).filter(|index| numbers.binary_search(index).is_err()).collect();
        let of_kept = |all: &[usize]| kept.iter().map(|&index| all[index]).collect();
        self.row_numbers = self
            .rows
            .as_ref()
            .map(|_| self.row_numbers.as_deref().map_or(kept[..].into(), of_kept));
        for origin in &mut self.origins {
            if let Origin::Beside(_, numbers) | Origin::Sidecar(Sidecars { numbers, .. }) = origin {
                *numbers = of_kept(numbers);
            }
        }
        self.list.labels = kept.iter().map(|&index| self.list.labels[index]).collect();
        Arc::make_mut(&mut self.list.files).remove(numbers);
    }

    /// `numbers` has each record's file among `masks`.
    pub fn with_masks(&mut self, key: &Key, masks: Files, numbers: Arc<[usize]>) {
        self.origins[key.at] = Origin::Beside(Arc::new(masks), numbers);
    }
}

pub(super) fn folder_value(files: &Files, index: usize) -> Result<Value<'_>, BoxError> {
    let folder = folder_of(files, index).ok_or("it is in no class folder")?;
    Ok(Value::Text(str::from_utf8(folder).map_or_else(|_| class_name(folder).into(), Into::into)))
}

struct FileValues<'a>(&'a FolderRecords, usize);

impl Values for FileValues<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        let &Self(records @ FolderRecords { list, origins, rows, .. }, index) = self;
        match (&origins[key.at], rows) {
            (Origin::File, _) => Ok(Value::File(&list.files, index)),
            (Origin::Folder, _) => folder_value(&list.files, index),
            (Origin::Name, _) => Ok(Value::Text(list.files.name(index))),
            (Origin::Label, _) => Ok(Value::Integer(list.label(index))),
            (Origin::Beside(files, numbers), _) => Ok(Value::File(files, numbers[index])),
            (Origin::Sidecar(sidecars), _) => sidecars.get(index, key),
            (Origin::Row, Some(rows)) => rows.get(records.row_of(index), key),
            (Origin::Row, None) => Ok(Value::Null),
        }
    }
}

impl Container for FileList {
    fn files(&self) -> &Files {
        &self.files
    }

    fn has(&self, name: &str) -> bool {
        [Key::FILE, Key::FOLDER, Key::NAME].contains(&name)
            || Sidecars::find(&self.files, name).is_some()
    }

    fn known_keys(&self) -> Vec<String> {
        let own = [Key::FILE, Key::FOLDER].map(str::to_owned);
        own.into_iter().chain(Sidecars::keys_beside_first(&self.files)).collect()
    }

    fn scan(&self, keys: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        let records = FolderRecords::new(self.clone(), keys)?;
        for index in 0..self.len() {
            let file = self.files.describe(index);
            let flow = visit(&file, Ok(Record::of(&FileValues(&records, index))));
            if flow.map_err(|cause| Error::at(file, cause))?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Records for FolderRecords {
    fn len(&self) -> usize {
        self.list.len()
    }

    fn read(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<(), BoxError> {
        self.fault(index).map_or(Ok(()), Err)?;
        visit(Record { values: &FileValues(self, index), index: Some(index) }, cx)
    }

    fn at_hand(&self, index: usize, visit: &mut dyn FnMut(Record<'_>)) {
        if self.fault(index).is_none() {
            visit(Record { values: &FileValues(self, index), index: Some(index) });
        }
    }

    fn reads_file_for(&self, key: &Key) -> bool {
        matches!(&self.origins[key.at], Origin::Sidecar(own) if own.is_read_for(key))
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        let of = |origin: &Origin| match origin {
            Origin::Sidecar(own) => Some(own.fetch_ahead(index)),
            _ => None,
        };
        self.origins.iter().filter_map(of).collect()
    }

    fn name(&self, index: usize) -> Option<String> {
        Some(self.list.files.describe(index))
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.list.info();
        info.held_bytes += self.rows.as_ref().map_or(0, |rows| rows.held_bytes());
        info.held_bytes += self.row_numbers.as_deref().map_or(0, size_of_val) as u64;
        for origin in &self.origins {
            if let Origin::Beside(files, numbers)
            | Origin::Sidecar(Sidecars { files, numbers, .. }) = origin
            {
                info.held_bytes += files.held_bytes() + size_of_val(&**numbers) as u64;
                info.fetch_bytes = info.fetch_bytes.max(files.fetch_bytes());
            }
        }
        info
    }

    fn has_values_in_fingerprint(&self) -> bool {
        false
    }

    fn files(&self, key: &Key) -> Option<&Files> {
        Some(match &self.origins[key.at] {
            Origin::Beside(files, _) | Origin::Sidecar(Sidecars { files, .. }) => files,
            _ => &self.list.files,
        })
    }
}
