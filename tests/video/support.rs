//! Loads clips as they are stored, and tells which frames they have.

use std::path::{Path, PathBuf};

use batchwell::fields::Video;
use batchwell::image::Transform;
use batchwell::open::Options;
use batchwell::{Batch, DType, DynLayout, Loader, LoaderBuilder, Result};

pub use crate::files::*;
pub use crate::videos::*;

pub fn of_size(video: Video, (width, height): (usize, usize)) -> Video {
    video.transform(Transform::new().resize(height, width).channels_last(true)).dtype(DType::U8)
}

pub fn with(video: Video) -> Options {
    Options::default().field("clip", of_size(video, SIZE))
}

pub fn builder(source: &Path, options: &Options) -> Result<LoaderBuilder<DynLayout>> {
    Ok(Loader::builder(batchwell::open(source, options)?).threads(2).batch_size(64))
}

pub fn first_batch(source: &Path, options: &Options) -> Result<Batch<DynLayout>> {
    builder(source, options)?.build()?.epoch(0).next().unwrap()
}

/// Those of all samples, one after another.
pub fn numbers(batch: &Batch<DynLayout>) -> Vec<usize> {
    batch.field("clip").unwrap().bytes().chunks(3 * SIZE.0 * SIZE.1).map(number_in).collect()
}

pub fn marks(batch: &Batch<DynLayout>) -> Vec<u8> {
    batch.field("clip_is_pad").unwrap().bytes().to_vec()
}

pub fn shown(source: &Path, video: Video) -> Vec<usize> {
    numbers(&first_batch(source, &with(video)).unwrap())
}

impl Folder {
    pub fn video(&self, name: &str, frames: std::ops::Range<usize>, encoding: &str) -> PathBuf {
        let path = self.root().join(name);
        write_video(&path, frames, encoding);
        path
    }

    /// The same packets in another file.
    pub fn copy(&self, from: &Path, name: &str, [before, after]: [&str; 2]) -> PathBuf {
        let path = self.root().join(name);
        ffmpeg(&format!("{before} -i IN -c copy {after} OUT"), [from, &path], Vec::new());
        path
    }
}

pub fn mean_difference(one: &[u8], other: &[u8]) -> f64 {
    assert_eq!(one.len(), other.len());
    one.iter().zip(other).map(|(a, b)| u64::from(a.abs_diff(*b))).sum::<u64>() as f64
        / one.len() as f64
}
