//! The ready-made sources of pictures, for use from Rust. Each puts a container and outputs together, as `open` does.

mod annotated;
mod datasets;
mod folder;
mod masks;
mod pack;
mod shards;

pub use annotated::AnnotatedFolder;
#[cfg(feature = "open")]
pub(crate) use annotated::{annotate, may_lack_pictures};
pub use datasets::{AnnotatedImages, Images, MultiView};
pub use folder::ImageFolder;
pub use pack::{PackOptions, PackReport};
