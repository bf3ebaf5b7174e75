//! Every shape of tokenizer gives the ids of the complete implementation, which is Python's.

use batchwell::Rng;
use batchwell::text::{Encoder, HuggingFace, Text, Tokenizer};
use serde_json::{Value, json};
use tokenizers_complete::pre_tokenizers::byte_level::ByteLevel;

use crate::support::*;

pub const LLAMA_SPLIT: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", " ", " ", "  ", "\n", "\r\n", "\t", "\u{a0}", "\u{3000}", "\u{85}", "\u{200b}", "\u{0}",
    "\u{1c}", "the", "The", "then", "a", "new york", "covid", "'s", "'LL", "'", "n't", "1",
    "2024", "½", "٣", "!", "...", "$", "\u{2e4e}", "_", "é", "e\u{301}", "\u{301}", "İ", "ß",
    "ſ", "ﬁ", "Σ", "中", "文", "한", "😀", "\u{fffd}", "<s>", "</s>", "<mask>", "<ent>", "<", ">",
    "[MASK]", "<|endoftext|>", "<extra_id_0>",
];

/// Words, spaces and special tokens in every order, with any character now and then.
pub fn odd_texts(count: usize) -> Vec<String> {
    let mut rng = Rng::new(14);
    let mut piece = || match rng.range(0..PIECES.len() + 3) {
        known if known < PIECES.len() => PIECES[known].to_owned(),
        _ => char::from_u32(rng.range(0..0x3_2000u32)).unwrap_or('a').to_string(),
    };
    (0..count).map(|number| (0..number % 12).map(|_| piece()).collect()).collect()
}

fn numbered(tokens: impl IntoIterator<Item = String>) -> serde_json::Map<String, Value> {
    let mut vocabulary = serde_json::Map::new();
    for token in
        ["<s>", "</s>", "<mask>", "[UNK]", "[PAD]"].map(String::from).into_iter().chain(tokens)
    {
        let id = vocabulary.len();
        vocabulary.entry(token).or_insert(id.into());
    }
    vocabulary
}

fn added(id: usize, content: &str, flags: &[&str]) -> Value {
    let mut token = json!({"id": id, "content": content});
    for flag in ["special", "normalized", "lstrip", "rstrip", "single_word"] {
        token[flag] = flags.contains(&flag).into();
    }
    token
}

fn with_model(model: Value) -> Value {
    let specials = [
        added(0, "<s>", &["special"]),
        added(1, "</s>", &["special"]),
        added(4, "[PAD]", &["special"]),
    ];
    json!({"version": "1.0", "added_tokens": specials, "model": model})
}

