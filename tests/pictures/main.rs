//! Pictures and shards, through the public API.
#![cfg(feature = "image")]

mod annotation_formats;
mod datasets;
mod folders;
mod following;
mod formats;
mod inputs;
mod jpeg;
mod memory;
mod mixing;
mod orientation;
mod output;
mod real;
mod real_targets;
mod shards;
mod steps;
mod store;
mod support;
mod targets;
mod tiff_and_gif;
