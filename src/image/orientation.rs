//! Which way up a picture is, from wherever Pillow finds that: EXIF first, then XMP.

use std::borrow::Cow;
use std::io::Read;

use super::tiff::Directory;

const ORIENTATION_TAG: u64 = 274;
const XMP_TAG: u64 = 700;
/// Pillow unpacks no more of a PNG's text either.
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// The value of EXIF's orientation tag.
pub(super) fn find(exif: Option<&[u8]>, xmp: Option<&[u8]>) -> Option<u64> {
    exif.and_then(in_exif).or_else(|| in_xmp(xmp?))
}

pub(super) fn of_tiff(file: &[u8]) -> Option<u64> {
    find(Some(file), Directory::first(file)?.bytes(XMP_TAG))
}

fn in_exif(mut exif: &[u8]) -> Option<u64> {
    while let Some(rest) = exif.strip_prefix(b"Exif\0\0") {
        exif = rest;
    }
    Directory::first(exif)?.number(ORIENTATION_TAG)
}

fn in_xmp(xmp: &[u8]) -> Option<u64> {
    const NAME: &[u8] = b"tiff:Orientation";
    memchr::memmem::find_iter(xmp, NAME).find_map(|at| match xmp[at + NAME.len()..] {
        [b'=', b'"', digit @ b'0'..=b'9', ..] | [b'>', digit @ b'0'..=b'9', ..] => {
            Some((digit - b'0').into())
        }
        _ => None,
    })
}

/// The chunks of a PNG that may tell.
#[derive(Default)]
pub(super) struct PngMetadata<'a> {
    exif: Option<PngText<'a>>,
    /// EXIF in hexadecimal, as ImageMagick writes it.
    raw_profile: Option<PngText<'a>>,
    xmp: Option<PngText<'a>>,
}

#[derive(Clone, Copy)]
struct PngText<'a> {
    bytes: &'a [u8],
    is_compressed: bool,
}

impl<'a> PngText<'a> {
    /// A text chunk's keyword and text.
    fn parse(kind: &[u8], payload: &'a [u8]) -> Option<(&'a [u8], Self)> {
        let split =
            |bytes: &'a [u8]| memchr::memchr(0, bytes).map(|at| (&bytes[..at], &bytes[at + 1..]));
        let (keyword, rest) = split(payload)?;
        let (bytes, is_compressed) = match (kind, rest) {
            (b"tEXt", _) => (rest, false),
            (b"zTXt", [_method, rest @ ..]) => (rest, true),
            // A language and a translated keyword come before the text.
            (b"iTXt", [flag, _method, rest @ ..]) => (split(split(rest)?.1)?.1, *flag != 0),
            _ => return None,
        };
        Some((keyword, Self { bytes, is_compressed }))
    }

    fn unpacked(self) -> Option<Cow<'a, [u8]>> {
        if !self.is_compressed {
            return Some(self.bytes.into());
        }
        let mut text = Vec::new();
        flate2::read::ZlibDecoder::new(self.bytes)
            .take(MAX_TEXT_BYTES)
            .read_to_end(&mut text)
            .ok()?;
        Some(text.into())
    }
}

impl<'a> PngMetadata<'a> {
    pub fn note(&mut self, kind: &[u8], payload: &'a [u8]) {
        match kind {
            b"eXIf" => self.exif = Some(PngText { bytes: payload, is_compressed: false }),
            b"tEXt" | b"zTXt" | b"iTXt" => match PngText::parse(kind, payload) {
                Some((b"exif", text)) => self.exif = Some(text),
                Some((b"Raw profile type exif", text)) => self.raw_profile = Some(text),
                Some((b"XML:com.adobe.xmp", text)) => self.xmp = Some(text),
                _ => {}
            },
            _ => {}
        }
    }

    pub fn orientation(&self) -> Option<u64> {
        let from_profile = || Some(from_hexadecimal(&self.raw_profile?.unpacked()?)?.into());
        let exif = self.exif.and_then(PngText::unpacked).or_else(from_profile);
        exif.as_deref().and_then(in_exif).or_else(|| in_xmp(&self.xmp?.unpacked()?))
    }
}

/// The digits start on the fourth line, after the profile's name and length.
fn from_hexadecimal(profile: &[u8]) -> Option<Vec<u8>> {
    let digits = profile.splitn(4, |&byte| byte == b'\n').nth(3)?;
    let digits: Vec<_> =
        digits.iter().filter_map(|&digit| char::from(digit).to_digit(16)).collect();
    Some(digits.as_chunks().0.iter().map(|[high, low]| (16 * high + low) as u8).collect())
}
