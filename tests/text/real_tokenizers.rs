//! BERT's and GPT-2's tokenizers on real text.

use batchwell::text::{Encoder, HuggingFace, Packing, TextFiles, TextKeys, Texts, Truncation};
use batchwell::{Buckets, DynLayout, ErrorKind, Loader};
use serde_json::Value;

use crate::support::*;

fn problems(keys: TextKeys) -> Texts {
    TextFiles::jsonl(real_data("text/gsm8k-test.jsonl"), keys).unwrap().index().unwrap()
}

fn python(model: &str) -> (HuggingFace, Value) {
    let theirs = reference("text_ids.py", [model.into(), real_data("text")]).remove(0);
    (HuggingFace::from_file(theirs["tokenizer"].as_str().unwrap()).unwrap(), theirs)
}

fn assert_equals_python(encoder: &Encoder, theirs: &Value) {
    let plays = TextFiles::lines(real_data("text/tinyshakespeare.txt")).unwrap().index().unwrap();
    let (questions, pairs) = (TextKeys::new("question"), TextKeys::new("question").pair("answer"));
    let cut_at = |max| encoder.clone().token_type_ids(true).max_length(max);
    for (case, encoder, texts) in [
        ("plays", cut_at(16), plays),
        ("questions", cut_at(128), problems(questions.clone())),
        ("questions", cut_at(128).offsets(true), problems(questions)),
        ("pairs", cut_at(128), problems(pairs.clone())),
        ("pairs_cut_left", cut_at(97).truncate_left(true), problems(pairs.clone())),
        ("pairs_cut_second", cut_at(256).truncation(Truncation::OnlySecond), problems(pairs)),
    ] {
        let loader = builder(encoder.dataset(texts).unwrap()).build().unwrap();
        let mut first = 0;
        for batch in loader.epoch(0).map(Result::unwrap) {
            for name in ["input_ids", "attention_mask", "token_type_ids"] {
                for (row, ours) in (first..).zip(rows_of(&batch, name)) {
                    assert_eq!(
                        Value::from(ours),
                        theirs[case][name][row],
                        "{case}, {name}, row {row}"
                    );
                }
            }
            first += batch.len();
        }
        assert_eq!(first, theirs[case]["input_ids"].as_array().unwrap().len());
    }
}

fn padding_share(loader: Loader<DynLayout>) -> f64 {
    let (mut tokens, mut places) = (0, 0);
    for batch in loader.epoch(0).map(Result::unwrap) {
        let mask = batch.field("attention_mask").unwrap().slice::<i64>().unwrap();
        (tokens, places) = (tokens + mask.iter().sum::<i64>(), places + mask.len());
    }
    1.0 - tokens as f64 / places as f64
}

fn assert_little_padding(name: &str, encoder: Encoder) {
    let (encoder, questions) = (encoder.max_length(512), problems(TextKeys::new("question")));
    let shuffled = || builder(encoder.dataset(questions.clone()).unwrap()).shuffle(true);
    let plain = padding_share(shuffled().build().unwrap());
    let bucketed = padding_share(shuffled().buckets(Buckets::new().window(1024)).build().unwrap());
    let packed = encoder.pack(questions.clone(), Packing::best_fit()).unwrap();
    let packed = padding_share(builder(packed).build().unwrap());
    println!("padding with {name}: plain {plain:.4}, buckets {bucketed:.4}, best fit {packed:.4}");
    assert!(bucketed < 0.10 && packed < 0.03);
}

#[test]
#[ignore = "needs BATCHWELL_DATA, BATCHWELL_PYTHON with tokenizers, and a download"]
fn bert_equals_python_and_pads_little() {
    let (tokenizer, theirs) = python("google-bert/bert-base-uncased");
    let encoder = Encoder::new(tokenizer);
    assert_equals_python(&encoder, &theirs);
    assert_little_padding("BERT", encoder);
}

#[test]
#[ignore = "needs BATCHWELL_DATA, BATCHWELL_PYTHON with tokenizers, and a download"]
fn gpt2_equals_python_and_pads_little() {
    let (tokenizer, theirs) = python("openai-community/gpt2");
    assert_eq!(tokenizer.token_id("<|endoftext|>").unwrap(), 50_256);
    let encoder = Encoder::new(tokenizer);
    assert_error(encoder.dataset(["a"].into_iter().collect()), ErrorKind::Config, &["pad_id"]);
    let encoder = encoder.pad_id(50_256);
    assert_equals_python(&encoder, &theirs);
    assert_little_padding("GPT-2", encoder);
}

/// Each character in the middle of a word, after a space, and before a digit.
fn every_character() -> Vec<String> {
    let all: Vec<_> = ('\0'..='\u{32000}').chain('\u{e0000}'..='\u{e0200}').collect();
    all.chunks(16).map(|some| some.iter().map(|c| format!("a{c}b {c}1 ")).collect()).collect()
}

#[test]
#[ignore = "needs BATCHWELL_PYTHON with tokenizers, and a download"]
fn many_tokenizers_equal_python_on_odd_texts() {
    let (folder, added) = (Folder::new(), ["covid", "new york", "<ent>"]);
    let mut wrong = Vec::new();
    for (model, added, is_fast) in [
        ("google-bert/bert-base-uncased", &[][..], true),
        ("google-bert/bert-base-multilingual-cased", &[], true),
        ("openai-community/gpt2", &added, true),
        ("FacebookAI/roberta-base", &[], true),
        ("google-bert/bert-base-uncased", &added, false),
        ("google-t5/t5-small", &added, false),
        ("FacebookAI/xlm-roberta-base", &[], false),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", &[], true),
    ] {
        let mut texts = crate::shapes::odd_texts(2000);
        texts.extend(if is_fast { every_character() } else { Vec::new() });
        let (listed, saved) = (
            folder.write("texts.json", Value::from(texts.clone()).to_string()),
            folder.root().join("t.json"),
        );
        let arguments = [model, listed.to_str().unwrap(), saved.to_str().unwrap()];
        let theirs = reference("odd_text_ids.py", arguments.iter().chain(added)).remove(0);
        let tokenizer = HuggingFace::from_file(saved).unwrap();
        assert_eq!(tokenizer.is_fast(), is_fast, "{model}");
        let dataset = Encoder::new(tokenizer)
            .pad_id(0)
            .max_length(1024)
            .dataset(texts.iter().collect())
            .unwrap();
        let ours = field(dataset, "input_ids").unwrap().into_iter().map(Value::from);
        let differing = ours.enumerate().filter(|(row, ours)| *ours != theirs[row]);
        wrong.extend(differing.map(|(row, _)| format!("{model}: {:?}", texts[row])));
    }
    assert!(wrong.is_empty(), "{} differ, such as {}", wrong.len(), wrong[0]);
}
