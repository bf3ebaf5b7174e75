//! Instruction tuning: chats rendered by a model's template and packed, with labels on the answers.
//!
//!     cargo run --release --features text --example chats [MODEL_FOLDER CHATS.jsonl]

#[path = "support/words.rs"]
mod words;

use std::path::{Path, PathBuf};

use batchwell::text::{ChatTemplate, Encoder, HuggingFace, Packing, TextFiles, TextKeys};
use batchwell::{BoxError, Loader, Rng};
use serde_json::json;

fn main() -> Result<(), BoxError> {
    let made = tempfile::tempdir()?;
    let (tokenizer, template, chats) = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [model, chats] => {
            (HuggingFace::from_file(model)?, ChatTemplate::from_file(model)?, chats.into())
        }
        [] => (
            words::tiny_tokenizer()?,
            ChatTemplate::new(words::TINY_TEMPLATE, [])?,
            make_chats(made.path())?,
        ),
        _ => return Err("give MODEL_FOLDER CHATS.jsonl, or nothing".into()),
    };

    let encoder = Encoder::new(tokenizer).max_length(1024).chat(template);
    let chats = TextFiles::jsonl(chats, TextKeys::chat("messages"))?;
    let rows = encoder.pack_stream(chats, Packing::best_fit())?;
    let loader = Loader::builder(rows).batch_size(8).elastic(true).shuffle(true).build()?;

    let (mut tokens, mut learnt) = (0, 0);
    for batch in loader.epoch(0) {
        let batch = batch?;
        tokens += batch.field("attention_mask")?.slice::<i64>()?.iter().sum::<i64>();
        learnt +=
            batch.field("labels")?.slice::<i64>()?.iter().filter(|&&label| label != -100).count();
    }
    println!("{tokens} tokens, of which {:.0}% are learnt", 100.0 * learnt as f64 / tokens as f64);
    Ok(())
}

fn make_chats(folder: &Path) -> Result<PathBuf, BoxError> {
    let mut rng = Rng::new(0);
    let mut turn =
        |role, longest| json!({"role": role, "content": words::sentence(&mut rng, longest)});
    let lines: String = (0..2000)
        .map(|_| format!("{}\n", json!({"messages": [turn("user", 20), turn("assistant", 60)]})))
        .collect();
    std::fs::write(folder.join("chats.jsonl"), lines)?;
    Ok(folder.join("chats.jsonl"))
}
