//! Parquet and CSV, checked through the public API and the program.
#![cfg(all(feature = "csv", feature = "parquet"))]

#[path = "../files/mod.rs"]
mod files;

mod columns;
mod csv;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod damage;
mod filters;
mod floats;
mod folders;
mod loaded;
mod memory;
#[cfg(feature = "cli")]
mod program;
mod pyarrow;
mod row_groups;
mod scaling;
mod support;
mod wide;
