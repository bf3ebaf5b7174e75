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
        None => {
            let url = source.to_str()?;
            let folder = super::pattern::split_at_pattern(url)
                .map(|(folder, _)| folder.trim_end_matches('/'));
            match folder {
                _ if files.is_whole_folder() => above_url(url),
                Some(folder) if !files.is_empty() && !files.is_named_outright(0) => {
                    marked_url(folder).or_else(|| above_url(folder))
                }
                _ => None,
            }
        }
    })
}

fn inside(files: &Files) -> Option<&'static str> {
    let by_path = |path: &str| {
        let mut parts = path.rsplit('/');
        match (parts.next(), parts.next()) {
            (_, Some("_delta_log")) => Some(DELTA),
            (Some(name), Some("metadata")) if is_iceberg_log(name) => Some(ICEBERG),
            _ => None,
        }
    };
    files.has_hudi_folder().then_some(HUDI).or_else(|| files.names().find_map(|own| by_path(&own)))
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
    if parent.ends_with('/') {
        None
    } else if name == "data" {
        has(parent, "metadata/", is_iceberg_log).then_some(ICEBERG)
    } else if name.contains('=') {
        marked_url(parent).or_else(|| above_url(parent))
    } else {
        None
    }
}

fn marked_url(url: &str) -> Option<&'static str> {
    let marks = [("_delta_log/", DELTA), (".hoodie/hoodie.properties", HUDI)];
    marks.into_iter().find(|(mark, _)| has(url, mark, |_| true)).map(|(_, kind)| kind)
}

fn has(url: &str, path: &str, keep: fn(&str) -> bool) -> bool {
    Files::find(format!("{url}/{path}"), keep).is_ok_and(|files| !files.is_empty())
}
