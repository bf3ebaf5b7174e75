//! The settings by which a file of sound becomes a row of a batch.

use std::ops::RangeInclusive;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::augment::{self, Masks};
use super::description::SAMPLE_RATES;
use super::fbank::Fbank;
use super::recording::DECODER_BYTES;
use super::whisper::{self, Whisper};
use super::window::Crop;
use crate::error::require;
use crate::message::option;
use crate::{BoxError, Error, Field, FieldSpec, Ragged, Result, Rng, SourceInfo};

/// A row's length is a `u32`, and this many samples are 4 GB.
const MOST_SAMPLES: f64 = 1e9;
/// What Whisper hears, what a crop keeps by default, and the room that a row has at first.
const USUAL_SECONDS: f64 = 30.0;
const MOST_MELS: usize = 512;
const MOST_DECIBELS: f64 = 200.0;

type Step = Arc<dyn Fn(&mut [f32], &mut Rng) -> Result<(), BoxError> + Send + Sync>;

crate::message::choices! {
    /// What is made of the samples.
    #[derive(Default)]
    Features {
        /// Nothing: the field `audio` has the samples, from -1 to 1, padded to the longest of the batch.
        None = "none" as default,
        /// Whisper's log-mel `features`: mels × 3000 frames, for 30 seconds at 16 kHz.
        Whisper = "whisper",
        /// Kaldi's filter banks: `features` of frames × mels, padded to the longest of the batch.
        Fbank = "fbank",
    }
}

pub(super) enum Extractor {
    None,
    Whisper(Box<Whisper>),
    Fbank(Fbank),
}

/// How a clip becomes a row: it is mixed down to one channel, resampled and cropped; then the steps
/// run, in the order in which they were added; then features are made and masked.
///
/// A bad setting is reported when the loader is built.
///
/// ```
/// use batchwell::audio::{Crop, Features, Transform};
///
/// let training = Transform::new()
///     .max_seconds(10.0)
///     .crop(Crop::Random)
///     .gain(-6.0..=6.0)
///     .noise(10.0..=30.0)
///     .features(Features::Fbank)
///     .spec_augment();
/// assert_eq!(training.fields()?[0].shape(), [998, 80]);
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Transform {
    pub(super) sample_rate: u32,
    pub(super) max_seconds: Option<f64>,
    pub(super) crop: Option<Crop>,
    pub(super) steps: Vec<Step>,
    features: Features,
    pub(super) mels: usize,
    pub(super) time_masks: Masks,
    pub(super) frequency_masks: Masks,
    refusal: Option<Error>,
    /// Made when it is first needed, and anew after a setting changes.
    extractor: OnceCell<Arc<Extractor>>,
    /// A clip that would be cut without a chosen crop is then bad, as its words would not be cut with it.
    pub(crate) has_transcripts: bool,
    /// Decodes all of each clip, whatever the crop.
    pub(crate) finds_all_damage: bool,
}

impl Default for Transform {
    fn default() -> Self {
        Self::new()
    }
}

impl Transform {
    /// Whole clips at 16 kHz, as samples.
    pub fn new() -> Self {
        Self {
            sample_rate: 16_000,
            max_seconds: None,
            crop: None,
            steps: Vec::new(),
            features: Features::None,
            mels: 80,
            time_masks: Masks::default(),
            frequency_masks: Masks::default(),
            refusal: None,
            extractor: OnceCell::new(),
            has_transcripts: false,
            finds_all_damage: false,
        }
    }

    /// The output's samples a second, from 1,000 to 768,000.
    pub fn sample_rate(self, sample_rate: u32) -> Self {
        Self { sample_rate, extractor: OnceCell::new(), ..self }
    }

    /// The most that is kept of a clip. Only that part of its file is decoded. Without this or a
    /// crop, a batch grows to its longest clip, and one that is too long for Whisper is a bad sample.
    pub fn max_seconds(self, max_seconds: f64) -> Self {
        Self { max_seconds: Some(max_seconds), ..self }
    }

    /// Which part that is; of 30 seconds by default. Without this it is the start, and the statistics
    /// count the loss.
    pub fn crop(self, crop: Crop) -> Self {
        Self { crop: Some(crop), ..self }
    }

    /// Adds a step of your own, which changes the samples in place.
    pub fn then(
        mut self,
        step: impl Fn(&mut [f32], &mut Rng) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.steps.push(Arc::new(step));
        self
    }

    /// Makes each clip louder by a random number of decibels. Samples are not clipped.
    pub fn gain(self, decibels: RangeInclusive<f64>) -> Self {
        self.with_decibels("gain", decibels, |samples, own, _| augment::amplify(samples, own))
    }

    /// Adds white noise, at a random signal-to-noise ratio in decibels.
    pub fn noise(self, decibels: RangeInclusive<f64>) -> Self {
        self.with_decibels("noise", decibels, augment::add_noise)
    }

    fn with_decibels(
        mut self,
        name: &str,
        range: RangeInclusive<f64>,
        change: fn(&mut [f32], f64, &mut Rng),
    ) -> Self {
        let (low, high) = range.into_inner();
        if ![-MOST_DECIBELS, low, high, MOST_DECIBELS].is_sorted() {
            self.refusal.get_or_insert(Error::config(format_args!(
                "the {name} from {low} to {high} decibels must be a rising range within ±{MOST_DECIBELS}"
            )));
        }
        self.then(move |samples, rng| {
            change(samples, rng.range(low..high), rng);
            Ok(())
        })
    }

    /// Gives features instead of samples.
    pub fn features(self, features: Features) -> Self {
        Self { features, extractor: OnceCell::new(), ..self }
    }

