//! Turns the bytes of a picture or a sound file, which a stream has read, into the front of a row.

use super::painter::Painter;
use super::sound;
use crate::audio::Stretch;
use crate::error::require;
use crate::label::LabelRule;
use crate::open::Access;
use crate::open::job::Job;
use crate::storage::Medium;
use crate::{BoxError, Context, Error, FieldMut, FieldSpec, FieldsMut, Result, SourceInfo, audio};

#[derive(Clone)]
pub(super) enum Decoder {
    Pictures(Painter),
    Audio(audio::Transform),
}

impl Decoder {
    pub fn new(job: &mut Job<'_>) -> Result<Self> {
        let options = job.options;
        require!(
            options.cache.is_none() && options.cache_side.is_none(),
            "--cache and --cache-side need a folder of {}s, or a list of them, not a stream",
            job.medium.noun()
        );
        if job.medium == Medium::Pictures {
            return Painter::for_stream(job).map(Self::Pictures);
        }
        require!(
            options.access != Access::Dataset || !options.changes_sound_at_random(),
            "this source would be loaded whole, and every epoch would get the same random changes; stream it with --elastic"
        );
        Ok(Self::Audio(sound::transform(job)))
    }

    /// Its own fields, and then any `label`.
    pub fn fields(&self, rule: Option<&LabelRule>) -> Result<Vec<FieldSpec>> {
        let own = match self {
            Self::Pictures(painter) => vec![painter.field()?],
            Self::Audio(transform) => transform.fields()?.into(),
        };
        Ok(own.into_iter().chain(rule.map(LabelRule::field)).collect())
    }

    /// `probe` gives the scratch memory of an ordinary picture.
    pub fn description(&self, probe: &dyn Fn() -> u64) -> impl FnOnce(&mut SourceInfo) + use<> {
        let mut own = SourceInfo::default();
        match self {
            Self::Pictures(_) => own.scratch_bytes = probe(),
            Self::Audio(transform) => transform.describe_to(&mut own),
        }
        move |info| {
            info.scratch_bytes = own.scratch_bytes;
            info.items_per_second = own.items_per_second;
        }
    }

    /// Writes its own fields. `stretch` is the part of a sound file that is wanted.
    pub fn write(
        &self,
        file: &[u8],
        stretch: Stretch,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        match self {
            Self::Pictures(painter) => painter.paint(file, next_field(row)?, cx),
            Self::Audio(transform) => transform.apply_or_measure(file, stretch, row, cx),
        }
    }
}

pub(super) fn next_field<'a>(row: &mut FieldsMut<'a>) -> Result<FieldMut<'a>> {
    row.next().ok_or_else(|| Error::config("the row lacks a field"))
}
