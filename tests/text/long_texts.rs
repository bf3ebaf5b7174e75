//! A long text is tokenised in pieces, and gives the ids of the whole.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use batchwell::text::{Encoder, HuggingFace, Packing, Text, Texts, Tokenizer};
use batchwell::{BoxError, ErrorKind};
use serde_json::{Value, json};
use tokenizers_complete::{TruncationDirection, TruncationParams};

use crate::shapes::{LLAMA_SPLIT, adding, bert, changed, gpt2, odd_texts, splitting};
use crate::support::*;

fn widened(ids: &[u32]) -> Vec<i64> {
    ids.iter().map(|&id| id.into()).collect()
}

/// Whole, with offsets, and cut at either end, alone and in a pair.
#[track_caller]
fn assert_as_whole(name: &str, json: &str, text: &str) {
    let mut theirs: tokenizers_complete::Tokenizer = json.parse().unwrap();
    theirs.with_padding(None).with_truncation(None).unwrap();
    let encoder = Encoder::new(HuggingFace::from_json(json).unwrap()).pad_id(0);
    let ours = |encoder: Encoder, text: Text<'_>, name| {
        field(encoder.dataset([text].into_iter().collect()).unwrap(), name).unwrap().remove(0)
    };
    let whole = theirs.encode_char_offsets(text, true).unwrap();
    let uncut = encoder.clone().max_length(whole.len());
    assert!(
        ours(uncut.clone(), Text::new(text), "input_ids") == widened(whole.get_ids()),
        "{name}"
    );
    let offsets = whole.get_offsets().iter().flat_map(|&(start, end)| [start as i64, end as i64]);
    let own_offsets = ours(uncut.offsets(true), Text::new(text), "offset_mapping");
    assert!(own_offsets.into_iter().eq(offsets), "{name}: offsets");

    let shorter = &text[..text.floor_char_boundary(text.len() * 2 / 3)];
    for (max_length, cuts_left) in [(33, false), (33, true), (1500, false), (1500, true)] {
        let direction =
            if cuts_left { TruncationDirection::Left } else { TruncationDirection::Right };
        let truncation = TruncationParams { max_length, direction, ..Default::default() };
        theirs.with_truncation(Some(truncation)).unwrap();
        let cut = encoder.clone().max_length(max_length).truncate_left(cuts_left);
        let expected = widened(theirs.encode_fast(text, true).unwrap().get_ids());
        let place = format!("{name}, {max_length}, {direction:?}");
        assert!(ours(cut.clone(), Text::new(text), "input_ids") == expected, "{place}");
        // With an odd room, the longer of the two gets the last place.
        for pair in [(text, shorter), (shorter, text)].into_iter().filter(|_| max_length < 99) {
            let parts = [pair.0, pair.1].map(|part| {
                let whole = json.parse::<tokenizers_complete::Tokenizer>().unwrap();
                whole.encode_fast(part, false).unwrap()
            });
            let [mut first, mut second] = parts;
            // It would list every pairing of what is cut off, unless both are made short first.
            let room = if first.len() > second.len() { [41, 40] } else { [40, 41] };
            for (part, room) in [&mut first, &mut second].into_iter().zip(room) {
                part.truncate(room, 0, direction);
                part.take_overflowing();
            }
            let expected = theirs.post_process(first, Some(second), true).unwrap();
            let ids = ours(cut.clone(), Text::new(pair.0).pair(pair.1), "input_ids");
            assert_eq!(ids, widened(expected.get_ids()), "{place}, a pair");
        }
    }
}

fn unigram(splits: bool) -> Value {
    let words = ["<unk>", "▁", "▁the", "the", "n", "▁a", "a▁", "e▁t", "t", "h", "e", "a", "1", "!"];
    let scored: Vec<_> =
        words.iter().zip(1..).map(|(word, n)| json!([word, -0.1 * n as f64])).collect();
    json!({"version": "1.0", "model": {"type": "Unigram", "unk_id": 0, "vocab": scored},
           "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": splits}})
}

