//! Storing checkpoints, and refusing foreign ones.

use std::io::Write;

use batchwell::ndarray::Array1;
use batchwell::{AtomicFile, Buckets, Checkpoint, ErrorKind, LoaderBuilder, from_array, subset};

use crate::support::*;

fn after_one_batch<L: batchwell::Layout>(builder: LoaderBuilder<L>) -> Checkpoint {
    builder.build().unwrap().epoch(3).next().unwrap().unwrap().checkpoint()
}

#[track_caller]
fn refused<L: batchwell::Layout>(builder: LoaderBuilder<L>, saved: &Checkpoint, phrase: &str) {
    assert_error(builder.build().unwrap().resume(saved), ErrorKind::Checkpoint, &[phrase]);
}

#[test]
fn a_checkpoint_is_small_and_survives_files_and_serde() {
    let (folder, saved) = (tempfile::tempdir().unwrap(), after_one_batch(builder(numbers(9), 4)));
    let path = folder.path().join("loader.json");
    std::fs::write(&path, "older").unwrap();
    saved.save(&path).unwrap();
    assert_eq!((Checkpoint::load(&path).unwrap(), saved.epoch()), (saved.clone(), 3));
    assert!(path.metadata().unwrap().len() < 400);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    let with_model = serde_json::to_value((&saved, "model")).unwrap();
    assert_eq!(serde_json::from_value::<(Checkpoint, String)>(with_model).unwrap().0, saved);
    let nowhere = folder.path().join("missing").join("loader.json");
    assert_error(saved.save(&nowhere), ErrorKind::Io, &["missing"]);
    assert_error(Checkpoint::load(&nowhere), ErrorKind::Io, &["missing"]);
    assert_error(saved.save(folder.path()), ErrorKind::Io, &["not a regular file"]);
}

#[test]
fn an_unfinished_file_leaves_the_old_one_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("weights");
    std::fs::write(&path, "old").unwrap();
    AtomicFile::create(&path).unwrap().write_all(&[0; 100_000]).unwrap();
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn damaged_and_newer_checkpoints_are_refused() {
    let json = after_one_batch(builder(numbers(9), 4)).to_json();
    for end in 0..json.len() {
        assert_error(Checkpoint::from_json(&json[..end]), ErrorKind::Checkpoint, &["cut off"]);
    }
    let newer = Checkpoint::from_json(r#"{"place":[],"batchwell_checkpoint":3}"#);
    assert_error(newer, ErrorKind::Checkpoint, &["version 3", "upgrade"]);
    assert_error(Checkpoint::from_json("{}"), ErrorKind::Checkpoint, &["not a batchwell"]);
}

#[test]
fn a_foreign_checkpoint_is_refused_saying_what_differs() {
    let saved = after_one_batch(builder(numbers(9), 4));
    refused(builder(numbers(10), 4), &saved, "samples is 9, but the loader's is 10");
    refused(builder(numbers(9), 4).seed(5), &saved, "seed is 0, but the loader's is 5");
    refused(builder(numbers(9), 4).shuffle(true), &saved, "order is \"sequential\"");
    refused(builder(subset(numbers(10), 1..10).unwrap(), 4), &saved, "fingerprint");
    let filled = |value| builder(from_array("x", Array1::from_elem(9, value)), 4);
    refused(filled(1u8), &saved, "fields is id,draw");
    refused(filled(2), &after_one_batch(filled(1)), "fingerprint");
}

#[test]
fn buckets_refuse_another_batch_or_world_size() {
    let bucketed =
        |rows| builder(numbers(40), rows).buckets(Buckets::new().lengths(0..40).window(8));
    let saved = after_one_batch(bucketed(4));
    refused(bucketed(2), &saved, "batch size is 4");
    refused(bucketed(4).shard(shard(0, 2)), &saved, "world size is 1");
}

#[test]
fn buckets_take_another_batch_size_between_epochs() {
    let bucketed = |rows| builder(numbers(40), rows).buckets(Buckets::new().lengths(0..40));
    let start = bucketed(4).build().unwrap().epoch(3).checkpoint();
    assert_eq!(bucketed(5).build().unwrap().resume(&start).unwrap().map(Result::unwrap).count(), 8);
}

#[test]
fn a_chosen_batch_is_no_place_to_resume_from() {
    let chosen = builder(numbers(9), 4).build().unwrap().batch_of(&[7]).unwrap();
    refused(builder(numbers(9), 4), &chosen.checkpoint(), "`batch_of`");
}
