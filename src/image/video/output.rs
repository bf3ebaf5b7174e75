//! The field `video`, and the one that marks its padding.

use ndarray::ArrayViewMut3;

use super::ffmpeg::Library;
use super::reader::{Video, VideoReader};
use super::sampling::{self, Sampling};
use crate::error::require;
use crate::image::decode::Input;
use crate::image::{PixelElement, Transform};
use crate::record::{
    CacheRoom, Keeps, Key, Output, Record, Records, Value, is_missing, next_field, pad_field,
};
use crate::{Ahead, BoxError, Context, Error, FieldSpec, FieldsMut, Result, Rng, SourceInfo};

/// A clip's start is drawn from a generator of its own, so that the transform draws the same as it would for a picture.
const DRAW_OF_START: u64 = 1;

/// Which frames a record stands for.
pub(crate) enum Choice {
    /// `stretch` has the keys of where the record's part of the video starts, where it ends and how long it lasts, if it has any.
    Clip { sampling: Sampling, stretch: [Option<Key>; 3] },
    /// The frame at the record's time. With offsets, the frame of each row that is so many rows away.
    AtTime { key: Key, tolerance: Option<f64>, offsets: Vec<i64> },
}

pub(crate) struct VideoOutput<T> {
    reader: VideoReader,
    transform: Transform<T>,
    choice: Choice,
    pub marks_padding: bool,
    pub finds_all_damage: bool,
}

/// The number of seconds under a key, or None if the value is missing.
fn seconds(record: Record<'_>, key: &Key) -> Result<Option<f64>, BoxError> {
    let value = record.json(key)?;
    let number = match value.as_str().map(str::trim) {
        Some(text) if is_missing(text.as_bytes()) => return Ok(None),
        Some(text) => text.parse().ok(),
        None if value.is_null() => return Ok(None),
        None => value.as_f64(),
    };
    Ok(Some(
        number
            .filter(|own: &f64| own.is_finite())
            .ok_or_else(|| format!("{:?} is {value}, not a number of seconds", key.name))?,
    ))
}

impl<T: PixelElement> VideoOutput<T> {
    /// It fails without FFmpeg, which no error policy may take for bad samples.
    pub fn new(
        key: Key,
        transform: Transform<T>,
        choice: Choice,
        shorter_side: Option<usize>,
    ) -> Result<Self> {
        Library::get()?;
        let reader = VideoReader::new(key, transform.recipe.decoding.max_pixels, shorter_side);
        Ok(Self { reader, transform, choice, marks_padding: true, finds_all_damage: false })
    }

    /// The length of the axis of time, if there is one.
    fn frames(&self) -> Option<usize> {
        match &self.choice {
            Choice::Clip { sampling, .. } => Some(sampling.frames),
            Choice::AtTime { offsets, .. } => Some(offsets.len()).filter(|&count| count > 0),
        }
    }

    /// Each of `steps` is a position on the axis of time, and the frame for it. All get the draws of `rng`.
    fn draw(
        &self,
        video: &Video<'_>,
        steps: &[(usize, usize)],
        out: &mut [T],
        rng: &Rng,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        let shape = self.transform.shape()?;
        let len = shape.iter().product::<usize>();
        video.for_each(steps.iter().map(|own| own.1).collect(), &mut |number, frame, arena| {
            let mut starts = steps.iter().filter(|own| own.1 == number).map(|own| own.0 * len);
            let Some(first) = starts.next() else { return Ok(()) };
            let view = ArrayViewMut3::from_shape(shape, &mut out[first..first + len])?;
            self.transform.run(
                Input::Rows(frame),
                view,
                &mut Context::new(arena, rng.clone(), cx.epoch, cx.clock),
            )?;
            starts.for_each(|start| out.copy_within(first..first + len, start));
            Ok(())
        })
    }