#[test]
fn every_shape_of_tokenizer_gives_the_ids_of_the_whole() {
    let (gpt2, text) = (gpt2(), odd_texts(1200).concat());
    let stripping =
        json!({"normalizer": {"type": "Strip", "strip_left": true, "strip_right": true}});
    for (name, tokenizer) in [
        ("BERT", adding(&bert(), "new york", &[])),
        ("GPT-2", adding(&gpt2, "<mask>", &["special", "lstrip", "rstrip"])),
        ("Llama 3", changed(&gpt2, splitting(LLAMA_SPLIT))),
        ("a prefix space", changed(&gpt2, json!({"pre_tokenizer": {"add_prefix_space": true}}))),
        ("no words", changed(&gpt2, json!({"pre_tokenizer": {"use_regex": false}}))),
        ("stripped ends", changed(&gpt2, stripping)),
        ("a pattern over many words", changed(&gpt2, splitting(r"½[^٣]*٣"))),
        ("T5", unigram(true)),
        ("Unigram without words", unigram(false)),
    ] {
        assert_as_whole(name, &tokenizer.to_string(), &text);
    }
}

#[test]
#[ignore = "needs BATCHWELL_DATA, BATCHWELL_PYTHON with tokenizers, and a download"]
fn real_tokenizers_give_the_ids_of_the_whole() {
    let plays = std::fs::read_to_string(real_data("text/tinyshakespeare.txt")).unwrap();
    let (folder, text) = (Folder::new(), plays[..30_000].to_owned() + &odd_texts(1200).concat());
    let (none, saved) = (folder.write("texts.json", "[]"), folder.root().join("t.json"));
    for model in [
        "google-bert/bert-base-uncased",
        "FacebookAI/roberta-base",
        "google-t5/t5-small",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ] {
        reference("odd_text_ids.py", [model, none.to_str().unwrap(), saved.to_str().unwrap()]);
        assert_as_whole(model, &std::fs::read_to_string(&saved).unwrap(), &text);
    }
}

/// One token for each character. It counts the bytes that it is given.
struct Watched {
    bytes: Arc<AtomicUsize>,
    may_cut: bool,
}

impl Tokenizer for Watched {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        self.bytes.fetch_add(text.len(), Relaxed);
        Characters.encode(text, ids)
    }

    fn working_bytes(&self, text_bytes: usize) -> u64 {
        500 * text_bytes as u64
    }

    fn may_cut_between(&self, _: char, after: char) -> bool {
        self.may_cut && after == ' '
    }
}

fn book() -> Texts {
    ["to be or not ".repeat(40_000)].iter().collect()
}

#[test]
fn a_text_that_is_cut_costs_only_what_is_kept() {
    for (cuts_left, expected) in [(false, "to be"), (true, " not ")] {
        let bytes = Arc::new(AtomicUsize::new(0));
        let encoder = Encoder::new(Watched { bytes: bytes.clone(), may_cut: true }).pad_id(0);
        let dataset = encoder.max_length(5).truncate_left(cuts_left).dataset(book()).unwrap();
        assert_eq!(spell(&field(dataset, "input_ids").unwrap()[0]), expected);
        assert!(bytes.load(Relaxed) < 20_000, "{bytes:?}");
    }
}

#[test]
fn a_book_packs_in_little_memory_unless_its_tokenizer_needs_all_of_it_at_once() {
    let rows = |may_cut| {
        let encoder = Encoder::new(Watched { bytes: Arc::default(), may_cut }).pad_id(0);
        let pack = || encoder.max_length(1000).pack(book(), Packing::concatenate());
        let packed = batchwell::Preparation::new().memory_limit(40_000_000).run(pack)?;
        rows(builder(packed).memory_limit(40_000_000).build()?.epoch(0), "input_ids")
    };
    assert!(spell(&rows(true).unwrap().concat()) == "to be or not ".repeat(40_000));
    assert_error(rows(false), ErrorKind::Memory, &["`memory_limit`"]);
}

#[test]
fn the_vocabulary_counts_toward_the_limit() {
    let words: serde_json::Map<_, _> =
        (0..60_000).map(|id| (format!("w{id}"), id.into())).collect();
    let large = json!({"version": "1.0", "model": {"type": "WordLevel", "vocab": words, "unk_token": "w0"}});
    let built = |json: &str| {
        let encoder = Encoder::new(HuggingFace::from_json(json).unwrap()).pad_id(0);
        builder(encoder.dataset(["1"].into_iter().collect()).unwrap())
            .memory_limit(15_000_000)
            .build()
    };
    assert!(built(&digits_json()).is_ok());
    assert_error(built(&large.to_string()), ErrorKind::Memory, &["vocabulary"]);
}
