//! The one place that says which names and first bytes mean which kind of file.

/// Of two kinds that are equally common in a folder, the earlier is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Shard,
    Parquet,
    Arrow,
    Picture,
    Audio,
    Video,
    Csv,
    JsonLines,
    Array,
    /// These three often only go with other files, so they count only where there are none.
    Text,
    Json,
    Tokens,
}

/// The last few cannot be decoded. They are listed so that they are reported, not silently missing.
const PICTURE_EXTENSIONS: &[&str] = &[
    "jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "tif", "tiff", "gif", "avif", "heic",
    "heif", "jxl", "ppm", "pgm",
];
/// The same holds for the last few of these, and of those for video.
const AUDIO_EXTENSIONS: &[&str] = &[
    "flac", "wav", "wave", "mp3", "ogg", "oga", "opus", "m4a", "aac", "aif", "aiff", "sph", "wma",
];
const VIDEO_EXTENSIONS: &[&str] =
    &["mp4", "mov", "webm", "mkv", "avi", "m4v", "3gp", "mpg", "mpeg", "wmv", "flv", "ogv"];
/// Endings that say how a file is compressed. pandas suggests names such as `a.parquet.gzip`.
const COMPRESSIONS: [&str; 8] = ["gz", "gzip", "zst", "zstd", "xz", "bz2", "bzip2", "snappy"];
/// Those that cannot be read.
pub(crate) const OTHER_COMPRESSIONS: [&str; 5] = ["lz4", "lzma", "br", "zip", "7z"];
/// The first four bytes of llm.c's token files: of `u16`, and of `u32`.
pub(crate) const LLM_C_MARKS: [[u8; 4]; 2] =
    [20_240_520u32.to_le_bytes(), 20_240_801u32.to_le_bytes()];
const AUDIO_MARKS: [&[u8]; 7] =
    [b"RF64\xFF", b"fLaC\0", b"fLaC\x80", b"OggS\0", b"ID3\x02", b"ID3\x03", b"ID3\x04"];

impl Kind {
    pub const COUNT: usize = 12;

    /// In their order.
    pub fn all() -> std::array::IntoIter<Self, { Self::COUNT }> {
        use Kind::*;
        [Shard, Parquet, Arrow, Picture, Audio, Video, Csv, JsonLines, Array, Text, Json, Tokens]
            .into_iter()
    }

    /// By the extension, in any letter case. MNIST's names end in `-ubyte`.
    pub fn of_name(path: &str) -> Option<Self> {
        let name = without_compression(path);
        let extension = if name.ends_with("-ubyte") { "ubyte" } else { extension(name) };
        let is_known = |known: &&str| known.eq_ignore_ascii_case(extension);
        Self::all().find(|kind| kind.extensions().iter().any(is_known))
    }

    /// Whether each such file is a sample by itself.
    pub fn is_medium(self) -> bool {
        matches!(self, Self::Picture | Self::Audio | Self::Video)
    }

    /// By the first 512 bytes.
    pub fn of_head(head: &[u8]) -> Option<Self> {
        // A shard starts with its first member's name, which may spell any other kind's mark.
        Self::all().find(|kind| kind.starts_so(head))
    }

    /// Whether these first bytes are those of a file of this kind.
    pub fn starts_so(self, head: &[u8]) -> bool {
        match self {
            Self::Shard => head.get(257..262) == Some(b"ustar"),
            Self::Parquet => head.starts_with(b"PAR1") || head.starts_with(b"PARE"),
            Self::Arrow => head.starts_with(b"ARROW1"),
            #[cfg(feature = "image")]
            Self::Picture => picture_format(head).is_some(),
            Self::Audio => {
                AUDIO_MARKS.iter().any(|mark| head.starts_with(mark))
                    || (head.starts_with(b"RIFF") && head.get(8..12) == Some(b"WAVE"))
                    || head.get(4..11) == Some(b"ftypM4A")
                    || matches!(head, [0xFF, 0xFA | 0xFB | 0xF2 | 0xF3 | 0xE2 | 0xE3, ..])
            }
            Self::Video => {
                // Sound and pictures come in MP4's boxes too.
                let is_other = |brand: &[u8]| {
                    [b"M4A", b"M4B", b"avi", b"hei", b"mif"]
                        .iter()
                        .any(|own| brand.starts_with(*own))
                };
                head.get(4..)
                    .and_then(|own| own.strip_prefix(b"ftyp"))
                    .is_some_and(|brand| !is_other(brand))
                    || head.starts_with(&[0x1A, 0x45, 0xDF, 0xA3])
                    || (head.starts_with(b"RIFF") && head.get(8..12) == Some(b"AVI "))
            }
            Self::Array => {
                head.starts_with(b"\x93NUMPY") || matches!(head, [0, 0, 8..=14, 1..=8, ..])
            }
            Self::Tokens => LLM_C_MARKS.iter().any(|mark| head.starts_with(mark)),
            _ => false,
        }
    }

    /// The more usual ones come first.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Shard => &["tar", "tgz", "txz", "tbz2", "tbz"],
            Self::Parquet => &["parquet", "parq", "pq"],
            Self::Arrow => &["arrow", "arrows", "feather"],
            Self::Picture => PICTURE_EXTENSIONS,
            Self::Audio => AUDIO_EXTENSIONS,
            Self::Video => VIDEO_EXTENSIONS,
            Self::Csv => &["csv", "tsv"],
            Self::JsonLines => &["jsonl", "ndjson"],
            Self::Array => &["npy", "npz", "idx", "ubyte"],
            Self::Text => &["txt", "text", "raw", "tokens"],
            Self::Json => &["json"],
            Self::Tokens => &["bin"],
        }
    }

    /// What messages call such files.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Shard => "tar shards",
            Self::Parquet => "Parquet files",
            Self::Arrow => "Arrow files",
            Self::Picture => "pictures",
            Self::Audio => "sound files",
            Self::Video => "videos",
            Self::Csv => "CSV files",
            Self::JsonLines => "JSONL files",
            Self::Array => "array files",
            Self::Text => "text files",
            Self::Json => "JSON files",
            Self::Tokens => "token files",
        }
    }
}

/// The name of a file, without its folders and its ending for compression.
pub(crate) fn without_compression(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    match name.rsplit_once('.') {
        Some((bare, end)) if COMPRESSIONS.iter().any(|known| known.eq_ignore_ascii_case(end)) => {
            bare
        }
        _ => name,
    }
}

/// Empty if there is none.
pub(crate) fn extension(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The format of a picture that can be decoded, by its first 32 bytes.
#[cfg(feature = "image")]
pub(crate) fn picture_format(head: &[u8]) -> Option<image::ImageFormat> {
    use image::ImageFormat::{Bmp, Gif, Jpeg, Png, Tiff, WebP};
    // BigTIFF, which `image` does not recognise.
    if head.starts_with(b"II+\0\x08\0") || head.starts_with(b"MM\0+\0\x08") {
        return Some(Tiff);
    }
    image::guess_format(head).ok().filter(|format| match format {
        // Two letters alone would match text too.
        Bmp => matches!(head.get(14..18), Some([12..=124, 0, 0, 0])),
        other => matches!(other, Jpeg | Png | WebP | Tiff | Gif),
    })
}
