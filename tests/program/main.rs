//! The `batchwell` program, on pictures, arrays and synthetic data.
#![cfg(feature = "cli")]

mod commands;
mod ranks;
mod sandbox;
#[cfg(unix)]
mod stopping;
mod usage;
