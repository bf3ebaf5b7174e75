//! A hint that memory will soon be read.
#![allow(unsafe_code)]

/// A gather asks for rows this far ahead of the one it copies.
pub(crate) const ROWS_AHEAD: usize = 12;

/// Starts to load the front of `row` into the cache. The processor finds the rest by itself.
#[inline(always)]
pub(crate) fn prefetch<T>(row: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..(row.as_ptr().addr() % 64 + size_of_val(row)).min(512)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, which reads nothing and never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(row.as_ptr().cast::<i8>().wrapping_add(offset)) }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = row;
}
