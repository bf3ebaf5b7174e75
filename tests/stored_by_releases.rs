//! What each release stored still opens, and gives what it gave then. If one of these fails, fix the code.
//!
//! The samples in `stored/VERSION` were written by that release. To add the next one's, add its version to
//! `RELEASES`, and run these tests once with `BATCHWELL_RECORD=1`.
#![cfg(feature = "cli")]

mod files;
#[path = "audio/sounds.rs"]
#[allow(dead_code)]
mod sounds;

use std::path::{Path, PathBuf};
use std::process::Command;

use files::program::PROGRAM;
use files::{Folder, parquet};
use serde_json::{Value, json};

const TEXT: &str = "--tokenizer .model --pad-id 0";
const WORDS: [&str; 6] = ["[PAD]", "?", "red", "green", "blue", "END"];

const RELEASES: [&str; 2] = ["0.2.0", "0.3.0"];
const NEWEST: &str = RELEASES[RELEASES.len() - 1];

fn stored(release: &str, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(release).join(name)
}

fn is_recording() -> bool {
    std::env::var_os("BATCHWELL_RECORD").is_some()
}

fn record(name: &str, sample: Value) {
    std::fs::create_dir_all(stored(NEWEST, "")).unwrap();
    std::fs::write(stored(NEWEST, name), format!("{sample}\n")).unwrap();
}

/// What it printed.
fn run(folder: &Folder, line: &str) -> Vec<u8> {
    let output = Command::new(PROGRAM)
        .current_dir(folder.root())
        .args(line.split_whitespace())
        .output()
        .unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A hash of one field of an export.
fn exported(folder: &Folder, line: &str, field: &str) -> String {
    run(folder, &format!("export {line} --out .out"));
    let bytes = std::fs::read(folder.root().join(format!(".out/{field}.npy"))).unwrap();
    std::fs::remove_dir_all(folder.root().join(".out")).unwrap();
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bytes))
}

/// The job was stopped on `ranks` ranks after three batches of epoch 1. What `field` holds in the rest
/// of that epoch and in the next is pinned, on each number of ranks in `resumed_on`.
#[track_caller]
fn assert_resumes(
    folder: &Folder,
    name: &str,
    job: &str,
    field: &str,
    ranks: usize,
    resumed_on: &[usize],
) {
    let name = format!("{name}.json");
    if is_recording() {
        let checkpoints: Vec<_> =
            (0..ranks).map(|rank| stopped(folder, job, rank, ranks)).collect();
        let hashes = resumed(folder, job, field, &checkpoints, resumed_on);
        record(&name, json!({"checkpoints": checkpoints, "hashes": hashes}));
    }
    for release in RELEASES {
        assert_resumes_from(folder, &stored(release, &name), job, field, resumed_on);
    }
}

#[track_caller]
fn assert_resumes_from(
    folder: &Folder,
    sample: &Path,
    job: &str,
    field: &str,
    resumed_on: &[usize],
) {
    let stored = read_json(sample);
    let hashes = resumed(folder, job, field, stored["checkpoints"].as_array().unwrap(), resumed_on);
    assert_eq!(json!(hashes), stored["hashes"], "{sample:?}");
}

fn resumed(
    folder: &Folder,
    job: &str,
    field: &str,
    checkpoints: &[Value],
    worlds: &[usize],
) -> Vec<String> {
    let mut resume = String::new();
    for (rank, checkpoint) in checkpoints.iter().enumerate() {
        folder.write(&format!(".{rank}.json"), checkpoint.to_string());
        resume += &format!(" --resume .{rank}.json");
    }
    let mut hashes = Vec::new();
    for &world in worlds {
        let job = format!("{job} --rank {} --world-size {world}", world - 1);
        hashes.push(exported(folder, &format!("{job}{resume} --checkpoint .end.json"), field));
        hashes.push(exported(folder, &format!("{job} --resume .end.json --epoch 2"), field));
    }
    hashes
}

fn stopped(folder: &Folder, job: &str, rank: usize, ranks: usize) -> Value {
    let place = format!("--rank {rank} --world-size {ranks} --epoch 1 --batches 3");
    run(folder, &format!("run {job} {place} --checkpoint .stopped.json"));
    read_json(&folder.root().join(".stopped.json"))
}

fn read_json(path: &Path) -> Value {
    std::fs::read_to_string(path).unwrap().parse().unwrap()
}

fn folder_with_tokenizer() -> Folder {
    let folder = Folder::new();
    let vocabulary: serde_json::Map<_, _> =
        WORDS.iter().zip(0..).map(|(&word, id)| (word.to_owned(), id.into())).collect();
    let tokenizer = json!({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"},
                           "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"}});
    folder.write(".model/tokenizer.json", tokenizer.to_string());
    let template = "{% for m in messages %}{{ m.role }} {{ m.content }} END {% endfor %}";
    folder.write(".model/tokenizer_config.json", json!({"chat_template": template}).to_string());
    folder
}

