//! Makes pictures, so that the examples and benchmarks need no download.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use batchwell::{BoxError, Rng};
use image::codecs::jpeg::JpegEncoder;

/// Writes `count` JPEGs of about 500×375 into four class folders: grainy stripes at four angles.
pub fn make_pictures(folder: &Path, count: u64) -> Result<(), BoxError> {
    for number in 0..count {
        let (mut rng, class) = (Rng::new(number), number % 4);
        let (width, height) = (rng.range(400..600u32), rng.range(300..450u32));
        let (tint, period) = ([(); 3].map(|()| rng.range(0.4..1.0f32)), rng.range(6.0..20.0f32));
        let (down, across) = (class as f32 * std::f32::consts::FRAC_PI_4).sin_cos();
        let picture = image::RgbImage::from_fn(width, height, |x, y| {
            let level = 128.0
                + 90.0 * ((x as f32 * across + y as f32 * down) / period).sin()
                + rng.range(-12.0..12.0f32);
            image::Rgb(tint.map(|share| (level * share) as u8))
        });
        let class_folder = folder.join(format!("class{class}"));
        std::fs::create_dir_all(&class_folder)?;
        let file = BufWriter::new(File::create(class_folder.join(format!("{number}.jpg")))?);
        JpegEncoder::new_with_quality(file, 90).encode_image(&picture)?;
    }
    Ok(())
}
