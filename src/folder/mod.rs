//! Files that are one sample each: in a folder, or wherever the rows of a table say.
// Each medium uses only some of this.
#![cfg_attr(not(feature = "open"), allow(dead_code, unused_imports))]

mod classes;
mod list;
mod listed;
mod metadata;
mod pairing;
mod records;
mod sidecars;
mod stray_masks;
#[cfg(feature = "open")]
mod transcripts;

pub(crate) use classes::{by_folder, doubt_about, is_among, lacking_in_training, training_classes};
pub(crate) use list::FileList;
pub(crate) use listed::{PathRule, files_by_name, path_in};
pub(crate) use metadata::Metadata;
pub(crate) use pairing::{By, CITYSCAPES_ENDING, MASK_ENDINGS, pair};
pub(crate) use records::FolderRecords;
pub(crate) use sidecars::without_ending;
#[cfg(feature = "open")]
pub(crate) use transcripts::Transcripts;
