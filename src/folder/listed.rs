//! Files that the rows of a table or of JSON name, by their paths or by ids.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::records::Origin;
use super::{FileList, FolderRecords};
use crate::error::require;
use crate::message::option;
use crate::record::{Check, Container, Form, Key, Keys, LoadedRecords, Record, Records, Value};
use crate::storage::{Files, Kind};
use crate::{BoxError, Error, Result};

/// How a row's value leads to its file, from the folder of the list.
#[derive(Clone, Copy, Default)]
pub(crate) struct PathRule<'a> {
    /// The value goes in the place of its `{}`.
    pub pattern: Option<&'a str>,
    /// The value is a file's name, with or without its extension, anywhere below this folder.
    pub ids_in: Option<&'a str>,
}

/// The path or the id that a value spells.
pub(crate) fn path_in(value: Value<'_>, key: &Key) -> Result<Vec<u8>, BoxError> {
    let written = match value {
        Value::Bytes(path) => path.trim_ascii().to_vec(),
        Value::Text(path) => path.trim_ascii().into(),
        other => match other.into_json()? {
            serde_json::Value::Number(id) => id.to_string().into_bytes(),
            serde_json::Value::Array(list) => match &list[..] {
                [serde_json::Value::String(only)] => only.trim_ascii().into(),
                _ => {
                    let (name, count) = (&key.name, list.len());
                    return Err(format!(
                        "{name:?} lists {count} files, not one; the first is \"{name}.0\""
                    )
                    .into());
                }
            },
            _ => return Err(format!("{:?} holds neither a path nor an id", key.name).into()),
        },
    };
    // SpeechBrain's paths start with a placeholder for the dataset's folder.
    let bare =
        [&b"{data_root}/"[..], b"$data_root/"].iter().find_map(|root| written.strip_prefix(*root));
    let written = bare.map(<[u8]>::to_vec).unwrap_or(written);
    if written.is_empty() { Err("the path is empty".into()) } else { Ok(written) }
}

/// Keeps a row as a bad sample. Each list of paths that lacks its own gets one that is never opened.
pub(super) fn add_bad_row<'a>(
    rows: &mut LoadedRecords,
    lists: impl Iterator<Item = &'a mut Files>,
    file: &str,
    cause: BoxError,
) -> Result<(), BoxError> {
    rows.push_fault(file, None, cause)?;
    lists.filter(|paths| paths.len() < rows.len()).for_each(|paths| paths.push(b""));
    Ok(())
}

impl FolderRecords {
    /// A record for each row. A row that fails `check` is an error, or for named fields a bad sample.
    pub fn listed(
        rows: &dyn Container,
        keys: &Keys,
        rule: PathRule<'_>,
        check: &Check<'_>,
    ) -> Result<Self> {
        let (before, after) = rule.pattern.unwrap_or("{}").split_once("{}").ok_or_else(|| {
            Error::config(format_args!(
                "{} needs {{}} in the place of each value, as in 'train/{{}}.png'",
                option("path_pattern")
            ))
        })?;
        let kind_of = |key: &Key| if let Form::File(kind) = key.form { Some(kind) } else { None };
        let mut lists: Vec<_> = keys
            .iter()
            .filter_map(|key| Some((key, kind_of(key)?, rows.files().emptied())))
            .collect();
        let mut loaded = LoadedRecords::new(keys, |key| kind_of(key).is_none());
        let mut paths = crate::prepare::Loading::new("split the list into several");
        rows.scan(keys, &mut |file, record| {
            paths.grow_to(lists.iter().map(|(.., own)| own.held_bytes()).sum())?;
            let mut add = |record: Record<'_>| {
                for (key, _, files) in &mut lists {
                    files.push_written(
                        &[before.as_bytes(), &path_in(record.get(key)?, key)?, after.as_bytes()]
                            .concat(),
                    );
                }
                loaded.push(record, check)
            };
            match record.and_then(|record| add(record).map_err(|cause| record.values.locate(cause)))
            {
                Err(cause) if keys.are_for_fields => add_bad_row(
                    &mut loaded,
                    lists.iter_mut().map(|(.., paths)| paths),
                    file,
                    cause,
                )?,
                other => other?,
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let (place, mut origins, mut own) =
            (rows.files().describe(0), vec![Origin::Row; keys.len()], None);
        for (key, kind, files) in lists {
            let mut files = files.require_some(place.as_ref(), kind.plural())?;
            if let Some(folder) = rule.ids_in {
                files = by_ids(&files, kind, folder).map_err(|cause| Error::at(&place, cause))?;
            }
            origins[key.at] = match own {
                None => Origin::File,
                Some(_) => Origin::Beside(Arc::new(files.clone()), (0..files.len()).collect()),
            };
            own.get_or_insert(files);
        }
        let list = FileList::unlabeled(own.ok_or_else(|| Error::config("no key names a file"))?);
        Ok(Self { list, origins, rows: Some(Arc::new(loaded)), row_numbers: None })
    }
}

/// Lists the files of a kind below the root of `list`. The function that it returns gives the paths that an id may stand for.
pub(crate) fn files_by_name(
    list: &Files,
    kind: Kind,
) -> Result<impl Fn(&str) -> Vec<String> + use<>> {
    let root = std::path::Path::new(".").join(list.local_root().unwrap_or(".".as_ref()));
    let found = Files::find(root, |path| Kind::of_name(path) == Some(kind))?;
    let mut by_name = HashMap::<String, Vec<usize>>::new();
    for (number, path) in found.names().enumerate() {
        let name = path.rsplit('/').next().unwrap_or(&path);
        for key in [name, without_extension(name)] {
            by_name.entry(key.to_owned()).or_default().push(number);
        }
    }
    Ok(move |id: &str| {
        let own = by_name.get(id.rsplit('/').next().unwrap_or(id)).into_iter().flatten();
        // A whole path may be that of another machine.
        let ends_so = |path: &str| {
            format!("/{path}").ends_with(&format!("/{id}"))
                || (id.starts_with('/') && id.ends_with(&format!("/{path}")))
        };
        let paths = own.map(|&number| found.name(number).into_owned());
        paths.filter(|path| ends_so(path) || ends_so(without_extension(path))).collect()
    })
}

fn by_ids(ids: &Files, kind: Kind, folder: &str) -> Result<Files> {
    let (paths_of, mut files) = (files_by_name(ids, kind)?, ids.emptied());
    for id in ids.names() {
        // That of a bad row, which is never opened.
        if id.is_empty() {
            files.push(b"");
            continue;
        }
        let mut own = paths_of(&id);
        own.retain(|path| path.starts_with(folder));
        let (count, kinds) = (own.len(), kind.plural());
        require!(
            count == 1,
            "{count} {kinds} in {folder:?} are named {id:?}; say where they are with {}",
            option("path_pattern")
        );
        files.push(own[0].as_bytes());
    }
    Ok(files)
}

fn without_extension(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem)
}
