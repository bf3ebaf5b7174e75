//! The steps that change a picture's size, rounding as torchvision does.

use std::ops::RangeInclusive;

use super::picture::with_shorter_side;
use super::steps::Call;
use super::{Canvas, PixelElement, Transform};
use crate::{BoxError, Rng};

pub(super) const MAX_SIDE: usize = 1 << 15;

/// A draw from a range, or its one value.
pub(super) fn uniform(rng: &mut Rng, range: &RangeInclusive<f64>) -> f64 {
    rng.range(*range.start()..*range.end())
}

pub(super) fn is_positive_range(range: &RangeInclusive<f64>) -> bool {
    *range.start() > 0.0 && range.start() <= range.end() && range.end().is_finite()
}

/// The sides of a rectangle with a random share of `area`, and a log-uniform ratio of its first side
/// to its second. None if ten tries give none that `fits`.
pub(super) fn random_sides(
    rng: &mut Rng,
    area: usize,
    share: &RangeInclusive<f64>,
    ratio: &RangeInclusive<f64>,
    fits: impl Fn(usize, usize) -> bool,
) -> Option<(usize, usize)> {
    (0..10).find_map(|_| {
        let area = area as f64 * uniform(rng, share);
        let ratio = libm::exp(rng.range(libm::log(*ratio.start())..libm::log(*ratio.end())));
        let side = |square: f64| square.sqrt().round_ties_even() as usize;
        Some((side(area * ratio), side(area / ratio))).filter(|&(one, other)| fits(one, other))
    })
}

fn pad_evenly(
    canvas: &mut Canvas<'_>,
    width: usize,
    height: usize,
    fill: [u8; 3],
) -> Result<(), BoxError> {
    let (across, down) =
        (width.saturating_sub(canvas.size().0), height.saturating_sub(canvas.size().1));
    canvas.pad([across / 2, down / 2, across.div_ceil(2), down.div_ceil(2)], fill)
}

impl<T: PixelElement> Transform<T> {
    pub(super) fn check_sides(self, sides: &[usize]) -> Self {
        let Some(side) = sides.iter().find(|side| !(1..=MAX_SIDE).contains(side)) else {
            return self;
        };
        self.check(false, format_args!("a picture size of {side} is not from 1 to {MAX_SIDE}"))
    }

    fn with_fixed_size(self, width: usize, height: usize) -> Self {
        self.check_sides(&[width, height])
            .with_varying_size()
            .set(|recipe| recipe.size = Some((width, height)))
    }

    /// For a step after which the size depends on the picture.
    pub(super) fn with_varying_size(self) -> Self {
        self.set(|recipe| {
            recipe.size = None;
            recipe.pads_batches_to = None;
        })
    }

    /// Stretches the whole picture to this size.
    pub fn resize(mut self, height: usize, width: usize) -> Self {
        self.note(Call::Resize { height, width });
        self.with_fixed_size(width, height).then(move |canvas, _| canvas.resize(height, width))
    }

    /// Scales the shorter side to `side`, keeping the proportions.
    pub fn shorter_side(mut self, side: usize) -> Self {
        self.note(Call::ShorterSide { side });
        let resized = |size: (usize, usize)| {
            with_shorter_side((size.0.max(1), size.1.max(1)), side.min(MAX_SIDE))
        };
        self.check_sides(&[side]).set(|recipe| recipe.size = recipe.size.map(resized)).then(
            move |canvas, _| {
                let (width, height) = with_shorter_side(canvas.size(), side);
                canvas.resize(height, width)
            },
        )
    }

    /// Scales the picture to fit this size, keeping the proportions, and pads it on both sides.
    pub fn fit(mut self, height: usize, width: usize) -> Self {
        self.note(Call::Fit { height, width });
        let fill = self.recipe.fill;
        self.with_fixed_size(width, height).then(move |canvas, _| {
            let (old_width, old_height) = canvas.size();
            match old_width * height >= old_height * width {
                true => canvas.resize((width * old_height / old_width).max(1), width)?,
                false => canvas.resize(height, (height * old_width / old_height).max(1))?,
            }
            pad_evenly(canvas, width, height, fill)
        })
    }

