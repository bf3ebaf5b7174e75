//! Which files make up a table, and in what format they are.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::Path;

use crate::storage::{Files, has_extension};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Parquet,
    Csv,
}

impl Kind {
    fn names(self, name: &str) -> bool {
        match self {
            // pandas suggests names such as `a.parquet.gzip`.
            Self::Parquet => {
                let bare = name.trim_end_matches(".gzip").trim_end_matches(".snappy");
                has_extension(bare, &["parquet", "parq", "pq"]) && !is_set_aside(name)
            }
            Self::Csv => has_extension(name, &["csv", "tsv"]),
        }
    }

    pub fn find(self, source: &Path) -> Result<Files> {
        let what = if self == Self::Parquet { "Parquet files" } else { "CSV files" };
        list(source, &[self], what)
    }
}

/// The files of whichever format the source is in.
pub(super) fn either(source: &Path) -> Result<(Kind, Files)> {
    let files = list(source, &[Kind::Parquet, Kind::Csv], "Parquet or CSV files")?;
    let count = |kind: Kind| (0..files.len()).filter(|&n| kind.names(&files.name(n))).count();
    let mut heads = (0..files.len()).map(|n| {
        files.open(n).and_then(|file| file.head(4)).map_err(|e| Error::at(files.describe(n), e))
    });
    let head = heads.find(|head| !head.as_ref().is_ok_and(Vec::is_empty)).transpose()?;
    let is_parquet = head.is_some_and(|head| head == b"PAR1" || head == b"PARE")
        || 2 * count(Kind::Parquet) >= files.len();
    let (kind, other) =
        if is_parquet { (Kind::Parquet, Kind::Csv) } else { (Kind::Csv, Kind::Parquet) };
    Ok((kind, if count(other) == 0 { files } else { kind.find(source)? }))
}

/// Spark and its kin start with `_` what is not data: `_SUCCESS` and `_temporary/`.
fn is_set_aside(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('_') && !part.contains('='))
}

/// The files of these kinds. If there are none, those whose names tell no format, or else whatever
/// a glob matches.
fn list(source: &Path, kinds: &[Kind], what: &str) -> Result<Files> {
    let is_named = |name: &str| {
        let folders = name.rsplit_once('/').map_or("", |(folders, _)| folders);
        kinds.iter().any(|kind| kind.names(name)) && !is_set_aside(folders)
    };
    let may_be_data =
        |name: &str| !is_set_aside(name) && !name.ends_with(".crc") && !name.ends_with("$folder$");
    // Hive and Trino give their parts no extension.
    let (is_delta, unnamed) = (Cell::new(false), RefCell::new(HashSet::new()));
    let mut files = Files::find(source, |name| {
        is_delta.update(|seen| seen || name.starts_with("_delta_log/"));
        let may_be_part =
            kinds.contains(&Kind::Parquet) && may_be_data(name) && has_extension(name, &[""]);
        is_named(name) || (may_be_part && unnamed.borrow_mut().insert(name.to_owned()))
    })?;
    files.retain(|files, number| {
        // A file that cannot be read stays, so that the failure is reported.
        let head = || files.open(number).and_then(|file| file.head(4));
        !unnamed.borrow().contains(&*files.name(number))
            || !head().is_ok_and(|head| head != b"PAR1")
    });
    if files.is_empty() {
        let is_glob =
            source.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'*'));
        let is_wanted =
            |name: &str| may_be_data(name) && (is_glob || has_extension(name, &["", "txt"]));
        return Files::find(source, is_wanted)?.require_some(source, what);
    }
    if is_delta.get() {
        return Err(Error::data(format_args!(
            "{}: it is part of a Delta Lake table, whose folder may hold deleted rows; export the \
             table as plain Parquet, or name its files with a glob",
            files.describe(0)
        )));
    }
    Ok(files)
}
