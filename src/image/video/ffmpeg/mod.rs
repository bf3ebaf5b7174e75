//! FFmpeg, which is loaded at run time. All of video's `unsafe` is in this module.
//!
//! FFmpeg keeps the layout of its structs within a major version. `library.rs` knows it for each version
//! that it accepts, and fields are reached by those offsets.
#![allow(unsafe_code)]

mod decoder;
mod demuxer;
mod library;
mod search;

pub(super) use self::decoder::{Decoded, Decoder};
pub(super) use self::demuxer::Demuxer;
pub(super) use self::library::Library;
pub use self::search::look_for_pyav_in;
