//! Decoded pictures in the store on disk.

use std::path::Path;

use batchwell::image::{ImageFolder, Images, Transform};
use batchwell::ndarray::Array3;
use batchwell::{DiskStore, Loader};

use crate::support::*;

fn images(root: &Path, transform: Transform) -> Images<u8> {
    ImageFolder::open(root).unwrap().transform(transform.random_resized_crop(12, 12).element())
}

/// As a new run would find it.
fn stored(images: Images<u8>, disk: &Path) -> Images<u8> {
    images.cache_in(&DiskStore::open(disk, 1 << 30).unwrap(), 1 << 30)
}

fn epochs(images: Images<u8>) -> Vec<(Array3<u8>, i64)> {
    let loader = Loader::builder(images).batch_size(5).shuffle(true).threads(2).build().unwrap();
    loader.epochs(0..2).flat_map(|pass| rows(pass).unwrap()).collect()
}

fn times_of_change(disk: &Path) -> Vec<std::time::SystemTime> {
    entries(disk).iter().map(|path| path.metadata().unwrap().modified().unwrap()).collect()
}

#[test]
fn a_later_run_reads_what_the_first_has_stored() {
    let (root, disk) = (album(), tempfile::tempdir().unwrap());
    let plain = images(root.path(), Transform::new());
    let expected = epochs(plain.clone());
    assert_eq!(epochs(stored(plain.clone(), disk.path())), expected);
    let written = times_of_change(disk.path());
    assert_eq!(written.len(), 12);
    assert_eq!(epochs(stored(plain, disk.path())), expected);
    // A miss would have written its entry again.
    assert_eq!(times_of_change(disk.path()), written);
}

#[test]
fn nothing_is_stale_after_a_file_or_an_option_changes() {
    let (root, disk) = (album(), tempfile::tempdir().unwrap());
    write(root.path(), "ant/00.jpg", turned_jpeg(&scene(40, 30, 1), 6));
    let plain = images(root.path(), Transform::new());
    let variants = [
        plain.clone(),
        plain.clone().shrink_to(20),
        plain.clone().shrink_to(21),
        images(root.path(), Transform::new().exif_orientation(false)),
    ];
    for variant in variants {
        assert_eq!(epochs(stored(variant.clone(), disk.path())), epochs(variant));
    }
    // The same length and the same time of change, as `cp -p` or `rsync` may leave them.
    let (path, before) = (root.path().join("ant/00.jpg"), epochs(plain.clone()));
    let time = path.metadata().unwrap().modified().unwrap();
    write(root.path(), "new", turned_jpeg(&scene(40, 30, 1), 8));
    std::fs::rename(root.path().join("new"), &path).unwrap();
    std::fs::File::options().write(true).open(&path).unwrap().set_modified(time).unwrap();
    let after = epochs(stored(plain.clone(), disk.path()));
    assert!(after == epochs(plain) && after != before);
}

#[test]
fn damage_anywhere_in_an_entry_is_a_miss() {
    let (root, disk) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    write(root.path(), "a.png", png(&scene(100, 100, 1)));
    let plain =
        ImageFolder::open(&root).unwrap().transform(Transform::new().resize(9, 9).element());
    let expected = epochs(stored(plain.clone(), disk.path()));
    let [entry] = &entries(disk.path())[..] else { panic!("there should be one entry") };
    let sound = std::fs::read(entry).unwrap();
    for at in [0, 15_000, 30_005, sound.len() - 1] {
        let mut damaged = sound.clone();
        damaged[at] ^= 0x80;
        std::fs::write(entry, damaged).unwrap();
        assert_eq!(epochs(stored(plain.clone(), disk.path())), expected, "at {at}");
        assert!(std::fs::read(entry).unwrap() == sound, "at {at}");
    }
}

#[test]
fn a_full_cache_keeps_its_limit_and_changes_no_batch() {
    let (root, disk) = (album(), tempfile::tempdir().unwrap());
    let plain = images(root.path(), Transform::new());
    let store = DiskStore::open(&disk, 1 << 30).unwrap();
    assert_eq!(epochs(plain.clone().cache_in(&store, 40_000).jpeg_index()), epochs(plain));
    assert!((1..=5).contains(&entries(disk.path()).len()));
}
