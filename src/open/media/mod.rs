//! Pictures and sound: as files, in a list of paths, in shards or in a table.

mod annotated;
mod captions;
mod decoder;
mod files;
mod folder;
mod librispeech;
mod list;
mod metadata;
mod painter;
mod shards;
mod sound;
mod stretches;
mod table;

pub(super) use annotated::annotated;
pub(super) use folder::folder;
pub(super) use list::list;
pub(super) use shards::shards;
pub(super) use sound::column_of_sound;
pub(super) use table::{column_of_pictures, table};
