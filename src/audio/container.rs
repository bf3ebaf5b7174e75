//! Finds the sound in a file, and checks its header against the file's length.
//!
//! The demuxers are shown only the sound. Given the whole file, they would load tags and cover pictures, refuse a file for a
//! broken one, and pass over some damage in silence.

use std::ops::Range;

use super::input::AudioFile;
use super::{mp3, mp4};
use crate::BoxError;

pub(super) const CUT_OFF: &str = "the file is cut off";
/// A file has a few chunks, blocks or pages before its sound. Zeros would pass for endless empty ones.
const MOST_PARTS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Wav,
    Flac,
    Mp3,
    Mp4,
    Ogg,
}

pub(super) struct Container {
    pub format: Format,
    /// What the demuxer is shown in place of all that lies before `body`.
    pub header: Vec<u8>,
    pub body: Range<u64>,
    /// The samples of each channel, if they were counted here. For MP3 that includes the padding.
    pub counted: Option<u64>,
    /// The bytes of tags that the demuxer will load.
    pub tag_bytes: u64,
    /// Empty unless it is an MP3 file.
    pub seek_table: mp3::SeekTable,
    /// Only an MP4 file has one.
    pub edit: mp4::Edit,
}

impl Container {
    pub fn find(input: &AudioFile<'_>) -> Result<Self, BoxError> {
        let (mut start, buffer) = (0, &mut [0; 12]);
        let mut head = input.read_at(buffer, 0)?;
        while let [b'I', b'D', b'3', _, _, flags, a, b, c, d, ..] = *head {
            let footer = if flags & 0x10 == 0 { 0 } else { 10 };
            start += 10 + footer + [a, b, c, d].iter().fold(0, |len, &n| len << 7 | u64::from(n));
            head = input.read_at(buffer, start)?;
        }
        let refuse =
            |name| Err(format!("it is {name}, which is not read; convert it to FLAC").into());
        match head {
            [] if start == 0 => Err("the file is empty".into()),
            [b'R', b'I', b'F', b'F', .., b'W', b'A', b'V', b'E'] | [b'R', b'F', b'6', b'4', ..] => {
                Self::of_wav(input, start)
            }
            [b'f', b'L', b'a', b'C', ..] => Self::of_flac(input, start),
            [b'O', b'g', b'g', b'S', ..] => Self::of_ogg(input, start),
            [b'N', b'I', b'S', b'T', ..] => refuse("NIST SPHERE"),
            [b'F', b'O', b'R', b'M', ..] => refuse("AIFF"),
            [_, _, _, _, b'f', b't', b'y', b'p', ..] => mp4::scan(input, start),
            [0xFF, 0xF1 | 0xF9, ..] => refuse("AAC outside an m4a file"),
            [0x1A, 0x45, 0xDF, 0xA3, ..] => refuse("WebM or Matroska"),
            [] | [0, 0, 0, 0, ..] | [0xFF, 0xE0..=0xFF, ..] => mp3::scan(input, start),
            _ => Err("it is not WAV, FLAC, MP3, m4a or Ogg".into()),
        }
    }

    pub fn new(format: Format, header: Vec<u8>, body: Range<u64>) -> Self {
        Self {
            format,
            header,
            body,
            counted: None,
            tag_bytes: 0,
            seek_table: mp3::SeekTable::default(),
            edit: mp4::Edit::default(),
        }
    }

    fn of_wav(input: &AudioFile<'_>, start: u64) -> Result<Self, BoxError> {
        /// What ffmpeg and sox write when they cannot go back, as into a pipe.
        const UNKNOWN_LENS: [u64; 2] = [0xFFFF_FFFF, 0x7FFF_F000];
        /// Others write about the most that 31 or 32 bits hold, less a header or a part of a frame.
        fn is_placeholder(len: u64) -> bool {
            matches!(len, 0x7FFF_0000..=0x8000_0100 | 0xFFFF_0000..)
        }
        let riff_len = u32::from_le_bytes(read(input, start + 4)?);
        let (mut at, mut description, mut long_len) = (start + 12, None, None);
        for _ in 0..MOST_PARTS {
            let [a, b, c, d, len @ ..] = read::<8>(input, at)?;
            let (len, contents) = (u64::from(u32::from_le_bytes(len)), at + 8);
            match &[a, b, c, d] {
                b"ds64" => long_len = Some(u64::from_le_bytes(read(input, contents + 8)?)),
                b"fmt " if (16..=128).contains(&len) => {
                    let mut chunk = vec![0; 8 + len.next_multiple_of(2) as usize];
                    input.read_at(&mut chunk, at)?;
                    description = Some(chunk);
                }
                b"data" => {
                    let description = description.ok_or("it has no `fmt` chunk before its data")?;
                    let rest = input.len() - contents;
                    let is_unfinished = len == 0
                        && (start + u64::from(riff_len) <= contents
                            || is_placeholder(riff_len.into()));
                    let is_unknown = is_unfinished
                        || UNKNOWN_LENS.contains(&len)
                        || (len > rest && is_placeholder(len));
                    let len = long_len.filter(|&own| own > 0).unwrap_or(if is_unknown {
                        rest
                    } else {
                        len
                    });
                    if len > rest {
                        return Err(format!(
                            "{CUT_OFF}: its header claims {len} bytes of sound, but {rest} follow"
                        )
                        .into());
                    }
                    let next = start + 8 + u64::from(riff_len);
                    if !is_unknown && input.read_at(&mut [0; 4], next)? == b"RIFF" {
                        return Err("several files were joined in it".into());
                    }
                    return Self::of_wav_data(&description, contents..contents + len);
                }
                _ => {}
            }
            at = contents + len.next_multiple_of(2);
        }
        Err("it has no `data` chunk".into())
    }

