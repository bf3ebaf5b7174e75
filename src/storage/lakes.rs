//! Recognises Delta Lake, Iceberg and Hudi tables. Only their logs tell which files are current.

use std::path::Path;

use super::Files;
use super::litter::HUDI_FOLDER;

const DELTA: &str = "a Delta Lake";
const ICEBERG: &str = "an Iceberg";
const HUDI: &str = "a Hudi";

/// The kind of table that a source holds or lies in.
pub(super) fn find(source: &Path, files: &Files) -> Option<&'static str> {
    inside(files).or_else(|| match files.local_root() {
        Some(root) => {
            let root = Path::new(".").join(root).canonicalize().ok()?;
            root.ancestors()
                .find_map(|folder| marked(folder).or_else(|| holds_iceberg_data(folder)))
        }
        None => above_url(source.to_str().filter(|_| files.is_whole_folder())?),
    })
}

fn inside(files: &Files) -> Option<&'static str> {
    let by_path = |number| {
        let path = files.name(number);
        let mut parts = path.rsplit('/');
        match (parts.next(), parts.next()) {
            (_, Some("_delta_log")) => Some(DELTA),
            (Some(name), Some("metadata")) if is_iceberg_log(name) => Some(ICEBERG),
            _ => None,
        }
    };
    files.has_hudi_folder().then_some(HUDI).or_else(|| (0..files.len()).find_map(by_path))
}

fn is_iceberg_log(name: &str) -> bool {
    name.trim_end_matches(".gz").ends_with(".metadata.json")
}

fn marked(folder: &Path) -> Option<&'static str> {
    let marks = [("_delta_log", DELTA), (HUDI_FOLDER, HUDI)];
    marks.into_iter().find(|(mark, _)| folder.join(mark).is_dir()).map(|(_, kind)| kind)
}

fn holds_iceberg_data(folder: &Path) -> Option<&'static str> {
    let logs = folder.ends_with("data").then(|| folder.with_file_name("metadata"))?;
    let mut names = logs.read_dir().ok()?.flatten().map(|entry| entry.file_name());
    names.any(|name| is_iceberg_log(&name.to_string_lossy())).then_some(ICEBERG)
}

/// Each look is a request, so this climbs only out of folders that are named as a table's are. One
/// that fails finds nothing, since a user may be allowed to read just the folder that was named.
fn above_url(url: &str) -> Option<&'static str> {
    let (parent, name) = url.trim_end_matches('/').rsplit_once('/')?;
    let has = |folder: &str, keep: fn(&str) -> bool| {
        Files::find(format!("{parent}/{folder}"), keep).is_ok_and(|files| !files.is_empty())
    };
    if parent.ends_with('/') {
        None
    } else if name == "data" {
        has("metadata/", is_iceberg_log).then_some(ICEBERG)
    } else if !name.contains('=') {
        None
    } else if has("_delta_log/", |_| true) {
        Some(DELTA)
    } else if has(".hoodie/hoodie.properties", |_| true) {
        Some(HUDI)
    } else {
        above_url(parent)
    }
}
