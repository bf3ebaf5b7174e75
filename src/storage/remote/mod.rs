//! Remote stores.
//!
//! | Word | Meaning |
//! |---|---|
//! | `Address` | A URL, taken apart |
//! | `Service` | One protocol. It makes a single attempt to look up, list or read |
//! | `Host` | A bucket or server. It runs a service's attempts, and repeats those that fail |
//! | [`Folder`] | The root of a list of files, and a `Pin` for each of them |
//! | `Pin` | The length and version that a file had when it was first seen |
//! | `Member` | One file of a `Folder`, before it is opened |
//! | `Patience` | The timeout, and the number of retries |
//! | Widening | The factor by which the limits on requests and bytes in flight are raised, to keep a link full |
//! | [`Object`] | An open file |
//! | [`Piece`] | A range of an object, in flight or in memory. Every read looks among these first |
// Each store uses only some of this.
#![cfg_attr(not(feature = "remote"), allow(dead_code, unused_imports))]

mod address;
mod failure;
mod find;
mod folder;
mod host;
mod http;
mod link;
mod listing;
mod member;
mod network;
mod object;
mod piece;
mod probe;
mod services;
mod settings;
mod stored;
mod version;

pub(super) use find::{Found, find};
pub(super) use folder::{Folder, Listed};
#[cfg(feature = "parquet")]
pub(super) use network::in_background;
pub(super) use object::Object;
