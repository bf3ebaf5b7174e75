//! From texts to fields.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use batchwell::ErrorKind::{Config, Data};
use batchwell::text::{Encoder, HuggingFace, Text, Texts, Truncation};
use batchwell::{Buckets, Padding, Result};

use crate::support::*;

fn encode<'a>(encoder: Encoder, text: impl Into<Text<'a>>, name: &str) -> Result<Vec<i64>> {
    Ok(field(encoder.dataset([text].into_iter().collect())?, name)?.concat())
}

#[test]
fn a_batch_is_padded_to_its_longest_and_shows_nothing_earlier() {
    let texts: Texts = ["1 2 3 4 5", "6 7 8 9", "1 x", ""].into_iter().collect();
    for (padding, width) in
        [(Padding::Longest, 4), (Padding::Multiple(3), 6), (Padding::Maximum, 8)]
    {
        let dataset = digits().max_length(8).padding(padding).dataset(texts.clone()).unwrap();
        let loader = builder(dataset).batch_size(2).threads(0).prefetch(0).build().unwrap();
        let batch = loader.epoch(0).map(Result::unwrap).nth(1).unwrap();
        let flat = |name| batch.field(name).unwrap().slice::<i64>().unwrap().to_vec();
        let padded = |rows: [&[i64]; 2], pad| {
            rows.map(|row| [row, &vec![pad; width - row.len()]].concat()).concat()
        };
        assert_eq!(flat("input_ids"), padded([&[CLS, 1, 13, SEP], &[CLS, SEP]], PAD));
        assert_eq!(flat("attention_mask"), padded([&[1; 4], &[1; 2]], 0));
    }
}

#[test]
fn a_pair_has_type_ids_offsets_and_a_special_mask() {
    let pair = Text::new("é  2").pair(" 3").label(-5);
    let get = |name| encode(digits().offsets(true).special_tokens_mask(true), pair, name).unwrap();
    assert_eq!(get("input_ids"), [CLS, 14, 2, SEP, 3, SEP]);
    assert_eq!(get("token_type_ids"), [0, 0, 0, 0, 1, 1]);
    assert_eq!(get("special_tokens_mask"), [1, 0, 0, 1, 0, 1]);
    assert_eq!(get("offset_mapping"), [0, 0, 0, 1, 3, 4, 0, 0, 1, 2, 0, 0]);
    assert_eq!(get("label"), [-5]);
    assert_eq!(encode(digits().special_tokens(false), pair, "input_ids").unwrap(), [14, 2, 3]);
    let cut = digits().offsets(true).max_length(3).truncate_left(true);
    assert_eq!(encode(cut, "1 2 3", "offset_mapping").unwrap(), [0, 0, 4, 5, 0, 0]);
}

#[test]
fn truncation_cuts_the_chosen_text_on_the_chosen_side() {
    let cut = |max, how, left| {
        let encoder = characters().max_length(max).truncation(how).truncate_left(left);
        encode(encoder, Text::new("abcde").pair("XYZ"), "input_ids").map(|ids| spell(&ids))
    };
    assert_eq!(cut(5, Truncation::LongestFirst, false).unwrap(), "abcXY");
    assert_eq!(cut(5, Truncation::LongestFirst, true).unwrap(), "cdeYZ");
    assert_eq!(cut(5, Truncation::OnlyFirst, false).unwrap(), "abXYZ");
    assert_eq!(cut(6, Truncation::OnlySecond, true).unwrap(), "abcdeZ");
    assert_eq!(cut(8, Truncation::Refuse, false).unwrap(), "abcdeXYZ");
    assert_error(cut(5, Truncation::OnlySecond, false), Data, &["8 tokens", "maximum of 5"]);
    assert_error(cut(7, Truncation::Refuse, false), Data, &["8 tokens", "maximum of 7"]);
}

#[test]
fn settings_that_cannot_work_are_explained() {
    assert_error(
        encode(Encoder::new(Characters), "a", "input_ids"),
        Config,
        &["no pad token", "pad_id"],
    );
    assert_error(encode(digits().max_length(2), "1", "input_ids"), Config, &["no room"]);
    struct WithoutOffsets;
    impl batchwell::text::Tokenizer for WithoutOffsets {
        fn encode(&self, _: &str, _: &mut Vec<u32>) -> Result<(), batchwell::BoxError> {
            Ok(())
        }
    }
    let encoder = Encoder::new(WithoutOffsets).pad_id(0).offsets(true);
    assert_error(encode(encoder, "a", "input_ids"), Config, &["offsets"]);
    assert_error(
        HuggingFace::from_json(&digits_json()).unwrap().token_id("<eos>"),
        Config,
        &["<eos>"],
    );
    assert_error(HuggingFace::from_file(Folder::new().write("t.json", "{}")), Data, &["t.json"]);
    let settings = HuggingFace::from_json(r#"{"model_max_length": 512}"#);
    assert_error(settings, Data, &["not tokenizer_config.json"]);
}

fn numbers(made: &Arc<AtomicUsize>) -> Texts {
    let made = Arc::clone(made);
    Texts::labeled_from_fn(500, move |index, text, _| {
        made.fetch_add(1, SeqCst);
        (0..index * 7 % 23).try_for_each(|_| write!(text, "{index}"))?;
        Ok(-(index as i64) << 33)
    })
}

#[test]
fn the_cache_changes_nothing_but_the_work() {
    let epochs = |budget: Option<u64>| {
        let made = Arc::default();
        let dataset = characters().max_length(40).dataset(numbers(&made)).unwrap();
        let dataset =
            budget.into_iter().fold(dataset, |dataset, bytes| dataset.cache(bytes).unwrap());
        let loader = builder(dataset).shuffle(true).build().unwrap();
        let fields =
            ["input_ids", "input_ids", "label"].map(|name| rows(loader.epoch(1), name).unwrap());
        (fields, made.load(SeqCst))
    };
    let (plain, made) = epochs(None);
    assert_eq!(made, 1500);
    for (budget, made) in [(0, 1500..1501), (20_000, 501..1500), (u64::MAX, 500..501)] {
        let cached = epochs(Some(budget));
        assert!(cached.0 == plain && made.contains(&cached.1), "{budget}: made {}", cached.1);
    }
}

#[test]
fn buckets_hold_every_text_once() {
    let dataset = characters().dataset(numbers(&Arc::default())).unwrap();
    let loader = builder(dataset.clone()).shuffle(true).buckets(Buckets::new()).build().unwrap();
    let bucketed = rows(loader.epoch(0), "input_ids").unwrap();
    assert_eq!(sorted(bucketed), sorted(field(dataset, "input_ids").unwrap()));
}
