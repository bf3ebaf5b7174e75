//! PNG, row by row, stopping after the last row that is needed.

use std::io::Cursor;

use crate::memory::Arena;
use ndarray::ArrayView2;
use png::{BitDepth, ColorType, Transformations};

use super::orientation::PngMetadata;
use super::picture::{DEFAULT_MAX_PIXELS, Picture, Raster, Rect, check_size, narrow, widen};
use crate::system::foreign;
use crate::{BoxError, Context};

const CUT_OFF: &str = "the PNG is cut off";

pub(super) struct Header<'a> {
    pub width: usize,
    pub height: usize,
    pub metadata: PngMetadata<'a>,
    file: &'a [u8],
}

/// The width and height, from the first bytes of a file.
pub(super) fn size_of(head: &[u8]) -> Option<(u32, u32)> {
    png::Decoder::new(Cursor::new(head)).read_header_info().ok().map(|info| info.size())
}

fn damaged(cause: png::DecodingError) -> BoxError {
    format!("the PNG is damaged: {cause}").into()
}

impl<'a> Header<'a> {
    /// Walks all the chunks, so that a cut-off file is noticed whatever rows are decoded.
    pub fn parse(file: &'a [u8]) -> Result<Self, BoxError> {
        let number =
            |bytes: &[u8]| bytes.first_chunk().map_or(0, |&b| u32::from_be_bytes(b) as usize);
        let (mut header, mut rest) =
            (Self { width: 0, height: 0, metadata: PngMetadata::default(), file }, &file[8..]);
        loop {
            let head = rest.split_off(..8).ok_or(CUT_OFF)?;
            let payload = rest.split_off(..number(head)).ok_or(CUT_OFF)?;
            rest.split_off(..4).ok_or(CUT_OFF)?;
            match &head[4..] {
                b"IHDR" if header.width == 0 && payload.len() >= 8 => {
                    (header.width, header.height) = (number(payload), number(&payload[4..]));
                }
                b"IEND" => return Ok(header),
                kind => header.metadata.note(kind, payload),
            }
        }
    }

