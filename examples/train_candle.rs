//! Trains a small MLP in candle. Ctrl-C saves its place, and the same command goes on from there.
//!
//!     cargo run --release --features examples-candle --example train_candle -- \
//!         [--data MNIST_OR_IMAGE_FOLDER] [--save FOLDER] [--epochs N]

#[path = "support/digits.rs"]
mod digits;

use batchwell::image::Labeled;
use batchwell::interop::candle_0_11::tensors;
use batchwell::{BoxError, Checkpoint, ErrorKind, Loader};
use candle_core::{D, DType, Device, Module};
use candle_nn::{Activation, Optimizer, SGD, Sequential, VarBuilder, VarMap, linear, loss};
use indicatif::ProgressBar;

fn main() -> Result<(), BoxError> {
    let (job, device, mut weights) = (digits::job_from_arguments()?, Device::Cpu, VarMap::new());
    let layers = VarBuilder::from_varmap(&weights, DType::F32, &device);
    let model = candle_nn::seq()
        .add_fn(|images| images.flatten_from(1))
        .add(linear(digits::SIDE * digits::SIDE, 256, layers.pp("hidden"))?)
        .add(Activation::Relu)
        .add(linear(256, job.classes, layers.pp("output"))?);
    // Plain SGD has no state of its own, so the weights and the loader's place are the whole run.
    let mut optimizer = SGD::new(weights.all_vars(), 0.0)?;
    let cancel = job.train.cancel_handle();
    ctrlc::set_handler(move || cancel.cancel())?;

    let (weights_path, place_path) =
        (job.folder.join("weights.safetensors"), job.folder.join("place.json"));
    let mut epochs = job.train.epochs(0..job.epochs);
    if place_path.exists() {
        weights.load(&weights_path)?;
        epochs = epochs.resume(&Checkpoint::load(&place_path)?)?;
    }
    for mut epoch in epochs {
        optimizer.set_learning_rate(
            if job.classes > 4 { 0.4 } else { 0.05 } * 0.85f64.powi(epoch.epoch() as i32),
        );
        let bar = ProgressBar::new(job.train.batches_per_epoch().unwrap_or(0));
        for batch in &mut epoch {
            let [images, labels] = match batch {
                Err(error) if error.kind() == ErrorKind::Cancelled => break,
                other => tensors(&other?, &device)?,
            };
            optimizer.backward_step(&loss::cross_entropy(&model.forward(&images)?, &labels)?)?;
            bar.inc(1);
        }
        bar.finish_and_clear();
        weights.save(&weights_path)?;
        epoch.checkpoint().save(&place_path)?;
        println!(
            "epoch {}: validation accuracy {:.1}%",
            epoch.epoch(),
            accuracy(&model, &job.valid, &device)?
        );
    }
    Ok(())
}

fn accuracy(model: &Sequential, valid: &Loader<Labeled>, device: &Device) -> Result<f32, BoxError> {
    let (mut right, mut total) = (0.0, 0);
    for batch in valid.epoch(0) {
        let [images, labels] = tensors(&batch?, device)?;
        let guesses = model.forward(&images)?.argmax(D::Minus1)?.to_dtype(DType::I64)?;
        right += guesses.eq(&labels)?.to_dtype(DType::F32)?.sum_all()?.to_scalar::<f32>()?;
        total += labels.elem_count();
    }
    Ok(100.0 * right / total as f32)
}
