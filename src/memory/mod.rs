//! The memory budget. Whatever is sized by the data is reserved here before it is allocated.
//!
//! | Word | Meaning |
//! |---|---|
//! | [`Budget`] | One loader's limit, and how much of it is taken |
//! | [`Account`] | The part of a budget that one kind of work has taken, such as a pass's reading |
//! | [`Reservation`] | Some bytes of an account. Dropping it gives them back |
//! | [`Lease`] | Bytes that only make work faster, and that are granted while there is plenty |
//! | [`Recycler`] | An account, and the buffers that are kept on it for reuse |
//! | [`ByteBuffer`] | Bytes that come from a recycler, and go back to it |
//! | [`Arena`] | One sample's scratch memory |
//! | [`Arenas`] | A pass's arenas. A sample waits here for its turn when memory is short |
//!
//! Formats do not pass an account around. They use the recycler that the engine has set for the
//! current thread, with [`charging`].
// Each format uses only some of this.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod account;
mod arena;
mod budget;
mod buffer;
mod gate;
mod lease;
mod leftovers;
mod pages;
mod recycler;
mod reservation;
mod slab;

pub(crate) use account::Account;
pub(crate) use arena::{Arena, ArenaGauge, Arenas, BASE_ARENA_BYTES};
pub(crate) use budget::{Budget, Reclaim};
pub(crate) use buffer::ByteBuffer;
pub(crate) use lease::Lease;
pub(crate) use leftovers::{note_opening, release_leftovers, release_scattered};
pub(crate) use pages::free;
pub(crate) use recycler::{FETCH_BYTES, MOST_WIDENING, Recycler, charging};
pub(crate) use reservation::Reservation;
