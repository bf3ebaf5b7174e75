//! Hadoop's configuration files.

use std::path::PathBuf;

use crate::storage::remote::http::child_text;
use crate::storage::remote::settings::variable;

/// A property in one of them.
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
