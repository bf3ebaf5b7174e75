//! Video. All but one of these tests need FFmpeg: its libraries to decode, and its program to make their inputs
//! and to say what each frame should be.
#![cfg(feature = "cli")]

mod caching;
mod containers;
mod damage;
#[path = "../files/mod.rs"]
mod files;
mod frames;
mod lerobot;
mod sampling;
mod support;
mod videos;
