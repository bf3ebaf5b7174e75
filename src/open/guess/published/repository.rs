//! A repository of Hugging Face's, whose README may declare its configs, and the files of their splits.

use std::collections::HashSet;

use yaml_rust2::{Yaml, YamlLoader};

use super::tree::Tree;
use super::{Selection, by_names, choosing};
use crate::message::{listing, option_as};
use crate::open::Options;
use crate::storage::{Globs, Kind, Listing};
use crate::{Error, Result};

const README: &str = "README.md";

struct Config {
    name: String,
    is_default: bool,
    /// Each with its globs. If there are none, the files in `folder` are split by their names.
    splits: Vec<(String, Vec<String>)>,
    folder: String,
    separator: Option<u8>,
    /// Whether the first line of its CSV files is a row, since the README names the columns.
    lacks_header: bool,
}

fn text(value: &Yaml) -> Option<String> {
    match value {
        Yaml::String(own) | Yaml::Real(own) => Some(own.clone()),
        Yaml::Integer(number) => Some(number.to_string()),
        _ => None,
    }
}

impl Config {
    fn of(yaml: &Yaml) -> Self {
        let folder = text(&yaml["data_dir"])
            .map(|own| format!("{}/", own.trim_matches('/')))
            .unwrap_or_default();
        let folder = folder.trim_start_matches("./").to_owned();
        let globs = |paths: &Yaml| -> Vec<_> {
            let all = paths
                .as_vec()
                .map_or(std::slice::from_ref(paths), Vec::as_slice)
                .iter()
                .filter_map(text);
            all.map(|glob| format!("{folder}{}", glob.trim_start_matches("./"))).collect()
        };
        let splits = match &yaml["data_files"] {
            Yaml::Array(all) if all.iter().all(Yaml::is_hash) => all
                .iter()
                .filter_map(|own| Some((text(&own["split"])?, globs(&own["path"]))))
                .collect(),
            Yaml::Hash(all) => {
                all.iter().filter_map(|(split, paths)| Some((text(split)?, globs(paths)))).collect()
            }
            Yaml::BadValue | Yaml::Null => Vec::new(),
            paths => vec![("train".to_owned(), globs(paths))],
        };
        let name = text(&yaml["config_name"]).unwrap_or("default".to_owned());
        let separator = yaml["sep"]
            .as_str()
            .or(yaml["delimiter"].as_str())
            .and_then(|own| <[u8; 1]>::try_from(own.as_bytes()).ok());
        Self {
            is_default: yaml["default"].as_bool() == Some(true) || name == "default",
            name,
            splits,
            folder,
            separator: separator.map(|[own]| own),
            lacks_header: match yaml["header"] {
                Yaml::Null => true,
                Yaml::Integer(_) => false,
                _ => ["column_names", "names"].iter().any(|&key| yaml[key].is_array()),
            },
        }
    }
}

/// A README without such a header declares none.
fn configs(tree: &Tree<'_>) -> Result<Vec<Config>> {
    let Some(number) = tree.files.position(README).filter(|_| tree.files.is_whole_folder()) else {
        return Ok(Vec::new());
    };
    let text = tree.text(number).unwrap_or_default().replace("\r\n", "\n").replace('\r', "\n");
    let header =
        text.trim_start().strip_prefix("---").and_then(|rest| Some(rest.split_once("\n---")?.0));
    let Some(header) = header.filter(|own| own.contains("\nconfigs:")) else {
        return Ok(Vec::new());
    };
    let parsed = YamlLoader::load_from_str(header).map_err(|cause| {
        Error::at(tree.files.describe(number), format!("its header is broken: {cause}"))
    })?;
    let all = parsed.iter().filter_map(|own| own["configs"].as_vec()).flatten();
    // Old cards list only the names.
    Ok(all.filter(|own| own.is_hash()).map(Config::of).collect())
}

pub(super) fn select(
    tree: &Tree<'_>,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Option<Selection>> {
    let (configs, mut rest) = (configs(tree)?, Options { config: None, ..options.clone() });
    if configs.is_empty() {
        // The Hub's own conversion to Parquet has a folder for each config, and no README.
        let folder = options
            .config
            .as_ref()
            .map(|own| format!("{own}/"))
            .filter(|own| tree.below(own).any(|own| !own.firsts("parquet").is_empty()));
        return folder
            .filter(|_| tree.files.is_whole_folder())
            .map(|own| by_names(tree.list(&own)?, &rest, notes))
            .transpose();
    }
    let config = chosen(tree, &configs, options, notes)?;
    rest.csv.separator = rest.csv.separator.or(config.separator);
    if config.lacks_header && rest.csv.header_line.is_none() {
        rest.csv.header_line = Some(0);
        notes.push("the README says that the files have no header, so their columns are named 0, 1 and so on".to_owned());
    }
    if config.splits.is_empty() {
        if tree.below(&config.folder).next().is_none() {
            return Err(tree.missing(
                &config.folder,
                format_args!("the README has it for the config {:?}", config.name),
            ));
        }
        return by_names(tree.list(&config.folder)?, &rest, notes).map(Some);
    }
    let names: Vec<_> = config.splits.iter().map(|(name, _)| name.clone()).collect();
    let split = choosing::one(tree, options.split.as_deref(), &names)?;
    let globs: Vec<_> = config
        .splits
        .iter()
        .filter(|(name, _)| *name == split)
        .flat_map(|(_, globs)| globs.clone())
        .collect();
    Ok(Some(Selection { listing: declared(tree, &globs, &split)?, options: rest }))
}

