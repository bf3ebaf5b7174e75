//! We take a text through a tokenizer's stages ourselves, which must change no id.

use batchwell::text::{HuggingFace, Tokenizer};
use serde_json::json;

fn ids(lowercase: bool, text: &str) -> Vec<u32> {
    let json = json!({
        "version": "1.0",
        "added_tokens": [{"id": 1, "content": "[MASK]", "special": true, "normalized": false,
                          "single_word": false, "lstrip": false, "rstrip": false}],
        "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                       "strip_accents": null, "lowercase": lowercase},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                  "max_input_chars_per_word": 100,
                  "vocab": {"[UNK]": 0, "[MASK]": 1, "cafe": 2, "Cafe": 3, "!": 4}},
    });
    let mut ids = Vec::new();
    HuggingFace::from_json(&json.to_string()).unwrap().encode(text, &mut ids).unwrap();
    ids
}

#[test]
fn case_accents_controls_and_added_tokens_are_treated_as_bert_does() {
    assert_eq!(ids(true, "CAFE Cafe!"), [2, 2, 4]);
    assert_eq!(ids(false, "CAFE Cafe!"), [0, 3, 4]);
    assert_eq!(ids(true, "Café ca\u{7}fe"), [2, 2]);
    assert_eq!(ids(true, "Cafe [MASK]!"), [2, 1, 4]);
}
