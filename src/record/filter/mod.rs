//! Which records to keep, judged by their stored values.

mod clause;
mod parse;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

pub(crate) use self::clause::{Clause, Stored};
use self::clause::{Operator, Share, Test};
use crate::Result;
use crate::error::require;
use crate::order::fingerprint;

/// Conditions on the stored values of a record, all of which must hold. Tables, text files and
/// shards take one in their `filter` methods.
///
/// It is applied before anything is decoded or tokenised. Batches stay full, and the rows that are
/// left out are no bad samples. A record that cannot be judged is one.
///
/// ```
/// use batchwell::Filter;
/// let good = Filter::new("lang = en")?.and(Filter::new("meta.score >= 0.5")?);
/// let long = Filter::text("text", |text| text.len() > 200);
/// let (train, valid) = Filter::split("user_id", 0.1)?;
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Filter {
    pub(crate) clauses: Vec<Clause>,
}

impl Filter {
    fn of(name: impl Into<String>, test: Test) -> Self {
        Self { clauses: vec![Clause { name: name.into(), test, written: None }] }
    }

    /// One condition, `NAME OP VALUE`, where `OP` is `=`, `!=`, `<`, `<=`, `>` or `>=`.
    ///
    /// `NAME` is a column, a JSON key such as `meta.score`, or `text` for a plain line. In a shard
    /// it is `json.KEY`, a member such as `cls`, or `__key__`. `hash(NAME)` is a number from 0 to 1 that
    /// depends on the value alone, and on N if the condition ends in `seed N`. `VALUE` is a number, `true`, `false`, a date, `null`, or a text,
    /// which may be quoted. A null passes nothing but `= null`.
    ///
    /// # Errors
    /// If it is not of that form.
    pub fn new(condition: &str) -> Result<Self> {
        parse::clause(condition).map(|clause| Self { clauses: vec![clause] })
    }

    /// Keeps the records whose text under `name` passes. `keep` must depend on the text alone.
    pub fn text(
        name: impl Into<String>,
        keep: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self::of(name, Test::Text(Arc::new(keep)))
    }

    /// The same for a number.
    pub fn number(
        name: impl Into<String>,
        keep: impl Fn(f64) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self::of(name, Test::Number(Arc::new(keep)))
    }

    /// Filters for a training and a validation set; `validation` is the second one's share of the keys.
    ///
    /// They are `hash(KEY) >= validation` and `hash(KEY) < validation`. So records with one key stay
    /// together, and on the same side whatever the format, the order or the other records. A side
    /// that is split again gives that share of its own keys.
    ///
    /// # Errors
    /// If the share is not between 0 and 1.
    pub fn split(key: &str, validation: f64) -> Result<(Self, Self)> {
        Self::split_with_seed(key, validation, 0)
    }

    /// The same, where each seed holds other keys out. That of [`split`](Self::split) is 0.
    ///
    /// # Errors
    /// If the share is not between 0 and 1.
    pub fn split_with_seed(key: &str, validation: f64, seed: u64) -> Result<(Self, Self)> {
        require!(
            validation > 0.0 && validation < 1.0,
            "the validation share is {validation}; it must be between 0 and 1"
        );
        let share = Share { bound: validation, seed, is_of_the_rest: true };
        let side = |operator| Self::of(key, Test::Hash(operator, share));
        Ok((side(Operator::AtLeast), side(Operator::Less)))
    }

    pub(crate) fn of_all(conditions: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let clauses = conditions.into_iter().map(|condition| parse::clause(condition.as_ref()));
        Ok(Self { clauses: clauses.collect::<Result<_>>()? })
    }

    /// Keeps what passes both.
    pub fn and(mut self, mut other: Self) -> Self {
        other.clauses.iter_mut().for_each(|clause| clause.narrow_to(&self.clauses));
        self.clauses.extend(other.clauses);
        self
    }

    /// `self` on top of what there may be already.
    pub(crate) fn after(self, earlier: Option<Self>) -> Self {
        earlier.into_iter().fold(self, |later, earlier| earlier.and(later))
    }

    /// Whether a record passes, given the verdict of each clause on it. One that fails some clause
    /// is left out even if another cannot judge it.
    pub(crate) fn judge(
        &self,
        verdict: impl Fn(&Clause) -> Result<bool, String>,
    ) -> Result<bool, String> {
        let mut outcome = Ok(true);
        for clause in &self.clauses {
            match verdict(clause) {
                Ok(false) => return Ok(false),
                Ok(true) => {}
                Err(cause) => outcome = outcome.and(Err(cause)),
            }
        }
        outcome
    }

    /// It does not depend on the order of the conditions. Of a closure, only the name counts.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hashes: Vec<_> = self.clauses.iter().map(Clause::fingerprint).collect();
        hashes.sort_unstable();
        fingerprint(hashes)
    }
}

/// A filter is stored as the list of its conditions. One with a closure cannot be stored.
impl Serialize for Filter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let conditions: Option<Vec<_>> = self.clauses.iter().map(Clause::condition).collect();
        conditions
            .ok_or_else(|| ser::Error::custom("the filter has a closure"))?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::of_all(Vec::<String>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
