//! Labels that are the folders which files lie in.

use std::sync::Arc;

use crate::storage::Files;
use crate::{Error, Result};

type Labels = Arc<[u32]>;

/// Each file's label, and the names of the classes: the top folders in byte order, empty ones too.
/// In a flat folder there are no classes, and every label is 0. `noun` is what a file is called.
pub(crate) fn by_folder(files: &Files, noun: &str) -> Result<(Labels, Arc<[String]>)> {
    let folder_of = |index| {
        let name = files.name_bytes(index);
        memchr::memchr(b'/', name).map(|slash| &name[..slash])
    };
    let mut folders: Vec<&[u8]> = Vec::new();
    for folder in (0..files.len()).filter_map(folder_of) {
        if folders.last() != Some(&folder) {
            folders.push(folder);
        }
    }
    if !folders.is_empty() {
        folders.extend(files.folders().iter().map(Vec::as_slice));
    }
    folders.sort_unstable();
    folders.dedup();
    let labels = (0..files.len()).map(|index| match folder_of(index) {
        Some(folder) => Ok(folders.partition_point(|&other| other < folder) as u32),
        None if folders.is_empty() => Ok(0),
        None => Err(Error::data(format_args!(
            "{}: this {noun} has no class, as it lies beside the class folders; move it, or name \
             the {noun}s with a glob such as '*/*'",
            files.describe(index)
        ))),
    });
    Ok((labels.collect::<Result<_>>()?, folders.into_iter().map(class_name).collect()))
}

/// Bytes that are not UTF-8 are spelled out, so that two such names stay different.
fn class_name(folder: &[u8]) -> String {
    folder
        .utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}
