//! From a scan's bits to one block of coefficients.

use super::huffman::{AcTable, Coefficient, END_OF_BLOCK, Entry, Pair};

/// The 64 coefficients of a block, by columns. The decoder is lent what lies behind them too, and
/// never touches it: any byte is then an index that needs no check.
pub(super) type BlockRoom = [i16; 256];

/// Maps a position in zigzag order to its place in a block. What a damaged file has past the last
/// position goes to the place of the DC value, which is written afterwards.
pub(super) const ZIGZAG: [u8; 512] = {
    let (mut table, mut position, mut diagonal) = ([0; 512], 0, 0);
    while diagonal < 15 {
        let mut step = 0;
        while step <= diagonal {
            let row = if diagonal % 2 == 1 { step } else { diagonal - step };
            if row < 8 && diagonal - row < 8 {
                table[position] = 8 * (diagonal - row) + row;
                position += 1;
            }
            step += 1;
        }
        diagonal += 1;
    }
    table
};

/// The value of a coefficient, by its bits with a one in front of them to mark their number.
static VALUES: [i16; 1 << 16] = {
    let mut values = [0; 1 << 16];
    let mut marked = 2usize;
    while marked < values.len() {
        let marker = 1 << marked.ilog2();
        let bits = (marked - marker) as i32;
        let is_negative = bits < marker as i32 / 2;
        values[marked] = if is_negative { bits + 1 - marker as i32 } else { bits } as i16;
        marked += 1;
    }
    values
};

/// Side by side, so that the decoder's loop needs one register for both.
#[repr(C)]
struct Lookups {
    places: [u8; 512],
    values: [i16; 1 << 16],
}
static LOOKUPS: Lookups = Lookups { places: ZIGZAG, values: VALUES };

/// The bytes from a block's start on. No block is longer than 256, so any byte is an index that needs no check.
type BlockBytes = [u8; 256 + 8];

/// A place in a scan.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    scan: &'a [u8],
    /// The current block starts in this byte, from which `at` counts the bits.
    start: usize,
    bytes: &'a BlockBytes,
    at: usize,
    /// The next 57 bits at least.
    window: u64,
    /// The next 16 at least. They come from the window before, so a lookup need not wait for this one.
    early: u64,
}

impl<'a> Bits<'a> {
    #[inline(always)]
    pub fn new(scan: &'a [u8], bit: usize) -> Option<Self> {
        let bytes = scan.get(bit / 8..)?.first_chunk()?;
        let mut bits = Self { scan, start: bit / 8, bytes, at: bit % 8, window: 0, early: 0 };
        bits.consume(0);
        Some(Self { early: bits.window, ..bits })
    }

    /// Its number in the scan.
    #[inline(always)]
    pub fn next_bit(&self) -> usize {
        8 * self.start + self.at
    }

    #[inline(always)]
    fn consume(&mut self, bits: u8) {
        self.early = self.window.wrapping_shl(bits.into());
        self.at += usize::from(bits);
        let word = self.bytes[usize::from((self.at / 8) as u8)..].first_chunk();
        self.window = u64::from_be_bytes(*word.expect("there are eight more")) << (self.at % 8);
    }

    /// Decodes one block into a zeroed `block`, all but its DC value, whose change it returns. With
    /// `KEEP` false it only passes over the rest. Returns `None` on a code that does not exist.
    #[inline(always)]
    pub fn block<const KEEP: bool>(&mut self, tables: &Pair, block: &mut BlockRoom) -> Option<i16> {
        (self.start, self.at) = (self.start + self.at / 8, self.at % 8);
        self.bytes = self.scan.get(self.start..)?.first_chunk()?;
        let change = self.dc(tables)?;
        if KEEP {
            self.ac(&tables.ac, block)?;
        } else {
            self.pass_over_ac(tables)?;
        }
        Some(change)
    }

    #[inline(always)]
    fn dc(&mut self, tables: &Pair) -> Option<i16> {
        let mut entry = *tables.dc.look_up(self.early);
        if entry.bits == 0 {
            std::hint::cold_path();
            entry = tables.dc.long_code(self.window)?;
        }
        let change = LOOKUPS.values[entry.first.marked_bits(self.window)];
        self.consume(entry.bits);
        Some(change)
    }

    #[inline(always)]
    fn pass_over_ac(&mut self, tables: &Pair) -> Option<()> {
        let mut position = 1;
        loop {
            let mut skip = tables.skips.look_up(self.early);
            while position + usize::from(skip.advance) < 64 {
                position += usize::from(skip.advance);
                self.consume(skip.bits);
                skip = tables.skips.look_up(self.early);
            }
            if skip.bits > 0 && position + usize::from(skip.advance % END_OF_BLOCK) < 64 {
                self.consume(skip.bits);
                return Some(());
            }
            // A code is too long, or the last coefficient is among these, and the next block follows it.
            loop {
                let mut entry = *tables.ac.look_up(self.early);
                if entry.bits == 0 {
                    entry = tables.ac.long_code(self.window)?;
                }
                let is_full = position + usize::from(entry.first.offset) >= 63;
                self.consume(std::hint::select_unpredictable(
                    is_full,
                    entry.first.end(),
                    entry.bits,
                ));
                position += usize::from(entry.advance);
                if position >= 64 {
                    return Some(());
                } else if skip.bits == 0 {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    fn ac(&mut self, table: &AcTable, block: &mut BlockRoom) -> Option<()> {
        let mut position = 1;
        loop {
            let mut entry = table.look_up(self.early);
            let (mut bits, mut advance) = (entry.bits, usize::from(entry.advance));
            // Loading a window takes longer than a lookup. So the loop uses what is left of the one before,
            // which `MOST_ENTRY_BITS` keeps long enough.
            let mut window = self.window;
            while position + advance < 64 {
                write(entry, window, position, block);
                entry = table.look_up(window.wrapping_shl(bits.into()));
                self.consume(bits);
                (window, position) = (self.early, position + advance);
                (bits, advance) = (entry.bits, usize::from(entry.advance));
            }
            if bits > 0 {
                // After the last coefficient comes the next block, not this entry's second.
                let window = self.window;
                let is_full = position + usize::from(entry.first.offset) >= 63;
                self.consume(std::hint::select_unpredictable(is_full, entry.first.end(), bits));
                write(entry, window, position, block);
                return Some(());
            }
            std::hint::cold_path();
            let long = table.long_code(self.window)?;
            write(&long, self.window, position, block);
            self.consume(long.bits);
            position += usize::from(long.advance);
            if position >= 64 {
                return Some(());
            }
        }
    }
}

#[inline(always)]
fn write(entry: &Entry, window: u64, position: usize, block: &mut BlockRoom) {
    let place = |of: &Coefficient| LOOKUPS.places[position + usize::from(of.offset)];
    let value = |of: &Coefficient| LOOKUPS.values[of.marked_bits(window)];
    let places = [place(&entry.first), place(&entry.second)];
    let values = [value(&entry.first), value(&entry.second)];
    block[usize::from(places[0])] = values[0];
    block[usize::from(places[1])] = values[1];
}