fn text(number: usize, most_words: usize) -> String {
    let word = |at: usize| WORDS[2 + (number / (1 + at % 5) + at) % 3];
    (0..1 + number * 37 % most_words).map(word).collect::<Vec<_>>().join(" ")
}

fn write_pictures(folder: &Folder, name: impl Fn(u8) -> String) {
    for level in 0..24 {
        folder.write(&name(level), files::grey_png(1, level));
    }
}

fn copy_tree(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy_tree(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

#[test]
fn checkpoints_of_tables() {
    let folder = Folder::new();
    for part in 0..3 {
        let rows: String =
            (0..70 + 30 * part).map(|row| format!("{},{}\n", 1000 * part + row, row % 2)).collect();
        folder.write(&format!("parts/{part}.csv"), format!("x,y\n{rows}"));
    }
    let job = "parts --label y --shuffle --seed 5 --batch-size 8";
    let check = |name, flags: &str, ranks, resumed_on| {
        assert_resumes(&folder, name, &format!("{job} {flags}"), "features", ranks, resumed_on)
    };
    check("elastic", "--elastic --shuffle-window 40", 2, &[2]);
    check("elastic-steps", "--elastic --shuffle-window 40 --batches-per-epoch 7", 2, &[2, 3]);
    check("short-epochs-of-a-dataset", "--batches-per-epoch 7", 1, &[1]);
    check("short-epochs-of-a-stream", "--shuffle-window 40 --batches-per-epoch 7", 1, &[1]);
}

#[test]
fn checkpoints_of_a_large_file() {
    let (folder, note) = (Folder::new(), "x".repeat(4000));
    let rows: String = (0..10_000).map(|row| format!("{row},{note}\n")).collect();
    folder.write("large.csv", format!("x,note\n{rows}"));
    let job = "large.csv --shuffle --batch-size 1000";
    assert_resumes(&folder, "large-csv", job, "features", 1, &[1]);
    assert_resumes(&folder, "large-csv-elastic", &format!("{job} --elastic"), "index", 2, &[2]);
}

#[test]
fn checkpoints_of_text() {
    let folder = folder_with_tokenizer();
    let records = |record: &dyn Fn(usize) -> Value| -> String {
        (0..90).map(|number| format!("{}\n", record(number))).collect()
    };
    folder.write("texts.jsonl", records(&|number| json!({"text": text(number, 300)})));
    let turn = |role, number| json!({"role": role, "content": text(number, 20)});
    let chat = |number| json!({"messages": [turn("user", number), turn("assistant", number + 1)]});
    folder.write("chats.jsonl", records(&chat));
    folder.write("prose.txt", (0..90).map(|number| text(number, 20) + "\n\n").collect::<String>());
    let check = |name: &str, source: &str, field| {
        let job = format!("{source} {TEXT} --shuffle --batch-size 4");
        assert_resumes(&folder, name, &job, field, 1, &[1]);
        assert_resumes(
            &folder,
            &format!("{name}-elastic"),
            &format!("{job} --elastic"),
            field,
            1,
            &[1],
        );
    };
    check("texts", "texts.jsonl", "index");
    check("buckets", "texts.jsonl --bucket --token-budget 400", "index");
    check("packed", "texts.jsonl --pack --max-length 64 --end-token END", "input_ids");
    check("packed-prose", "prose.txt --pack --max-length 32 --end-token END", "input_ids");
    // Only 0.2.0 split chats that are longer than a row.
    let chats = format!(
        "chats.jsonl --chat-template .model --pack --max-length 32 {TEXT} --shuffle --batch-size 4"
    );
    for (name, flag) in [("packed-chats.json", ""), ("packed-chats-elastic.json", "--elastic")] {
        assert_resumes_from(
            &folder,
            &stored("0.2.0", name),
            &format!("{chats} {flag}"),
            "input_ids",
            &[1],
        );
    }
}

#[test]
fn checkpoints_of_stored_ids() {
    let folder = Folder::new();
    let lists =
        || parquet::ints((0..90).flat_map(|row| [row, 7])).levels(&[3; 180], &[0, 1].repeat(90));
    let list = |name| {
        format!(
            "optional group {name} (LIST) {{ repeated group list {{ optional int64 element; }} }}"
        )
    };
    let fields = list("input_ids") + &list("labels");
    let properties = parquet::pages(100, false).set_created_by("tests".to_owned());
    folder.write("ids.parquet", parquet::file_with(properties, &fields, [[lists(), lists()]]));
    let job = "ids.parquet --shuffle --batch-size 4";
    assert_resumes(&folder, "stored-ids", job, "input_ids", 1, &[1]);
    assert_resumes(
        &folder,
        "stored-ids-elastic",
        &format!("{job} --elastic"),
        "input_ids",
        1,
        &[1],
    );
}

#[test]
fn checkpoints_of_pictures_without_labels() {
    let folder = Folder::new();
    write_pictures(&folder, |level| format!("photos/{level}.png"));
    let job = "photos --size 1 --transform resize --dtype u8 --shuffle --batch-size 4";
    assert_resumes(&folder, "unlabelled", job, "image", 1, &[1]);
}

#[test]
fn packed_shards() {
    let folder = Folder::new();
    write_pictures(&folder, |level| format!("photos/{}/{level:02}.png", level / 12));
    if is_recording() {
        run(&folder, "pack photos --shard-samples 16 --out new");
        copy_tree(&folder.root().join("new"), &stored(NEWEST, "shards"));
    }
    for release in RELEASES {
        let flags = ["--size", "1", "--transform", "resize", "--dtype", "u8", "--grayscale"];
        let export = files::program::export(stored(release, "shards"), &flags);
        let samples = export.field::<u8>("image").into_iter().zip(export.field::<i64>("label"));
        let wanted: Vec<_> = (0..24).map(|level| (level, i64::from(level / 12))).collect();
        assert_eq!(files::sorted(samples.collect()), wanted, "{release}");
    }
}

#[test]
fn the_store_on_disk() {
    let folder = folder_with_tokenizer();
    folder.write("lines.txt", (0..20).map(|number| text(number, 9) + "\n").collect::<String>());
    let job = format!("lines.txt {TEXT} --max-length 8");
    let with_store = format!("{job} --cache 1MB --cache-dir .store");
    let store = folder.root().join(".store");
    if is_recording() {
        run(&folder, &format!("run {with_store}"));
        copy_tree(&store, &stored(NEWEST, "store"));
        std::fs::remove_dir_all(&store).unwrap();
    }
    // An entry that was missed would have been made again beside the old one.
    let entries = |root: &Path| -> Vec<String> {
        let files = batchwell::storage::Files::find(root, |_| true).unwrap();
        let names = (0..files.len()).map(|number| files.name(number).into_owned());
        let names = names.filter(|name| name.contains("cache-"));
        names.map(|name| name.split('.').next().unwrap().to_owned()).collect()
    };
    for release in RELEASES {
        copy_tree(&stored(release, "store"), &store);
        assert_eq!(
            exported(&folder, &with_store, "input_ids"),
            exported(&folder, &job, "input_ids")
        );
        assert!(!entries(&stored(release, "store")).is_empty());
        assert_eq!(entries(&store), entries(&stored(release, "store")));
        std::fs::remove_dir_all(&store).unwrap();
    }
}

#[test]
fn specs() {
    let folder = folder_with_tokenizer();
    write_pictures(&folder, |level| format!("photos/{}/{level:02}.png", level / 12));
    write_pictures(&folder, |level| format!("scenes/{level}.png"));
    folder.write("boxes/3.txt", "1 0.5 0.5 1 1\n");
    copy_tree(&stored("0.2.0", "shards"), &folder.root().join("shards"));
    folder.write("clicks.csv", "price;city;kind\n0,5;Oslo;b\n;Bern;a\n2;Oslo;c\n");
    let turn = |role, number| json!({"role": role, "content": text(number, 5)});
    let row =
        |n| json!({"text": text(n, 20), "messages": [turn("user", n), turn("assistant", n + 1)]});
    folder
        .write("rows.jsonl", (0..9).map(|number| format!("{}\n", row(number))).collect::<String>());
    folder.write("words/yes/a.wav", sounds::wav(8000, &[500; 800]));
    let picture = "--size 4 --dtype u8";
    let jobs = [
        ("folder", format!("photos {picture} --transform train"), "image"),
        ("shards", format!("shards {picture} --classes 1,0"), "label"),
        ("boxes", format!("scenes --annotations boxes {picture}"), "boxes"),
        ("features", "clicks.csv --label kind --fill-null 7 --where kind!=c".into(), "features"),
        ("ids", "clicks.csv --id-columns city --hash-ids 99 --fill-null 7".into(), "ids"),
        ("texts", format!("rows.jsonl --column text {TEXT} --max-length 8"), "input_ids"),
        (
            "packed",
            format!("rows.jsonl --column text {TEXT} --pack --max-length 8 --end-token END"),
            "position_ids",
        ),
        ("chats", format!("rows.jsonl --column messages {TEXT} --chat-template .model"), "labels"),
        ("sound", "words --sample-rate 8000 --max-seconds 0.05".into(), "audio"),
    ];
    if is_recording() {
        let root = format!("{}/", folder.root().canonicalize().unwrap().display());
        let sample = |(name, job, field): &(&str, String, &str)| {
            let report = String::from_utf8(run(&folder, &format!("check {job} --json"))).unwrap();
            let spec = report.replace(&root, "").parse::<Value>().unwrap()["spec"].take();
            (name.to_string(), json!({"spec": spec, "hash": exported(&folder, job, field)}))
        };
        record("specs.json", Value::Object(jobs.iter().map(sample).collect()));
    }
    // The first release had none.
    for release in &RELEASES[1..] {
        let samples = read_json(&stored(release, "specs.json"));
        for (name, _, field) in &jobs {
            folder.write(".spec.json", samples[name]["spec"].to_string());
            assert_eq!(
                exported(&folder, "--spec .spec.json", field),
                samples[name]["hash"],
                "{name}"
            );
        }
    }
}
