//! The steps of a picture's transform.

use batchwell::image::{self, Interpolation};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::OrRaise;
use crate::settings::choose;

const INTERPOLATIONS: &[(&str, Interpolation)] = &[
    ("nearest", Interpolation::Nearest),
    ("bilinear", Interpolation::Bilinear),
    ("bicubic", Interpolation::Bicubic),
];

#[pyclass(frozen, module = "batchwell._native")]
pub struct Transform(pub image::Transform);

#[pymethods]
impl Transform {
    #[new]
    fn new() -> Self {
        Self(image::Transform::new())
    }

    fn shape(&self, py: Python<'_>) -> PyResult<(usize, usize, usize)> {
        self.0.shape().map(Into::into).or_raise(py)
    }

    /// This transform and one step more, which is named as the crate's method is.
    fn then(&self, step: &str, arguments: &Bound<'_, PyTuple>) -> PyResult<Self> {
        macro_rules! at {
            ($place:literal) => {
                arguments.get_item($place)?.extract()?
            };
        }
        let range = |[low, high]: [f64; 2]| low..=high;
        let before = self.0.clone();
        Ok(Self(match step {
            "train" => image::Transform::train(at!(0)),
            "eval" => image::Transform::eval(at!(0)),
            "resize" => before.resize(at!(0), at!(1)),
            "shorter_side" => before.shorter_side(at!(0)),
            "fit" => before.fit(at!(0), at!(1)),
            "center_crop" => before.center_crop(at!(0), at!(1)),
            "pad" => before.pad(at!(0)),
            "random_crop" => before.random_crop(at!(0), at!(1)),
            "random_resized_crop" => {
                before.random_resized_crop_with(at!(0), at!(1), range(at!(2)), range(at!(3)))
            }
            "scale_jitter" => before.scale_jitter(at!(0), at!(1), range(at!(2))),
            "shorter_side_within" => {
                let sides: Vec<usize> = at!(0);
                before.shorter_side_within(&sides, at!(1))
            }
            "random_iou_crop" => before.random_iou_crop(),
            "pad_batches" => before.pad_batches(at!(0), at!(1), at!(2)),
            "horizontal_flip" => before.horizontal_flip(at!(0)),
            "vertical_flip" => before.vertical_flip(at!(0)),
            "random_rotation" => before.random_rotation(at!(0)),
            "random_affine" => before.random_affine(at!(0), at!(1), range(at!(2)), at!(3)),
            "color_jitter" => before.color_jitter(at!(0), at!(1), at!(2), at!(3)),
            "random_grayscale" => before.random_grayscale(at!(0)),
            "gaussian_blur" => before.gaussian_blur(at!(0), range(at!(1))),
            "random_erasing" => {
                before.random_erasing_with(at!(0), range(at!(1)), range(at!(2)), at!(3))
            }
            "rand_augment" => before.rand_augment(at!(0), at!(1)),
            "trivial_augment" => before.trivial_augment(),
            "sometimes" => {
                let steps: Py<Self> = at!(1);
                before.sometimes(at!(0), steps.get().0.clone())
            }
            "normalize" => before.normalize(at!(0), at!(1)),
            "channels_last" => before.channels_last(at!(0)),
            "grayscale" => before.grayscale(at!(0)),
            "fill_color" => before.fill_color(at!(0)),
            "interpolation" => {
                let name: String = at!(0);
                before.interpolation(choose("interpolation", &name, INTERPOLATIONS)?)
            }
            _ => return Err(PyValueError::new_err(format!("there is no step {step:?}"))),
        }))
    }
}
