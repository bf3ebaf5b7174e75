//! Lends decoders, within the budget.
//!
//! As a rule each is new, so no frame can depend on what was decoded before. Those of AV1 are kept with the thread's
//! arena: a key frame resets all their state, and where a sample is a single frame, as in LeRobot, opening a new decoder
//! would take a seventh of the sample's time.

use super::ffmpeg::Decoder;
use super::index::Index;
use super::stream::{Codec, Stream};
use crate::BoxError;
use crate::memory::Arena;

/// One for each kind of camera.
const MOST_KEPT: usize = 4;

/// The one that was used last is at the end.
#[derive(Default)]
struct KeptDecoders(Vec<(Stream, Decoder)>);

/// About the most that a decoder holds: frames to refer to, their motion, and its tables.
pub(super) fn decoder_bytes(pixels: u64) -> u64 {
    pixels.saturating_mul(32).saturating_add(4 << 20)
}

pub(super) fn new(index: &Index, arena: &Arena<'_>) -> Result<Decoder, BoxError> {
    arena.reserve_briefly(decoder_bytes(index.stream.pixels()))?;
    Decoder::open(&index.stream, index.max_pixels)
}

/// `work` must decode to the end. A decoder that has failed is not used again.
pub(super) fn with_one(
    index: &Index,
    arena: &Arena<'_>,
    work: impl FnOnce(&mut Decoder) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let stream = &index.stream;
    if stream.codec != Codec::Av1 {
        return work(&mut new(index, arena)?);
    }
    let (found, of_others) = arena.with_tool(0, |KeptDecoders(kept)| {
        let found = kept.iter().position(|own| own.0 == *stream).map(|at| kept.remove(at));
        kept.drain(..(kept.len() + 1).saturating_sub(MOST_KEPT));
        (found, kept.iter().map(|own| decoder_bytes(own.0.pixels())).sum::<u64>())
    })?;
    let bytes = of_others + decoder_bytes(stream.pixels());
    arena.with_tool(bytes, |_: &mut KeptDecoders| ())?;
    let (stream, mut decoder) = match found {
        Some(found) => found,
        None => (stream.clone(), Decoder::open(stream, index.max_pixels)?),
    };
    work(&mut decoder)?;
    decoder.reset();
    Ok(arena.with_tool(bytes, |KeptDecoders(kept)| kept.push((stream, decoder)))?)
}
