//! Which frames of a video make a sample.

use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::index::{Index, ShownFrame};
use crate::error::require;
use crate::{BoxError, Result, Rng};

const MOST_FRAMES: usize = 1 << 16;
/// Files round their times, WebM and MKV to a millisecond.
const ROUNDING_SECONDS: f64 = 0.000_6;
/// How far past its video's end a stretch may end, since lists of clips round their times.
const OVERHANG_SECONDS: f64 = 1.0;

/// How far apart a clip's frames are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "write a number of frames, or \"spread\"")]
#[non_exhaustive]
pub enum Stride {
    /// Evenly over the whole video, from its first frame to its last.
    Spread,
    /// So many frames from each to the next.
    #[serde(untagged)]
    Frames(usize),
}

/// Where in its video a clip begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "write \"random\", \"center\" or a frame's number")]
#[non_exhaustive]
pub enum Start {
    /// Anywhere that it fits.
    Random,
    /// So that it lies in the middle.
    Center,
    /// At the frame of this number, from 0.
    #[serde(untagged)]
    Frame(usize),
}

/// A word or a number, as a spec has it.
fn parse<T: serde::de::DeserializeOwned>(word: &str) -> serde_json::Result<T> {
    serde_json::from_value(word.parse::<usize>().map_or(word.into(), Into::into))
}

impl FromStr for Stride {
    type Err = serde_json::Error;
    fn from_str(word: &str) -> serde_json::Result<Self> {
        parse(word)
    }
}

impl FromStr for Start {
    type Err = serde_json::Error;
    fn from_str(word: &str) -> serde_json::Result<Self> {
        parse(word)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    pub frames: usize,
    pub stride: Stride,
    /// In place of the stride.
    pub fps: Option<f64>,
    pub start: Start,
}

impl Sampling {
    pub(super) fn check(&self) -> Result<()> {
        require!(
            (1..=MOST_FRAMES).contains(&self.frames),
            "a clip has 1 to {MOST_FRAMES} frames, not {}",
            self.frames
        );
        require!(self.stride != Stride::Frames(0), "the stride must be at least 1");
        require!(
            self.fps.is_none_or(|fps| fps.is_finite() && fps > 0.0),
            "the frames in a second must be over 0"
        );
        Ok(())
    }

    /// The clip's frames, as positions in `all`, which is not empty. There are fewer than `frames` if `all` is too short.
    pub(super) fn choose(
        &self,
        all: &[ShownFrame],
        interval: f64,
        rng: &mut Rng,
    ) -> Result<Vec<usize>, BoxError> {
        let (count, steps) = (all.len(), self.frames - 1);
        let stride = match self.stride {
            Stride::Spread if count <= self.frames => return Ok((0..count).collect()),
            Stride::Spread if steps == 0 => return Ok(vec![count / 2]),
            Stride::Spread => {
                return Ok((0..self.frames)
                    .map(|step| (step * (count - 1) + steps / 2) / steps)
                    .collect());
            }
            Stride::Frames(stride) => stride,
        };
        // The last frame is shown for a while too.
        let end = all[count - 1].seconds + (interval - ROUNDING_SECONDS).max(ROUNDING_SECONDS);
        let starts = match self.fps {
            Some(fps) => all.partition_point(|frame| frame.seconds + (steps as f64) / fps < end),
            None => count.saturating_sub(steps.saturating_mul(stride)),
        };
        let first = match self.start {
            Start::Random => rng.range(0..starts.max(1)),
            Start::Center => starts.saturating_sub(1) / 2,
            Start::Frame(first) if first < count => first,
            Start::Frame(first) => {
                return Err(format!("it has {count} frames, so none has the number {first}").into());
            }
        };
        let Some(fps) = self.fps else {
            return Ok((first..count).step_by(stride).take(self.frames).collect());
        };
        let times = (0..self.frames)
            .map(|step| all[first].seconds + step as f64 / fps)
            .take_while(|&time| time < end);
        Ok(times
            .map(|time| {
                all.partition_point(|frame| frame.seconds <= time + ROUNDING_SECONDS).max(1) - 1
            })
            .collect())
    }
}

/// The frames from one time to another, both in seconds from the first frame.
pub(super) fn stretch(
    index: &Index,
    start: Option<f64>,
    end: Option<f64>,
) -> Result<Range<usize>, BoxError> {
    let (all, origin) = (&index.frames, index.frames[0].seconds);
    if start.is_none() && end.is_none() {
        return Ok(0..all.len());
    }
    let lasts = all[all.len() - 1].seconds + index.interval() - origin;
    let (start, end) = (start.unwrap_or(0.0), end.unwrap_or(lasts));
    let overhangs = end > lasts + OVERHANG_SECONDS;
    // The file may be the stretch itself, cut from a longer video to which the times refer. It is then taken whole.
    // Such a file is often somewhat short, but that tells only if the stretch lies wholly past its end.
    let (wanted, slack) = (end - start, OVERHANG_SECONDS / 2.0);
    let least = if start >= lasts { wanted / 2.0 } else { wanted - slack };
    if start > 0.0 && end > lasts && (least..=wanted + slack).contains(&lasts) {
        return Ok(0..all.len());
    }
    let [first, past] = [start, end]
        .map(|time| all.partition_point(|frame| frame.seconds - origin < time - ROUNDING_SECONDS));
    if first >= past || overhangs || start < 0.0 {
        return Err(
            format!("it lasts {lasts:.2} seconds, and has no clip from {start} to {end}").into()
        );
    }
    Ok(first..past)
}

/// The frame nearest to a time on the file's own clock. By default, it may be half an interval away.
pub(super) fn nearest(index: &Index, time: f64, tolerance: Option<f64>) -> Result<usize, BoxError> {
    let (all, tolerance) =
        (&index.frames, tolerance.unwrap_or(index.interval() / 2.0 + ROUNDING_SECONDS));
    let later = all.partition_point(|frame| frame.seconds < time).min(all.len() - 1);
    let distance = |frame: usize| (all[frame].seconds - time).abs();
    let frame = if distance(later.saturating_sub(1)) <= distance(later) {
        later.saturating_sub(1)
    } else {
        later
    };
    match distance(frame) <= tolerance {
        true => Ok(frame),
        false => Err(format!(
            "it has no frame at {time:.4} seconds: the nearest is at {:.4}, which is past the `tolerance` of {tolerance:.4}",
            all[frame].seconds
        ).into()),
    }
}
