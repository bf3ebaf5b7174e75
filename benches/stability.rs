//! Whether time and memory stay flat over a long run.
//!
//!     cargo bench --bench stability [-- PICTURE...]            20 epochs of 1000 photos
//!     cargo bench --bench stability -- synthetic               1.2 million samples
//!     cargo bench --features text --bench stability -- text tokenizer.json THREADS

#[path = "../examples/support/pictures.rs"]
mod pictures;
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use batchwell::image::{ImageFolder, Transform};
use batchwell::{ByteSize, Loader, ResidentMemory};
use support::resident_megabytes;

static ALLOCATED: AtomicU64 = AtomicU64::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

#[allow(unsafe_code)]
// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(layout.size() as u64, Relaxed);
        // SAFETY: the caller's promises hold for the system's allocator too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `alloc` above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn main() {
    match &support::arguments()[..] {
        [mode] if mode == "synthetic" => full_synthetic_epoch(),
        #[cfg(feature = "text")]
        [mode, tokenizer, threads] if mode == "text" => {
            generated_text(tokenizer, threads.parse().unwrap())
        }
        originals => photos(originals.iter().map(PathBuf::from).collect()),
    }
}

fn photos(originals: Vec<PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    if originals.is_empty() {
        pictures::make_pictures(folder.path(), 1000).unwrap();
    }
    for (number, original) in originals.iter().cycle().take(1000).enumerate() {
        std::fs::copy(
            original,
            folder.path().join(number.to_string()).with_extension(original.extension().unwrap()),
        )
        .unwrap();
    }
    let photos = ImageFolder::open(folder.path()).unwrap().transform(Transform::train(224));
    let build = || {
        Loader::builder(photos.clone()).batch_size(32).threads(16).shuffle(true).build().unwrap()
    };
    let loader = build();
    let (mut seconds, mut megabytes, allocated) = (Vec::new(), Vec::new(), ALLOCATED.load(Relaxed));
    for epoch in 0..20 {
        let start = Instant::now();
        assert_eq!(support::load_epoch(&loader, epoch), 1000);
        seconds.push(start.elapsed().as_secs_f64());
        megabytes.push(resident_megabytes());
        println!(
            "epoch {:>2}: {:.3} s, {:.1} MB",
            epoch + 1,
            seconds[epoch as usize],
            megabytes[epoch as usize]
        );
    }
    let change = seconds[15..].iter().sum::<f64>() / seconds[1..6].iter().sum::<f64>() - 1.0;
    println!("the last five epochs against epochs 2 to 6: {:+.1}% time", 100.0 * change);
    println!("growth from epoch 2 to epoch 20: {:+.2} MB", megabytes[19] - megabytes[1]);
    println!(
        "allocated and freed by the decoder and the resizer: {} a picture",
        ByteSize((ALLOCATED.load(Relaxed) - allocated) / 20_000)
    );
    // A shared machine drifts too. By turns, both loaders meet the same machine.
    let fresh = build();
    support::load_epoch(&fresh, 0);
    let rate = |loader, epoch| support::rate(|| support::load_epoch(loader, epoch));
    let ratios = (1..6).map(|epoch| rate(&fresh, epoch) / rate(&loader, epoch));
    let change = support::median(ratios.collect()) - 1.0;
    println!(
        "five more epochs against a new loader's 2 to 6, by turns: {:+.1}% time",
        100.0 * change
    );
}

fn full_synthetic_epoch() {
    let loader = Loader::builder(support::synthetic(1_200_000))
        .batch_size(1024)
        .threads(16)
        .shuffle(true)
        .build()
        .unwrap();
    let (start, allocated) = (Instant::now(), ALLOCATED.load(Relaxed));
    let samples = support::load_epoch(&loader, 0);
    let (time, allocated) = (start.elapsed(), ByteSize(ALLOCATED.load(Relaxed) - allocated));
    let (peak, faults) = (
        ByteSize(ResidentMemory::measure().unwrap_or_default().peak),
        support::cpu_and_faults().unwrap_or_default().1,
    );
    println!(
        "{samples} samples in {time:.1?}; peak {peak}; {allocated} allocated; {faults} page faults"
    );
    println!("plan: {}", loader.memory_plan());
}

#[cfg(feature = "text")]
fn generated_text(tokenizer: &str, threads: usize) {
    use std::fmt::Write;

    use batchwell::text::{Encoder, HuggingFace, Texts};
    let texts = Texts::from_fn(5_000_000, |index, text, _| {
        Ok(write!(text, "sample {index} says that {index} and one make {}", index + 1)?)
    });
    let tokens = Encoder::new(HuggingFace::from_file(tokenizer).unwrap()).dataset(texts).unwrap();
    let loader =
        Loader::builder(tokens).batch_size(100).threads(threads).shuffle(true).build().unwrap();
    let mut pass = loader.epoch(0).map(Result::unwrap);
    print!("{threads} threads, MB after each 5,000 batches:");
    for _ in 0..10 {
        assert_eq!(pass.by_ref().take(5000).count(), 5000);
        print!(" {:.1}", resident_megabytes());
    }
    println!();
}
