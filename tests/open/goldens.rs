//! Pins the batches, the notes, the refusals and a resume of every row of the table in docs/opening.md.
//!
//! `BATCHWELL_RECORD=1` rewrites `goldens.jsonl`. Do that only for a change that users are meant to see.

use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::layouts;
use crate::support::*;

pub const GOLDENS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/open/goldens.jsonl");
pub const SHUFFLED: &str = "--shuffle --seed 3 --batch-size 2 --threads 2";

/// A source and its flags. Those after a bar are the loader's.
const CASES: &str = "
    pets --size 4
    pets --size 4 --transform train --dtype f16 --cache 1MB --cache-side 8 --jpeg-index
    pets --size 4 --transform varying --pad-multiple 2 --classes eel,dog,cat
    pets --size 4 --label kind
    pets --size 4 --max-length 3 --fill-null 0
    pets --size 4 TEXT
    split --size 4
    split --size 4 --split val
    split/val --size 4
    split/{train,val}/dog --size 4
    flat --size 4
    lone --size 4
    described --size 4
    described --size 4 --label kind
    described --size 4 --label folder
    described --size 4 --label tags
    described --size 4 --label score --where label=1
    described --size 4 TEXT --caption text
    described/metadata.jsonl --size 4
    csv_rows --size 4
    parquet_rows --size 4
    listed/train.csv --size 4 --column path --label kind
    listed/train.csv --size 4 --column path --label kind TEXT --caption text
    listed/train.csv --size 4 --column path --label kind --classes dog,cat
    listed/ids/train.csv --size 4 --column id --label kind
    listed/ids/train.csv --size 4 --column id --label kind --path-pattern train/{}.png
    listed/ids/train.csv --size 4 --column id --path-pattern train
    classed --size 4 --transform train
    classed --size 4 --cache 1MB
    packed --size 4
    packed --size 4 --classes cat,bee,ant
    by_folder.tar --size 4
    by_folder.tar --size 4 --label folder
    img2dataset --size 4
    img2dataset --size 4 --label kind
    img2dataset --size 4 --label txt --label-type class
    img2dataset --size 4 --label json.score --where json.score>0
    img2dataset --size 4 TEXT
    img2dataset --size 4 TEXT --caption caption
    img2dataset --size 4 TEXT --caption nothing
    hub --size 4
    hub --size 4 --split train --transform train
    hub --size 4 --split test TEXT --caption text
    two.parquet --size 4
    two.parquet --size 4 --column sketch
    saved --size 4 --split train
    saved --size 4 --split train | --elastic
    scenes --size 4 --format images
    scenes/images --size 8 --annotations scenes/coco.json --instance-masks
    scenes/images --size 8 --annotations scenes/labels --transform iou-crop
    scenes/images --size 8 --masks scenes/masks --transform jitter
    scenes/images --size 8 --masks scenes/masks --annotations scenes/coco.json --transform varying
    words
    words --features whisper
    words --features fbank --mels 8 --spec-augment
    words --max-seconds 0.05 --crop random --cache 1MB --mels 8
    words --transform train
    libri TEXT
    manifest.jsonl --sample-rate 16000
    manifest.jsonl --sample-rate 16000 TEXT | --bucket
    manifest.jsonl TEXT
    speech.tar TEXT
    speech.parquet TEXT
    table.csv --label y
    table.csv --label kind
    table.csv --label kind | --shuffle-window 4
    table.csv --label a,y --columns a
    table.parquet --label y --where y>1
    table.parquet --label city --label-type multi | --elastic
    saved --split train --columns x --label label
    gaps
    gaps --columns a,b --fill-null 0
    table.parquet --label y --id-columns item
    table.parquet --label y --id-columns item,city
    table.parquet --label y --id-columns item,city --hash-ids 100
    table.parquet --pack --max-length 4
    lake
    lines
    lines TEXT
    lines TEXT --max-length 2 --cache 1MB | --bucket
    lines TEXT --label y
    texts.jsonl TEXT --label kind
    texts.jsonl TEXT --label score --pair-column other --cache 1MB
    texts.jsonl TEXT --label stars --where stars!=2 | --shuffle-window 4
    texts.jsonl.gz TEXT --column other --label kind
    texts.jsonl.gz TEXT --label kind --cache 1MB
    texts.json TEXT --label stars
    table.parquet TEXT --label city
    table.parquet TEXT --label y | --elastic
    table.csv TEXT --label y
    unsure.csv TEXT --label y | --on-error skip
    saved --split train TEXT --label label
    chats.jsonl TEXT
    chats.jsonl TEXT --chat-template .template.jinja
    chats.jsonl TEXT --chat-template .template.jinja --pack --max-length 24 | --elastic
    prompts.csv TEXT --chat-template .template.jinja
    texts.jsonl TEXT --pack --max-length 4 --end-token [UNK] | --elastic
    texts.jsonl TEXT --pack=concatenate --max-length 4
    table.parquet TEXT --pack --max-length 4 --end-token [UNK] | --elastic
    table.csv TEXT --pack --max-length 4 --end-token [UNK]
    lines TEXT --pack=concatenate --max-length 3 | --elastic
    lines TEXT --pack --max-length 3
    lines TEXT --pack
    ids.jsonl
    ids.jsonl --pad-id 9 --column input_ids | --elastic
    ids.jsonl --pack --max-length 6
    llm --max-length 6
    llm
    flat.bin --max-length 6
    flat.bin --format tokens-u16 --max-length 6
    flat.bin --format tokens-u32 --max-length 4
    tokens.npy --format tokens-u16 --max-length 6
    x.npy --labels y.npy
    images-idx3-ubyte --labels y.npy
    data.npz --array x --labels y
    data.npz
    samples
    samples --classes eel,dog,cat
    bare_samples
    synthetic --size 2 --samples 6
