//! Boxes and masks stay on their object through every step.

use batchwell::image::{AnnotatedFolder, AnnotatedImages, ImageFolder, Transform};
use batchwell::ndarray::{ArrayView2, Ix2, Ix3, Ix4, s};
use batchwell::{DiskStore, ErrorKind, Loader};
use image::{DynamicImage, Rgb, RgbImage, metadata::Orientation};

use crate::support::*;
use crate::targets::*;

/// A white rectangle on black.
fn stored() -> RgbImage {
    let is_inside = |x, y| (16..56).contains(&x) && (8..32).contains(&y);
    RgbImage::from_fn(96, 64, |x, y| Rgb([if is_inside(x, y) { 255 } else { 0 }; 3]))
}

/// Left, top, right and bottom of the pixels that are set.
fn bounds(set: ArrayView2<'_, bool>) -> [f32; 4] {
    let places = set.indexed_iter().filter(|(_, is_set)| **is_set);
    places.fold([f32::MAX, f32::MAX, 0.0, 0.0], |[left, top, right, bottom], ((y, x), _)| {
        let (x, y) = (x as f32, y as f32);
        [left.min(x), top.min(y), right.max(x + 1.0), bottom.max(y + 1.0)]
    })
}

/// That picture with an orientation, and a polygon and a mask that were made on it upright or as stored.
fn annotated(orientation: u8, before_exif: bool) -> (Project, AnnotatedFolder) {
    let (project, mut seen) = (Project::new(&[]), DynamicImage::from(stored()));
    project.write("images/a.jpg", turned_jpeg(&stored(), orientation));
    if !before_exif {
        seen.apply_orientation(Orientation::from_exif(orientation).unwrap());
    }
    let (width, height) = (seen.width(), seen.height());
    let classes: Vec<_> = seen.into_luma8().iter().map(|level| level / 255).collect();
    let set = ArrayView2::from_shape((height as usize, width as usize), &classes).unwrap();
    let [left, top, right, bottom] = bounds(set.mapv(|class| class == 1).view());
    let corners = [(left, top), (right, top), (right, bottom), (left, bottom)];
    let corners = corners.map(|(x, y)| format!("{} {}", x / width as f32, y / height as f32));
    project.write("labels/a.txt", format!("4 {}", corners.join(" ")));
    project.write("masks/a.png", png_with((width, height), &classes, |_| {}));
    let folder = project.open(|targets| {
        targets.annotations = Some("labels".into());
        targets.masks = Some("masks".into());
        targets.instance_masks = true;
        targets.before_exif = before_exif;
    });
    (project, folder.unwrap())
}

/// Checks that the box and both masks lie on the white pixels, and counts the epochs that have the box.
#[track_caller]
fn assert_follows(images: &AnnotatedImages<u8>, epochs: u64, is_upright: bool) -> usize {
    let has_box = |&epoch: &u64| {
        let batch = whole_batch(images.clone(), epoch).unwrap();
        let image = batch.array::<u8, Ix4>("image").unwrap();
        let white = image.slice(s![0, 0, .., ..]).mapv(|level| level > 127);
        let mask = batch.array::<i64, Ix3>("mask").unwrap().slice(s![0, .., ..]).mapv(|n| n == 1);
        let apart = white.iter().zip(&mask).filter(|(a, b)| a != b).count();
        assert!(apart <= white.nrows() + white.ncols(), "epoch {epoch}: {apart} pixels differ");
        if !values::<i64>(&batch, "box_labels").contains(&4) {
            assert!(
                mask.iter().filter(|is_set| **is_set).count() <= mask.nrows().max(mask.ncols())
            );
            return false;
        }
        let own = batch.array::<u8, Ix4>("box_masks").unwrap();
        assert_eq!(own.slice(s![0, 0, .., ..]).mapv(|value| value == 1), mask, "epoch {epoch}");
        let (corners, around) = (values::<f32>(&batch, "boxes"), bounds(mask.view()));
        if is_upright {
            assert_close(&corners, &around, 1.5);
        } else {
            assert!(
                (0..2)
                    .all(|n| corners[n] < around[n] + 1.5 && corners[n + 2] > around[n + 2] - 1.5)
            );
        }
        true
    };
    (0..epochs).filter(has_box).count()
}

#[test]
fn through_every_geometric_step() {
    let ((_project, folder), new) = (annotated(1, false), Transform::new);
    let steps = [
        (new().resize(50, 70).horizontal_flip(0.5).vertical_flip(0.5), true),
        (new().shorter_side(48).center_crop(40, 80), true),
        (new().horizontal_flip(1.0).random_resized_crop(40, 40), true),
        (new().fit(60, 60).pad(7).random_crop(50, 50), true),
        (new().scale_jitter(64, 64, 0.5..=2.0).random_crop(64, 64), true),
        (new().random_iou_crop().resize(48, 48), true),
        (new().shorter_side_within(&[40, 60], 80).pad_batches(80, 80, 16), true),
        (new().resize(64, 64).random_rotation(60.0).horizontal_flip(0.5), false),
        (new().random_rotation(30.0).random_crop(48, 48).random_rotation(30.0), false),
    ];
    for (number, (transform, is_upright)) in steps.into_iter().enumerate() {
        let with_box = assert_follows(&folder.transform(transform.element()), 12, is_upright);
        assert!(with_box >= 6, "steps {number}");
    }
}

