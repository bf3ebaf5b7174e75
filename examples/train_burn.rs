//! Trains a small CNN with burn's trainer. The same command goes on from the last finished epoch.
//!
//!     cargo run --release --features examples-burn --example train_burn -- \
//!         [--data MNIST_OR_IMAGE_FOLDER] [--save FOLDER] [--epochs N]

#[path = "support/burn_bar.rs"]
mod burn_bar;
#[path = "support/digits.rs"]
mod digits;

use batchwell::BoxError;
use batchwell::image::Labeled;
use batchwell::interop::burn_0_22::{BurnBatch, BurnLoader};
use burn::data::dataloader::DataLoader;
use burn::module::Module;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::optim::AdamConfig;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Int, Tensor};
use burn::train::checkpoint::KeepLastNCheckpoints;
use burn::train::metric::{AccuracyMetric, LossMetric};
use burn::train::{
    ClassificationOutput, InferenceStep, Learner, SupervisedTraining, TrainOutput, TrainStep,
};

type Input = (Tensor<4>, Tensor<1, Int>);

fn input(batch: BurnBatch<Labeled>) -> batchwell::Result<Input> {
    Ok((batch.tensor("image")?, batch.tensor("label")?))
}

#[derive(Module, Debug)]
struct Network {
    first: Conv2d,
    second: Conv2d,
    output: Linear,
}

impl Network {
    fn new(classes: usize, device: &Device) -> Self {
        // Each convolution halves the side: 28, 12, 5.
        let halving = |channels, kernel| {
            Conv2dConfig::new(channels, [kernel; 2]).with_stride([2, 2]).init(device)
        };
        let side = (digits::SIDE - 8) / 4;
        Self {
            first: halving([1, 16], 5),
            second: halving([16, 32], 3),
            output: LinearConfig::new(32 * side * side, classes).init(device),
        }
    }

    fn classify(&self, (images, labels): Input) -> ClassificationOutput {
        let logits = self.output.forward(
            relu(self.second.forward(relu(self.first.forward(images)))).flatten::<2>(1, 3),
        );
        let loss = CrossEntropyLossConfig::new()
            .init(&logits.device())
            .forward(logits.clone(), labels.clone());
        ClassificationOutput::new(loss, logits, labels)
    }
}

impl TrainStep for Network {
    type Input = Input;
    type Output = ClassificationOutput;

    fn step(&self, batch: Input) -> TrainOutput<ClassificationOutput> {
        let output = self.classify(batch);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}

impl InferenceStep for Network {
    type Input = Input;
    type Output = ClassificationOutput;

    fn step(&self, batch: Input) -> ClassificationOutput {
        self.classify(batch)
    }
}

fn main() -> Result<(), BoxError> {
    let (job, device) = (digits::job_from_arguments()?, Device::flex().autodiff());
    device.seed(1);
    let train = BurnLoader::new(job.train.clone(), &device, input);
    let valid = BurnLoader::new(job.valid.clone(), &device.clone().inner(), input);

    // burn numbers its epochs from 1, and saves each as `model-N`.
    let saved = |epoch: &u64| {
        job.folder
            .join("checkpoint")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .any(|file| file.path().file_stem() == Some(format!("model-{epoch}").as_ref()))
    };
    let finished = (1..=job.epochs).rfind(saved).unwrap_or(0);
    train.set_epoch(finished);
    let mut training = SupervisedTraining::new(&job.folder, train, valid.clone())
        .metrics((AccuracyMetric::new(), LossMetric::new()))
        .renderer(Box::new(burn_bar::Bar::default()))
        .with_default_checkpointers()
        .with_checkpointing_strategy(KeepLastNCheckpoints::new(2))
        .num_epochs(job.epochs as usize);
    if finished > 0 {
        println!("resuming after epoch {finished}");
        training = training.checkpoint(finished as usize);
    }
    let interrupter = training.interrupter();
    ctrlc::set_handler(move || interrupter.stop(Some("Ctrl-C")))?;
    let result = training.launch(Learner::new(
        Network::new(job.classes, &device),
        AdamConfig::new().init(),
        3e-3,
    ));
    if let Some(error) = result.error {
        return Err(error.to_string().into());
    } else if result.interrupted.is_some() {
        return Ok(());
    }

    let mut right = 0;
    for batch in valid.iter() {
        let ClassificationOutput { output, targets, .. } = result.model.classify(batch?);
        right +=
            output.argmax(1).flatten::<1>(0, 1).equal(targets).int().sum().into_scalar::<i64>();
    }
    println!("validation accuracy {:.1}%", 100.0 * right as f64 / valid.num_items() as f64);
    println!("{}", job.train.stats().verdict());
    Ok(())
}
