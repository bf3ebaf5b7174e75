//! `hf://`, against a mock that follows the Hub's documented API.

use std::process::Command;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use crate::files::program::{Export, PROGRAM, export_with};
use crate::support::*;

/// By commit and path.
const FILES: [(&str, &str, &str); 4] = [
    ("c1", "data/test 0.csv", "x\n1\n"),
    ("c1", "data/train-0.csv", "x\n2\n"),
    ("c1", "data/train-1.csv", "x\n3\n"),
    ("c2", "default/0.csv", "x\n4\n"),
];

fn missing(code: &str) -> Reply {
    reply(404, &format!("X-Error-Code: {code}\r\n"), "")
}

fn tree(request: &Request, place: &str) -> Reply {
    let (commit, folder) = place.split_once('/').unwrap_or((place, ""));
    let number = request.query("cursor").map_or(0, |cursor| cursor.parse().unwrap());
    let is_inside = |path: &str| folder.is_empty() || path.starts_with(&format!("{folder}/"));
    let mut rest = FILES.iter().filter(|file| file.0 == commit && is_inside(file.1)).skip(number);
    let Some((_, path, text)) = rest.next() else { return missing("EntryNotFound") };
    let url = format!("http://{}{}", request.header("host").unwrap(), request.path());
    let link = format!("Link: <{url}?recursive=true&cursor={}>; rel=\"next\"\r\n", number + 1);
    let folder =
        json!({"type": "directory", "oid": "0", "size": 0, "path": path.split('/').next()});
    let file = json!({"type": "file", "oid": text, "size": text.len(), "path": path});
    reply(200, rest.next().map_or("", |_| &link), json!([folder, file]).to_string())
}

fn hub(request: &Request, downloads: &Server) -> Reply {
    let path = request.path();
    if request.header("authorization") != Some("Bearer hunter2") {
        reply(401, "X-Error-Code: RepoNotFound\r\n", "")
    } else if let Some(revision) = path.strip_prefix("/api/datasets/ann/pets/revision/") {
        match revision {
            "main" => reply(200, "", json!({"sha": "c1"}).to_string()),
            "refs/convert/parquet" if request.head.contains("refs%2Fconvert%2Fparquet") => {
                reply(200, "", json!({"sha": "c2"}).to_string())
            }
            _ => missing("RevisionNotFound"),
        }
    } else if let Some(place) = path.strip_prefix("/api/datasets/ann/pets/tree/") {
        tree(request, place)
    } else {
        let is_named =
            |file: &(_, _, _)| path == format!("/datasets/ann/pets/resolve/{}/{}", file.0, file.1);
        FILES.iter().position(is_named).map_or(missing("EntryNotFound"), |number| {
            reply(302, &format!("Location: http://{}/{number}?sig=1\r\n", downloads.address), "")
        })
    }
}

fn downloads() -> Server {
    Server::start(|request| {
        ranged(request, FILES[request.path()[1..].parse::<usize>().unwrap()].2.as_bytes())
    })
}

/// Without `HF_TOKEN`.
fn logged_in(home: &Folder, hub: &Server, file: &str, flags: &[&str]) -> Export {
    home.write(".cache/huggingface/token", "hunter2\n");
    let mut program = Command::new(PROGRAM);
    program.env_clear().env("HF_ENDPOINT", format!("http://{}", hub.address));
    program.env("HOME", home.root()).env("BATCHWELL_REMOTE_RETRIES", "0");
    export_with(&mut program, format!("hf://datasets/ann/pets/{file}"), flags)
}

#[test]
fn a_login_is_used_and_a_quota_is_waited_for() {
    let (downloads, requests) = (downloads(), AtomicUsize::new(0));
    let server = Server::start(move |request| match requests.fetch_add(1, SeqCst) {
        1 => reply(429, "RateLimit: \"api\";r=0;t=0\r\n", ""),
        _ => hub(request, &downloads),
    });
    let out = logged_in(&Folder::new(), &server, "data/train-0.csv", &[]);
    assert_eq!(out.field::<f32>("features"), [2.0]);
}

