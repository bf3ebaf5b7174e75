//! We take a text through a tokenizer's stages ourselves, which must change no id.

use batchwell::Rng;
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

#[test]
fn random_texts_get_the_ids_of_the_crates_own_encode() {
    let added = |id: u32, content: &str, normalized: bool| {
        json!({"id": id, "content": content, "special": !normalized, "normalized": normalized,
               "single_word": false, "lstrip": normalized, "rstrip": false})
    };
    let pieces = ["<unk>", "<s>", "ab", "▁", "▁a", "a", "b", "A", "é", "e", "!"];
    let model = json!({"type": "Unigram", "unk_id": 0, "vocab": pieces.map(|piece| (piece, -1.0))});
    let metaspace =
        |scheme| json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme});
    let bert = json!({"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                      "strip_accents": null, "lowercase": true});
    let mut rng = Rng::new(5);
    for (normalizer, pre_tokenizer) in [
        (json!(null), metaspace("first")),
        (json!({"type": "Lowercase"}), metaspace("always")),
        (bert, json!({"type": "BertPreTokenizer"})),
    ] {
        let json = json!({
            "version": "1.0", "added_tokens": [added(1, "<s>", false), added(2, "ab", true)],
            "normalizer": normalizer, "pre_tokenizer": pre_tokenizer, "model": model,
        })
        .to_string();
        let theirs = tokenizers::from_json(&tokenizers::canonicalize_str(&json).unwrap()).unwrap();
        let ours = HuggingFace::from_json(&json).unwrap();
        for _ in 0..300 {
            let parts = ["a", "b", "A", "B", " ", "é", "!", "<s>", "<S>", "\t"];
            let text: String =
                (0..rng.range(0..12)).map(|_| parts[rng.range(0..10usize)]).collect();
            let (mut ids, mut expected) = (Vec::new(), Vec::new());
            ours.encode(&text, &mut ids).unwrap();
            theirs.encode_into(&text, &Default::default(), &mut expected).unwrap();
            assert_eq!(ids, expected, "{text:?} after {normalizer}");
        }
    }
}
