//! Preference pairs: a chosen and a rejected answer from each record. A model with one score for each
//! token learns to prefer the chosen one.
//!
//!     cargo run --release --features open --example preferences [MODEL PAIRS.jsonl]

#[path = "support/words.rs"]
mod words;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use batchwell::fields::{Chat, Value};
use batchwell::ndarray::{ArrayView1, Ix2};
use batchwell::open::Options;
use batchwell::{BoxError, Loader, Rng};
use serde_json::json;

const NOT_LEARNT: i64 = -100;
const LEARNING_RATE: f64 = 0.05;

fn main() -> Result<(), BoxError> {
    let made = tempfile::tempdir()?;
    let (model, pairs): (PathBuf, PathBuf) =
        match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
            [model, pairs] => (model.into(), pairs.into()),
            [] => (made.path().into(), make_model_and_pairs(made.path())?),
            _ => return Err("give MODEL PAIRS.jsonl, or nothing".into()),
        };

    let fields = Options::default()
        .field("chosen_input_ids", Chat::new("chosen", &model).prompt("prompt"))
        .field("rejected_input_ids", Chat::new("rejected", &model).prompt("prompt"))
        .field("key", Value::new("__key__"));
    let loader =
        Loader::builder(batchwell::open(pairs, &fields)?).batch_size(16).shuffle(true).build()?;

    let mut scores = HashMap::<i64, f64>::new();
    for epoch in loader.epochs(0..3) {
        let (number, mut right, mut all, mut hardest) =
            (epoch.epoch(), 0, 0, (f64::MAX, String::new()));
        for batch in epoch {
            let batch = batch?;
            let chosen = batch.array::<i64, Ix2>("chosen_labels")?;
            let rejected = batch.array::<i64, Ix2>("rejected_labels")?;
            let pairs = chosen.outer_iter().zip(rejected.outer_iter());
            for ((chosen, rejected), key) in pairs.zip(batch.field("key")?.strings()?) {
                let margin = learn(&mut scores, chosen, rejected);
                (right, all) = (right + usize::from(margin > 0.0), all + 1);
                if margin < hardest.0 {
                    hardest = (margin, key.to_owned());
                }
            }
        }
        println!("epoch {number}: {}% right; the hardest pair is {}", 100 * right / all, hardest.1);
    }
    Ok(())
}

/// One step on the Bradley-Terry loss. It returns by how much the chosen answer was ahead.
fn learn(
    scores: &mut HashMap<i64, f64>,
    chosen: ArrayView1<'_, i64>,
    rejected: ArrayView1<'_, i64>,
) -> f64 {
    let signed =
        chosen.iter().map(|&token| (token, 1.0)).chain(rejected.iter().map(|&token| (token, -1.0)));
    let answers = signed.filter(|&(token, _)| token != NOT_LEARNT);
    let margin: f64 =
        answers.clone().map(|(token, sign)| sign * scores.get(&token).unwrap_or(&0.0)).sum();
    let step = LEARNING_RATE / (1.0 + margin.exp());
    answers.for_each(|(token, sign)| *scores.entry(token).or_default() += sign * step);
    margin
}

/// The rejected answers say "again" too often.
fn make_model_and_pairs(folder: &Path) -> Result<PathBuf, BoxError> {
    std::fs::write(folder.join("tokenizer.json"), words::tiny_tokenizer_json())?;
    std::fs::write(folder.join("chat_template.jinja"), words::TINY_TEMPLATE)?;
    let mut rng = Rng::new(1);
    let pair = |_| {
        let [prompt, chosen, rejected] =
            [12, 8, 8].map(|longest| words::sentence(&mut rng, longest));
        format!(
            "{}\n",
            json!({"prompt": prompt, "chosen": chosen, "rejected": rejected + " again again again"})
        )
    };
    let path = folder.join("pairs.jsonl");
    std::fs::write(&path, (0..500).map(pair).collect::<String>())?;
    Ok(path)
}
