//! The two steps of reading CSV text that look at every byte, done sixteen bytes at a time.

use wide::{i16x8, u8x16, u16x8, u64x2};

/// [`parse_f32`] reads this much from a field's start on.
const WINDOW: usize = 32;
const MOST_WHOLE_DIGITS: usize = 7;
/// What fifteen digits are worth, by how many of them are whole.
const SCALES: [f64; MOST_WHOLE_DIGITS + 1] = [1e-15, 1e-14, 1e-13, 1e-12, 1e-11, 1e-10, 1e-9, 1e-8];
/// The low bits of an `f64` that lies half way between two `f32`s.
const HALF_WAY: u64 = 1 << 28;
/// If the digits that were read make this much, the rest change those bits by less than [`MOST_ERROR`].
const LEAST_CUT_NUMBER: i64 = 10_000_000_000;
const MOST_ERROR: u64 = 1 << 20;

/// Shows `visit` the place of each separator and each byte that ends a line, and then the text's length.
#[inline]
pub(super) fn for_each_end(text: &[u8], separator: u8, mut visit: impl FnMut(usize)) {
    let [separators, line_feeds, returns] = [separator, b'\n', b'\r'].map(u8x16::splat);
    let (whole, rest) = text.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    last[rest.len()] = b'\n';
    for (number, chunk) in whole.iter().chain([&last]).enumerate() {
        let mut ends = 0;
        for (part, bytes) in chunk.as_chunks::<16>().0.iter().enumerate() {
            let bytes = u8x16::from(*bytes);
            let found =
                bytes.simd_eq(separators) | bytes.simd_eq(line_feeds) | bytes.simd_eq(returns);
            ends |= u64::from(found.to_bitmask()) << (16 * part);
        }
        while ends != 0
            && let at = 64 * number + ends.trailing_zeros() as usize
            && at <= text.len()
        {
            visit(at);
            ends &= ends - 1;
        }
    }
}

/// The first `len` bytes of `rest`, read as an `f64` and rounded. None unless they are a plain decimal whose first
/// fifteen digits tell that result.
#[inline]
pub(super) fn parse_f32(rest: &[u8], len: usize, decimal_mark: u8) -> Option<f32> {
    // Bytes are regrouped as words below.
    let signed = rest.first_chunk::<{ WINDOW + 1 }>().filter(|_| cfg!(target_endian = "little"))?;
    let sign = usize::from(signed[0] == b'-');
    let (window, len) = (signed[sign..].first_chunk::<WINDOW>()?, len.wrapping_sub(sign));
    if len >= WINDOW {
        return None;
    }
    let digits = bytemuck::cast::<_, [u8x16; 2]>(*window).map(|bytes| bytes - u8x16::splat(b'0'));
    let [front, back] = digits.map(|own| own.min(u8x16::splat(9)).simd_eq(own).to_bitmask());
    let others = !(front | back << 16) & ((1 << len) - 1);
    let whole_len = (others | 1 << len).trailing_zeros() as usize;
    if !(1..=MOST_WHOLE_DIGITS).contains(&whole_len)
        || others & others.wrapping_sub(1) != 0
        || (others != 0 && window[whole_len] != decimal_mark)
    {
        return None;
    }
    // The whole digits move on by one, into the place of the mark.
    let moved: u8x16 = bytemuck::cast(bytemuck::cast::<_, u64x2>(digits[0]) << 8u32);
    let (before, after) = (front_mask(whole_len + 1), front_mask(len));
    let number = sixteen_digits(before & moved | digits[0] & after & !before);
    let value = number as f64 * SCALES[whole_len];
    let from_half_way = (value.to_bits() % (2 * HALF_WAY)).abs_diff(HALF_WAY);
    let is_sure = from_half_way > MOST_ERROR && (len <= 16 || number >= LEAST_CUT_NUMBER);
    is_sure.then(|| f32::from_bits((value as f32).to_bits() | (sign as u32) << 31))
}

/// Ones in the first `count` bytes, of 32 at most.
#[inline]
fn front_mask(count: usize) -> u8x16 {
    static ONES_THEN_ZEROS: [[u8; 32]; 2] = [[0xFF; 32], [0; 32]];
    bytemuck::pod_read_unaligned(&ONES_THEN_ZEROS.as_flattened()[32 - count..][..16])
}

#[inline]
fn sixteen_digits(digits: u8x16) -> i64 {
    let pairs = (bytemuck::cast::<_, u16x8>(digits) * u16x8::splat(10 << 8 | 1)) >> 8u32;
    let fours =
        bytemuck::cast::<_, i16x8>(pairs).dot(i16x8::from([100, 1, 100, 1, 100, 1, 100, 1]));
    let fours = i16x8::from_i32x8_saturate(bytemuck::cast([fours; 2]));
    let [first, second, ..] = fours.dot(i16x8::from([10_000, 1, 10_000, 1, 0, 0, 0, 0])).to_array();
    i64::from(first) * 100_000_000 + i64::from(second)
}

#[cfg(test)]
mod tests {
    use super::parse_f32;
    use crate::Rng;

    fn read(text: &str) -> Option<f32> {
        let found = parse_f32(format!("{text},1.5{:40}", "").as_bytes(), text.len(), b'.');
        let expected = text.parse::<f64>().ok().map(|value| (value as f32).to_bits());
        assert!(found.is_none() || found.map(f32::to_bits) == expected, "{text}");
        found
    }

    #[test]
    fn it_gives_what_a_full_parser_gives_or_nothing() {
        let (mut rng, mut taken) = (Rng::new(1), 0);
        for round in 0..30_000 {
            let value = rng.range(-1.0..1.0f64) * 10f64.powi(rng.range(-4..7));
            taken += usize::from(read(&format!("{value:.*}", round % 22)).is_some());
            // Half way between two results, the last digits decide.
            let single = value as f32;
            read(&format!(
                "{:.*}",
                8 + round % 15,
                f64::from(single).midpoint(single.next_up().into())
            ));
            let noise: String = (0..rng.range(0..12))
                .map(|_| char::from(b"0159.-e+ "[rng.range(0..9usize)]))
                .collect();
            read(&noise);
        }
        assert!(taken > 27_000, "{taken}");
        assert_eq!(["-0", "7.", "0012.50"].map(read), [-0.0, 7.0, 12.5].map(Some));
    }
}