#[test]
fn through_every_orientation_the_caches_and_shrinking() {
    for (orientation, before_exif) in (1..=8).flat_map(|own| [(own, false), (own, true)]) {
        let (project, folder) = annotated(orientation, before_exif);
        let store = DiskStore::open(project.0.path().join("store"), 1 << 30).unwrap();
        let images = folder.transform(Transform::new().resize(48, 48).element());
        let small = images.clone().shrink_to(32);
        for images in [images, small.clone().cache(1 << 20), small.cache_in(&store, 1 << 20)] {
            assert_eq!(assert_follows(&images, 2, true), 2, "{orientation} {before_exif}");
        }
    }
}

#[test]
fn a_box_that_is_cropped_away_or_under_a_pixel_goes_with_its_label() {
    let project = Project::new(&["a.png"]);
    let lines = "1 0.9 0.5 0.1 0.5\n2 0.25 0.5 0.09 1\n3 0.25 0.5 0.1 1\n4 0.5 0.5 0.5 1";
    project.write("labels/a.txt", lines);
    let transform = cropping([0, 0, 20, 20]).resize(5, 5).element();
    let batch = whole_batch(project.annotated("labels").unwrap().transform(transform), 0).unwrap();
    assert_eq!(values::<i64>(&batch, "box_labels"), [3, 4]);
    assert_close(&values(&batch, "boxes"), &[2.0, 0.0, 3.0, 5.0, 2.5, 0.0, 5.0, 5.0], 1e-4);
}

#[test]
fn a_step_of_ones_own_sees_and_removes_objects() {
    let (_project, folder) = annotated(1, false);
    let own_step = Transform::new().resize(32, 48).then(|canvas, _| {
        let [object] = canvas.objects().collect::<Vec<_>>()[..] else { panic!("no one object") };
        assert_close(&object.corners, &[8.0, 4.0, 28.0, 16.0], 1e-4);
        assert_eq!(canvas.object_mask(&object)?.unwrap().sum(), 240);
        assert_eq!(canvas.mask()?.unwrap().sum(), 240);
        canvas.retain_objects(|object| object.label != 4);
        Ok(())
    });
    let batch = whole_batch(folder.transform(own_step.element()), 0).unwrap();
    assert_eq!(batch.field("boxes").unwrap().lengths(), Some(&[0][..]));
}

#[test]
fn the_iou_crop_keeps_only_objects_whose_centres_it_holds() {
    let project = Project::new(&["a.png"]);
    project.write("labels/a.txt", "0 0.25 0.5 0.5 1\n1 0.75 0.5 0.5 1");
    let transform = Transform::new().random_iou_crop().pad_batches(20, 40, 1).element();
    let (images, mut counts) = (project.annotated("labels").unwrap().transform(transform), [0; 3]);
    for epoch in 0..40 {
        let batch = whole_batch(images.clone(), epoch).unwrap();
        let [height, width] = values::<i64>(&batch, "image_size")[..] else { unreachable!() };
        assert!(height >= 6 && width >= 12 && width <= 2 * height && height <= 2 * width);
        counts[values::<i64>(&batch, "box_labels").len()] += 1;
    }
    assert!(counts[0] == 0 && counts[1] > 5 && counts[2] > 5, "{counts:?}");
}

#[test]
fn each_batch_is_padded_to_its_own_largest_picture() {
    let (root, sizes) = (tempfile::tempdir().unwrap(), [(9, 5), (3, 14), (4, 4), (80, 40)]);
    let pictures = sizes.map(|(width, height)| scene(width, height, 1));
    for (number, picture) in pictures.iter().enumerate() {
        write(root.path(), format!("{number}.png"), png(picture));
    }
    let plain = ImageFolder::open(&root).unwrap();
    for channels_last in [false, true] {
        let transform =
            Transform::new().channels_last(channels_last).pad_batches(30, 30, 4).element::<u8>();
        let refused = Loader::builder(plain.transform(transform.clone())).build();
        assert_fails(refused, ErrorKind::Config, "AnnotatedFolder");
        let images = AnnotatedFolder::from(plain.clone()).transform(transform);
        let loader = Loader::builder(images).batch_size(2).threads(2).build().unwrap();
        // The large picture comes first, so that a reused buffer has something left in it.
        let large = loader.batch_of(&[3, 2]).unwrap();
        assert_eq!(values::<i64>(&large, "image_size"), [15, 30, 4, 4]);
        drop(large);
        let batch = loader.batch_of(&[0, 1]).unwrap();
        assert_eq!(batch.array::<i64, Ix2>("image_size").unwrap().row(1).to_vec(), [14, 3]);
        let mut pixels = batch.array::<u8, Ix4>("image").unwrap();
        if !channels_last {
            pixels = pixels.permuted_axes([0, 2, 3, 1]);
        }
        assert_eq!(pixels.dim(), (2, 16, 12, 3));
        for ((row, y, x, channel), &level) in pixels.indexed_iter() {
            let own = pictures[row].get_pixel_checked(x as u32, y as u32);
            assert_eq!(level, own.map_or(0, |pixel| pixel[channel]));
        }
    }
}
