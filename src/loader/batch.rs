//! A batch in the trainer's hands.

use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::{ArrayView, Dimension};

use super::Checkpoint;
use super::identity::Identity;
use crate::batch::describe_fields;
use crate::engine::{Slot, SlotStore, Whole};
use crate::{Element, Error, FieldView, Fields, Layout, Origin, Result, Views, ViewsMut};

/// A finished batch. Its buffer is reused once it is dropped, and not before.
///
/// It may be kept, sent to another thread, and outlive its loader. Its views may not outlive it:
///
/// ```compile_fail,E0505
/// use batchwell::{Loader, from_array, ndarray::Array1};
/// let loader = Loader::builder(from_array("x", Array1::<f32>::zeros(8))).build().unwrap();
/// let batch = loader.batch_of(&[0]).unwrap();
/// let view = batch.views();
/// drop(batch);
/// println!("{view}");
/// ```
///
/// Nor may a row outlive the call that fills it:
///
/// ```compile_fail,E0521
/// use batchwell::ndarray::ArrayViewMut0;
/// let kept = std::sync::Mutex::new(Vec::<ArrayViewMut0<'static, u8>>::new());
/// batchwell::from_fn(1, batchwell::Field::<u8, _>::new("x", []), move |_, row, _| {
///     kept.lock().unwrap().push(row);
///     Ok(())
/// });
/// ```
pub struct Batch<L> {
    /// Always there until the batch is dropped.
    slot: Option<Whole<Slot>>,
    slot_store: Arc<SlotStore>,
    identity: Arc<Identity>,
    layout: PhantomData<fn() -> L>,
}

impl<L> Batch<L> {
    pub(super) fn new(
        slot: Whole<Slot>,
        slot_store: &Arc<SlotStore>,
        identity: &Arc<Identity>,
    ) -> Self {
        Self {
            slot: Some(slot),
            slot_store: Arc::clone(slot_store),
            identity: Arc::clone(identity),
            layout: PhantomData,
        }
    }

    fn slot(&self) -> &Slot {
        self.slot.as_ref().expect("only `drop` takes the slot")
    }

    /// The number of rows. It is short at an epoch's end and where samples were skipped.
    pub fn len(&self) -> usize {
        self.slot().output().rows()
    }

    /// Whether there are no rows, as when every sample was skipped.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The epoch that the batch belongs to.
    pub fn epoch(&self) -> u64 {
        self.slot().plan.epoch
    }

    /// Every field as a plain slice with a shape, whatever the layout.
    pub fn fields(&self) -> Fields<'_> {
        Fields(self.slot().output().view())
    }

    /// The field with this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn field(&self, name: &str) -> Result<FieldView<'_>> {
        self.fields().get(name)
    }

    /// The field with this name as an array, rows first.
    ///
    /// # Errors
    /// If there is none, or it has another element type or number of axes.
    pub fn array<T: Element, D: Dimension>(&self, name: &str) -> Result<ArrayView<'_, T, D>> {
        self.field(name)?.array()
    }

    /// Each row's [`Origin::index`].
    pub fn indices(&self) -> &[usize] {
        &self.slot().plan.indices
    }

    /// Where each row came from.
    pub fn origins(&self) -> impl ExactSizeIterator<Item = Origin> + '_ {
        (0..self.len()).map(|row| self.slot().plan.origin(row))
    }

    /// A seed for each row's later steps. Like the row's own generator, it depends on the loader's seed,
    /// the epoch and the row's place in it.
    pub fn seeds(&self) -> impl ExactSizeIterator<Item = u64> + '_ {
        let plan = &self.slot().plan;
        let of_later_steps = crate::order::derive_key(plan.sample_key, u64::MAX);
        plan.keys.iter().map(move |&key| crate::order::derive_key(of_later_steps, key))
    }

    /// Why samples of this batch were skipped or replaced.
    pub fn bad_samples(&self) -> &[Error] {
        &self.slot().failures
    }

    /// The place from which a run goes on if this batch, and all before it, are done.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::new(&self.identity, self.epoch(), &self.slot().plan.progress)
    }
}

impl<L: Layout> Batch<L> {
    /// The fields as `ndarray` views, in the shape of the layout. Each is contiguous.
    pub fn views(&self) -> Views<'_, L> {
        L::take_views(&mut self.slot().output().view())
    }

    /// The same, for editing.
    pub fn views_mut(&mut self) -> ViewsMut<'_, L> {
        let slot = self.slot.as_mut().expect("only `drop` takes the slot");
        L::take_views_mut(&mut slot.output_mut().region())
    }
}

impl<L> Drop for Batch<L> {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take() {
            self.slot_store.give_back(slot);
        }
    }
}

impl<L> std::fmt::Debug for Batch<L> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let fields = describe_fields(&self.slot().output().schema().fields);
        write!(f, "Batch({} rows of {fields})", self.len())
    }
}
