//! A column that is asked for, and how its values become numbers.

use std::ops::Range;

use super::Vocabulary;
use crate::record::number::Number;

/// A column by name, and how its values become numbers. A plain name converts into one.
///
/// A null is bad data unless it is filled, and so is a value that does not fit the field's type.
/// In a CSV file, an empty field is null, and among numbers so are `NA` and the like.
#[derive(Clone, Debug)]
#[must_use]
pub struct Column {
    pub(super) name: String,
    pub(super) fill: Option<Number>,
    pub(super) ids: Option<Ids>,
    pub(super) width: Option<usize>,
    /// For lists of lists, that of the first row.
    pub(super) shape: Option<u64>,
    pub(super) fills_nan: bool,
    pub(super) takes_log: bool,
    /// The mean and the deviation.
    pub(super) standard: Option<(f64, f64)>,
    pub(super) last: Option<usize>,
    /// Whether each row is read as a text of JSON, which has the lists and structs around the values.
    pub(super) as_json: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Ids {
    Hashed(u64),
    Listed(Vocabulary),
    /// A word that is not listed is bad data.
    Classes(Vocabulary),
}

impl Column {
    /// The column with this name, or else the only one that differs just in letter case.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            fill: None,
            ids: None,
            width: None,
            shape: None,
            fills_nan: false,
            takes_log: false,
            standard: None,
            last: None,
            as_json: false,
        }
    }

    /// Gives this integer or float for a null.
    pub fn fill_null(self, value: impl Into<Number>) -> Self {
        Self { fill: Some(value.into()), ..self }
    }

    /// Takes a stored NaN for a null, as a written one in a CSV file always is.
    pub fn nan_as_null(self) -> Self {
        Self { fills_nan: true, ..self }
    }

    /// Turns each string or integer into an id below `buckets`: the XXH3 hash of its text, modulo.
    pub fn hashed(self, buckets: u64) -> Self {
        Self { ids: Some(Ids::Hashed(buckets)), ..self }
    }

    /// Turns each string or integer into its id in a vocabulary.
    pub fn vocabulary(self, vocabulary: &Vocabulary) -> Self {
        Self { ids: Some(Ids::Listed(vocabulary.clone())), ..self }
    }

    pub(crate) fn classes(self, names: &[String]) -> Self {
        Self { ids: Some(Ids::Classes(Vocabulary::new(names))), ..self }
    }

    /// The length of every list in the column. The default is that of the first.
    pub fn width(self, values: usize) -> Self {
        Self { width: Some(values), ..self }
    }

    /// Gives ln(1 + x), which suits counts and prices. A fill value counts as an x.
    pub fn log1p(self) -> Self {
        Self { takes_log: true, ..self }
    }

    /// Subtracts a mean and divides by a deviation, after any [`log1p`](Self::log1p). A deviation of 0
    /// counts as 1. [`Table::statistics`](super::Table::statistics) finds both.
    pub fn standardize(self, mean: f64, deviation: f64) -> Self {
        Self { standard: Some((mean, if deviation == 0.0 { 1.0 } else { deviation })), ..self }
    }

    /// Takes only the last so many values of each list: the latest of a history, say. In a
    /// [`vector`](super::vector), a shorter list is filled at its front as nulls are.
    pub fn last(self, values: usize) -> Self {
        Self { last: Some(values), width: Some(values), ..self }
    }

    pub(super) fn is_rescaled(&self) -> bool {
        self.takes_log || self.standard.is_some()
    }

    #[inline]
    pub(super) fn rescale(&self, number: Number) -> Result<Number, String> {
        number.rescaled(self.takes_log, self.standard)
    }

    /// The slots of a list that are taken.
    #[inline]
    pub(super) fn taken(&self, slots: Range<usize>) -> Range<usize> {
        self.last.map_or(slots.start, |last| slots.start.max(slots.end.saturating_sub(last)))
            ..slots.end
    }
}

impl<S: AsRef<str> + ?Sized> From<&S> for Column {
    fn from(name: &S) -> Self {
        Self::new(name.as_ref())
    }
}

impl From<String> for Column {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}
