//! Small tokenizers, and reading whole fields.

use batchwell::text::{Encoder, HuggingFace, Tokenizer};
use batchwell::{Batch, BoxError, DynLayout, IntoSource, Loader, LoaderBuilder, Result};
use serde_json::json;

pub use crate::files::*;

/// Each character is its own token, so that a row can be read back as text.
pub struct Characters;

impl Tokenizer for Characters {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        ids.extend(text.chars().map(u32::from));
        Ok(())
    }

    fn encode_with_offsets(
        &self,
        text: &str,
        ids: &mut Vec<u32>,
        offsets: &mut Vec<[u32; 2]>,
    ) -> Result<(), BoxError> {
        offsets.extend(text.chars().zip(0..).map(|(_, at)| [at, at + 1]));
        self.encode(text, ids)
    }
}

pub fn characters() -> Encoder {
    Encoder::new(Characters).pad_id(0)
}

pub fn spell(ids: &[i64]) -> String {
    ids.iter().map(|&id| char::from_u32(id as u32).unwrap()).collect()
}

pub const CLS: i64 = 10;
pub const SEP: i64 = 11;
pub const PAD: i64 = 12;

/// Like BERT's. A digit is its own id, and "é" is 14.
pub fn digits_json() -> String {
    let words = "0 1 2 3 4 5 6 7 8 9 [CLS] [SEP] [PAD] [UNK] é".split(' ');
    let vocabulary: serde_json::Map<_, _> =
        words.zip(0..).map(|(word, id)| (word.to_owned(), id.into())).collect();
    let added = ["[CLS]", "[SEP]", "[PAD]"].map(|token| {
        json!({"id": vocabulary[token], "content": token, "special": true, "single_word": false,
            "lstrip": false, "rstrip": false, "normalized": false})
    });
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": added,
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", CLS], "sep": ["[SEP]", SEP]},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    });
    tokenizer.to_string()
}

pub fn digits() -> Encoder {
    Encoder::new(HuggingFace::from_json(&digits_json()).unwrap())
}

pub fn builder<M, S: IntoSource<M>>(source: S) -> LoaderBuilder<S::Layout> {
    Loader::builder(source).batch_size(32).threads(2).prefetch(3)
}

/// Each row of a field, without the padding of a ragged one.
pub fn rows_of<L>(batch: &Batch<L>, name: &str) -> Vec<Vec<i64>> {
    let field = batch.field(name).unwrap();
    let (values, shape) = (field.slice::<i64>().unwrap(), field.shape());
    let (width, item) = (shape[1..].iter().product::<usize>(), shape.get(2).unwrap_or(&1));
    let len = |row: usize| field.lengths().map_or(width, |lengths| lengths[row] as usize * item);
    (0..batch.len()).map(|row| values[row * width..][..len(row)].to_vec()).collect()
}

pub fn rows<L>(
    batches: impl Iterator<Item = Result<Batch<L>>>,
    name: &str,
) -> Result<Vec<Vec<i64>>> {
    Ok(batches.map(|batch| Ok(rows_of(&batch?, name))).collect::<Result<Vec<_>>>()?.concat())
}

pub fn field<M>(source: impl IntoSource<M>, name: &str) -> Result<Vec<Vec<i64>>> {
    rows(builder(source).build()?.epoch(0), name)
}

pub fn spelled(batches: impl Iterator<Item = Result<Batch<DynLayout>>>) -> Result<Vec<String>> {
    Ok(rows(batches, "input_ids")?.iter().map(|ids| spell(ids)).collect())
}
