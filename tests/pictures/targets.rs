//! What the tests of boxes and masks share.

use std::path::Path;

use batchwell::image::{AnnotatedFolder, AnnotatedImages, Targets, Transform};
use batchwell::{Batch, DynLayout, Element, Loader, Result};

use crate::support::*;

/// A folder with `images/`, whose pictures are 40 wide and 20 high.
pub struct Project(pub tempfile::TempDir);

impl Project {
    pub fn new(pictures: &[&str]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for name in pictures {
            project.write(&format!("images/{name}"), png(&scene(40, 20, 1)));
        }
        project
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        write(self.0.path(), name, bytes);
    }

    pub fn open(&self, set: impl FnOnce(&mut Targets)) -> Result<AnnotatedFolder> {
        let mut targets = Targets::default();
        set(&mut targets);
        for path in [&mut targets.annotations, &mut targets.masks].into_iter().flatten() {
            *path = self.0.path().join(&*path);
        }
        AnnotatedFolder::open(self.0.path().join("images"), &targets)
    }

    pub fn annotated(&self, annotations: impl AsRef<Path>) -> Result<AnnotatedFolder> {
        self.open(|targets| targets.annotations = Some(annotations.as_ref().into()))
    }
}

pub fn whole_batch(images: AnnotatedImages<u8>, epoch: u64) -> Result<Batch<DynLayout>> {
    let loader = Loader::builder(images).batch_size(100).threads(2).prefetch(0).build()?;
    loader.epoch(epoch).next().unwrap()
}

/// All the pictures at their own size.
pub fn as_they_are(folder: &AnnotatedFolder) -> Result<Batch<DynLayout>> {
    whole_batch(folder.transform(Transform::new().resize(20, 40).element()), 0)
}

pub fn values<T: Element>(batch: &Batch<DynLayout>, name: &str) -> Vec<T> {
    batch.field(name).unwrap().slice().unwrap().to_vec()
}

#[track_caller]
pub fn assert_close(ours: &[f32], expected: &[f32], most: f32) {
    let is_close = ours.iter().zip(expected).all(|(a, b)| (a - b).abs() <= most);
    assert!(is_close && ours.len() == expected.len(), "{ours:?} is not {expected:?}");
}
