//! What a TIFF's samples mean.

use super::directory::{Directory, PHOTOMETRIC};
use crate::image::picture::{Pixel, narrow};

const BITS_PER_SAMPLE: u64 = 258;
const COMPRESSION: u64 = 259;
const SAMPLES_PER_PIXEL: u64 = 277;
const COLOR_MAP: u64 = 320;
const EXTRA_SAMPLES: u64 = 338;
const SAMPLE_FORMAT: u64 = 339;
const SUBSAMPLING: u64 = 530;
const JPEG: u64 = 7;

pub(super) struct Form {
    /// In each pixel.
    pub samples: usize,
    pub bits: usize,
    model: Model,
    /// The colours were multiplied by the sample after them, which is alpha.
    is_premultiplied: bool,
}

enum Model {
    /// The colour of each level, for grey too.
    Palette(Box<[Pixel; 256]>),
    Rgb,
    Cmyk,
    YCbCr,
}

impl Form {
    /// The error says what the file is.
    pub fn of(tags: Directory<'_>) -> Result<Self, String> {
        let refuse = |what: String| Err(format!("it is a TIFF of {what}, which is not supported"));
        let [bits, samples, format] = [BITS_PER_SAMPLE, SAMPLES_PER_PIXEL, SAMPLE_FORMAT]
            .map(|tag| tags.number(tag).unwrap_or(1) as usize);
        let photometric =
            tags.number(PHOTOMETRIC).ok_or("the TIFF does not say what its colours are")?;
        match (format, bits, photometric) {
            (1, 8, _) | (1, 16, 0..=2 | 5) | (1, 1 | 2 | 4, 0 | 1 | 3) | (2, 8, 1) | (3, 32, 2) => {
            }
            (1, ..) => return refuse(format!("{bits}-bit integers")),
            (2, ..) => return refuse(format!("signed {bits}-bit integers")),
            (3, ..) => return refuse(format!("{bits}-bit floats")),
            _ => return refuse(format!("sample format {format}")),
        }
        let is_whole_chroma =
            || tags.numbers(SUBSAMPLING).eq([1, 1]) || tags.number(COMPRESSION) == Some(JPEG);
        let has_extra = tags.number(EXTRA_SAMPLES).is_some();
        let model = match (photometric, samples) {
            (0 | 1 | 6, 1) => Model::Palette(greys(bits, photometric == 0)),
            (0 | 1, 2) if has_extra => Model::Palette(greys(bits, photometric == 0)),
            (2, 3..=6) => Model::Rgb,
            (3, 1 | 2) => {
                Model::Palette(palette(tags, bits).ok_or("the TIFF's palette is damaged")?)
            }
            (5, 4..=6) => Model::Cmyk,
            (6, 3) if is_whole_chroma() => Model::YCbCr,
            (6, 3) => return refuse("subsampled YCbCr".to_owned()),
            (8..=10, _) => return refuse("Lab colours".to_owned()),
            (0..=3 | 5 | 6, _) => return refuse(format!("{samples} bands")),
            _ => return refuse(format!("photometric interpretation {photometric}")),
        };
        let is_premultiplied =
            matches!(model, Model::Rgb) && samples > 3 && tags.number(EXTRA_SAMPLES) == Some(1);
        Ok(Self { samples, bits, model, is_premultiplied })
    }

    /// Unpacks the front of a row into one byte for each sample.
    pub fn write_levels<'a>(
        &self,
        row: &[u8],
        out: impl Iterator<Item = &'a mut u8>,
    ) -> Result<(), String> {
        match self.bits {
            8 => out.zip(row).for_each(|(out, &level)| *out = level),
            16 => out
                .zip(row.as_chunks().0)
                .for_each(|(out, &level)| *out = narrow(u16::from_ne_bytes(level))),
            32 => {
                for (out, &level) in out.zip(row.as_chunks().0) {
                    let level = f32::from_ne_bytes(level);
                    let scaled = level * 255.0 + 0.5;
                    if !(0.0..256.0).contains(&scaled) {
                        return Err(format!(
                            "it is a TIFF of floats outside 0 to 1, such as {level}"
                        ));
                    }
                    *out = scaled as u8;
                }
            }
            bits => out
                .enumerate()
                .for_each(|(n, out)| *out = row[n * bits / 8] << (n * bits % 8) >> (8 - bits)),
        }
        Ok(())
    }

    #[inline]
    pub fn color(&self, levels: &[u8]) -> Pixel {
        let level = |number: usize| u32::from(levels[number]);
        let each = |channel: &dyn Fn(usize) -> u32| {
            [channel(0) as u8, channel(1) as u8, channel(2) as u8, 0]
        };
        match &self.model {
            Model::Palette(colors) => colors[usize::from(levels[0])],
            Model::Rgb if self.is_premultiplied => {
                each(&|n| (255 * level(n)).checked_div(level(3)).unwrap_or(0).min(255))
            }
            Model::Rgb => [levels[0], levels[1], levels[2], 0],
            Model::Cmyk => each(&|n| ((255 - level(n)) * (255 - level(3)) + 127) / 255),
            Model::YCbCr => {
                let (luma, blue, red) =
                    (level(0) as f32 + 0.5, level(1) as f32 - 128.0, level(2) as f32 - 128.0);
                let green = luma - 0.344_136 * blue - 0.714_136 * red;
                [(luma + 1.402 * red) as u8, green as u8, (luma + 1.772 * blue) as u8, 0]
            }
        }
    }
}

fn greys(bits: usize, starts_white: bool) -> Box<[Pixel; 256]> {
    let highest = (1 << bits.min(8)) - 1;
    Box::new(std::array::from_fn(|level| {
        let grey = (level.min(highest) * 255 / highest) as u8;
        [if starts_white { 255 - grey } else { grey }; 4]
    }))
}

/// It is stored as all the reds, then the greens, then the blues.
fn palette(tags: Directory<'_>, bits: usize) -> Option<Box<[Pixel; 256]>> {
    let (mut colors, mut levels) = (Box::new([[0; 4]; 256]), tags.numbers(COLOR_MAP));
    for channel in 0..3 {
        for color in &mut colors[..1 << bits] {
            // The high byte is right whether the writer scaled by 256 or by 257.
            color[channel] = (levels.next()? >> 8) as u8;
        }
    }
    Some(colors)
}
