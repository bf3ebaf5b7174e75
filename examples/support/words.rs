//! Makes a tiny tokenizer and texts for it, so that the examples need no download.
// Each example uses only some of this.
#![allow(dead_code)]

use batchwell::text::HuggingFace;
use batchwell::{Result, Rng};

pub const WORDS: [&str; 8] = ["the", "loader", "fills", "each", "batch", "in", "place", "again"];

pub const TINY_TEMPLATE: &str =
    "{% for turn in messages %}{{ turn.role }} {{ turn.content }} <end> {% endfor %}";

/// Each word is a token, and so are `[PAD]` and `<end>`.
pub fn tiny_tokenizer() -> Result<HuggingFace> {
    HuggingFace::from_json(&tiny_tokenizer_json())
}

pub fn tiny_tokenizer_json() -> String {
    let tokens = ["[PAD]", "[UNK]", "<end>"].iter().chain(&WORDS);
    let vocabulary: serde_json::Map<_, _> =
        tokens.zip(0..).map(|(word, id)| (word.to_string(), id.into())).collect();
    let json = serde_json::json!({
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    });
    json.to_string()
}

/// From 3 to `longest` words.
pub fn sentence(rng: &mut Rng, longest: usize) -> String {
    let words: Vec<_> =
        (0..rng.range(3..=longest)).map(|_| WORDS[rng.range(0..WORDS.len())]).collect();
    words.join(" ")
}
