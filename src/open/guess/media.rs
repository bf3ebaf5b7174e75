//! The outputs of pictures or sound, and of the text that goes with them.

use super::guesser::Guesser;
use super::texts;
use crate::Result;
use crate::audio::Features;
use crate::error::require;
use crate::message::option;
use crate::open::Preset;
use crate::open::input::Rows;
use crate::open::options::{AudioSpec, ImageSpec, VideoSpec};
use crate::open::spec::OutputSpec;
use crate::storage::Medium;

/// Where a transcript is, unless the options say; the likeliest first.
const TRANSCRIPT_COLUMNS: [&str; 6] =
    ["text", "sentence", "transcript", "transcription", "wrd", "words"];
/// The most that Whisper's decoder takes.
const WHISPER_TOKENS: usize = 448;

pub(super) fn image(guesser: &mut Guesser<'_>, key: Option<String>) -> ImageSpec {
    let (mut spec, unused) = (ImageSpec { key, ..ImageSpec::default() }, &mut guesser.unused);
    spec.take_from(unused);
    if spec.steps.is_some() {
        (unused.size, unused.transform) = (spec.size.take(), spec.transform.take());
    } else {
        spec.size.get_or_insert(ImageSpec::SIZE);
        spec.transform.get_or_insert(ImageSpec::preset(guesser.options.has_targets()));
    }
    if spec.transform != Some(Preset::Varying) {
        (unused.max_size, unused.pad_multiple) = (spec.max_size.take(), spec.pad_multiple.take());
    }
    spec
}

/// `stretch` has the keys of a clip's start, its end, its duration and its channel.
pub(super) fn add(
    guesser: &mut Guesser<'_>,
    key: Option<String>,
    stretch: super::sound::StretchNames,
) {
    let output = if guesser.medium != Medium::Audio {
        let video = (guesser.medium == Medium::Video)
            .then(|| VideoSpec::default().take_from(&mut guesser.unused).clone());
        OutputSpec::Image(ImageSpec { video, ..image(guesser, key) })
    } else {
        let mut spec = AudioSpec { key, ..AudioSpec::default() };
        spec.set_stretch_keys(stretch);
        if spec.take_from(&mut guesser.unused).features.unwrap_or_default() == Features::None {
            guesser.unused.mels = spec.mels.take();
        }
        OutputSpec::Audio(spec)
    };
    guesser.outputs.push(output);
}

pub(super) fn wants_captions(guesser: &Guesser<'_>) -> bool {
    guesser.options.tokenizer.is_some() && !guesser.purpose.is_for_classes
}

/// Adds a picture's caption or a clip's transcript, if there is a tokenizer.
pub(super) fn add_caption(guesser: &mut Guesser<'_>, key: &str) -> Result<()> {
    let options = guesser.options;
    if wants_captions(guesser) {
        require!(
            options.chat_template.is_none() && options.pack.is_none(),
            "{} and {} do not go with captions",
            option("chat_template"),
            option("pack")
        );
        let mut spec = texts::output(guesser, key);
        if guesser.medium == Medium::Audio && options.features == Some(Features::Whisper) {
            spec.max_length.get_or_insert(WHISPER_TOKENS);
        }
        guesser.caption = Some(OutputSpec::Text(spec));
    }
    Ok(())
}

pub(super) fn add_caption_in(guesser: &mut Guesser<'_>, rows: &Rows) -> Result<()> {
    let is_transcript = |name: &&str| guesser.medium == Medium::Audio && rows.has(name);
    let usual = TRANSCRIPT_COLUMNS.into_iter().find(is_transcript).unwrap_or("text");
    add_caption(guesser, guesser.options.caption.as_deref().unwrap_or(usual))
}
