//! The JPEG decoder.

use batchwell::image::{ImageFolder, Images, Transform};
use batchwell::{DiskStore, ErrorKind, Loader, OnError, Rng};
use image::{RgbImage, imageops};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

use crate::support::*;

fn by_zune(bytes: &[u8]) -> RgbImage {
    image::load_from_memory(bytes).unwrap().into_rgb8()
}

/// The picture in every coding: each sampling, with restart markers, progressive, and grey.
fn codings(picture: &RgbImage) -> Vec<(String, Vec<u8>)> {
    use SamplingFactor::*;
    let mut files = Vec::new();
    for sampling in [F_1_1, F_2_1, F_1_2, F_2_2, F_4_1, F_4_2, F_1_4, F_2_4] {
        for (restart, progressive) in [(0, false), (1, false), (3, false), (0, true)] {
            let bytes = jpeg_with(picture, |encoder| {
                encoder.set_sampling_factor(sampling);
                encoder.set_restart_interval(restart);
                encoder.set_progressive(progressive);
            });
            let size = picture.dimensions();
            files.push((format!("{size:?} {sampling:?} {restart} {progressive}"), bytes));
        }
    }
    let (mut grey, (width, height)) = (Vec::new(), picture.dimensions());
    Encoder::new(&mut grey, 85)
        .encode(&imageops::grayscale(picture), width as u16, height as u16, ColorType::Luma)
        .unwrap();
    files.push(("grey".to_owned(), grey));
    files
}

