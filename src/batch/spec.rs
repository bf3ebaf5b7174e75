//! A field described at run time.

use std::fmt;

use super::{Content, DType};
use crate::error::require;
use crate::{Error, Result};

/// A field's name, element type and sample shape, as values.
///
/// A [`Field`](super::Field) or a [`Ragged`](super::Ragged) converts into one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldSpec {
    name: String,
    dtype: DType,
    shape: Vec<usize>,
    pub(crate) ragged: Option<RaggedRules>,
    pub(crate) varying: Option<Varying>,
    pub(crate) content: Content,
    /// Whether buckets go by this field's length. With several they take the longest, and with none the first
    /// ragged field.
    pub(crate) is_measured: bool,
}

/// How a ragged field is padded and cut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RaggedRules {
    pub padding: Padding,
    /// The bytes of the padding element, at the front.
    pub pad_value: [u8; 8],
    pub truncate: bool,
    pub pads_left: bool,
    /// Set if the field grows: the items that a row has room for, until a longer one comes. Otherwise every
    /// row has room for the maximum.
    pub first_room: Option<usize>,
}

/// How a field is padded whose samples differ in height and width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Varying {
    /// The width's axis is the next.
    pub height_axis: usize,
    pub multiple: usize,
    /// The distance to the later field that holds each row's height and width. Without one, all rows of a
    /// batch state the same size.
    pub to_sizes: Option<usize>,
    /// The bytes of the padding element, at the front.
    pub pad_value: [u8; 8],
}

impl Varying {
    pub fn full_plane(&self, spec: &FieldSpec) -> [usize; 2] {
        [spec.shape()[self.height_axis], spec.shape()[self.height_axis + 1]]
    }
}

impl FieldSpec {
    /// A field in which every sample has the given shape.
    pub fn new(name: impl Into<String>, dtype: DType, shape: &[usize]) -> Self {
        Self {
            name: name.into(),
            dtype,
            shape: shape.to_vec(),
            ragged: None,
            varying: None,
            content: Content::Numbers,
            is_measured: false,
        }
    }

    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape of one sample. In a ragged field, the first axis is the maximum length.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether samples differ in length.
    pub fn is_ragged(&self) -> bool {
        self.ragged.is_some()
    }

    /// Whether a ragged field's padding comes before each sample, and not after it.
    pub fn pads_left(&self) -> bool {
        self.ragged.is_some_and(|rules| rules.pads_left)
    }

    /// What its elements stand for.
    pub fn content(&self) -> Content {
        self.content
    }

    /// Whether samples are lists of numbers that differ in length. Strings are not counted or measured.
    pub(crate) fn is_sequence(&self) -> bool {
        self.is_ragged() && !self.content.is_string()
    }

    /// Whether samples differ in height and width. The shape then has the largest, and a batch is only
    /// as large as its samples need.
    pub fn varies_in_size(&self) -> bool {
        self.varying.is_some()
    }

    /// The bytes of the element that pads a field of either sort, in the machine's order.
    pub fn pad_value(&self) -> Option<&[u8]> {
        let of_ragged = self.ragged.as_ref().map(|rules| &rules.pad_value);
        let bytes = of_ragged.or(self.varying.as_ref().map(|rules| &rules.pad_value))?;
        Some(&bytes[..self.dtype.size()])
    }

    #[cfg(feature = "image")]
    pub(crate) fn vary<T: super::Element>(
        &mut self,
        height_axis: usize,
        multiple: usize,
        to_sizes: Option<usize>,
        pad: T,
    ) {
        let mut pad_value = [0; 8];
        pad_value[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&pad));
        self.varying =
            Some(Varying { height_axis, multiple: multiple.max(1), to_sizes, pad_value });
    }

    /// The axes of a sample in a batch that has this many items, and this height and width if it varies.
    pub(super) fn axes(
        &self,
        items: usize,
        plane: Option<[usize; 2]>,
    ) -> impl Iterator<Item = usize> {
        let varying = self.varying.map(|rules| rules.height_axis).zip(plane);
        self.shape.iter().enumerate().map(move |(axis, &full)| match varying {
            Some((height_axis, [height, _])) if axis == height_axis => height,
            Some((height_axis, [_, width])) if axis == height_axis + 1 => width,
            _ if axis == 0 => items,
            _ => full,
        })
    }

    /// For a field with one axis.
    #[cfg(feature = "open")]
    pub(crate) fn set_width(&mut self, elements: usize) {
        self.shape = vec![elements];
    }

    pub(crate) fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.name);
    }

    /// The length of a sample's first axis; a scalar counts as one item.
    pub(crate) fn max_items(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// Whether a batch's room for it grows with its samples.
    pub(crate) fn grows(&self) -> bool {
        self.ragged.is_some_and(|rules| rules.first_room.is_some())
    }

    /// The items that a row has room for in a new buffer.
    pub(super) fn first_room(&self) -> usize {
        let first = self.ragged.and_then(|rules| rules.first_room);
        first.map_or(self.max_items(), |items| self.room_for(items))
    }

    /// A room that holds so many items, and their padding.
    pub(super) fn room_for(&self, items: usize) -> usize {
        let padded = match self.ragged.map(|rules| rules.padding) {
            Some(Padding::Multiple(step)) => items.checked_next_multiple_of(step),
            _ => Some(items),
        };
        padded.unwrap_or(usize::MAX).min(self.max_items())
    }

    /// The same field, in which what does not fit the first room is cut.
    pub(crate) fn cut_to_first_room(mut self) -> Self {
        if let Some(rules) = &mut self.ragged
            && let Some(room) = rules.first_room.take()
        {
            (rules.truncate, self.shape[0]) = (true, room);
        }
        self
    }

    /// The elements in one step along the first axis.
    pub(crate) fn item_elements(&self) -> usize {
        self.shape.iter().skip(1).product()
    }
}

impl fmt::Display for FieldSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.content.is_string() {
            return write!(f, "{}: {}", self.name, self.content);
        }
        let ragged = if self.is_ragged() || self.varies_in_size() { "up to " } else { "" };
        write!(f, "{}: {} {ragged}{:?}", self.name, self.dtype, self.shape)
    }
}

pub(crate) fn describe_fields(fields: &[FieldSpec]) -> String {
    fields.iter().map(FieldSpec::to_string).collect::<Vec<_>>().join(", ")
}

pub(crate) fn same_fields(
    mut parts: impl Iterator<Item = Vec<FieldSpec>>,
) -> Result<Vec<FieldSpec>> {
    let first = parts.next().ok_or_else(|| Error::config("there is nothing to join or mix"))?;
    for (number, fields) in (1..).zip(parts) {
        require!(
            fields == first,
            "part {number} has the fields ({}), but part 0 has ({}); their padding must match too",
            describe_fields(&fields),
            describe_fields(&first)
        );
    }
    Ok(first)
}

/// How wide a batch of a ragged field is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding {
    /// As wide as its longest sample.
    #[default]
    Longest,
    /// That, rounded up to a multiple, but no wider than the maximum.
    Multiple(usize),
    /// Always the field's maximum.
    Maximum,
}
