use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use batchwell::image::{Canvas, Geometry, Labeled, PixelElement, Transform};
use batchwell::ndarray::{Array3, Axis};
use batchwell::{BoxError, Context, Error, ErrorKind, Loader, Pass, Result, Rng, from_fn};
use image::{Rgb, RgbImage};
use jpeg_encoder::{ColorType, Encoder};

/// Smooth colour with some grain, as in a photo.
pub fn scene(width: u32, height: u32, seed: u64) -> RgbImage {
    let mut rng = Rng::new(seed);
    let phases: [f64; 3] = std::array::from_fn(|_| rng.range(0.0..6.0));
    RgbImage::from_fn(width, height, |x, y| {
        let grain = rng.range(-12.0..12.0);
        Rgb(phases.map(|phase| {
            let (across, down) = (f64::from(x) / 9.0 + phase, f64::from(y) / 7.0 + 2.0 * phase);
            (128.0 + 55.0 * (across.sin() + down.cos()) + grain) as u8
        }))
    })
}

pub fn jpeg_with(picture: &RgbImage, set: impl FnOnce(&mut Encoder<&mut Vec<u8>>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, 85);
    set(&mut encoder);
    let (width, height) = (picture.width() as u16, picture.height() as u16);
    encoder.encode(picture, width, height, ColorType::Rgb).unwrap();
    bytes
}

pub fn jpeg(picture: &RgbImage) -> Vec<u8> {
    jpeg_with(picture, |_| {})
}

pub fn png_with(
    (width, height): (u32, u32),
    samples: &[u8],
    set: impl FnOnce(&mut png::Encoder<'_, &mut Vec<u8>>),
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    set(&mut encoder);
    encoder.write_header().unwrap().write_image_data(samples).unwrap();
    bytes
}

pub fn png(picture: &RgbImage) -> Vec<u8> {
    png_with(picture.dimensions(), picture, |encoder| encoder.set_color(png::ColorType::Rgb))
}

pub fn write(folder: &Path, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

/// The files of the entries of a store that was opened in `folder`.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let within =
        |path: PathBuf| path.read_dir().into_iter().flatten().map(|own| own.unwrap().path());
    let shelves = within(folder.join("batchwell-store")).filter(|path| !path.ends_with("claims"));
    shelves.flat_map(within).collect()
}

/// A JPEG whose EXIF tag has this orientation.
pub fn turned_jpeg(picture: &RgbImage, orientation: u8) -> Vec<u8> {
    let head = b"Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0";
    let exif = [&head[..], &[orientation], &[0; 6]].concat();
    jpeg_with(picture, |encoder| encoder.add_app_segment(1, exif).unwrap())
}

/// Three classes of four pictures, of different sizes; JPEG and PNG take turns.
pub fn album() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..12 {
        let picture = scene(31 + number, 45 - 2 * number, number.into());
        let (extension, bytes) =
            if number % 2 == 0 { ("jpg", jpeg(&picture)) } else { ("png", png(&picture)) };
        let class = ["ant", "bee", "cat"][number as usize / 4];
        write(folder.path(), format!("{class}/{number:02}.{extension}"), bytes);
    }
    folder
}

/// Transforms one file as sample `index`, and shows `inspect` what became of its geometry.
pub fn apply_and<T: PixelElement>(
    bytes: &[u8],
    transform: Transform<T>,
    index: usize,
    inspect: impl Fn(&Geometry<'_>, &Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
) -> Result<Array3<T>> {
    let bytes = bytes.to_vec();
    let dataset = from_fn(index + 1, transform.field("image")?, move |_, out, cx| {
        inspect(&transform.apply(&bytes, out, cx)?, cx)
    });
    let batch = Loader::builder(dataset).batch_size(1).threads(0).build()?.batch_of(&[index])?;
    Ok(batch.views().index_axis(Axis(0), 0).to_owned())
}

pub fn apply<T: PixelElement>(bytes: &[u8], transform: Transform<T>) -> Result<Array3<T>> {
    apply_and(bytes, transform, 0, |_, _| Ok(()))
}

/// The picture after a transform's steps, whatever size it then has.
pub fn after(bytes: &[u8], transform: Transform) -> Result<RgbImage> {
    let seen = Arc::new(Mutex::new(RgbImage::default()));
    let kept = seen.clone();
    let watched = transform.then(move |canvas, _| {
        let (width, height) = (canvas.width(), canvas.height());
        let samples = canvas.pixels()?.iter().copied().collect();
        *kept.lock().unwrap() = RgbImage::from_raw(width as u32, height as u32, samples).unwrap();
        Ok(())
    });
    apply(bytes, watched.center_crop(1, 1))?;
    Ok(std::mem::take(&mut seen.lock().unwrap()))
}

pub fn decode(bytes: &[u8]) -> Result<RgbImage> {
    after(bytes, Transform::new())
}

pub fn step(
    run: impl Fn(&mut Canvas<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
) -> Transform {
    Transform::new().then(move |canvas, _| run(canvas))
}

pub fn cropping([left, top, width, height]: [u32; 4]) -> Transform {
    step(move |canvas| canvas.crop(top as usize, left as usize, height as usize, width as usize))
}

pub fn part(picture: &RgbImage, [left, top, width, height]: [u32; 4]) -> RgbImage {
    image::imageops::crop_imm(picture, left, top, width, height).to_image()
}

pub fn random_part(rng: &mut Rng, (width, height): (u32, u32)) -> [u32; 4] {
    let (left, top) = (rng.range(0..width), rng.range(0..height));
    [left, top, rng.range(1..=width - left), rng.range(1..=height - top)]
}

/// The mean and the largest difference, in levels.
pub fn difference(ours: &RgbImage, theirs: &RgbImage) -> (f64, u8) {
    assert_eq!(ours.dimensions(), theirs.dimensions());
    let (mut sum, mut largest) = (0, 0);
    for (ours, theirs) in ours.iter().zip(theirs.iter()) {
        let apart = ours.abs_diff(*theirs);
        (sum, largest) = (sum + u64::from(apart), largest.max(apart));
    }
    (sum as f64 / ours.len() as f64, largest)
}

/// Each row's pixels and label.
pub fn rows(pass: Pass<Labeled<u8>>) -> Result<Vec<(Array3<u8>, i64)>> {
    let mut rows = Vec::new();
    for batch in pass {
        let batch = batch?;
        let (images, labels) = batch.views();
        rows.extend(images.outer_iter().map(|image| image.to_owned()).zip(labels.to_vec()));
    }
    Ok(rows)
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("expected an error that says {words:?}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
