//! The transform that the options describe, whatever its element type.

use ndarray::{ArrayViewMut3, Axis, Ix4};

use crate::image::{IMAGENET_MEAN, IMAGENET_STD, Keeping, PixelElement, Transform};
use crate::open::job::Job;
use crate::open::{Options, Preset};
use crate::{BoxError, Context, DType, Error, FieldMut, FieldSpec, Result, bf16, f16};

#[derive(Clone)]
pub(super) enum Painter {
    F32(Transform<f32>),
    F16(Transform<f16>),
    Bf16(Transform<bf16>),
    U8(Transform<u8>),
}

/// Evaluates an expression with the transform of whichever element type.
macro_rules! with_transform {
    ($painter:expr, |$transform:ident| $body:expr) => {
        match $painter {
            Painter::F32($transform) => $body,
            Painter::F16($transform) => $body,
            Painter::Bf16($transform) => $body,
            Painter::U8($transform) => $body,
        }
    };
}
pub(super) use with_transform;

impl Painter {
    fn new(job: &mut Job<'_>) -> Result<Self> {
        job.uses("dtype grayscale ignore-exif reduced-decode max-pixels jpeg-index");
        let options = job.options;
        let mut transform = match &options.steps {
            Some(steps) => {
                job.uses("steps");
                steps.clone()
            }
            None => {
                job.uses("size transform");
                if options.transform == Some(Preset::Varying) {
                    job.uses("max-size pad-multiple");
                }
                preset(options)
            }
        };
        if let Some(pixels) = options.max_pixels {
            transform = transform.max_pixels(pixels);
        }
        if options.grayscale {
            transform = transform.grayscale(true);
        }
        if options.ignore_exif {
            transform = transform.exif_orientation(false);
        }
        if options.reduced_decode {
            transform = transform.reduced_decode(true);
        }
        if let Some(store) = job.store.as_ref().filter(|_| options.jpeg_index) {
            transform = transform.jpeg_index_in(store);
        }
        match options.dtype.unwrap_or(DType::F32) {
            DType::F32 => Ok(Self::F32(transform)),
            DType::F16 => Ok(Self::F16(transform.element())),
            DType::BF16 => Ok(Self::Bf16(transform.element())),
            DType::U8 => Ok(Self::U8(transform.element())),
            other => {
                Err(Error::config(format_args!("pictures are f32, f16, bf16 or u8, not {other}")))
            }
        }
    }

    pub fn for_files(job: &mut Job<'_>) -> Result<Self> {
        job.uses("cache cache-side");
        Self::new(job)
    }

    /// For pictures that are not files of their own.
    pub fn for_stream(job: &mut Job<'_>) -> Result<Self> {
        if job.options.jpeg_index && job.store.is_none() {
            job.note("--jpeg-index has no effect on a stream without --cache-dir");
        }
        Self::new(job)
    }

    pub fn field(&self) -> Result<FieldSpec> {
        Ok(with_transform!(self, |transform| transform.field("image")?.into()))
    }

    pub fn paint(
        &self,
        file: &[u8],
        image: FieldMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        with_transform!(self, |transform| transform.apply(file, as_picture(image)?, cx).map(drop))
    }
}

pub(super) fn keeping<'a>(job: &'a Job<'_>) -> Keeping<'a> {
    let Options { cache, cache_side, jpeg_index, .. } = *job.options;
    Keeping { cache, shorter_side: cache_side, jpeg_index, store: job.store.as_ref() }
}

fn preset(options: &Options) -> Transform {
    let (size, mut start) = (options.picture_size(), Transform::new());
    if options.find_all_damage {
        // Otherwise only the crop would be decoded.
        start = start.then(|canvas, _| canvas.pixels().map(drop));
    }
    // The centre crop would lose the objects near the edges.
    let usual = if options.has_targets() { Preset::Fit } else { Preset::Eval };
    let sized = match options.transform.unwrap_or(usual) {
        Preset::Eval => start.shorter_side(size.saturating_mul(256) / 224).center_crop(size, size),
        Preset::Train => start.random_resized_crop(size, size).horizontal_flip(0.5),
        Preset::Resize => start.resize(size, size),
        Preset::Fit => start.fit(size, size),
        Preset::Jitter => {
            start.scale_jitter(size, size, 0.1..=2.0).random_crop(size, size).horizontal_flip(0.5)
        }
        Preset::IouCrop => start.random_iou_crop().resize(size, size).horizontal_flip(0.5),
        Preset::Varying => {
            let longest = options.max_size.unwrap_or(size.saturating_mul(1333) / 800);
            let multiple = options.pad_multiple.unwrap_or(1);
            start.shorter_side_within(&[size], longest).pad_batches(longest, longest, multiple)
        }
    };
    sized.normalize(IMAGENET_MEAN, IMAGENET_STD)
}

pub(super) fn as_picture<T: PixelElement>(field: FieldMut<'_>) -> Result<ArrayViewMut3<'_, T>> {
    Ok(field.into_array::<T, Ix4>()?.index_axis_move(Axis(0), 0))
}
