//! Which sample comes when. Pure functions of the seed, with no threads and no I/O.
//!
//! Stored checkpoints depend on every draw made here, so none of it may change between releases.
//!
//! | Word | Meaning |
//! |---|---|
//! | Index | A sample's number in its dataset |
//! | Position | A place in an epoch's order. Resolving it gives an index |
//! | Round | One time through the whole order. It is one epoch, unless epochs are short |
//! | Key | A seed for one purpose, which `derive_key` makes from the loader's seed |
//! | World | All the ranks of a run |

mod buckets;
mod choice;
mod epoch;
mod permutation;
mod rng;
mod shard;
mod weights;

pub use buckets::Buckets;
pub(crate) use buckets::{BucketRule, BucketTable};
pub use choice::Order;
pub(crate) use epoch::{EpochOrder, Formula};
pub(crate) use permutation::Permutation;
pub(crate) use rng::{Purpose, derive_key};
pub use rng::{Random, RandomRange, Rng};
pub use shard::{Shard, Uneven};
pub(crate) use weights::{Weights, apportion};

/// A hash that is the same on every machine and in every release.
pub(crate) fn fingerprint(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, derive_key)
}