    /// Keeps the centre. A smaller picture is padded.
    pub fn center_crop(mut self, height: usize, width: usize) -> Self {
        self.note(Call::CenterCrop { height, width });
        let fill = self.recipe.fill;
        self.with_fixed_size(width, height).then(move |canvas, _| {
            pad_evenly(canvas, width, height, fill)?;
            let margin = |spare: usize| (spare as f64 / 2.0).round_ties_even() as usize;
            canvas.crop(
                margin(canvas.height() - height),
                margin(canvas.width() - width),
                height,
                width,
            )
        })
    }

    /// Adds a margin on every side.
    pub fn pad(mut self, margin: usize) -> Self {
        self.note(Call::Pad { margin });
        let (fill, both) = (self.recipe.fill, margin.saturating_mul(2));
        self.check(margin <= MAX_SIDE, format_args!("a margin of {margin} is over {MAX_SIDE}"))
            .set(|recipe| {
                recipe.size =
                    recipe.size.map(|(w, h)| (w.saturating_add(both), h.saturating_add(both)))
            })
            .then(move |canvas, _| canvas.pad([margin; 4], fill))
    }

    /// Keeps a part at a random place. A smaller picture is first padded by what it lacks, on both
    /// sides.
    pub fn random_crop(mut self, height: usize, width: usize) -> Self {
        self.note(Call::RandomCrop { height, width });
        let fill = self.recipe.fill;
        self.with_fixed_size(width, height).then(move |canvas, rng| {
            let (across, down) =
                (width.saturating_sub(canvas.size().0), height.saturating_sub(canvas.size().1));
            canvas.pad([across, down, across, down], fill)?;
            let (left, top) =
                (rng.range(0..=canvas.size().0 - width), rng.range(0..=canvas.size().1 - height));
            canvas.crop(top, left, height, width)
        })
    }

    /// Stretches a random part to this size: 8% to 100% of the area, from 3:4 to 4:3.
    pub fn random_resized_crop(self, height: usize, width: usize) -> Self {
        self.random_resized_crop_with(height, width, 0.08..=1.0, 0.75..=4.0 / 3.0)
    }

    /// The same with your own share of the area, and ratio of width to height.
    pub fn random_resized_crop_with(
        mut self,
        height: usize,
        width: usize,
        area: RangeInclusive<f64>,
        ratio: RangeInclusive<f64>,
    ) -> Self {
        self.note(Call::RandomResizedCrop {
            height,
            width,
            area: area.clone(),
            ratio: ratio.clone(),
        });
        let is_sound = is_positive_range(&area) && is_positive_range(&ratio);
        let checked = self.check(
            is_sound,
            format_args!("a crop's area {area:?} and ratio {ratio:?} must be positive ranges"),
        );
        checked.with_fixed_size(width, height).then(move |canvas, rng| {
            let (full_width, full_height) = canvas.size();
            let fits = |w, h| (1..=full_width).contains(&w) && (1..=full_height).contains(&h);
            match random_sides(rng, full_width * full_height, &area, &ratio, fits) {
                Some((w, h)) => {
                    let left = rng.range(0..=full_width - w);
                    canvas.crop(rng.range(0..=full_height - h), left, h, w)?;
                }
                None => {
                    let side =
                        |len: f64, limit: usize| (len.round_ties_even() as usize).clamp(1, limit);
                    let w = side(full_height as f64 * ratio.end(), full_width);
                    let h = side(full_width as f64 / ratio.start(), full_height);
                    canvas.crop((full_height - h) / 2, (full_width - w) / 2, h, w)?;
                }
            }
            canvas.resize(height, width)
        })
    }
}
