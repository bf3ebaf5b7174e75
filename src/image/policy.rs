//! RandAugment and TrivialAugment, with torchvision's fourteen operations and their ranges.

use super::steps::Call;
use super::{Affine, Canvas, PixelElement, Transform};
use crate::{BoxError, Rng};

const STRONGEST: usize = 30;

/// What each operation does at the strongest magnitude.
#[derive(Clone, Copy)]
struct Limits {
    shear: f64,
    translate: [f64; 2],
    degrees: f64,
    enhance: f64,
    lost_bits: f64,
}

impl<T: PixelElement> Transform<T> {
    /// RandAugment: `operations` random operations at a `magnitude` from 0 to 30. torchvision's
    /// defaults are 2 and 9.
    pub fn rand_augment(mut self, operations: usize, magnitude: usize) -> Self {
        self.note(Call::RandAugment { operations, magnitude });
        let plain = self.plain_warp();
        self.check(
            magnitude <= STRONGEST,
            format_args!("a magnitude of {magnitude} is over {STRONGEST}"),
        )
        .then(move |canvas, rng| {
            let translate =
                <[usize; 2]>::from(canvas.size()).map(|side| 150.0 / 331.0 * side as f64);
            let limits =
                Limits { shear: 0.3, translate, degrees: 30.0, enhance: 0.9, lost_bits: 4.0 };
            (0..operations)
                .try_for_each(|_| random_operation(canvas, rng, magnitude, limits, plain))
        })
    }

    /// TrivialAugment in its wide form: one random operation at a random magnitude.
    pub fn trivial_augment(mut self) -> Self {
        self.note(Call::TrivialAugment {});
        let plain = self.plain_warp();
        let limits = Limits {
            shear: 0.99,
            translate: [32.0; 2],
            degrees: 135.0,
            enhance: 0.99,
            lost_bits: 6.0,
        };
        self.then(move |canvas, rng| {
            let magnitude = rng.range(0..=STRONGEST);
            random_operation(canvas, rng, magnitude, limits, plain)
        })
    }
}

fn random_operation(
    canvas: &mut Canvas<'_>,
    rng: &mut Rng,
    magnitude: usize,
    limits: Limits,
    plain: Affine,
) -> Result<(), BoxError> {
    let strength = magnitude as f64 / STRONGEST as f64;
    let signed = if rng.random() { -strength } else { strength };
    let (shear, factor) =
        (libm::atan(signed * limits.shear).to_degrees(), (1.0 + signed * limits.enhance) as f32);
    let [right, down] = limits.translate.map(|limit| (signed * limit).trunc());
    let from_corner = Affine { center: Some([0.0; 2]), ..plain };
    match rng.range(0..14u8) {
        0 => Ok(()),
        1 => canvas.affine(&Affine { shear: [shear, 0.0], ..from_corner }),
        2 => canvas.affine(&Affine { shear: [0.0, shear], ..from_corner }),
        3 => canvas.affine(&Affine { translate: [right, 0.0], ..plain }),
        4 => canvas.affine(&Affine { translate: [0.0, down], ..plain }),
        5 => canvas.affine(&Affine { degrees: signed * limits.degrees, ..plain }),
        6 => canvas.brightness(factor),
        7 => canvas.saturation(factor),
        8 => canvas.contrast(factor),
        9 => canvas.sharpness(factor),
        10 => canvas.posterize(8 - (strength * limits.lost_bits).round_ties_even() as u8),
        11 => canvas.solarize((255.0 * (1.0 - strength)) as f32),
        12 => canvas.autocontrast(),
        _ => canvas.equalize(),
    }
}
