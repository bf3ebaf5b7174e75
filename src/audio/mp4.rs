//! What Symphonia's demuxer leaves out of an MP4 file: whether it is whole, and which of its samples are
//! the sound. An encoder of AAC puts a thousand or two of its own before that.

use std::ops::Range;

use super::container::{CUT_OFF, Container, Format, read};
use super::input::AudioFile;
use crate::BoxError;

/// The samples in a packet of AAC.
pub(super) const PACKET_SAMPLES: i64 = 1024;
/// Each fragment of a file has two.
const MOST_BOXES: usize = 1 << 20;
/// iTunes's note is under 200 bytes.
const MOST_TAG_BYTES: u64 = 512;

#[derive(Clone, Copy, Default)]
pub(super) struct Edit {
    /// The samples before the sound.
    pub lead_in: u64,
    /// The most that the sound lasts, if that is stated.
    pub seconds: Option<f64>,
    /// The same in samples.
    pub len: Option<u64>,
}

/// A box's name, and where its contents are.
type Mp4Box = ([u8; 4], Range<u64>);

fn boxes(input: &AudioFile<'_>, mut within: Range<u64>) -> Result<Vec<Mp4Box>, BoxError> {
    let mut found = Vec::new();
    while within.end.saturating_sub(within.start) >= 8 && found.len() < MOST_BOXES {
        let [a, b, c, d, name @ ..] = read::<8>(input, within.start)?;
        let (header, len) = match u32::from_be_bytes([a, b, c, d]) {
            0 => (8, within.end - within.start),
            1 => (16, u64::from_be_bytes(read(input, within.start + 8)?)),
            len => (8, len.into()),
        };
        if len < header || len > within.end - within.start {
            return Err(format!("{CUT_OFF} or damaged at byte {}", within.start).into());
        }
        found.push((name, within.start + header..within.start + len));
        within.start += len;
    }
    Ok(found)
}

/// The contents of the first box at the end of a path.
fn find(
    input: &AudioFile<'_>,
    within: &Range<u64>,
    path: &[&[u8; 4]],
) -> Result<Option<Range<u64>>, BoxError> {
    let Some((name, rest)) = path.split_first() else { return Ok(Some(within.clone())) };
    match boxes(input, within.clone())?.into_iter().find(|(own, _)| own == *name) {
        // This one has a version before its boxes.
        Some((_, inner)) if *name == b"meta" => find(input, &(inner.start + 4..inner.end), rest),
        Some((_, inner)) => find(input, &inner, rest),
        None => Ok(None),
    }
}

pub(super) fn scan(input: &AudioFile<'_>, start: u64) -> Result<Container, BoxError> {
    let body = start..input.len();
    let movie = find(input, &body, &[b"moov"])?
        .ok_or_else(|| format!("{CUT_OFF}: it has no `moov` box"))?;
    let mut edit = None;
    for (_, track) in boxes(input, movie.clone())?.into_iter().filter(|(name, _)| name == b"trak") {
        let handler =
            find(input, &track, &[b"mdia", b"hdlr"])?.map(|own| read(input, own.start + 8));
        if handler.transpose()? == Some(*b"soun") {
            edit = edit_of(input, &movie, &track)?;
            break;
        }
    }
    // Taggers write what they like, and that is no reason to refuse the sound.
    let edit =
        edit.filter(|own| own.lead_in > 0).or_else(|| note_of_itunes(input, &movie).ok()?).or(edit);
    let tag_bytes = movie.end - movie.start;
    Ok(Container {
        tag_bytes,
        edit: edit.unwrap_or_default(),
        ..Container::new(Format::Mp4, Vec::new(), body)
    })
}

fn edit_of(
    input: &AudioFile<'_>,
    movie: &Range<u64>,
    track: &Range<u64>,
) -> Result<Option<Edit>, BoxError> {
    let Some((list, header)) =
        find(input, track, &[b"edts", b"elst"])?.zip(find(input, movie, &[b"mvhd"])?)
    else {
        return Ok(None);
    };
    let word = |at: u64| read(input, at).map(u32::from_be_bytes);
    // From version 1 on, times have 64 bits.
    let width =
        |own: &Range<u64>| word(own.start).map(|first| if first >> 24 == 0 { 4 } else { 8 });
    let (ticks, width) = (word(header.start + 4 + 2 * width(&header)?)?, width(&list)?);
    let time = |at: u64| match width {
        4 => read(input, at).map(|own| i32::from_be_bytes(own).into()),
        _ => read(input, at).map(i64::from_be_bytes),
    };
    let mut edits = Vec::new();
    for number in 0..u64::from(word(list.start + 4)?).min(3) {
        let at = list.start + 8 + number * (2 * width + 4);
        // One that starts at -1 is a wait before the track.
        if let Ok(lead_in) = u64::try_from(time(at + width)?) {
            let seconds = Some(time(at)?)
                .filter(|&own| own > 0)
                .map(|own| (own as f64 + 1.0) / f64::from(ticks));
            edits.push(Edit { lead_in, seconds, len: None });
        }
    }
    match edits[..] {
        [] | [_] => Ok(edits.pop()),
        _ => Err("it is edited from several parts; convert it to FLAC".into()),
    }
}

/// It has numbers in hexadecimal: 0, the lead-in, the padding and the length.
fn note_of_itunes(input: &AudioFile<'_>, movie: &Range<u64>) -> Result<Option<Edit>, BoxError> {
    let tags = find(input, movie, &[b"udta", b"meta", b"ilst"])?.unwrap_or(0..0);
    for (_, tag) in boxes(input, tags)?.into_iter().filter(|(name, _)| name == b"----") {
        let mut buffer = vec![0; (tag.end - tag.start).min(MOST_TAG_BYTES) as usize];
        let text = String::from_utf8_lossy(input.read_at(&mut buffer, tag.start)?);
        let Some((_, note)) = text.split_once("iTunSMPB") else { continue };
        let mut numbers = note.split(' ').filter_map(|word| u64::from_str_radix(word, 16).ok());
        if let Some((lead_in, len)) = numbers.nth(1).zip(numbers.nth(1)) {
            return Ok(Some(Edit {
                lead_in,
                seconds: None,
                len: Some(len).filter(|&own| own > 0),
            }));
        }
    }
    Ok(None)
}
