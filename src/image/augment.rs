//! The random steps that keep a picture's size.

use std::ops::RangeInclusive;

use super::sizing::{is_positive_range, random_sides, uniform};
use super::steps::Call;
use super::{Affine, PixelElement, Transform};

fn is_amount(value: f64) -> bool {
    value.is_finite() && value >= 0.0
}

impl<T: PixelElement> Transform<T> {
    /// Mirrors left and right with this probability.
    pub fn horizontal_flip(mut self, probability: f64) -> Self {
        self.note(Call::HorizontalFlip { probability });
        self.with_chance(probability, |canvas, _| {
            canvas.flip_horizontally();
            Ok(())
        })
    }

    /// Mirrors top and bottom with this probability.
    pub fn vertical_flip(mut self, probability: f64) -> Self {
        self.note(Call::VerticalFlip { probability });
        self.with_chance(probability, |canvas, _| {
            canvas.flip_vertically();
            Ok(())
        })
    }

    /// Rotates by up to `degrees` either way.
    pub fn random_rotation(self, degrees: f64) -> Self {
        self.random_affine(degrees, [0.0; 2], 1.0..=1.0, 0.0)
    }

    /// Rotates by up to `degrees`, shifts by up to a share of the width and of the height, scales,
    /// and shears along x by up to `shear` degrees.
    pub fn random_affine(
        mut self,
        degrees: f64,
        translate: [f64; 2],
        scale: RangeInclusive<f64>,
        shear: f64,
    ) -> Self {
        self.note(Call::RandomAffine { degrees, translate, scale: scale.clone(), shear });
        let plain = self.plain_warp();
        let is_sound = [degrees, translate[0], translate[1], shear].into_iter().all(is_amount)
            && is_positive_range(&scale);
        self.check(
            is_sound,
            format_args!(
                "an affine warp's limits must be zero or more, and its scale a positive range"
            ),
        )
        .then(move |canvas, rng| {
            let (width, height) = canvas.size();
            let reach = [translate[0] * width as f64, translate[1] * height as f64];
            canvas.affine(&Affine {
                degrees: rng.range(-degrees..degrees),
                translate: reach.map(|reach| rng.range(-reach..reach).round_ties_even()),
                scale: uniform(rng, &scale),
                shear: [rng.range(-shear..shear), 0.0],
                ..plain
            })
        })
    }

    pub(super) fn plain_warp(&self) -> Affine {
        Affine {
            interpolation: self.recipe.warp_interpolation,
            fill_color: self.recipe.fill,
            ..Affine::default()
        }
    }

    /// Scales brightness, contrast and saturation by up to these amounts either way from 1, and
    /// turns the hue by up to `hue` (0.5 at most), in a random order.
    pub fn color_jitter(
        mut self,
        brightness: f64,
        contrast: f64,
        saturation: f64,
        hue: f64,
    ) -> Self {
        self.note(Call::ColorJitter { brightness, contrast, saturation, hue });
        let amounts = [brightness, contrast, saturation, hue];
        let is_sound = amounts.into_iter().all(is_amount) && hue <= 0.5;
        self.check(
            is_sound,
            format_args!(
                "colour jitter of {amounts:?} must be zero or more, and 0.5 at most for hue"
            ),
        )
        .then(move |canvas, rng| {
            let mut order = [0, 1, 2, 3];
            rng.shuffle(&mut order);
            order.into_iter().filter(|&which| amounts[which] > 0.0).try_for_each(|which| {
                let factor =
                    rng.range((1.0 - amounts[which]).max(0.0)..1.0 + amounts[which]) as f32;
                match which {
                    0 => canvas.brightness(factor),
                    1 => canvas.contrast(factor),
                    2 => canvas.saturation(factor),
                    _ => canvas.hue(factor - 1.0),
                }
            })
        })
    }

    /// Makes all three channels grey with this probability.
    pub fn random_grayscale(mut self, probability: f64) -> Self {
        self.note(Call::RandomGrayscale { probability });
        self.with_chance(probability, |canvas, _| canvas.saturation(0.0))
    }

