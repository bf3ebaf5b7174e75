//! From a file's bytes to upright pixels, whatever the format.

use std::cell::RefCell;
use std::io::Cursor;

use crate::memory::Arena;
use image::{ImageDecoder, ImageFormat, ImageReader};

use super::picture::{Picture, Raster, Rect, allocate};
use super::{gif, jpeg, orientation, png, tiff};
pub(super) use crate::storage::kinds::picture_format as format_of;
use crate::{BoxError, quiet};

pub(super) const DEFAULT_MAX_PIXELS: u64 = 1 << 27;
/// The arena that a picture of a megapixel needs.
pub(super) const USUAL_SCRATCH: u64 = 8 << 20;

thread_local! {
    static JPEG_TABLES: RefCell<jpeg::Tables> = RefCell::default();
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct DecodeOptions {
    pub exif_orientation: bool,
    pub max_pixels: u64,
    pub reduced: bool,
}

impl Default for DecodeOptions {
    fn default() -> Self {
        Self { exif_orientation: true, max_pixels: DEFAULT_MAX_PIXELS, reduced: false }
    }
}

/// Whether a file's first 32 bytes are those of a JPEG, PNG, WebP, BMP, TIFF or GIF.
pub fn is_picture(head: &[u8]) -> bool {
    format_of(head).is_some()
}

/// The scratch memory that decoding and transforming this picture takes, for
/// [`SourceInfo::scratch_bytes`](crate::SourceInfo::scratch_bytes) in a source of your own.
pub fn scratch_bytes(file: &[u8]) -> u64 {
    scratch_bytes_for(file, file.len() as u64)
}

/// The arena that a picture needs, judged by the first bytes of its file. A megapixel's worth at
/// least: smaller pictures leave its pages untouched.
pub(super) fn scratch_bytes_for(head: &[u8], file_bytes: u64) -> u64 {
    let size = match format_of(head) {
        Some(ImageFormat::Jpeg) => {
            jpeg::Header::parse(head).ok().map(|jpeg| (jpeg.width as u32, jpeg.height as u32))
        }
        Some(ImageFormat::Png) => png::size_of(head),
        Some(ImageFormat::Tiff) => tiff::size_of(head),
        Some(ImageFormat::Gif) => gif::size_of(head),
        Some(other) => {
            let size = || Ok(ImageReader::with_format(Cursor::new(head), other).into_dimensions()?);
            quiet::decoding(size).ok()
        }
        None => None,
    };
    let pixels = size.map_or(0, |(width, height)| u64::from(width) * u64::from(height));
    // A picture that is over the limit is refused before it is decoded.
    let pixels = if pixels > DEFAULT_MAX_PIXELS { 0 } else { pixels };
    (2 * file_bytes + 7 * pixels + (1 << 20)).max(USUAL_SCRATCH)
}

/// The median of some pictures' needs, so that large photos get a true plan and one outlier none.
pub(super) fn typical_scratch_bytes(needs: impl Iterator<Item = u64>) -> u64 {
    let mut needs: Vec<_> = needs.collect();
    needs.sort_unstable();
    needs
        .get(needs.len().saturating_sub(1) / 2)
        .map_or(USUAL_SCRATCH, |&need| need.max(USUAL_SCRATCH))
}

pub(super) fn check_size((width, height): (usize, usize), max_pixels: u64) -> Result<(), BoxError> {
    match (width as u64).saturating_mul(height as u64) {
        0 => Err("the picture has no pixels".into()),
        pixels if pixels > max_pixels => {
            Err(format!("the picture is {width}×{height}, over the limit of {max_pixels} pixels")
                .into())
        }
        _ => Ok(()),
    }
}

/// A picture from which regions can be had. JPEG and PNG are decoded only when one is asked for.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    Jpeg(&'a jpeg::Header<'a>),
    Png(&'a png::Header<'a>),
    Raster(Raster<'a>),
}

impl<'a> Input<'a> {
    pub fn open(
        bytes: &'a [u8],
        options: &DecodeOptions,
        arena: &'a Arena<'a>,
    ) -> Result<Self, BoxError> {
        let format = match format_of(bytes) {
            Some(format) => format,
            None if bytes.is_empty() => return Err("the file is empty".into()),
            None => return Err("it is not a JPEG, PNG, WebP, BMP, TIFF or GIF picture".into()),
        };
        let (input, orientation) = quiet::decoding(|| Self::parse(bytes, format, options, arena))?;
        check_size(input.size(), options.max_pixels)?;
        match orientation {
            Some(code @ 2..=8) if options.exif_orientation => input.upright(code as u8, arena),
            _ => Ok(input),
        }
    }

    fn parse(
        bytes: &'a [u8],
        format: ImageFormat,
        options: &DecodeOptions,
        arena: &'a Arena<'a>,
    ) -> Result<(Self, Option<u64>), BoxError> {
        Ok(match format {
            ImageFormat::Jpeg => {
                let header = arena.bump().alloc(jpeg::Header::parse(bytes)?);
                (Self::Jpeg(header), orientation::find(header.exif, header.xmp))
            }
            ImageFormat::Png => {
                let header = arena.bump().alloc(png::Header::parse(bytes)?);
                (Self::Png(header), header.metadata.orientation())
            }
            ImageFormat::Tiff => (
                Self::Raster(tiff::decode(bytes, options.max_pixels, arena)?),
                orientation::of_tiff(bytes),
            ),
            ImageFormat::Gif => {
                (Self::Raster(gif::decode(bytes, options.max_pixels, arena)?), None)
            }
            _ => decode_other(bytes, format, options, arena)?,
        })
    }

    pub fn size(&self) -> (usize, usize) {
        match self {
            Self::Jpeg(header) => (header.width, header.height),
            Self::Png(header) => (header.width, header.height),
            Self::Raster(raster) => (raster.width, raster.height),
        }
    }

    pub fn can_reduce(&self) -> bool {
        matches!(self, Self::Jpeg(header) if header.can_reduce())
    }

    /// A region of the picture at `1 / reduction` of its size.
    pub fn region(
        &self,
        region: Rect,
        reduction: usize,
        arena: &'a Arena<'a>,
    ) -> Result<Picture<'a>, BoxError> {
        match self {
            Self::Jpeg(header) => quiet::decoding(|| {
                JPEG_TABLES
                    .with_borrow_mut(|tables| header.decode(region, reduction, tables, arena))
            }),
            Self::Png(header) => quiet::decoding(|| header.decode(region, arena)),
            Self::Raster(raster) => raster.region(region, arena),
        }
    }

    /// The same picture, decoded whole, so that several regions cost one decode.
    pub fn decoded(self, arena: &'a Arena<'a>) -> Result<Self, BoxError> {
        match self {
            Self::Raster(_) => Ok(self),
            _ => Ok(Self::Raster(self.region(Rect::whole(self.size()), 1, arena)?.into_raster())),
        }
    }

    fn upright(self, exif_code: u8, arena: &'a Arena<'a>) -> Result<Self, BoxError> {
        let Picture { pixels, width, height } = self.region(Rect::whole(self.size()), 1, arena)?;
        let (mirrored, inverted) =
            (matches!(exif_code, 2 | 3 | 7 | 8), matches!(exif_code, 3 | 4 | 6 | 7));
        let transposed = exif_code >= 5;
        let (out_width, out_height) = if transposed { (height, width) } else { (width, height) };
        let upright = Picture::new(arena, out_width, out_height)?;
        // In strips, so that a transposition stays within the cache.
        for strip in (0..out_width).step_by(64) {
            for (out_y, row) in upright.pixels.chunks_mut(out_width).enumerate() {
                for (out_x, pixel) in row.iter_mut().enumerate().skip(strip).take(64) {
                    let (x, y) = if transposed { (out_y, out_x) } else { (out_x, out_y) };
                    let (x, y) = (
                        if mirrored { width - 1 - x } else { x },
                        if inverted { height - 1 - y } else { y },
                    );
                    *pixel = pixels[y * width + x];
                }
            }
        }
        Ok(Self::Raster(upright.into_raster()))
    }
}

