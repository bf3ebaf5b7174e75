//! The steps that detectors are trained with, as in torchvision.

use std::ops::RangeInclusive;

use super::picture::Rect;
use super::sizing::{MAX_SIDE, is_positive_range, uniform};
use super::steps::Call;
use super::{Canvas, Object, PixelElement, Transform};
use crate::{BoxError, Rng};

/// What the best box must share with the crop. The last choice leaves the picture as it is.
const LEAST_OVERLAPS: [f32; 7] = [0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0];
const TRIES: usize = 40;

/// Sides are rounded down, as torchvision does.
fn scale_by(canvas: &mut Canvas<'_>, factor: f64) -> Result<(), BoxError> {
    let side = |side: usize| ((side as f64 * factor) as usize).max(1);
    canvas.resize(side(canvas.height()), side(canvas.width()))
}

impl<T: PixelElement> Transform<T> {
    /// Scales the picture to fit this size, keeping the proportions, and then by a random factor.
    /// Large-scale jitter is `scale_jitter(1024, 1024, 0.1..=2.0).random_crop(1024, 1024)`.
    pub fn scale_jitter(
        mut self,
        height: usize,
        width: usize,
        factor: RangeInclusive<f64>,
    ) -> Self {
        self.note(Call::ScaleJitter { height, width, factor: factor.clone() });
        self.check(
            is_positive_range(&factor),
            format_args!("the scale {factor:?} must be a positive range"),
        )
        .check_sides(&[height, width])
        .with_varying_size()
        .then(move |canvas, rng| {
            let fit =
                (height as f64 / canvas.height() as f64).min(width as f64 / canvas.width() as f64);
            scale_by(canvas, fit * uniform(rng, &factor))
        })
    }

    /// Scales the shorter side to a random one of `sides`, but less if the longer side would then pass
    /// `longest`. This is `RandomShortestSize`; [`pad_batches`](Self::pad_batches) may follow it.
    pub fn shorter_side_within(mut self, sides: &[usize], longest: usize) -> Self {
        self.note(Call::ShorterSideWithin { sides: sides.to_vec(), longest });
        let sides = sides.to_vec();
        self.check_sides(&[longest])
            .check_sides(&sides)
            .check(!sides.is_empty(), format_args!("there is no side to choose from"))
            .with_varying_size()
            .then(move |canvas, rng| {
                let (side, (width, height)) = (sides[rng.range(0..sides.len())], canvas.size());
                let for_shorter = side as f64 / width.min(height) as f64;
                scale_by(canvas, for_shorter.min(longest as f64 / width.max(height) as f64))
            })
    }

    /// SSD's crop: 30% to 100% of each side, chosen so that it overlaps some box well. Objects whose
    /// centres are outside it go. A picture without objects stays whole.
    pub fn random_iou_crop(mut self) -> Self {
        self.note(Call::RandomIouCrop {});
        self.with_varying_size().then(|canvas, rng| {
            let Some(crop) = choose_crop(canvas, rng) else { return Ok(()) };
            canvas.retain_objects(|object| has_centre(crop, object));
            canvas.crop(crop.top, crop.left, crop.height, crop.width)
        })
    }

    /// Lets each picture keep its own size, up to this; a larger one is scaled down to fit. A batch is
    /// padded at the right and the bottom to its largest picture, rounded up to a `multiple`, and has
    /// the true sizes in `image_size`. It comes after all steps that change the size, and needs an
    /// [`AnnotatedFolder`](super::AnnotatedFolder), which any `ImageFolder` converts into.
    pub fn pad_batches(mut self, height: usize, width: usize, multiple: usize) -> Self {
        self.note(Call::PadBatches { height, width, multiple });
        let room = |side: usize| side.min(MAX_SIDE).next_multiple_of(multiple.clamp(1, MAX_SIDE));
        self.check_sides(&[height, width, multiple])
            .set(|recipe| {
                recipe.size = Some((room(width), room(height)));
                recipe.pads_batches_to = Some(multiple);
            })
            .then(move |canvas, _| {
                let fit = (height as f64 / canvas.height() as f64)
                    .min(width as f64 / canvas.width() as f64);
                if fit < 1.0 { scale_by(canvas, fit) } else { Ok(()) }
            })
    }
}

fn choose_crop(canvas: &Canvas<'_>, rng: &mut Rng) -> Option<Rect> {
    let (full_width, full_height) = canvas.size();
    let objects = bumpalo::collections::Vec::from_iter_in(canvas.objects(), canvas.arena.bump());
    loop {
        let least = LEAST_OVERLAPS[rng.range(0..LEAST_OVERLAPS.len())];
        if least >= 1.0 || objects.is_empty() {
            return None;
        }
        for _ in 0..TRIES {
            let [width, height] =
                [full_width, full_height].map(|side| (side as f64 * rng.range(0.3..1.0)) as usize);
            if width == 0 || height == 0 || width > 2 * height || height > 2 * width {
                continue;
            }
            let [left, top] = [full_width - width, full_height - height]
                .map(|spare| (spare as f64 * rng.range(0.0..1.0)) as usize);
            let crop = Rect { left, top, width, height };
            if objects
                .iter()
                .any(|object| has_centre(crop, object) && overlap(crop, object) >= least)
            {
                return Some(crop);
            }
        }
    }
}

fn corners_of(Rect { left, top, width, height }: Rect) -> [f32; 4] {
    [left, top, left + width, top + height].map(|at| at as f32)
}

fn has_centre(crop: Rect, object: &Object) -> bool {
    let ([left, top, right, bottom], own) = (corners_of(crop), object.corners);
    let (x, y) = ((own[0] + own[2]) / 2.0, (own[1] + own[3]) / 2.0);
    left < x && x < right && top < y && y < bottom
}

/// The intersection over the union.
fn overlap(crop: Rect, object: &Object) -> f32 {
    let (a, b) = (corners_of(crop), object.corners);
    let area =
        |[left, top, right, bottom]: [f32; 4]| (right - left).max(0.0) * (bottom - top).max(0.0);
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    shared / (area(a) + area(b) - shared)
}
