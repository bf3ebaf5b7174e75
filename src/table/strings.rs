//! The strings of a decoded column.

use std::ops::Range;
use std::sync::Arc;

use crate::memory::free;
use crate::system::prefetch::prefetch;

/// [`Strings::push_front_of`] copies this much for any string that is no longer.
pub(super) const SHORT_BYTES: usize = 32;

/// Strings in one buffer, or one column of such strings.
#[derive(Default)]
pub(super) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    borrowed: Option<Borrowed>,
}

/// One column of strings that lie row after row.
struct Borrowed {
    all: Arc<Strings>,
    column: usize,
    columns: usize,
}

impl Strings {
    /// Makes room for `count` more strings of `bytes` together.
    pub fn reserve(&mut self, count: usize, bytes: usize) {
        self.bytes.reserve_exact(bytes);
        self.ends.reserve_exact(count);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.borrowed = None;
    }

    /// Has these stand for one column of `all`, which lie row after row.
    pub fn borrow_column(&mut self, all: &Arc<Self>, column: usize, columns: usize) {
        self.borrowed = Some(Borrowed { all: Arc::clone(all), column, columns });
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.ends.push(self.bytes.len());
    }

    /// The same as pushing `&bytes[..len]`, but a short copy of a known length needs no call.
    #[inline]
    pub fn push_front_of(&mut self, bytes: &[u8], len: usize) {
        let Some(front) = bytes.first_chunk::<SHORT_BYTES>().filter(|front| len <= front.len())
        else {
            return self.push(&bytes[..len]);
        };
        let end = self.bytes.len() + len;
        self.bytes.extend_from_slice(front);
        self.bytes.truncate(end);
        self.ends.push(end);
    }

    #[inline]
    pub fn get(&self, slot: usize) -> &[u8] {
        let (owner, slot) = match &self.borrowed {
            Some(Borrowed { all, column, columns }) => (&**all, slot * columns + column),
            None => (self, slot),
        };
        &owner.bytes[span(&owner.ends, slot)]
    }

    /// Prefetches these strings in the order in which they lie, before they are read column by column.
    pub fn warm(&self, slots: Range<usize>) {
        let ends = self.ends.get(slots.start..slots.end.min(self.ends.len())).unwrap_or_default();
        if let (Some(&first), Some(&last)) = (ends.first(), ends.last()) {
            ends.chunks(64).for_each(prefetch);
            self.bytes[first..last].chunks(512).for_each(prefetch);
        }
    }

    /// Keeps these, which are in rising order.
    pub fn keep(&mut self, slots: &[u32]) {
        let slots = slots.iter().map(|&slot| slot as usize);
        if self.borrowed.is_some() {
            return self.copy_borrowed(slots);
        } else if self.ends.is_empty() {
            return;
        }
        let (mut ends, mut len) = (Vec::with_capacity(slots.len()), 0);
        for span in slots.map(|slot| span(&self.ends, slot)) {
            self.bytes.copy_within(span.clone(), len);
            len += span.len();
            ends.push(len);
        }
        self.bytes.truncate(len);
        self.ends.clone_from(&ends);
    }

    fn copy_borrowed(&mut self, slots: impl ExactSizeIterator<Item = usize> + Clone) {
        let borrowed = Self { bytes: Vec::new(), ends: Vec::new(), borrowed: self.borrowed.take() };
        self.reserve(slots.len(), slots.clone().map(|slot| borrowed.get(slot).len()).sum());
        slots.for_each(|slot| self.push(borrowed.get(slot)));
    }

    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
        self.ends.shrink_to_fit();
    }

    /// What it has allocated itself.
    pub fn allocated_bytes(&self) -> usize {
        self.bytes.capacity() + self.ends.capacity() * size_of::<usize>()
    }

    /// The memory of the values, counted alike on every machine.
    pub fn held_bytes(&self) -> usize {
        let Some(Borrowed { all, columns, .. }) = &self.borrowed else {
            return 8 * self.ends.len() + self.bytes.len();
        };
        (0..all.ends.len() / columns).map(|slot| 8 + self.get(slot).len()).sum()
    }
}

impl Drop for Strings {
    fn drop(&mut self) {
        free(std::mem::take(&mut self.ends));
        free(std::mem::take(&mut self.bytes));
    }
}

/// The range of item `index`, given where each of some consecutive items ends.
#[inline]
pub(super) fn span(ends: &[usize], index: usize) -> Range<usize> {
    index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]
}
