//! The manual's commands are valid, and its links lead somewhere. `src/manual.rs` compiles its Rust.
#![cfg(feature = "cli")]

use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(ROOT);
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "CHANGELOG.md"].map(|name| root.join(name)));
    let pages = paths.filter(|path| path.extension() == Some("md".as_ref()));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn each_command_has_valid_flags() {
    let mut count = 0;
    for (path, text) in pages() {
        let blocks = text.split("```sh").skip(1).map(|rest| rest.split("```").next().unwrap());
        for line in blocks.flat_map(str::lines).filter(|line| line.starts_with("batchwell ")) {
            // The help is printed once all that comes before it has been understood.
            let arguments = line["batchwell".len()..].split(" #").next().unwrap();
            let script = format!("\"$0\" {arguments} --help");
            let shell = ["-c", &script, env!("CARGO_BIN_EXE_batchwell")];
            let output = Command::new("sh").args(shell).output().unwrap();
            assert!(output.status.success(), "{path:?}: {}", output.stderr.escape_ascii());
            count += 1;
        }
    }
    assert!(count > 5);
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| -> String {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&c| c.is_alphanumeric() || c == '-').collect()
    };
    let mut broken = Vec::new();
    for (path, text) in pages() {
        for link in text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = std::fs::read_to_string(&target).unwrap_or_default();
            let mut anchors = text.lines().filter(|line| line.starts_with('#')).map(anchor);
            if !target.exists() || !(heading.is_empty() || anchors.any(|own| own == heading)) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn each_page_with_rust_is_compiled() {
    let listed = include_str!("../src/manual.rs");
    for (path, text) in pages() {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let is_listed =
            listed.split(|c: char| !c.is_alphabetic() && c != '-').any(|word| word == name);
        // `.ci/package` runs the README's.
        assert!(is_listed || name == "README" || !text.contains("```rust"), "{name}");
    }
}
