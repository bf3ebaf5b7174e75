//! Lookup tables that decode up to two coefficients in one step.
//!
//! Decoding is a chain in which each lookup waits for the last, so the time goes with the number of
//! lookups. An entry tells only where the values' bits lie, and they are extracted off that chain.
//! So only the two codes have to fit in the index, not the second value's bits.

use crate::BoxError;

pub(super) const INDEX_BITS: u32 = 11;
const ENTRIES: usize = 1 << INDEX_BITS;
const END_OF_BLOCK: u8 = 64;

/// Where one coefficient's bits lie in a 64-bit window.
#[derive(Clone, Copy, Default)]
pub(super) struct Coefficient {
    /// Its distance in zigzag order from the current position.
    pub offset: u8,
    /// The bits of the window after its last one.
    pub shift: u8,
    pub size: u8,
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(super) struct Entry {
    /// The bits to consume; 0 if the code is longer than the index.
    pub bits: u8,
    /// How far the position moves; 64 or more at the end of a block.
    pub advance: u8,
    pub first: Coefficient,
    /// The same as `first` if there is only one.
    pub second: Coefficient,
}

impl Entry {
    fn single(code_bits: u8, symbol: u8, is_dc: bool) -> Self {
        let (run, size) = (symbol >> 4, symbol & 15);
        let ends_block = !is_dc && size == 0 && run != 15;
        let (offset, advance) = if ends_block { (0, END_OF_BLOCK) } else { (run, run + 1) };
        let first = Coefficient { offset, shift: 64 - code_bits - size, size };
        Self { bits: code_bits + size, advance, first, second: first }
    }
}

pub(super) struct Table {
    pub entries: [Entry; ENTRIES],
    /// The segment that it was built from: sixteen counts, then the symbols.
    definition: Vec<u8>,
    /// For each length: the first code that is too large, and what turns a code into an index.
    limits: [(u32, i32); 17],
    is_dc: bool,
}

impl Table {
    fn new(is_dc: bool) -> Self {
        Self {
            entries: [Entry::default(); ENTRIES],
            definition: Vec::new(),
            limits: Default::default(),
            is_dc,
        }
    }

    /// Most files use the standard tables, which are then built only once.
    fn load(&mut self, definition: &[u8]) -> Result<(), BoxError> {
        if self.definition == definition {
            return Ok(());
        }
        self.definition.clear();
        let (mut code, mut index, mut filled) = (0u32, 16, 0);
        for length in 1..=16 {
            let symbols = &definition[index..][..definition[length as usize - 1].into()];
            let end = code + symbols.len() as u32;
            if end > 1 << length || (self.is_dc && symbols.iter().any(|&symbol| symbol > 15)) {
                return Err("the JPEG is damaged: bad Huffman table".into());
            }
            self.limits[length as usize] = (end, index as i32 - code as i32);
            for &symbol in symbols.iter().filter(|_| length <= INDEX_BITS) {
                let count = 1 << (INDEX_BITS - length);
                self.entries[filled..filled + count].fill(Entry::single(
                    length as u8,
                    symbol,
                    self.is_dc,
                ));
                filled += count;
            }
            (code, index) = (end << 1, index + symbols.len());
        }
        self.entries[filled..].fill(Entry::default());
        if !self.is_dc {
            self.pair_up();
        }
        self.definition.extend_from_slice(definition);
        Ok(())
    }

    fn pair_up(&mut self) {
        let singles = self.entries;
        for (index, entry) in self.entries.iter_mut().enumerate() {
            let next = singles[(index << entry.bits.min(INDEX_BITS as u8)) % ENTRIES];
            let codes_end = u32::from(entry.bits + next.bits - next.first.size);
            if entry.bits > 0
                && next.bits > 0
                && entry.advance < END_OF_BLOCK
                && codes_end <= INDEX_BITS
            {
                let Coefficient { offset, shift, size } = next.first;
                entry.second =
                    Coefficient { offset: entry.advance + offset, shift: shift - entry.bits, size };
                (entry.bits, entry.advance) =
                    (entry.bits + next.bits, entry.advance + next.advance);
            }
        }
    }

    /// The entry for a code at the front of `window` that is longer than the index, if it is one.
    #[inline]
    pub fn long_code(&self, window: u64) -> Option<Entry> {
        (INDEX_BITS + 1..=16).find_map(|length| {
            let (code, (end, to_index)) =
                ((window >> (64 - length)) as u32, self.limits[length as usize]);
            let symbol =
                self.definition.get((code as i32 + to_index) as usize).filter(|_| code < end)?;
            Some(Entry::single(length as u8, *symbol, self.is_dc))
        })
    }
}

/// A thread's tables, kept from picture to picture: a DC and an AC table for each component.
pub(crate) struct Tables(Box<[[Table; 2]]>);

impl Default for Tables {
    fn default() -> Self {
        Self((0..3).map(|_| [Table::new(true), Table::new(false)]).collect())
    }
}

impl Tables {
    /// Returns each component's pair. Components that share theirs share the cache lines too.
    pub(super) fn load(
        &mut self,
        definitions: [[&[u8]; 2]; 3],
    ) -> Result<[&[Table; 2]; 3], BoxError> {
        let owners = definitions
            .map(|pair| definitions.iter().position(|other| *other == pair).unwrap_or(0));
        for owner in owners {
            self.0[owner]
                .iter_mut()
                .zip(definitions[owner])
                .try_for_each(|(table, bytes)| table.load(bytes))?;
        }
        Ok(owners.map(|owner| &self.0[owner]))
    }
}
