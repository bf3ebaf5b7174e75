//! A sample's tokens, before the special ones are added.

use std::cell::Cell;

#[derive(Default)]
pub(super) struct Tokens {
    /// Those of the first text, and those of the second.
    pub ids: [Vec<u32>; 2],
    pub offsets: [Vec<[u32; 2]>; 2],
    pub label: i64,
    pub floats: Vec<u32>,
    /// How many tokens truncation took.
    pub lost: u32,
}

/// The buffers of an outsized text are let go.
const KEPT_TOKENS: usize = 1 << 15;

thread_local! {
    static SPARE: Cell<Option<Box<Tokens>>> = const { Cell::new(None) };
}

impl Tokens {
    /// Lends out this thread's buffers, emptied.
    #[inline]
    pub fn with<R>(run: impl FnOnce(&mut Self) -> R) -> R {
        let mut tokens = SPARE.take().unwrap_or_default();
        tokens.ids.iter_mut().for_each(Vec::clear);
        tokens.offsets.iter_mut().for_each(Vec::clear);
        let result = run(&mut tokens);
        SPARE.set(
            Some(tokens)
                .filter(|tokens| tokens.ids.iter().all(|ids| ids.capacity() <= KEPT_TOKENS)),
        );
        result
    }
}
