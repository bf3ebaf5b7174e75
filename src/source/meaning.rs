//! What the numbers in a source's batches stand for. Sources are joined only if they agree in it, and a
//! checkpoint is resumed only by one that does.

use std::collections::BTreeMap;
use std::sync::Arc;

use twox_hash::XxHash3_64;

use crate::error::require;
use crate::message::{listing, option};
use crate::order::{derive_key, fingerprint};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct Meaning {
    /// The names of the classes, by label, if the labels have names.
    pub classes: Option<Arc<[String]>>,
    pub features: Option<FeatureColumns>,
    /// A hash of the tokenizer's vocabulary.
    pub tokens: Option<u64>,
    /// A hash of how a table's categories become ids.
    pub ids: Option<u64>,
    /// A hash of where the values are read from. Sources that are joined may differ in it.
    pub origin: u64,
    /// Where several fields have classes, tokens or the like: a hash of those of each later one, by its name.
    pub later_fields: BTreeMap<String, u64>,
}

/// The columns that lie side by side in a table's features.
#[derive(Clone, Debug)]
pub(crate) struct FeatureColumns {
    pub names: Arc<[String]>,
    /// Whether the user listed them.
    pub are_chosen: bool,
}

pub(crate) fn hash_of_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> u64 {
    fingerprint(names.into_iter().map(|name| XxHash3_64::oneshot(name.as_ref().as_bytes())))
}

impl Meaning {
    /// A list without names is none.
    pub fn set_classes(&mut self, names: &[String]) {
        self.classes = (!names.is_empty()).then(|| names.into());
    }

    /// That of a source which is made of two.
    pub fn and(self, other: Self) -> Self {
        let longer = self.classes.into_iter().chain(other.classes).max_by_key(|names| names.len());
        Self {
            classes: longer,
            features: self.features.or(other.features),
            tokens: self.tokens.or(other.tokens),
            ids: self.ids.or(other.ids),
            origin: derive_key(self.origin, other.origin),
            later_fields: other.later_fields.into_iter().chain(self.later_fields).collect(),
        }
    }

    /// Adds that of one more field of the same source.
    pub fn add_field(&mut self, name: &str, own: Self) {
        fn kept<T>(first: &mut Option<T>, own: Option<T>) -> Option<T> {
            if first.is_some() { own } else { std::mem::replace(first, own) }
        }
        let later = [
            kept(&mut self.classes, own.classes).map(|names| hash_of_names(&*names)),
            kept(&mut self.features, own.features).map(|own| hash_of_names(&*own.names)),
            kept(&mut self.tokens, own.tokens),
            kept(&mut self.ids, own.ids),
        ];
        if later.iter().any(Option::is_some) {
            self.later_fields.insert(name.to_owned(), fingerprint(later.into_iter().flatten()));
        }
        self.origin = derive_key(self.origin, own.origin);
    }

    /// Fails unless a number stands for the same thing in all of some sources.
    pub fn require_same(parts: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut earlier = Self::default();
        for (number, part) in parts.into_iter().enumerate() {
            part.require_same_as(&earlier, number)?;
            earlier = earlier.and(part);
        }
        Ok(())
    }

    fn require_same_as(&self, earlier: &Self, number: usize) -> Result<()> {
        if let Some((own, others)) = self.classes.as_ref().zip(earlier.classes.as_ref()) {
            let mut pairs = own.iter().zip(others.iter()).enumerate();
            if let Some((label, (own, other))) = pairs.find(|(_, (own, other))| own != other) {
                return Err(Error::config(format_args!(
                    "the sources number their classes differently: {label} is {own:?} in part {number}, but \
                     {other:?} before it; give them all the same {} (in Rust also `with_classes`)",
                    option("classes")
                )));
            }
        }
        if let Some((own, others)) = self.features.as_ref().zip(earlier.features.as_ref()) {
            let is_renamed = own.are_chosen
                && others.are_chosen
                && own
                    .names
                    .iter()
                    .zip(others.names.iter())
                    .all(|(name, other)| name == other || !others.names.contains(name));
            require!(
                own.names == others.names || is_renamed,
                "the features are the columns {} in part {number}, but {} before it; list them in the same \
                 order with {}",
                listing(own.names.iter()),
                listing(others.names.iter()),
                option("columns")
            );
        }
        let differ =
            |own: Option<u64>, other: Option<u64>| own.zip(other).is_some_and(|(a, b)| a != b);
        require!(
            !differ(self.tokens, earlier.tokens),
            "part {number} has another tokenizer than those before it, so its ids mean other tokens"
        );
        require!(
            !differ(self.ids, earlier.ids),
            "part {number} has other vocabularies or another {} than those before it, so its ids mean other values",
            option("hash_ids")
        );
        for (name, &own) in &self.later_fields {
            require!(
                !differ(Some(own), earlier.later_fields.get(name).copied()),
                "the numbers in {name:?} mean other things in part {number} than before it; give all the same \
                 classes, columns, vocabulary or tokenizer"
            );
        }
        Ok(())
    }

    /// What a checkpoint records of the labels and the columns.
    pub fn hash_of_values(&self) -> u64 {
        let classes = hash_of_names(self.classes.iter().flat_map(|names| names.iter()));
        fingerprint(
            [classes, self.ids.unwrap_or(0), self.origin]
                .into_iter()
                .chain(self.later_fields.values().copied()),
        )
    }
}
