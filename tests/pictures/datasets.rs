//! Threads, the cache and views.

use batchwell::image::{ImageFolder, Images, Transform};
use batchwell::ndarray::Array3;
use batchwell::{ErrorKind, Loader, OnError};

use crate::support::*;

fn augmenting() -> Transform<u8> {
    Transform::train(12).trivial_augment().random_erasing(0.5).element()
}

fn epoch_of(images: &Images<u8>, threads: usize, epoch: u64) -> Vec<(Array3<u8>, i64)> {
    let loader = Loader::builder(images.clone()).batch_size(5).shuffle(true).threads(threads);
    rows(loader.build().unwrap().epoch(epoch)).unwrap()
}

#[test]
fn any_thread_count_gives_the_same_bytes() {
    let root = album();
    let images = ImageFolder::open(root.path()).unwrap().transform(augmenting());
    let expected = epoch_of(&images, 0, 0);
    assert_eq!(expected.len(), 12);
    for threads in [1, 2, 7, 64] {
        assert_eq!(epoch_of(&images, threads, 0), expected);
    }
    assert!(epoch_of(&images, 2, 1).iter().all(|row| !expected.contains(row)));
}

#[test]
fn a_hit_equals_a_miss() {
    let root = album();
    let plain = ImageFolder::open(root.path()).unwrap().transform(augmenting());
    for uncached in [plain.clone(), plain.shrink_to(26)] {
        for budget in [0, 10_000, 1 << 20] {
            let cached = uncached.clone().cache(budget);
            for epoch in [0, 0, 1] {
                assert_eq!(epoch_of(&cached, 2, epoch), epoch_of(&uncached, 2, epoch));
            }
            assert!(cached.cached_bytes() <= budget && (cached.cached_bytes() > 0) == (budget > 0));
        }
    }
}

#[test]
fn a_full_cache_needs_no_files() {
    let root = album();
    let images = ImageFolder::open(root.path()).unwrap().transform(augmenting()).cache(1 << 20);
    let first = epoch_of(&images, 2, 0);
    drop(root);
    assert_eq!(epoch_of(&images, 2, 0), first);
}

#[test]
fn views_draw_apart_and_match_their_transforms() {
    let root = album();
    let (folder, eval) = (ImageFolder::open(root.path()).unwrap(), Transform::eval(9).element());
    let views = folder.multi_view([augmenting(), augmenting(), eval.clone()]);
    let batch = Loader::builder(views).build().unwrap().batch_of(&[0, 5, 10]).unwrap();
    let alone =
        Loader::builder(folder.transform(eval)).build().unwrap().batch_of(&[0, 5, 10]).unwrap();
    let ([first, second, third], labels) = batch.views();
    assert!(first.outer_iter().zip(second.outer_iter()).all(|(first, second)| first != second));
    assert_eq!((third, labels.to_vec()), (alone.views().0, vec![0, 1, 2]));
}

#[test]
fn a_bad_picture_is_named_or_skipped() {
    let root = album();
    write(root.path(), "bee/04.jpg", &jpeg(&scene(40, 40, 1))[..700]);
    let folder = ImageFolder::open(root.path()).unwrap();
    let load = |policy| {
        rows(Loader::builder(folder.transform(augmenting())).on_error(policy).build()?.epoch(0))
    };
    assert_fails(load(OnError::Fail), ErrorKind::Data, "04.jpg");
    assert_eq!(load(OnError::Skip).unwrap().len(), 11);
    let unfixed = Loader::builder(folder.transform(Transform::new().shorter_side(8))).build();
    assert_fails(unfixed, ErrorKind::Config, "add `center_crop`");
}
