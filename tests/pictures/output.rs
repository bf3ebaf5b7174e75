//! The vectorised last pass, against a plain formula.

use batchwell::image::{IMAGENET_MEAN, IMAGENET_STD, PixelElement, Transform};
use batchwell::{bf16, f16};

use crate::support::*;

fn assert_formula<T: PixelElement + Into<f32>>(tolerance: f32) {
    for (width, height) in [(1, 1), (7, 3), (33, 2), (71, 5)] {
        let picture = scene(width, height, 1);
        for case in 0..16 {
            let [mirrored, inverted, last, grey] = [1, 2, 4, 8].map(|bit| case & bit != 0);
            let transform = Transform::new()
                .center_crop(height as usize, width as usize)
                .horizontal_flip(mirrored.into())
                .vertical_flip(inverted.into())
                .normalize(IMAGENET_MEAN, IMAGENET_STD)
                .channels_last(last)
                .grayscale(grey);
            let out = apply(&png(&picture), transform.element::<T>()).unwrap();
            let out = if last { out.permuted_axes([2, 0, 1]) } else { out };
            assert_eq!(out.dim(), (if grey { 1 } else { 3 }, height as usize, width as usize));
            for ((c, y, x), &value) in out.indexed_iter() {
                let x = if mirrored { width - 1 - x as u32 } else { x as u32 };
                let y = if inverted { height - 1 - y as u32 } else { y as u32 };
                let [r, g, b] = picture[(x, y)].0.map(u32::from);
                let luma = (19_595 * r + 38_470 * g + 7_471 * b + 32_768) >> 16;
                let level = if grey { luma } else { [r, g, b][c] } as f32;
                let normalized = (level / 255.0 - IMAGENET_MEAN[c]) / IMAGENET_STD[c];
                let expected = if T::DTYPE.is_float() { normalized } else { level };
                let apart = (value.into() - expected).abs();
                assert!(apart <= 1e-6 + tolerance * expected.abs(), "case {case} at {c} {y} {x}");
            }
        }
    }
}

#[test]
fn every_element_type_follows_the_formula() {
    assert_formula::<u8>(0.0);
    assert_formula::<f32>(0.0);
    assert_formula::<f16>(1.0 / 2048.0);
    assert_formula::<bf16>(1.0 / 256.0);
}

#[test]
fn erasing_zeroes_just_its_rectangle_after_normalising() {
    let bytes = png(&scene(9, 7, 2));
    for last in [false, true] {
        let plain = Transform::eval(7).channels_last(last);
        let erasing = plain.clone().then(|canvas, _| {
            canvas.erase(2, 1, 100, 3, None);
            Ok(())
        });
        let axes = if last { [2, 0, 1] } else { [0, 1, 2] };
        let mut expected = apply(&bytes, plain).unwrap().permuted_axes(axes);
        expected.slice_mut(batchwell::ndarray::s![.., 1..4, 2..]).fill(0.0);
        assert_eq!(apply(&bytes, erasing).unwrap().permuted_axes(axes), expected);
    }
}
