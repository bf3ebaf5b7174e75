//! What both ways to HDFS share.

use std::path::PathBuf;
use std::sync::Arc;

use crate::storage::remote::http::child_text;
use crate::storage::remote::settings::variable;

/// What is known of the files that were opened last, the newest first.
pub(super) type Recent<T> = Vec<(String, Arc<T>)>;

/// What is known of a file. A new one takes the place of the oldest.
pub(super) fn entry_in<T: Default>(recent: &mut Recent<T>, path: &str) -> Arc<T> {
    const KEPT_FILES: usize = 64;
    if let Some((_, known)) = recent.iter().find(|(other, _)| other == path) {
        return Arc::clone(known);
    }
    recent.truncate(KEPT_FILES - 1);
    recent.insert(0, (path.to_owned(), Arc::default()));
    Arc::clone(&recent[0].1)
}

/// A property in one of Hadoop's configuration files.
pub(super) fn configured(file: &str, name: &str) -> Option<String> {
    let in_home = || Some(PathBuf::from(variable("HADOOP_HOME")?).join("etc/hadoop"));
    let folder = variable("HADOOP_CONF_DIR").map(PathBuf::from).or_else(in_home)?;
    let text = std::fs::read_to_string(folder.join(file)).ok()?;
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(&text, options).ok()?;
    let is_named = |property: &_| child_text(*property, "name").map(str::trim) == Some(name);
    let property = document.root_element().children().rfind(is_named)?;
    Some(child_text(property, "value")?.trim().to_owned())
}
