//! From a file's bytes to upright pixels, whatever the format.

use std::cell::RefCell;
use std::io::Cursor;

use image::{ImageDecoder, ImageFormat, ImageReader};

use super::picture::{DEFAULT_MAX_PIXELS, Picture, Raster, Rect, check_size};
use super::turn::Turn;
use super::{Interpolation, gif, jpeg, orientation, png, tiff};
use crate::memory::Arena;
use crate::storage::Files;
pub(super) use crate::storage::kinds::picture_format as format_of;
use crate::system::foreign;
use crate::{BoxError, ByteSize};

const MAX_FILE_BYTES: u64 = 1 << 30;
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
            let size = || ImageReader::with_format(Cursor::new(head), other).into_dimensions().ok();
            foreign::decoding(size).ok().flatten()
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

/// Pixels that are kept elsewhere, and fetched by rows.
pub(super) trait Rows {
    fn size(&self) -> (usize, usize);
    fn window<'a>(&'a self, region: Rect, arena: &'a Arena<'a>) -> Result<Raster<'a>, BoxError>;

    /// The same, already scaled to so many rows, if that is cheaper. They cover a start and a length within the region.
    fn squeezed<'a>(
        &'a self,
        _region: Rect,
        _covered: [f64; 2],
        _rows: usize,
        _: Interpolation,
        _: &'a Arena<'a>,
    ) -> Result<Option<Raster<'a>>, BoxError> {
        Ok(None)
    }
}

/// A picture from which regions can be had. JPEG and PNG are decoded only when one is asked for.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    Jpeg { header: &'a jpeg::Header<'a>, index: Option<&'a [u8]> },
    Png(&'a png::Header<'a>),
    Raster(Raster<'a>),
    Rows(&'a dyn Rows),
}

/// What annotations need to know of a picture, which a cache may since have shrunk.
#[derive(Clone, Copy)]
pub(super) struct Original {
    /// The width and height, after it was turned, if it was.
    pub size: (usize, usize),
    /// What the file's EXIF tag asks for, even if that is ignored.
    pub turn: Turn,
}

#[derive(Clone, Copy)]
pub(crate) struct Opened<'a> {
    pub(super) input: Input<'a>,
    pub(super) original: Original,
}

impl<'a> Opened<'a> {
    /// With all its pixels, for several transforms to share.
    pub(super) fn decoded(self, arena: &'a Arena<'a>) -> Result<Self, BoxError> {
        Ok(Self { input: self.input.decoded(arena)?, ..self })
    }

    pub(super) fn new(
        bytes: &'a [u8],
        options: &DecodeOptions,
        arena: &'a Arena<'a>,
    ) -> Result<Self, BoxError> {
        let format = match format_of(bytes) {
            Some(format) => format,
            None if bytes.is_empty() => return Err("the file is empty".into()),
            None => return Err("it is not a JPEG, PNG, WebP, BMP, TIFF or GIF picture".into()),
        };
        let (mut input, tag) = Input::parse(bytes, format, options, arena)?;
        check_size(input.size(), options.max_pixels)?;
        let turn = Turn::of_exif(tag);
        if options.exif_orientation && turn != Turn::NONE {
            input = input.turned(turn, arena)?;
        }
        Ok(Self { input, original: Original { size: input.size(), turn } })
    }
}

impl<'a> Input<'a> {
    fn parse(
        bytes: &'a [u8],
        format: ImageFormat,
        options: &DecodeOptions,
        arena: &'a Arena<'a>,
    ) -> Result<(Self, Option<u64>), BoxError> {
        Ok(match format {
            ImageFormat::Jpeg => {
                let header = arena.bump().alloc(jpeg::Header::parse(bytes)?);
                (Self::Jpeg { header, index: None }, orientation::find(header.exif, header.xmp))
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
            Self::Jpeg { header, .. } => (header.width, header.height),
            Self::Png(header) => (header.width, header.height),
            Self::Raster(raster) => (raster.width, raster.height),
            Self::Rows(rows) => rows.size(),
        }
    }

    pub fn can_reduce(&self) -> bool {
        matches!(self, Self::Jpeg { header, .. } if header.is_plain_baseline())
    }

    /// The file, if it is a JPEG that could have an index and has none yet.
    pub fn file_to_index(&self) -> Option<&'a [u8]> {
        match self {
            Self::Jpeg { header, index: None } if header.is_plain_baseline() => Some(header.file),
            _ => None,
        }
    }

    pub fn make_index(&self, arena: &'a Arena<'a>) -> Result<Option<&'a [u8]>, BoxError> {
        let Self::Jpeg { header, .. } = self else { return Ok(None) };
        JPEG_TABLES.with_borrow_mut(|tables| header.index(tables, arena))
    }

