//! Tokenises a long text in pieces, which give the ids that the whole would.
//!
//! Two pieces meet at a *seam*, at the end of a word. Each takes a little of the other along, so that
//! nothing which a tokenizer does at the ends of a text touches the ids that are kept. Both must agree on
//! the part that they share. If they ever do not, the text is tokenised whole.

use std::ops::Range;

use super::Tokenizer;
use crate::BoxError;
use crate::memory::Arena;
use crate::record::allowance::reserve;

/// What a piece takes along of the next, and of the one before.
pub(super) const OVERLAP_BYTES: usize = 64;
/// A piece is as long as a tokenizer can take in this much memory, within these bounds.
const PIECE_WORKING_BYTES: u64 = 6 << 20;
pub(super) const PIECE_BYTES: Range<usize> = 2 << 10..32 << 10;
/// Enough text for so many tokens, nearly always.
const BYTES_FOR_EACH_TOKEN: usize = 6;

/// Which of a text's tokens are needed.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub most: usize,
    pub from_end: bool,
    /// Whether the others must be counted all the same.
    pub counts_all: bool,
}

impl Wanted {
    pub const ALL: Self = Self { most: usize::MAX, from_end: false, counts_all: true };
}

/// The tokens of a whole text. If only a part was read, the rest is judged by that.
#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub tokens: usize,
    pub is_estimate: bool,
}

/// The text around the place where two pieces meet, and its ids on both sides.
#[derive(Default)]
struct Seam {
    around: Range<usize>,
    at: usize,
    before: Vec<u32>,
    after: Vec<u32>,
}

impl Seam {
    fn at_end(at: usize) -> Self {
        Self { around: at..at, at, ..Self::default() }
    }
}

/// Where the ids of one text go, and their offsets if those are wanted. What they held before is lost.
pub(super) struct PiecewiseEncoder<'a> {
    tokenizer: &'a dyn Tokenizer,
    ids: &'a mut Vec<u32>,
    offsets: Option<&'a mut Vec<[u32; 2]>>,
    arena: &'a Arena<'a>,
    /// How many tokens have had their memory reserved.
    reserved_tokens: usize,
}

impl<'a> PiecewiseEncoder<'a> {
    pub fn new(
        tokenizer: &'a dyn Tokenizer,
        ids: &'a mut Vec<u32>,
        offsets: Option<&'a mut Vec<[u32; 2]>>,
        arena: &'a Arena<'a>,
    ) -> Self {
        Self { tokenizer, ids, offsets, arena, reserved_tokens: 0 }
    }

    /// Gives the wanted tokens, and perhaps some more beside them.
    #[inline]
    pub fn encode(&mut self, text: &str, wanted: Wanted) -> Result<Count, BoxError> {
        if text.len() > 2 * PIECE_BYTES.start
            && let Some(count) = self.encode_long(text, wanted)?
        {
            return Ok(count);
        }
        self.remove(0..self.ids.len());
        self.append(text)?;
        Ok(Count { tokens: self.ids.len(), is_estimate: false })
    }

    /// None if two pieces have disagreed.
    fn encode_long(&mut self, text: &str, wanted: Wanted) -> Result<Option<Count>, BoxError> {
        let mut tail_bytes = match wanted.from_end && !wanted.counts_all {
            true => wanted
                .most
                .saturating_mul(BYTES_FOR_EACH_TOKEN)
                .saturating_add(2 * PIECE_BYTES.start),
            false => usize::MAX,
        };
        loop {
            let start = text.floor_char_boundary(text.len().saturating_sub(tail_bytes));
            self.remove(0..self.ids.len());
            let count = self.encode_from(text, start, wanted)?;
            if count.is_none() || start == 0 || self.ids.len() > wanted.most {
                return Ok(count);
            }
            tail_bytes = tail_bytes.saturating_mul(4);
        }
    }

    /// From the middle of a text, the first piece only shows that the seam after it is sound.
    fn encode_from(
        &mut self,
        text: &str,
        start: usize,
        wanted: Wanted,
    ) -> Result<Option<Count>, BoxError> {
        let (mut last, mut kept_from, mut tokens) = (Seam::at_end(start), start, 0);
        let mut characters_before = self.characters(&text[..start]);
        loop {
            let is_only_checked = start > 0 && last.at == start;
            let bytes =
                if is_only_checked { PIECE_BYTES.start / 2 } else { self.next_piece_bytes(wanted) };
            let seam = self.seam_after(text, last.at + bytes);
            let first = self.ids.len();
            self.append(&text[last.around.start..seam.around.end])?;
            let own = self.ids[first..].strip_prefix(&*last.before);
            let Some(own) = own.and_then(|rest| rest.strip_suffix(&*seam.after)) else {
                return Ok(None);
            };
            let count = if is_only_checked { 0 } else { own.len() };
            self.remove(first..first + last.before.len());
            self.remove(first + count..self.ids.len());
            for offset in self.offsets.iter_mut().flat_map(|all| all[first..].as_flattened_mut()) {
                *offset = offset.saturating_add(characters_before);
            }
            (tokens, kept_from) =
                (tokens + count, if is_only_checked { seam.at } else { kept_from });

            // The last tokens before a seam are certain only once the next piece has agreed.
            let has_enough = self.ids.len() > wanted.most.saturating_add(seam.before.len());
            if seam.at == text.len() || (has_enough && !wanted.from_end && !wanted.counts_all) {
                let share = (seam.at - kept_from).max(1) as f64 / text.len() as f64;
                let is_estimate = share < 1.0;
                return Ok(Some(Count {
                    tokens: tokens.max((tokens as f64 / share) as usize),
                    is_estimate,
                }));
            }
            self.drop_unwanted(wanted)?;
            characters_before += self.characters(&text[last.around.start..seam.around.start]);
            last = seam;
        }
    }

