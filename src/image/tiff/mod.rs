//! TIFF. The `tiff` crate unpacks the samples, and `color` makes of them what Pillow does.

mod color;
mod directory;

use std::io::Cursor;

use tiff::decoder::{Decoder, Limits};

use self::color::Form;
pub(super) use self::directory::Directory;
use self::directory::PHOTOMETRIC;
use super::picture::{Picture, Raster, check_size};
use crate::BoxError;
use crate::memory::Arena;
use crate::system::foreign;

const WIDTH: u64 = 256;
const HEIGHT: u64 = 257;
const FILL_ORDER: u64 = 266;
const PLANAR: u64 = 284;
/// The offsets and the lengths of strips, and those of tiles.
const CHUNK_PLACES: [(u64, u64); 2] = [(273, 279), (324, 325)];

pub(super) fn size_of(head: &[u8]) -> Option<(u32, u32)> {
    let tags = Directory::first(head)?;
    Some((tags.number(WIDTH)?.try_into().ok()?, tags.number(HEIGHT)?.try_into().ok()?))
}

/// As text, or an I/O error from inside the decoder would pass for a failed read.
fn damaged(cause: tiff::TiffError) -> String {
    format!("the TIFF cannot be decoded: {cause}")
}

pub(super) fn decode<'a>(
    file: &[u8],
    max_pixels: u64,
    arena: &'a Arena<'a>,
) -> Result<Raster<'a>, BoxError> {
    let tags = Directory::first(file).ok_or("the TIFF is cut off or damaged")?;
    let (width, height) = size_of(file).ok_or("the TIFF is cut off or damaged")?;
    let (width, height) = (width as usize, height as usize);
    check_size((width, height), max_pixels)?;
    let form = Form::of(tags)?;
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = file.len();
    let grey = Cursor::new(as_grey(file, tags, arena)?);
    let mut decoder =
        foreign::decoding(|| Decoder::new(grey))?.map_err(damaged)?.with_limits(limits);
    if decoder.dimensions().map_err(damaged)? != (width as u32, height as u32) {
        return Err("the TIFF's headers disagree".into());
    }
    let levels =
        read_levels(&mut decoder, &form, tags.number(PLANAR) == Some(2), max_pixels, arena)?;
    let picture = Picture::new(arena, width, height)?;
    for (pixel, levels) in picture.pixels.iter_mut().zip(levels.chunks_exact(form.samples)) {
        *pixel = form.color(levels);
    }
    Ok(picture.into_raster())
}

/// A copy that claims to be grey, of which the crate gives every sample as it is stored.
fn as_grey<'a>(
    file: &[u8],
    tags: Directory<'_>,
    arena: &'a Arena<'a>,
) -> Result<&'a [u8], BoxError> {
    let copy = arena.zeroed(file.len())?;
    copy.copy_from_slice(file);
    if let Some(place) = tags.place(PHOTOMETRIC).filter(|place| !place.is_empty()) {
        let lowest_byte = if tags.is_big_endian() { place.end - 1 } else { place.start };
        copy[place].fill(0);
        copy[lowest_byte] = 1;
    }
    // Faxes often have the bits of each byte in reverse, which the crate does not look at.
    if tags.number(FILL_ORDER) == Some(2) {
        let mut left = file.len();
        for (offset, len) in
            CHUNK_PLACES.into_iter().flat_map(|(at, len)| tags.numbers(at).zip(tags.numbers(len)))
        {
            let chunk =
                copy.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..len as usize));
            let chunk = chunk.filter(|chunk| chunk.len() <= left).ok_or("the TIFF is cut off")?;
            left -= chunk.len();
            chunk.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
    }
    Ok(copy)
}

/// One byte for each sample, pixel after pixel. It goes strip by strip or tile by tile, since the
/// crate's own way to a whole picture fails on tiles in planes.
fn read_levels<'a>(
    decoder: &mut Decoder<Cursor<&[u8]>>,
    form: &Form,
    is_planar: bool,
    max_pixels: u64,
    arena: &'a Arena<'a>,
) -> Result<&'a [u8], BoxError> {
    let pair = |(across, down): (u32, u32)| (across as usize, down as usize);
    let (width, height) = pair(decoder.dimensions().map_err(damaged)?);
    let (chunk_width, chunk_height) = pair(foreign::decoding(|| decoder.chunk_dimensions())?);
    let is_tiled = decoder.get_chunk_type() == tiff::decoder::ChunkType::Tile;
    let chunk_height = if is_tiled { chunk_height } else { chunk_height.min(height) };
    check_size((chunk_width, chunk_height), max_pixels.max(1 << 20))?;
    let (planes, in_pixel) = if is_planar { (form.samples, 1) } else { (1, form.samples) };
    let row_bytes = |pixels: usize| (pixels * in_pixel * form.bits).div_ceil(8);
    // A decoder may hold a chunk twice more: packed, and unpacked.
    arena.reserve(2 * (row_bytes(chunk_width) * chunk_height) as u64)?;
    let chunk = arena.zeroed(row_bytes(chunk_width) * chunk_height)?;
    let levels = arena.zeroed(width * height * form.samples)?;

    let corners = (0..height)
        .step_by(chunk_height)
        .flat_map(|top| (0..width).step_by(chunk_width).map(move |left| (left, top)));
    let chunks = (0..planes).flat_map(|plane| corners.clone().map(move |corner| (plane, corner)));
    for (number, (plane, (left, top))) in (0..).zip(chunks) {
        foreign::decoding(|| decoder.read_chunk_bytes(number, chunk))?.map_err(damaged)?;
        let stored_width = foreign::decoding(|| decoder.chunk_data_dimensions(number))?.0 as usize;
        let count = stored_width.min(width - left) * in_pixel;
        for (y, row) in
            (top..height.min(top + chunk_height)).zip(chunk.chunks(row_bytes(stored_width)))
        {
            let out =
                levels[(y * width + left) * form.samples + plane..].iter_mut().step_by(planes);
            form.write_levels(row, out.take(count))?;
        }
    }
    Ok(levels)
}
