//! The source has the shape that docs/architecture.md describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const CONTAINERS: [&str; 6] = ["folder", "lerobot", "lines", "manifest", "table", "tar"];
const MEDIA: [&str; 4] = ["audio", "image", "text", "values"];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter((path.extension() == Some("rs".as_ref())).then_some(path)),
    }
}

/// Without comments and unit tests.
fn code_of(file: &Path) -> String {
    let text = std::fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|own: char| !own.is_alphanumeric() && own != '_').filter(|word| !word.is_empty())
}

fn module_of(file: &Path) -> String {
    words(file.strip_prefix(source()).unwrap().to_str().unwrap()).next().unwrap().to_owned()
}

/// Each file of the library, and the other top modules that it names, directly or by what `lib.rs` exports.
fn imports() -> BTreeMap<PathBuf, BTreeSet<String>> {
    let files: Vec<_> = files_in(source())
        .into_iter()
        .filter(|file| !["bin", "lib"].contains(&&*module_of(file)))
        .collect();
    let mut owners: BTreeMap<_, _> =
        files.iter().map(|file| (module_of(file), module_of(file))).collect();
    for export in code_of(&source().join("lib.rs")).split("pub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        if let Some(module) = names.next().and_then(|first| owners.get(first).cloned()) {
            names.for_each(|name| _ = owners.entry(name.to_owned()).or_insert(module.clone()));
        }
    }
    let named = |file: &Path| {
        let code = code_of(file);
        let names = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => words(list.split(';').next().unwrap()).collect(),
            None => Vec::from_iter(words(rest).next()),
        });
        names
            .filter_map(|name| owners.get(name).cloned())
            .filter(|owner| *owner != module_of(file))
            .collect()
    };
    files.iter().map(|file| (file.clone(), named(file))).collect()
}

#[test]
fn at_most_five_files_lie_loose() {
    let loose: Vec<_> =
        files_in(source()).into_iter().filter(|file| file.parent() == Some(&source())).collect();
    assert!((1..=5).contains(&loose.len()), "{loose:?}");
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut left = BTreeMap::<_, BTreeSet<_>>::new();
    imports()
        .into_iter()
        .for_each(|(file, named)| left.entry(module_of(&file)).or_default().extend(named));
    assert!(left["loader"].contains("engine") && left["engine"].contains("batch"));
    while let Some((leaf, _)) =
        left.iter().find(|(_, named)| named.iter().all(|own| !left.contains_key(own)))
    {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "{left:#?}");
}

#[test]
fn containers_and_media_meet_only_in_open_and_in_the_ready_made_sources() {
    let mut faults = Vec::new();
    for (file, named) in imports() {
        let is_front = words(file.strip_prefix(source()).unwrap().to_str().unwrap())
            .any(|word| word == "sources");
        let forbidden = match &*module_of(&file) {
            own if CONTAINERS.contains(&own) => MEDIA.to_vec(),
            own if MEDIA.contains(&own) && !is_front => CONTAINERS.to_vec(),
            "engine" | "loader" => [&CONTAINERS[..], &MEDIA].concat(),
            _ => continue,
        };
        faults.extend(
            forbidden.into_iter().filter(|own| named.contains(*own)).map(|own| (file.clone(), own)),
        );
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
#[cfg(feature = "cli")]
fn every_option_that_a_message_names_exists() {
    let help = std::process::Command::new(env!("CARGO_BIN_EXE_batchwell"))
        .args(["run", "--help"])
        .output()
        .unwrap();
    let help = String::from_utf8(help.stdout).unwrap();
    let flags = help
        .split_whitespace()
        .filter_map(|word| word.strip_prefix("--"))
        .map(|flag| flag.replace('-', "_"));
    let mut known: BTreeSet<_> =
        flags.filter_map(|flag| words(&flag).next().map(String::from)).collect();
    known.extend(batchwell::open::definitions().iter().map(|option| option.name.to_owned()));
    let code: String = files_in(source()).iter().map(|file| code_of(file)).collect();
    let calls = ["option(\"", "option_as(\""].into_iter().flat_map(|call| code.split(call).skip(1));
    let named: BTreeSet<_> = calls.map(|rest| words(rest).next().unwrap().to_owned()).collect();
    assert!(named.contains("label_type"));
    assert_eq!(named.difference(&known).next(), None);
}