    fn next_piece_bytes(&self, wanted: Wanted) -> usize {
        let for_each_byte = (self.working_bytes(PIECE_BYTES.end) / PIECE_BYTES.end as u64).max(1);
        let affordable = (PIECE_WORKING_BYTES / for_each_byte) as usize;
        let missing = match wanted.from_end || wanted.counts_all {
            true => usize::MAX,
            false => {
                wanted.most.saturating_sub(self.ids.len()).saturating_mul(BYTES_FOR_EACH_TOKEN)
            }
        };
        affordable.min(missing).clamp(PIECE_BYTES.start, PIECE_BYTES.end)
    }

    /// The first seam from a place on, or else the text's end.
    fn seam_after(&self, text: &str, mut from: usize) -> Seam {
        let searched = &text[..text.floor_char_boundary(text.len() - PIECE_BYTES.start / 2)];
        // Each seam that turns out unsound costs some tokenising, so they are tried ever further apart.
        let mut step = 4;
        loop {
            let start = searched.floor_char_boundary(from);
            let mut pairs = searched[start..].chars().zip(searched[start..].char_indices().skip(1));
            let found =
                pairs.find(|&(before, (_, after))| self.tokenizer.may_cut_between(before, after));
            let Some((_, (distance, _))) = found else { return Seam::at_end(text.len()) };
            if let Some(seam) = self.seam_at(text, start + distance) {
                return seam;
            }
            (from, step) = (start + distance + step, step + step / 2);
        }
    }

    /// None if a token lies across the place.
    fn seam_at(&self, text: &str, at: usize) -> Option<Seam> {
        let around = text.floor_char_boundary(at - OVERLAP_BYTES)
            ..text.ceil_char_boundary(at + OVERLAP_BYTES);
        let (mut before, mut both) = (Vec::new(), Vec::new());
        // Half a word may be one that the tokenizer refuses.
        let is_encoded = self.tokenizer.encode(&text[around.start..at], &mut before).is_ok()
            && self.tokenizer.encode(&text[around.clone()], &mut both).is_ok();
        let after = both.strip_prefix(&*before).filter(|_| is_encoded).map(<[u32]>::to_vec);
        after.map(|after| Seam { around, at, before, after })
    }

    fn working_bytes(&self, text_bytes: usize) -> u64 {
        match self.offsets {
            Some(_) => self.tokenizer.working_bytes_with_offsets(text_bytes),
            None => self.tokenizer.working_bytes(text_bytes),
        }
    }

    #[inline]
    fn append(&mut self, text: &str) -> Result<(), BoxError> {
        reserve(self.arena, self.working_bytes(text.len()))?;
        match &mut self.offsets {
            Some(offsets) => self.tokenizer.encode_with_offsets(text, self.ids, offsets),
            None => self.tokenizer.encode(text, self.ids),
        }
    }

    /// Only offsets need them counted.
    fn characters(&self, text: &str) -> u32 {
        self.offsets.as_ref().map_or(0, |_| text.chars().count() as u32)
    }

    #[inline]
    fn remove(&mut self, tokens: Range<usize>) {
        self.ids.drain(tokens.clone());
        self.offsets.iter_mut().for_each(|offsets| drop(offsets.drain(tokens.clone())));
    }

    /// Keeps one more than is wanted, which shows that there were more, and reserves their memory.
    fn drop_unwanted(&mut self, wanted: Wanted) -> Result<(), BoxError> {
        let (len, kept) = (self.ids.len(), wanted.most.saturating_add(1));
        // Moving the rest to the front is worth it only now and then.
        if wanted.from_end && len / 2 > kept {
            self.remove(0..len - kept);
        } else if !wanted.from_end && wanted.counts_all && len > kept {
            self.remove(kept..len);
        }
        if len > self.reserved_tokens {
            // A list that grows is copied, so for a moment it is there twice.
            let (more, bytes) =
                (len + len / 4 - self.reserved_tokens, if self.offsets.is_some() { 24 } else { 8 });
            self.arena.reserve(more as u64 * bytes)?;
            self.reserved_tokens += more;
        }
        Ok(())
    }
}
