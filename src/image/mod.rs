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
// Only `open` uses all of this.
#![cfg_attr(not(feature = "open"), allow(dead_code))]

mod affine;
mod annotated;
mod augment;
mod cache;
mod canvas;
mod color;
mod decode;
mod detection;
mod filter;
mod geometry;
mod gif;
mod jpeg;
mod jpeg_indexes;
mod matrix;
mod mix;
mod objects;
mod orientation;
mod outline;
mod output;
mod picture;
mod pixel_format;
mod pixel_map;
mod png;
mod policy;
mod reader;
mod resize;
mod scene;
mod shapes;
mod shared;
mod sizing;
mod sources;
mod steps;
mod tiff;
mod transform;
mod turn;
#[cfg(feature = "open")]
pub(crate) mod video;

pub use affine::Affine;
pub use annotated::Targets;
pub use canvas::Canvas;
pub use decode::{is_picture, scratch_bytes};
pub use geometry::Geometry;
pub use mix::{BatchMix, Mixed};
pub use pixel_format::PixelElement;
pub use png::decode_mask;
pub use resize::Interpolation;
pub use scene::Object;
pub use sources::{
    AnnotatedFolder, AnnotatedImages, ImageFolder, Images, MultiView, PackOptions, PackReport,
};
pub use transform::{IMAGENET_MEAN, IMAGENET_STD, Transform};
#[cfg(feature = "open")]
pub(crate) use {
    annotated::{Scenes, reading::classes_of, yolo_classes::YoloDescription},
    output::ImageOutput,
    sources::{annotate, may_lack_pictures},
};

/// The layout of pictures with labels: the fields `image` and `label`.
pub type Labeled<T = f32> = (crate::Field<T, ndarray::Ix3>, crate::Field<i64, ndarray::Ix0>);
pub(crate) use shapes::ShapeBuckets;
#[cfg_attr(not(feature = "open"), allow(unused_imports))]
pub(crate) use shared::{PictureOutput, SharedPicture};
