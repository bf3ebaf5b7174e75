//! Without a maximum length, no text is cut, and a batch takes the memory that its texts need.

use batchwell::text::{Encoder, HuggingFace, Packing, Text, Texts};
use batchwell::{Buckets, ErrorKind, Padding, Rng};

use crate::support::*;

/// Mostly short, with a few that are far longer.
fn skewed(count: u64) -> Vec<String> {
    let length =
        |rng: &mut Rng| if rng.chance(0.02) { rng.range(129..9000) } else { rng.range(1..60) };
    (0..count)
        .map(|number| {
            char::from(b'a' + number as u8 % 26).to_string().repeat(length(&mut Rng::new(number)))
        })
        .collect()
}

#[test]
fn texts_of_any_length_come_whole_on_any_number_of_threads() {
    let texts = skewed(900);
    let dataset = characters().dataset(texts.iter().collect::<Texts>()).unwrap();
    for (threads, cache) in [(0, 0), (1, 1 << 20), (5, 0), (5, 1 << 30)] {
        let loader = builder(dataset.clone().cache(cache).unwrap())
            .threads(threads)
            .memory_limit(200 << 20)
            .build()
            .unwrap();
        (0..2).for_each(|epoch| assert!(spelled(loader.epoch(epoch)).unwrap() == texts));
        assert_eq!(loader.stats().truncated, 0);
    }
    let bucketed = builder(dataset).shuffle(true).buckets(Buckets::new()).build().unwrap();
    assert!(sorted(spelled(bucketed.epoch(0)).unwrap()) == sorted(texts));
}

#[test]
fn a_batch_that_outgrows_the_memory_limit_is_an_error() {
    let texts: Vec<_> =
        (0..32).map(|number| "x".repeat(if number == 20 { 400_000 } else { 3 })).collect();
    let loader = builder(characters().dataset(texts.iter().collect()).unwrap())
        .memory_limit(40 << 20)
        .build()
        .unwrap();
    assert_error(spelled(loader.epoch(0)), ErrorKind::Memory, &["sample 20"]);
}

#[test]
fn what_needs_a_length_asks_for_one() {
    let texts = || ["a"].into_iter().collect::<Texts>();
    assert_error(
        characters().pack(texts(), Packing::best_fit()),
        ErrorKind::Config,
        &["`max_length`"],
    );
    assert_error(
        characters().padding(Padding::Maximum).dataset(texts()),
        ErrorKind::Config,
        &["`max_length`"],
    );
}

#[test]
fn a_pair_has_types_of_token_only_for_a_tokenizer_that_parts_its_texts() {
    let has_types = |json: String| {
        let pairs = [Text::new("1").pair("2")].into_iter().collect();
        let loader =
            builder(Encoder::new(HuggingFace::from_json(&json).unwrap()).dataset(pairs).unwrap())
                .build()
                .unwrap();
        loader.fields().iter().any(|field| field.name() == "token_type_ids")
    };
    let mut bare: serde_json::Value = digits_json().parse().unwrap();
    bare["post_processor"].take();
    assert!(has_types(digits_json()) && !has_types(bare.to_string()));
}
