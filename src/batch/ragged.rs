//! A field whose samples differ in length.

use std::marker::PhantomData;

use ndarray::{ArrayView, ArrayViewMut, Dimension, IntoDimension};

use super::buffer::{BufferView, Region};
use super::field::MATCHES;
use super::layout::Sealed;
use super::spec::RaggedRules;
use super::{Element, FieldSpec, Layout, Padding, RaggedRow, RawField, TypedLayout};

/// A named field whose samples differ along their first axis: tokens, audio frames, boxes.
///
/// A batch of it is one contiguous, padded array, together with each sample's length.
///
/// ```
/// use batchwell::{Loader, Ragged, from_fn};
///
/// let tokens = Ragged::<i64, _>::new("tokens", [512]).pad_value(-1);
/// let counting = from_fn(3, tokens, |index, mut tokens, _| {
///     Ok(tokens.extend_from_slice(&[7, 8, 9][..=index])?)
/// });
/// let batch = Loader::builder(counting).build()?.batch_of(&[0, 1])?;
/// assert_eq!(batch.views().values, batchwell::ndarray::array![[7, -1], [7, 8]]);
/// assert_eq!(batch.views().lengths, [1, 2]);
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ragged<T, D> {
    spec: FieldSpec,
    types: PhantomData<fn() -> (T, D)>,
}

impl<T, D> Ragged<T, D> {
    /// Declares a field by its largest sample: `[512]` for tokens, `[100, 4]` for boxes.
    ///
    /// It is padded with zeros to the longest sample, and a longer sample is bad data.
    pub fn new(name: impl Into<String>, max_shape: impl IntoDimension<Dim = D>) -> Self
    where
        T: Element,
        D: Dimension,
    {
        let mut spec = FieldSpec::new(name, T::DTYPE, max_shape.into_dimension().slice());
        spec.ragged = Some(RaggedRules::default());
        Self { spec, types: PhantomData }
    }

    /// The caller has made sure that the types match.
    #[cfg(any(feature = "csv", feature = "parquet"))]
    pub(crate) fn from_spec(spec: FieldSpec) -> Self {
        Self { spec, types: PhantomData }
    }
}

impl<T: Element, D: Dimension> Ragged<T, D> {
    /// Pads with `value`.
    pub fn pad_value(mut self, value: T) -> Self {
        self.rules().pad_value[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self
    }

    /// Chooses how wide batches are.
    pub fn padding(mut self, padding: Padding) -> Self {
        self.rules().padding = padding;
        self
    }

    /// Puts the padding before each sample, as a prompt needs it for generation.
    pub fn pad_left(mut self, left: bool) -> Self {
        self.rules().pads_left = left;
        self
    }

    /// Cuts a sample that is too long, where the default is to refuse it.
    pub fn truncate(mut self, truncate: bool) -> Self {
        self.rules().truncate = truncate;
        self
    }

    /// Gives each row room for only so many items, if any are given. A batch with a longer row then gets
    /// a larger buffer, and the row is filled again.
    #[cfg(any(feature = "audio", feature = "image", feature = "text"))]
    pub(crate) fn growing_from(mut self, items: Option<usize>) -> Self {
        self.rules().first_room = items;
        self
    }

    fn rules(&mut self) -> &mut RaggedRules {
        self.spec.ragged.get_or_insert_default()
    }
}

impl<T, D> From<Ragged<T, D>> for FieldSpec {
    fn from(field: Ragged<T, D>) -> Self {
        field.spec
    }
}

/// A batch of a ragged field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RaggedView<'a, V> {
    /// The padded array: rows first, then the ragged axis.
    pub values: V,
    /// Each row's length before padding.
    pub lengths: &'a [u32],
}

impl<T: Element, D: Dimension + 'static> Sealed for Ragged<T, D> {}
impl<T: Element, D: Dimension + 'static> TypedLayout for Ragged<T, D> {}
impl<T: Element, D: Dimension + 'static> Layout for Ragged<T, D> {
    type Row<'a> = RaggedRow<'a, T>;
    type Views<'a> = RaggedView<'a, ArrayView<'a, T, D::Larger>>;
    type ViewsMut<'a> = RaggedView<'a, ArrayViewMut<'a, T, D::Larger>>;

    fn reborrow<'s>(row: &'s mut Self::Row<'_>) -> Self::Row<'s> {
        RaggedRow { spec: row.spec, room: row.room, items: row.items, lost_items: row.lost_items }
    }

    fn for_each_field(row: Self::Row<'_>, visit: &mut impl FnMut(RawField<'_>)) {
        let room = bytemuck::cast_slice_mut(row.room);
        visit(RawField::Ragged(RaggedRow {
            spec: row.spec,
            room,
            items: row.items,
            lost_items: row.lost_items,
        }));
    }

    fn push_specs(&self, specs: &mut Vec<FieldSpec>) {
        specs.push(self.spec.clone());
    }

    fn take_row<'a>(region: &mut Region<'a>) -> Self::Row<'a> {
        RaggedRow::new(region.take_field().expect(MATCHES))
    }

    fn take_views<'a>(fields: &mut BufferView<'a>) -> Self::Views<'a> {
        let field = fields.take_field().expect(MATCHES);
        RaggedView { values: field.array().expect(MATCHES), lengths: field.lengths }
    }

    fn take_views_mut<'a>(region: &mut Region<'a>) -> Self::ViewsMut<'a> {
        let mut field = region.take_field().expect(MATCHES);
        let lengths = std::mem::take(&mut field.lengths);
        RaggedView { values: field.into_array().expect(MATCHES), lengths }
    }
}
