//! Tokens that are kept, within a budget, so that later epochs need not tokenise.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use once_cell::race::OnceBox;

use super::tokens::Tokens;

/// The two lengths, and the tokens that were lost.
const HEADER_WORDS: usize = 3;
/// Memory is taken this much at a time, and no entry spans two slabs.
const SLAB_WORDS: usize = 1 << 18;

/// Entries are only appended, never moved or dropped.
pub(super) struct Cache {
    /// Where each sample's entry starts, plus one; 0 if it has none.
    starts: Box<[AtomicUsize]>,
    /// They are made without a lock, which a `fork` could leave held.
    slabs: Box<[OnceBox<Box<[AtomicU32]>>]>,
    words: usize,
    used: AtomicUsize,
}

impl Cache {
    /// `max_tokens` is the most that one sample has, and `text_bytes` the length of all.
    pub fn new(samples: usize, max_tokens: usize, text_bytes: Option<u64>, budget: u64) -> Self {
        // No token is shorter than a byte, but for those that are added.
        const ADDED_TOKENS: usize = 256;
        let for_each = (HEADER_WORDS + ADDED_TOKENS) as u64;
        let by_bytes =
            text_bytes.map(|bytes| 4 * (bytes + samples as u64 * for_each + SLAB_WORDS as u64));
        let budget =
            by_bytes.filter(|_| max_tokens >= SLAB_WORDS).map_or(budget, |most| most.min(budget));
        let entry = max_tokens.saturating_add(HEADER_WORDS).min(SLAB_WORDS);
        let all = samples.div_ceil(SLAB_WORDS / entry).saturating_mul(SLAB_WORDS);
        let words = all.min(usize::try_from(budget.min(1 << 42) / 4).unwrap_or(usize::MAX));
        let slabs = (0..words.div_ceil(SLAB_WORDS)).map(|_| OnceBox::new()).collect();
        Self { starts: (0..samples).map(|_| 0.into()).collect(), slabs, words, used: 0.into() }
    }

    pub fn most_bytes(&self) -> u64 {
        (size_of_val(&*self.starts) + 4 * self.words) as u64
    }

    #[inline]
    fn words_from(&self, start: usize) -> &[AtomicU32] {
        let (slab, first) = (start / SLAB_WORDS, start % SLAB_WORDS);
        let len = SLAB_WORDS.min(self.words - slab * SLAB_WORDS);
        &self.slabs[slab].get_or_init(|| Box::new((0..len).map(|_| 0.into()).collect()))[first..]
    }

    #[inline]
    pub fn has(&self, index: usize) -> bool {
        self.starts[index].load(Relaxed) > 0
    }

    /// Fills empty `tokens` and returns true, if the sample is here.
    #[inline]
    pub fn get(&self, index: usize, tokens: &mut Tokens) -> bool {
        let Some(start) = self.starts[index].load(Acquire).checked_sub(1) else { return false };
        let (header, rest) = self.words_from(start).split_at(HEADER_WORDS);
        let [first, second, lost] = std::array::from_fn(|n| header[n].load(Relaxed));
        tokens.lost = lost;
        let (first, rest) = rest.split_at(first as usize);
        for (ids, words) in tokens.ids.iter_mut().zip([first, &rest[..second as usize]]) {
            ids.extend(words.iter().map(|word| word.load(Relaxed)));
        }
        true
    }

    pub fn offer(&self, index: usize, Tokens { ids: [first, second], lost, .. }: &Tokens) {
        let header = [first.len() as u32, second.len() as u32, *lost];
        let len = HEADER_WORDS + first.len() + second.len();
        let start_after = |used: usize| {
            if used % SLAB_WORDS + len > SLAB_WORDS {
                used.next_multiple_of(SLAB_WORDS)
            } else {
                used
            }
        };
        let claim = |used| {
            Some(start_after(used) + len).filter(|&end| end <= self.words && len <= SLAB_WORDS)
        };
        if let Ok(start) = self.used.fetch_update(Relaxed, Relaxed, claim).map(start_after) {
            let entry = header.iter().chain(first).chain(second);
            self.words_from(start)
                .iter()
                .zip(entry)
                .for_each(|(word, &value)| word.store(value, Relaxed));
            self.starts[index].store(start + 1, Release);
        }
    }
}