#[test]
fn every_coding_agrees_with_zune() {
    let mut wrong = Vec::new();
    for (width, height) in [(1, 1), (7, 9), (16, 16), (17, 33), (49, 31)] {
        for (name, bytes) in codings(&scene(width, height, 1)) {
            let (mean, largest) = difference(&decode(&bytes).unwrap(), &by_zune(&bytes));
            if mean > 1.0 || largest > 6 {
                wrong.push(format!("{name}: {mean:.2}, {largest}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_coding_gives_back_its_picture() {
    let (picture, mut wrong) = (scene(49, 35, 2), Vec::new());
    for (name, bytes) in codings(&picture).into_iter().filter(|(name, _)| name != "grey") {
        let (mean, _) = difference(&decode(&bytes).unwrap(), &picture);
        if mean > 12.0 {
            wrong.push(format!("{name}: {mean:.2}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_crop_is_that_part_of_the_whole() {
    let rng = &mut Rng::new(3);
    for size in [(53, 37), (32, 48), (2, 3)] {
        let files = codings(&scene(size.0, size.1, 3));
        for (name, bytes) in files.iter().filter(|(name, _)| !name.contains("_4")) {
            let whole = decode(bytes).unwrap();
            let corners = [[0, 0, 1, 1], [size.0 - 1, size.1 - 1, 1, 1]];
            for area in (0..8).map(|_| random_part(rng, size)).chain(corners) {
                assert!(
                    after(bytes, cropping(area)).unwrap() == part(&whole, area),
                    "{name} {area:?}"
                );
            }
        }
    }
}

#[test]
fn trailing_data_changes_nothing() {
    let picture = scene(25, 19, 4);
    for (name, bytes) in codings(&picture) {
        let whole = decode(&bytes).unwrap();
        for trailer in [vec![0; 100], vec![0xFF; 3], jpeg(&scene(9, 9, 5))] {
            assert!(decode(&[&bytes[..], &trailer].concat()).unwrap() == whole, "{name}");
        }
    }
}

#[test]
fn a_cut_off_file_fails_whatever_the_crop() {
    for (name, bytes) in codings(&scene(40, 56, 5)) {
        for len in (3..bytes.len() - 4).rev().step_by(41) {
            let Err(error) = after(&bytes[..len], cropping([0, 0, 4, 4])) else {
                panic!("{name} loads with {len} of {} bytes", bytes.len())
            };
            assert_eq!(error.kind(), ErrorKind::Data, "{name} at {len}: {error}");
        }
    }
}

#[test]
fn a_thumbnails_end_marker_does_not_hide_a_cut() {
    for progressive in [false, true] {
        let bytes = jpeg_with(&scene(40, 56, 5), |encoder| {
            encoder.set_progressive(progressive);
            encoder.add_app_segment(3, jpeg(&scene(8, 8, 6))).unwrap();
        });
        assert_eq!(decode(&bytes).unwrap().dimensions(), (40, 56));
        let cut = after(&bytes[..bytes.len() - 30], cropping([0, 0, 4, 4]));
        assert_fails(cut, ErrorKind::Data, "cut off");
    }
}

#[test]
fn damage_is_bad_data_and_never_a_panic() {
    let rng = &mut Rng::new(6);
    for (name, bytes) in codings(&scene(24, 20, 6)) {
        for _ in 0..25 {
            let (mut bytes, area) = (bytes.clone(), random_part(rng, (24, 20)));
            let at = rng.range(2..bytes.len());
            bytes[at] = rng.random();
            if let Err(error) = after(&bytes, cropping(area).max_pixels(10_000)) {
                assert_eq!(error.kind(), ErrorKind::Data, "{name} at {at}: {error}");
            }
        }
    }
}

#[test]
fn cmyk_and_ycck_become_rgb() {
    // Half cyan and full yellow.
    let inks = [128, 0, 255, 0].repeat(16 * 16);
    for color in [ColorType::Cmyk, ColorType::CmykAsYcck] {
        let mut bytes = Vec::new();
        Encoder::new(&mut bytes, 95).encode(&inks, 16, 16, color).unwrap();
        let green = RgbImage::from_pixel(16, 16, [127, 255, 0].into());
        let ours = decode(&bytes).unwrap();
        assert!(difference(&ours, &green).1 <= 3, "{color:?}: {:?}", ours[(0, 0)]);
    }
}

#[test]
fn exif_turns_the_picture_unless_switched_off() {
    let picture = scene(70, 21, 7);
    let stored = decode(&jpeg(&picture)).unwrap();
    for code in 1..=8 {
        let bytes = turned_jpeg(&picture, code);
        let mut upright = image::DynamicImage::from(stored.clone());
        upright.apply_orientation(image::metadata::Orientation::from_exif(code).unwrap());
        assert!(decode(&bytes).unwrap() == upright.into_rgb8(), "orientation {code}");
        assert!(after(&bytes, Transform::new().exif_orientation(false)).unwrap() == stored);
    }
}

#[test]
fn a_reduced_decode_is_close_to_the_exact_one() {
    let picture = imageops::resize(&scene(26, 21, 8), 203, 165, imageops::Triangle);
    for sampling in [SamplingFactor::F_1_1, SamplingFactor::F_2_1, SamplingFactor::F_2_2] {
        let bytes = jpeg_with(&picture, |encoder| encoder.set_sampling_factor(sampling));
        for side in [70, 35, 17] {
            let transform = cropping([5, 3, 197, 161]).resize(side, side);
            let exact = after(&bytes, transform.clone()).unwrap();
            let (mean, _) =
                difference(&after(&bytes, transform.reduced_decode(true)).unwrap(), &exact);
            assert!(mean > 0.0 && mean < 3.0, "{sampling:?} to {side}: {mean}");
        }
    }
}

#[test]
fn a_progressive_file_that_starts_again_is_cut_off() {
    let whole = jpeg_with(&scene(64, 64, 1), |encoder| encoder.set_progressive(true));
    let restarted = [&whole[..whole.len() / 2], &whole].concat();
    assert_fails(decode(&restarted), batchwell::ErrorKind::Data, "cut off");
}

fn crops() -> Transform<u8> {
    Transform::new().random_resized_crop_with(9, 9, 0.01..=1.0, 0.3..=3.0).element()
}

/// Each epoch's rows, and which samples were bad in it.
fn outcomes(images: Images<u8>) -> Vec<(Vec<u8>, Vec<usize>)> {
    let loader = Loader::builder(images).batch_size(1000).on_error(OnError::Skip).build().unwrap();
    let outcome = |epoch| {
        let batch = loader.epoch(epoch).next().unwrap().unwrap();
        (batch.views().0.iter().copied().collect(), batch.indices().to_vec())
    };
    (0..4).map(outcome).collect()
}

#[test]
fn the_index_changes_no_pixel_and_hides_no_damage() {
    let (root, rng) = (tempfile::tempdir().unwrap(), &mut Rng::new(9));
    for (number, (_, mut bytes)) in codings(&scene(101, 75, 9)).into_iter().enumerate() {
        write(root.path(), format!("{number}.jpg"), &bytes);
        let at = rng.range(bytes.len() / 2..bytes.len());
        bytes[at..].iter_mut().take(6).for_each(|byte| *byte = rng.range(0xF0..0xFF));
        write(root.path(), format!("{number}-damaged.jpg"), &bytes);
    }
    let (folder, disk) = (ImageFolder::open(root.path()).unwrap(), tempfile::tempdir().unwrap());
    let store = DiskStore::open(&disk, 1 << 30).unwrap();
    for transform in [crops(), crops().reduced_decode(true)] {
        let expected = outcomes(folder.transform(transform.clone()));
        assert!(outcomes(folder.transform(transform.clone()).jpeg_index()) == expected);
        assert!(outcomes(folder.transform(transform.jpeg_index_in(&store))) == expected);
    }
    assert!(entries(disk.path()).len() >= 12);
}

#[test]
fn an_index_is_small_planned_and_never_used_for_another_file() {
    let (root, disk) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    write(root.path(), "a.jpg", jpeg(&scene(640, 480, 1)));
    let folder = ImageFolder::open(root.path()).unwrap();
    let store = DiskStore::open(&disk, 1 << 30).unwrap();
    let (plain, stored) = (folder.transform(crops()), crops().jpeg_index_in(&store));
    let indexed = [plain.clone().jpeg_index(), folder.transform(stored)];
    let held = |images: &Images<u8>| batchwell::Dataset::info(images).held_bytes;
    assert!((2000..=3000).contains(&(held(&indexed[0]) - held(&plain))));
    for seed in [2, 3] {
        let expected = outcomes(plain.clone());
        assert!(indexed.iter().all(|images| outcomes(images.clone()) == expected));
        write(root.path(), "a.jpg", jpeg(&scene(640, 480, seed)));
    }
    let lens: Vec<_> =
        entries(disk.path()).iter().map(|path| path.metadata().unwrap().len()).collect();
    assert!(lens.len() == 2 && lens.iter().all(|len| (2000..=3000).contains(len)), "{lens:?}");
}
