//! Files that are one sample each, and are decoded by their content.

use super::files::Files;
use super::kinds::{Kind, extension, without_compression};
use super::listing::Listing;
use super::split_lists::SplitLists;
use crate::Result;

/// What often lies beside them, in numbers that would make looking inside each slow.
const OTHER_EXTENSIONS: [&str; 8] = ["xml", "md", "cls", "mat", "yaml", "ini", "lab", "textgrid"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Medium {
    Pictures,
    Audio,
    Video,
}

impl Medium {
    pub fn kind(self) -> Kind {
        match self {
            Self::Pictures => Kind::Picture,
            Self::Audio => Kind::Audio,
            Self::Video => Kind::Video,
        }
    }

    /// What messages call one such file. An `s` makes the plural.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Pictures => "picture",
            Self::Audio => "sound file",
            Self::Video => "video",
        }
    }
}

impl Listing {
    /// The files of a medium, by their names or else by their first bytes. One that cannot be read is
    /// among them, so that the failure is reported.
    pub fn files_of(self, medium: Medium) -> Result<Files> {
        SplitLists::of(&self, false).map_or(Ok(()), |lists| lists.refuse_all_at_once(&self))?;
        let Self { source, mut files } = self;
        let (mut others, mut unknown) = (Vec::new(), Vec::new());
        for index in 0..files.len() {
            let name = files.name(index);
            let is_other = |known: &&str| known.eq_ignore_ascii_case(extension(&name));
            match Kind::of_name(&name) {
                Some(kind)
                    if kind == medium.kind() && name.ends_with(without_compression(&name)) => {}
                _ if files.is_named_outright(index) => unknown.push(index),
                Some(Kind::Text | Kind::Json | Kind::Csv | Kind::Array) => others.push(index),
                Some(kind @ (Kind::Picture | Kind::Audio)) if kind != medium.kind() => {
                    others.push(index)
                }
                _ if OTHER_EXTENSIONS.iter().any(is_other) => others.push(index),
                _ => unknown.push(index),
            }
        }
        for (&index, head) in unknown.iter().zip(files.heads(&unknown, 32)) {
            others.extend(
                head.is_ok_and(|(head, _)| !medium.kind().starts_so(&head)).then_some(index),
            );
        }
        others.sort_unstable();
        files.remove(&others);
        let what = match medium {
            Medium::Pictures => "pictures (JPEG, PNG, WebP, BMP, TIFF or GIF)",
            Medium::Audio => "sound files (WAV, FLAC, MP3, m4a, Ogg Vorbis or Opus)",
            Medium::Video => "videos (MP4, MOV, WebM, MKV or AVI)",
        };
        files.require_some(&source, what)
    }
}
