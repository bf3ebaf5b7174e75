//! The outputs that decode nothing.

use serde::Deserialize;

use super::all_of;
use crate::open::LabelType;
use crate::open::spec::{NumbersShape, NumbersSpec};
use crate::{Content, DType};

/// A class, several classes, or a number to predict.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Label(pub(super) LabelRequest);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::open) struct LabelRequest {
    pub name: Option<String>,
    pub keys: Vec<String>,
    pub classes: Vec<String>,
    pub label_type: Option<LabelType>,
}

impl Label {
    /// The label under this key. A validation split is numbered as the training split beside it.
    pub fn new(key: impl Into<String>) -> Self {
        Self(LabelRequest { keys: vec![key.into()], ..LabelRequest::default() })
    }

    setters! { spec:
        /// The names of the classes, by label. The default is all that occur, in byte order.
        fn classes(names: impl IntoIterator<Item = impl Into<String>>) { spec.classes = all_of(names); }
        /// What the label is, if not what its values suggest.
        fn label_type(kind: LabelType) { spec.label_type = Some(kind); }
    }
}

/// Numbers, as `f32` by default.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Numbers(pub(super) NumbersSpec);

/// Ids of categories, as `i64` by default.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Ids(pub(super) NumbersSpec);

macro_rules! settings_of_numbers {
    () => {
        /// The values under these keys, side by side.
        pub fn of(keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
            Self(NumbersSpec {
                keys: all_of(keys),
                shape: Some(NumbersShape::Vector),
                ..NumbersSpec::default()
            })
        }

        setters! { spec:
            /// The element type.
            fn dtype(dtype: DType) { spec.dtype = Some(dtype); }
            /// Gives this for a null or a NaN, and an empty list for a null one. Otherwise a null is a bad sample.
            fn fill_null(value: f64) { spec.fill_null = Some(value); }
            /// Gives the rows that far from the sample's own, as a new first axis, and `NAME_is_pad`.
            fn offsets(offsets: impl IntoIterator<Item = i64>) { spec.offsets = offsets.into_iter().collect(); }
            /// Keeps only the last so many values of a ragged list.
            fn last(values: usize) { spec.last = Some(values); }
            /// Pads a ragged list with this; by default 0 for numbers and −1 for ids.
            fn pad_value(value: i64) { spec.pad_value = Some(value); }
            /// Puts that padding first.
            fn pad_left(left: bool) { spec.pad_left = left; }
        }
    };
}

impl Numbers {
    /// The number under this key, or its list, which must have one length unless it is [ragged](Self::ragged).
    pub fn new(key: impl Into<String>) -> Self {
        Self(NumbersSpec { keys: vec![key.into()], ..NumbersSpec::default() })
    }

    settings_of_numbers!();
    setters! { spec:
        /// Lets the lists differ in length.
        fn ragged() { spec.shape = Some(NumbersShape::List); }
        /// Gives ln(1 + x), which suits counts and prices.
        fn log1p() { spec.log1p = true; }
        /// Then subtracts a mean and divides by a deviation: one of each for all keys, or for each key.
        fn standardize(mean: &[f64], deviation: &[f64]) { (spec.mean, spec.std) = (mean.into(), deviation.into()); }
    }
}

impl Ids {
    /// The id under this key, or its list, which may have any length.
    pub fn new(key: impl Into<String>) -> Self {
        Self(NumbersSpec { keys: vec![key.into()], ..NumbersSpec::default() })
    }

    settings_of_numbers!();
    setters! { spec:
        /// Hashes each word or whole number to an id below this.
        fn hashed(count: u64) { spec.hash_ids = Some(count); }
        /// Gives each its place in this list. Any other gets the list's length.
        fn vocabulary(words: impl IntoIterator<Item = impl Into<String>>) { spec.vocabulary = Some(all_of(words)); }
    }
}

/// A value as it is stored: an array for numbers, and otherwise [strings](crate::FieldView::strings).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Value(pub(super) ValueRequest);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::open) struct ValueRequest {
    pub name: Option<String>,
    pub key: Option<String>,
    pub content: Option<Content>,
    pub offsets: Vec<i64>,
}

impl Value {
    /// The value under this key. `__key__` is the sample's path, its key in a shard, or its file and its row.
    pub fn new(key: impl Into<String>) -> Self {
        Self(ValueRequest { key: Some(key.into()), ..ValueRequest::default() })
    }

    setters! { spec:
        /// Gives the rows that far from the sample's own, as a new first axis, and `NAME_is_pad`.
        fn offsets(offsets: impl IntoIterator<Item = i64>) { spec.offsets = offsets.into_iter().collect(); }
        /// What it is, if not what the first records suggest.
        fn content(content: Content) { spec.content = Some(content); }
    }
}