#[test]
fn the_hub_is_asked_once_for_a_file_and_its_signature_covers_every_range() {
    let file = part(0..ROWS);
    let len = file.len();
    let downloads = Server::start(move |request| match request.query("range") {
        Some(signed) if Some(&*signed) != request.header("range") => reply(403, "", ""),
        _ => ranged(request, &file),
    });
    let place = downloads.address;
    let server = Server::start(move |request| {
        if request.path().contains("/revision/") {
            return reply(200, "", json!({"sha": "c1"}).to_string());
        }
        let signed = request.header("range").map_or(String::new(), |own| format!("range={own}"));
        reply(302, &format!("Location: http://{place}/a?{signed}\r\nX-Linked-Size: {len}\r\n"), "")
    });
    let out = logged_in(&Folder::new(), &server, "a.parquet", &["--label", "id"]);
    assert!(out.field::<i64>("label") == up_to(ROWS));
    assert!(server.requests().len() <= 4 && downloads.requests().len() > 2);
}

#[test]
fn a_dataset_is_listed_and_read_and_its_token_stays_with_the_hub() {
    let downloads = downloads();
    let seen = std::sync::Arc::clone(&downloads.seen);
    let endpoint =
        format!("http://{}", Server::start(move |request| hub(request, &downloads)).address);
    let with_token = |token: &str, place: &str| -> Export {
        let mut program = Command::new(PROGRAM);
        program.env_clear().env("HF_ENDPOINT", &endpoint).env("HF_TOKEN", token);
        export_with(&mut program, format!("hf://datasets/ann/{place}"), &[])
    };
    let read = |place| with_token("hunter2", place);
    for (place, expected) in [
        ("pets/data/{test,train}*", &[1.0, 2.0, 3.0][..]),
        ("pets@main/data/test 0.csv", &[1.0]),
        ("pets/**/train-*.csv", &[2.0, 3.0]),
        ("pets@~parquet/default", &[4.0]),
        ("pets@refs/convert/parquet/default/0.csv", &[4.0]),
        ("pets@refs%2Fconvert%2Fparquet", &[4.0]),
    ] {
        assert_eq!(read(place).field::<f32>("features"), expected, "{place}");
    }
    read("pets").assert_fails(2, &["several splits", "data/test 0.csv", "data/train-0.csv"]);
    read("pets@v9/data").assert_fails(1, &["pets@v9", "RevisionNotFound"]);
    read("pets/gone.csv").assert_fails(1, &["gone.csv", "found no"]);
    read("").assert_fails(2, &["hf://datasets/OWNER/NAME"]);
    with_token("", "pets/data").assert_fails(1, &["HF_TOKEN"]);
    let requests = seen.requests.lock().unwrap();
    assert!(
        !requests.is_empty() && requests.iter().all(|request| !request.head.contains("hunter2"))
    );
}

#[test]
fn a_tokenizer_is_downloaded_by_name_once_into_the_hubs_own_cache() {
    let tokenizer = json!({
        "version": "1.0",
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": {"[PAD]": 0, "cat": 1, "dog": 2}, "unk_token": "[PAD]"},
    });
    let server = Server::start(move |request| {
        let (path, bytes) = (request.path(), tokenizer.to_string());
        if path == "/api/models/ann/tiny/revision/main" {
            reply(200, "", json!({"sha": "c1"}).to_string())
        } else if path.starts_with("/api/models/ann/tiny/tree/c1") {
            let file =
                |path| json!({"type": "file", "oid": "1", "size": bytes.len(), "path": path});
            reply(200, "", json!([file("tokenizer.json"), file("model.safetensors")]).to_string())
        } else if path == "/ann/tiny/resolve/c1/tokenizer.json" {
            ranged(request, bytes.as_bytes())
        } else {
            missing("RepoNotFound")
        }
    });
    let home = Folder::new();
    let texts = home.write("pets.txt", "dog cat\n");
    let with_model = |name: &str, is_offline: &str| {
        let mut program = Command::new(PROGRAM);
        program.env_clear().env("HF_ENDPOINT", format!("http://{}", server.address));
        program.env("HF_HOME", home.root()).env("HF_HUB_OFFLINE", is_offline);
        export_with(&mut program, &texts, &["--tokenizer", name])
    };

    with_model("ann/tiny", "1").assert_fails(2, &["ann/tiny", "hf download"]);
    assert!(server.requests().is_empty());
    assert_eq!(with_model("ann/tiny", "0").field::<i64>("input_ids"), [2, 1]);
    assert!(home.root().join("hub/models--ann--tiny/snapshots/c1/tokenizer.json").is_file());
    let asked = server.requests().len();
    assert_eq!(with_model("ann/tiny", "0").field::<i64>("input_ids"), [2, 1]);
    assert_eq!(server.requests().len(), asked);
    with_model("ann/gone", "0").assert_fails(1, &["ann/gone", "RepoNotFound"]);
}
