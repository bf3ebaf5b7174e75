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
