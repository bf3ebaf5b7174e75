//! The one table of which names and first bytes mean which kind of file.

/// Of two kinds that are equally common in a folder, the earlier is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Shard,
    Parquet,
    Arrow,
    Picture,
    Audio,
    Csv,
    JsonLines,
    Array,
    /// These three often only go with other files, so they count only where there are none.
    Text,
    Json,
    Tokens,
}

struct Entry {
    kind: Kind,
    /// What messages call such files.
    plural: &'static str,
    extensions: &'static [&'static str],
    starts_so: fn(&[u8]) -> bool,
}

/// The last few cannot be decoded. They are listed so that they are reported, not silently missing.
const PICTURE_EXTENSIONS: &[&str] = &[
    "jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "tif", "tiff", "gif", "avif", "heic",
    "heif", "jxl", "ppm", "pgm",
];
/// The same holds for the last few of these.
const AUDIO_EXTENSIONS: &[&str] = &[
    "flac", "wav", "wave", "mp3", "ogg", "oga", "opus", "m4a", "aac", "aif", "aiff", "sph", "wma",
];
/// Endings that say how a file is compressed. pandas suggests names such as `a.parquet.gzip`.
const COMPRESSIONS: [&str; 5] = ["gz", "gzip", "zst", "zstd", "snappy"];
/// Those that cannot be read.
pub(crate) const OTHER_COMPRESSIONS: [&str; 7] = ["xz", "bz2", "lz4", "lzma", "br", "zip", "7z"];
/// The first four bytes of llm.c's token files: of `u16`, and of `u32`.
pub(crate) const LLM_C_MARKS: [[u8; 4]; 2] =
    [20_240_520u32.to_le_bytes(), 20_240_801u32.to_le_bytes()];

/// In the order of [`Kind`].
const TABLE: [Entry; 11] = [
    Entry {
        kind: Kind::Shard,
        plural: "tar shards",
        extensions: &["tar", "tgz"],
        starts_so: |head| head.get(257..262) == Some(b"ustar"),
    },
    Entry {
        kind: Kind::Parquet,
        plural: "Parquet files",
        extensions: &["parquet", "parq", "pq"],
        starts_so: |head| head.starts_with(b"PAR1") || head.starts_with(b"PARE"),
    },
    Entry {
        kind: Kind::Arrow,
        plural: "Arrow files",
        extensions: &["arrow", "arrows", "feather"],
        starts_so: |head| head.starts_with(b"ARROW1"),
    },
    Entry {
        kind: Kind::Picture,
        plural: "pictures",
        extensions: PICTURE_EXTENSIONS,
        #[cfg(feature = "image")]
        starts_so: |head| picture_format(head).is_some(),
        #[cfg(not(feature = "image"))]
        starts_so: |_| false,
    },
    Entry {
        kind: Kind::Audio,
        plural: "sound files",
        extensions: AUDIO_EXTENSIONS,
        starts_so: |head| {
            let marks: [&[u8]; 7] = [
                b"RF64\xFF",
                b"fLaC\0",
                b"fLaC\x80",
                b"OggS\0",
                b"ID3\x02",
                b"ID3\x03",
                b"ID3\x04",
            ];
            marks.iter().any(|mark| head.starts_with(mark))
                || (head.starts_with(b"RIFF") && head.get(8..12) == Some(b"WAVE"))
                || matches!(head, [0xFF, 0xFA | 0xFB | 0xF2 | 0xF3 | 0xE2 | 0xE3, ..])
        },
    },
    Entry {
        kind: Kind::Csv,
        plural: "CSV files",
        extensions: &["csv", "tsv"],
        starts_so: |_| false,
    },
    Entry {
        kind: Kind::JsonLines,
        plural: "JSONL files",
        extensions: &["jsonl", "ndjson"],
        starts_so: |_| false,
    },
    Entry {
        kind: Kind::Array,
        plural: "array files",
        extensions: &["npy", "npz", "idx", "ubyte"],
        starts_so: |head| {
            head.starts_with(b"\x93NUMPY") || matches!(head, [0, 0, 8..=14, 1..=8, ..])
        },
    },
    Entry {
        kind: Kind::Text,
        plural: "text files",
        extensions: &["txt", "text", "raw", "tokens"],
        starts_so: |_| false,
    },
    Entry { kind: Kind::Json, plural: "JSON files", extensions: &["json"], starts_so: |_| false },
    Entry {
        kind: Kind::Tokens,
        plural: "token files",
        extensions: &["bin"],
        starts_so: |head| LLM_C_MARKS.iter().any(|mark| head.starts_with(mark)),
    },
];

impl Kind {
    pub const COUNT: usize = TABLE.len();

    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|entry| entry.kind)
    }

    /// By the extension, in any letter case. MNIST's names end in `-ubyte`.
    pub fn of_name(path: &str) -> Option<Self> {
        let name = without_compression(path);
        let extension = if name.ends_with("-ubyte") { "ubyte" } else { extension(name) };
        let is_known = |known: &&str| known.eq_ignore_ascii_case(extension);
        TABLE.iter().find(|entry| entry.extensions.iter().any(is_known)).map(|entry| entry.kind)
    }

    /// By the first 512 bytes.
    pub fn of_head(head: &[u8]) -> Option<Self> {
        // A shard starts with its first member's name, which may spell any other kind's mark.
        TABLE.iter().find(|entry| (entry.starts_so)(head)).map(|entry| entry.kind)
    }

    pub fn starts_so(self, head: &[u8]) -> bool {
        (TABLE[self as usize].starts_so)(head)
    }

    /// The more usual ones come first.
    pub fn extensions(self) -> &'static [&'static str] {
        TABLE[self as usize].extensions
    }

    pub fn plural(self) -> &'static str {
        TABLE[self as usize].plural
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
