//! Forms of text, tokens, arrays and lists that people have.

use serde_json::json;

use crate::support::*;

#[test]
fn a_json_array_is_read_like_lines() {
    let folder = folder();
    let records =
        json!([{"note": "]}\"\\", "text": "red", "more": [[1], {}]}, {"text": "green blue"}]);
    let pretty = serde_json::to_string_pretty(&records).unwrap();
    folder.write("pretty.json", format!("\u{feff}\n{}", pretty.replace('\n', "\r\n")));
    folder.write("flat.json.gz", gzip(records.to_string()));
    folder.write("wide.json", utf16(&pretty, u16::to_le_bytes));
    folder.write("bare.json", r#"["red", "green blue"]"#);
    for name in ["pretty.json", "flat.json.gz", "wide.json", "bare.json"] {
        for way in ["", "--shuffle-window 9"] {
            assert_eq!(
                folder.export(&format!("{name} {TEXT} {way}")).ids(),
                [2, 0, 3, 4],
                "{name}"
            );
        }
    }
    for end in 1..pretty.len() {
        let path = folder.write("cut.json", &pretty[..end]);
        let files = batchwell::text::TextFiles::jsonl(path, batchwell::text::TextKeys::new("text"))
            .unwrap();
        assert_error(files.index(), batchwell::ErrorKind::Data, &["cut.json", "cut off"]);
    }
    folder.write("bad.json", "[\n{\"text\": \"red\"},\n{\"text\": red}\n]");
    folder.export(&format!("bad.json {TEXT}")).assert_fails(1, &["line 3", "broken JSON"]);
    folder.write("rows.jsonl", "[\"red\", 1]\n[\"blue\", 0]\n");
    assert_eq!(folder.export(&format!("rows.jsonl --column 0 {TEXT}")).ids(), [2, 4]);
}

#[test]
fn a_streamed_json_array_resumes_in_its_middle() {
    let folder = folder();
    let records: Vec<_> = (0..3000)
        .map(|number| json!({"text": "red", "y": number, "pad": "x".repeat(300)}))
        .collect();
    folder.write("a.json", json!(records).to_string());
    let line = format!("a.json --label y --shuffle --shuffle-window 500 --batch-size 100 {TEXT}");
    let front = folder.export(&format!("{line} --batches 17 --checkpoint c")).labels();
    let rest = folder.export(&format!("{line} --resume c")).labels();
    let whole = folder.export(&line).labels();
    assert_eq!((sorted(whole.clone()), [front, rest].concat()), (up_to(3000), whole));
}

#[test]
fn half_a_surrogate_pair_matters_only_where_it_is_read() {
    let folder = folder();
    folder.write(
        "a.jsonl",
        r#"{"text": "red \ud83d\ude00 \\ud83d", "title": "\ud83d", "end": "\ude00"}"#,
    );
    assert_eq!(folder.export(&format!("a.jsonl {TEXT}")).ids()[0], 2);
    folder
        .export(&format!("a.jsonl --column title {TEXT}"))
        .assert_fails(1, &["half of a surrogate pair"]);
}

#[test]
fn a_pad_token_is_found_beside_the_tokenizer() {
    let folder = folder();
    let model =
        json!({"type": "WordLevel", "vocab": {"?": 0, "red": 1, "end": 2}, "unk_token": "?"});
    let tokenizer =
        json!({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model});
    folder.write("model/tokenizer.json", tokenizer.to_string());
    folder.write("a.txt", "red red\nred\n");
    folder.export("a.txt --tokenizer model").assert_fails(2, &["no pad token", "--pad-token"]);
    let packed = folder.export("a.txt --tokenizer model --pack --max-length 6 --end-token end");
    assert_eq!(packed.ids(), [1, 1, 2, 1, 2, 2]);
    for token in [json!("end"), json!({"content": "end"})] {
        folder.write("model/tokenizer_config.json", json!({"pad_token": token}).to_string());
        for path in ["model", "model/tokenizer.json"] {
            assert_eq!(folder.export(&format!("a.txt --tokenizer {path}")).ids(), [1, 1, 1, 2]);
        }
    }
    assert_eq!(folder.export("a.txt --tokenizer model --pad-id 0").ids(), [1, 1, 1, 0]);
}

#[test]
fn a_forgotten_end_token_or_chat_template_is_pointed_out() {
    let folder = folder();
    folder.write("a.txt", "red\ngreen\n");
    folder.export(&format!("a.txt {TEXT} --pack")).assert_fails(2, &["--max-length"]);
    let packed = format!("a.txt {TEXT} --pack --max-length 8");
    folder.export(&packed).noting(&["--end-token adds one"]);
    folder.export(&format!("{packed} --end-token blue")).without_notes();
    folder.write("a.jsonl", r#"{"messages": [{"role": "user", "content": "red"}]}"#);
    folder.export(&format!("a.jsonl {TEXT}")).assert_fails(2, &["a.jsonl", "--chat-template"]);
}

#[test]
fn truncation_is_reported() {
    let folder = folder();
    folder.write("a.txt", format!("{}\n", "red ".repeat(100)).repeat(2));
    for way in ["", "--shuffle-window 9", "--cache 1MB --bucket"] {
        let line = format!("a.txt --max-length 4 {TEXT} {way}");
        assert_mentions(
            folder.run(&format!("check {line}")).1,
            &["2 of 2 texts were cut, losing 96% of the tokens"],
        );
        assert_mentions(
            folder.run(&format!("run {line} --epochs 3")).1,
            &["cut:     6 samples, losing 96.0%"],
        );
    }
    assert_eq!(folder.json(&format!("check a.txt {TEXT}"))["notes"], json!([]));
}

#[cfg(target_os = "linux")]
#[test]
fn many_text_files_stay_within_a_low_limit_on_open_files() {
    let folder = folder();
    (0..200).for_each(|number| drop(folder.write(&format!("parts/{number}.txt"), "red")));
    let mut shell = std::process::Command::new("sh");
    shell.current_dir(folder.root()).args([
        "-c",
        "ulimit -n 64 && exec \"$0\" \"$@\"",
        program::PROGRAM,
    ]);
    let flags: Vec<_> = TEXT.split(' ').collect();
    assert_eq!(program::export_with(&mut shell, "parts", &flags).ids(), [2; 200]);
}

#[test]
fn lists_of_token_ids_are_a_ragged_field() {
    let folder = folder();
    let lists = ints([5, 6, 7, 8]).levels(&[1; 4], &[0, 1, 1, 0]);
    folder.write("a.parquet", parquet("repeated int64 input_ids;", [lists]));
    folder.write("a.jsonl", lines(json!([{"ids": [5, 6, 7]}, {"ids": [8]}])));
    let padded = json!([{"input_ids": [5, 6, 7], "attention_mask": [1, 1, 1]}, {"input_ids": [9, 9, 8], "attention_mask": [0, 0, 1]}]);
    folder.write("padded.jsonl", lines(padded));
    for source in ["a.parquet", "a.jsonl --column ids", "padded.jsonl"] {
        for way in ["", "--shuffle-window 9"] {
            let export = folder.export(&format!("{source} --pad-id 1 {way}"));
            assert_eq!(
                (export.ids(), export.field::<i64>("attention_mask")),
                (vec![5, 6, 7, 8, 1, 1], vec![1, 1, 1, 1, 0, 0])
            );
        }
        assert_eq!(
            folder.export(&format!("{source} --pack=concatenate --max-length 2")).ids(),
            [5, 6, 7, 8]
        );
    }
    folder.write("bad.jsonl", lines(json!([{"input_ids": [5, -100]}])));
    folder.export("bad.jsonl").assert_fails(1, &["line 1", "-100"]);
}

#[test]
fn token_files_come_in_shards_and_with_headers() {
    let folder = folder();
    let flat = |tokens: &[u16]| bytemuck::cast_slice(tokens).to_vec();
    let with_header = |mark: u32, count: u32, tokens: &[u8]| {
        let mut header = [0u32; 256];
        header[..3].copy_from_slice(&[mark, 1, count]);
        [bytemuck::cast_slice(&header), tokens].concat()
    };
    folder.write("t/0.bin", flat(&[1, 2, 3]));
    folder.write("t/1.bin", flat(&[4]));
    folder.write("t/2.bin", with_header(20_240_520, 2, &flat(&[5, 6])));
    folder.write("t/3.bin", with_header(20_240_801, 2, bytemuck::cast_slice(&[7u32, 70_000])));
    folder.write("t/4.npy", npy(&[2], &[8i32, 9]));
    folder.write("t/meta.pkl", "no tokens!");
    assert_eq!(
        folder.export("t --format tokens-u16 --max-length 2").ids(),
        [1, 2, 5, 6, 7, 70_000, 8, 9]
    );
    assert_eq!(folder.export("t/2.bin --max-length 2").ids(), [5, 6]);
    folder.export("t/0.bin").assert_fails(1, &["tokens-u16 or tokens-u32"]);
    folder.write("cut.bin", with_header(20_240_520, 3, &flat(&[5, 6])));
    folder.export("cut.bin --max-length 2").assert_fails(1, &["cut.bin", "states 3 tokens"]);
    folder.write("floats.npy", npy(&[2], &[0.5f32; 2]));
    folder.export("floats.npy --format tokens-u16 --max-length 2").assert_fails(1, &["holds f32"]);
}

#[test]
fn a_npy_file_may_be_one_sample() {
    let folder = folder();
    folder.write("data/ant/0.npy", npy(&[2, 1], &[1f32, 2.0]));
    folder.write("data/bee/0.npy", npy(&[2, 1], &[3f32, 4.0]));
    let export = folder.export("data").without_notes();
    assert_eq!(
        (export.field::<f32>("data"), export.labels()),
        (vec![1.0, 2.0, 3.0, 4.0], vec![0, 1])
    );
    assert_eq!(folder.json("check data")["fields"][0]["shape"], json!([2, 1]));
    folder.write("data/bee/1.npy", npy(&[1, 2], &[3f32, 4.0]));
    folder.export("data").assert_fails(1, &["bee/1.npy", "[1, 2]", "[2, 1]"]);
}

#[test]
fn ids_need_no_folder_or_extension() {
    let folder = folder();
    for (path, level) in
        [("train/a1.png", 1), ("train/007.PNG", 2), ("test/a1.png", 3), ("test/b.png", 4)]
    {
        folder.write(path, picture(level));
    }
    folder.write("train.csv", "id,label\na1,0\n007,1\n");
    assert_eq!(
        folder.export(&format!("train.csv --column id {PIXEL}")).noting(&["train/a1.png"]).levels(),
        [1, 2]
    );
    folder.write("list.csv", "id,label\na1,0\n");
    folder.export("list.csv --column id").assert_fails(2, &["list.csv", "--path-pattern"]);
    assert_eq!(
        folder
            .export(&format!("list.csv --column id --path-pattern test/{{}}.png {PIXEL}"))
            .levels(),
        [3]
    );
    folder.write("train.csv", "id,label\na1,0\nb,1\n");
    folder
        .export("train.csv --column id")
        .assert_fails(2, &["0 pictures in \"train/\" are named \"b\""]);
}

#[test]
fn a_folder_in_a_shard_has_no_contents_whatever_its_size() {
    let mut header = tar::Header::new_ustar();
    header.set_path("d").unwrap();
    header.set_entry_type(tar::EntryType::Directory);
    header.set_size(2048);
    header.set_cksum();
    let (folder, picture) = (folder(), picture(1));
    let rest = shard(&[
        ("d/0.cls", b"0"),
        ("d/0.png", &picture),
        ("d/1.cls", b"1"),
        ("d/1.png", &picture),
    ]);
    folder.write("a.tar", [&header.as_bytes()[..], &rest].concat());
    assert_eq!(folder.export("a.tar --size 1").labels(), [0, 1]);
}

#[test]
fn zstd_may_have_a_long_window() {
    let (folder, text) = (folder(), b"a,b\n1,2\n");
    // A frame with a window of 2 GiB, and one raw block.
    let frame = [0x28, 0xB5, 0x2F, 0xFD, 0, 21 << 3, (text.len() as u8) << 3 | 1, 0, 0];
    folder.write("a.csv.zst", [&frame[..], text].concat());
    assert_eq!(folder.export("a.csv.zst --memory-limit 200MB").features(), [1.0, 2.0]);
}