fn chosen<'c>(
    tree: &Tree<'_>,
    configs: &'c [Config],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<&'c Config> {
    let (source, names) = (tree.listing.shown(), listing(configs.iter().map(|own| &own.name)));
    match (&options.config, configs, configs.iter().find(|own| own.is_default)) {
        (Some(name), ..) => configs.iter().find(|own| own.name == *name).ok_or_else(|| {
            Error::config(format_args!(
                "{source}: it has no config {name:?}; its README lists {names}"
            ))
        }),
        (None, [only], _) => Ok(only),
        (None, _, Some(default)) => {
            notes.push(format!("took the default config {:?} of the README", default.name));
            Ok(default)
        }
        (None, _, None) => Err(Error::config(format_args!(
            "{source}: its README lists the configs {names}, and none is the default; take one as in {}",
            option_as("config", &configs[0].name)
        ))),
    }
}

fn declared(tree: &Tree<'_>, globs: &[String], split: &str) -> Result<Listing> {
    let why = format!(
        "the README has it for the split {split:?}. To read the files that are there, name them with a glob"
    );
    let (all, mut listing) = (Globs::new(globs)?, tree.listing.clone());
    listing.files.retain(|path| all.matches(path));
    for glob in globs {
        let own = Globs::new(std::slice::from_ref(glob))?;
        if listing.files.position(glob).is_none()
            && !listing.files.names().any(|path| own.matches(&path))
        {
            return Err(tree.missing(glob, why));
        }
    }
    if let Some(part) = missing_part(&listing) {
        return Err(tree.missing(&part, why));
    }
    // Class folders, and the paths in metadata, start from the folder of the split.
    let start = |glob: &String| {
        glob[..glob.find(['*', '?', '[']).unwrap_or(glob.len())]
            .rsplit_once('/')
            .map_or(String::new(), |(own, _)| format!("{own}/"))
    };
    let folder = globs
        .iter()
        .map(start)
        .min()
        .filter(|first| globs.iter().all(|own| own.starts_with(first)))
        .unwrap_or_default();
    let is_sample = |path: &str| Kind::of_name(path).is_some_and(Kind::is_medium);
    if listing.files.names().any(|path| is_sample(&path)) {
        listing = tree.list(&folder)?;
        let is_metadata = |path: &str| {
            path.rsplit('/').next().is_some_and(|name| name.to_lowercase().starts_with("metadata."))
        };
        listing.files.retain(|path| {
            all.matches(&[&folder, path].concat()) || (is_metadata(path) && !path.contains('/'))
        });
    }
    listing.files.are_declared = true;
    Ok(listing)
}

/// The part that should follow one such as `train-00001-of-00003.parquet`. Each may have a hash of its own after that.
fn missing_part(listing: &Listing) -> Option<String> {
    let numbered = |path: &str| {
        let (front, rest) = path.rsplit_once("-of-")?;
        let (table, count) = (
            front.trim_end_matches(char::is_numeric),
            rest.split(|own: char| !own.is_numeric()).next()?,
        );
        Some((
            table.to_owned(),
            count.parse::<u64>().ok()?,
            front[table.len()..].parse::<u64>().ok()?,
            count.len(),
        ))
    };
    let there: Vec<_> = listing.files.names().filter_map(|path| numbered(&path)).collect();
    let known: HashSet<_> = there.iter().collect();
    there.iter().find_map(|(table, count, number, digits)| {
        // They count from 0, or from 1.
        let mut neighbours = [number + 1, number.saturating_sub(1)]
            .into_iter()
            .filter(|other| (1..*count).contains(other));
        let lacking =
            neighbours.find(|other| !known.contains(&(table.clone(), *count, *other, *digits)));
        let has_an_end =
            [0, *count].iter().any(|end| known.contains(&(table.clone(), *count, *end, *digits)));
        lacking
            .or((!has_an_end).then_some(0))
            .map(|other| format!("{table}{other:0digits$}-of-{count:0digits$}*"))
    })
}
