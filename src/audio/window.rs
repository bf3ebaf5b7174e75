//! Which samples of a recording are kept.

use std::ops::Range;

use super::recording::Recording;
use super::resample::{self, resampled_len};
use crate::memory::Arena;
use crate::{BoxError, Context};

/// Manifests round their durations, and tools differ on the length of an MP3 file.
const SLACK_SECONDS: f64 = 0.5;
const ROUNDING_SECONDS: f64 = 0.06;

crate::message::choices! {
    /// Which part is kept of a clip that is longer than the most seconds.
    Crop {
        /// The start.
        Start = "start",
        /// The middle.
        Center = "center",
        /// A part at a random place.
        Random = "random",
    }
}

/// Where a manifest says that a clip lies in its recording, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stretch {
    pub offset: f64,
    /// None for all the rest.
    pub duration: Option<f64>,
    /// Whether the file may be just the clip, so that the offset is a time in a longer recording from which it was cut.
    pub may_be_cut_out: bool,
    /// Whether the offset and the duration count the recording's samples instead of seconds.
    pub counts_samples: bool,
    /// None for the mean of all channels.
    pub channel: Option<u16>,
}

/// A clip that is still to be decoded.
pub(super) struct Clip<'a> {
    recording: Recording<'a>,
    /// At the recording's rate.
    samples: Range<u64>,
    sample_rate: u32,
    crop: Crop,
}

impl<'a> Clip<'a> {
    pub fn new(
        mut recording: Recording<'a>,
        stretch: Stretch,
        sample_rate: u32,
        crop: Crop,
    ) -> Result<Self, BoxError> {
        let (Stretch { offset, duration, may_be_cut_out, counts_samples, channel }, seconds) =
            (stretch, recording.seconds());
        let unit = if counts_samples { f64::from(recording.sample_rate) } else { 1.0 };
        let (offset, duration) = (offset / unit, duration.map(|own| own / unit));
        recording.channel = channel;
        let is_cut_out = |own: f64| {
            // A file that the clip begins within may as well be a recording that is cut off.
            let least = if offset >= seconds { own / 2.0 } else { own - SLACK_SECONDS };
            (least..=own + ROUNDING_SECONDS).contains(&seconds)
                && offset + own > seconds + ROUNDING_SECONDS
        };
        let (offset, duration) = if may_be_cut_out && duration.is_some_and(is_cut_out) {
            (0.0, None)
        } else {
            (offset, duration)
        };
        let count = |seconds: f64| (seconds * f64::from(recording.sample_rate)).round() as u64;
        if recording.len == 0 {
            return Err("it has no samples".into());
        } else if offset >= seconds {
            return Err(
                format!("the offset is {offset} seconds, but the file lasts {seconds:.3}").into()
            );
        } else if let Some(duration) = duration.filter(|own| offset + own > seconds + SLACK_SECONDS)
        {
            return Err(format!(
                "the offset and the duration are {offset} and {duration} seconds, but the file lasts {seconds:.3}"
            )
            .into());
        }
        let start = count(offset).min(recording.len);
        let end = duration.map_or(recording.len, |own| (start + count(own)).min(recording.len));
        let clip = Self { recording, samples: start..end, sample_rate, crop };
        if clip.len() == 0 {
            return Err("the clip is shorter than one sample".into());
        }
        Ok(clip)
    }

    /// Decodes all of it, to find any damage.
    pub fn check_all(&self, arena: &Arena<'_>) -> Result<(), BoxError> {
        self.recording.decode(self.samples.clone(), arena, |_| Ok(()))
    }

    /// Its samples at the output's rate, before the crop.
    pub fn len(&self) -> u64 {
        let own = self.samples.end - self.samples.start;
        resampled_len(own, self.recording.sample_rate, self.sample_rate)
    }

    /// Fills `window`, which is no longer than that.
    pub fn read(&self, window: &mut [f32], cx: &mut Context<'_>) -> Result<(), BoxError> {
        let spare = self.len() - window.len() as u64;
        // A clip that stays whole draws nothing, just as when it comes from the cache.
        let first = match self.crop {
            Crop::Random if spare > 0 => cx.rng().range(0..=spare),
            Crop::Center => spare / 2,
            _ => 0,
        };
        resample::read(
            &self.recording,
            self.samples.clone(),
            self.sample_rate,
            first,
            window,
            cx.arena,
        )
    }
}
