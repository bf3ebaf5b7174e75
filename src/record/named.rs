//! An output whose field the user has named, and which is one of several.

use super::series::PAD_ENDING;
use super::{CacheRoom, Keeps, Output, Record, Records};
use crate::context::Length;
use crate::source::forward;
use crate::{Ahead, BoxError, Context, Error, FieldSpec, FieldsMut, Result, SourceInfo};

/// What sets an output apart from the others of its source: its name, its generator, and whether it
/// is measured.
#[derive(Clone)]
pub(crate) struct Role {
    pub name: String,
    pub draws: Draws,
    /// Whether buckets go by it. The others are passed over while samples are measured.
    pub is_measured: bool,
}

impl Role {
    pub fn in_field(&self, cause: impl Into<BoxError>) -> Error {
        Error::at(format_args!("the field {:?}", self.name), cause)
    }
}

/// Which generator an output has. No other field changes what it draws.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Draws {
    /// The sample's own.
    Own,
    /// A copy of that, for outputs that must all draw the same.
    CopyOfOwn,
    /// One that is derived from this hash of a name.
    Derived(u64),
}

pub(crate) struct Named<O: ?Sized> {
    role: Role,
    field_count: usize,
    pub inner: Box<O>,
}

impl<O: Output + ?Sized> Named<O> {
    pub fn new(role: Role, inner: Box<O>) -> Result<Self> {
        let fields = inner.fields().map_err(|cause| role.in_field(cause))?;
        Ok(Self { role, field_count: fields.len(), inner })
    }

    pub fn in_field(&self, cause: BoxError) -> BoxError {
        self.role.in_field(cause).into()
    }

    /// Runs `write` with this field's generator.
    #[inline]
    pub fn drawing<'c>(
        &self,
        cx: &mut Context<'c>,
        write: impl FnOnce(&O, &mut Context<'c>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let other = match self.role.draws {
            Draws::Own => None,
            Draws::CopyOfOwn => Some(cx.first_rng.clone()),
            Draws::Derived(part) => Some(cx.first_rng.derived(part)),
        };
        let own = other.map(|other| std::mem::replace(&mut cx.rng, other));
        let written = write(&self.inner, cx);
        own.into_iter().for_each(|own| cx.rng = own);
        written.map_err(|cause| self.in_field(cause))
    }
}

/// `chosen_input_ids` has the prefix `chosen_`, and `query` has `query_`.
pub(crate) fn prefix_of(name: &str, usual: &str) -> String {
    match name.strip_suffix(usual) {
        // `input_features` is a whole name.
        Some(front) if front.is_empty() || (front.ends_with('_') && usual != "features") => {
            front.to_owned()
        }
        _ => format!("{name}_"),
    }
}

impl<O: Output + ?Sized> Output for Named<O> {
    forward! {
        to self.inner;
        fn keeps(&self) -> Keeps;
        fn has_kept(&self, indices: &[usize]) -> bool;
        fn write_kept(&self, indices: &[usize], rows: &mut FieldsMut<'_>) -> Result<(), BoxError>;
        fn fetch_ahead(&self, record: Record<'_>) -> Ahead;
        fn part_of_file(&self, record: Record<'_>) -> Option<String>;
    }

    fn fields(&self) -> Result<Vec<FieldSpec>> {
        let mut fields = self.inner.fields()?;
        let prefix = prefix_of(&self.role.name, fields[0].name());
        for companion in &mut fields[1..] {
            companion.rename(&match companion.name().ends_with(PAD_ENDING) {
                true => format!("{}{PAD_ENDING}", self.role.name),
                false => format!("{prefix}{}", companion.name()),
            });
        }
        fields[0].rename(&self.role.name);
        fields[0].is_measured = self.role.is_measured;
        Ok(fields)
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        if cx.length != Length::NotAskedFor && !self.role.is_measured {
            row.0.take(self.field_count);
            return Ok(());
        }
        self.drawing(cx, |inner, cx| inner.write(record, row, cx))
    }

    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        let (others, rate) = (std::mem::take(&mut info.meaning), info.items_per_second);
        self.inner.describe(records, info);
        let own = std::mem::replace(&mut info.meaning, others);
        info.meaning.add_field(&self.role.name, own);
        info.items_per_second = rate.or(info.items_per_second);
    }

    fn check(&self, record: Record<'_>) -> Result<(), BoxError> {
        self.inner.check(record).map_err(|cause| self.in_field(cause))
    }

    fn attach(&mut self, records: &dyn Records, cache: Option<&CacheRoom>) -> Result<()> {
        self.inner.attach(records, cache)
    }
}
