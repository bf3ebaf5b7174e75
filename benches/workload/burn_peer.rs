//! burn's own loader, and batchwell behind burn's trait. Both end in tensors on the CPU.

use std::sync::Arc;
use std::time::Duration;

use batchwell::image::{ImageFolder, Transform};
use batchwell::interop::burn_0_22::BurnLoader;
use batchwell::{BoxError, Loader, Rng};
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::{DataLoader, DataLoaderBuilder};
use burn::data::dataset::{Dataset, DatasetError};
use burn::tensor::{Device, Int, Tensor, TensorData};

use crate::bare::{StockDecoder, picture_paths};
use crate::support::IMAGE_VALUES;
use crate::{Epoch, TINY_ROWS};

type Item = (Vec<f32>, i64);
type Tensors = (Tensor<4>, Tensor<1, Int>);

/// A training step on an accelerator, which leaves the CPU free: 32 pictures at 3,200 a second.
const STEP: Duration = Duration::from_millis(10);

struct Generated<F>(usize, F);

impl<F: Fn(usize) -> Vec<f32> + Send + Sync> Dataset<Item> for Generated<F> {
    fn get(&self, index: usize) -> Result<Item, DatasetError> {
        Ok((self.1(index), index as i64 % 10))
    }

    fn len(&self) -> usize {
        self.0
    }
}

struct Stack([usize; 3]);

impl Batcher<Item, Tensors> for Stack {
    fn batch(&self, items: Vec<Item>, device: &Device) -> Tensors {
        let (rows, labels): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        let (count, [channels, height, width]) = (rows.len(), self.0);
        (
            Tensor::from_data(
                TensorData::new(rows.concat(), [count, channels, height, width]),
                device,
            ),
            Tensor::from_data(TensorData::new(labels, [count]), device),
        )
    }
}

fn theirs(
    dataset: impl Dataset<Item> + 'static,
    shape: [usize; 3],
    batch_size: usize,
    threads: usize,
) -> Arc<dyn DataLoader<Tensors>> {
    DataLoaderBuilder::new(Stack(shape))
        .batch_size(batch_size)
        .shuffle(0)
        .num_workers(threads)
        .set_device(Device::flex())
        .build(dataset)
}

/// The variant `batchwell` is ours behind burn's trait. The workload `steps` is `images` with a step
/// after each batch; the time beyond the steps is what they waited.
pub fn prepare(
    workload: &str,
    variant: &str,
    threads: usize,
    paths: &[String],
) -> Result<Epoch, BoxError> {
    let filled = |fill: &mut dyn FnMut(&mut [f32])| {
        let mut image = vec![0.0; IMAGE_VALUES];
        fill(&mut image);
        image
    };
    let loader = match (workload, paths.first()) {
        ("synthetic", _) => theirs(
            Generated(4096, move |index| filled(&mut |image| Rng::new(index as u64).fill(image))),
            [3, 224, 224],
            1024,
            threads,
        ),
        ("tiny", _) => {
            let rows = crate::tiny_rows().0;
            theirs(
                Generated(TINY_ROWS, move |index| rows.row(index).to_vec()),
                [1, 1, 64],
                256,
                threads,
            )
        }
        ("images" | "steps", Some(folder)) if variant == "batchwell" => {
            let photos = ImageFolder::open(folder)?.transform(Transform::train(224));
            let loader =
                Loader::builder(photos).shuffle(true).threads(threads).held_batches(2).build()?;
            BurnLoader::new(loader, &Device::flex(), |batch| {
                Ok((batch.tensor("image")?, batch.tensor("label")?))
            })
        }
        ("images" | "steps", Some(folder)) => {
            let paths = picture_paths(folder)?;
            let len = paths.len();
            let load = move |index: usize| {
                filled(&mut |image| {
                    StockDecoder::default()
                        .load(&paths[index], &mut Rng::new(index as u64), image)
                        .unwrap()
                })
            };
            theirs(Generated(len, load), [3, 224, 224], 32, threads)
        }
        _ => return Err(format!("burn has no workload {workload}").into()),
    };
    let step = (workload == "steps").then_some(STEP);
    let train = move |(images, _): Tensors| {
        step.into_iter().for_each(std::thread::sleep);
        images.dims()[0]
    };
    Ok(Box::new(move |_| loader.iter().map(Result::unwrap).map(train).sum()))
}
