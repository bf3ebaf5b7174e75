//! Makes an output of each field, and finds the keys that were left out.

use super::{has_classes, values};
use crate::message::listing;
use crate::open::build::in_field;
use crate::open::fields::{Output, Request};
use crate::open::guess::guesser::Guesser;
use crate::open::guess::rows::CHAT_COLUMNS;
use crate::open::guess::shards::first_has;
use crate::open::input::Rows;
use crate::open::options::{AudioSpec, ImageSpec, TargetSpec, TextSpec};
use crate::open::spec::OutputSpec;
use crate::record::{Container, Form, Key, Value};
use crate::storage::Kind;
use crate::table::Table;
use crate::{Error, Result};

/// The containers in which a field's key is looked up.
pub(super) enum KeyLookup<'a> {
    Rows(&'a Rows),
    Shards(&'a dyn Container),
    /// `rows` are the metadata, which is then also the `table`, or the transcripts.
    Folder {
        files: &'a dyn Container,
        rows: Option<&'a dyn Container>,
        table: Option<&'a Rows>,
    },
}

impl KeyLookup<'_> {
    /// What has the values under a key, and whether they are files that are named by their extension.
    pub fn of(&self, key: &str) -> (&dyn Container, bool) {
        match *self {
            Self::Rows(rows) => (&**rows, false),
            Self::Shards(shards) => (shards, !key.starts_with("json.")),
            Self::Folder { files, rows: Some(rows), .. } if rows.has(key) || !files.has(key) => {
                (rows, false)
            }
            Self::Folder { files, .. } => (files, !key.starts_with("json.")),
        }
    }

    pub fn rows(&self) -> Option<&Rows> {
        match *self {
            Self::Rows(rows) => Some(rows),
            Self::Shards(_) => None,
            Self::Folder { table, .. } => table,
        }
    }

    pub fn table(&self) -> Option<&Table> {
        self.rows()?.table()
    }

    fn known_keys(&self) -> Vec<String> {
        match *self {
            Self::Rows(rows) => rows.known_keys(),
            Self::Shards(shards) => shards.known_keys(),
            Self::Folder { files, rows, .. } => {
                [Some(files), rows].into_iter().flatten().flat_map(|own| own.known_keys()).collect()
            }
        }
    }

    /// For a field without a key: that of its own name, or a `usual` one, or else the only one that suits.
    pub fn only_key(
        &self,
        name: &Option<String>,
        usual: &[&str],
        suits: impl Fn(&str) -> bool,
    ) -> Result<String> {
        if let Some(name) =
            name.as_ref().filter(|name| self.rows().is_some_and(|rows| rows.has(name)))
        {
            return Ok(name.clone());
        }
        let known = self.known_keys();
        let suited: Vec<_> = known.iter().filter(|key| suits(key)).collect();
        let preferred = name.iter().map(String::as_str).chain(usual.iter().copied());
        match (
            preferred
                .into_iter()
                .find_map(|own| suited.iter().find(|key| key.trim_end_matches(".bytes") == own)),
            &suited[..],
        ) {
            (Some(key), _) | (None, [key]) => Ok((*key).clone()),
            (None, []) => Err(Error::config(format_args!(
                "give its key, since none suits it; there are {}",
                listing(&known)
            ))),
            (None, several) => Err(Error::config(format_args!(
                "give its key, which could be any of {}",
                listing(several)
            ))),
        }
    }

    /// The key of a picture or a clip. None stands for the record's own file.
    fn key_of_medium(
        &self,
        name: &Option<String>,
        key: &Option<String>,
        kind: Kind,
    ) -> Result<Option<String>> {
        let holds_kind = |key: &str| {
            let is_of_kind = |value: Value<'_>, key: &Key| {
                Ok(match value {
                    Value::Bytes(bytes) if kind.starts_so(bytes) => true,
                    other => Kind::of_name(other.into_text(key)?.trim()) == Some(kind),
                })
            };
            self.of(key).0.first_values(key, Form::File(kind), is_of_kind).contains(&true)
        };
        // Hugging Face's `{bytes, path}` is one key.
        let is_beside_bytes = |rows: &Rows, key: &str| {
            key.strip_suffix(".path")
                .is_some_and(|outer| rows.starts_with_file(&format!("{outer}.bytes"), |_| true))
        };
        Ok(match (self, key) {
            (Self::Rows(rows), Some(key)) => Some(rows.key_of_files(key)),
            (Self::Rows(rows), None) => Some(
                self.only_key(name, &[], |key| holds_kind(key) && !is_beside_bytes(rows, key))?,
            ),
            (Self::Shards(shards), None) => {
                let is_of_kind = |key: &str| Kind::of_name(&format!(".{key}")) == Some(kind);
                // One shard may have JPEGs for some samples and PNGs for others.
                let only = self.only_key(name, &[], |key| {
                    is_of_kind(key) && first_has(*shards, key, Form::Bytes)
                })?;
                Some(only).filter(|only| Some(only) == name.as_ref())
            }
            (_, key) => key.clone(),
        })
    }

    fn key_of_text(&self, spec: &TextSpec) -> Result<String> {
        if let Some(key) = &spec.key {
            return Ok(key.clone());
        } else if spec.chat_template.is_some() {
            let has_chat = |key: &&&str| self.rows().is_some_and(|rows| rows.has_chat(key));
            let names = spec
                .name
                .as_deref()
                .into_iter()
                .chain(CHAT_COLUMNS[..3].iter().copied())
                .collect::<Vec<_>>();
            return names
                .iter()
                .find(has_chat)
                .map_or_else(|| self.only_key(&None, &[], |_| false), |key| Ok((*key).to_owned()));
        }
        let is_text = |key: &str| {
            let (container, is_file) = self.of(key);
            let firsts = || container.first_values(key, Form::Any, |value, _| value.into_json());
            // The paths of a sample's files are no text to learn.
            let is_prose = |own: &serde_json::Value| {
                own.as_str().is_some_and(|text| Kind::of_name(text).is_none())
            };
            let is_typed_text = self
                .table()
                .and_then(|table| table.column_if_any(key))
                .is_none_or(|column| column.is_string());
            if is_file {
                key == "txt"
            } else {
                is_typed_text && firsts().first().is_some_and(is_prose)
            }
        };
        self.only_key(&spec.name, &["text", "txt"], is_text)
    }
}

