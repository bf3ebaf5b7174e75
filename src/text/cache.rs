//! Tokens that are kept, within a budget, so that later epochs need not tokenise.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::tokens::Tokens;
use crate::{Bytes, Error, ErrorKind, Result};

/// The two lengths, and the label in two halves.
const HEADER_WORDS: usize = 4;

/// One slab that is only appended to. Its pages become resident as they are used.
pub(super) struct Cache {
    /// Where each sample's entry starts, plus one; 0 if it has none.
    starts: Box<[AtomicUsize]>,
    words: Box<[AtomicU32]>,
    used: AtomicUsize,
}

impl Cache {
    /// `max_tokens` is the most that one sample has.
    pub fn new(samples: usize, max_tokens: usize, budget: u64) -> Result<Self> {
        let all = samples.saturating_mul(max_tokens.saturating_add(HEADER_WORDS));
        let words = all.min(usize::try_from(budget / 4).unwrap_or(usize::MAX));
        let no_memory = |()| {
            Error::new(
                ErrorKind::Memory,
                format_args!("no memory for a token cache of {}", Bytes(budget)),
            )
        };
        let (starts, words) = (
            bytemuck::allocation::try_zeroed_slice_box(samples),
            bytemuck::allocation::try_zeroed_slice_box(words),
        );
        Ok(Self {
            starts: starts.map_err(no_memory)?,
            words: words.map_err(no_memory)?,
            used: 0.into(),
        })
    }

    pub fn most_bytes(&self) -> u64 {
        (size_of_val(&*self.starts) + size_of_val(&*self.words)) as u64
    }

    /// Fills empty `tokens` and returns true, if the sample is here.
    #[inline]
    pub fn get(&self, index: usize, tokens: &mut Tokens) -> bool {
        let Some(start) = self.starts[index].load(Acquire).checked_sub(1) else { return false };
        let [first, second, low, high] =
            std::array::from_fn(|n| self.words[start + n].load(Relaxed));
        let (first, rest) = self.words[start + HEADER_WORDS..].split_at(first as usize);
        for (ids, words) in tokens.ids.iter_mut().zip([first, &rest[..second as usize]]) {
            ids.extend(words.iter().map(|word| word.load(Relaxed)));
        }
        tokens.label = (u64::from(high) << 32 | u64::from(low)) as i64;
        true
    }

    pub fn offer(&self, index: usize, Tokens { ids: [first, second], label, .. }: &Tokens) {
        let header =
            [first.len() as u32, second.len() as u32, *label as u32, (*label >> 32) as u32];
        let fits = |used: usize| {
            Some(used + HEADER_WORDS + first.len() + second.len())
                .filter(|&end| end <= self.words.len())
        };
        if let Ok(start) = self.used.fetch_update(Relaxed, Relaxed, fits) {
            let entry = header.iter().chain(first).chain(second);
            self.words[start..]
                .iter()
                .zip(entry)
                .for_each(|(word, &value)| word.store(value, Relaxed));
            self.starts[index].store(start + 1, Release);
        }
    }
}
