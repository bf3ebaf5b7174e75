//! One sample of a ragged field, as it is written.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::field_view::check_type;
use super::{Element, FieldMut, FieldSpec};
use crate::error::require;
use crate::{Error, ErrorKind, Result};

/// One sample of a ragged field. It starts empty, and derefs to the elements written so far.
#[derive(Debug)]
pub struct RaggedRow<'a, T> {
    pub(super) spec: &'a FieldSpec,
    pub(super) room: &'a mut [T],
    pub(super) items: &'a mut u32,
    pub(super) lost_items: Option<&'a AtomicU32>,
}

impl<'a, T: Element> RaggedRow<'a, T> {
    pub(super) fn new(field: FieldMut<'a>) -> Self {
        let room = bytemuck::cast_slice_mut(field.bytes);
        let lost_items = field.lost_items.first();
        Self { spec: field.spec, room, items: &mut field.lengths[0], lost_items }
    }

    /// Tells the statistics that the sample had this many more items than it keeps.
    #[inline]
    pub(crate) fn count_lost(&self, items: usize) {
        if let Some(lost) = self.lost_items.filter(|_| items > 0) {
            let items = u32::try_from(items).unwrap_or(u32::MAX);
            lost.store(lost.load(Relaxed).saturating_add(items), Relaxed);
        }
    }

    /// Appends one number, to a field whose items are single numbers.
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice).
    #[inline]
    pub fn push(&mut self, value: T) -> Result<()> {
        self.extend_from_slice(&[value])
    }

    /// Appends whole items: single numbers for tokens, four numbers for each box.
    ///
    /// # Errors
    /// If the sample gets too long and the field does not truncate, or an item is incomplete.
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        let added = self.extend_to_overwrite(values.len())?;
        added.copy_from_slice(&values[..added.len()]);
        Ok(())
    }

    /// Appends `elements` zeros, and returns them for writing; fewer if the field truncates.
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice).
    #[inline]
    pub fn extend_zeroed(&mut self, elements: usize) -> Result<&mut [T]> {
        let added = self.extend_to_overwrite(elements)?;
        added.fill(T::default());
        Ok(added)
    }

    /// Adds elements that still hold an earlier batch's values, so the caller must write them all.
    #[inline]
    pub(crate) fn extend_to_overwrite(&mut self, elements: usize) -> Result<&mut [T]> {
        let (name, item, max) = (self.spec.name(), self.item_len(), self.spec.max_items());
        // Tokens are the common case, and for them a division would be most of the work.
        let items = if item == 1 { elements } else { elements / item };
        require!(
            items * item == elements,
            "{name:?} holds items of {item} numbers, but was given {elements}"
        );
        let start = *self.items as usize;
        let wanted = start.saturating_add(items);
        if wanted > max && !self.spec.ragged.is_some_and(|rules| rules.truncate) {
            return Err(Error::data(format_args!(
                "{name:?} has length {wanted}, over its maximum of {max}; raise the maximum or \
                 truncate"
            )));
        }
        self.count_lost(wanted.saturating_sub(max));
        // A length past the room tells the engine how much to make, whatever becomes of the error.
        *self.items = wanted.min(max) as u32;
        self.room.get_mut(start * item..wanted.min(max) * item).ok_or_else(|| {
            Error::new(ErrorKind::Memory, format_args!("{name:?} needs room for {wanted} items"))
        })
    }

    /// Counted in `T`, which is `u8` when the row is seen as bytes.
    fn item_len(&self) -> usize {
        self.spec.item_elements() * self.spec.dtype().size() / size_of::<T>()
    }
}

impl<T: Element> Deref for RaggedRow<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.room[..self.room.len().min(*self.items as usize * self.item_len())]
    }
}

impl<T: Element> DerefMut for RaggedRow<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let len = self.len();
        &mut self.room[..len]
    }
}

impl<'a> FieldMut<'a> {
    /// As [`into_ragged`](Self::into_ragged) for any element type, if the field is known to be that.
    #[cfg(feature = "open")]
    pub(crate) fn into_ragged_bytes(self) -> RaggedRow<'a, u8> {
        RaggedRow::new(self)
    }

    /// A ragged field of the one row that is being filled.
    ///
    /// # Errors
    /// If the field is not that, or has another element type.
    #[inline]
    pub fn into_ragged<T: Element>(self) -> Result<RaggedRow<'a, T>> {
        check_type::<T>(self.spec)?;
        require!(
            self.lengths.len() == 1 && self.extent.items == self.extent.room,
            "{:?} is not a ragged field of a row that is being filled",
            self.spec.name()
        );
        Ok(RaggedRow::new(self))
    }
}
