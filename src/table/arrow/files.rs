//! The files of a table, and their columns.

use std::collections::HashSet;

use super::file::ArrowFile;
use crate::prepare::Progress;
use crate::storage::Files;
use crate::table::merge::MergedColumns;
use crate::table::notes::{Notes, class_names, index_columns};
use crate::{Error, Result, SourceInfo};

pub(in crate::table) struct ArrowFiles {
    pub(super) files: Files,
    pub(super) mapped: Vec<ArrowFile>,
    pub(super) merged: MergedColumns,
    pub(super) notes: Notes,
    pub(super) info: SourceInfo,
}

impl ArrowFiles {
    pub fn open(mut files: Files) -> Result<Self> {
        keep_saved_parts(&mut files)?;
        let (mut mapped, mut info) = (Vec::new(), SourceInfo::default());
        let mut progress = Progress::new("mapping Arrow files", files.len());
        for number in 0..files.len() {
            progress.step(number)?;
            let file = files
                .open(number)
                .map_err(Into::into)
                .and_then(|file| ArrowFile::open(&file, &mut info));
            mapped.push(file.map_err(|cause| Error::at(files.describe(number), cause))?);
        }
        Ok(Self::of(files, mapped, info))
    }

    pub(super) fn of(files: Files, mapped: Vec<ArrowFile>, info: SourceInfo) -> Self {
        let infos = |file: &ArrowFile| {
            file.columns.iter().map(|column| column.info.clone()).collect::<Vec<_>>()
        };
        let mut merged = MergedColumns::new(files.describe(0), infos(&mapped[0]));
        for (number, file) in mapped.iter().enumerate().skip(1) {
            merged.add_file(&files.describe(number), &infos(file));
        }
        let notes = mapped.iter().filter_map(|file| file.schema.metadata().get("pandas"));
        let pandas_index = notes.flat_map(|note| index_columns(note.as_bytes())).collect();
        let note = mapped[0].schema.metadata().get("huggingface");
        let class_names = note.map(|note| class_names(note.as_bytes())).unwrap_or_default();
        Self { files, mapped, merged, notes: Notes { pandas_index, class_names }, info }
    }
}

/// Leaves out the `cache-*.arrow` files that `map` and `shuffle` put beside a saved dataset, and fails if names
/// such as `data-00000-of-00003.arrow` show that a part is missing.
fn keep_saved_parts(files: &mut Files) -> Result<()> {
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let is_cache = |path: &str| file_name(path).starts_with("cache-");
    if !(0..files.len()).all(|number| is_cache(&files.name(number))) {
        files.retain(|path| !is_cache(path));
    }
    let names: HashSet<_> = (0..files.len()).map(|number| files.name(number)).collect();
    for number in (0..files.len()).filter(|_| files.is_whole_folder()) {
        let path = files.name(number);
        let Some((front, total)) =
            path.strip_suffix(".arrow").and_then(|bare| bare.rsplit_once("-of-"))
        else {
            continue;
        };
        let Some((front, own)) = front.rsplit_once('-') else { continue };
        let (Ok(count), Ok(part)) = (total.parse::<u64>(), own.parse::<u64>()) else { continue };
        let next = format!("{front}-{:01$}-of-{total}.arrow", (part + 1) % count.max(1), own.len());
        if part < count && !names.contains(&*next) {
            return Err(Error::at(files.describe(number), format!("the part {next:?} is missing")));
        }
    }
    Ok(())
}
