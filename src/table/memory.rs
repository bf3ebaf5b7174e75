//! The memory of a block's rows.

use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

const HUGE_PAGE: usize = 2 << 20;

/// Bytes that are in huge pages if they nearly fill them. A shuffle reads a window at random, and
/// with small pages nearly every row would miss the processor's table of them.
#[derive(Default)]
pub(super) struct RowMemory(Option<MmapMut>);

impl RowMemory {
    /// Makes room for `bytes`. What was there may be lost.
    pub fn reserve(&mut self, bytes: usize) -> std::io::Result<()> {
        if self.len() < bytes {
            // Pages that are never touched cost nothing, so there is room for the next block too.
            let memory = MmapMut::map_anon(bytes.next_multiple_of(if bytes > HUGE_PAGE {
                HUGE_PAGE
            } else {
                bytes.next_power_of_two()
            }))?;
            #[cfg(target_os = "linux")]
            let _only_advice = memory.advise_range(
                memmap2::Advice::HugePage,
                0,
                ((bytes + bytes / 8) / HUGE_PAGE * HUGE_PAGE).min(memory.len()),
            );
            self.0 = Some(memory);
        }
        Ok(())
    }
}

impl Deref for RowMemory {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl DerefMut for RowMemory {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.as_deref_mut().unwrap_or_default()
    }
}
