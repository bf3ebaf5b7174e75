//! The recipe that turns a picture into a row of a batch.

use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::{ArrayView3, ArrayViewMut3, Ix3};

use super::decode::{DecodeOptions, Input, Opened};
use super::picture::{Raster, check_size};
use super::pixel_format::Format;
use super::steps::Call;
use super::{Canvas, Geometry, Interpolation, Labeled, PixelElement, jpeg_indexes};
use crate::error::require;
use crate::{BoxError, Context, DiskStore, Error, Field, Result, Rng, Stage};

/// The mean of ImageNet's red, green and blue, from 0 to 1.
pub const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
/// Their standard deviation.
pub const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];

type Step = Arc<dyn Fn(&mut Canvas<'_>, &mut Rng) -> Result<(), BoxError> + Send + Sync>;

/// Steps that turn a picture into an array of `T`, by default channels first.
///
/// Steps run in the order they were added, and do what their namesakes in torchvision do. Sizes are
/// height, then width. Some step must fix the size; a bad setting is reported when the loader is
/// built.
///
/// ```
/// use batchwell::image::{IMAGENET_MEAN, IMAGENET_STD, Transform};
///
/// let recipe = Transform::new()
///     .random_resized_crop(176, 176)
///     .horizontal_flip(0.5)
///     .trivial_augment()
///     .random_erasing(0.1)
///     .normalize(IMAGENET_MEAN, IMAGENET_STD)
///     .element::<batchwell::bf16>();
/// assert_eq!(recipe.shape()?, [3, 176, 176]);
/// assert!(Transform::new().shorter_side(256).shape().is_err());
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Transform<T = f32> {
    pub(super) recipe: Recipe,
    element: PhantomData<T>,
}

#[derive(Clone)]
pub(super) struct Recipe {
    pub steps: Vec<Step>,
    /// The calls that made it, for a spec.
    pub calls: Vec<Call>,
    /// The size after the steps, if it is the same for every picture, or the largest if batches are padded.
    pub size: Option<(usize, usize)>,
    /// The multiple that a batch's height and width are rounded up to.
    pub pads_batches_to: Option<usize>,
    refusal: Option<Error>,
    pub format: Format,
    pub decoding: DecodeOptions,
    pub index_store: Option<DiskStore>,
    pub interpolation: Interpolation,
    pub warp_interpolation: Interpolation,
    pub fill: [u8; 3],
}

impl Default for Transform {
    fn default() -> Self {
        Self::new()
    }
}

impl Transform {
    /// No steps yet: RGB as `f32` from 0 to 1.
    pub fn new() -> Self {
        let recipe = Recipe {
            steps: Vec::new(),
            calls: Vec::new(),
            size: None,
            pads_batches_to: None,
            refusal: None,
            format: Format { mean: [0.0; 3], std: [1.0; 3], channels: 3, channels_last: false },
            decoding: DecodeOptions::default(),
            index_store: None,
            interpolation: Interpolation::Bilinear,
            warp_interpolation: Interpolation::Nearest,
            fill: [0; 3],
        };
        Self { recipe, element: PhantomData }
    }

    /// ImageNet training: a random resized crop, a flip, and ImageNet's normalisation.
    pub fn train(size: usize) -> Self {
        Self::new()
            .random_resized_crop(size, size)
            .horizontal_flip(0.5)
            .normalize(IMAGENET_MEAN, IMAGENET_STD)
    }

    /// ImageNet evaluation: the shorter side to `size` × 256/224, the centre, and normalisation.
    pub fn eval(size: usize) -> Self {
        let scaled = Self::new().shorter_side(size.saturating_mul(256) / 224);
        scaled.center_crop(size, size).normalize(IMAGENET_MEAN, IMAGENET_STD)
    }
}

impl<T: PixelElement> Transform<T> {
    pub(super) fn set(mut self, change: impl FnOnce(&mut Recipe)) -> Self {
        change(&mut self.recipe);
        self
    }

    /// Records a builder's call, so that the transform can be stored in a spec.
    pub(super) fn note(&mut self, call: Call) {
        self.recipe.calls.push(call);
    }

    /// Notes a bad setting, unless `holds`.
    pub(super) fn check(self, holds: bool, message: std::fmt::Arguments<'_>) -> Self {
        self.set(|recipe| {
            recipe.refusal =
                recipe.refusal.take().or_else(|| (!holds).then(|| Error::config(message)))
        })
    }

    /// Adds a step of your own. If it changes the size, a later step must fix the size again.
    ///
    /// ```
    /// let sometimes_negative = batchwell::image::Transform::train(224)
    ///     .then(|canvas, rng| if rng.chance(0.1) { canvas.solarize(0.0) } else { Ok(()) });
    /// ```
    pub fn then(
        self,
        step: impl Fn(&mut Canvas<'_>, &mut Rng) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.set(|recipe| recipe.steps.push(Arc::new(step)))
    }

    pub(super) fn with_chance(
        self,
        probability: f64,
        step: impl Fn(&mut Canvas<'_>, &mut Rng) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.check(
            (0.0..=1.0).contains(&probability),
            format_args!("a probability of {probability} is not from 0 to 1"),
        )
        .then(move |canvas, rng| if rng.chance(probability) { step(canvas, rng) } else { Ok(()) })
    }

    /// Runs the steps of another transform with some probability. They must keep the size, and it
    /// may have no settings for decoding or output, which hold for all pictures or none.
    pub fn sometimes(mut self, probability: f64, steps: Transform) -> Self {
        self.note(Call::Sometimes { probability, steps: steps.clone() });
        let Recipe { steps, refusal, size, format, decoding, .. } = steps.recipe;
        let plain = Transform::new().recipe;
        let only_edits = (size.is_none() || self.recipe.size.is_none() || size == self.recipe.size)
            && (format, decoding) == (plain.format, plain.decoding);
        self.set(|recipe| recipe.refusal = recipe.refusal.take().or(refusal))
            .check(
                only_edits,
                format_args!("`sometimes` cannot change the size, the decoding or the output"),
            )
            .with_chance(probability, move |canvas, rng| {
                steps.iter().try_for_each(|step| step(canvas, rng))
            })
    }

    /// Gives `(value - mean) / std` for each channel, with values from 0 to 1. Grey output uses the
    /// first of each, and `u8` is never normalised.
    pub fn normalize(mut self, mean: [f32; 3], std: [f32; 3]) -> Self {
        self.note(Call::Normalize { mean, std });
        let is_sound =
            mean.iter().all(|m| m.is_finite()) && std.iter().all(|s| s.is_finite() && *s > 0.0);
        self.check(
            is_sound,
            format_args!("cannot normalise by mean {mean:?} and deviation {std:?}"),
        )
        .set(|recipe| (recipe.format.mean, recipe.format.std) = (mean, std))
    }

    /// Gives `u8`, `f16` or `bf16` instead.
    pub fn element<U: PixelElement>(self) -> Transform<U> {
        Transform { recipe: self.recipe, element: PhantomData }
    }

    /// Gives height × width × channels instead of channels × height × width.
    pub fn channels_last(mut self, channels_last: bool) -> Self {
        self.note(Call::ChannelsLast { channels_last });
        self.set(|recipe| recipe.format.channels_last = channels_last)
    }

    /// Gives one grey channel instead of three.
    pub fn grayscale(mut self, grayscale: bool) -> Self {
        self.note(Call::Grayscale { grayscale });
        self.set(|recipe| recipe.format.channels = if grayscale { 1 } else { 3 })
    }

    /// The filter of every resize, and of the warps added after this. By default resizes are
    /// bilinear and warps take the nearest pixel.
    pub fn interpolation(mut self, interpolation: Interpolation) -> Self {
        self.note(Call::Interpolation { interpolation });
        self.set(|recipe| {
            (recipe.interpolation, recipe.warp_interpolation) = (interpolation, interpolation)
        })
    }

    /// The colour with which the steps added after this pad. The default is black.
    pub fn fill_color(mut self, color: [u8; 3]) -> Self {
        self.note(Call::FillColor { color });
        self.set(|recipe| recipe.fill = color)
    }

    /// Whether pictures are turned as their EXIF tag says. They are by default.
    pub fn exif_orientation(mut self, apply: bool) -> Self {
        self.note(Call::ExifOrientation { apply });
        self.set(|recipe| recipe.decoding.exif_orientation = apply)
    }

    /// A picture with more pixels is bad data, and is refused from its header. The default is 2^27.
    pub fn max_pixels(mut self, pixels: u64) -> Self {
        self.note(Call::MaxPixels { pixels });
        self.set(|recipe| recipe.decoding.max_pixels = pixels)
    }

    /// Decodes a JPEG at a half, a quarter or an eighth of its size where it is then shrunk by at
    /// least that. It is faster for large photos but changes pixels slightly, so it is off by default.
    pub fn reduced_decode(mut self, reduced: bool) -> Self {
        self.note(Call::ReducedDecode { reduced });
        self.set(|recipe| recipe.decoding.reduced = reduced)
    }

    /// Keeps the index of each JPEG in the store, for all ranks of a machine and for later runs. It
    /// works as [`Images::jpeg_index`](super::Images::jpeg_index) does, but for any source.
    pub fn jpeg_index_in(self, store: &DiskStore) -> Self {
        self.set(|recipe| {
            recipe.index_store = Some(store.claiming(super::jpeg_indexes::STORED_AS, ""))
        })
    }

    /// The shape of one output.
    ///
    /// # Errors
    /// If a setting is bad, or the size is not fixed.
    pub fn shape(&self) -> Result<[usize; 3]> {
        let shape = self.largest_shape()?;
        require!(
            self.recipe.pads_batches_to.is_none(),
            "pictures of varying size have no one shape; load them with `open`, or as an `AnnotatedFolder`"
        );
        Ok(shape)
    }

    pub(super) fn largest_shape(&self) -> Result<[usize; 3]> {
        self.recipe.refusal.clone().map_or(Ok(()), Err)?;
        let size = self.recipe.size.ok_or_else(|| {
            Error::config(
                "the transform's output size depends on the picture, but a batch needs one size; \
                 add `center_crop`, `random_crop`, `random_resized_crop`, `resize` or `fit`",
            )
        })?;
        Ok(self.recipe.format.shape(size))
    }

    /// A field for the output, for a layout of your own.
    ///
    /// # Errors
    /// As for [`shape`](Self::shape).
    pub fn field(&self, name: impl Into<String>) -> Result<Field<T, Ix3>> {
        Ok(Field::new(name, self.shape()?))
    }

    /// With an empty shape if the transform is refused, which its source then reports.
    pub(super) fn labeled(&self) -> Labeled<T> {
        (Field::new("image", self.shape().unwrap_or_default()), Field::new("label", []))
    }

    /// Decodes a file's bytes and writes the result, from inside a dataset's or a stream's `fill`.
    ///
    /// # Errors
    /// If the picture is bad, or `out` is not a contiguous array of the transform's shape.
    pub fn apply<'a, 'c: 'a>(
        &self,
        bytes: &'a [u8],
        out: ArrayViewMut3<'_, T>,
        cx: &mut Context<'c>,
    ) -> Result<Geometry<'a>, BoxError> {
        cx.stage(Stage::Decode);
        let mut input = Opened::new(bytes, &self.recipe.decoding, cx.arena)?.input;
        if let Some(store) = &self.recipe.index_store {
            input = jpeg_indexes::attach_from_store(store, input, cx.arena)?;
        }
        self.run(input, out, cx)
    }

    /// The same for pixels that are already decoded: height × width × 1 to 4 channels.
    ///
    /// # Errors
    /// If `pixels` is not a contiguous array of that shape, and as for [`apply`](Self::apply).
    pub fn apply_to_pixels<'a, 'c: 'a>(
        &self,
        pixels: ArrayView3<'a, u8>,
        out: ArrayViewMut3<'_, T>,
        cx: &mut Context<'c>,
    ) -> Result<Geometry<'a>, BoxError> {
        let (height, width, channels) = pixels.dim();
        require!(
            (1..=4).contains(&channels),
            "pixels need 1 to 4 channels in their last axis, not {channels}"
        );
        check_size((width, height), u64::MAX)?;
        let samples =
            pixels.to_slice().ok_or_else(|| Error::config("the pixels are not contiguous"))?;
        self.run(Input::Raster(Raster::new(samples, (width, height), channels)), out, cx)
    }

    pub(super) fn run<'a, 'c: 'a>(
        &self,
        input: Input<'a>,
        out: ArrayViewMut3<'_, T>,
        cx: &mut Context<'c>,
    ) -> Result<Geometry<'a>, BoxError> {
        let mut canvas = self.canvas(input, cx)?;
        self.run_steps(&mut canvas, cx.rng())?;
        let shape = self.recipe.format.shape(canvas.size());
        require!(
            out.shape() == shape,
            "the transform gave the shape {shape:?}, but its field has {:?}",
            out.shape()
        );
        let out = out.into_slice().ok_or_else(|| Error::config("the output is not contiguous"))?;
        self.recipe.format.write(canvas.size(), &mut canvas, out)?;
        Ok(canvas.geometry)
    }

    pub(super) fn canvas<'a, 'c: 'a>(
        &self,
        input: Input<'a>,
        cx: &Context<'c>,
    ) -> Result<Canvas<'a>> {
        let Recipe { decoding, interpolation, refusal, .. } = &self.recipe;
        refusal.clone().map_or(Ok(()), Err)?;
        cx.stage(Stage::Transform);
        Ok(Canvas::new(input, *decoding, *interpolation, cx.arena, cx.clock))
    }

    pub(super) fn run_steps(&self, canvas: &mut Canvas<'_>, rng: &mut Rng) -> Result<(), BoxError> {
        self.recipe.steps.iter().try_for_each(|step| step(canvas, rng))
    }

    /// Writes into the top left of an output of the largest shape, and returns that one's width and height.
    pub(super) fn write_within(
        &self,
        canvas: &mut Canvas<'_>,
        out: &mut [T],
    ) -> Result<(usize, usize), BoxError> {
        let Recipe { size: room, format, pads_batches_to, .. } = &self.recipe;
        let (room, size) = (room.unwrap_or_default(), canvas.size());
        require!(
            size == room || (pads_batches_to.is_some() && size.0 <= room.0 && size.1 <= room.1),
            "the transform gave the shape {:?}, but its field has {:?}",
            format.shape(size),
            format.shape(room)
        );
        format.write(room, canvas, out).map(|()| room)
    }
}

impl<T> std::fmt::Debug for Transform<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Recipe { steps, size, format, .. } = &self.recipe;
        f.debug_struct("Transform")
            .field("steps", &steps.len())
            .field("size", size)
            .field("format", format)
            .finish()
    }
}
