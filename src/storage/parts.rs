//! Refuses a source of which a part would be lost, or read twice.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Files;
use super::kinds::{Kind, OTHER_COMPRESSIONS, without_compression};
use super::litter::is_description;
use super::split_names::family;
use crate::{Error, Result};

/// A path without its ending for a compression that can be read.
fn plain_path(path: &str) -> &str {
    let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
    &path[..name_start + without_compression(path).len()]
}

/// Fails for a part that would be left out for its compression, unless it has been unpacked.
pub(super) fn refuse_unread_parts(files: &Files, is_data: impl Fn(&str) -> bool) -> Result<()> {
    let mut plain = None::<HashSet<_>>;
    for (number, path) in files.names().enumerate() {
        let Some((bare, end)) = path.rsplit_once('.') else { continue };
        if OTHER_COMPRESSIONS.iter().any(|known| known.eq_ignore_ascii_case(end))
            && Kind::of_name(bare).is_some()
            && is_data(bare)
            && !is_description(bare)
        {
            let all = || files.names().map(|path| plain_path(&path).to_owned()).collect();
            if !plain.get_or_insert_with(all).contains(bare) {
                let cause = format!(
                    "this part is compressed as .{end}, which is not read; unpack it, or use gzip, zstd, xz or bzip2"
                );
                return Err(Error::at(files.describe(number), cause));
            }
        }
    }
    Ok(())
}

/// Both `a.csv` and `a.csv.gz` would give every row twice.
pub(super) fn refuse_compressed_twins(files: &Files) -> Result<()> {
    let paths: Vec<_> = files.names().collect();
    let mut seen = HashSet::new();
    let is_twin = |&number: &usize| {
        !seen.insert(plain_path(&paths[number])) && !files.is_named_outright(number)
    };
    (0..files.len()).find(is_twin).map_or(Ok(()), |number| {
        let cause = format!(
            "{:?} is there in two forms, which would give every row twice; name one with a glob",
            plain_path(&paths[number])
        );
        Err(Error::config(format_args!("{}: {cause}", files.describe(number))))
    })
}

/// `part-1.zip` beside `part-0.csv` is a part too, unless it has been unpacked.
pub(super) fn refuse_archived_parts(files: &Files, is_data: impl Fn(&str) -> bool) -> Result<()> {
    const ARCHIVES_LOOKED_AT: usize = 64;
    let is_numbered_archive = |&number: &usize| {
        let path = files.name(number);
        let bare = path.rsplit_once('.').filter(|(_, end)| OTHER_COMPRESSIONS.contains(end));
        bare.is_some_and(|(bare, _)| bare.ends_with(char::is_numeric))
    };
    for number in (0..files.len()).filter(is_numbered_archive).take(ARCHIVES_LOOKED_AT) {
        let archive = files.name(number);
        let bare = archive.rsplit_once('.').unwrap_or_default().0;
        let own_family = family(&archive);
        let is_other_part = |path: &str| is_data(path) && family(path) == own_family;
        if !files.names().any(|path| is_data(&path) && path.starts_with(bare))
            && files.names().any(|path| is_other_part(&path))
        {
            return Err(Error::at(
                files.describe(number),
                "this part is in an archive, which is not read; unpack it",
            ));
        }
    }
    Ok(())
}

/// Fails if names such as `train-00002-of-00005` show that a part is missing between two that are there. Parts
/// before the lowest or after the highest only give a note, since people often take only some.
pub(super) fn refuse_gaps(files: &Files, notes: &mut Vec<String>) -> Result<()> {
    let mut tables = BTreeMap::<_, (usize, BTreeSet<u64>)>::new();
    for (number, path) in files.names().enumerate() {
        let Some((front, rest)) = path.rsplit_once("-of-") else { continue };
        let table = front.trim_end_matches(char::is_numeric);
        let count = &rest[..rest.len() - rest.trim_start_matches(char::is_numeric).len()];
        if let Some((part, count)) =
            front[table.len()..].parse::<u64>().ok().zip(count.parse::<u64>().ok())
        {
            tables
                .entry((table.to_owned(), count))
                .or_insert((number, BTreeSet::new()))
                .1
                .insert(part);
        }
    }
    let (mut there, mut all) = (0, 0u64);
    for ((_, count), (number, parts)) in tables {
        (there, all) = (there + parts.len() as u64, all.saturating_add(count));
        let first = parts.first().copied().unwrap_or(0);
        if let Some((missing, _)) = (first..).zip(&parts).find(|(wanted, part)| wanted != *part) {
            let cause = format!(
                "it is one of {count} parts, and part {missing} is missing; to read those that are there, name them with a glob"
            );
            return Err(Error::at(files.describe(number), cause));
        }
    }
    if there < all {
        notes.push(format!(
            "the names of the files tell of {all} parts, of which {there} are there"
        ));
    }
    Ok(())
}
