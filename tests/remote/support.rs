//! The table that the servers hold, and reading it.

use std::time::{Duration, Instant};

use batchwell::ndarray::Ix0;
use batchwell::table::{Table, scalar};
use batchwell::{Field, Loader, Result};

pub use crate::files::*;
pub use crate::server::*;

pub const ROWS: i64 = 60_000;

pub fn part(ids: std::ops::Range<i64>) -> Vec<u8> {
    parquet::numbered(ids, parquet::pages(5000, false))
}

/// Enough parts that reading them takes some dozens of large requests.
pub fn parts() -> Vec<Vec<u8>> {
    (0..6).map(|n| part(n * ROWS / 6..(n + 1) * ROWS / 6)).collect()
}

pub fn loader(url: &str) -> Result<Loader<Field<i64, Ix0>>> {
    let stream = Table::open(url)?.select(scalar("id", "id"))?;
    Loader::builder(stream).batch_size(1000).threads(2).prefetch(2).build()
}

pub fn ids(url: &str) -> Result<Vec<i64>> {
    let batches = loader(url)?.epoch(0).map(|batch| Ok(batch?.views().to_vec()));
    Ok(batches.collect::<Result<Vec<_>>>()?.concat())
}

/// A file as a web server gives it.
pub fn ranged(request: &Request, file: &[u8]) -> Reply {
    let Some(range) = request.header("range") else { return reply(200, "", file) };
    let (first, last) = range.strip_prefix("bytes=").unwrap().split_once('-').unwrap();
    let (first, last) =
        (first.parse().unwrap(), last.parse().unwrap_or(usize::MAX).min(file.len() - 1));
    reply(
        206,
        &format!("Content-Range: bytes {first}-{last}/{}\r\n", file.len()),
        &file[first..=last],
    )
}

#[track_caller]
pub fn wait_until(patience: Duration, holds: impl Fn() -> bool) {
    let since = Instant::now();
    while !holds() {
        assert!(since.elapsed() < patience, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}
