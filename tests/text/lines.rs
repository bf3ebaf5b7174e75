//! Files of lines and of JSON, indexed and streamed.

use batchwell::ErrorKind::Data;
use batchwell::text::{TextFiles, TextKeys};
use batchwell::{Dataset, DynLayout, IntoSource, OnError, Source};

use batchwell::{ErrorKind, Preparation};

use crate::support::*;

fn both_ways(files: &TextFiles) -> [Source<DynLayout>; 2] {
    let indexed = characters().dataset(files.index().unwrap()).unwrap();
    [indexed.into_source(), characters().stream(files.clone()).unwrap().into_source()]
}

#[track_caller]
fn assert_texts(files: &TextFiles, expected: &[&str]) {
    for source in both_ways(files) {
        assert_eq!(spelled(builder(source).build().unwrap().epoch(0)).unwrap(), expected);
    }
}

fn ways_of_saving(clean: &str) -> Vec<Vec<u8>> {
    let (first, rest) = clean.split_at(clean.find('\n').unwrap() + 1);
    let texts = [
        clean.to_owned(),
        format!("\u{feff}{clean}"),
        format!("\u{feff}\n{first}\u{feff}\r\n\u{feff}{rest}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n\n \t\r\n\u{a0}\n"),
        clean.trim_end().to_owned(),
    ];
    let encoded = [
        gzip(clean),
        zstd(clean),
        [gzip(first), gzip(rest)].concat(),
        utf16(clean, u16::to_le_bytes),
        utf16(clean, u16::to_be_bytes),
    ];
    texts.map(String::into_bytes).into_iter().chain(encoded).collect()
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let (folder, texts) = (Folder::new(), ["café", " one\u{2029}line\u{2028}\u{85}still ", "last"]);
    for bytes in ways_of_saving(&texts.map(|text| format!("{text}\n")).concat()) {
        assert_texts(&TextFiles::lines(folder.write("a.txt", bytes)).unwrap(), &texts);
    }
    for bytes in ways_of_saving(&texts.map(|text| format!("{{\"t\": \"{text}\"}}\n")).concat()) {
        assert_texts(
            &TextFiles::jsonl(folder.write("a.jsonl", bytes), TextKeys::new("t")).unwrap(),
            &texts,
        );
    }
}

#[test]
fn a_bad_line_is_named_and_obeys_the_policy() {
    let long = format!("{{\"t\": \"{}\"}}", "x".repeat(100));
    for (line, cause) in [
        (&b"{\"t\": \"caf\xE9\"}"[..], "UTF-8"),
        (b"{\"t\": \"cut", "broken JSON"),
        (b"[", "one whole object"),
        (b"{\"text\": \"b\"}", "no key \"t\"; the keys are"),
        (b"{\"t\": null}", "not a string"),
        (long.as_bytes(), "longer than the limit"),
    ] {
        let (folder, plain) =
            (Folder::new(), [b"{\"t\": \"a\"}\r\n\n", line, b"\n{\"t\": \"c\"}"].concat());
        for bytes in [gzip(&plain), plain] {
            let files =
                TextFiles::jsonl(folder.write("a.jsonl", bytes), TextKeys::new("t")).unwrap();
            for source in both_ways(&files.max_line_bytes(50)) {
                let read =
                    |policy| spelled(builder(source.clone()).on_error(policy).build()?.epoch(0));
                assert_error(read(OnError::Fail), Data, &["a.jsonl", "line 3", cause]);
                assert_eq!(read(OnError::Skip).unwrap(), ["a", "c"]);
            }
        }
    }
}

#[test]
fn a_cut_off_archive_is_an_error() {
    let (folder, text) =
        (Folder::new(), (0..500).map(|n| format!("line {n}\n")).collect::<String>());
    for bytes in [gzip(&text), zstd(&text)] {
        let files = TextFiles::lines(folder.write("a.txt.z", &bytes[..bytes.len() - 20])).unwrap();
        assert_error(files.index(), Data, &["a.txt.z", "cut off"]);
    }
}

