//! Draws the gallery in docs/images.md: one generated picture after each augmentation.
//!
//!     cargo run --release --example gallery [FILE.png]

use batchwell::image::{BatchMix, Transform};
use batchwell::ndarray::{Array3, Axis, s};
use batchwell::{BoxError, Field, Loader, from_fn};

const SIDE: usize = 128;
const CELL: usize = SIDE + 4;

/// A house under the sun, by day or by night.
fn scene(is_night: bool) -> Array3<u8> {
    Array3::from_shape_fn((180, 240, 3), |(y, x, channel)| {
        let (x, y) = (x as i32, y as i32);
        let color = match (x, y) {
            (70..90, 115..150) => [90, 50, 30],
            (45..135, 90..150) => [235, 215, 170],
            (_, 50..90) if (x - 90).abs() < (y - 50) * 3 / 2 => [190, 50, 40],
            _ if (x - 185).pow(2) + (y - 45).pow(2) < 500 => [255, 210, 50],
            (_, 140..) => [50 + (x / 12 % 2 * 25), 150, 60],
            _ => [90 + y / 2, 150 + y / 3, 235],
        };
        if is_night { 255 - color[channel] as u8 } else { color[channel] as u8 }
    })
}

/// The first of a batch of both scenes, after `transform` and then `mix`.
fn draw(
    transform: Transform,
    mix: impl Fn(BatchMix<u8>) -> batchwell::Result<BatchMix<u8>>,
) -> Result<Array3<u8>, BoxError> {
    let (transform, scenes) =
        (transform.element::<u8>().channels_last(true), [scene(false), scene(true)]);
    let (mix, layout) = (
        mix(BatchMix::new(&transform, 2)?)?,
        (transform.field("image")?, Field::<i64, _>::new("label", [])),
    );
    let both = from_fn(2, layout, move |index, (image, mut label), cx| {
        label.fill(index as i64);
        transform.apply_to_pixels(scenes[index].view(), image, cx).map(drop)
    });
    let loader = Loader::builder(both)
        .seed(3)
        .map_batch(mix.layout(), move |batch, out, cx| mix.apply(batch, out, cx))
        .build()?;
    Ok(loader.batch_of(&[0, 1])?.views().0.index_axis(Axis(0), 0).to_owned())
}

fn main() -> Result<(), BoxError> {
    let whole = || Transform::new().resize(SIDE, SIDE);
    let transforms = [
        whole(),
        Transform::new().center_crop(SIDE, SIDE),
        Transform::new().fit(SIDE, SIDE),
        Transform::new().random_resized_crop(SIDE, SIDE),
        whole().pad(24).random_crop(SIDE, SIDE),
        whole().horizontal_flip(1.0),
        whole().vertical_flip(1.0),
        whole().random_rotation(45.0),
        whole().random_affine(20.0, [0.1, 0.1], 0.7..=0.9, 25.0),
        whole().color_jitter(0.5, 0.5, 0.5, 0.3),
        whole().random_grayscale(1.0),
        whole().gaussian_blur(13, 2.5..=3.0),
        whole().random_erasing(1.0),
        whole().random_erasing_with(1.0, 0.1..=0.3, 0.5..=2.0, true),
        whole().rand_augment(2, 20),
        whole().trivial_augment(),
    ];
    let mixes = [draw(whole(), |mix| mix.mixup(8.0)), draw(whole(), |mix| mix.cutmix(8.0))];
    let mut sheet = Array3::from_elem((3 * CELL, 6 * CELL, 3), 255);
    for (number, picture) in
        transforms.into_iter().map(|transform| draw(transform, Ok)).chain(mixes).enumerate()
    {
        let (top, left) = (number / 6 * CELL + 2, number % 6 * CELL + 2);
        sheet.slice_mut(s![top..top + SIDE, left..left + SIDE, ..]).assign(&picture?);
    }
    let path = std::env::args().nth(1).unwrap_or_else(|| "gallery.png".to_owned());
    let mut encoder =
        png::Encoder::new(std::fs::File::create(&path)?, 6 * CELL as u32, 3 * CELL as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&sheet.into_raw_vec_and_offset().0)?;
    println!("wrote {path}");
    Ok(())
}
