//! Real annotations, beside torchvision, pycocotools and Pillow.

use batchwell::image::{AnnotatedFolder, Targets, Transform};
use batchwell::{Batch, DynLayout, Loader};

use crate::inputs::{data, python};
use crate::support::*;
use crate::targets::{assert_close, values};

/// As in `tests/reference/targets.py`.
fn chains() -> [(&'static str, Transform); 3] {
    [
        ("resize", Transform::new().resize(201, 333)),
        ("eval", Transform::new().shorter_side(256).center_crop(224, 224).horizontal_flip(1.0)),
        ("crop", cropping([37, 21, 250, 190]).resize(300, 320).pad(5).vertical_flip(1.0)),
    ]
}

/// Takes the reference's output apart: for each picture, a count, and then that many items.
struct Expected<'a>(&'a [u8]);

impl Expected<'_> {
    fn next<T: bytemuck::Pod>(&mut self) -> Vec<T> {
        let count = u32::from_le_bytes(self.0.split_off(..4).unwrap().try_into().unwrap());
        let bytes = self.0.split_off(..count as usize * size_of::<T>()).unwrap();
        bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }
}

/// Shows `check` each picture as a batch of one, with the reference's output for it.
fn compare(
    kind: &str,
    [pictures, source]: [&str; 2],
    mut check: impl FnMut(&Batch<DynLayout>, &mut Expected<'_>),
) {
    let [pictures, source] = [pictures, source].map(|name| data(&format!("detection/{name}")));
    let mut targets = Targets::default();
    targets.instance_masks = matches!(kind, "coco" | "polygons");
    match kind {
        "masks" => targets.masks = Some(source.clone()),
        _ => targets.annotations = Some(source.clone()),
    }
    let folder = AnnotatedFolder::open(&pictures, &targets).unwrap();
    for (chain, transform) in chains() {
        let printed = python("targets.py", [kind.as_ref(), chain.as_ref(), &*pictures, &*source]);
        let mut expected = Expected(&printed);
        let loader = Loader::builder(folder.transform(transform.element::<u8>())).batch_size(1);
        for batch in loader.build().unwrap().epoch(0) {
            check(&batch.unwrap(), &mut expected);
        }
        assert!(expected.0.is_empty(), "the reference has more pictures");
    }
}

fn own_boxes(batch: &Batch<DynLayout>) -> Vec<f32> {
    let count = batch.field("boxes").unwrap().lengths().unwrap()[0] as usize;
    values(batch, "boxes")[..4 * count].to_vec()
}

/// Each mask must agree in 99.9% of its pixels.
#[track_caller]
fn assert_agree(ours: &[u8], theirs: &[u8], pixels: usize) {
    for (ours, theirs) in ours.chunks(pixels).zip(theirs.chunks(pixels)) {
        let apart = ours.iter().zip(theirs).filter(|(a, b)| a != b).count();
        assert!(apart <= pixels / 1000, "{apart} of {pixels} pixels differ");
    }
}

fn pixels(batch: &Batch<DynLayout>) -> usize {
    batch.field("image").unwrap().shape()[2..].iter().product()
}

#[test]
#[ignore = "needs BATCHWELL_DATA, and torchvision in BATCHWELL_PYTHON"]
fn boxes_are_within_a_hundredth_of_a_pixel_of_torchvisions() {
    let sources = [
        ("yolo", ["coco/images/train2017", "coco/labels/train2017"]),
        ("voc", ["voc/JPEGImages", "voc/Annotations"]),
    ];
    for (kind, paths) in sources {
        let mut count = 0;
        compare(kind, paths, |batch, expected| {
            assert_close(&own_boxes(batch), &expected.next(), 0.01);
            count += own_boxes(batch).len() / 4;
        });
        assert!(count > 500, "{kind}: {count}");
    }
}

#[test]
#[ignore = "needs BATCHWELL_DATA, and pycocotools in BATCHWELL_PYTHON"]
fn outlines_are_drawn_as_by_pycocotools() {
    let sources = [
        ("coco", ["coco-json/input_images", "coco-json/panoptic_coco_detection_format.json"]),
        ("polygons", ["coco/images/train2017", "coco/polygons/train2017"]),
    ];
    for (kind, paths) in sources {
        let mut set = 0;
        compare(kind, paths, |batch, expected| {
            assert_close(&own_boxes(batch), &expected.next(), 0.01);
            let theirs = expected.next::<u8>();
            assert_eq!(theirs.len(), own_boxes(batch).len() / 4 * pixels(batch));
            assert_agree(&values(batch, "box_masks"), &theirs, pixels(batch));
            set += theirs.iter().filter(|&&value| value == 1).count();
        });
        assert!(set > 100_000, "{kind}: {set}");
    }
}

#[test]
#[ignore = "needs BATCHWELL_DATA, and Pillow in BATCHWELL_PYTHON"]
fn masks_are_moved_as_by_pillows_nearest() {
    compare("masks", ["coco/images/train2017", "coco/masks/train2017"], |batch, expected| {
        let ours: Vec<_> = values::<i64>(batch, "mask").iter().map(|&class| class as u8).collect();
        let theirs = expected.next::<u8>();
        assert_eq!(ours.len(), theirs.len());
        assert_agree(&ours, &theirs, pixels(batch));
    });
}
