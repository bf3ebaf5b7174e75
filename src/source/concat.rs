//! Datasets one after another, or mixed by weight.

use std::sync::Arc;

use super::erased::OfDataset;
use super::{Ahead, Dataset, Meaning, Opaque, Source, SourceInfo, SourceKind};
use crate::batch::{same_fields, specs_of};
use crate::error::require;
use crate::order::{Weights, apportion, derive_key};
use crate::{BoxError, Context, Error, Order, Result, Row};

/// The dataset that [`concat`](concat()) makes.
pub struct Concat<D> {
    parts: Vec<D>,
    ends: Vec<usize>,
}

/// Puts datasets with the same fields one after another. [`Dataset::boxed`] unites their types.
///
/// # Errors
/// If there are none, their fields differ, or a label or an id would mean two things: they must number
/// their classes alike, and have the same tokenizer and order of features.
pub fn concat<D: Dataset>(parts: impl IntoIterator<Item = D>) -> Result<Concat<D>> {
    let parts: Vec<D> = parts.into_iter().collect();
    same_fields(parts.iter().map(|part| specs_of(&part.layout())))?;
    Meaning::require_same(parts.iter().map(|part| part.info().meaning))?;
    let mut end = 0usize;
    let ends = parts.iter().map(|part| end.checked_add(part.len()).inspect(|&next| end = next));
    let ends =
        ends.collect::<Option<_>>().ok_or_else(|| Error::config("the total length overflows"))?;
    Ok(Concat { parts, ends })
}

/// Mixes datasets so that each gives its weight's share of every epoch of `samples`.
///
/// The shares are exact, and their order is shuffled. A dataset is used up before any of its samples
/// comes again, across epochs too. Samples are numbered as in the [`concat`](concat()) of the parts.
///
/// ```
/// use batchwell::{Loader, from_array, mix, ndarray::Array1};
/// let (real, made) = (Array1::from_elem(50, 1u8), Array1::from_elem(9000, 0u8));
/// let mixed = mix([(from_array("x", real), 3.0), (from_array("x", made), 1.0)], 100)?;
/// let batch = Loader::builder(mixed).batch_size(100).build()?.epoch(0).next().unwrap()?;
/// assert_eq!(batch.views().sum(), 75);
/// # Ok::<(), batchwell::Error>(())
/// ```
///
/// # Errors
/// As for [`concat`](concat()), and if a weight is negative or not finite, all are zero, or an empty dataset has
/// a share.
pub fn mix<D: Dataset>(
    parts: impl IntoIterator<Item = (D, f64)>,
    samples: usize,
) -> Result<Source<D::Layout>> {
    let (parts, weights): (Vec<D>, Vec<f64>) = parts.into_iter().unzip();
    let lens: Vec<usize> = parts.iter().map(D::len).collect();
    let (joined, quotas) = (concat(parts)?, apportion(samples, &Weights::new(&weights)?));
    for (number, (len, quota)) in lens.iter().zip(&quotas).enumerate() {
        require!(*len > 0 || *quota == 0, "part {number} of the mix has a weight but no samples");
    }
    let (fields, order) = (specs_of(&joined.layout()), Order::mixture(&lens, &quotas));
    Ok(Source::new(SourceKind::Dataset(Arc::new(OfDataset(joined)), Some(order)), fields))
}

impl<D> Concat<D> {
    fn locate(&self, index: usize) -> (usize, usize) {
        let part = self.ends.partition_point(|&end| end <= index);
        (part, index - part.checked_sub(1).map_or(0, |before| self.ends[before]))
    }
}

impl<D: Dataset> Dataset for Concat<D> {
    type Layout = D::Layout;
    type State = Opaque<Vec<D::State>>;

    fn len(&self) -> usize {
        self.ends[self.ends.len() - 1]
    }

    fn layout(&self) -> D::Layout {
        self.parts[0].layout()
    }

    fn state(&self) -> Result<Self::State, BoxError> {
        self.parts.iter().map(D::state).collect::<Result<_, _>>().map(Opaque)
    }

    fn fill(
        &self,
        index: usize,
        out: Row<'_, D::Layout>,
        Opaque(state): &mut Self::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (part, index) = self.locate(index);
        self.parts[part].fill(index, out, &mut state[part], cx)
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        let (part, index) = self.locate(index);
        self.parts[part].fetch_ahead(index)
    }

    fn describe(&self, index: usize) -> Option<String> {
        let (part, index) = self.locate(index);
        self.parts[part].describe(index).or_else(|| Some(format!("sample {index} of part {part}")))
    }

    fn info(&self) -> SourceInfo {
        SourceInfo::combine(self.parts.iter().map(|part| {
            let info = part.info();
            SourceInfo { fingerprint: derive_key(info.fingerprint, part.len() as u64), ..info }
        }))
    }
}

debug_by_name!(Concat<D>, D);