#[test]
fn keys_reach_inside_and_labels_may_be_names() {
    let line = |text, label| {
        format!("{{\"turns\": [{{\"say\": \"{text}\"}}], \"a.b\": \"!\", \"y\": {label}}}\n")
    };
    let (folder, keys) = (Folder::new(), TextKeys::new("turns.0.say").pair("a.b").label("y"));
    let named = folder.write("a.jsonl", line("\\u00e9\\n", "\"spam\"") + &line("b", "\"ham\""));
    let numbered = folder.write("b.jsonl", line("\\u00e9\\n", "1.0") + &line("b", "false"));
    for (path, classes) in [(&named, &["ham", "spam"][..]), (&numbered, &[])] {
        let files = TextFiles::jsonl(path, keys.clone()).unwrap();
        assert_eq!(files.classes(), classes);
        assert_texts(&files, &["é\n!", "b!"]);
        both_ways(&files)
            .into_iter()
            .for_each(|source| assert_eq!(field(source, "label").unwrap(), [[1], [0]]));
    }
    let [source, _] = both_ways(&TextFiles::jsonl(named, keys.classes(["spam"])).unwrap());
    assert_error(field(source, "label"), Data, &["line 2", "\"ham\" is unknown"]);
}

#[test]
fn pythons_nan_under_another_key_does_no_harm() {
    let folder = Folder::new();
    let path = folder.write("a.jsonl", r#"{"a": NaN, "t": "\"NaN\\", "b": [-Infinity, Infinity]}"#);
    assert_texts(&TextFiles::jsonl(path, TextKeys::new("t")).unwrap(), &[r#""NaN\"#]);
}

#[test]
fn joined_files_keep_all_their_classes() {
    let (folder, line) = (Folder::new(), |y| format!("\u{feff}{{\"t\": \"x\", \"y\": \"{y}\"}}\n"));
    let path = folder.write("a.jsonl", line("a") + &line("b"));
    assert_eq!(
        TextFiles::jsonl(path, TextKeys::new("t").label("y")).unwrap().classes(),
        ["a", "b"]
    );
}

#[test]
fn a_number_among_named_labels_is_not_taken_for_a_class() {
    let folder = Folder::new();
    let path = folder.write(
        "a.jsonl",
        "{\"t\": \"a\", \"y\": \"1\"}\n{\"t\": \"b\", \"y\": 0}\n{\"t\": \"c\", \"y\": \"2\"}",
    );
    let [source, _] = both_ways(&TextFiles::jsonl(path, TextKeys::new("t").label("y")).unwrap());
    assert_error(field(source, "label"), Data, &["line 2", "\"0\" is unknown"]);
}

#[test]
fn many_files_are_indexed_in_twelve_bytes_a_line() {
    let (folder, mut expected) = (Folder::new(), Vec::new());
    for file in 0..80 {
        let lines: Vec<_> =
            (0..file % 3 * 20).map(|line| format!("line {line} of the file {file}")).collect();
        folder.write(&format!("{file:02}.txt"), lines.join("\n"));
        expected.extend(lines);
    }
    let files = TextFiles::lines(folder.root()).unwrap();
    assert_texts(&files, &expected.iter().map(String::as_str).collect::<Vec<_>>());
    // Under this limit they are too large to keep.
    let indexed =
        batchwell::Preparation::new().memory_limit(2_000_000).run(|| files.index()).unwrap();
    let dataset = characters().dataset(indexed).unwrap();
    assert!(
        dataset.info().held_bytes <= 13 * expected.len() as u64,
        "{}",
        dataset.info().held_bytes
    );
    let all = |dataset| {
        batchwell::Loader::builder(dataset)
            .batch_size(2000)
            .build()
            .unwrap()
            .epoch(0)
            .next()
            .unwrap()
            .unwrap()
    };
    let (read, kept) = (all(dataset), all(characters().dataset(files.index().unwrap()).unwrap()));
    assert_eq!(
        read.array::<i64, batchwell::ndarray::Ix2>("input_ids").unwrap(),
        kept.array::<i64, batchwell::ndarray::Ix2>("input_ids").unwrap()
    );
}

#[test]
fn a_shuffled_stream_resumes_exactly() {
    let (folder, tail) = (Folder::new(), ".".repeat(300));
    let text = |lines: std::ops::Range<i32>| {
        lines.map(|n| format!("{n:04}{tail}\r\n")).collect::<String>()
    };
    folder.write("a.txt", format!("\u{feff}{}", text(0..2500)));
    folder.write("b.txt.gz", gzip(text(2500..4000)));
    let stream =
        characters().max_length(4).stream(TextFiles::lines(folder.root()).unwrap()).unwrap();
    let loader = builder(stream).batch_size(100).shuffle(true).shuffle_window(300).build().unwrap();
    let all = spelled(loader.epoch(0)).unwrap();
    assert!(sorted(all.clone()).into_iter().eq((0..4000).map(|n| format!("{n:04}"))));
    for step in [3, 22, 36] {
        let place = loader.epoch(0).nth(step).unwrap().unwrap().checkpoint();
        assert_eq!(spelled(loader.resume(&place).unwrap()).unwrap(), all[100 * (step + 1)..]);
    }
}

#[test]
fn a_window_ends_early_when_lines_are_far_longer_than_the_first() {
    let folder = Folder::new();
    folder.write("0.txt", "");
    folder.write("1.txt", "short\n".repeat(100));
    folder.write("2.txt", format!("{}\n", "x".repeat(100_000)).repeat(1200));
    struct Nothing;
    impl batchwell::text::Tokenizer for Nothing {
        fn encode(&self, _: &str, _: &mut Vec<u32>) -> Result<(), batchwell::BoxError> {
            Ok(())
        }
    }
    let encoder = batchwell::text::Encoder::new(Nothing).pad_id(0);
    let stream = encoder.stream(TextFiles::lines(folder.root()).unwrap()).unwrap();
    let loader = builder(stream).batch_size(100).shuffle(true).build().unwrap();
    let record = |batch: batchwell::Batch<_>| (batch.indices().to_vec(), batch.checkpoint());
    let (rows, places): (Vec<_>, Vec<_>) = loader.epoch(0).map(Result::unwrap).map(record).unzip();
    // A window holds about 500 of the long lines.
    assert!(rows[0].iter().all(|&line| line < 520) && rows.concat().len() == 1300);
    let rest = loader.resume(&places[7]).unwrap().map(|batch| record(batch.unwrap()).0);
    assert!(rest.eq(rows[8..].iter().cloned()));
}

#[test]
fn loading_keeps_to_its_limit_and_a_missing_key_costs_no_message_for_each_line() {
    let (folder, tight) = (Folder::new(), Preparation::new().memory_limit(3_000_000));
    let index = |name: &str, line: &str| {
        let path = folder.write(name, gzip(line.repeat(50_000)));
        tight.run(|| TextFiles::jsonl(path, TextKeys::new("text"))?.index())
    };
    let long = format!("{{\"text\": \"{}\"}}\n", "x".repeat(100));
    assert_error(index("long.jsonl.gz", &long), ErrorKind::Memory, &["long.jsonl.gz", "stream it"]);

    let texts = index("other.jsonl.gz", "{\"content\": \"x\"}\n").unwrap();
    let loader = builder(characters().dataset(texts).unwrap()).build().unwrap();
    let phrases = ["other.jsonl.gz, line 43211", "there is no key \"text\""];
    assert_error(loader.batch_of(&[43_210]), ErrorKind::Data, &phrases);
}
