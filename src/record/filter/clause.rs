//! One condition, and how it judges a stored value.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use serde_json::Value;
use twox_hash::XxHash3_64;

use crate::record::without_point_zero;

// Splits depend on this, so it may never change. It keeps them apart from the ids of a hashed column.
const HASH_SEED: u64 = 8;

/// A value of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stored<'a> {
    Null,
    Int(i128),
    Float(f64),
    Text(&'a [u8]),
}

impl<'a> Stored<'a> {
    /// The number that a text spells.
    pub fn spelt(text: &str) -> Option<Stored<'static>> {
        let truth = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
        let int = text.parse().ok().or(truth.map(|bit| bit as i128));
        int.map(Stored::Int).or_else(|| {
            text.parse().ok().filter(|value: &f64| value.is_finite()).map(Stored::Float)
        })
    }

    fn as_float(self) -> Option<f64> {
        match self {
            Self::Int(value) => {
                Some(i64::try_from(value).map_or_else(|_| value as f64, |small| small as f64))
            }
            Self::Float(value) => Some(value),
            Self::Null | Self::Text(_) => None,
        }
    }

    /// The value as text. A whole number gives the same text whether it is stored as an integer or
    /// as a float.
    fn as_text(self) -> Cow<'a, [u8]> {
        match self {
            Self::Null => Cow::default(),
            Self::Int(value) => value.to_string().into_bytes().into(),
            Self::Float(value) => value.to_string().into_bytes().into(),
            Self::Text(text) => text.into(),
        }
    }

    fn as_number(self) -> Option<Stored<'static>> {
        match self {
            Self::Null => None,
            Self::Int(value) => Some(Stored::Int(value)),
            Self::Float(value) => Some(Stored::Float(value)),
            Self::Text(text) => Self::spelt(std::str::from_utf8(text).ok()?.trim()),
        }
    }

    #[inline]
    fn compare_numbers(self, other: Stored<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(left), Stored::Int(right)) => Some(left.cmp(&right)),
            _ => self.as_float()?.partial_cmp(&other.as_float()?),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Operator {
    /// Values that have no order, such as NaN, are only unequal.
    #[inline]
    fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::Unequal => order.is_none_or(Ordering::is_ne),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::AtMost => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::AtLeast => order.is_some_and(Ordering::is_ge),
        }
    }

    pub fn is_ordering(self) -> bool {
        !matches!(self, Self::Equal | Self::Unequal)
    }
}

/// The point from 0 to 1 at which the hashes of a key are divided into two sides.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub bound: f64,
    pub seed: u64,
    /// Whether the bound is a share of what earlier conditions on the same hash have left.
    pub is_of_the_rest: bool,
}

#[derive(Clone)]
pub(super) enum Test {
    /// With a value as it was written, and the number that it spells.
    Compare(Operator, String, Option<Stored<'static>>),
    IsNull(bool),
    Hash(Operator, Share),
    Text(Arc<dyn Fn(&str) -> bool + Send + Sync>),
    Number(Arc<dyn Fn(f64) -> bool + Send + Sync>),
}

#[derive(Clone)]
pub(crate) struct Clause {
    pub name: String,
    pub(super) test: Test,
    /// The condition, if it was read from one.
    pub(super) written: Option<String>,
}

impl Clause {
    /// Whether text that may spell a number, as in a CSV file, should be read as one.
    pub fn wants_number(&self) -> bool {
        matches!(self.test, Test::Compare(_, _, Some(_)) | Test::Number(_))
    }

    /// Whether it asks about nulls, and so may name a key that few records have.
    pub fn is_about_nulls(&self) -> bool {
        matches!(self.test, Test::IsNull(_))
    }

    /// The value that it compares with, unless that is a number.
    pub fn compared_text(&self) -> Option<&str> {
        if let Test::Compare(_, text, None) = &self.test { Some(text) } else { None }
    }

    /// Says which number that value is, as a date is for a column of dates.
    pub fn compare_with(&mut self, number: i128) {
        if let Test::Compare(_, _, own) = &mut self.test {
            *own = Some(Stored::Int(number));
        }
    }

    /// # Errors
    /// If a number and a text would have to be put in order.
    #[inline]
    pub fn passes(&self, value: Stored<'_>) -> Result<bool, String> {
        match (&self.test, value) {
            (Test::Compare(operator, _, Some(number)), Stored::Int(_) | Stored::Float(_)) => {
                Ok(operator.holds(value.compare_numbers(*number)))
            }
            _ => self.passes_otherwise(value),
        }
    }

