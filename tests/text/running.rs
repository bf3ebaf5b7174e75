//! A packed file of prose is one document, with its newlines.

use batchwell::text::{HuggingFace, Packing, TextFiles, Tokenizer};
use batchwell::{IntoSource, Rng};
use serde_json::json;

use crate::support::*;

fn prose(seed: u64, words: usize) -> String {
    let (mut rng, choices) = (Rng::new(seed), ["to ", "be", "é", ",\n", "\n\n", "  ", "東京"]);
    (0..words).map(|_| choices[rng.range(0..choices.len())]).collect()
}

#[test]
fn every_character_is_packed_and_a_file_is_one_document() {
    let (folder, texts) = (Folder::new(), [prose(1, 3000), "x".repeat(70_000), prose(2, 9)]);
    folder.write("0.txt", format!("\u{feff}{}", texts[0].replace('\n', "\r\n")));
    folder.write("1.txt", &texts[1]);
    folder.write("2.txt", texts[2].replace('\n', "\r"));
    let (files, encoder) = (TextFiles::lines(folder.root()).unwrap(), characters().max_length(500));
    let packing = Packing::concatenate().end_token('$'.into()).shuffle_seed(1);
    let dataset = encoder.pack(files.index().unwrap(), packing.clone()).unwrap();
    for source in
        [dataset.into_source(), encoder.pack_stream(files, packing).unwrap().into_source()]
    {
        let [ids, positions, labels] = ["input_ids", "position_ids", "labels"]
            .map(|name| field(source.clone(), name).unwrap());
        assert!(spell(&ids.concat()).replace('\0', "") == texts.join("$") + "$");
        for ((ids, positions), labels) in ids.iter().zip(positions).zip(labels) {
            for at in (0..500).filter(|&at| ids[at] != 0) {
                let is_first = at == 0 || ids[at - 1] == '$' as i64;
                let wanted = if is_first { (0, -100) } else { (positions[at - 1] + 1, ids[at]) };
                assert_eq!((positions[at], labels[at]), wanted);
            }
        }
    }
}

#[test]
fn passages_give_the_ids_of_the_whole_text_though_the_tokenizer_puts_a_space_first() {
    let vocabulary =
        json!({"▁": 1, "t": 2, "o": 3, "b": 4, "e": 5, "\n": 6, "▁t": 7, "be": 8, "a": 9, "?": 10});
    let tokenizer = json!({"version": "1.0",
        "normalizer": {"type": "Sequence", "normalizers": [
            {"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": ["▁ t", "b e"], "unk_token": "?"}});
    let (folder, text, mut wanted) = (Folder::new(), prose(3, 2000), Vec::new());
    let tokenizer = HuggingFace::from_json(&tokenizer.to_string()).unwrap();
    tokenizer.encode(&text, &mut wanted).unwrap();
    let lines = TextFiles::lines(folder.write("a.txt.gz", gzip(text))).unwrap().index().unwrap();
    let encoder = batchwell::text::Encoder::new(tokenizer).pad_id(0).max_length(wanted.len());
    let rows = field(encoder.pack(lines, Packing::concatenate()).unwrap(), "input_ids").unwrap();
    assert!(rows.concat().into_iter().eq(wanted.into_iter().map(i64::from)));
}

#[test]
fn lines_are_documents_only_if_a_token_ends_them_and_none_is_blank() {
    let (folder, end) = (Folder::new(), Packing::concatenate().end_token('$'.into()));
    for (text, packing, wanted) in [
        ("a\nb\n", end.clone(), "a$b$"),
        ("a\n\nb", end, "a\n\nb$"),
        ("a\nb\n", Packing::best_fit(), "a\nb\n"),
    ] {
        let lines = TextFiles::lines(folder.write("a.txt", text)).unwrap().index().unwrap();
        let packed = characters().max_length(wanted.len()).pack(lines, packing).unwrap();
        assert_eq!(spell(&field(packed, "input_ids").unwrap().concat()), wanted);
    }
}
