//! Makes freed memory leave the process.
//!
//! An allocator may keep what is freed for the thread that allocated it. With many threads, the
//! process would then hold many times what the budget counts.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// Less is not worth a call to the system.
const LEAST_BYTES: usize = 16 << 10;

/// Drops a vector, and returns its pages to the system.
pub(crate) fn free<T>(mut values: Vec<T>) {
    values.clear();
    discard(values.spare_capacity_mut());
}

/// Returns the whole pages of `memory` to the system, which loses their contents.
pub(super) fn discard<T>(memory: &mut [MaybeUninit<T>]) {
    /// A multiple of the page size.
    const PAGE: usize = if cfg!(target_arch = "x86_64") { 4 << 10 } else { 64 << 10 };
    if cfg!(not(target_os = "linux")) || size_of_val(memory) < LEAST_BYTES.max(2 * PAGE) {
        return;
    }
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().wrapping_neg() % PAGE;
    let len = (size_of_val(memory) - skipped) / PAGE * PAGE;
    #[cfg(target_os = "linux")]
    // SAFETY: the range is inside `memory`, which is borrowed exclusively and may hold any bytes.
    // The call changes those bytes and nothing else. If it fails, the pages only stay resident.
    unsafe {
        libc::madvise(start.wrapping_add(skipped).cast(), len, libc::MADV_DONTNEED)
    };
    #[cfg(not(target_os = "linux"))]
    let _ = len;
}

/// Drops an arena, and returns the pages that its allocations touched to the system. `touched` is
/// the most that its first chunk has held.
pub(super) fn free_arena(mut arena: bumpalo::Bump, touched: usize) {
    // SAFETY: nothing is allocated from the arena while the iterator lives.
    for (start, len) in unsafe { arena.iter_allocated_chunks_raw() } {
        // SAFETY: these bytes are the arena's, which is owned here, so nothing refers to them.
        discard(unsafe { std::slice::from_raw_parts_mut(start.cast::<MaybeUninit<u8>>(), len) });
    }
    // Earlier samples may have reached further into the chunk than the last one did.
    arena.reset();
    let len = touched.min(arena.chunk_capacity());
    if let Ok(layout) = std::alloc::Layout::array::<u8>(len) {
        let start = arena.alloc_layout(layout).cast::<MaybeUninit<u8>>();
        // SAFETY: the arena has just handed these bytes out, and to nobody else.
        discard(unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), len) });
    }
}