pub fn bert() -> Value {
    let characters =
        PIECES.iter().flat_map(|piece| piece.chars()).filter(|&c| c != '\0').chain('a'..='z');
    let words = characters.map(String::from).chain(["the", "new", "hen"].map(String::from));
    let vocabulary = numbered(words.flat_map(|word| [format!("##{word}"), word]));
    let model = json!({"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                       "max_input_chars_per_word": 12, "vocab": vocabulary});
    let normalizer = json!({"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                            "strip_accents": null, "lowercase": true});
    changed(
        &with_model(model),
        json!({"normalizer": normalizer, "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1]}}),
    )
}

fn bytes(splits: bool) -> Value {
    json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": splits})
}

/// Many of its merges join what a right split keeps apart, so that a wrong one shows.
pub fn gpt2() -> Value {
    let alphabet = sorted(ByteLevel::alphabet().into_iter().map(String::from).collect());
    let mut pairs: Vec<_> = alphabet
        .iter()
        .flat_map(|left| alphabet.iter().map(move |right| [left.clone(), right.clone()]))
        .collect();
    Rng::new(3).shuffle(&mut pairs);
    pairs.retain({
        let mut rng = Rng::new(4);
        move |[left, right]| {
            rng.range(
                0..if "ĠĊčĉ'".contains(&**left) || "ĠĊ".contains(&**right) {
                    1
                } else {
                    12u32
                },
            ) == 0
        }
    });
    let vocabulary = numbered(
        alphabet
            .into_iter()
            .chain(pairs.iter().map(|pair| pair.concat()))
            .chain(["the".to_owned()]),
    );
    let model = json!({"type": "BPE", "vocab": vocabulary, "merges": pairs});
    changed(
        &with_model(model),
        json!({"pre_tokenizer": bytes(true), "post_processor": bytes(true)}),
    )
}

/// As SmolLM2's, its vocabulary has no token for some bytes: here 0, and the first of an emoji.
fn lacking_bytes() -> Value {
    let (mut tokenizer, is_kept) = (gpt2(), |token: &str| !token.contains(['Ā', 'ð']));
    let model = &mut tokenizer["model"];
    model["vocab"] =
        numbered(model["vocab"].as_object().unwrap().keys().filter(|own| is_kept(own)).cloned())
            .into();
    model["merges"].as_array_mut().unwrap().retain(|pair| is_kept(&pair.to_string()));
    changed(&tokenizer, json!({"post_processor": null}))
}

pub fn changed(tokenizer: &Value, changes: Value) -> Value {
    fn apply(old: &mut Value, new: &Value) {
        match new.as_object().filter(|new| old.is_object() && !new.contains_key("type")) {
            Some(new) => new.iter().for_each(|(key, value)| apply(&mut old[key], value)),
            None => *old = new.clone(),
        }
    }
    let mut tokenizer = tokenizer.clone();
    apply(&mut tokenizer, &changes);
    tokenizer
}

pub fn adding(tokenizer: &Value, content: &str, flags: &[&str]) -> Value {
    let vocabulary = tokenizer["model"]["vocab"].as_object().unwrap();
    let id = vocabulary.get(content).map_or(vocabulary.len(), |id| id.as_u64().unwrap() as usize);
    let mut tokenizer = tokenizer.clone();
    tokenizer["added_tokens"].as_array_mut().unwrap().push(added(id, content, flags));
    tokenizer
}

pub fn splitting(pattern: &str) -> Value {
    let split = json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false});
    json!({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, bytes(false)]}})
}

fn template() -> Value {
    let (special, text) = (
        |id, kind| json!({"SpecialToken": {"id": id, "type_id": kind}}),
        |id, kind| json!({"Sequence": {"id": id, "type_id": kind}}),
    );
    json!({"type": "TemplateProcessing", "single": [special("<s>", 0), text("A", 0)],
           "pair": [special("<s>", 0), text("A", 0), special("<s>", 1), text("B", 1)],
           "special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}}})
}

#[track_caller]
fn assert_as_complete(name: &str, tokenizer: Value, is_fast: bool) {
    let json = tokenizer.to_string();
    let (ours, theirs) = (
        HuggingFace::from_json(&json).unwrap(),
        json.parse::<tokenizers_complete::Tokenizer>().unwrap(),
    );
    assert_eq!(ours.is_fast(), is_fast, "{name}");
    for text in odd_texts(if is_fast { 1500 } else { 100 }) {
        let mut ids = Vec::new();
        ours.encode(&text, &mut ids).unwrap();
        assert_eq!(ids, theirs.encode_fast(&*text, false).unwrap().get_ids(), "{name}: {text:?}");
    }
    let encoder = Encoder::new(ours).token_type_ids(true);
    let cases = [
        (Text::new("a"), theirs.encode("a", true)),
        (Text::new("a").pair("the"), theirs.encode(("a", "the"), true)),
    ];
    for (text, expected) in cases.map(|(text, expected)| (text, expected.unwrap())) {
        for (name, expected) in
            [("input_ids", expected.get_ids()), ("token_type_ids", expected.get_type_ids())]
        {
            let rows = field(encoder.dataset([text].into_iter().collect()).unwrap(), name).unwrap();
            assert_eq!(
                rows[0],
                expected.iter().map(|&id| i64::from(id)).collect::<Vec<_>>(),
                "{name}"
            );
        }
    }
}

#[test]
fn shapes_like_berts_are_fast_and_equal() {
    let bert = bert();
    for changes in [
        json!({}),
        json!({"normalizer": {"lowercase": false}, "post_processor": template()}),
        json!({"normalizer": {"strip_accents": false, "handle_chinese_chars": false}, "post_processor": null}),
        json!({"normalizer": {"lowercase": false, "strip_accents": true, "clean_text": false}}),
    ] {
        assert_as_complete(&changes.to_string(), changed(&bert, changes), true);
    }
    assert_as_complete("a raw token", adding(&bert, "new york", &[]), true);
    assert_as_complete("a stripping token", adding(&bert, "<mask>", &["special", "lstrip"]), true);
}

#[test]
fn shapes_like_gpt2s_are_fast_and_equal() {
    let gpt2 = gpt2();
    let roberta = json!({"post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1],
                                            "trim_offsets": true, "add_prefix_space": false}});
    let llama = json!({"model": {"ignore_merges": true},
                       "post_processor": {"type": "Sequence", "processors": [bytes(true), template()]}});
    let digits = json!({"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": true}, bytes(true)]});
    let qwen = changed(&gpt2, splitting(&LLAMA_SPLIT.replace("{1,3}", "")));
    for (name, tokenizer) in [
        ("GPT-2", adding(&gpt2, "new york", &["normalized"])),
        (
            "RoBERTa",
            adding(&changed(&gpt2, roberta), "<mask>", &["special", "normalized", "lstrip"]),
        ),
        ("Llama 3", changed(&changed(&gpt2, splitting(LLAMA_SPLIT)), llama)),
        ("SmolLM2", changed(&lacking_bytes(), json!({"pre_tokenizer": digits}))),
        ("Qwen", changed(&qwen, json!({"normalizer": {"type": "NFC"}}))),
    ] {
        assert_as_complete(name, tokenizer, true);
    }
}

#[test]
fn every_other_shape_takes_the_complete_implementation() {
    let (bert, gpt2) = (bert(), gpt2());
    let metaspace =
        json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true});
    for (name, tokenizer) in [
        ("a normalised token", adding(&bert, "covid", &["normalized"])),
        ("a whole word", adding(&gpt2, "covid", &["single_word"])),
        (
            "Metaspace",
            changed(&bert, json!({"pre_tokenizer": metaspace, "post_processor": template()})),
        ),
        ("a prefix space", changed(&gpt2, json!({"pre_tokenizer": {"add_prefix_space": true}}))),
        ("a pattern of its own", changed(&gpt2, splitting(r"\p{L}+|\p{N}"))),
    ] {
        assert_as_complete(name, tokenizer, false);
    }
}

