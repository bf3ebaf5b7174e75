//! DINO's multi-crop: two large views and eight small ones of each picture, which is decoded once.
//! A linear model learns to tell a picture's mean colour in the large views from that in a small one.
//!
//!     cargo run --release --features open --example multi_crop [FOLDER]

#[path = "support/pictures.rs"]
mod pictures;

use std::ops::RangeInclusive;
use std::path::PathBuf;

use batchwell::fields::Image;
use batchwell::image::{IMAGENET_MEAN, IMAGENET_STD, Transform};
use batchwell::ndarray::{Array1, Array2, ArrayView3, Axis, Ix5};
use batchwell::open::Options;
use batchwell::{BoxError, Loader};

const LEARNING_RATE: f32 = 0.01;

fn view(side: usize, area: RangeInclusive<f64>, solarizes: f64) -> Transform {
    Transform::new()
        .random_resized_crop_with(side, side, area, 0.75..=4.0 / 3.0)
        .horizontal_flip(0.5)
        .sometimes(0.8, Transform::new().color_jitter(0.4, 0.4, 0.2, 0.1))
        .random_grayscale(0.2)
        .sometimes(0.5, Transform::new().gaussian_blur(9, 0.1..=2.0))
        .random_solarize(128.0, solarizes)
        .normalize(IMAGENET_MEAN, IMAGENET_STD)
}

fn main() -> Result<(), BoxError> {
    let made = tempfile::tempdir()?;
    let folder: PathBuf = match std::env::args_os().nth(1) {
        Some(folder) => folder.into(),
        None => pictures::make_pictures(made.path(), 8).map(|()| made.path().into())?,
    };

    let fields = Options::default()
        .field("large", Image::default().transform(view(224, 0.32..=1.0, 0.1)).views(2))
        .field("small", Image::default().transform(view(96, 0.05..=0.32, 0.0)).views(8));
    let loader =
        Loader::builder(batchwell::open(folder, &fields)?).batch_size(4).shuffle(true).build()?;

    let mut weights = Array2::<f32>::zeros((3, 3));
    for (step, batch) in loader.endless().take(4).enumerate() {
        let batch = batch?;
        let (large, small) = (batch.array::<f32, Ix5>("large")?, batch.array::<f32, Ix5>("small")?);
        let mut loss = 0.0;
        for (large, small) in large.outer_iter().zip(small.outer_iter()) {
            let target = large
                .outer_iter()
                .map(mean_color)
                .fold(Array1::<f32>::zeros(3), |sum, own| sum + own / 2.0);
            for color in small.outer_iter().map(mean_color) {
                let error = weights.dot(&color) - &target;
                loss += error.dot(&error) / (8 * batch.len()) as f32;
                weights.scaled_add(
                    -LEARNING_RATE,
                    &error.insert_axis(Axis(1)).dot(&color.insert_axis(Axis(0))),
                );
            }
        }
        println!("step {step}: views {:?} and {:?}, loss {loss:.3}", large.shape(), small.shape());
    }
    Ok(())
}

fn mean_color(view: ArrayView3<'_, f32>) -> Array1<f32> {
    view.outer_iter().map(|plane| plane.mean().unwrap_or(0.0)).collect()
}