    fn of_wav_data(description: &[u8], body: Range<u64>) -> Result<Self, BoxError> {
        let word =
            |at: usize| u64::from(u16::from_le_bytes([description[at], description[at + 1]]));
        let (coding, channels, bits) = (word(8), word(10), word(22));
        // Integers, floats, A-law, µ-law, and a longer description of any of these.
        if ![1, 3, 6, 7, 0xFFFE].contains(&coding) {
            return Err(format!("it is a WAV file of the coding {coding:#06x}, which is not read; convert it to FLAC").into());
        }
        let counted = (body.end - body.start).checked_div(channels * bits.div_ceil(8));
        let header = [b"RIFF\xFF\xFF\xFF\xFFWAVE", description, b"data\xFF\xFF\xFF\xFF"].concat();
        Ok(Self { counted, ..Self::new(Format::Wav, header, body) })
    }

    fn of_flac(input: &AudioFile<'_>, start: u64) -> Result<Self, BoxError> {
        const IS_LAST: u8 = 0x80;
        // The letters `fLaC`, and the block that describes the stream.
        let mut header = read::<42>(input, start)?.to_vec();
        header[4] |= IS_LAST;
        let mut at = start + 4;
        for _ in 0..MOST_PARTS {
            let [kind, a, b, c] = read(input, at)?;
            at += 4 + u64::from(u32::from_be_bytes([0, a, b, c]));
            if kind >= IS_LAST {
                let end = input.len() - mp3::closing_tag_bytes(input)?;
                return Ok(Self::new(Format::Flac, header, at.min(end)..end));
            }
        }
        Err("its header is damaged".into())
    }

    fn of_ogg(input: &AudioFile<'_>, start: u64) -> Result<Self, BoxError> {
        const MOST_PAGE_BYTES: u64 = 65_307;
        let (end, buffer) = (input.len() - mp3::closing_tag_bytes(input)?, &mut [0; 27 + 255]);
        let first = OggPage::at(input.read_at(buffer, start)?).ok_or(CUT_OFF)?;
        let mut sound_start = start;
        for _ in 0..MOST_PARTS {
            match OggPage::at(input.read_at(buffer, sound_start)?) {
                Some(page) if page.time <= 0 => sound_start += page.len as u64,
                _ => break,
            }
        }

        let mut tail = vec![0; end.min(MOST_PAGE_BYTES) as usize];
        let tail_start = end - tail.len() as u64;
        let tail = input.read_at(&mut tail, tail_start)?;
        let ends_the_file =
            |at| OggPage::at(&tail[at..]).filter(|page| at + page.len == tail.len());
        let last = memchr::memmem::rfind_iter(tail, b"OggS").find_map(ends_the_file);
        if last.ok_or(CUT_OFF)?.stream != first.stream {
            return Err("it holds several Ogg streams; split it, or convert it to FLAC".into());
        }
        let body = start.min(end)..end;
        let tag_bytes = sound_start.min(end) - body.start;
        if tag_bytes > MOST_PAGE_BYTES {
            return Ok(Self { tag_bytes, ..Self::new(Format::Ogg, Vec::new(), body) });
        }
        // After these pages, a demuxer can go on from anywhere.
        let mut header = vec![0; tag_bytes as usize];
        input.read_at(&mut header, body.start)?;
        Ok(Self { tag_bytes, ..Self::new(Format::Ogg, header, body.start + tag_bytes..end) })
    }
}

struct OggPage {
    /// The samples up to its end; 0 or -1 in the headers.
    time: i64,
    stream: [u8; 4],
    len: usize,
}

impl OggPage {
    fn at(bytes: &[u8]) -> Option<Self> {
        let (header, rest) =
            bytes.split_first_chunk::<27>().filter(|_| bytes.starts_with(b"OggS"))?;
        let lens = rest.get(..header[26].into())?;
        Some(Self {
            time: i64::from_le_bytes(*header[6..].first_chunk()?),
            stream: *header[14..].first_chunk()?,
            len: header.len() + lens.iter().map(|&len| 1 + usize::from(len)).sum::<usize>(),
        })
    }
}

pub(super) fn read<const N: usize>(
    input: &AudioFile<'_>,
    offset: u64,
) -> Result<[u8; N], BoxError> {
    Ok(input.read_at(&mut [0; N], offset)?.try_into().map_err(|_| CUT_OFF)?)
}
