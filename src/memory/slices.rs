//! Slices in an arena. Each is reserved first, which may wait for other large samples to be done.
#![allow(unsafe_code)]

use std::alloc::Layout;

use bytemuck::Pod;

use super::Arena;
use crate::{ByteSize, Error, ErrorKind, Result};

impl Arena<'_> {
    /// `len` default values.
    pub fn zeroed<T: Copy + Default>(&self, len: usize) -> Result<&mut [T]> {
        let size = self.claim_for::<T>(len)?;
        self.bump().try_alloc_slice_fill_copy(len, T::default()).map_err(|_| no_memory(size))
    }

    /// `len` values that are left from earlier samples, so the caller must write all that it reads.
    /// A debug build fills them with 0xA5 bytes, so that tests notice one that is skipped.
    #[allow(clippy::mut_from_ref, reason = "each call gives new memory")]
    pub fn to_overwrite<T: Pod>(&self, len: usize) -> Result<&mut [T]> {
        let size = self.claim_for::<T>(len)?;
        // Many of these are read into from files. On AMD's Zen 3, the kernel's copy takes a tenth
        // longer if it does not start on a cache line, and at some offsets four times as long.
        let layout = Layout::array::<T>(len).and_then(|layout| layout.align_to(64));
        let layout = layout.map_err(|_| no_memory(size))?;
        let start = self.bump().try_alloc_layout(layout).map_err(|_| no_memory(size))?.as_ptr();
        // SAFETY: the memory is new, has this layout, and lives until the arena is reset, which takes
        // `&mut self`. Its bytes then count as initialised, and any bytes are a `Pod`.
        unsafe {
            initialise(start, layout.size());
            Ok(std::slice::from_raw_parts_mut(start.cast(), len))
        }
    }

    fn claim_for<T>(&self, len: usize) -> Result<ByteSize> {
        let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
        self.claim(bytes).map(|()| ByteSize(bytes))
    }
}

/// Gives some value to each byte, where it can without writing any.
///
/// # Safety
/// The bytes must be valid for writing.
unsafe fn initialise(start: *mut u8, len: usize) {
    #[cfg(all(not(debug_assertions), any(target_arch = "x86_64", target_arch = "aarch64")))]
    // SAFETY: it has no instructions. The compiler must assume that it wrote the bytes.
    unsafe {
        std::arch::asm!("/* {} {} */", in(reg) start, in(reg) len, options(nostack, preserves_flags));
    }
    #[cfg(not(all(not(debug_assertions), any(target_arch = "x86_64", target_arch = "aarch64"))))]
    // SAFETY: the caller promises it.
    unsafe {
        start.write_bytes(0xA5, len);
    }
}

fn no_memory(size: ByteSize) -> Error {
    Error::new(ErrorKind::Memory, format_args!("no memory for {size} of a sample"))
}
