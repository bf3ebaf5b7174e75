//! Several texts and chats from one record.

use batchwell::fields::{Chat, Text, Value};
use batchwell::{Buckets, DiskStore, ErrorKind, OnError, Preparation};
use serde_json::json;

use super::*;

/// With a model in `model/`. Its template writes a role, which is the token 1, before each message.
fn with_model() -> Folder {
    let folder = folder();
    folder.write(
        "model/tokenizer.json",
        std::fs::read(folder.root().join(".tokenizer.json")).unwrap(),
    );
    let template = "{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}{% if add_generation_prompt %}assistant {% endif %}";
    folder.write("model/chat_template.jinja", template);
    folder.write(
        "pairs.jsonl",
        lines(json!([
            {"prompt": "red", "chosen": "green", "rejected": "blue blue blue"},
            {"prompt": "red red", "chosen": "green green", "rejected": "blue"},
        ])),
    );
    folder
}

#[test]
fn a_text_is_padded_on_the_side_to_the_width_and_with_the_number_that_are_asked_for() {
    let folder = with_model();
    let text = || Text::new("rejected", folder.root().join("model"));
    let options = fields()
        .field("input_ids", text().pad_left(true))
        .field("fixed", text().pad_to(4).max_length(2).mask(false))
        .field("labels", text().pad_id(-100).mask(false).pad_multiple(2));
    let rows = rows(&folder, "pairs.jsonl", &options);
    assert_eq!(
        json!(rows[1]),
        json!({"input_ids": [0, 0, 4], "attention_mask": [0, 0, 1], "fixed": [4, 0, 0, 0], "labels": [4, -100, -100, -100]})
    );
    assert_eq!(rows[0]["fixed"], json!([4, 4, 0, 0]));
    let narrow = builder(&folder, "pairs.jsonl", &fields().field("ids", text().pad_to(2)));
    assert_eq!(column(&epoch_of(narrow.on_error(OnError::Skip)), "ids"), json!([[4, 0]]));
}

#[test]
fn only_what_follows_the_prompt_is_learnt() {
    let folder = with_model();
    let chat = |key| Chat::new(key, folder.root().join("model/tokenizer.json")).prompt("prompt");
    let options =
        fields().field("chosen_input_ids", chat("chosen")).field("other", chat("rejected"));
    let expected = json!({
        "chosen_input_ids": [1, 2, 1, 3, 0, 0], "chosen_attention_mask": [1, 1, 1, 1, 0, 0], "chosen_labels": [-100, -100, -100, 3, -100, -100],
        "other": [1, 2, 1, 4, 4, 4], "other_attention_mask": [1, 1, 1, 1, 1, 1], "other_labels": [-100, -100, -100, 4, 4, 4],
    });
    assert_eq!(json!(rows(&folder, "pairs.jsonl", &options)[0]), expected);

    let turn = |role, content| json!({"role": role, "content": content});
    folder.write(
        "whole.jsonl",
        lines(
            json!([{"prompt": "red", "chosen": [turn("user", "red"), turn("assistant", "green")]}]),
        ),
    );
    assert_eq!(
        rows(&folder, "whole.jsonl", &fields().field("ids", chat("chosen")))[0]["ids"],
        json!([1, 2, 1, 3])
    );
}

#[test]
fn a_prompt_to_sample_from_ends_where_the_assistant_begins() {
    let folder = with_model();
    let prompt =
        Chat::new("prompt", folder.root().join("model")).add_generation_prompt(true).pad_left(true);
    let rows = rows(&folder, "pairs.jsonl", &fields().field("input_ids", prompt));
    assert_eq!(json!(rows[0]), json!({"input_ids": [0, 1, 2, 1], "attention_mask": [0, 1, 1, 1]}));
}

#[test]
fn each_text_has_its_own_tokens_in_either_cache() {
    let folder = with_model();
    let text = |key| Text::new(key, folder.root().join("model"));
    let mut options = fields().field("good", text("chosen")).field("bad", text("rejected"));
    let expected = rows(&folder, "pairs.jsonl", &options);
    options.cache = Some(8 << 20);
    let store = DiskStore::open(folder.root().join("store"), 1 << 24).unwrap();
    for preparation in [
        Preparation::new(),
        Preparation::new().disk_store(&store),
        Preparation::new().disk_store(&store),
    ] {
        let opened = preparation.run(|| try_open(&folder, "pairs.jsonl", &options)).unwrap();
        for epoch in Loader::builder(opened).build().unwrap().epochs(0..2) {
            assert_eq!(
                epoch.flat_map(|batch| rows_in(&batch.unwrap())).collect::<Vec<_>>(),
                expected
            );
        }
    }
}

#[test]
fn a_token_budget_holds_for_the_longest_text_and_ignores_strings() {
    let folder = with_model();
    let record = |n: usize| json!({"id": "x".repeat(300), "a": "red ".repeat(1 + n % 3), "b": "blue ".repeat(1 + n * 7 % 20)});
    folder.write("uneven.jsonl", lines((0..100).map(record).collect()));
    let text = |key| Text::new(key, folder.root().join("model"));
    let options =
        fields().field("id", Value::new("id")).field("a", text("a")).field("b", text("b"));
    let loader = builder(&folder, "uneven.jsonl", &options)
        .buckets(Buckets::new().token_budget(40))
        .build()
        .unwrap();
    let shapes: Vec<_> =
        loader.epoch(0).map(|batch| batch.unwrap().field("b").unwrap().shape()).collect();
    assert!(
        shapes.iter().all(|shape| shape[0] * shape[1] <= 40)
            && shapes.iter().any(|shape| shape[0] > 5),
        "{shapes:?}"
    );
}

#[test]
fn sources_whose_later_tokenizers_differ_are_not_joined() {
    let folder = with_model();
    let json = std::fs::read_to_string(folder.root().join(".tokenizer.json")).unwrap();
    folder.write("other/tokenizer.json", json.replace("blue", "teal"));
    let source = |second: &str| {
        let text = |model| Text::new("chosen", folder.root().join(model));
        try_open(
            &folder,
            "pairs.jsonl",
            &fields().field("a", text("model")).field("b", text(second)),
        )
        .unwrap()
        .source()
        .into_dataset()
        .unwrap()
    };
    assert!(batchwell::concat([source("model"), source("model")]).is_ok());
    assert_error(
        batchwell::concat([source("model"), source("other")]),
        ErrorKind::Config,
        &["\"b\"", "tokenizer"],
    );
}