    pub fn with_index(self, index: Option<&'a [u8]>) -> Self {
        if let Self::Jpeg { header, .. } = self { Self::Jpeg { header, index } } else { self }
    }

    pub fn has_index(&self) -> bool {
        matches!(self, Self::Jpeg { index: Some(_), .. })
    }

    /// A region of the picture at `1 / reduction` of its size.
    pub fn region(
        &self,
        region: Rect,
        reduction: usize,
        arena: &'a Arena<'a>,
    ) -> Result<Picture<'a>, BoxError> {
        match *self {
            Self::Jpeg { header, index } => JPEG_TABLES
                .with_borrow_mut(|tables| header.decode(region, reduction, index, tables, arena)),
            Self::Png(header) => header.decode(region, arena),
            Self::Raster(_) | Self::Rows(_) => self.window(region, 1, arena)?.to_picture(arena),
        }
    }

    /// The same for reading only, so pixels that exist are not copied.
    pub fn window(
        &self,
        region: Rect,
        reduction: usize,
        arena: &'a Arena<'a>,
    ) -> Result<Raster<'a>, BoxError> {
        match *self {
            Self::Raster(raster) => Ok(raster.window(region)),
            Self::Rows(source) => source.window(region, arena),
            _ => self.region(region, reduction, arena).map(Picture::into_raster),
        }
    }

    /// The same picture, decoded whole, so that several regions cost one decode.
    pub fn decoded(self, arena: &'a Arena<'a>) -> Result<Self, BoxError> {
        self.window(Rect::whole(self.size()), 1, arena).map(Self::Raster)
    }

    fn turned(self, turn: Turn, arena: &'a Arena<'a>) -> Result<Self, BoxError> {
        let stored = self.region(Rect::whole(self.size()), 1, arena)?;
        let (width, height) = turn.size_after(self.size());
        let upright = Picture::to_overwrite(arena, width, height)?;
        turn.apply(stored.pixels, self.size(), upright.pixels);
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
    let mut decoder = foreign::decoding(|| reader.into_decoder())?.map_err(damaged)?;
    let (width, height) = (decoder.dimensions().0 as usize, decoder.dimensions().1 as usize);
    check_size((width, height), options.max_pixels)?;
    let (exif, xmp) = foreign::decoding(|| {
        (decoder.exif_metadata().ok().flatten(), decoder.xmp_metadata().ok().flatten())
    })?;
    let (channels, total) = (decoder.color_type().channel_count().into(), decoder.total_bytes());
    // These decoders may hold the file again, and a whole frame or two of their own.
    arena.reserve(bytes.len() as u64 + 2 * total)?;
    let samples = arena.zeroed(total as usize)?;
    foreign::decoding(|| decoder.read_image(samples))?.map_err(damaged)?;
    let raster = Raster::new(samples, (width, height), channels);
    Ok((Input::Raster(raster), orientation::find(exif.as_deref(), xmp.as_deref())))
}

pub(super) fn read_whole<'a>(
    files: &Files,
    index: usize,
    arena: &'a Arena<'a>,
) -> Result<&'a [u8], BoxError> {
    let file = files.open(index)?;
    if file.len() > MAX_FILE_BYTES {
        let (len, limit) = (ByteSize(file.len()), ByteSize(MAX_FILE_BYTES));
        return Err(format!("the file has {len}, over the limit of {limit}").into());
    }
    let bytes = arena.to_overwrite(file.len() as usize)?;
    file.read_exact_at(bytes, 0)?;
    Ok(bytes)
}
