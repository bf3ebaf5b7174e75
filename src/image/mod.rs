//! Pictures: folders, decoding, augmentation and caching.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # for class in ["train/ant", "train/bee"] {
//! #     std::fs::create_dir_all(folder.path().join(class))?;
//! #     std::fs::copy("docs/gallery.png", folder.path().join(class).join("a.png"))?;
//! # }
//! # std::env::set_current_dir(&folder)?;
//! use batchwell::Loader;
//! use batchwell::image::{ImageFolder, Transform};
//!
//! let photos = ImageFolder::open("train")?.transform(Transform::train(224));
//! let loader = Loader::builder(photos).batch_size(256).shuffle(true).seed(7).build()?;
//! for batch in loader.epoch(0) {
//!     let batch = batch?;
//!     let (images, labels) = batch.views(); // ArrayView4<f32>, ArrayView1<i64>
//!     assert_eq!((images.dim(), labels.sum()), ((2, 3, 224, 224), 1));
//! }
//! # Ok::<(), batchwell::BoxError>(())
//! ```

mod affine;
mod augment;
mod cache;
mod canvas;
mod color;
mod dataset;
mod decode;
mod filter;
mod folder;
mod geometry;
mod gif;
mod jpeg;
#[cfg(feature = "csv")]
mod manifest;
mod mix;
mod orientation;
mod output;
mod pack;
mod picture;
mod png;
mod policy;
mod resize;
mod shards;
mod sizing;
mod tiff;
mod transform;

pub use affine::Affine;
pub use canvas::Canvas;
pub use dataset::{Images, MultiView};
pub use decode::{is_picture, scratch_bytes};
pub use folder::ImageFolder;
pub use geometry::Geometry;
#[cfg(feature = "open")]
pub(crate) use manifest::MAX_NUMBERED_CLASS;
pub use mix::{BatchMix, Mixed};
pub use output::PixelElement;
pub use pack::{PackOptions, PackReport};
pub use png::decode_mask;
pub use resize::Interpolation;
#[cfg(feature = "open")]
pub(crate) use shards::{class_of, picture_of};
pub use transform::{IMAGENET_MEAN, IMAGENET_STD, Transform};

/// The layout of pictures with labels: the fields `image` and `label`.
pub type Labeled<T = f32> = (crate::Field<T, ndarray::Ix3>, crate::Field<i64, ndarray::Ix0>);
