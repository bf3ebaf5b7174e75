//! What a track says of its codec, its size, its colours and its rotation.

use super::boxes::{Fields, children, damaged, find, required};
use crate::BoxError;
use crate::image::video::stream::{Codec, Stream, turn_of};

pub(super) struct Track<'a> {
    pub contents: &'a [u8],
    pub id: u32,
    pub is_enabled: bool,
}

/// Without a codec that is read, only that codec's name.
type StreamOrName = Result<Stream, String>;

/// None unless it is video.
pub(super) fn read(contents: &[u8]) -> Result<Option<(StreamOrName, Track<'_>)>, BoxError> {
    if find(contents, "mdia/hdlr").and_then(|own| own.get(8..12)) != Some(b"vide") {
        return Ok(None);
    }
    let mut header = required(contents, "tkhd")?;
    let is_enabled = { header }.version_and_flags()?.1 & 1 != 0;
    let (is_wide, id) = (header.skip_dates()?, header.u32()?);
    header.take(if is_wide { 28 } else { 24 })?;
    let turn = turn_of(
        bytemuck::cast::<_, [[u8; 4]; 9]>(bytemuck::pod_read_unaligned::<[u32; 9]>(
            header.take(36)?,
        ))
        .map(i32::from_be_bytes),
    );
    let track = Track { contents, id, is_enabled };

    let mut descriptions = required(contents, "mdia/minf/stbl/stsd")?;
    descriptions.take(8)?;
    let mut descriptions = children(descriptions.0);
    let (tag, entry) = descriptions.next().ok_or_else(|| damaged("it names no codec"))?;
    if descriptions.any(|other| other != (tag, entry)) {
        return Err("it is joined from parts that were encoded differently; encode it again".into());
    }
    let mut entry = Fields(entry);
    entry.take(24)?;
    let size =
        (u16::from_be_bytes(entry.array()?).into(), u16::from_be_bytes(entry.array()?).into());
    entry.take(50)?;
    let of_mpeg4 = find(entry.0, "esds").map(setup_of_mpeg4);
    let (codec, setup) = match &tag {
        b"avc1" | b"avc3" => (Codec::H264, find(entry.0, "avcC")),
        b"hvc1" | b"hev1" | b"dvh1" | b"dvhe" => (Codec::Hevc, find(entry.0, "hvcC")),
        b"av01" => (Codec::Av1, find(entry.0, "av1C")),
        b"vp08" => (Codec::Vp8, None),
        b"vp09" => (Codec::Vp9, None),
        b"mp4v" | b"XVID" | b"DIVX" | b"FMP4" if of_mpeg4.is_none_or(|own| own.is_some()) => {
            (Codec::Mpeg4, of_mpeg4.flatten())
        }
        _ => return Ok(Some((Err(String::from_utf8_lossy(&tag).into_owned()), track))),
    };
    const UNKNOWN_MATRIX: i32 = 2;
    let (range, matrix) = match find(entry.0, "colr") {
        Some(&[b'n', b'c', b'l', b'x', _, _, _, _, 0, matrix, flags]) => {
            (1 + i32::from(flags >> 7), matrix.into())
        }
        Some(&[b'n', b'c', b'l', b'c', _, _, _, _, 0, matrix]) => (0, matrix.into()),
        _ => (0, UNKNOWN_MATRIX),
    };
    let (tag, setup) = (u32::from_le_bytes(tag), setup.unwrap_or_default().to_vec());
    Ok(Some((Ok(Stream { codec, tag, setup, size, range, matrix, turn }), track)))
}

/// MPEG-4's setup, which lies in three nested descriptors of an `esds` box. None if they are of another codec, such as MPEG-2 or JPEG.
fn setup_of_mpeg4(bytes: &[u8]) -> Option<&[u8]> {
    const MPEG4: u8 = 0x20;
    fn descriptor(bytes: &[u8], tag: u8) -> Option<&[u8]> {
        let bytes = bytes.strip_prefix(&[tag])?;
        let digits = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
        let len = bytes[..digits].iter().fold(0, |len, &byte| len << 7 | usize::from(byte & 0x7F));
        bytes[digits..].get(..len)
    }
    let decoder = descriptor(descriptor(bytes.get(4..)?, 3)?.get(3..)?, 4)
        .filter(|own| own.first() == Some(&MPEG4))?;
    Some(descriptor(decoder.get(13..)?, 5).unwrap_or_default())
}
