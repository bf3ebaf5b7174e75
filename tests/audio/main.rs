//! Sound: decoding, crops, features, and the ways in which people keep it.
#![cfg(feature = "cli")]

mod damage;
mod decoding;
#[path = "../files/mod.rs"]
mod files;
mod real_files;
mod sounds;
mod sources;
#[path = "../open/support.rs"]
#[allow(dead_code, unused_imports)]
mod support;
mod transforms;
