//! The outputs of pictures and of sound that a spec describes.

use super::Builder;
use crate::Result;
use crate::audio::{self, AudioOutput, Crop, Features, StretchKeys};
use crate::error::require;
use crate::image::video::Start;
use crate::image::{
    IMAGENET_MEAN, IMAGENET_STD, ImageOutput, PictureOutput, PixelElement, Scenes, ShapeBuckets,
    Transform,
};
use crate::open::Preset;
use crate::open::options::{AudioSpec, ImageSpec};
use crate::open::spec::OutputSpec;
use crate::record::{Container, Key, Keys};

/// Calls a function that is generic over the element type of pictures.
macro_rules! with_element {
    ($dtype:expr, Self::$function:ident $arguments:tt) => {
        match $dtype.unwrap_or($crate::DType::F32) {
            $crate::DType::F32 => Self::$function::<f32> $arguments,
            $crate::DType::F16 => Self::$function::<$crate::f16> $arguments,
            $crate::DType::BF16 => Self::$function::<$crate::bf16> $arguments,
            $crate::DType::U8 => Self::$function::<u8> $arguments,
            other => Err($crate::Error::config(format_args!("pictures are f32, f16, bf16 or u8, not {other}"))),
        }
    };
}
pub(super) use with_element;

impl Builder<'_> {
    /// `container` has the pictures' bytes, unless they are files of their own.
    pub(super) fn image(
        &self,
        spec: &ImageSpec,
        key: Key,
        scenes: Option<Scenes>,
        container: Option<&dyn Container>,
    ) -> Result<Box<dyn PictureOutput>> {
        with_element!(spec.dtype, Self::image_of(self, spec, key, scenes, container))
    }

    fn image_of<T: PixelElement>(
        &self,
        spec: &ImageSpec,
        key: Key,
        scenes: Option<Scenes>,
        container: Option<&dyn Container>,
    ) -> Result<Box<dyn PictureOutput>> {
        let transform = self.transform(spec);
        let mut output = if spec.buckets.is_empty() {
            ImageOutput::<T>::new(key, transform.element(), scenes)
        } else {
            let buckets = ShapeBuckets::new(spec.buckets.clone(), spec.random_crop)?;
            ImageOutput::in_buckets(key, transform.element(), scenes, buckets)
        };
        output.views = spec.views;
        output.reader.shorter_side = spec.cache_side;
        output.reader.wants_indexes = spec.jpeg_index && self.store.is_none();
        container.into_iter().for_each(|container| output.reader.probe(container));
        Ok(Box::new(output))
    }

    pub(super) fn transform(&self, spec: &ImageSpec) -> Transform {
        let mut transform =
            spec.steps.clone().unwrap_or_else(|| preset(spec, self.options.find_all_damage));
        if let Some(pixels) = spec.max_pixels {
            transform = transform.max_pixels(pixels);
        }
        if spec.grayscale {
            transform = transform.grayscale(true);
        }
        if spec.ignore_exif {
            transform = transform.exif_orientation(false);
        }
        if spec.reduced_decode {
            transform = transform.reduced_decode(true);
        }
        if let Some(store) = self.store.as_ref().filter(|_| spec.jpeg_index) {
            transform = transform.jpeg_index_in(store);
        }
        transform
    }

    pub(super) fn audio(
        &self,
        spec: &AudioSpec,
        key: Key,
        container: &dyn Container,
        keys: &mut Keys,
    ) -> Result<AudioOutput> {
        let mut transform = audio::Transform::new().features(spec.features.unwrap_or_default());
        if let Some(rate) = spec.sample_rate {
            transform = transform.sample_rate(rate);
        }
        if let Some(seconds) = spec.max_seconds {
            transform = transform.max_seconds(seconds);
        }
        if let Some(crop) = spec.crop {
            transform = transform.crop(crop);
        }
        if let Some(decibels) = spec.gain.clone() {
            transform = transform.gain(decibels);
        }
        if let Some(decibels) = spec.noise.clone() {
            transform = transform.noise(decibels);
        }
        if let Some(mels) =
            spec.mels.filter(|_| spec.features.unwrap_or_default() != Features::None)
        {
            transform = transform.mels(mels);
        }
        if spec.spec_augment {
            transform = transform.spec_augment();
        }
        transform.has_transcripts =
            self.spec.outputs.iter().any(|own| matches!(own, OutputSpec::Text(_)));
        transform.finds_all_damage = self.options.find_all_damage;
        let stretch = spec.stretch_keys();
        // A misspelt key would read as null in every record. Only the usual ones may first come late.
        for name in stretch
            .into_iter()
            .flatten()
            .filter(|name| !["offset", "duration", "start", "end"].contains(name))
        {
            require!(
                container.has(name),
                "{}: the first record has no {name:?}",
                container.files().describe(0)
            );
        }
        Ok(AudioOutput::new(key, StretchKeys::new(stretch, keys), transform))
    }
}

/// Whether a picture's transform or crop is random.
pub(super) fn is_random(spec: &ImageSpec) -> bool {
    spec.random_crop || spec.steps.clone().unwrap_or_else(|| preset(spec, false)).is_random()
}

/// Whether an output draws random numbers.
pub(super) fn draws(output: &OutputSpec) -> bool {
    match output {
        OutputSpec::Image(spec) => {
            is_random(spec)
                || spec.video.as_ref().is_some_and(|own| own.start == Some(Start::Random))
        }
        OutputSpec::Audio(spec) => {
            spec.crop == Some(Crop::Random)
                || spec.gain.is_some()
                || spec.noise.is_some()
                || spec.spec_augment
        }
        OutputSpec::Text(_)
        | OutputSpec::Array { .. }
        | OutputSpec::Label(_)
        | OutputSpec::Numbers { .. }
        | OutputSpec::Ids { .. }
        | OutputSpec::Value { .. } => false,
    }
}

fn preset(spec: &ImageSpec, finds_all_damage: bool) -> Transform {
    let (size, mut start) = (spec.size.unwrap_or(ImageSpec::SIZE), Transform::new());
    if finds_all_damage {
        // Otherwise only the crop would be decoded.
        start = start.then(|canvas, _| canvas.pixels().map(drop));
    }
    let sized = match spec.transform.unwrap_or(ImageSpec::preset(spec.targets.is_some())) {
        _ if !spec.buckets.is_empty() => start,
        Preset::Eval => start.shorter_side(size.saturating_mul(256) / 224).center_crop(size, size),
        Preset::Train => start.random_resized_crop(size, size).horizontal_flip(0.5),
        Preset::Resize => start.resize(size, size),
        Preset::Fit => start.fit(size, size),
        Preset::Jitter => {
            start.scale_jitter(size, size, 0.1..=2.0).random_crop(size, size).horizontal_flip(0.5)
        }
        Preset::IouCrop => start.random_iou_crop().resize(size, size).horizontal_flip(0.5),
        Preset::Varying => {
            let longest = spec.max_size.unwrap_or(size.saturating_mul(1333) / 800);
            let multiple = spec.pad_multiple.unwrap_or(1);
            start.shorter_side_within(&[size], longest).pad_batches(longest, longest, multiple)
        }
    };
    sized.normalize(IMAGENET_MEAN, IMAGENET_STD)
}