#[test]
fn offsets_from_the_lengths_of_tokens_are_those_of_the_complete_one() {
    let plain = changed(&gpt2(), json!({"post_processor": {"trim_offsets": false}}));
    for tokenizer in [
        gpt2(),
        lacking_bytes(),
        changed(&plain, json!({"normalizer": {"type": "NFC"}})),
        changed(&plain, splitting(LLAMA_SPLIT)),
        adding(&plain, "<mask>", &["special", "lstrip"]),
        adding(&adding(&plain, "new york", &[]), "é", &[]),
        plain,
    ] {
        let json = tokenizer.to_string();
        let (ours, theirs) = (
            HuggingFace::from_json(&json).unwrap(),
            json.parse::<tokenizers_complete::Tokenizer>().unwrap(),
        );
        for text in odd_texts(600) {
            let (mut ids, mut offsets, expected) =
                (vec![7], Vec::new(), theirs.encode_char_offsets(&*text, false).unwrap());
            ours.encode_with_offsets(&text, &mut ids, &mut offsets).unwrap();
            let offsets: Vec<_> =
                offsets.iter().map(|&[start, end]| (start as usize, end as usize)).collect();
            assert_eq!(
                (&ids[1..], &*offsets),
                (expected.get_ids(), expected.get_offsets()),
                "{text:?}"
            );
        }
    }
}
