//! The `batchwell` program, on pictures, arrays and synthetic data.
#![cfg(feature = "cli")]

mod commands;
#[path = "../files/mod.rs"]
mod files;
mod memory;
mod ranks;
mod sandbox;
#[cfg(unix)]
mod stopping;
mod usage;
