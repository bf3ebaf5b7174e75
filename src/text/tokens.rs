//! A sample's tokens, before the special ones are added.

use std::cell::Cell;

use crate::memory::free;

#[derive(Default)]
pub(super) struct Tokens {
    /// The ids of the first text and of the second. For ready token ids, the second holds their companion lists.
    pub ids: [Vec<u32>; 2],
    pub offsets: [Vec<[u32; 2]>; 2],
    /// How many tokens truncation took.
    pub lost: u32,
}

/// A thread keeps its buffers for the next sample, unless they have grown past this many tokens.
const KEPT_TOKENS: usize = 1 << 13;

thread_local! {
    static SPARE: Cell<Option<Box<Tokens>>> = const { Cell::new(None) };
}

impl Tokens {
    #[inline]
    pub fn clear(&mut self) {
        self.ids.iter_mut().for_each(Vec::clear);
        self.offsets.iter_mut().for_each(Vec::clear);
    }

    /// Lends out this thread's buffers, emptied.
    #[inline]
    pub fn with<R>(run: impl FnOnce(&mut Self) -> R) -> R {
        let mut tokens = SPARE.take().unwrap_or_default();
        tokens.clear();
        let result = run(&mut tokens);
        if tokens.ids.iter().all(|ids| ids.capacity() <= KEPT_TOKENS) {
            SPARE.set(Some(tokens));
        } else {
            tokens.ids.into_iter().for_each(free);
            tokens.offsets.into_iter().for_each(free);
        }
        result
    }
}

/// In a chat, this bit marks the tokens that the assistant is to learn. So the marks pass through
/// truncation, the cache and packing with the ids.
pub(super) const LEARNT: u32 = 1 << 31;
/// In running text, the same bit marks the first token of a passage that goes on from the one before.
pub(super) const GOES_ON: u32 = 1 << 31;
/// The label that losses ignore.
pub(super) const IGNORED: i64 = -100;

#[inline]
pub(super) fn id_of(chat_token: u32) -> i64 {
    (chat_token & !LEARNT).into()
}

#[inline]
pub(super) fn label_of(chat_token: u32) -> i64 {
    if chat_token & LEARNT == 0 { IGNORED } else { id_of(chat_token) }
}