    fn write_clip(
        &self,
        sampling: &Sampling,
        [start, end, duration]: &[Option<Key>; 3],
        record: Record<'_>,
        (out, is_pad): (&mut [T], &mut [u8]),
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        let video = self.reader.open(record, cx)?;
        let (index, time) = (video.index(), |key: &Option<Key>| {
            key.as_ref().map_or(Ok(None), |key| seconds(record, key))
        });
        let (start, end, duration) = (time(start)?, time(end)?, time(duration)?);
        let stretch = sampling::stretch(
            index,
            start,
            end.or(start.zip(duration).map(|(start, duration)| start + duration)),
        )?;
        if self.finds_all_damage {
            video.decode(&Vec::from_iter(stretch.clone()), &mut |_, _, _| Ok(()))?;
        }
        let chosen = sampling.choose(
            &index.frames[stretch.clone()],
            index.interval(),
            &mut cx.rng.derived(DRAW_OF_START),
        )?;
        let frame =
            |step: usize| chosen.get(step).map_or(stretch.end - 1, |own| stretch.start + own);
        is_pad
            .iter_mut()
            .enumerate()
            .for_each(|(step, flag)| *flag = (step >= chosen.len()).into());
        self.draw(
            &video,
            &Vec::from_iter((0..sampling.frames).map(|step| (step, frame(step)))),
            out,
            &cx.rng,
            cx,
        )
    }

    fn write_at_times(
        &self,
        (key, tolerance, offsets): (&Key, Option<f64>, &[i64]),
        record: Record<'_>,
        (out, is_pad): (&mut [T], &mut [u8]),
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let frame_of = |video: &Video<'_>, record: Record<'_>| {
            let time =
                seconds(record, key)?.ok_or_else(|| format!("{:?} is missing (null)", key.name))?;
            sampling::nearest(video.index(), time, tolerance)
        };
        let (rng, mut steps) = (cx.rng.clone(), Vec::new());
        let own = self.naming_file(record, self.reader.open(record, cx))?;
        if offsets.is_empty() {
            steps.push((0, self.naming_file(record, frame_of(&own, record))?));
        }
        for (step, &offset) in offsets.iter().enumerate() {
            let is_past = record.values.read_neighbour(offset, cx, &mut |other, cx| {
                let mut write = || {
                    if own.is(&other.get(&self.reader.key)?) {
                        steps.push((step, frame_of(&own, other)?));
                        return Ok(());
                    }
                    let video = self.reader.open(other, cx)?;
                    self.draw(&video, &[(step, frame_of(&video, other)?)], out, &rng, cx)
                };
                self.naming_file(other, write())
            })?;
            is_pad.get_mut(step).into_iter().for_each(|flag| *flag = is_past.into());
        }
        self.naming_file(record, self.draw(&own, &steps, out, &rng, cx))
    }

    /// Adds the video's path to an error, which would otherwise name only the row.
    fn naming_file<R>(
        &self,
        record: Record<'_>,
        outcome: Result<R, BoxError>,
    ) -> Result<R, BoxError> {
        outcome.map_err(|cause| match record.get(&self.reader.key) {
            Ok(Value::File(files, number)) => Error::at(files.describe(number), cause).into(),
            _ => cause,
        })
    }
}

impl<T: PixelElement> Output for VideoOutput<T> {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        require!(self.reader.shorter_side != Some(0), "cannot shrink frames to a side of 0");
        match &self.choice {
            Choice::Clip { sampling, .. } => sampling.check()?,
            Choice::AtTime { tolerance, .. } => {
                require!(tolerance.is_none_or(|own| own >= 0.0), "the tolerance must be 0 or more");
            }
        }
        let video = FieldSpec::new(
            "video",
            T::DTYPE,
            &[self.frames().as_slice(), &self.transform.shape()?].concat(),
        );
        let marks = self.frames().filter(|_| self.marks_padding).map(|_| pad_field(&video));
        Ok([video].into_iter().chain(marks).collect())
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let out = next_field(row)?.into_slice()?;
        let is_pad = if self.marks_padding && self.frames().is_some() {
            next_field(row)?.into_bytes()
        } else {
            &mut []
        };
        match &self.choice {
            Choice::Clip { sampling, stretch } => {
                self.write_clip(sampling, stretch, record, (out, is_pad), cx)
            }
            Choice::AtTime { key, tolerance, offsets } => {
                self.write_at_times((key, *tolerance, offsets), record, (out, is_pad), cx)
            }
        }
    }

    fn keeps(&self) -> Keeps {
        Keeps::DecodedFiles
    }

    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        self.reader.describe(records, info);
    }

    fn attach(&mut self, records: &dyn Records, cache: Option<&CacheRoom>) -> Result<()> {
        self.reader.attach(records, cache);
        Ok(())
    }

    fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        self.reader.fetch_ahead(record)
    }
}