";

/// Each case's line, its source with the source's flags, and the loader's flags.
pub fn cases() -> impl Iterator<Item = (&'static str, String, &'static str)> {
    CASES.trim().lines().map(str::trim).map(|line| {
        let (source, loader) = line.split_once('|').unwrap_or((line, ""));
        (line, source.replace("TEXT", TEXT), loader)
    })
}

fn sorted_messages(printed: &str) -> Vec<&str> {
    sorted(printed.lines().filter_map(|line| line.strip_prefix("batchwell: ")).collect())
}

/// A hash of each file that an export writes, and what it printed.
pub fn exported(folder: &Folder, flags: &str) -> (Option<i32>, String, Map<String, Value>) {
    let out = folder.root().join(".out");
    let _may_be_missing = std::fs::remove_dir_all(&out);
    let (status, printed) = folder.run(&format!("export {flags} --out .out"));
    let paths = out.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let arrays = paths.filter(|path| path.extension() == Some("npy".as_ref()));
    let hashed = arrays.map(|path| {
        let (name, bytes) = (path.file_stem().unwrap().to_str().unwrap(), std::fs::read(&path));
        let bytes = bytes.unwrap();
        // The last bits of a Fourier transform depend on the processor.
        let hash = if name == "features" && out.join("length.npy").exists() {
            let values = bytes[128..].chunks(4).map(bytemuck::pod_read_unaligned::<f32>);
            format!("{} {:.1}", bytes.len(), values.map(f64::from).sum::<f64>() / 100.0)
        } else {
            format!("{:016x}", xxh3_64(&bytes))
        };
        (name.to_owned(), hash.into())
    });
    (status, printed, hashed.collect())
}

/// It resumes from the golden's own checkpoint, if there is one already.
fn observed(folder: &Folder, line: &str, flags: &str, golden: Option<&Value>) -> Value {
    let (status, printed, batches) = exported(folder, flags);
    if status != Some(0) {
        return json!({"case": line, "status": status, "refusal": sorted_messages(&printed).pop()});
    }
    let checkpoint = golden.map_or_else(
        || {
            let _may_be_missing = std::fs::remove_file(folder.root().join(".place"));
            exported(folder, &format!("{flags} --batches 1 --checkpoint .place"));
            let text = std::fs::read_to_string(folder.root().join(".place")).unwrap();
            // No release has written this hash yet.
            let at = text.find("\"values\"").unwrap();
            let end = at + text[at..].find(',').unwrap();
            format!("{}{}", &text[..at], &text[end + 1..]).parse().unwrap()
        },
        |golden| golden["checkpoint"].clone(),
    );
    folder.write(".place", checkpoint.to_string());
    let (status, refusal, resumed) = exported(folder, &format!("{flags} --resume .place"));
    assert_eq!(status, Some(0), "{line}: {refusal}");
    let report = folder.json(&format!("check {flags}"));
    json!({"case": line, "notes": sorted_messages(&printed), "source": report["source"],
           "classes": report["classes"], "batches": batches, "checkpoint": checkpoint, "resumed": resumed})
}

#[test]
fn every_layout_gives_what_it_gave() {
    let folder = layouts::all();
    if std::env::var_os("BATCHWELL_RECORD").is_some() {
        let all = cases().map(|(line, source, loader)| {
            observed(&folder, line, &format!("{source} {loader} {SHUFFLED}"), None)
        });
        std::fs::write(GOLDENS, lines(all.collect())).unwrap();
    }
    let goldens = std::fs::read_to_string(GOLDENS).unwrap();
    assert_eq!(goldens.lines().count(), cases().count());
    let mut differences = Vec::new();
    for (golden, (line, source, loader)) in goldens.lines().zip(cases()) {
        let golden: Value = golden.parse().unwrap();
        let now = observed(&folder, line, &format!("{source} {loader} {SHUFFLED}"), Some(&golden));
        let pinned = golden.as_object().unwrap().iter().chain(now.as_object().unwrap());
        let keys: std::collections::BTreeSet<_> = pinned.map(|(key, _)| key).collect();
        let changed = keys.into_iter().filter(|key| golden[key] != now[key]);
        differences.extend(
            changed.map(|key| format!("{line}\n  was {}\n  now {}", golden[key], now[key])),
        );
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