    /// Inverts every level at or above `threshold`, from 0 to 255, with this probability.
    pub fn random_solarize(mut self, threshold: f32, probability: f64) -> Self {
        self.note(Call::RandomSolarize { threshold, probability });
        // torchvision takes 0.5 for floats, which here would invert nearly everything.
        let is_level = threshold == 0.0 || (1.0..=256.0).contains(&threshold);
        self.check(
            is_level,
            format_args!("solarising needs a level from 0 to 255, such as 128, not {threshold}"),
        )
        .with_chance(probability, move |canvas, _| canvas.solarize(threshold))
    }

    /// Keeps only the highest `bits` bits of each level, with this probability.
    pub fn random_posterize(mut self, bits: u8, probability: f64) -> Self {
        self.note(Call::RandomPosterize { bits, probability });
        self.check(bits <= 8, format_args!("a level has 8 bits, not {bits}"))
            .with_chance(probability, move |canvas, _| canvas.posterize(bits))
    }

    /// Stretches each channel to the full range, with this probability.
    pub fn random_autocontrast(mut self, probability: f64) -> Self {
        self.note(Call::RandomAutocontrast { probability });
        self.with_chance(probability, |canvas, _| canvas.autocontrast())
    }

    /// Flattens each channel's histogram, with this probability.
    pub fn random_equalize(mut self, probability: f64) -> Self {
        self.note(Call::RandomEqualize { probability });
        self.with_chance(probability, |canvas, _| canvas.equalize())
    }

    /// Scales the sharpness by `factor`, with this probability.
    pub fn random_sharpness(mut self, factor: f32, probability: f64) -> Self {
        self.note(Call::RandomSharpness { factor, probability });
        self.check(
            factor >= 0.0 && factor.is_finite(),
            format_args!("a sharpness of {factor} is not 0 or more"),
        )
        .with_chance(probability, move |canvas, _| canvas.sharpness(factor))
    }

    /// Blurs with a Gaussian of `kernel` taps, an odd number, and a random deviation.
    pub fn gaussian_blur(mut self, kernel: usize, sigma: RangeInclusive<f64>) -> Self {
        self.note(Call::GaussianBlur { kernel, sigma: sigma.clone() });
        let is_sound = kernel % 2 == 1 && kernel < 1024 && is_positive_range(&sigma);
        self.check(is_sound, format_args!("a blur needs an odd kernel under 1024 and a positive sigma, not {kernel} and {sigma:?}"))
            .then(move |canvas, rng| canvas.blur(kernel, uniform(rng, &sigma) as f32))
    }

    /// With this probability, zeroes a rectangle of the output: 2% to 33% of the area, with a ratio
    /// of height to width from 0.3 to 3.3. Add it after every step that moves pixels.
    pub fn random_erasing(self, probability: f64) -> Self {
        self.random_erasing_with(probability, 0.02..=0.33, 0.3..=3.3, false)
    }

    /// The same with your own share of the area and ratio, and with noise if asked for.
    pub fn random_erasing_with(
        mut self,
        probability: f64,
        area: RangeInclusive<f64>,
        ratio: RangeInclusive<f64>,
        noise: bool,
    ) -> Self {
        self.note(Call::RandomErasing {
            probability,
            area: area.clone(),
            ratio: ratio.clone(),
            noise,
        });
        let is_sound = is_positive_range(&area) && is_positive_range(&ratio);
        self.check(
            is_sound,
            format_args!("the area {area:?} and ratio {ratio:?} to erase must be positive ranges"),
        )
        .with_chance(probability, move |canvas, rng| {
            let (width, height) = canvas.size();
            let fits = |h, w| h < height && w < width;
            if let Some((h, w)) = random_sides(rng, width * height, &area, &ratio, fits) {
                canvas.erase(
                    rng.range(0..=width - w),
                    rng.range(0..=height - h),
                    w,
                    h,
                    noise.then(|| rng.random()),
                );
            }
            Ok(())
        })
    }
}
