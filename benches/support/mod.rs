//! What the benchmarks share: the synthetic workload, and its two baselines.
#![allow(dead_code)]

use std::time::Instant;

use batchwell::ndarray::{Ix0, Ix3};
use batchwell::{Field, FromFn, Layout, Loader, Rng, from_fn};
use rayon::prelude::*;

pub const IMAGE_VALUES: usize = 3 * 224 * 224;

pub fn synthetic(samples: usize) -> FromFn<(Field<f32, Ix3>, Field<i64, Ix0>)> {
    let layout = (Field::<f32, _>::new("image", [3, 224, 224]), Field::<i64, _>::new("label", []));
    from_fn(samples, layout, |index, (image, mut label), cx| {
        cx.rng().fill(image.into_slice().ok_or("the row is not contiguous")?);
        label.fill(index as i64 % 1000);
        Ok(())
    })
}

pub fn thread_pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// A buffer as good as the loader's own, so that a bare loop is a fair bound.
pub fn huge_pages(values: usize) -> memmap2::MmapMut {
    let memory = memmap2::MmapMut::map_anon(4 * values).unwrap();
    #[cfg(target_os = "linux")]
    let _only_advice = memory.advise(memmap2::Advice::HugePage);
    memory
}

/// The bare loop: all threads fill one buffer that is reused.
pub fn bare_batch(pool: &rayon::ThreadPool, buffer: &mut [u8]) -> usize {
    let values: &mut [f32] = bytemuck::cast_slice_mut(buffer);
    pool.install(|| {
        values
            .par_chunks_mut(IMAGE_VALUES)
            .enumerate()
            .for_each(|(row, image)| Rng::new(row as u64).fill(image))
    });
    std::hint::black_box(&*values).len() / IMAGE_VALUES
}

/// The simple loader: all threads fill a buffer that is allocated for each batch.
pub fn simple_batch(pool: &rayon::ThreadPool, rows: usize) -> usize {
    bare_batch(pool, bytemuck::cast_slice_mut(&mut vec![0f32; rows * IMAGE_VALUES]))
}

/// The samples a second of something that returns how many it handled.
pub fn rate(work: impl FnOnce() -> usize) -> f64 {
    let start = Instant::now();
    work() as f64 / start.elapsed().as_secs_f64()
}

/// Loads one epoch on its own, so that none of it is prefetched before the clock starts.
pub fn load_epoch<L: Layout>(loader: &Loader<L>, epoch: u64) -> usize {
    loader.epoch(epoch).map(|batch| std::hint::black_box(batch.unwrap()).len()).sum()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The arguments, without the one that `cargo bench` adds.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}

pub fn resident_megabytes() -> f64 {
    batchwell::ResidentMemory::measure().unwrap_or_default().now as f64 / 1e6
}

/// Seconds of CPU time and minor page faults so far. Only Linux tells.
pub fn cpu_and_faults() -> Option<(f64, u64)> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let numbers: Vec<u64> =
        stat.rsplit(')').next()?.split_whitespace().map(|word| word.parse().unwrap_or(0)).collect();
    Some(((numbers[11] + numbers[12]) as f64 / 100.0, numbers[7]))
}