/// Of the fields that have classes, only the first gets an output: the guesser's label, or a picture with `targets`.
pub(super) fn add_outputs(
    guesser: &mut Guesser<'_>,
    lookup: &KeyLookup<'_>,
    targets: Option<TargetSpec>,
) -> Result<()> {
    let (label, fields) = (guesser.label.take(), &guesser.options.fields);
    let first_classed = fields.iter().position(has_classes);
    for (at, field @ Output(request)) in fields.iter().enumerate() {
        if has_classes(field) && Some(at) != first_classed {
            continue;
        }
        let make = || {
            Ok(match request {
                Request::Image(own) => {
                    let key = lookup.key_of_medium(&own.name, &own.key, own.medium().kind())?;
                    let targets =
                        targets.clone().filter(|_| has_classes(field)).or(own.targets.clone());
                    OutputSpec::Image(with_defaults(ImageSpec { key, targets, ..own.clone() }))
                }
                Request::Audio(own) => OutputSpec::Audio(AudioSpec {
                    key: lookup.key_of_medium(&own.name, &own.key, Kind::Audio)?,
                    ..own.clone()
                }),
                Request::Text(own) => OutputSpec::Text(TextSpec {
                    key: Some(lookup.key_of_text(own)?),
                    ..own.clone()
                }),
                Request::Label(own) => {
                    let reason =
                        guesser.notes.last().map_or("the source has no labels", String::as_str);
                    let mut found = label.clone().ok_or_else(|| Error::config(reason))?;
                    found.name.clone_from(&own.name);
                    OutputSpec::Label(found)
                }
                Request::Numbers(own) => OutputSpec::Numbers(values::numbers(lookup, own, false)?),
                Request::Ids(own) => OutputSpec::Ids(values::numbers(lookup, own, true)?),
                Request::Value(own) => values::value(lookup, own)?,
            })
        };
        let output = make().map_err(|cause| in_field(request.name(), cause))?;
        guesser.outputs.push(output);
    }
    Ok(())
}

/// Writes the default size and transform into the spec, so that it does not depend on a release's
/// defaults.
fn with_defaults(mut spec: ImageSpec) -> ImageSpec {
    if spec.steps.is_none() && spec.buckets.is_empty() {
        spec.size.get_or_insert(ImageSpec::SIZE);
        spec.transform.get_or_insert(ImageSpec::preset(spec.targets.is_some()));
    }
    spec
}
