//! Parts of a dataset: subsets and splits.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Ahead, Dataset, SourceInfo, forward};
use crate::error::require;
use crate::order::{Permutation, Purpose, Weights, apportion, fingerprint};
use crate::{BoxError, Context, Result, Rng, Row, RowsMut};

/// Some samples of another dataset, numbered from 0.
pub struct Subset<D> {
    dataset: Arc<D>,
    members: Members,
}

#[derive(Clone)]
enum Members {
    Listed(Arc<[usize]>),
    /// A stretch of a permutation, which needs no table.
    Drawn {
        permutation: Permutation,
        first: usize,
        len: usize,
    },
}

impl<D> Clone for Subset<D> {
    fn clone(&self) -> Self {
        Self { dataset: Arc::clone(&self.dataset), members: self.members.clone() }
    }
}

/// The samples with these indices, in this order.
///
/// # Errors
/// If an index is outside the dataset.
pub fn subset<D: Dataset>(
    dataset: D,
    indices: impl IntoIterator<Item = usize>,
) -> Result<Subset<D>> {
    let (indices, len): (Arc<[usize]>, _) = (indices.into_iter().collect(), dataset.len());
    for index in indices.iter() {
        require!(*index < len, "the subset has index {index}, but the dataset has {len} samples");
    }
    Ok(Subset::listed(dataset, indices))
}

/// Splits at random into a training and a validation set; `validation` is the second one's share.
///
/// The split depends only on the length and the seed. To give the two different transforms, split
/// two such datasets with one seed and keep one half of each.
///
/// ```
/// use batchwell::{Dataset, from_array, ndarray::Array1, split};
/// let (train, valid) = split(from_array("x", Array1::<f32>::zeros(100)), 0.2, 7)?;
/// assert_eq!((train.len(), valid.len()), (80, 20));
/// # Ok::<(), batchwell::Error>(())
/// ```
///
/// # Errors
/// If the share leaves either set empty, or the samples are windows that share rows.
pub fn split<D: Dataset>(dataset: D, validation: f64, seed: u64) -> Result<(Subset<D>, Subset<D>)> {
    refuse_overlapping(&dataset)?;
    let (total, held_out) = (dataset.len(), validation_len(dataset.len(), validation)?);
    let permutation = Permutation::new(total as u64, Purpose::Split.key(seed, 0));
    let drawn = |first, len| Members::Drawn { permutation: permutation.clone(), first, len };
    Ok(halves(dataset, drawn(held_out, total - held_out), drawn(0, held_out)))
}

/// Like [`split`], but each class gives its share to within one sample.
///
/// # Errors
/// As for [`split`], and if there is not one label for each sample.
pub fn split_stratified<D: Dataset>(
    dataset: D,
    labels: impl IntoIterator<Item = impl Ord>,
    validation: f64,
    seed: u64,
) -> Result<(Subset<D>, Subset<D>)> {
    refuse_overlapping(&dataset)?;
    let mut classes = BTreeMap::<_, Vec<usize>>::new();
    labels.into_iter().enumerate().for_each(|(index, l)| classes.entry(l).or_default().push(index));
    let (count, len) = (classes.values().map(Vec::len).sum::<usize>(), dataset.len());
    require!(count == len, "the split got {count} labels for {len} samples");
    let sizes: Vec<f64> = classes.values().map(|members| members.len() as f64).collect();
    let shares = apportion(validation_len(len, validation)?, &Weights::new(&sizes)?);
    let (mut rng, mut sets) = (Rng::new(Purpose::Split.key(seed, 1)), [Vec::new(), Vec::new()]);
    for (mut members, share) in classes.into_values().zip(shares) {
        rng.shuffle(&mut members);
        sets[0].extend(members.drain(share.min(members.len())..));
        sets[1].extend(members);
    }
    let [train, valid] = sets.map(|mut set| {
        set.sort_unstable();
        Members::Listed(set.into())
    });
    Ok(halves(dataset, train, valid))
}

fn refuse_overlapping(dataset: &impl Dataset) -> Result<()> {
    require!(
        !dataset.info().samples_overlap,
        "the windows overlap, so a random split would train on the validation rows; split the rows by a key \
         such as their series, or filter each side by its time"
    );
    Ok(())
}

fn validation_len(len: usize, share: f64) -> Result<usize> {
    require!(
        share > 0.0 && share < 1.0,
        "the validation share is {share}; it must be between 0 and 1"
    );
    let held_out = (len as f64 * share).round() as usize;
    require!(
        held_out > 0 && held_out < len,
        "a share of {share} of {len} samples leaves a set empty"
    );
    Ok(held_out)
}

fn halves<D>(dataset: D, train: Members, valid: Members) -> (Subset<D>, Subset<D>) {
    let dataset = Arc::new(dataset);
    (Subset { dataset: Arc::clone(&dataset), members: train }, Subset { dataset, members: valid })
}

impl<D> Subset<D> {
    pub(super) fn listed(dataset: D, indices: Arc<[usize]>) -> Self {
        Self { dataset: Arc::new(dataset), members: Members::Listed(indices) }
    }

    /// The index that sample `index` has in the whole dataset.
    ///
    /// # Panics
    /// If the subset has no such sample.
    pub fn original_index(&self, index: usize) -> usize {
        match &self.members {
            Members::Listed(indices) => indices[index],
            Members::Drawn { permutation, first, len } => {
                assert!(index < *len, "there is no sample {index} in a subset of {len}");
                permutation.get((first + index) as u64) as usize
            }
        }
    }
}

impl<D: Dataset> Dataset for Subset<D> {
    type Layout = D::Layout;
    type State = D::State;

    forward! {
        to self.dataset;
        fn layout(&self) -> D::Layout;
        fn state(&self) -> Result<D::State, BoxError>;
    }

    fn len(&self) -> usize {
        match &self.members {
            Members::Listed(indices) => indices.len(),
            Members::Drawn { len, .. } => *len,
        }
    }

    fn fill(
        &self,
        index: usize,
        out: Row<'_, D::Layout>,
        state: &mut D::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.dataset.fill(self.original_index(index), out, state, cx)
    }

    fn fill_rows(&self, indices: &[usize], out: RowsMut<'_, D::Layout>) -> bool {
        let (mut region, mut original) = (out.into_region(), [0; 64]);
        indices.chunks(64).enumerate().all(|(number, chunk)| {
            original
                .iter_mut()
                .zip(chunk)
                .for_each(|(to, &index)| *to = self.original_index(index));
            let rows = region.rows(64 * number..64 * number + chunk.len());
            self.dataset.fill_rows(&original[..chunk.len()], RowsMut::new(rows))
        })
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        self.dataset.fetch_ahead(self.original_index(index))
    }

    fn describe(&self, index: usize) -> Option<String> {
        self.dataset.describe(self.original_index(index))
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.dataset.info();
        let (probes, table_bytes) = match &self.members {
            Members::Listed(indices) => (indices.len(), size_of_val(&**indices)),
            Members::Drawn { len, .. } => (64.min(*len), 0),
        };
        let members = (0..probes).map(|index| self.original_index(index) as u64);
        info.fingerprint = fingerprint(members.chain([info.fingerprint]));
        info.held_bytes += table_bytes as u64;
        // The indices may mean other rows in the source as release 0.2.0 read it.
        info.earlier = None;
        info
    }
}

debug_by_name!(Subset<D>, D);
