//! Remote storage, against servers on loopback.
#![cfg(all(feature = "remote", feature = "csv", feature = "parquet"))]

#[path = "../files/mod.rs"]
mod files;

#[cfg(feature = "cli")]
mod clouds;
mod http;
#[cfg(feature = "cli")]
mod s3;
#[cfg(feature = "cli")]
mod secrets;
mod server;
mod support;
mod webhdfs;
