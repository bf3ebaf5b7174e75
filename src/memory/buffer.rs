//! Bytes that are reserved before they are allocated, and reused by size.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use memmap2::{MmapMut, MmapOptions};

use super::recycler::Recycler;
use super::reservation::Reservation;
use crate::{ByteSize, Error, ErrorKind, Result};

/// Smaller buffers are left to the allocator, which reuses them well.
const LEAST_RECYCLED_BYTES: usize = 4 << 10;
/// Smaller buffers are not mapped, since a process may have only so many mappings.
const LEAST_MAPPED_BYTES: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Like a `Vec<u8>`, but it fails rather than pass the memory limit. It grows on the account of the
/// current thread.
#[derive(Default)]
pub(crate) struct ByteBuffer {
    storage: Storage,
    len: usize,
    home: Weak<Recycler>,
}

#[derive(Default)]
struct Storage {
    /// Only one of these two is used.
    heap: Vec<u8>,
    mapping: Option<MmapMut>,
    _reservation: Reservation,
}

/// Rounds up by at most an eighth, so that buffers of about one size can stand in for each other.
fn size_class(bytes: usize) -> usize {
    let step = (1usize << bytes.max(512).ilog2()) / 8;
    bytes.checked_next_multiple_of(step).unwrap_or(bytes)
}

/// The largest buffer that `bytes` may occupy.
fn most_capacity(bytes: usize) -> usize {
    size_class(bytes.saturating_add(bytes / 8))
}

impl Storage {
    fn new(recycler: &Recycler, bytes: usize, is_filled_at_once: bool) -> Result<Self> {
        let capacity = size_class(bytes);
        if capacity >= LEAST_RECYCLED_BYTES {
            if let Some(spare) = recycler.take(capacity as u64..=most_capacity(bytes) as u64) {
                return Ok(spare);
            }
            recycler.make_room(capacity as u64);
        }
        let _reservation = Reservation::on(recycler.account(), capacity as u64)?;
        if capacity < LEAST_MAPPED_BYTES {
            return Ok(Self { heap: vec![0; capacity], mapping: None, _reservation });
        }
        let mut options = MmapOptions::new();
        // One call for all the small pages takes half the time of a fault for each.
        if is_filled_at_once && capacity < HUGE_PAGE {
            options.populate();
        }
        let mapping = options.len(capacity).map_anon().map_err(|cause| {
            let size = ByteSize(capacity as u64);
            Error::new(ErrorKind::Memory, format_args!("the system refuses {size}: {cause}"))
        })?;
        // A shuffle reads its window at random. With small pages, nearly every row would miss the
        // processor's table of them.
        #[cfg(target_os = "linux")]
        if capacity >= HUGE_PAGE {
            let _only_advice = mapping.advise(memmap2::Advice::HugePage);
        }
        Ok(Self { heap: Vec::new(), mapping: Some(mapping), _reservation })
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        self.mapping.as_deref().unwrap_or(&self.heap)
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        self.mapping.as_deref_mut().unwrap_or(&mut self.heap)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        super::free(std::mem::take(&mut self.heap));
    }
}

impl ByteBuffer {
    pub fn with_capacity(bytes: usize) -> Result<Self> {
        Self::new(bytes, 0)
    }

    fn new(capacity: usize, len: usize) -> Result<Self> {
        let recycler = Recycler::current();
        Ok(Self {
            storage: Storage::new(&recycler, capacity, len == capacity)?,
            len,
            home: Arc::downgrade(&recycler),
        })
    }

    /// `len` bytes to be overwritten. They may hold what an earlier buffer did.
    pub fn with_len(len: usize) -> Result<Self> {
        Self::new(len, len)
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.storage.bytes().len()
    }

    /// Makes room for `additional` more bytes.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let needed = self.len.saturating_add(additional);
        if needed <= self.capacity() {
            return Ok(());
        }
        self.move_to(needed.max(self.len + self.len / 2))
    }

    /// Changes the length. Bytes that are added may hold what an earlier buffer did.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        self.reserve(len.saturating_sub(self.len))?;
        self.len = len;
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline]
    pub fn extend_from_slice(&mut self, bytes: &[u8]) -> Result<()> {
        self.reserve(bytes.len())?;
        self.storage.bytes_mut()[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
        Ok(())
    }

    /// Call this before a buffer is kept for long, so that a small block never pins a large buffer.
    pub fn shrink_to_fit(&mut self) -> Result<()> {
        if self.capacity() > most_capacity(self.len) { self.move_to(self.len) } else { Ok(()) }
    }

    #[cold]
    fn move_to(&mut self, capacity: usize) -> Result<()> {
        let mut moved = Self::with_capacity(capacity)?;
        moved.extend_from_slice(self)?;
        *self = moved;
        Ok(())
    }
}

impl Drop for ByteBuffer {
    fn drop(&mut self) {
        let capacity = self.capacity();
        if capacity >= LEAST_RECYCLED_BYTES
            && let Some(home) = self.home.upgrade()
        {
            home.keep(std::mem::take(&mut self.storage), capacity as u64);
        }
    }
}

impl Deref for ByteBuffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.storage.bytes()[..self.len]
    }
}

impl DerefMut for ByteBuffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage.bytes_mut()[..self.len]
    }
}

impl std::io::Write for ByteBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.extend_from_slice(bytes).map_err(std::io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl AsRef<[u8]> for ByteBuffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::ByteBuffer;
    use crate::ErrorKind;
    use crate::memory::{Account, Budget, Recycler, charging};

    const MB: usize = 1 << 20;

    #[test]
    fn buffers_are_reused_by_size_and_give_way_at_the_limit() {
        let budget = Budget::new(10 * MB as u64);
        let recycler = Recycler::new(Account::new(&budget, "read less"));
        recycler.set_allowance(budget.limit());
        charging(&recycler, || check_reuse(&budget, &recycler));
    }

    fn check_reuse(budget: &Budget, recycler: &Recycler) {
        let address = ByteBuffer::with_len(4 * MB).unwrap().as_ptr();
        assert_eq!((budget.used(), recycler.in_use()), (4 * MB as u64, 0));
        let small = ByteBuffer::with_len(MB).unwrap();
        assert_eq!(small.capacity(), MB);
        assert_eq!(ByteBuffer::with_len(4 * MB - 1000).unwrap().as_ptr(), address);

        let mut large = ByteBuffer::with_len(9 * MB).unwrap();
        assert_eq!(budget.used(), budget.limit());
        let error = large.reserve(1).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Memory);
        assert!(error.to_string().contains("read less"), "{error}");

        drop(small);
        large[..3].copy_from_slice(b"abc");
        large.truncate(3);
        large.shrink_to_fit().unwrap();
        assert_eq!((&large[..], recycler.in_use()), (&b"abc"[..], 64));
        assert_eq!(budget.peak(), budget.limit());
    }
}