    fn reader(
        &self,
        transformations: Transformations,
    ) -> Result<png::Reader<Cursor<&'a [u8]>>, BoxError> {
        // Deflate packs 1032 bytes in one at best, and a pixel takes a bit at least.
        if self.width * self.height / (8 * 1032) > self.file.len() {
            return Err(CUT_OFF.into());
        }
        let mut decoder = png::Decoder::new(Cursor::new(self.file));
        decoder.set_transformations(transformations);
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let reader = foreign::decoding(|| decoder.read_info())?.map_err(damaged)?;
        let size = (self.width as u32, self.height as u32);
        let frame = reader.info().frame_control.map_or(size, |frame| (frame.width, frame.height));
        if reader.info().size() == size && frame == size {
            Ok(reader)
        } else {
            Err("the PNG's headers disagree".into())
        }
    }

    pub fn decode<'b>(&self, region: Rect, arena: &'b Arena<'b>) -> Result<Picture<'b>, BoxError> {
        let mut reader = self.reader(Transformations::EXPAND)?;
        let (color, depth) = reader.output_color_type();
        let (channels, is_wide) = (color.samples(), depth == BitDepth::Sixteen);
        let to_bytes = |samples: &mut [u8]| {
            for index in 0..if is_wide { samples.len() / 2 } else { 0 } {
                samples[index] =
                    narrow(u16::from_be_bytes([samples[2 * index], samples[2 * index + 1]]));
            }
        };
        let row_bytes = self.width * channels * (1 + usize::from(is_wide));
        if reader.info().interlaced {
            let samples = arena.zeroed(row_bytes * self.height)?;
            foreign::decoding(|| reader.next_frame(samples))?.map_err(damaged)?;
            to_bytes(samples);
            let whole = Raster::new(samples, (self.width, self.height), channels);
            return whole.window(region).to_picture(arena);
        }
        let (mut picture, row) =
            (Picture::new(arena, region.width, region.height)?, arena.zeroed(row_bytes)?);
        let mut outputs = picture.rows_mut();
        for y in 0..region.top + region.height {
            foreign::decoding(|| reader.read_row(row))?.map_err(damaged)?.ok_or(CUT_OFF)?;
            if y >= region.top
                && let Some(output) = outputs.next()
            {
                to_bytes(row);
                widen(&row[region.left * channels..], channels, output);
            }
        }
        Ok(picture)
    }

    pub fn of_mask(file: &'a [u8]) -> Result<Self, BoxError> {
        if !file.starts_with(b"\x89PNG\r\n\x1a\n") {
            return Err("a mask must be a PNG".into());
        }
        let header = Self::parse(file)?;
        check_size((header.width, header.height), DEFAULT_MAX_PIXELS).map(|()| header)
    }

    /// Each pixel's palette index or grey level, unscaled. Alpha is dropped.
    pub fn class_numbers<'b>(&self, arena: &'b Arena<'b>) -> Result<&'b [u16], BoxError> {
        let mut reader = self.reader(Transformations::IDENTITY)?;
        let (color, depth) = reader.output_color_type();
        let (channels, bits) = (color.samples(), depth as usize);
        let row_bytes = (self.width * channels * bits).div_ceil(8);
        let packed = arena.zeroed::<u8>(row_bytes * self.height)?;
        foreign::decoding(|| reader.next_frame(packed))?.map_err(damaged)?;
        let classes = arena.to_overwrite::<u16>(self.width * self.height)?;
        for (y, (row, packed)) in
            classes.chunks_mut(self.width).zip(packed.chunks(row_bytes)).enumerate()
        {
            if (channels, bits) == (1, 8) {
                row.iter_mut().zip(packed).for_each(|(class, &byte)| *class = byte.into());
                continue;
            }
            let sample = |n: usize| match bits {
                16 => u16::from_be_bytes([packed[2 * n], packed[2 * n + 1]]),
                _ => (packed[n * bits / 8] << (n * bits % 8) >> (8 - bits)).into(),
            };
            for (x, class) in row.iter_mut().enumerate() {
                *class = sample(x * channels);
                // Grey is often saved as three equal channels.
                if channels >= 3
                    && [1, 2].iter().any(|other| sample(x * channels + other) != *class)
                {
                    return Err(format!(
                        "the mask is in colour at column {x} and row {y}; save the class numbers as grey levels or with a palette"
                    )
                    .into());
                }
            }
        }
        Ok(classes)
    }
}

/// Decodes a segmentation mask into the arena, as rows of class numbers: a PNG's palette indices or
/// grey levels, unscaled. [`Geometry::warp_mask`](super::Geometry::warp_mask) takes it from there.
///
/// # Errors
/// If it is not a palette or grey PNG of 8 bits or fewer.
pub fn decode_mask<'a>(bytes: &[u8], cx: &Context<'a>) -> Result<ArrayView2<'a, u8>, BoxError> {
    let header = Header::of_mask(bytes)?;
    match header.reader(Transformations::IDENTITY)?.output_color_type() {
        (ColorType::Indexed | ColorType::Grayscale, BitDepth::Sixteen) => {
            return Err("a mask may have 8 bits a pixel at most".into());
        }
        (ColorType::Indexed | ColorType::Grayscale, _) => {}
        _ => {
            return Err(
                "a mask must have a palette or be grey, but this PNG is in colour or has alpha"
                    .into(),
            );
        }
    }
    let wide = header.class_numbers(cx.arena)?;
    let classes = cx.arena.to_overwrite(wide.len())?;
    classes.iter_mut().zip(wide).for_each(|(class, &wide)| *class = wide as u8);
    Ok(ArrayView2::from_shape((header.height, header.width), classes)?)
}
