//! Finding and reading files, local or remote. Every built-in format reads through this.
//!
//! A *source* is a file, a folder, a glob (`data/**/*.parquet`), a brace pattern
//! (`shard-{000..127}.tar`) or, with the `remote` feature, a URL of any of these.

// | Job | Modules |
// |---|---|
// | Listing a source | `files`, `pattern`, `local`, `remote` |
// | Choosing which files are the data | `listing`, `kinds`, `media`, `litter` |
// | Refusing a choice that would lose, repeat or mix rows | `parts`, `mixture`, `lakes` |
// | Telling training data from held-out data | `split_names`, `split_lists`, `siblings` |
// | Reading | `file`, `reader`, `mapping`, `slices`, `compression`, `text`, `encoding` |
// | Fetching remote bytes before they are read | `fetching`, `read_ahead` |

// Each format uses only some of this.
#![cfg_attr(not(feature = "open"), allow(dead_code, unused_imports))]

#[cfg(feature = "_compression")]
mod compression;
mod digest;
pub(crate) mod encoding;
mod fetching;
mod file;
mod files;
#[cfg(any(feature = "hub", feature = "text"))]
pub(crate) mod hub_cache;
pub(crate) mod kinds;
mod lakes;
#[cfg(any(feature = "csv", feature = "tar", feature = "text"))]
mod lengths;
mod listing;
mod litter;
mod local;
mod mapping;
mod media;
pub(crate) mod mixture;
mod parts;
mod pattern;
mod read_ahead;
mod reader;
#[cfg(feature = "_remote")]
mod remote;
pub(crate) mod siblings;
#[cfg(any(feature = "csv", feature = "text"))]
mod slices;
mod split_lists;
pub(crate) mod split_names;
#[cfg(feature = "_text-files")]
mod text;

pub(crate) use crate::message::url::shown;
#[cfg(feature = "_compression")]
pub(crate) use compression::Sequential;
pub use file::File;
pub use files::Files;
pub(crate) use kinds::Kind;
#[cfg(any(feature = "csv", feature = "tar", feature = "text"))]
pub(crate) use lengths::Lengths;
pub(crate) use listing::{Chosen, Listing};
pub(crate) use litter::{is_description, is_litter, is_set_aside};
pub(crate) use mapping::Contents;
pub(crate) use media::Medium;
pub(crate) use pattern::Globs;
#[cfg(feature = "_remote")]
use read_ahead::USUAL_AHEAD_BYTES;
#[cfg(feature = "parquet")]
pub(crate) use read_ahead::in_background;
pub(crate) use read_ahead::{PIECE_BYTES, ReadAhead, Urgency, most_ahead_bytes};
pub use reader::Reader;
#[cfg(any(feature = "csv", feature = "text"))]
pub(crate) use slices::TextSlices;
pub(crate) use split_lists::SplitLists;
