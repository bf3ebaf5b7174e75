//! MixUp and CutMix.

use ndarray::{Ix1, Ix3, Zip, s};

use super::{Labeled, PixelElement, Transform};
use crate::error::require;
use crate::{BoxError, Context, Field, Result, Rng, RowsMut, Views};

/// Pictures, and for each a share of every class.
pub type Mixed<T = f32> = (Field<T, Ix3>, Field<f32, Ix1>);

/// MixUp and CutMix with soft labels, as a batch step. Each row is mixed with the one before it, as
/// in torchvision. With both on, each batch gets one of them at random.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # for class in ["train/ant", "train/bee"] {
/// #     std::fs::create_dir_all(folder.path().join(class))?;
/// #     std::fs::copy("docs/gallery.png", folder.path().join(class).join("a.png"))?;
/// # }
/// # std::env::set_current_dir(&folder)?;
/// use batchwell::Loader;
/// use batchwell::image::{BatchMix, ImageFolder, Transform};
///
/// let (folder, transform) = (ImageFolder::open("train")?, Transform::train(224));
/// let mix = BatchMix::new(&transform, folder.classes().len())?.mixup(0.2)?.cutmix(1.0)?;
/// let loader = Loader::builder(folder.transform(transform))
///     .map_batch(mix.layout(), move |batch, out, cx| mix.apply(batch, out, cx))
///     .build()?;
/// # Ok::<(), batchwell::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct BatchMix<T = f32> {
    layout: Mixed<T>,
    channels_last: bool,
    mixup: Option<f64>,
    cutmix: Option<f64>,
    smoothing: f32,
}

fn checked_alpha(alpha: f64) -> Result<Option<f64>> {
    require!(alpha.is_finite() && alpha > 0.0, "an alpha of {alpha} is not a positive number");
    Ok(Some(alpha))
}

impl<T: PixelElement> BatchMix<T> {
    /// A step for the output of `transform` that, so far, only makes labels one-hot.
    ///
    /// # Errors
    /// If the transform has no fixed size, or there are no classes.
    pub fn new(transform: &Transform<T>, classes: usize) -> Result<Self> {
        require!(classes > 0, "soft labels need at least one class");
        let layout = (transform.field("image")?, Field::new("label", [classes]));
        Ok(Self {
            layout,
            channels_last: transform.recipe.format.channels_last,
            mixup: None,
            cutmix: None,
            smoothing: 0.0,
        })
    }

    /// Blends pictures, by a share drawn from Beta(`alpha`, `alpha`).
    ///
    /// # Errors
    /// If `alpha` is not positive.
    pub fn mixup(self, alpha: f64) -> Result<Self> {
        Ok(Self { mixup: checked_alpha(alpha)?, ..self })
    }

    /// Pastes a rectangle of the other picture, with an area drawn likewise.
    ///
    /// # Errors
    /// If `alpha` is not positive.
    pub fn cutmix(self, alpha: f64) -> Result<Self> {
        Ok(Self { cutmix: checked_alpha(alpha)?, ..self })
    }

    /// Spreads this share of each label over all the classes.
    ///
    /// # Errors
    /// If it is not from 0 to 1.
    pub fn label_smoothing(self, smoothing: f32) -> Result<Self> {
        require!(
            (0.0..=1.0).contains(&smoothing),
            "label smoothing of {smoothing} is not from 0 to 1"
        );
        Ok(Self { smoothing, ..self })
    }

    /// The fields `image` and `label`, which now has one share for each class.
    pub fn layout(&self) -> Mixed<T> {
        self.layout.clone()
    }

    /// Mixes one batch.
    ///
    /// # Errors
    /// If a label is not one of the classes, or the pictures have another shape.
    pub fn apply(
        &self,
        (images, labels): Views<'_, Labeled<T>>,
        mut out: RowsMut<'_, Mixed<T>>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let rng = cx.rng();
        let cutmix = self.cutmix.filter(|_| self.mixup.is_none() || rng.random());
        let mut own_share = cutmix.or(self.mixup).map_or(1.0, |alpha| beta(rng, alpha)) as f32;
        let axes = if self.channels_last { [2, 0, 1] } else { [0, 1, 2] };
        let (height, width) = (images.shape()[1 + axes[1]], images.shape()[1 + axes[2]]);
        let patch = cutmix.map(|_| {
            let [rows, columns] = [height, width].map(|side| {
                let (centre, half) =
                    (rng.range(0..side), (0.5 * (1.0 - own_share).sqrt() * side as f32) as usize);
                centre.saturating_sub(half)..(centre + half).min(side)
            });
            own_share = 1.0 - (rows.len() * columns.len()) as f32 / (width * height) as f32;
            s![.., rows, columns]
        });
        for row in 0..out.len() {
            let partner = (row + out.len() - 1) % out.len();
            let [own, other] = [row, partner].map(|row| images.slice(s![row, .., .., ..]));
            let (mut image, mut shares) = out.row(row);
            require!(
                image.dim() == own.dim(),
                "pictures of {:?} reached a mix made for {:?}",
                own.dim(),
                image.dim()
            );
            if let Some(patch) = patch {
                image.assign(&own);
                image
                    .permuted_axes(axes)
                    .slice_mut(patch)
                    .assign(&other.permuted_axes(axes).slice(patch));
            } else {
                let blend = |own: T, other: T| {
                    T::from_f32(own_share * own.to_f32() + (1.0 - own_share) * other.to_f32())
                };
                Zip::from(image)
                    .and(own)
                    .and(other)
                    .for_each(|out, &own, &other| *out = blend(own, other));
            }
            let classes = shares.len();
            shares.fill(self.smoothing / classes as f32);
            for (label, share) in [(labels[row], own_share), (labels[partner], 1.0 - own_share)] {
                require!(
                    (0..classes as i64).contains(&label),
                    "the label {label} is not one of {classes} classes"
                );
                shares[label as usize] += share * (1.0 - self.smoothing);
            }
        }
        Ok(())
    }
}

fn beta(rng: &mut Rng, alpha: f64) -> f64 {
    1.0 / (1.0 + libm::exp(log_gamma_draw(rng, alpha) - log_gamma_draw(rng, alpha)))
}

/// Marsaglia and Tsang's method, in logarithms so that a tiny shape does not underflow.
fn log_gamma_draw(rng: &mut Rng, shape: f64) -> f64 {
    let centre = shape + 2.0 / 3.0;
    loop {
        let normal = rng.normal();
        let cube = (1.0 + normal / (9.0 * centre).sqrt()).powi(3);
        if cube > 0.0
            && libm::log(rng.random())
                < 0.5 * normal * normal + centre * (1.0 - cube + libm::log(cube))
        {
            return libm::log(centre * cube) + libm::log(1.0 - rng.random::<f64>()) / shape;
        }
    }
}
