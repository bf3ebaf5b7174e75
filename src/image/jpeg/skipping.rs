//! A lookup table that passes over as many coefficients as its index holds, for blocks outside a crop.
//!
//! No value is wanted of those, so an entry takes two bytes, and the table can have a longer index than the decoder's.

use super::huffman::END_OF_BLOCK;

const INDEX_BITS: usize = 12;

#[derive(Clone, Copy, Default)]
#[repr(C, align(2))]
pub(super) struct Skip {
    /// The bits to consume; 0 if the first code is longer than the index.
    pub bits: u8,
    /// How far the position moves, and [`END_OF_BLOCK`] more if the last code ends the block, or is too long.
    pub advance: u8,
}

/// One code with its value's bits.
#[derive(Clone, Copy, Default)]
pub(super) struct Code {
    pub length: u8,
    pub skip: Skip,
}

/// The entries for an index of n bits start at 2^n. All but the longest only serve to make the next.
pub(super) struct SkipTable([Skip; 2 << INDEX_BITS]);

impl SkipTable {
    pub fn new() -> Self {
        Self([Skip::default(); _])
    }

    #[inline(always)]
    pub fn look_up(&self, window: u64) -> &Skip {
        &self.0[(1 << INDEX_BITS) + (window >> (64 - INDEX_BITS)) as usize]
    }

    /// `codes` are in the order of their bits.
    pub fn fill(&mut self, codes: &[Code]) {
        fill(&mut self.0, codes);
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn fill(entries: &mut [Skip; 2 << INDEX_BITS], codes: &[Code]) {
    let least_bits = codes.iter().map(|code| usize::from(code.skip.bits)).min().unwrap_or(1);
    for index_bits in (0..=INDEX_BITS.saturating_sub(least_bits)).chain([INDEX_BITS]) {
        let (shorter, later) = entries.split_at_mut(1 << index_bits);
        let mut rest = &mut later[..1 << index_bits];
        for &Code { length, skip: first } in
            codes.iter().take_while(|code| usize::from(code.length) <= index_bits)
        {
            let own;
            (own, rest) = rest.split_at_mut(1 << (index_bits - usize::from(length)));
            let spare_bits = index_bits.saturating_sub(first.bits.into());
            if first.advance >= END_OF_BLOCK || spare_bits == 0 {
                own.fill(first);
                continue;
            }
            for (entry, next) in own.iter_mut().zip(&shorter[1 << spare_bits..2 << spare_bits]) {
                let fits = first.advance + next.advance % END_OF_BLOCK < END_OF_BLOCK;
                let next = if fits { *next } else { Skip::default() };
                *entry =
                    Skip { bits: first.bits + next.bits, advance: first.advance + next.advance };
            }
            // The same again for every value of the first coefficient.
            for doubling in spare_bits..index_bits - usize::from(length) {
                own.copy_within(..1 << doubling, 1 << doubling);
            }
        }
        rest.fill(Skip {
            bits: 0,
            advance: if index_bits == INDEX_BITS { END_OF_BLOCK } else { 0 },
        });
    }
}
