//! The adapters for burn and candle.
#![cfg(all(feature = "examples-burn", feature = "candle-0-11"))]

use std::sync::Arc;

use batchwell::interop::burn_0_22::{BurnBatch, BurnLoader, from_dataset};
use batchwell::interop::candle_0_11::tensors;
use batchwell::ndarray::{Array2, Ix0, array};
use batchwell::{
    Element, Field, Loader, LoaderBuilder, OnError, bf16, f16, from_array, from_fn, from_iter,
};
use burn::data::dataloader::DataLoader;
use burn::data::dataloader::split::split_dataloader;
use burn::data::dataset::InMemDataset;
use burn::tensor::{Device, Int, Tensor};

type Numbers = Field<i64, Ix0>;

/// The numbers below 50, of which `is_bad` picks those that fail.
fn numbers(is_bad: fn(usize) -> bool) -> LoaderBuilder<Numbers> {
    let data = from_fn(50, Field::new("n", []), move |index, mut out, _| {
        out.fill(index as i64);
        if is_bad(index) { Err("bad".into()) } else { Ok(()) }
    });
    Loader::builder(data).batch_size(8).threads(2)
}

fn through_tensors(builder: LoaderBuilder<Numbers>) -> Arc<BurnLoader<Numbers, Vec<i64>>> {
    BurnLoader::new(builder.build().unwrap(), &Device::flex(), |batch| {
        Ok(batch.tensor::<1, Int>("n")?.into_data().iter::<i64>().collect())
    })
}

fn epoch(loader: &dyn DataLoader<Vec<i64>>) -> Vec<i64> {
    loader.iter().flat_map(Result::unwrap).collect()
}

fn direct(epoch: u64) -> Vec<i64> {
    numbers(|_| false)
        .shuffle(true)
        .build()
        .unwrap()
        .epoch(epoch)
        .flat_map(|batch| batch.unwrap().views().to_vec())
        .collect()
}

#[test]
fn each_iter_is_the_next_epoch_on_any_device() {
    let loader = through_tensors(numbers(|_| false).shuffle(true));
    assert_eq!(epoch(&*loader), direct(0));
    assert_eq!(epoch(&*loader.to_device(&Device::flex())), direct(1));
    assert_eq!(epoch(&*loader), direct(2));
    loader.set_epoch(7);
    assert_eq!(epoch(&*loader), direct(7));
    assert_ne!(direct(0), direct(1));
}

#[test]
fn a_stopped_and_resumed_run_sees_the_batches_of_an_unbroken_one() {
    let first = through_tensors(numbers(|_| false).shuffle(true));
    let mut seen = epoch(&*first);
    seen.extend(first.iter().take(3).flat_map(Result::unwrap));
    let second = through_tensors(numbers(|_| false).shuffle(true));
    second.resume(&first.checkpoint().unwrap()).unwrap();
    seen.extend([epoch(&*second), epoch(&*second)].concat());
    assert_eq!(seen, [direct(0), direct(1), direct(2)].concat());
}

#[test]
fn progress_is_complete_at_the_last_batch_and_only_there() {
    let unknown_length = from_iter(
        1,
        Field::new("n", []),
        |_| Ok(0..20),
        |n, mut out, _| {
            out.fill(*n);
            Ok(())
        },
    );
    let cases = [
        (numbers(|_| false), 7),
        (numbers(|_| false).drop_last(true), 6),
        (numbers(|index| index % 3 == 0 || index >= 40).on_error(OnError::Skip), 5),
        (Loader::builder(unknown_length).batch_size(8), 3),
    ];
    for (builder, batches) in cases {
        let (loader, mut completed) = (through_tensors(builder), Vec::new());
        let mut pass = loader.iter();
        while let Some(batch) = pass.next() {
            assert!(!batch.unwrap().is_empty());
            completed.push(pass.progress().is_completed());
        }
        assert_eq!(completed, (1..=batches).map(|number| number == batches).collect::<Vec<_>>());
    }
}

#[test]
fn slices_for_several_devices_share_out_each_epoch() {
    let slices = split_dataloader(
        through_tensors(numbers(|_| false).shuffle(true)),
        &vec![Device::flex(); 3],
    );
    assert_eq!(slices.iter().map(|slice| slice.num_items()).collect::<Vec<_>>(), [16, 16, 18]);
    for number in 0..2 {
        assert_eq!(
            slices.iter().flat_map(|slice| epoch(&**slice)).collect::<Vec<_>>(),
            direct(number)
        );
    }
}

#[test]
fn a_failure_reaches_the_trainer() {
    let error = through_tensors(numbers(|index| index == 20)).iter().find_map(Result::err).unwrap();
    assert!(error.to_string().contains("sample 20: bad"), "{error}");
}

#[test]
fn a_tensor_shares_the_buffer_and_never_sees_it_reused_or_changes_it() {
    let data = from_array("x", Array2::from_shape_fn((400, 2), |(row, _)| row as f32));
    let loader = Loader::builder(data).batch_size(4).prefetch(1).build().unwrap();
    let batch = BurnBatch::new(loader.batch_of(&[1, 2]).unwrap(), &Device::flex());
    let values = |tensor: Tensor<2>| tensor.into_data().iter::<f32>().collect::<Vec<_>>();
    assert_eq!(values(batch.tensor("x").unwrap() * 10.0), [10.0, 10.0, 20.0, 20.0]);
    assert_eq!(batch.views(), array![[1.0, 1.0], [2.0, 2.0]]);
    assert_eq!(
        batch.tensor::<3, Int>("x").unwrap_err().to_string(),
        "a batch of \"x\" has 2 axes, not 3"
    );

    let (kept, address): (Tensor<2>, _) = (batch.tensor("x").unwrap(), batch.views().as_ptr());
    drop(batch);
    assert!(loader.epoch(0).all(|later| later.unwrap().views().as_ptr() != address));
    assert_eq!(values(kept), [1.0, 1.0, 2.0, 2.0]);
}

#[test]
fn a_burn_dataset_feeds_a_loader() {
    let data = from_dataset(
        InMemDataset::new(vec![3i64, 4, 5]),
        Numbers::new("n", []),
        |item, mut out, _| {
            out.fill(2 * item);
            Ok(())
        },
    );
    assert_eq!(
        Loader::builder(data).build().unwrap().batch_of(&[2, 0]).unwrap().views().to_vec(),
        [10, 6]
    );
}

fn to_candle<T: Element>(values: [T; 2]) -> candle_core::Result<candle_core::Tensor> {
    let loader =
        Loader::builder(from_array("x", array![[values[0]], [values[1]]])).build().unwrap();
    tensors(&loader.batch_of(&[1, 0]).unwrap(), &candle_core::Device::Cpu).map(|[tensor]| tensor)
}

#[test]
fn candle_gets_every_type_that_it_has() {
    fn check<T: Element + candle_core::WithDType>(low: T, high: T) {
        assert_eq!(to_candle([low, high]).unwrap().to_vec2::<T>().unwrap(), [[high], [low]]);
    }
    check(0, u8::MAX);
    check(0, u32::MAX);
    check(i16::MIN, i16::MAX);
    check(i32::MIN, i32::MAX);
    check(i64::MIN, i64::MAX);
    check(f16::MIN, f16::PI);
    check(bf16::MIN, bf16::PI);
    check(f32::MIN, 0.1);
    check(f64::MIN, 0.1);
    assert!(to_candle([0u64, 1]).unwrap_err().to_string().contains("x: u64"));
}
