//! Pretraining: three corpora of compressed shards, filtered, packed and mixed by tokens. Each epoch
//! goes on from the last. Under mpirun or torchrun, a second run may have another number of ranks.
//!
//!     cargo run --release --features text --example pretraining [CHECKPOINT_FOLDER]

#[path = "support/words.rs"]
mod words;

use std::path::{Path, PathBuf};

use batchwell::text::{Encoder, Packing, TextFiles, TextKeys};
use batchwell::{BoxError, Checkpoint, Filter, Loader, Result, Rng, Shard, mix_streams};

const CORPORA: [(&str, f64); 3] = [("web", 0.7), ("code", 0.2), ("books", 0.1)];

fn main() -> Result<(), BoxError> {
    let (data, tokenizer) = (make_corpora()?, words::tiny_tokenizer()?);
    let saved = std::env::args_os().nth(1).map_or_else(|| data.path().join("saved"), PathBuf::from);

    let (shard, end) = (Shard::from_env()?, tokenizer.token_id("<end>")?);
    let encoder = Encoder::new(tokenizer).max_length(256);
    let mut corpora = Vec::new();
    for (name, weight) in CORPORA {
        let files = TextFiles::jsonl(data.path().join(name), TextKeys::new("text"))?;
        let good = files.filter(Filter::new("quality >= 0.2")?)?;
        corpora.push((encoder.pack_stream(good, Packing::concatenate().end_token(end))?, weight));
    }
    let loader = Loader::builder(mix_streams(corpora)?).elastic(true).shuffle(true).shard(shard);
    let loader = loader.batch_size(8).batches_per_epoch(50).build()?;
    let mut epochs = loader.epochs(..);
    if let Some(checkpoint) = latest_checkpoint(&saved)? {
        epochs = epochs.resume(&checkpoint)?;
    }

    for mut pass in epochs.take(3) {
        let mut tokens = 0;
        for batch in &mut pass {
            tokens += batch?.field("attention_mask")?.slice::<i64>()?.iter().sum::<i64>();
        }
        // A resumed run starts with the checkpoint's own epoch, of which nothing is left here.
        if tokens > 0 {
            println!("epoch {}: {tokens} tokens on rank {}", pass.epoch(), shard.rank());
            let folder = saved.join(format!("{:06}", pass.epoch()));
            std::fs::create_dir_all(&folder)?;
            pass.checkpoint().save(folder.join(format!("{}.json", shard.rank())))?;
        }
    }
    Ok(())
}

/// Those of all the ranks at the end of the last epoch that was saved.
fn latest_checkpoint(saved: &Path) -> Result<Option<Checkpoint>> {
    let paths_in =
        |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let Some(latest) = paths_in(saved).max() else { return Ok(None) };
    let ranks = paths_in(&latest).map(Checkpoint::load).collect::<Result<Vec<_>>>()?;
    Checkpoint::merge(ranks).map(Some)
}

fn make_corpora() -> Result<tempfile::TempDir, BoxError> {
    let (data, mut rng) = (tempfile::tempdir()?, Rng::new(0));
    for (name, shard) in CORPORA.iter().flat_map(|(name, _)| (0..8).map(move |shard| (name, shard)))
    {
        let mut line = || serde_json::json!({"text": words::sentence(&mut rng, 200), "quality": rng.random::<f64>()});
        let lines: String = (0..300).map(|_| format!("{}\n", line())).collect();
        std::fs::create_dir_all(data.path().join(name))?;
        std::fs::write(
            data.path().join(format!("{name}/{shard}.jsonl.zst")),
            zstd::encode_all(lines.as_bytes(), 1)?,
        )?;
    }
    Ok(data)
}
