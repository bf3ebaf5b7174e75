//! The two datasets have the same three episodes, of 45, 60 and 30 rows. Each frame shows its row's number.

use std::path::{Path, PathBuf};

use batchwell::fields::{Value, Video};
use batchwell::open::Options;
use batchwell::{Batch, DType, DynLayout, ErrorKind, Filter};

use crate::support::*;

const WRIST: &str = "observation.images.wrist";

fn versions() -> [PathBuf; 2] {
    ["video/lerobot-v2.1", "video/lerobot-v3.0"].map(real_data)
}

fn rows(root: &Path, options: &Options, rows: &[usize]) -> Batch<DynLayout> {
    builder(root, options).unwrap().batch_size(rows.len()).build().unwrap().batch_of(rows).unwrap()
}

/// Eight squares of 16 pixels, with the highest bit first.
fn numbers_in<T: Copy + Into<f32>>(
    frames: &[T],
    (width, height): (usize, usize),
    white: f32,
) -> Vec<i64> {
    let number = |frame: &[T]| {
        (0..8).fold(0, |number, bit| {
            2 * number + i64::from(frame[8 * width + 16 * bit + 8].into() > white / 2.0)
        })
    };
    frames.chunks(3 * width * height).map(number).collect()
}

#[test]
#[ignore = "needs FFmpeg and BATCHWELL_DATA"]
fn both_versions_open_with_no_options() {
    let [old, new] = versions().map(|root| {
        let batch = rows(&root, &Options::default(), &[134, 0, 44, 45, 104, 105]);
        let field = |name: &str| batch.field(name).unwrap();
        let indices = field("index").slice::<i64>().unwrap();
        assert_eq!(indices, [134, 0, 44, 45, 104, 105]);
        assert_eq!(field("episode_index").slice::<i64>().unwrap(), [2, 0, 0, 1, 1, 2]);
        assert_eq!(
            (field("action").shape(), field("timestamp").shape(), field(WRIST).shape()),
            (vec![6, 19], vec![6], vec![6, 3, 120, 160])
        );
        for (camera, size) in [("observation.images.front", (640, 480)), (WRIST, (160, 120))] {
            let levels = field(camera).slice::<f32>().unwrap();
            assert!(
                levels.iter().all(|own| (0.0..=1.0).contains(own))
                    && numbers_in(levels, size, 1.0) == indices
            );
        }
        assert!(
            field("task")
                .strings()
                .unwrap()
                .take(2)
                .eq(["reach for the apple", "place the apple in the plate"])
        );
        field("observation.state").bytes().to_vec()
    });
    assert_eq!(old, new);
}

#[test]
#[ignore = "needs FFmpeg and BATCHWELL_DATA"]
fn windows_stay_in_their_episode_in_a_subset_too() {
    let mut options = Options::default()
        .field("wrist", Video::new(WRIST).offsets([-1, 0, 2]).dtype(DType::U8))
        .field("index", Value::new("index").offsets([-1, 0, 2]))
        .field("action", Value::new("action").offsets(0..50));
    options.filter = Some(Filter::new("episode_index >= 1").unwrap());
    for root in versions() {
        let batch = rows(&root, &options, &[0, 58, 60]);
        let field = |name: &str| batch.field(name).unwrap();
        let expected = [45, 45, 47, 102, 103, 104, 105, 105, 107];
        assert_eq!(field("index").slice::<i64>().unwrap(), expected);
        assert_eq!(numbers_in(field("wrist").bytes(), (160, 120), 255.0), expected);
        assert!(
            ["wrist_is_pad", "index_is_pad"]
                .iter()
                .all(|name| field(name).bytes() == [1, 0, 0, 0, 0, 1, 1, 0, 0])
        );
        assert_eq!(field("action").shape(), [3, 50, 19]);
    }
    let clips = Options::default().field("wrist", Video::new(WRIST).frames(4));
    assert_error(
        batchwell::open(&versions()[1], &clips),
        ErrorKind::Config,
        &["`offsets` take the place"],
    );
}

#[test]
#[ignore = "needs FFmpeg and BATCHWELL_DATA"]
fn a_missing_file_is_named_unless_its_camera_is_not_read() {
    let root = &versions()[1];
    let files = batchwell::storage::Files::find(root, |_| true).unwrap();
    for missing in [
        "meta/tasks.parquet",
        "data/chunk-000/file-000.parquet",
        "videos/observation.images.front/chunk-000/file-001.mp4",
    ] {
        let folder = Folder::new();
        for name in (0..files.len()).map(|number| files.name(number)).filter(|name| name != missing)
        {
            folder.write(&name, std::fs::read(root.join(&*name)).unwrap());
        }
        assert_error(
            batchwell::open(folder.root(), &Options::default()),
            ErrorKind::Data,
            &[missing, "missing"],
        );
        assert_eq!(
            batchwell::open(folder.root(), &Options::default().field("wrist", Video::new(WRIST)))
                .is_ok(),
            missing.starts_with("videos")
        );
    }
}
