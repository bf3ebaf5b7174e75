//! Views, draws and shape buckets.

use batchwell::fields::{Image, Label, Value};
use batchwell::image::{Targets, Transform};
use batchwell::{ErrorKind, OnError, Shard};
use serde_json::json;

use super::*;
use crate::layouts;

fn crop() -> Image {
    Image::default()
        .transform(Transform::new().random_resized_crop(4, 4).horizontal_flip(0.5))
        .dtype(DType::U8)
}

#[test]
fn the_first_picture_draws_as_it_does_without_fields() {
    let (folder, mut guessed) = (layouts::all(), Options::default());
    (guessed.steps, guessed.dtype) =
        (Some(Transform::new().random_resized_crop(4, 4).horizontal_flip(0.5)), Some(DType::U8));
    let named = fields().field("label", Label::default()).field("image", crop());
    assert_eq!(rows(&folder, "pets", &named), rows(&folder, "pets", &guessed));
}

#[test]
fn outputs_of_one_key_draw_independently_and_a_new_one_changes_no_other() {
    let folder = layouts::all();
    let two = rows(&folder, "pets", &fields().field("a", crop()).field("c", crop().views(2)));
    let mut more = fields()
        .field("a", crop())
        .field("b", crop())
        .field("c", crop().views(2))
        .field("d", crop().follows("b"));
    for cache in [None, Some(1 << 20)] {
        more.cache = cache;
        let more = rows(&folder, "pets", &more);
        assert_eq!(
            [column(&two, "a"), column(&two, "c")],
            [column(&more, "a"), column(&more, "c")]
        );
        assert_ne!(column(&more, "a"), column(&more, "b"));
        assert_eq!(column(&more, "d"), column(&more, "b"));
    }
    let views = two[0]["c"].as_array().unwrap();
    assert!(views.len() == 2 * 48 && views[..48] != views[48..]);
    let followed =
        rows(&folder, "pets", &fields().field("a", crop()).field("d", crop().follows("a")));
    assert_eq!(
        [column(&followed, "a"), column(&followed, "d")],
        [column(&two, "a"), column(&two, "a")]
    );
    assert_error(
        try_open(&folder, "pets", &fields().field("d", crop().follows("a"))),
        ErrorKind::Config,
        &["follows"],
    );
}

#[test]
fn boxes_and_masks_take_their_picture_s_prefix() {
    let (folder, mut targets) = (folder(), Targets::default());
    for n in 0..3 {
        folder.write(&format!("images/{n}.png"), layouts::photo(n));
        folder.write(&format!("labels/{n}.txt"), format!("{n} 0.5 0.5 0.5 0.5"));
    }
    targets.annotations = Some(folder.root().join("labels"));
    let picture = Image::default().transform(Transform::new().resize(8, 8)).targets(targets);
    let rows = rows(
        &folder,
        "images",
        &fields().field("key", Value::new("__key__")).field("left", picture),
    );
    assert_eq!(column(&rows, "left_box_labels"), json!([[0], [1], [2]]));
    assert_eq!(
        [&rows[2]["key"], &rows[2]["left_boxes"]],
        [&json!("2.png"), &json!([2.0, 2.0, 6.0, 6.0])]
    );
}

const BUCKETS: [(usize, usize); 3] = [(4, 8), (6, 6), (8, 4)];
const PICTURES: usize = 23;

/// Picture `n` has the level `n`, and is nearest to the bucket `n % 3`.
fn shaped(damaged: Option<usize>) -> Folder {
    let (folder, mut members) = (folder(), Vec::new());
    for n in 0..PICTURES {
        let ((height, width), mut bytes) = ([(10, 23), (15, 14), (19, 10)][n % 3], Vec::new());
        let levels = vec![n as u8; (width * height) as usize];
        png::Encoder::new(&mut bytes, width, height)
            .write_header()
            .unwrap()
            .write_image_data(&levels)
            .unwrap();
        bytes.truncate(if damaged == Some(n) { 50 } else { bytes.len() });
        members.extend([
            (format!("{n:02}.png"), bytes),
            (format!("{n:02}.txt"), "long ".repeat(20 * n).into()),
        ]);
    }
    members.iter().for_each(|(name, bytes)| drop(folder.write(&format!("shaped/{name}"), bytes)));
    folder.write(
        "shaped.tar",
        shard(&members.iter().map(|(name, bytes)| (&**name, &**bytes)).collect::<Vec<_>>()),
    );
    folder
}

