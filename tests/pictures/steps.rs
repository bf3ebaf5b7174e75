//! Sizes, the order of steps, and masks and boxes.

use std::sync::{Arc, Mutex};

use batchwell::image::{Affine, Interpolation, Transform, decode_mask};
use batchwell::ndarray::{Array2, Axis, array};
use batchwell::{ErrorKind, Rng};
use image::{RgbImage, imageops};

use crate::support::*;

#[test]
fn sizes_round_as_in_torchvision() {
    let picture = scene(50, 37, 1);
    let result = |transform| after(&png(&picture), transform).unwrap();
    assert_eq!(result(Transform::new().shorter_side(25)).dimensions(), (33, 25));
    // Margins of 2.5 and 3.5 go to the even neighbour.
    assert!(result(Transform::new().center_crop(30, 45)) == part(&picture, [2, 4, 45, 30]));
    let padded = result(Transform::new().fill_color([1, 2, 3]).fit(40, 50));
    assert!(part(&padded, [0, 1, 50, 37]) == picture);
    assert_eq!([0, 38, 39].map(|y| padded[(9, y)].0), [[1, 2, 3]; 3]);
}

#[test]
fn thin_pictures_pass_every_step() {
    let everything = Transform::train(8)
        .pad(2)
        .random_crop(13, 9)
        .random_affine(20.0, [0.1, 0.1], 0.8..=1.2, 5.0)
        .random_rotation(0.0)
        .color_jitter(0.4, 0.4, 0.4, 0.1)
        .gaussian_blur(23, 1.0..=1.0)
        .random_erasing_with(1.0, 0.02..=0.3, 0.3..=3.3, true);
    for (width, height) in [(1, 1), (1, 90), (90, 1), (2, 3)] {
        let grey = png(&RgbImage::from_pixel(width, height, [77; 3].into()));
        for transform in [Transform::eval(8), Transform::train(8), Transform::new().resize(5, 9)] {
            assert!(
                apply(&grey, transform.element::<u8>()).unwrap().iter().all(|&level| level == 77)
            );
        }
        let policies = Transform::new().rand_augment(20, 30).trivial_augment().fit(8, 8);
        for transform in [policies, everything.clone()] {
            assert!(apply(&grey, transform).unwrap().iter().all(|value| value.is_finite()));
        }
    }
}

#[test]
fn putting_steps_off_does_not_change_the_result() {
    let bytes = jpeg(&scene(61, 47, 2));
    for seed in 0..60 {
        let chain = |is_eager: bool| {
            step(move |canvas| {
                let rng = &mut Rng::new(seed);
                for _ in 0..5 {
                    let size = (canvas.width() as u32, canvas.height() as u32);
                    let [left, top, width, height] = random_part(rng, size).map(|n| n as usize);
                    match rng.range(0..5) {
                        0 => canvas.crop(top, left, height, width)?,
                        1 => canvas.resize(rng.range(1..70), rng.range(1..70))?,
                        2 => canvas.flip_horizontally(),
                        3 => canvas.flip_vertically(),
                        _ => canvas.pad([1, 0, 2, 3], [9; 3])?,
                    }
                    if is_eager {
                        canvas.pixels()?;
                    }
                }
                Ok(())
            })
        };
        let [lazy, eager] = [false, true].map(|is_eager| after(&bytes, chain(is_eager)).unwrap());
        let apart = difference(&lazy, &eager);
        assert!(apart.1 <= 1, "seed {seed}: {apart:?}");
    }
}

#[test]
fn a_quarter_turn_is_exact_and_clockwise() {
    let picture = scene(11, 11, 3);
    let mut warp = Affine::default();
    warp.degrees = 90.0;
    let turned = after(&png(&picture), step(move |canvas| canvas.affine(&warp))).unwrap();
    assert!(turned == imageops::rotate90(&picture));
}

