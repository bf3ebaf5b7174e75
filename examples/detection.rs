//! Pictures with boxes, for a detector: each keeps its own size, and a batch is padded.
//!
//!     cargo run --release --example detection [PICTURES ANNOTATIONS]
//!
//! The annotations are a COCO JSON file, or a folder of VOC XML or YOLO text files.

use std::path::{Path, PathBuf};

use batchwell::image::{AnnotatedFolder, Targets, Transform};
use batchwell::ndarray::{Ix2, Ix3, s};
use batchwell::{BoxError, Loader, Rng};

fn main() -> Result<(), BoxError> {
    let made = tempfile::tempdir()?;
    let (pictures, annotations) = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [pictures, annotations] => (pictures.into(), annotations.into()),
        [] => make_squares(made.path())?,
        _ => return Err("give PICTURES ANNOTATIONS, or nothing".into()),
    };

    let mut targets = Targets::default();
    targets.annotations = Some(annotations);
    let folder = AnnotatedFolder::open(pictures, &targets)?;
    folder.notes().iter().for_each(|note| eprintln!("{note}"));

    let transform = Transform::new()
        .random_iou_crop()
        .horizontal_flip(0.5)
        .shorter_side_within(&[256, 288, 320], 512)
        .pad_batches(512, 512, 32);
    let loader =
        Loader::builder(folder.transform(transform)).batch_size(4).shuffle(true).build()?;

    for batch in loader.epoch(0) {
        let batch = batch?;
        let boxes = batch.array::<f32, Ix3>("boxes")?;
        let labels = batch.array::<i64, Ix2>("box_labels")?;
        // Rows with fewer objects than the others are padded with the label -1.
        let objects = labels.iter().filter(|&&label| label >= 0).count();
        println!("pictures {:?} with {objects} objects", batch.field("image")?.shape());
        for (number, label) in labels.row(0).indexed_iter().filter(|(_, label)| **label >= 0) {
            println!("  the first has class {label} at {:.0}", boxes.slice(s![0, number, ..]));
        }
    }
    Ok(())
}

/// Pictures of one coloured square each, with YOLO labels.
fn make_squares(root: &Path) -> Result<(PathBuf, PathBuf), BoxError> {
    let (pictures, labels, mut rng) = (root.join("images"), root.join("labels"), Rng::new(0));
    std::fs::create_dir(&pictures)?;
    std::fs::create_dir(&labels)?;
    for number in 0..12 {
        let (class, x, y) = (number % 3, rng.range(40..360u32), rng.range(40..260u32));
        let picture = image::RgbImage::from_fn(400, 300, |column, row| {
            let is_inside = column.abs_diff(x) < 30 && row.abs_diff(y) < 30;
            image::Rgb(std::array::from_fn(|own| 255 * u8::from(is_inside && own == class)))
        });
        picture.save(pictures.join(format!("{number}.jpg")))?;
        let line = format!("{class} {} {} 0.15 0.2\n", x as f32 / 400.0, y as f32 / 300.0);
        std::fs::write(labels.join(format!("{number}.txt")), line)?;
    }
    Ok((pictures, labels))
}
