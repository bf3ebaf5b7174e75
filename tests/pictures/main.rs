//! Pictures and shards, through the public API.
#![cfg(feature = "image")]

mod datasets;
mod folders;
mod formats;
mod inputs;
mod jpeg;
mod memory;
mod mixing;
mod orientation;
mod output;
mod real;
mod shards;
mod steps;
mod support;
mod tiff_and_gif;
