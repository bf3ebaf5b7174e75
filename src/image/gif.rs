//! A GIF's first frame, with the colours that Pillow gives it.

use gif::{ColorOutput, DecodeOptions, MemoryLimit};

use super::picture::{Picture, Raster, check_size};
use crate::BoxError;
use crate::memory::Arena;
use crate::system::foreign;

pub(super) fn size_of(head: &[u8]) -> Option<(u32, u32)> {
    let &[a, b, c, d] = head.get(6..)?.first_chunk()?;
    Some((u16::from_le_bytes([a, b]).into(), u16::from_le_bytes([c, d]).into()))
}

pub(super) fn decode<'a>(
    file: &[u8],
    max_pixels: u64,
    arena: &'a Arena<'a>,
) -> Result<Raster<'a>, BoxError> {
    // As text, or an I/O error from inside the decoder would pass for a failed read.
    let damaged = |cause: gif::DecodingError| format!("the GIF cannot be decoded: {cause}");
    let mut options = DecodeOptions::new();
    options.set_color_output(ColorOutput::Indexed);
    options.set_memory_limit(MemoryLimit::Unlimited);
    options.allow_unknown_blocks(true);
    let mut decoder = foreign::decoding(|| options.read_info(file))?.map_err(damaged)?;
    let screen = [decoder.width(), decoder.height()].map(usize::from);
    let frame = foreign::decoding(|| decoder.next_frame_info().map(Option::<&_>::cloned))?;
    let frame = frame.map_err(damaged)?.ok_or("the GIF has no frame")?;
    let [left, top, frame_width, frame_height] =
        [frame.left, frame.top, frame.width, frame.height].map(usize::from);
    // Around the frame is its transparent colour, or else the palette's first.
    let background = frame.transparent.unwrap_or(0);
    let (width, height) = (screen[0].max(left + frame_width), screen[1].max(top + frame_height));
    check_size((frame_width, frame_height), max_pixels)?;
    check_size((width, height), max_pixels)?;

    let colors = colors(decoder.palette().map_err(damaged)?);
    let indices = arena.zeroed(frame_width * frame_height)?;
    foreign::decoding(|| decoder.read_into_buffer(indices))?.map_err(damaged)?;
    let mut picture = Picture::new(arena, width, height)?;
    picture.pixels.fill(colors[usize::from(background)]);
    for (row, indices) in picture.rows_mut().skip(top).zip(indices.chunks(frame_width)) {
        for (pixel, &index) in row[left..].iter_mut().zip(indices) {
            *pixel = colors[usize::from(index)];
        }
    }
    Ok(picture.into_raster())
}

/// An index past the palette is black, unless the palette only counts up in grey.
fn colors(palette: &[u8]) -> [[u8; 4]; 256] {
    let palette = palette.as_chunks::<3>().0;
    let counts_up = palette.iter().zip(0..=255).all(|(color, level)| *color == [level; 3]);
    std::array::from_fn(|index| match palette.get(index) {
        Some(&[red, green, blue]) => [red, green, blue, 0],
        None if counts_up => [index as u8; 4],
        None => [0; 4],
    })
}