    fn passes_otherwise(&self, value: Stored<'_>) -> Result<bool, String> {
        let mismatch = |wanted: &str| {
            let shown: String =
                String::from_utf8_lossy(&value.as_text()).chars().take(40).collect();
            format!("the filter needs {wanted} in {:?}, but it holds {shown:?}", self.name)
        };
        let number = || value.as_number().ok_or_else(|| mismatch("a number"));
        Ok(match (&self.test, value) {
            (Test::IsNull(is_wanted), _) => *is_wanted == (value == Stored::Null),
            // A record without a key must still be on one side of a split.
            (Test::Hash(operator, Share { bound, seed, .. }), _) => {
                let (seed, key) = (HASH_SEED.wrapping_add(*seed), value.as_text());
                let hash = XxHash3_64::oneshot_with_seed(seed, without_point_zero(&key)) >> 11;
                operator.holds((hash as f64 / (1u64 << 53) as f64).partial_cmp(bound))
            }
            (_, Stored::Null) => false,
            (Test::Compare(operator, _, Some(other)), _) if operator.is_ordering() => {
                operator.holds(number()?.compare_numbers(*other))
            }
            (Test::Compare(operator, other, _), Stored::Text(text)) => {
                operator.holds(Some(text.cmp(other.as_bytes())))
            }
            (Test::Compare(operator, ..), _) if operator.is_ordering() => {
                return Err(mismatch("a text"));
            }
            (Test::Compare(operator, other, _), _) => {
                operator.holds(Some((*value.as_text()).cmp(other.as_bytes())))
            }
            (Test::Text(keep), _) => {
                keep(std::str::from_utf8(&value.as_text()).map_err(|_| mismatch("UTF-8"))?)
            }
            (Test::Number(keep), _) => number()?.as_float().is_some_and(&**keep),
        })
    }

    /// The same for a value of a JSON record, which is none if the record lacks the key.
    pub fn passes_json(&self, value: Option<&Value>) -> Result<bool, String> {
        self.passes(match value.unwrap_or(&Value::Null) {
            Value::Null => Stored::Null,
            Value::Bool(truth) => Stored::Int((*truth).into()),
            Value::Number(number) => number
                .as_i128()
                .map_or(Stored::Float(number.as_f64().unwrap_or(f64::NAN)), Stored::Int),
            Value::String(text) => Stored::Text(text.as_bytes()),
            _ if self.is_about_nulls() => Stored::Int(0),
            _ => {
                return Err(format!(
                    "the filter needs one value in {:?}, but it holds several",
                    self.name
                ));
            }
        })
    }

    /// False only if no value from `least` to `most` can pass.
    pub fn may_pass(&self, least: Stored<'_>, most: Stored<'_>) -> bool {
        let Test::Compare(operator, text, number) = &self.test else { return true };
        let order = |bound: Stored<'_>| match (bound, number) {
            (Stored::Text(_), Some(_)) if operator.is_ordering() => None,
            (Stored::Text(bound), _) => Some(bound.cmp(text.as_bytes())),
            _ => bound.compare_numbers((*number)?),
        };
        let Some((least, most)) = order(least).zip(order(most)) else { return true };
        match operator {
            Operator::Equal => least.is_le() && most.is_ge(),
            // The bounds leave NaN out.
            Operator::Unequal => true,
            Operator::Less | Operator::AtMost => operator.holds(Some(least)),
            Operator::Greater | Operator::AtLeast => operator.holds(Some(most)),
        }
    }

    /// Moves the bound of a split into the hashes that `earlier` let through.
    pub(super) fn narrow_to(&mut self, earlier: &[Self]) {
        let Test::Hash(_, share @ Share { is_of_the_rest: true, .. }) = &mut self.test else {
            return;
        };
        let (mut least, mut most) = (0f64, 1f64);
        for clause in earlier.iter().filter(|clause| clause.name.eq_ignore_ascii_case(&self.name)) {
            match clause.test {
                Test::Hash(_, own) if own.seed != share.seed => {}
                Test::Hash(Operator::Less | Operator::AtMost, own) => most = most.min(own.bound),
                Test::Hash(_, own) => least = least.max(own.bound),
                _ => {}
            }
        }
        share.bound = least + share.bound * (most - least);
    }

    /// A condition that is read as this clause. There is none for a closure.
    pub(super) fn condition(&self) -> Option<String> {
        match &self.test {
            Test::Hash(operator, Share { bound, seed, .. }) if self.written.is_none() => {
                let sign = if *operator == Operator::Less { "<" } else { ">=" };
                Some(format!("hash({}) {sign} {bound} seed {seed}", self.name))
            }
            _ => self.written.clone(),
        }
    }

    pub(super) fn fingerprint(&self) -> u64 {
        let (kind, detail) = match &self.test {
            Test::Compare(operator, text, _) => {
                (*operator as u64, XxHash3_64::oneshot(text.as_bytes()))
            }
            Test::Hash(operator, share) => {
                (8 + *operator as u64, share.bound.to_bits() ^ share.seed)
            }
            Test::IsNull(is_wanted) => (16, (*is_wanted).into()),
            Test::Text(_) | Test::Number(_) => (17, 0),
        };
        crate::order::fingerprint([XxHash3_64::oneshot(self.name.as_bytes()), kind, detail])
    }
}

impl std::fmt::Debug for Clause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Clause").field("name", &self.name).finish_non_exhaustive()
    }
}
