//! A repository of Hugging Face's, whose README may list several configs.

use yaml_rust2::{Yaml, YamlLoader};

use crate::message::listing as listed;
use crate::storage::encoding;
use crate::storage::{Globs, Listing};
use crate::{Error, Result};

const README: &[u8] = b"README.md";
const MOST_BYTES: u64 = 4 << 20;

/// A README that cannot be read, or has no such header, lists none.
fn configs_in(listing: &Listing) -> Option<Vec<Yaml>> {
    let files = &listing.files;
    let number = (0..files.len())
        .find(|&number| files.name_bytes(number) == README)
        .filter(|_| files.is_whole_folder())?;
    let bytes = files.open(number).ok()?.head(MOST_BYTES).ok()?;
    let (header, _) =
        encoding::decode(&bytes).ok()?.trim_start().strip_prefix("---")?.split_once("\n---")?;
    YamlLoader::load_from_str(header).ok()?.first()?["configs"].as_vec().cloned()
}

/// The globs under `data_files`: one, a list of them, or a list of splits that each have some.
fn globs_in(files: &Yaml) -> Vec<String> {
    match files {
        Yaml::String(glob) => vec![glob.trim_start_matches("./").to_owned()],
        Yaml::Array(several) => several.iter().flat_map(globs_in).collect(),
        Yaml::Hash(_) => globs_in(&files["path"]),
        _ => Vec::new(),
    }
}

fn globs_of(config: &Yaml) -> Vec<String> {
    let (folder, globs) = (config["data_dir"].as_str(), globs_in(&config["data_files"]));
    match folder {
        Some(folder) if globs.is_empty() => vec![folder.to_owned()],
        Some(folder) => globs.iter().map(|glob| format!("{folder}/{glob}")).collect(),
        None => globs,
    }
}

/// Keeps the files of the default config, if there are several and the folder holds more than one.
pub(super) fn take_default(listing: &mut Listing, notes: &mut Vec<String>) -> Result<()> {
    let Some(configs) = configs_in(listing).filter(|configs| configs.len() > 1) else {
        return Ok(());
    };
    let name = |config: &Yaml| config["config_name"].as_str().unwrap_or_default().to_owned();
    let mut present = Vec::new();
    for config in &configs {
        let globs = Globs::new(&globs_of(config))?;
        if (0..listing.files.len()).any(|number| globs.matches(&listing.files.name(number))) {
            present.push((config, globs));
        }
    }
    let is_default =
        |config: &Yaml| config["default"].as_bool() == Some(true) || name(config) == "default";
    match present.iter().find(|(config, _)| is_default(config)) {
        Some((config, globs)) => {
            notes.push(format!("took the default config {:?} of the README", name(config)));
            listing.files.retain(|path| globs.matches(path));
        }
        None if present.len() > 1 => {
            let (source, names) =
                (listing.shown(), listed(present.iter().map(|(config, _)| name(config))));
            let example = globs_of(present[0].0).swap_remove(0);
            return Err(Error::config(format_args!(
                "{source}: its README lists the configs {names}, and none is the default; name the files of one, as in '{}/{example}'",
                source.trim_end_matches('/')
            )));
        }
        None => {}
    }
    Ok(())
}
