//! The random generator, and the keys that seed it.

use std::ops::{Range, RangeInclusive};

use crate::system::prefetch::prefetch;

const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// The output function of SplitMix64.
#[inline]
fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// A key that depends on `key` and `part`, and looks unrelated to both.
#[inline]
pub(crate) fn derive_key(key: u64, part: u64) -> u64 {
    scramble(scramble(key.wrapping_add(GOLDEN)) ^ part.wrapping_mul(GOLDEN))
}

/// Keeps the draws made for different reasons apart. The numbers are part of the stored format.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Order = 1,
    Sample = 2,
    Batch = 3,
    Substitute = 4,
    Buckets = 5,
    Window = 6,
    Mix = 7,
    Split = 8,
}

impl Purpose {
    pub fn key(self, seed: u64, epoch: u64) -> u64 {
        derive_key(derive_key(seed, self as u64), epoch)
    }
}

/// A small, fast generator whose draws are the same on every machine and in every release.
///
/// Each sample gets its own through [`Context::rng`](crate::Context::rng). It is not for secrets.
///
/// ```
/// let mut rng = batchwell::Rng::new(7);
/// let unit: f32 = rng.random();
/// assert!((0.0..1.0).contains(&unit) && rng.range(1..=6) <= 6);
/// ```
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    /// A generator with this seed.
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self(scramble(seed))
    }

    /// Another generator for each `part`. This one does not move.
    #[inline]
    #[cfg_attr(not(feature = "open"), allow(dead_code))]
    pub(crate) fn derived(&self, part: u64) -> Self {
        Self::new(derive_key(self.0, part))
    }

    #[inline]
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN);
        scramble(self.0)
    }

    /// Uniform in `0..bound`, where a bound of 0 stands for 2^64.
    #[inline]
    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        if bound == 0 {
            return self.next();
        }
        loop {
            let wide = u128::from(self.next()) * u128::from(bound);
            if wide as u64 >= bound || wide as u64 >= bound.wrapping_neg() % bound {
                return (wide >> 64) as u64;
            }
        }
    }

    /// Any integer of up to 64 bits, either `bool`, or a float from 0 up to but not including 1.
    #[inline]
    pub fn random<T: Random>(&mut self) -> T {
        T::from_bits(self.next())
    }

    /// A number from a range, uniformly. An empty range of floats gives its start.
    ///
    /// # Panics
    /// If a range of integers is empty.
    #[inline]
    pub fn range<T>(&mut self, range: impl RandomRange<T>) -> T {
        range.draw(self)
    }

    /// True with the given probability.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.random::<f64>() < probability
    }

    /// A draw from the normal distribution with mean 0 and deviation 1.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * libm::log(1.0 - self.random::<f64>())).sqrt();
        radius * libm::cos(std::f64::consts::TAU * self.random::<f64>())
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        // The partners of several items are drawn first, so that their places are fetched side by side.
        let mut end = items.len();
        while end > 1 {
            let mut partners = [0; 64];
            let lasts = (1..end).rev().take(partners.len());
            for (partner, last) in partners.iter_mut().zip(lasts.clone()) {
                *partner = self.below(last as u64 + 1) as usize;
                prefetch(&items[*partner..=*partner]);
            }
            lasts.zip(partners).for_each(|(last, partner)| items.swap(last, partner));
            end = end.saturating_sub(partners.len());
        }
    }

    /// Fills `values` with floats from 0 up to but not including 1, using vector instructions.
    pub fn fill(&mut self, values: &mut [f32]) {
        if values.len() < 4 * LANES {
            return values.fill_with(|| self.random());
        }
        fill_lanes(std::array::from_fn(|_| std::array::from_fn(|_| self.random())), values);
    }
}

const LANES: usize = 16;

/// Runs sixteen xoshiro128+ generators side by side.
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn fill_lanes(state: [[u32; LANES]; 4], values: &mut [f32]) {
    let [mut a, mut b, mut c, mut d] = state;
    let (whole, tail) = values.as_chunks_mut::<LANES>();
    for chunk in whole {
        for lane in 0..LANES {
            chunk[lane] = unit_float(a[lane].wrapping_add(d[lane]));
            let shifted = b[lane] << 9;
            c[lane] ^= a[lane];
            d[lane] ^= b[lane];
            b[lane] ^= c[lane];
            a[lane] ^= d[lane];
            c[lane] ^= shifted;
            d[lane] = d[lane].rotate_left(11);
        }
    }
    let last: [f32; LANES] = std::array::from_fn(|lane| unit_float(a[lane].wrapping_add(d[lane])));
    tail.copy_from_slice(&last[..tail.len()]);
}

#[inline(always)]
fn unit_float(bits: u32) -> f32 {
    (bits >> 8) as i32 as f32 / (1 << 24) as f32
}

pub trait Sealed {}
pub trait SealedRange<T> {}

/// A type that [`Rng::random`] can draw.
pub trait Random: Sealed {
    #[doc(hidden)]
    fn from_bits(bits: u64) -> Self;
}

/// A range that [`Rng::range`] can draw from.
pub trait RandomRange<T>: SealedRange<T> {
    #[doc(hidden)]
    fn draw(self, rng: &mut Rng) -> T;
}

impl<T: Random> SealedRange<T> for Range<T> {}
impl<T: Random> SealedRange<T> for RangeInclusive<T> {}

macro_rules! random {
    ($type:ty, |$bits:ident| $value:expr) => {
        impl Sealed for $type {}
        impl Random for $type {
            #[inline]
            fn from_bits($bits: u64) -> Self {
                $value
            }
        }
    };
}
random!(bool, |bits| bits >> 63 == 1);
random!(f32, |bits| unit_float((bits >> 32) as u32));
random!(f64, |bits| (bits >> 11) as f64 / (1u64 << 53) as f64);

macro_rules! integers {
    ($($type:ty),*) => {$(
        random!($type, |bits| bits as $type);
        impl RandomRange<$type> for RangeInclusive<$type> {
            #[inline]
            fn draw(self, rng: &mut Rng) -> $type {
                assert!(!self.is_empty(), "cannot draw from the empty range {self:?}");
                let (low, high) = self.into_inner();
                let count = (high as u64).wrapping_sub(low as u64).wrapping_add(1);
                low.wrapping_add(rng.below(count) as $type)
            }
        }
        impl RandomRange<$type> for Range<$type> {
            #[inline]
            fn draw(self, rng: &mut Rng) -> $type {
                assert!(!self.is_empty(), "cannot draw from the empty range {self:?}");
                (self.start..=self.end - 1).draw(rng)
            }
        }
    )*};
}
integers!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);

macro_rules! float_ranges {
    ($($type:ty),*) => {$(
        impl RandomRange<$type> for Range<$type> {
            #[inline]
            fn draw(self, rng: &mut Rng) -> $type {
                let value = self.start + (self.end - self.start) * rng.random::<$type>();
                // Rounding can land on the excluded end.
                if value < self.end { value } else { self.start }
            }
        }
    )*};
}
float_ranges!(f32, f64);
