//! Scratch memory for plain numbers, which is used again without being cleared.
//!
//! It is mapped, so it starts as zeros, and it is lent out only as bytes. So every byte of it always has
//! a value. That cannot be said of a `Bump`, where a value of any type may leave its padding.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};

use memmap2::{MmapMut, MmapRaw};

use crate::{ByteSize, Error, ErrorKind, Result};

/// Many slices are read into from files. On AMD's Zen 3, the kernel's copy takes a tenth longer if it
/// does not start on a cache line, and at some offsets four times as long.
const ALIGNMENT: usize = 64;

#[derive(Default)]
pub(super) struct Slab {
    /// Slices come from the last. There are others only until the sample that has outgrown them ends.
    chunks: RefCell<Vec<MmapRaw>>,
    /// What is lent of the last chunk, and what ever was.
    lent: Cell<usize>,
    touched: Cell<usize>,
    /// The same for the others together.
    lent_before: Cell<usize>,
    touched_before: Cell<usize>,
    /// A size that would have held the last sample that needed several chunks.
    next_capacity: usize,
}

impl Slab {
    /// The size of the last chunk.
    pub fn capacity(&self) -> usize {
        self.chunks.borrow().last().map_or(0, MmapRaw::len)
    }

    /// Where `bytes` more would end, if they fit the last chunk.
    fn end_of(&self, bytes: usize) -> Option<usize> {
        let end = self.lent.get().next_multiple_of(ALIGNMENT).checked_add(bytes)?;
        (end <= self.capacity()).then_some(end)
    }

    /// The memory that has been written to, and so is resident.
    #[inline]
    pub fn resident(&self) -> u64 {
        (self.touched_before.get() + self.touched.get()) as u64
    }

    /// What that would be after lending `bytes` more.
    pub fn resident_with(&self, bytes: usize) -> u64 {
        let growth = self.end_of(bytes).map_or(bytes, |end| end.saturating_sub(self.touched.get()));
        self.resident().saturating_add(growth as u64)
    }

    /// A new chunk has `usual` bytes at least, which cost nothing until they are used.
    #[allow(clippy::mut_from_ref, reason = "each call gives other memory")]
    pub fn lend(&self, bytes: usize, usual: usize) -> Result<&mut [u8]> {
        let end = match self.end_of(bytes).filter(|_| self.capacity() > 0) {
            Some(end) => end,
            None => self.add_chunk(bytes.max(usual).max(self.next_capacity)).map(|()| bytes)?,
        };
        self.lent.set(end);
        self.touched.set(self.touched.get().max(end));
        let chunk = self.chunks.borrow().last().expect("one was found or added").as_mut_ptr();
        // SAFETY: the range is inside the chunk, and after all that was lent before. Chunks never move,
        // and only `reset` and `drop` unmap them or lend a range again, which both end this borrow.
        Ok(unsafe { std::slice::from_raw_parts_mut(chunk.add(end - bytes), bytes) })
    }

    #[cold]
    fn add_chunk(&self, bytes: usize) -> Result<()> {
        let chunk = MmapMut::map_anon(bytes.max(ALIGNMENT)).map_err(|cause| {
            let size = ByteSize(bytes as u64);
            Error::new(ErrorKind::Memory, format_args!("no memory for {size} of a sample: {cause}"))
        })?;
        self.chunks.borrow_mut().push(chunk.into());
        self.lent_before.update(|before| before + self.lent.take());
        self.touched_before.update(|before| before + self.touched.take());
        Ok(())
    }

    /// Takes back all that was lent, and tells how much that was.
    #[inline]
    pub fn reset(&mut self) -> u64 {
        let lent = self.lent.take() + self.lent_before.take();
        if self.chunks.get_mut().len() > 1 {
            *self = Self { next_capacity: lent + lent / 4, ..Self::default() };
        }
        lent as u64
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn slices_do_not_overlap_and_an_outgrown_slab_becomes_one_chunk() {
        let mut slab = super::Slab::default();
        for round in 0..2 {
            let slices = [100, 5000, 0, 3].map(|bytes| slab.lend(bytes, 4096).unwrap());
            let slices = slices.into_iter().zip(1..).map(|(slice, value)| {
                slice.fill(value);
                (&*slice, value)
            });
            for (slice, value) in slices.collect::<Vec<_>>() {
                assert!(
                    slice.iter().all(|&own| own == value)
                        && slice.as_ptr().addr().is_multiple_of(64)
                );
            }
            assert_eq!(slab.chunks.borrow().len() == 1, round == 1);
            assert!((5103..5400).contains(&slab.resident()) && slab.reset() >= 5103);
        }
    }
}
