//! Tokenises generated sentences as batches are made: padded, then bucketed, then packed.
//!
//!     cargo run --release --features text --example tokenize [tokenizer.json]
//!
//! Without a file it uses a tiny tokenizer of its own.

#[path = "support/words.rs"]
mod words;

use std::fmt::Write;

use batchwell::ndarray::Ix2;
use batchwell::text::{Encoder, HuggingFace, Packing, Texts};
use batchwell::{BoxError, Buckets, DynLayout, Loader, Rng};
use words::{WORDS, tiny_tokenizer};

fn main() -> Result<(), BoxError> {
    let tokenizer = match std::env::args_os().nth(1) {
        Some(path) => HuggingFace::from_file(path)?,
        None => tiny_tokenizer()?,
    };
    let sentences = Texts::from_fn(100_000, |index, text, _| {
        // Seeded by the index alone, so that a sentence has the same length in every epoch.
        let mut rng = Rng::new(index as u64);
        Ok((0..rng.range(3..60))
            .try_for_each(|_| write!(text, "{} ", WORDS[rng.range(0..WORDS.len())]))?)
    });
    let encoder = Encoder::new(tokenizer).max_length(128).pad_id(0);
    let tokens = encoder.dataset(sentences.clone())?.cache(64 << 20)?;

    report("padded", &Loader::builder(tokens.clone()).shuffle(true).build()?)?;
    report("bucketed", &Loader::builder(tokens).shuffle(true).buckets(Buckets::new()).build()?)?;
    report(
        "packed",
        &Loader::builder(encoder.pack(sentences, Packing::best_fit())?).shuffle(true).build()?,
    )
}

fn report(name: &str, loader: &Loader<DynLayout>) -> Result<(), BoxError> {
    let (mut tokens, mut places) = (0, 0);
    for batch in loader.epoch(0) {
        let batch = batch?;
        let mask = batch.array::<i64, Ix2>("attention_mask")?;
        (tokens, places) = (tokens + mask.sum(), places + mask.len());
    }
    println!(
        "{name:>8}: {tokens} tokens, {:.1}% padding",
        100.0 * (1.0 - tokens as f64 / places as f64)
    );
    Ok(())
}
