//! A field described at run time.

use std::fmt;

use super::{DType, Padding};

/// A field's name, element type and sample shape, as values.
///
/// A [`Field`](super::Field) or a [`Ragged`](super::Ragged) converts into one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldSpec {
    name: String,
    dtype: DType,
    shape: Vec<usize>,
    pub(crate) ragged: Option<RaggedRules>,
}

/// How a ragged field is padded and cut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RaggedRules {
    pub padding: Padding,
    /// The bytes of the padding element, at the front.
    pub pad_value: [u8; 8],
    pub truncate: bool,
}

impl FieldSpec {
    /// A field in which every sample has the given shape.
    pub fn new(name: impl Into<String>, dtype: DType, shape: &[usize]) -> Self {
        Self { name: name.into(), dtype, shape: shape.to_vec(), ragged: None }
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

    /// The bytes of the element that pads a ragged field, in the machine's order.
    pub fn pad_value(&self) -> Option<&[u8]> {
        self.ragged.as_ref().map(|rules| &rules.pad_value[..self.dtype.size()])
    }

    pub(crate) fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.name);
    }

    /// The length of a sample's first axis; a scalar counts as one item.
    pub(crate) fn max_items(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The elements in one step along the first axis.
    pub(crate) fn item_elements(&self) -> usize {
        self.shape.iter().skip(1).product()
    }
}

impl fmt::Display for FieldSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ragged = if self.is_ragged() { "up to " } else { "" };
        write!(f, "{}: {} {ragged}{:?}", self.name, self.dtype, self.shape)
    }
}

pub(crate) fn describe_fields(fields: &[FieldSpec]) -> String {
    fields.iter().map(FieldSpec::to_string).collect::<Vec<_>>().join(", ")
}
