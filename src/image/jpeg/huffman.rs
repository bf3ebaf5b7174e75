//! Lookup tables that decode up to two coefficients in one step.
//!
//! Decoding is a chain in which each lookup waits for the last, so the time goes with the number of
//! lookups. An entry tells only where the values' bits lie, and they are extracted off that chain.
//! So only the two codes have to fit in the index, not the second value's bits.
//!
//! A *window* is the next 64 bits of the scan, the first of them at the top.

use super::skipping::{Code, Skip, SkipTable};
use crate::BoxError;

/// A block has only one DC code, so a small table will do. It leaves the cache to the AC tables.
pub(super) type DcTable = Table<{ 1 << 8 }>;
pub(super) type AcTable = Table<{ 1 << 10 }>;

pub(super) const END_OF_BLOCK: u8 = 64;

/// Two entries and an index must fit in the 57 bits of one load. Only values that no 8-bit picture has make
/// an entry longer, and those are treated like long codes.
const MOST_ENTRY_BITS: u8 = 23;

/// Where one coefficient's bits lie in a window.
#[derive(Clone, Copy)]
pub(super) struct Coefficient {
    /// Its distance in zigzag order from the current position.
    pub offset: u8,
    /// The shift after which the window starts with the last bit of its code.
    shift: u8,
    /// How many bits of that window come after its value.
    spare: u8,
}

impl Coefficient {
    /// The bits of its value, with a one in front of them to mark their number.
    #[inline(always)]
    pub fn marked_bits(&self, window: u64) -> usize {
        let marked = window.wrapping_shl(self.shift.into()) | 1 << 63;
        usize::from(marked.wrapping_shr(self.spare.into()) as u16)
    }

