//! Progressive, CMYK and other less common JPEGs.

use crate::memory::Arena;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::markers::{CUT_OFF, END_OF_IMAGE, Header, next_segment};
use crate::BoxError;
use crate::image::picture::{Picture, Raster, Rect};
use crate::system::foreign;

pub(super) fn decode<'a>(
    header: &Header<'_>,
    region: Rect,
    arena: &'a Arena<'a>,
) -> Result<Picture<'a>, BoxError> {
    // The lenient decoder pads a cut-off file with grey, and the strict one refuses harmless
    // defects too. So look for the end marker here.
    let mut rest = header.scan;
    loop {
        match next_segment(&mut rest)?.0 {
            END_OF_IMAGE => break,
            // Another frame begins, as after a download that started again.
            0xC0..=0xC2 => return Err(CUT_OFF.into()),
            _ => {}
        }
    }
    // The first scan takes a bit at least for each block of the least sampled component.
    if 8 * header.scan.len() < header.width * header.height / (64 * 16) {
        return Err(CUT_OFF.into());
    }
    let options = DecoderOptions::default().set_max_width(0xFFFF).set_max_height(0xFFFF);
    let mut decoder = JpegDecoder::new_with_options(
        ZCursor::new(header.file),
        options.jpeg_set_out_colorspace(ColorSpace::RGB),
    );
    // A progressive picture's coefficients are all kept, at two bytes for up to four components.
    arena.reserve(8 * (header.width * header.height) as u64)?;
    let samples = arena.zeroed(3 * header.width * header.height)?;
    let damaged = |cause| format!("the JPEG is damaged: {cause}");
    foreign::decoding(|| decoder.decode_headers())?.map_err(damaged)?;
    if decoder.output_buffer_size() != Some(samples.len()) {
        return Err("the JPEG is damaged: its headers disagree".into());
    }
    foreign::decoding(|| decoder.decode_into(samples))?.map_err(damaged)?;
    Raster::new(samples, (header.width, header.height), 3).window(region).to_picture(arena)
}
