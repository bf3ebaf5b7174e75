//! The memory of the two implementations. These are measured on glibc, with a tenth to spare.

use super::shape::Survey;
use crate::memory::{Reservation, release_leftovers};
use crate::{BoxError, Error};

/// The fast one's working memory for each byte of text, at worst: one long word, or a word in each byte.
pub(super) const FAST_FACTOR: u64 = 80;
/// The same for the complete one, which keeps several strings and lists for every word and every token.
pub(super) const COMPLETE_FACTOR: u64 = 840;
/// What a cache of words grows to.
pub(super) const CACHE_BYTES: u64 = 6 << 20;

/// Of one implementation of one tokenizer.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub held: u64,
    /// The most that it takes while it is loaded.
    pub loading: u64,
}

impl Size {
    pub fn of_fast(survey: &Survey, json: &str) -> Self {
        let (tokens, merges) = (Self::tokens(survey, json), survey.merges);
        let loading = 360 * tokens + 240 * merges + 2 * json.len() as u64;
        Self { held: (3 << 20) + 110 * tokens + 130 * merges, loading: (3 << 20) + loading }
    }

    pub fn of_complete(survey: &Survey, json: &str) -> Self {
        let (tokens, merges) = (Self::tokens(survey, json), survey.merges);
        // Unigram has a table for each start that any token has.
        let starts = survey.vocabulary.map_or(0, |vocabulary| vocabulary.starts);
        let held = 270 * tokens + 60 * merges + 310 * starts;
        Self { held, loading: held + 100 * tokens + 140 * merges + 2 * json.len() as u64 }
    }

    /// A file whose vocabulary is not understood has a token in every few bytes at most.
    fn tokens(survey: &Survey, json: &str) -> u64 {
        survey.vocabulary.map_or(json.len() as u64 / 16, |vocabulary| vocabulary.tokens)
    }

    /// Runs `load` within the memory limit, and gives back what it needed only meanwhile.
    pub fn loading<T>(self, load: impl FnOnce() -> Result<T, BoxError>) -> Result<T, BoxError> {
        let _reserved = Reservation::of(self.loading)
            .map_err(|cause| Error::at("loading its vocabulary", cause))?;
        let loaded = crate::error::catch(load);
        release_leftovers(self.loading);
        loaded
    }
}
