//! The data of the training examples: grey pictures of 28×28 with labels, split four to one.

use std::path::{Path, PathBuf};

use batchwell::array::ArrayFile;
use batchwell::image::{ImageFolder, Labeled, Transform};
use batchwell::ndarray::{Axis, Ix0, Ix2};
use batchwell::storage::Files;
use batchwell::{BoxError, BoxedDataset, Dataset, Field, Loader, Rng, from_fn, split, zip};

pub const SIDE: usize = 28;

pub struct Job {
    pub train: Loader<Labeled>,
    pub valid: Loader<Labeled>,
    pub classes: usize,
    pub epochs: u64,
    /// Where the model and the checkpoints go.
    pub folder: PathBuf,
    _temporary: tempfile::TempDir,
}

/// Reads `[--data FOLDER] [--save FOLDER] [--epochs N]`. The data is MNIST's IDX files or class
/// folders of pictures, and is generated if there is none.
pub fn job_from_arguments() -> Result<Job, BoxError> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments
        .chunks(2)
        .any(|pair| pair.len() < 2 || !["--data", "--save", "--epochs"].contains(&&*pair[0]))
    {
        return Err("the arguments are [--data FOLDER] [--save FOLDER] [--epochs N]".into());
    }
    let value = |flag: &str| arguments.chunks(2).find(|pair| pair[0] == flag).map(|pair| &pair[1]);
    let (pictures, classes) = value("--data")
        .map_or_else(|| Ok((generated(), 4)), |folder| from_folder(Path::new(folder)))?;
    let (train, valid) = split(pictures, 0.2, 1)?;
    let train =
        Loader::builder(train).batch_size(64).shuffle(true).seed(7).held_batches(2).build()?;
    let valid =
        Loader::builder(valid).batch_size(256).pool(train.pool()).held_batches(2).build()?;
    let temporary = tempfile::tempdir()?;
    let folder = value("--save").map_or_else(|| temporary.path().to_owned(), PathBuf::from);
    std::fs::create_dir_all(&folder)?;
    Ok(Job {
        train,
        valid,
        classes,
        epochs: value("--epochs").map_or(Ok(6), |text| text.parse())?,
        folder,
        _temporary: temporary,
    })
}

fn layout() -> Labeled {
    (Field::new("image", [1, SIDE, SIDE]), Field::new("label", []))
}

fn from_folder(folder: &Path) -> Result<(BoxedDataset<Labeled>, usize), BoxError> {
    let transform = Transform::new().resize(SIDE, SIDE).grayscale(true);
    let idx = |part: &str| {
        Files::find(folder, |name| name.contains(part))
            .map(|files| (!files.is_empty()).then(|| files.describe(files.len() - 1)))
    };
    let (Some(images), Some(labels)) = (idx("images-idx3")?, idx("labels-idx1")?) else {
        let pictures = ImageFolder::open(folder)?;
        return Ok((pictures.transform(transform).boxed(), pictures.classes().len().max(1)));
    };
    let stored = zip((
        ArrayFile::open(images)?.dataset::<u8, Ix2>("image")?,
        ArrayFile::open(labels)?.dataset::<u8, Ix0>("label")?,
    ))?;
    let digits = from_fn(stored.len(), layout(), move |index, (image, mut label), cx| {
        let mut pixels = batchwell::ndarray::ArrayViewMut2::from_shape(
            (SIDE, SIDE),
            cx.arena().alloc_slice_fill_copy(SIDE * SIDE, 0),
        )?;
        let mut digit = batchwell::ndarray::arr0(0);
        stored.fill(index, (pixels.view_mut(), digit.view_mut()), &mut stored.state()?, cx)?;
        label.fill(digit[()].into());
        transform.apply_to_pixels(pixels.view().insert_axis(Axis(2)), image, cx).map(drop)
    });
    Ok((digits.boxed(), 10))
}

/// Noisy stripes at four angles.
fn generated() -> BoxedDataset<Labeled> {
    let stripes = from_fn(1000, layout(), |index, (mut image, mut label), _| {
        let (mut rng, (down, across)) =
            (Rng::new(index as u64), ((index % 4) as f32 * std::f32::consts::FRAC_PI_4).sin_cos());
        let phase = rng.range(0.0..std::f32::consts::TAU);
        for ((_, y, x), level) in image.indexed_iter_mut() {
            *level = 0.25
                + 0.25 * (x as f32 * across + y as f32 * down + phase).sin()
                + rng.range(0.0..0.5f32);
        }
        label.fill(index as i64 % 4);
        Ok(())
    });
    stripes.boxed()
}
