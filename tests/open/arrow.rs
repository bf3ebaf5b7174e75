//! Arrow files, as Hugging Face's `save_to_disk` leaves them.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, Float32Array, Int64Array, ListArray, RecordBatch, StringArray,
    StructArray,
};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use batchwell::open::Options;

use crate::support::*;

/// Row `n` has `n` in each column, in some form.
fn rows(range: std::ops::Range<i32>) -> RecordBatch {
    let pictures: ArrayRef =
        Arc::new(BinaryArray::from_iter_values(range.clone().map(|n| picture(n as u8))));
    let texts = range.clone().map(|n| ["red", "green", "blue"][n as usize % 3]);
    let lists = range.clone().map(|n| Some(vec![Some(n); n as usize % 2 + 1]));
    RecordBatch::try_from_iter([
        (
            "x",
            Arc::new(Float32Array::from_iter(range.clone().map(|n| (n != 1).then_some(n as f32))))
                as ArrayRef,
        ),
        ("label", Arc::new(Int64Array::from_iter_values(range.map(i64::from)))),
        ("text", Arc::new(StringArray::from_iter_values(texts))),
        ("ids", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
        ("image", Arc::new(StructArray::try_from(vec![("bytes", pictures)]).unwrap())),
    ])
    .unwrap()
}

fn stream(batches: &[RecordBatch]) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batches[0].schema()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

fn saved() -> Folder {
    let folder = folder();
    folder.write("saved/dataset_dict.json", r#"{"splits": ["train", "test"]}"#);
    folder.write("saved/train/data-00000-of-00002.arrow", stream(&[rows(0..2), rows(2..3)]));
    folder.write("saved/train/data-00001-of-00002.arrow", stream(&[rows(3..4)]));
    folder.write("saved/train/cache-1c80317fa3b1799d.arrow", stream(&[rows(7..8)]));
    folder.write("saved/train/state.json", "{\n}");
    folder.write("saved/test/data-00000-of-00001.arrow", stream(&[rows(9..10)]));
    folder
}

#[test]
fn a_saved_dataset_gives_pictures_text_ids_and_numbers() {
    let folder = saved();
    for way in ["", "--shuffle-window 9"] {
        let export = |flags: &str| {
            folder.export(&format!("saved --split train {flags} {way}")).without_notes()
        };
        assert_eq!((export(PIXEL).levels(), export(PIXEL).labels()), (vec![0, 1, 2, 3], up_to(4)));
        assert_eq!(export(TEXT).ids(), [2, 3, 4, 2]);
        assert_eq!(export("--column ids").ids(), [0, 0, 1, 1, 2, 0, 3, 3]);
        assert_eq!(export("--columns x --fill-null -1").features(), [0.0, -1.0, 2.0, 3.0]);
    }
    folder.export("saved/train --columns x").assert_fails(1, &["data-00000", "row 1", "null"]);
    folder.export(&format!("saved {PIXEL}")).assert_fails(2, &["several splits"]);
    assert_eq!(folder.export(&format!("saved/{{test,train}} {PIXEL}")).levels(), [9, 0, 1, 2, 3]);
}

#[test]
fn it_is_a_mapped_dataset() {
    let source =
        batchwell::open(saved().root().join("saved/train"), &Options::default()).unwrap().source();
    assert_eq!((source.is_stream(), source.samples()), (false, Some(4)));
    let info = batchwell::Dataset::info(&source.into_dataset().unwrap());
    assert!(info.mapped_bytes > 1000, "{info:?}");
}

#[test]
fn the_file_format_is_read_too() {
    let (folder, batch) = (folder(), rows(2..4));
    let mut writer = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    folder.write("a.feather", writer.into_inner().unwrap());
    assert_eq!(folder.export("a.feather --columns x").features(), [2.0, 3.0]);
}

#[test]
fn a_missing_part_or_a_cut_file_is_an_error() {
    let (folder, whole) = (saved(), stream(&[rows(0..2), rows(2..3)]));
    std::fs::remove_file(folder.root().join("saved/train/data-00001-of-00002.arrow")).unwrap();
    folder.export("saved/train").assert_fails(1, &["data-00001-of-00002.arrow", "missing"]);
    for end in (0..whole.len()).step_by(8) {
        let opened = batchwell::table::Table::open(folder.write("cut.arrow", &whole[..end]));
        assert_error(opened, batchwell::ErrorKind::Data, &["cut.arrow", "cut off"]);
    }
}

#[test]
fn damage_is_bad_data_or_changes_only_values() {
    let (folder, whole, mut rng) = (folder(), stream(&[rows(2..6)]), batchwell::Rng::new(5));
    let mut options = Options::default();
    options.column = Some("ids".into());
    let mut failures = 0;
    for _ in 0..400 {
        let mut damaged = whole.clone();
        damaged[rng.range(0..whole.len())] ^= 1 << rng.range(0..8u32);
        let load = |opened| {
            batchwell::Loader::builder(opened)
                .threads(0)
                .build()?
                .epoch(0)
                .try_for_each(|batch| batch.map(drop))
        };
        if let Err(error) =
            batchwell::open(folder.write("a.arrow", damaged), &options).and_then(load)
        {
            assert!(
                matches!(error.kind(), batchwell::ErrorKind::Data | batchwell::ErrorKind::Config),
                "{error:?}"
            );
            failures += 1;
        }
    }
    assert!(failures > 20, "{failures}");
}

#[test]
fn a_filter_keeps_rows_after_a_columns_last_null() {
    let folder = folder();
    folder.write("rows.arrow", stream(&[rows(0..4)]));
    let export = folder.export("rows.arrow --columns x --fill-null 9 --where label>0 --elastic");
    assert_eq!(export.features(), [9.0, 2.0, 3.0]);
}