    /// The bits of the window up to its last one.
    #[inline(always)]
    pub fn end(&self) -> u8 {
        64 + self.shift - self.spare
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Entry {
    /// The bits to consume; 0 if the code is longer than the index.
    pub bits: u8,
    /// How far the position moves; 64 or more at the end of a block, and for a long code.
    pub advance: u8,
    pub first: Coefficient,
    /// The same as `first` if there is only one.
    pub second: Coefficient,
}

impl Entry {
    /// It leaves the decoder's loop, which so needs no other test for it.
    const LONG_CODE: Self = {
        let zero = Coefficient { offset: 0, shift: 0, spare: 63 };
        Self { bits: 0, advance: END_OF_BLOCK, first: zero, second: zero }
    };

    #[inline(always)]
    fn single(code_bits: u8, symbol: u8) -> Self {
        let (run, size) = (symbol >> 4, symbol & 15);
        let ends_block = size == 0 && run != 15;
        let (offset, advance) = if ends_block { (0, END_OF_BLOCK) } else { (run, run + 1) };
        let first = Coefficient { offset, shift: code_bits - 1, spare: 63 - size };
        Self { bits: code_bits + size, advance, first, second: first }
    }

    fn followed_by(self, next: Self) -> Self {
        let mut second = next.first;
        second.offset += self.advance;
        second.shift += self.bits;
        let (bits, advance) = (self.bits + next.bits, self.advance + next.advance);
        Self { bits, advance, first: self.first, second }
    }
}

pub(super) struct Table<const ENTRIES: usize> {
    entries: [Entry; ENTRIES],
    /// The segment that it was built from: sixteen counts, then the symbols.
    definition: Vec<u8>,
    /// For each length, the first code that is too large, moved to the top of 16 bits.
    ends: [u32; 17],
    /// For each length, what turns a code into its symbol's place in the definition.
    to_place: [i32; 17],
}

impl<const ENTRIES: usize> Table<ENTRIES> {
    const INDEX_BITS: u8 = ENTRIES.ilog2() as u8;

    fn new() -> Self {
        Self {
            entries: [Entry::LONG_CODE; ENTRIES],
            definition: Vec::new(),
            ends: [0; 17],
            to_place: [0; 17],
        }
    }

    #[inline(always)]
    pub fn look_up(&self, window: u64) -> &Entry {
        &self.entries[(window >> (64 - Self::INDEX_BITS)) as usize]
    }

    /// Most files use the standard tables, which are then built only once.
    fn load(&mut self, definition: &[u8], is_dc: bool) -> Result<(), BoxError> {
        if self.definition == definition {
            return Ok(());
        }
        self.definition.clear();
        let (mut code, mut place) = (0u32, 16);
        // The entries of the codes that fit the index, each with its length, in order.
        let (mut short, mut short_count) = ([(0, Entry::LONG_CODE); 256], 0);
        for length in 1..=16u8 {
            let symbols = &definition[place..][..definition[usize::from(length) - 1].into()];
            let end = code + symbols.len() as u32;
            if end > 1 << length || (is_dc && symbols.iter().any(|&symbol| symbol > 15)) {
                return Err("the JPEG is damaged: bad Huffman table".into());
            }
            self.ends[usize::from(length)] = end << (16 - length);
            self.to_place[usize::from(length)] = place as i32 - code as i32;
            for &symbol in symbols.iter().filter(|_| length <= Self::INDEX_BITS) {
                short[short_count] = (length, Entry::single(length, symbol));
                short_count += 1;
            }
            code = end << 1;
            place += symbols.len();
        }
        self.fill(&short[..short_count], is_dc);
        self.definition.extend_from_slice(definition);
        Ok(())
    }

    fn fill(&mut self, short_codes: &[(u8, Entry)], is_dc: bool) {
        let mut rest = &mut self.entries[..];
        for &(length, single) in short_codes {
            let own;
            (own, rest) = rest.split_at_mut(ENTRIES >> length);
            let spare_bits = Self::INDEX_BITS.saturating_sub(single.bits);
            if is_dc || single.advance == END_OF_BLOCK || spare_bits == 0 {
                own.fill(if single.bits > MOST_ENTRY_BITS { Entry::LONG_CODE } else { single });
                continue;
            }
            let mut filled = 0;
            for &(length, next) in short_codes.iter().take_while(|code| code.0 <= spare_bits) {
                let count = 1 << (spare_bits - length);
                let both = single.followed_by(next);
                own[filled..filled + count].fill(if both.bits > MOST_ENTRY_BITS {
                    single
                } else {
                    both
                });
                filled += count;
            }
            own[filled..1 << spare_bits].fill(single);
            // The same again for every value of the first coefficient.
            for doubling in spare_bits..Self::INDEX_BITS - length {
                own.copy_within(..1 << doubling, 1 << doubling);
            }
        }
        rest.fill(Entry::LONG_CODE);
    }

    /// The entry for a code at the front of `window` that the table does not have, if it is one.
    #[inline(always)]
    pub fn long_code(&self, window: u64) -> Option<Entry> {
        let top = (window >> 48) as u32;
        let length =
            1 + self.ends[1..].iter().map(|&end| u32::from(top >= end)).sum::<u32>() as usize;
        let place = *self.to_place.get(length)? + (top >> (16 - length)) as i32;
        Some(Entry::single(length as u8, *self.definition.get(place as usize)?))
    }
}

/// The tables of one component.
pub(super) struct Pair {
    pub dc: DcTable,
    pub ac: AcTable,
    pub skips: SkipTable,
}

impl Pair {
    fn load(&mut self, [dc, ac]: [&[u8]; 2]) -> Result<(), BoxError> {
        self.dc.load(dc, true)?;
        if self.ac.definition != ac {
            self.ac.load(ac, false)?;
            let (counts, symbols) = ac.split_at(16);
            let lengths = (1..)
                .zip(counts)
                .flat_map(|(length, &count)| std::iter::repeat_n(length, count.into()));
            let mut codes = [Code::default(); 256];
            let count = codes.iter_mut().zip(lengths.zip(symbols)).fold(
                0,
                |count, (code, (length, &symbol))| {
                    let Entry { bits, advance, .. } = Entry::single(length, symbol);
                    *code = Code { length, skip: Skip { bits, advance } };
                    count + 1
                },
            );
            self.skips.fill(&codes[..count]);
        }
        Ok(())
    }
}

/// A thread's tables, kept from picture to picture.
pub(crate) struct Tables(Box<[Pair]>);

impl Default for Tables {
    fn default() -> Self {
        Self(
            (0..3)
                .map(|_| Pair { dc: Table::new(), ac: Table::new(), skips: SkipTable::new() })
                .collect(),
        )
    }
}

impl Tables {
    /// Takes each component's DC and AC definitions. Components that share theirs share the cache
    /// lines too.
    pub(super) fn load(&mut self, definitions: [[&[u8]; 2]; 3]) -> Result<[&Pair; 3], BoxError> {
        let owners = definitions
            .map(|pair| definitions.iter().position(|other| *other == pair).unwrap_or(0));
        for owner in owners {
            self.0[owner].load(definitions[owner])?;
        }
        Ok(owners.map(|owner| &self.0[owner]))
    }
}
