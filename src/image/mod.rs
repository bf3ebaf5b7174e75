//! Pictures: folders, annotations, decoding, augmentation and caching.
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
mod annotated;
mod augment;
mod cache;
mod canvas;
mod color;
mod dataset;
mod decode;
mod detection;
mod filter;
mod folder;
mod geometry;
mod gif;
mod jpeg;
mod jpeg_indexes;
#[cfg(feature = "csv")]
mod manifest;
mod matrix;
mod mix;
mod objects;
mod orientation;
mod outline;
mod output;
mod pack;
mod picture;
mod pixel_map;
mod png;
mod policy;
mod resize;
mod scene;
mod shards;
mod sizing;
mod supply;
mod tiff;
mod transform;
mod turn;

pub use affine::Affine;
#[cfg(feature = "open")]
pub(crate) use annotated::classes_of;
pub use annotated::{AnnotatedFolder, AnnotatedImages, Targets};
pub use canvas::Canvas;
pub use dataset::{Images, MultiView};
pub use decode::{is_picture, scratch_bytes};
pub use folder::ImageFolder;
pub use geometry::Geometry;
pub use mix::{BatchMix, Mixed};
pub use output::PixelElement;
pub use pack::{PackOptions, PackReport};
pub use png::decode_mask;
pub use resize::Interpolation;
pub use scene::Object;
#[cfg(feature = "open")]
pub(crate) use shards::{class_of, member_of};
#[cfg(feature = "open")]
pub(crate) use supply::Keeping;
pub use transform::{IMAGENET_MEAN, IMAGENET_STD, Transform};

/// The layout of pictures with labels: the fields `image` and `label`.
pub type Labeled<T = f32> = (crate::Field<T, ndarray::Ix3>, crate::Field<i64, ndarray::Ix0>);