/// WebP and BMP, which have 8 bits to a sample.
fn decode_other<'a>(
    bytes: &[u8],
    format: ImageFormat,
    options: &DecodeOptions,
    arena: &'a Arena<'a>,
) -> Result<(Input<'a>, Option<u64>), BoxError> {
    // As text, or an I/O error from inside the decoder would pass for a failed read.
    let damaged =
        |cause: image::ImageError| format!("the {format:?} picture cannot be decoded: {cause}");
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = image::Limits::no_limits();
    limits.max_alloc = Some(options.max_pixels.saturating_mul(32).max(1 << 26));
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = (decoder.dimensions().0 as usize, decoder.dimensions().1 as usize);
    check_size((width, height), options.max_pixels)?;
    let (exif, xmp) =
        (decoder.exif_metadata().ok().flatten(), decoder.xmp_metadata().ok().flatten());
    let (channels, total) = (decoder.color_type().channel_count().into(), decoder.total_bytes());
    // These decoders may hold the file again, and a whole frame or two of their own.
    arena.reserve(bytes.len() as u64 + 2 * total)?;
    let samples = allocate(arena, total as usize)?;
    decoder.read_image(samples).map_err(damaged)?;
    let raster = Raster { samples, width, height, channels };
    Ok((Input::Raster(raster), orientation::find(exif.as_deref(), xmp.as_deref())))
}
