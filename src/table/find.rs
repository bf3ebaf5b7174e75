//! Which format a table is in.

use std::path::Path;

use crate::storage::{Files, Kind, Listing};
use crate::{Error, Result};

pub(super) fn files_of(source: &Path, kind: Kind) -> Result<Files> {
    Ok(Listing::of(source)?.choose_table(&[kind])?.logged())
}

/// The files of whichever format the source is in.
pub(super) fn any(source: &Path) -> Result<(Kind, Files)> {
    let listing = Listing::of(source)?;
    let count = |files: &Files, kind| {
        (0..files.len()).filter(|&n| Kind::of_name(&files.name(n)) == Some(kind)).count()
    };
    let has = |kind| count(&listing.files, kind) > 0;
    let kind = if has(Kind::Arrow) && !has(Kind::Parquet) && !has(Kind::Csv) {
        Kind::Arrow
    } else {
        let files = listing.clone().choose_table(&[Kind::Parquet, Kind::Csv])?.files;
        if count(&files, Kind::JsonLines) > 0 && first_head(&files)?.starts_with(b"{") {
            return Err(Error::data(format_args!(
                "{}: it is JSONL, and a table is Parquet, Arrow or CSV; open it with `batchwell::open` or `TextFiles::jsonl`",
                listing.shown()
            )));
        }
        let is_parquet = 2 * count(&files, Kind::Parquet) >= files.len()
            || Kind::of_head(&first_head(&files)?) == Some(Kind::Parquet);
        if is_parquet { Kind::Parquet } else { Kind::Csv }
    };
    Ok((kind, listing.choose_table(&[kind])?.logged()))
}

/// The first bytes of the first file that has any.
fn first_head(files: &Files) -> Result<Vec<u8>> {
    for number in 0..files.len() {
        let head = files.open(number).and_then(|file| file.head(4));
        let head = head.map_err(|cause| Error::at(files.describe(number), cause))?;
        if !head.is_empty() {
            return Ok(head);
        }
    }
    Ok(Vec::new())
}
