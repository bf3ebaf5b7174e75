//! A shuffle that needs no table.

use super::Rng;

/// Small lengths have few round functions to choose from, and need more rounds to be uniform.
const SMALL_ROUNDS: usize = 8;
const ROUNDS: usize = 3;

/// A keyed bijection on `0..len`.
///
/// It is a Feistel network on a grid of `2^k` columns and just enough rows. The few results that
/// fall past `len` are fed in again until they land inside.
#[derive(Clone, Debug)]
pub(crate) struct Permutation {
    len: u64,
    column_bits: u32,
    rows: u64,
    rounds: usize,
    keys: [[u64; 2]; SMALL_ROUNDS],
}

impl Permutation {
    pub fn new(len: u64, key: u64) -> Self {
        let cells = len.max(64);
        let column_bits = cells.ilog2().div_ceil(2);
        let mut rng = Rng::new(key);
        Self {
            len,
            column_bits,
            rows: cells.div_ceil(1 << column_bits),
            rounds: if len < 1 << 16 { SMALL_ROUNDS } else { ROUNDS },
            keys: std::array::from_fn(|_| [rng.random(), rng.random()]),
        }
    }

    pub fn get(&self, position: u64) -> u64 {
        assert!(position < self.len);
        let mut value = [position];
        loop {
            self.step(&mut value);
            if value[0] < self.len {
                return value[0];
            }
        }
    }

    /// Replaces each position by its value.
    pub fn apply(&self, positions: &mut [usize]) {
        let (groups, rest) = positions.as_chunks_mut();
        apply_in_groups(self, groups);
        rest.iter_mut().for_each(|position| *position = self.get(*position as u64) as usize);
    }

    #[inline(always)]
    fn step<const N: usize>(&self, values: &mut [u64; N]) {
        let (mask, mut rows, mut columns) = ((1 << self.column_bits) - 1, [0; N], [0; N]);
        for n in 0..N {
            (rows[n], columns[n]) = (values[n] >> self.column_bits, values[n] & mask);
        }
        for [first, second] in &self.keys[..self.rounds] {
            for n in 0..N {
                columns[n] = (columns[n] + hash(rows[n], *first)) & mask;
                let moved = rows[n] + ((hash(columns[n], *second) * self.rows) >> 32);
                rows[n] = moved.min(moved.wrapping_sub(self.rows));
            }
        }
        for n in 0..N {
            values[n] = rows[n] << self.column_bits | columns[n];
        }
    }
}

/// Many at a time hide the multiplier's latency, and fill the vector registers.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn apply_in_groups(permutation: &Permutation, groups: &mut [[usize; 32]]) {
    for group in groups {
        let mut values = group.map(|position| position as u64);
        permutation.step(&mut values);
        for (position, value) in group.iter_mut().zip(values) {
            *position =
                if value < permutation.len { value } else { permutation.get(*position as u64) }
                    as usize;
        }
    }
}

/// Thirty-two well-mixed bits.
#[inline(always)]
fn hash(value: u64, key: u64) -> u64 {
    let x = (value ^ key).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (x ^ (x >> 32)).wrapping_mul(0x94D0_49BB_1331_11EB) >> 32
}
