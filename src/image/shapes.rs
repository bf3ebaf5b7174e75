//! Shape buckets: each picture is scaled to cover the nearest of a few shapes, and cropped to it.

use super::sizing::MAX_SIDE;
use super::{Canvas, PixelElement, Transform};
use crate::error::require;
use crate::{BoxError, Result, Rng};

#[derive(Clone)]
pub(crate) struct ShapeBuckets {
    /// Each height and width.
    shapes: Vec<[usize; 2]>,
    crops_at_random: bool,
}

impl ShapeBuckets {
    pub fn new(shapes: Vec<[usize; 2]>, crops_at_random: bool) -> Result<Self> {
        require!(
            shapes.as_flattened().iter().all(|side| (1..=MAX_SIDE).contains(side)),
            "the sides of a bucket must be from 1 to {MAX_SIDE}"
        );
        Ok(Self { shapes, crops_at_random })
    }

    /// Gives a transform room for every shape. Its steps run on the cropped picture.
    pub(super) fn make_room_in<T: PixelElement>(&self, transform: Transform<T>) -> Transform<T> {
        let most = |axis: usize| self.shapes.iter().map(|shape| shape[axis]).max().unwrap_or(1);
        let keeps_size = transform.recipe.size.is_none();
        transform
            .check(keeps_size, format_args!("the buckets set the size, so the transform may not"))
            .set(|recipe| {
                (recipe.size, recipe.pads_batches_to) = (Some((most(1), most(0))), Some(1))
            })
    }

    /// The one with the nearest proportions, and of several such, with the nearest area.
    pub(super) fn nearest(&self, (width, height): (usize, usize)) -> [usize; 2] {
        let factor = |one: usize, other: usize| one.max(other) as f64 / one.min(other) as f64;
        let distance = |&[own_height, own_width]: &[usize; 2]| {
            [
                factor(own_width * height, own_height * width),
                factor(own_width * own_height, width * height),
            ]
            .map(f64::to_bits)
        };
        self.shapes.iter().copied().min_by_key(distance).unwrap_or([1, 1])
    }

    pub(super) fn cover(
        &self,
        [height, width]: [usize; 2],
        canvas: &mut Canvas<'_>,
        rng: &mut Rng,
    ) -> Result<(), BoxError> {
        let (own_width, own_height) = canvas.size();
        let rounded = |above: usize, below: usize| (2 * above + below) / (2 * below);
        match own_width * height >= own_height * width {
            true => canvas.resize(height, rounded(own_width * height, own_height))?,
            false => canvas.resize(rounded(own_height * width, own_width), width)?,
        }
        let mut margin =
            |spare: usize| if self.crops_at_random { rng.range(0..spare + 1) } else { spare / 2 };
        let (top, left) = (margin(canvas.height() - height), margin(canvas.width() - width));
        canvas.crop(top, left, height, width)
    }
}
