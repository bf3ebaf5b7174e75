//! A transform as plain data: the list of the calls that made it.

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::{Interpolation, Transform};

type Range = std::ops::RangeInclusive<f64>;

macro_rules! calls {
    ($($call:ident { $($argument:ident: $type:ty),* } => $method:ident $arguments:tt,)+) => {
        #[derive(Clone, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case", deny_unknown_fields)]
        pub(super) enum Call {
            $($call { $($argument: $type),* },)+
        }

        fn replay(calls: Vec<Call>) -> Transform {
            calls.into_iter().fold(Transform::new(), |transform, call| match call {
                $(Call::$call { $($argument),* } => transform.$method $arguments,)+
            })
        }
    };
}

calls! {
    Resize { height: usize, width: usize } => resize(height, width),
    ShorterSide { side: usize } => shorter_side(side),
    Fit { height: usize, width: usize } => fit(height, width),
    CenterCrop { height: usize, width: usize } => center_crop(height, width),
    Pad { margin: usize } => pad(margin),
    RandomCrop { height: usize, width: usize } => random_crop(height, width),
    RandomResizedCrop { height: usize, width: usize, area: Range, ratio: Range } => random_resized_crop_with(height, width, area, ratio),
    ScaleJitter { height: usize, width: usize, factor: Range } => scale_jitter(height, width, factor),
    ShorterSideWithin { sides: Vec<usize>, longest: usize } => shorter_side_within(&sides, longest),
    RandomIouCrop {} => random_iou_crop(),
    PadBatches { height: usize, width: usize, multiple: usize } => pad_batches(height, width, multiple),
    HorizontalFlip { probability: f64 } => horizontal_flip(probability),
    VerticalFlip { probability: f64 } => vertical_flip(probability),
    RandomAffine { degrees: f64, translate: [f64; 2], scale: Range, shear: f64 } => random_affine(degrees, translate, scale, shear),
    ColorJitter { brightness: f64, contrast: f64, saturation: f64, hue: f64 } => color_jitter(brightness, contrast, saturation, hue),
    RandomGrayscale { probability: f64 } => random_grayscale(probability),
    RandomSolarize { threshold: f32, probability: f64 } => random_solarize(threshold, probability),
    RandomPosterize { bits: u8, probability: f64 } => random_posterize(bits, probability),
    RandomAutocontrast { probability: f64 } => random_autocontrast(probability),
    RandomEqualize { probability: f64 } => random_equalize(probability),
    RandomSharpness { factor: f32, probability: f64 } => random_sharpness(factor, probability),
    GaussianBlur { kernel: usize, sigma: Range } => gaussian_blur(kernel, sigma),
    RandomErasing { probability: f64, area: Range, ratio: Range, noise: bool } => random_erasing_with(probability, area, ratio, noise),
    RandAugment { operations: usize, magnitude: usize } => rand_augment(operations, magnitude),
    TrivialAugment {} => trivial_augment(),
    Sometimes { probability: f64, steps: Transform } => sometimes(probability, steps),
    Normalize { mean: [f32; 3], std: [f32; 3] } => normalize(mean, std),
    ChannelsLast { channels_last: bool } => channels_last(channels_last),
    Grayscale { grayscale: bool } => grayscale(grayscale),
    Interpolation { interpolation: Interpolation } => interpolation(interpolation),
    FillColor { color: [u8; 3] } => fill_color(color),
    ExifOrientation { apply: bool } => exif_orientation(apply),
    MaxPixels { pixels: u64 } => max_pixels(pixels),
    ReducedDecode { reduced: bool } => reduced_decode(reduced),
}

impl Transform {
    /// Whether a step may draw random numbers, as any closure may.
    #[cfg(feature = "open")]
    pub(crate) fn is_random(&self) -> bool {
        use Call::*;
        self.has_closure()
            || self.recipe.calls.iter().any(|call| match call {
                Resize { .. }
                | ShorterSide { .. }
                | Fit { .. }
                | CenterCrop { .. }
                | Pad { .. }
                | PadBatches { .. } => false,
                Normalize { .. }
                | ChannelsLast { .. }
                | Grayscale { .. }
                | Interpolation { .. }
                | FillColor { .. } => false,
                ExifOrientation { .. } | MaxPixels { .. } | ReducedDecode { .. } => false,
                ShorterSideWithin { sides, .. } => sides.len() > 1,
                _ => true,
            })
    }

    fn has_closure(&self) -> bool {
        replay(self.recipe.calls.clone()).recipe.steps.len() != self.recipe.steps.len()
    }
}

/// One with a step of your own cannot be stored.
impl Serialize for Transform {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.has_closure() {
            false => self.recipe.calls.serialize(serializer),
            true => Err(ser::Error::custom("the transform has a closure")),
        }
    }
}

impl<'de> Deserialize<'de> for Transform {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(replay)
    }
}
