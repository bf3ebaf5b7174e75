//! Writes a clip into its row, as a [`Transform`] says.

use ndarray::{ArrayViewMut2, s};

use super::description_cache::DescriptionEntry;
use super::input::AudioFile;
use super::recording::Recording;
use super::transform::{Extractor, Transform};
use super::window::{Clip, Crop, Stretch};
use super::{augment, whisper};
use crate::context::Length;
use crate::error::require;
use crate::message::{option, option_as};
use crate::{BoxError, Context, Error, FieldsMut, Result, Rng, Stage};

/// Fills a window with what the crop keeps of a clip, from its file or from a cache.
pub(super) type ReadWindow<'a> = dyn Fn(&mut [f32], &mut Context<'_>) -> Result<(), BoxError> + 'a;

impl Transform {
    /// Decodes a file's bytes into the next two fields of a row, which must be its
    /// [`fields`](Self::fields). Call it from inside a dataset's or a stream's `fill`.
    ///
    /// # Errors
    /// If the file is bad, or the fields are others.
    pub fn apply(
        &self,
        bytes: &[u8],
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.check()?;
        let input = AudioFile::of_bytes(bytes);
        let clip = self.open_clip(&input, None, Stretch::default(), cx)?;
        self.write(clip.len(), &|window, cx| clip.read(window, cx), row, cx)
    }

    pub(super) fn open_clip<'a>(
        &self,
        input: &'a AudioFile<'a>,
        cached: Option<DescriptionEntry<'_>>,
        stretch: Stretch,
        cx: &Context<'_>,
    ) -> Result<Clip<'a>, BoxError> {
        cx.stage(Stage::Decode);
        let recording = Recording::open(input, cached, cx.arena)?;
        let clip =
            Clip::new(recording, stretch, self.sample_rate, self.crop.unwrap_or(Crop::Start))?;
        if self.finds_all_damage {
            clip.check_all(cx.arena)?;
        }
        Ok(clip)
    }

    /// Only states the length that a clip of `len` samples has after the crop.
    pub(super) fn measure(&self, len: u64, row: &mut FieldsMut<'_>, cx: &mut Context<'_>) {
        cx.length = Length::Stated(self.length_of(len.min(self.most_samples() as u64) as usize));
        row.nth(1);
    }

    /// `len` counts the clip's samples before the crop.
    pub(super) fn write(
        &self,
        len: u64,
        read_window: &ReadWindow<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let kept = len.min(self.most_samples() as u64) as usize;
        let is_cut_unasked = self.crop.is_none() && len > kept as u64;
        if is_cut_unasked && (self.has_transcripts || self.max_seconds.is_none()) {
            let [seconds, most] =
                [len, kept as u64].map(|samples| samples as f64 / f64::from(self.sample_rate));
            let uncut = ", and its transcript cannot be cut with it";
            let advice = match (self.has_transcripts, self.max_seconds) {
                (true, Some(_)) => format!("{uncut}; raise {}", option("max_seconds")),
                (true, None) => {
                    format!("{uncut} as by {}; give offsets for its parts", option("max_seconds"))
                }
                (false, _) => format!("; cut it with {}", option("max_seconds")),
            };
            return Err(format!(
                "it lasts {seconds:.2} seconds, over the most of {most}{advice}, leave such clips out with {}, or \
                 choose a {}", option_as("on_error", "skip"), option("crop"))
            .into());
        }
        let (field, length) = row
            .next()
            .zip(row.next())
            .ok_or_else(|| Error::config("the row lacks the fields of sound"))?;
        let (items, arena) = (self.length_of(kept), cx.arena);
        if items == 0 {
            return Err("the clip is shorter than one frame of 25 ms".into());
        }
        let lost = if is_cut_unasked { self.length_of(len as usize) - items } else { 0 };
        length.into_slice()?.fill(items as i64);

        let read = |window: &mut [f32], cx: &mut Context<'_>| {
            read_window(window, cx)?;
            cx.stage(Stage::Transform);
            self.steps.iter().try_for_each(|step| step(window, cx.rng()))
        };
        let hide = |features: ArrayViewMut2<'_, f32>, rng: &mut Rng| {
            augment::hide(features, self.time_masks, self.frequency_masks, rng)
        };
        match self.extractor() {
            Extractor::None => {
                let mut samples = field.into_ragged()?;
                samples.count_lost(lost);
                read(samples.extend_to_overwrite(kept)?, cx)?;
            }
            Extractor::Whisper(whisper) => {
                let (window, out) = (arena.to_overwrite(kept)?, field.into_slice()?);
                require!(
                    out.len() == self.mels * whisper::FRAMES,
                    "the field has another shape than the features"
                );
                read(window, cx)?;
                whisper.write(window, out, arena)?;
                let features = ArrayViewMut2::from_shape((self.mels, whisper::FRAMES), out)?;
                hide(features.slice_move(s![.., ..items]).reversed_axes(), cx.rng());
            }
            Extractor::Fbank(fbank) => {
                let (window, mut frames) = (arena.to_overwrite(kept)?, field.into_ragged()?);
                frames.count_lost(lost);
                read(window, cx)?;
                let out = frames.extend_to_overwrite(items * self.mels)?;
                let mut features = ArrayViewMut2::from_shape((items, self.mels), out)?;
                fbank.write(window, features.as_slice_mut().unwrap_or_default(), arena)?;
                hide(features, cx.rng());
            }
        }
        Ok(())
    }
}
