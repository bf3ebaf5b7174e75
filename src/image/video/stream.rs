//! One stream of video: its codec, its size, its colours and its rotation.

use std::ffi::CStr;

use crate::BoxError;
use crate::image::picture::check_size;
use crate::image::turn::Turn;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    H264,
    Hevc,
    Vp8,
    Vp9,
    Av1,
    Mpeg4,
}

impl Codec {
    /// FFmpeg's name for it.
    pub fn name(self) -> &'static CStr {
        match self {
            Self::H264 => c"h264",
            Self::Hevc => c"hevc",
            Self::Vp8 => c"vp8",
            Self::Vp9 => c"vp9",
            Self::Av1 => c"av1",
            Self::Mpeg4 => c"mpeg4",
        }
    }

    pub fn named(name: &CStr) -> Option<Self> {
        [Self::H264, Self::Hevc, Self::Vp8, Self::Vp9, Self::Av1, Self::Mpeg4]
            .into_iter()
            .find(|own| own.name() == name)
    }
}

/// What a decoder must be told, and what is done with its frames.
#[derive(Clone, PartialEq)]
pub(super) struct Stream {
    pub codec: Codec,
    /// The container's four letters for the codec.
    pub tag: u32,
    /// What FFmpeg calls extradata, such as H.264's parameter sets.
    pub setup: Vec<u8>,
    pub size: (usize, usize),
    /// The range and the matrix of the colours as the container states them, in FFmpeg's numbers. What a frame
    /// states itself goes first.
    pub range: i32,
    pub matrix: i32,
    pub turn: Turn,
}

impl Stream {
    pub fn pixels(&self) -> u64 {
        self.size.0 as u64 * self.size.1 as u64
    }
}

/// The track with the most pixels among those whose codec is read; of equal ones, the first. A track of another
/// codec has only that codec's name, and `T` is whatever else the caller knows of a track.
pub(super) fn largest_readable<T>(
    tracks: Vec<(Result<Stream, String>, T)>,
    max_pixels: u64,
) -> Result<(Stream, T), BoxError> {
    let rank = |(stream, _): &(Result<Stream, String>, T)| {
        std::cmp::Reverse(stream.as_ref().map(Stream::pixels).ok())
    };
    match tracks.into_iter().min_by_key(rank).ok_or("it has no video, perhaps only sound")? {
        (Ok(stream), rest) => check_size(stream.size, max_pixels).map(|()| (stream, rest)),
        (Err(name), _) => Err(format!(
            "its codec is {name:?}, but H.264, HEVC, VP8, VP9, AV1 and MPEG-4 are read"
        )
        .into()),
    }
}

/// The quarter turn or mirroring that is nearest to a display matrix, as MP4 and FFmpeg store one.
pub(super) fn turn_of([a, b, _, c, d, ..]: [i32; 9]) -> Turn {
    let (exif_tags, is_mirrored, is_inverted) = match a.unsigned_abs() >= b.unsigned_abs() {
        true => ([[1, 4], [2, 3]], a < 0, d < 0),
        false => ([[5, 6], [8, 7]], b < 0, c < 0),
    };
    Turn::of_exif(Some(exif_tags[usize::from(is_mirrored)][usize::from(is_inverted)]))
}