/// The pictures of each batch, each of which must fill its own bucket.
fn in_buckets(
    folder: &Folder,
    path: &str,
    set: impl Fn(LoaderBuilder<DynLayout>) -> LoaderBuilder<DynLayout>,
) -> Vec<Vec<usize>> {
    // The captions outgrow their first room, so that batches move to larger buffers.
    let options = fields()
        .field("image", Image::default().buckets(BUCKETS).dtype(DType::U8))
        .field("caption", Value::new("txt"));
    let numbers = |batch: batchwell::Result<Batch<DynLayout>>| {
        let batch = batch.unwrap();
        assert_eq!(batch.fields().count(), 2);
        let pictures = batch.array::<u8, batchwell::ndarray::Ix4>("image").unwrap();
        let number = |(picture, caption): (batchwell::ndarray::ArrayView3<'_, u8>, &str)| {
            let n = picture[(0, 0, 0)] as usize;
            assert_eq!((picture.dim().1, picture.dim().2), BUCKETS[n % 3]);
            assert!(
                picture.iter().all(|&level| level as usize == n)
                    && caption.split_whitespace().count() == 20 * n
            );
            n
        };
        pictures
            .outer_iter()
            .zip(batch.field("caption").unwrap().strings().unwrap())
            .map(number)
            .collect()
    };
    set(builder(folder, path, &options).batch_size(3).shuffle(true))
        .build()
        .unwrap()
        .epoch(0)
        .map(numbers)
        .collect()
}

#[test]
fn a_batch_has_one_bucket_and_every_picture_comes_once() {
    let folder = shaped(None);
    for path in ["shaped", "shaped.tar"] {
        let batches = in_buckets(&folder, path, |own| own.threads(0));
        assert_eq!(
            (batches.len(), sorted(batches.concat())),
            (9, Vec::from_iter(0..PICTURES)),
            "{path}"
        );
        assert_eq!(in_buckets(&folder, path, |own| own.threads(3)), batches);
        let full = in_buckets(&folder, path, |own| own.drop_last(true));
        assert_eq!(full.iter().map(Vec::len).collect::<Vec<_>>(), [3; 6], "{path}");
    }
}

#[test]
fn ranks_take_equal_steps_through_the_buckets() {
    let folder = shaped(None);
    let ranks = [0, 1]
        .map(|rank| in_buckets(&folder, "shaped", |own| own.shard(Shard::new(rank, 2).unwrap())));
    assert_eq!(ranks.each_ref().map(Vec::len), [5, 5]);
    assert_eq!(std::collections::BTreeSet::from_iter(ranks.concat().concat()).len(), PICTURES);
}

#[test]
fn a_bad_picture_is_skipped_or_replaced_within_its_bucket() {
    for damaged in [0, 4] {
        let folder = shaped(Some(damaged));
        let kept = in_buckets(&folder, "shaped", |own| own.on_error(OnError::Skip)).concat();
        assert_eq!(sorted(kept), Vec::from_iter((0..PICTURES).filter(|&n| n != damaged)));
        assert_eq!(
            in_buckets(&folder, "shaped", |own| own.on_error(OnError::Replace)).concat().len(),
            PICTURES
        );
    }
}

#[test]
fn a_batch_of_several_buckets_is_refused() {
    let (folder, options) =
        (shaped(None), fields().field("image", Image::default().buckets(BUCKETS)));
    let loader = builder(&folder, "shaped", &options).build().unwrap();
    assert_eq!(loader.batch_of(&[2, 5]).unwrap().field("image").unwrap().shape(), [2, 3, 8, 4]);
    assert_error(loader.batch_of(&[0, 1]), ErrorKind::Config, &["another bucket"]);
    assert_error(
        builder(&folder, "shaped", &options).drop_last(true).build(),
        ErrorKind::Config,
        &["leaves no batch"],
    );
    let resized = fields()
        .field("image", Image::default().buckets(BUCKETS).transform(Transform::new().resize(4, 4)));
    assert_error(
        try_open(&folder, "shaped", &resized),
        ErrorKind::Config,
        &["the buckets set the size"],
    );
}

#[test]
fn the_new_steps_change_levels_as_their_namesakes_do() {
    let folder = folder();
    folder.write("grey/0.png", picture(201));
    let level = |steps: Transform| {
        rows(
            &folder,
            "grey",
            &fields()
                .field("image", Image::default().transform(steps.resize(1, 1)).dtype(DType::U8)),
        )[0]["image"][0]
            .clone()
    };
    assert_eq!(level(Transform::new().random_solarize(128.0, 1.0)), 54);
    assert_eq!(level(Transform::new().random_solarize(128.0, 0.0)), 201);
    assert_eq!(level(Transform::new().random_posterize(2, 1.0)), 192);
    assert_error(
        Transform::new().random_solarize(0.5, 1.0).resize(1, 1).shape(),
        ErrorKind::Config,
        &["such as 128"],
    );
}

#[test]
fn an_edit_leaves_pictures_in_their_buckets() {
    use batchwell::Dataset;
    let folder = shaped(None);
    let options = fields().field("image", Image::default().buckets(BUCKETS).dtype(DType::U8));
    let opened = batchwell::open(folder.root().join("shaped"), &options).unwrap();
    let edited = opened.source().into_dataset().unwrap().edit(|_, _| Ok(()));
    let loader = batchwell::Loader::builder(edited).batch_size(3).build().unwrap();
    assert_eq!(loader.epoch(0).map(|batch| batch.unwrap().len()).sum::<usize>(), PICTURES);
}
