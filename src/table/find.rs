//! Which files make up a table, and in what format they are.

use std::cell::Cell;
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
            Self::Parquet => has_extension(name, &["parquet", "parq", "pq"]),
            Self::Csv => has_extension(name, &["csv", "tsv"]),
        }
    }

    pub fn find(self, source: &Path) -> Result<Files> {
        let what = if self == Self::Parquet { "Parquet files" } else { "CSV files" };
        list(source, |name| self.names(name), what)
    }
}

/// The files of whichever format the source is in.
pub(super) fn either(source: &Path) -> Result<(Kind, Files)> {
    let is_table = |name: &str| Kind::Parquet.names(name) || Kind::Csv.names(name);
    let files = list(source, is_table, "Parquet or CSV files")?;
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

/// What Spark and its kin write beside the data: `_SUCCESS` and `_temporary/`.
fn is_bookkeeping(name: &str) -> bool {
    name.split('/').any(|part| part.starts_with('_') && !part.contains('='))
        || name.ends_with(".crc")
        || name.ends_with("$folder$")
}

/// The files whose names are wanted, or else those whose names tell no format.
fn list(source: &Path, is_wanted: impl Fn(&str) -> bool, what: &str) -> Result<Files> {
    let is_delta = Cell::new(false);
    let files = Files::find(source, |name| {
        is_delta.update(|seen| seen || name.starts_with("_delta_log/"));
        !is_bookkeeping(name) && is_wanted(name)
    })?;
    if files.is_empty() {
        let is_unnamed = |name: &str| !is_bookkeeping(name) && has_extension(name, &["", "txt"]);
        return Files::find(source, is_unnamed)?.require_some(source, what);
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
