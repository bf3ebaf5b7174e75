//! The outputs that decode a file.

use std::ops::RangeInclusive;

use crate::DType;
use crate::audio::{Crop, Features};
use crate::image::{Targets, Transform};
use crate::open::options::{AudioSpec, ImageSpec, TargetSpec};

/// A picture, as `[C, H, W]`. Outputs of one key share a decode, and draw independently.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Image(pub(in crate::open) ImageSpec);

impl Image {
    /// The picture under this key, by default as [`Transform::eval`] gives it at 224 pixels.
    pub fn new(key: impl Into<String>) -> Self {
        Self(ImageSpec { key: Some(key.into()), ..ImageSpec::default() })
    }

    setters! { spec:
        /// Its steps.
        fn transform(transform: Transform) { spec.steps = Some(transform); }
        /// Its element type; `f32` by default.
        fn dtype(dtype: DType) { spec.dtype = Some(dtype); }
        /// Draws the transform so many times, and gives `[views, C, H, W]`.
        fn views(views: usize) { spec.views = Some(views); }
        /// Scales each picture to cover the nearest of these heights and widths, and crops it to that. The
        /// transform follows, and must keep the size. A batch has one bucket.
        fn buckets(shapes: impl IntoIterator<Item = (usize, usize)>) {
            spec.buckets = shapes.into_iter().map(Into::into).collect();
        }
        /// Crops to the bucket at a random place, and not in the centre.
        fn random_crop(is_random: bool) { spec.random_crop = is_random; }
        /// Repeats the random draws of an earlier field, so that a target is cropped and flipped as its input is.
        fn follows(field: impl Into<String>) { spec.follows = Some(field.into()); }
        /// Gives the rows that far from the sample's own, as a new first axis, and `NAME_is_pad`.
        fn offsets(offsets: impl IntoIterator<Item = i64>) { spec.offsets = offsets.into_iter().collect(); }
        /// Adds boxes and masks.
        fn targets(targets: Targets) {
            let Targets { annotations, classes, instance_masks, keypoints, yolo_names, masks, mask_fill, before_exif } = targets;
            spec.targets = Some(TargetSpec {
                annotations, classes, instance_masks, keypoints, yolo_names, masks, mask_fill, before_exif,
                ..TargetSpec::default()
            });
        }
        /// Adds the mask that each record has under a key. `fill` is the class of padding.
        fn mask(key: impl Into<String>, fill: i64) {
            let targets = spec.targets.get_or_insert_default();
            (targets.mask_key, targets.mask_fill) = (Some(key.into()), Some(fill));
        }
        /// Shrinks pictures to this shorter side first, so that more fit the cache.
        fn cache_side(side: usize) { spec.cache_side = Some(side); }
        /// Remembers where each JPEG can be entered, so that later epochs decode only the crop.
        fn jpeg_index(is_kept: bool) { spec.jpeg_index = is_kept; }
    }
}

/// A clip, or its features, and its `length`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Audio(pub(super) AudioSpec);

impl Audio {
    /// The whole clip under this key, at 16 kHz.
    pub fn new(key: impl Into<String>) -> Self {
        Self(AudioSpec { key: Some(key.into()), ..AudioSpec::default() })
    }

    setters! { spec:
        /// The samples in a second of the output.
        fn sample_rate(rate: u32) { spec.sample_rate = Some(rate); }
        /// The most that is kept of a clip.
        fn max_seconds(seconds: f64) { spec.max_seconds = Some(seconds); }
        /// Which part of a longer clip that is.
        fn crop(crop: Crop) { spec.crop = Some(crop); }
        /// Makes each clip louder by a random number of decibels.
        fn gain(decibels: RangeInclusive<f64>) { spec.gain = Some(decibels); }
        /// Adds white noise, at a random signal-to-noise ratio in decibels.
        fn noise(decibels: RangeInclusive<f64>) { spec.noise = Some(decibels); }
        /// What is made of the samples.
        fn features(features: Features) { spec.features = Some(features); }
        /// The features of each frame.
        fn mels(mels: usize) { spec.mels = Some(mels); }
        /// Hides random bands and stretches of the features.
        fn spec_augment(is_on: bool) { spec.spec_augment = is_on; }
        /// Repeats the random draws of an earlier field, so that two recordings are cropped alike.
        fn follows(field: impl Into<String>) { spec.follows = Some(field.into()); }
    }
}
