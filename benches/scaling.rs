//! Speed against thread count, from 1 to 64, beside a bare loop and a simple loader.
//!
//!     cargo bench --bench scaling

mod support;

use std::time::{Duration, Instant};

use batchwell::{Field, Loader, from_fn};
use support::{IMAGE_VALUES, load_epoch, median, rate};

const THREADS: [usize; 7] = [1, 2, 4, 8, 16, 32, 64];
const BATCH: usize = 1024;
const ROUNDS: u64 = 7;

fn main() {
    let mut buffer = support::huge_pages(BATCH * IMAGE_VALUES);
    let mut rounds = THREADS.map(|_| Vec::new());
    for round in 0..ROUNDS {
        for (threads, rates) in THREADS.into_iter().zip(&mut rounds) {
            let loader = Loader::builder(support::synthetic(32 * BATCH))
                .batch_size(BATCH)
                .threads(threads)
                .build()
                .unwrap();
            // Every buffer's first use costs page faults, which a long run pays once.
            drop(loader.epoch(0).take(3).collect::<Vec<_>>());
            let pool = support::thread_pool(threads);
            support::bare_batch(&pool, &mut buffer);
            rates.push([
                rate(|| load_epoch(&loader, round)),
                rate(|| (0..32).map(|_| support::bare_batch(&pool, &mut buffer)).sum()),
                rate(|| (0..2).map(|_| support::simple_batch(&pool, BATCH)).sum()),
                waiting_rate(threads),
            ]);
        }
    }
    println!("samples a second, median of {ROUNDS} interleaved rounds");
    println!("threads   batchwell   bare loop      simple   batchwell, samples that wait 5 ms");
    for (threads, rates) in THREADS.into_iter().zip(rounds) {
        let [ours, bare, simple, waiting] =
            [0, 1, 2, 3].map(|column| median(rates.iter().map(|round| round[column]).collect()));
        println!("{threads:>7} {ours:>11.0} {bare:>11.0} {simple:>11.0} {waiting:>11.0}");
    }
    idle_cost();
    resume_cost();
}

fn waiting_rate(threads: usize) -> f64 {
    let slow = from_fn(128 * threads, Field::<u8, _>::new("x", []), |_, mut out, _| {
        std::thread::sleep(Duration::from_millis(5));
        out.fill(0);
        Ok(())
    });
    let loader = Loader::builder(slow).batch_size(32).prefetch(4).threads(threads).build().unwrap();
    rate(|| load_epoch(&loader, 0))
}

fn idle_cost() {
    let loader = Loader::builder(support::synthetic(10_000)).threads(64).build().unwrap();
    let _pass = loader.epoch(0);
    std::thread::sleep(Duration::from_millis(500));
    let before = support::cpu_and_faults();
    std::thread::sleep(Duration::from_secs(3));
    if let Some((before, after)) = before.zip(support::cpu_and_faults()) {
        println!(
            "CPU time of 64 threads while the trainer sleeps for 3 s: {:.2} s",
            after.0 - before.0
        );
    }
}

fn resume_cost() {
    let huge = from_fn(10_000_000_000, Field::<u64, _>::new("x", []), |index, mut out, _| {
        out.fill(index as u64);
        Ok(())
    });
    let loader = Loader::builder(huge).batch_size(256).shuffle(true).build().unwrap();
    let place = loader
        .epoch_part(0, 999_999_744..1_000_000_000)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .checkpoint();
    let start = Instant::now();
    let _first = loader.resume(&place).unwrap().next().unwrap().unwrap();
    println!("first batch after resuming a shuffle at sample one billion: {:.2?}", start.elapsed());
}