#[test]
fn bad_settings_are_refused() {
    let sound = || Transform::train(8);
    for (transform, words) in [
        (Transform::new().shorter_side(8), "add `center_crop`"),
        (Transform::train(0), "size of 0"),
        (Transform::eval(usize::MAX), "is not from 1"),
        (sound().horizontal_flip(1.5), "probability"),
        (sound().normalize([0.0; 3], [0.0; 3]), "normalise"),
        (sound().gaussian_blur(4, 1.0..=2.0), "odd"),
        (sound().color_jitter(0.0, 0.0, 0.0, 0.6), "hue"),
        (sound().rand_augment(2, 31), "magnitude"),
        (sound().sometimes(0.5, Transform::new().random_rotation(f64::NAN)), "affine"),
        (sound().sometimes(0.5, Transform::new().resize(4, 4)), "`sometimes`"),
        (sound().sometimes(0.5, Transform::new().grayscale(true)), "`sometimes`"),
    ] {
        assert_fails(transform.shape(), ErrorKind::Config, words);
    }
    let resizing = sound().then(|canvas, _| canvas.resize(3, 3));
    assert_fails(apply(&png(&scene(9, 9, 1)), resizing), ErrorKind::Config, "[3, 3, 3]");
}

#[test]
fn a_mask_and_a_box_follow_their_picture() {
    let is_inside = |x, y| (10..30).contains(&x) && (8..20).contains(&y);
    let picture =
        RgbImage::from_fn(41, 33, |x, y| [if is_inside(x, y) { 200 } else { 100 }; 3].into());
    let mask = Array2::from_shape_fn((33, 41), |(y, x)| picture[(x as u32, y as u32)][0]);
    let transform = Transform::new()
        .interpolation(Interpolation::Nearest)
        .pad(4)
        .random_crop(31, 39)
        .horizontal_flip(0.5)
        .resize(93, 78)
        .vertical_flip(0.5)
        .random_rotation(30.0)
        .element::<u8>();
    for index in 0..12 {
        let moved = Arc::new(Mutex::new((Array2::<u8>::ones((93, 78)), None)));
        let (kept, mask) = (moved.clone(), mask.clone());
        let out = apply_and(&png(&picture), transform.clone(), index, move |geometry, _| {
            let (warped, corners) = &mut *kept.lock().unwrap();
            *corners = geometry.map_box([10.0, 8.0, 30.0, 20.0]);
            Ok(geometry.warp_mask(mask.view(), warped.view_mut(), 0)?)
        });
        let (warped, corners) = &*moved.lock().unwrap();
        assert_eq!(out.unwrap().index_axis(Axis(0), 0), warped);
        let inside = warped.indexed_iter().filter(|(_, level)| **level == 200);
        let tight = inside.fold([99, 99, 0, 0], |[left, top, right, bottom], ((y, x), _)| {
            [left.min(x), top.min(y), right.max(x + 1), bottom.max(y + 1)]
        });
        let is_close = |(ours, tight): (f32, usize)| (ours - tight as f32).abs() < 1.5;
        assert!(corners.unwrap().into_iter().zip(tight).all(is_close), "{corners:?} {tight:?}");
    }
}

#[test]
fn boxes_are_cut_and_masks_keep_their_numbers() {
    let mask = png_with((3, 2), &[0b0001_1000, 0b1110_0100], |encoder| {
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_depth(png::BitDepth::Two);
        encoder.set_palette(&[9; 12]);
    });
    let transform = Transform::new().center_crop(10, 10);
    apply_and(&png(&scene(20, 20, 1)), transform, 0, move |geometry, cx| {
        assert_eq!(geometry.map_box([0.0, 6.0, 8.0, 19.0]), Some([0.0, 1.0, 3.0, 10.0]));
        assert_eq!(geometry.map_box([0.0, 0.0, 5.0, 5.0]), None);
        let mask = decode_mask(&mask, cx)?;
        assert_eq!(mask, array![[0, 1, 2], [3, 2, 1]]);
        let warped = geometry.warp_mask(mask, Array2::<i64>::zeros((10, 10)).view_mut(), 0);
        assert_fails(warped, ErrorKind::Data, "(2, 3)");
        assert!(decode_mask(&png(&scene(2, 2, 1)), cx).is_err());
        Ok(())
    })
    .unwrap();
}
