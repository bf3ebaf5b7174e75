//! Datasets as they are published, opened from their roots with no option but the split.

mod compressed;
mod megatron;
mod repositories;
mod scenes;
mod speech;

use crate::files::program::Export;
use crate::support::*;

impl Folder {
    fn remove(&self, path: &str) {
        let path = self.root().join(path);
        std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path)).unwrap();
    }

    /// It also checks that the spec gives the same files.
    #[track_caller]
    fn export_twice(&self, line: &str) -> Export {
        let (first, spec) =
            (self.export(line), self.json(&format!("check {line}"))["spec"].to_string());
        self.write(".spec.json", spec);
        assert_eq!(first.all_files(), self.export("--spec=.spec.json").all_files(), "{line}");
        first
    }

    #[track_caller]
    fn classes(&self, line: &str) -> Vec<String> {
        let classes = &self.json(&format!("check {line}"))["classes"];
        classes
            .as_array()
            .unwrap()
            .iter()
            .map(|own| own["name"].as_str().unwrap().to_owned())
            .collect()
    }
}
