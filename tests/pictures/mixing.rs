//! MixUp and CutMix.

use batchwell::image::{BatchMix, Transform};
use batchwell::ndarray::{Array2, Array4, Ix0};
use batchwell::{ErrorKind, Field, Loader, Result, from_fn};

use crate::support::assert_fails;

/// Batches of four flat pictures, whose values are their labels.
fn mixed(
    transform: &Transform,
    mix: BatchMix,
    batches: usize,
) -> Result<Vec<(Array4<f32>, Array2<f32>)>> {
    let layout = (transform.field("image")?, Field::<i64, Ix0>::new("label", []));
    let flat = from_fn(4 * batches, layout, |index, (mut image, mut label), _| {
        image.fill((index % 4) as f32);
        label.fill(index as i64 % 4);
        Ok(())
    });
    let builder = Loader::builder(flat).batch_size(4);
    let loader = builder.map_batch(mix.layout(), move |batch, out, cx| mix.apply(batch, out, cx));
    let owned = |batch: batchwell::Batch<_>| {
        Ok((batch.array("image")?.to_owned(), batch.array("label")?.to_owned()))
    };
    loader.build()?.epoch(0).map(|batch| owned(batch?)).collect()
}

#[test]
fn labels_have_the_shares_that_the_pixels_have() {
    for last in [false, true] {
        let transform = Transform::new().resize(7, 11).channels_last(last);
        let mix = BatchMix::new(&transform, 4).unwrap().mixup(1.0).unwrap().cutmix(1.0).unwrap();
        let mut pasted = 0;
        for (images, shares) in mixed(&transform, mix, 60).unwrap() {
            for (row, (image, shares)) in images.outer_iter().zip(shares.outer_iter()).enumerate() {
                let partner = (row + 3) % 4;
                let mean = shares[row] * row as f32 + shares[partner] * partner as f32;
                assert!((shares[row] + shares[partner] - 1.0).abs() < 1e-6);
                assert!((image.mean().unwrap() - mean).abs() < 1e-4);
            }
            pasted += usize::from(images.iter().all(|value| value.fract() == 0.0));
        }
        assert!((18..=42).contains(&pasted), "{pasted} of 60 batches had CutMix");
    }
}

#[test]
fn mixup_draws_from_beta() {
    let transform = Transform::new().resize(1, 1);
    for alpha in [0.2, 4.0] {
        let mix = BatchMix::new(&transform, 4).unwrap().mixup(alpha).unwrap();
        let batches = mixed(&transform, mix, 2000).unwrap();
        let squares = batches.iter().map(|(_, shares)| f64::from(shares[(0, 0)] - 0.5).powi(2));
        let ratio = squares.sum::<f64>() / 2000.0 * 4.0 * (2.0 * alpha + 1.0);
        assert!((ratio - 1.0).abs() < 0.1, "alpha {alpha}: {ratio} times the variance");
    }
}

#[test]
fn labels_are_smoothed_and_checked() {
    let transform = Transform::new().resize(1, 1);
    let mix = |classes| BatchMix::new(&transform, classes).unwrap();
    let smooth = mixed(&transform, mix(4).label_smoothing(0.5).unwrap(), 1).unwrap();
    assert_eq!(smooth[0].1.row(1).to_vec(), [0.125, 0.625, 0.125, 0.125]);
    assert_fails(mixed(&transform, mix(3), 1), ErrorKind::Config, "label 3");
    assert_fails(mix(4).mixup(0.0), ErrorKind::Config, "alpha");
}