    /// The features of each frame; 80 by default. Whisper's large-v3 takes 128.
    pub fn mels(self, mels: usize) -> Self {
        Self { mels, extractor: OnceCell::new(), ..self }
    }

    /// SpecAugment's usual masks: two of up to 27 mels, and two of up to 100 frames. It does not warp time.
    pub fn spec_augment(self) -> Self {
        self.frequency_masks(2, 27).time_masks(2, 100)
    }

    /// Sets `count` bands of up to `widest` mels, and at most a third of them, to the mean of the clip's features.
    pub fn frequency_masks(self, count: usize, widest: usize) -> Self {
        Self { frequency_masks: Masks { count, widest }, ..self }
    }

    /// The same for stretches of up to `widest` frames, and at most a fifth of the clip.
    pub fn time_masks(self, count: usize, widest: usize) -> Self {
        Self { time_masks: Masks { count, widest }, ..self }
    }

    /// The two fields of the output, for a layout of your own: `audio` or `features`, and `length`,
    /// which counts the samples or frames before the padding.
    ///
    /// # Errors
    /// If a setting is bad.
    pub fn fields(&self) -> Result<[FieldSpec; 2]> {
        self.check()?;
        let most = self.length_of(self.most_samples());
        let room = self.most_seconds().is_none().then(|| self.length_of(self.usual_samples()));
        let first = match self.features {
            Features::None => Ragged::<f32, _>::new("audio", [most]).growing_from(room).into(),
            Features::Whisper => {
                Field::<f32, _>::new("features", [self.mels, whisper::FRAMES]).into()
            }
            Features::Fbank => {
                Ragged::<f32, _>::new("features", [most, self.mels]).growing_from(room).into()
            }
        };
        Ok([first, Field::<i64, _>::new("length", []).into()])
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { sample_rate, mels, features, .. } = *self;
        let max_seconds = self.most_seconds().unwrap_or(USUAL_SECONDS);
        self.refusal.clone().map_or(Ok(()), Err)?;
        let (lowest, highest) = SAMPLE_RATES.into_inner();
        require!(
            SAMPLE_RATES.contains(&sample_rate),
            "a sample rate of {sample_rate} is not from {lowest} to {highest}"
        );
        require!((1..=MOST_MELS).contains(&mels), "{mels} mels are not from 1 to {MOST_MELS}");
        require!(
            max_seconds * f64::from(sample_rate) <= MOST_SAMPLES
                && self.length_of(self.most_samples()) > 0,
            "{max_seconds} seconds must hold at least one sample or frame, and at most {MOST_SAMPLES} samples"
        );
        require!(
            features != Features::Whisper
                || (sample_rate == whisper::SAMPLE_RATE && max_seconds <= USUAL_SECONDS),
            "Whisper's features are of at most 30 seconds at 16000 Hz, not {max_seconds} at {sample_rate}"
        );
        require!(
            features != Features::None
                || (self.time_masks.count == 0 && self.frequency_masks.count == 0),
            "SpecAugment needs features ({})",
            option("features")
        );
        Ok(())
    }

    pub(super) fn extractor(&self) -> &Extractor {
        self.extractor.get_or_init(|| {
            Arc::new(match self.features {
                Features::None => Extractor::None,
                Features::Whisper => Extractor::Whisper(Box::new(Whisper::new(self.mels))),
                Features::Fbank => Extractor::Fbank(Fbank::new(self.sample_rate, self.mels)),
            })
        })
    }

    pub(super) fn samples_in(&self, seconds: f64) -> u64 {
        (seconds * f64::from(self.sample_rate)).round() as u64
    }

    /// None if clips are kept whole.
    pub(super) fn most_seconds(&self) -> Option<f64> {
        self.max_seconds
            .or((self.crop.is_some() || self.features == Features::Whisper)
                .then_some(USUAL_SECONDS))
    }

    pub(super) fn most_samples(&self) -> usize {
        self.most_seconds().map_or(MOST_SAMPLES as usize, |_| self.usual_samples())
    }

    fn usual_samples(&self) -> usize {
        self.samples_in(self.max_seconds.unwrap_or(USUAL_SECONDS)) as usize
    }

    /// The `length` of so many samples.
    pub(super) fn length_of(&self, samples: usize) -> usize {
        match self.extractor() {
            Extractor::None => samples,
            Extractor::Whisper(_) => samples.div_ceil(whisper::HOP),
            Extractor::Fbank(fbank) => fbank.frames(samples),
        }
    }

    /// Whether a clip of so many samples gives the same window each time.
    pub(super) fn has_one_window(&self, samples: u64) -> bool {
        self.crop != Some(Crop::Random) || samples <= self.most_samples() as u64
    }

    /// All that decides the samples of a window. A whole clip and its first 30 seconds have the same.
    pub(super) fn decoding(&self) -> String {
        format!("{} {} {:?}", self.sample_rate, self.usual_samples(), self.crop)
    }

    pub(super) fn describe_to(&self, info: &mut SourceInfo) {
        info.refusal = self.check().err().or(info.refusal.take());
        if info.refusal.is_none() {
            let hop = match self.extractor() {
                Extractor::None => 1,
                Extractor::Whisper(_) => whisper::HOP,
                Extractor::Fbank(fbank) => fbank.hop,
            };
            let window = if self.features == Features::None { 0 } else { self.usual_samples() };
            info.scratch_bytes += 2 * DECODER_BYTES + (window * size_of::<f32>()) as u64;
            info.items_per_second = Some(f64::from(self.sample_rate) / hop as f64);
        }
    }
}

debug_by_name!(Transform);
