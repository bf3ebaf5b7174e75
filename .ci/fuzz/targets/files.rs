//! Loads arbitrary bytes as the kind of file that `BATCHWELL_FUZZ` names: `picture`, `jpeg-index`,
//! `coco`, `voc`, `yolo`, `audio`, `tar`, `array`, `csv` or `parquet`. Any error is fine; a panic, a hang
//! or a huge allocation is not.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use batchwell::array::{ArrayFile, FileDataset};
use batchwell::audio::{self, AudioFolder, Crop};
use batchwell::image::{AnnotatedFolder, ImageFolder, Images, Targets, Transform};
use batchwell::table::{Column, CsvOptions, Table, vector};
use batchwell::tar::Shards;
use batchwell::{ErrorKind, Field, IntoSource, Layout, Loader, OnError, Result};

static KIND: LazyLock<String> = LazyLock::new(|| std::env::var("BATCHWELL_FUZZ").unwrap());
static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// What annotations are for: a BMP of 40×20 black pixels.
static PICTURE: LazyLock<PathBuf> = LazyLock::new(|| {
    let header = [2454u32, 0, 54, 40, 40, 20, 24 << 16 | 1].map(u32::to_le_bytes);
    let path = FOLDER.path().join("a.bmp");
    std::fs::write(&path, [b"BM", header.as_flattened(), &[0; 2424]].concat()).unwrap();
    path
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let name = match &**KIND {
        "voc" => "a.xml",
        "yolo" => "a.txt",
        "audio" => "a.wav",
        _ => "a",
    };
    let path = FOLDER.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    if let Err(error) = load(&path, bytes.len() as u64) {
        assert_ne!(error.kind(), ErrorKind::Panic, "{error}");
    }
});

fn load(path: &Path, seed: u64) -> Result<()> {
    match &**KIND {
        "picture" => {
            let transform =
                Transform::train(8).max_pixels(1 << 18).reduced_decode(seed.is_multiple_of(2));
            drain(ImageFolder::open(path)?.transform(transform), seed)
        }
        "jpeg-index" => {
            let transform = Transform::train(8).max_pixels(1 << 18).element();
            let images = ImageFolder::open(path)?.transform(transform);
            assert_eq!(crops(images.clone().jpeg_index(), seed)?, crops(images, seed)?);
            Ok(())
        }
        kind @ ("coco" | "voc" | "yolo") => {
            let mut targets = Targets::default();
            targets.annotations = Some(path.into());
            targets.instance_masks = kind != "voc" && seed.is_multiple_of(2);
            targets.keypoints = kind == "coco" && seed.is_multiple_of(3);
            let transform = Transform::new().random_iou_crop().resize(8, 8).horizontal_flip(0.5);
            drain(AnnotatedFolder::open(&*PICTURE, &targets)?.transform(transform), seed)
        }
        "audio" => {
            let transform = audio::Transform::new().max_seconds(0.05).crop(Crop::Random);
            drain(AudioFolder::open(path)?.transform(transform), seed)
        }
        "tar" => {
            drain(Shards::open(path)?.map(Field::<u8, _>::new("x", []), |_, _, _| Ok(())), seed)
        }
        "array" => drain(FileDataset::new([("x", ArrayFile::open(path)?)])?, seed),
        kind => {
            let table = if kind == "csv" {
                Table::csv(path, &CsvOptions::default())?
            } else {
                Table::parquet(path)?
            };
            let numeric = table.columns().iter().filter(|column| column.is_numeric());
            drain(
                table
                    .select(vector::<f32>("x", numeric.map(|column| Column::new(&column.name))))?,
                seed,
            )
        }
    }
}

/// The pixels of three random crops, or none for each that fails.
fn crops(images: Images<u8>, seed: u64) -> Result<Vec<Option<Vec<u8>>>> {
    let loader = Loader::builder(images).threads(0).batch_size(1).seed(seed).build()?;
    let crop = |epoch| match loader.epoch(epoch).next()? {
        Ok(batch) => Some(batch.views().0.iter().copied().collect()),
        Err(error) if error.kind() == ErrorKind::Panic => panic!("{error}"),
        Err(_) => None,
    };
    Ok((0..3).map(crop).collect())
}

fn drain<M, L: Layout>(source: impl IntoSource<M, Layout = L>, seed: u64) -> Result<()> {
    let builder =
        Loader::builder(source).threads(0).batch_size(4).seed(seed).on_error(OnError::Skip);
    builder.memory_limit(1 << 28).build()?.epoch(0).take(64).try_for_each(|batch| batch.map(drop))
}
