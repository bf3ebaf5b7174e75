//! Fields that hold the rows around a sample's own.

use batchwell::fields::{Ids, Image, Numbers, Value};
use batchwell::image::Transform;
use batchwell::open::Options;
use batchwell::{DType, ErrorKind, Filter, OnError};
use serde_json::json;

use super::{builder, try_open};
use crate::support::*;

/// Two sensors take turns.
fn readings() -> Folder {
    let folder = folder();
    let (sensors, levels) = (["a", "b", "a", "b", "a"], [1, 10, 2, 20, 3]);
    let rows = || sensors.iter().zip(levels);
    folder.write(
        "all.csv",
        rows().fold("sensor,level,picture\n".to_owned(), |text, (sensor, level)| {
            format!("{text}{sensor},{level},{level}.png\n")
        }),
    );
    folder.write("all.jsonl", lines(rows().map(|(sensor, level)| json!({"sensor": sensor, "level": level, "picture": format!("{level}.png")})).collect()));
    let columns =
        [strings(sensors), ints(levels), strings(levels.map(|level| picture(level as u8)))];
    folder.write(
        "all.parquet",
        parquet(
            "required binary sensor (UTF8); required int64 level; required binary picture;",
            columns,
        ),
    );
    levels
        .iter()
        .for_each(|&level| drop(folder.write(&format!("{level}.png"), picture(level as u8))));
    folder
}

fn in_groups(mut options: Options) -> Options {
    options.group = Some("sensor".into());
    options
}

/// The field `own` of all rows, as bytes, and its marks.
fn windows(folder: &Folder, path: &str, options: &Options) -> (Vec<u8>, Vec<u8>) {
    let loader =
        builder(folder, path, options).batch_size(9).on_error(OnError::Skip).build().unwrap();
    let batch = loader.epoch(0).next().unwrap().unwrap();
    ["own", "own_is_pad"].map(|name| batch.field(name).unwrap().bytes().to_vec()).into()
}

#[test]
fn a_window_stays_in_its_group_and_marks_what_it_repeats() {
    let folder = readings();
    let level =
        Options::default().field("own", Numbers::new("level").dtype(DType::U8).offsets([-1, 1]));
    let picture = Image::new("picture")
        .transform(Transform::new().resize(1, 1).grayscale(true))
        .dtype(DType::U8);
    for path in ["all.csv", "all.jsonl", "all.parquet"] {
        assert_eq!(
            windows(&folder, path, &level),
            (vec![1, 10, 1, 2, 10, 20, 2, 3, 20, 3], vec![1, 0, 0, 0, 0, 0, 0, 0, 0, 1])
        );
        for options in
            [level.clone(), Options::default().field("own", picture.clone().offsets([-1, 1]))]
        {
            let expected =
                (vec![1, 2, 10, 20, 1, 3, 10, 20, 2, 3], vec![1, 0, 1, 0, 0, 0, 0, 1, 0, 1]);
            assert_eq!(windows(&folder, path, &in_groups(options)), expected, "{path}");
        }
    }
}

#[test]
fn no_window_reaches_a_row_that_is_filtered_out() {
    let mut options = in_groups(
        Options::default().field("own", Ids::new("level").dtype(DType::U8).offsets([1, i64::MAX])),
    );
    options.filter = Some(Filter::new("level < 3").unwrap());
    assert_eq!(windows(&readings(), "all.parquet", &options), (vec![2, 2, 2, 2], vec![0, 1, 1, 1]));
}

#[test]
fn a_bad_row_spoils_the_windows_that_hold_it() {
    let folder = folder();
    folder.write("gap.csv", "sensor,level\na,1\na,2\nb,9\na,\na,4\na,5\n");
    let options = in_groups(
        Options::default().field("own", Numbers::new("level").dtype(DType::U8).offsets([0, 1])),
    );
    assert_eq!(windows(&folder, "gap.csv", &options).0, [1, 2, 9, 9, 4, 5, 5, 5]);
    folder.write("gap.csv", "sensor,level\na,1\n,2\n");
    assert_error(
        try_open(&folder, "gap.csv", &options),
        ErrorKind::Data,
        &["line 3", "needs its group"],
    );
}

#[test]
fn lists_gain_an_axis_and_a_spec_keeps_it_all() {
    let folder = folder();
    folder.write(
        "arm.jsonl",
        lines(json!([{"sensor": 1, "own": [0.5, 0.1]}, {"sensor": 1, "own": [1.5, 2.5]}])),
    );
    let opened = try_open(
        &folder,
        "arm.jsonl",
        &in_groups(Options::default().field("own", Value::new("own").offsets([1, 0]))),
    )
    .unwrap();
    let spec = batchwell::open::Spec::from_json(&opened.spec().to_json().unwrap()).unwrap();
    let again = batchwell::open::from_spec(&spec, &Options::default()).unwrap();
    let batch = batchwell::Loader::builder(again).build().unwrap().batch_of(&[0]).unwrap();
    let field = batch.field("own").unwrap();
    assert_eq!(
        (field.shape(), field.slice::<f64>().unwrap()),
        (vec![1, 2, 2], &[1.5, 2.5, 0.5, 0.1][..])
    );
}

#[test]
fn what_cannot_have_neighbours_is_refused() {
    let folder = readings();
    let level = Options::default().field("own", Numbers::new("level").offsets([1]));
    let mut elastic = level.clone();
    elastic.elastic = true;
    let mut misspelt = level.clone();
    misspelt.group = Some("sensr".into());
    for (path, options, cause) in [
        ("all.csv", elastic, "not as a stream"),
        ("all.jsonl", misspelt, "sensr"),
        (
            "all.csv",
            Options::default().field("own", Value::new("sensor").offsets([1])),
            "need numbers",
        ),
        (
            "all.csv",
            Options::default().field("own", Numbers::new("level").ragged().offsets([1])),
            "one shape",
        ),
        (
            "all.csv",
            in_groups(Options::default().field("own", Numbers::new("level"))),
            "no field has `offsets`",
        ),
        (
            "*.png",
            Options::default().field("own", Image::default().offsets([1])),
            "rows of a table",
        ),
    ] {
        assert_error(try_open(&folder, path, &options), ErrorKind::Config, &[cause]);
    }
}

#[test]
fn large_and_binary_ids_are_groups_of_their_own() {
    let folder = folder();
    let options = in_groups(
        Options::default().field("own", Numbers::new("level").dtype(DType::U8).offsets([1])),
    );
    for (kind, ids) in [
        ("int64 sensor (UINT_64)", ints([-2, -3, -2, -3])),
        ("binary sensor", strings([[0xFFu8], [0xFE], [0xFF], [0xFE]])),
    ] {
        folder.write(
            "ids.parquet",
            parquet(
                &format!("required {kind}; required int64 level;"),
                [ids, ints([1, 10, 2, 20])],
            ),
        );
        assert_eq!(windows(&folder, "ids.parquet", &options).0, [2, 20, 2, 20], "{kind}");
    }
}
