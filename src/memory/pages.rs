//! Makes freed memory leave the process.
//!
//! An allocator may keep what is freed for the thread that allocated it. With many threads, the
//! process would then hold many times what the budget counts.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// Less is not worth a call to the system.
const LEAST_BYTES: usize = 16 << 10;
/// How much may be freed before the allocator is asked to return what it keeps.
const TRIM_AFTER_BYTES: u64 = 16 << 20;

/// Drops a vector, and returns its pages to the system. Small vectors share their pages, so those
/// are returned later, many at a time.
pub(crate) fn free<T>(mut values: Vec<T>) {
    values.clear();
    match size_of_val(values.spare_capacity_mut()) {
        0 => {}
        bytes @ ..LEAST_BYTES => count_churn(bytes as u64),
        _ => discard(values.spare_capacity_mut()),
    }
}

/// Counts memory that is freed and will be allocated again, as happens on uneven data. The
/// allocator keeps more and more then, unless it is trimmed now and again.
pub(super) fn count_churn(bytes: u64) {
    static SINCE_TRIM: AtomicU64 = AtomicU64::new(0);
    if SINCE_TRIM.fetch_add(bytes, Relaxed) > TRIM_AFTER_BYTES {
        SINCE_TRIM.store(0, Relaxed);
        trim_allocator();
    }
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

/// Has the allocator return all that it keeps, since other crates free their buffers to it too. That
/// walks the whole heap of the process, so it is given a tenth of the time at most.
fn trim_allocator() {
    static NOT_BEFORE: Mutex<Option<Instant>> = Mutex::new(None);
    let Ok(mut not_before) = NOT_BEFORE.try_lock() else { return };
    let start = Instant::now();
    if not_before.is_none_or(|time| start >= time) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: they touch only the allocator's settings and memory that is free, and may be
        // called from any thread.
        unsafe {
            // Trimming does not reach the end of each thread's heap, where glibc comes to keep up
            // to 64 MiB. Setting that stops it from raising the other threshold, so that is set too.
            if not_before.is_none() {
                libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
                libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
            }
            libc::malloc_trim(0)
        };
        *not_before = Some(start + 10 * start.elapsed());
    }
}
