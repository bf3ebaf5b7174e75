//! What the folder `meta` says: the features, the tasks, and where each episode's rows and frames are.

use std::collections::{BTreeMap, HashMap};
use std::ops::{ControlFlow, Range};

use serde::Deserialize;
use serde_json::Value as Json;

use crate::error::require;
use crate::lines::LineFiles;
use crate::record::{Container, Form, Keys};
use crate::storage::{Files, Kind};
use crate::table::Table;
use crate::{BoxError, Error, Result};

pub(crate) const INFO: &str = "meta/info.json";
const MOST_INFO_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
pub(crate) struct Info {
    codebase_version: String,
    pub features: BTreeMap<String, Feature>,
    /// Each split's name, and its range of episodes, as in `0:50`.
    #[serde(default)]
    pub splits: BTreeMap<String, String>,
    data_path: String,
    video_path: Option<String>,
    chunks_size: Option<i64>,
}

#[derive(Deserialize)]
pub(crate) struct Feature {
    pub dtype: String,
    pub shape: Vec<usize>,
    #[serde(default)]
    names: Json,
    #[serde(default)]
    info: Json,
    /// Older datasets have this in the place of `info`, or beside it.
    #[serde(default)]
    video_info: Json,
}

impl Feature {
    pub fn is_video(&self) -> bool {
        self.dtype == "video"
    }

    fn stated(&self, key: &str) -> &Json {
        self.info.get(key).unwrap_or(&self.video_info[key])
    }

    pub fn is_depth(&self) -> bool {
        ["is_depth_map", "video.is_depth_map"].iter().any(|key| self.stated(key) == true)
    }

    /// A camera's height and width.
    pub fn size(&self) -> Option<(usize, usize)> {
        let stated = |key: &str| Some(self.stated(key).as_u64()? as usize);
        let has_channels_first =
            self.names[0].as_str().is_some_and(|name| name.starts_with("channel"));
        stated("video.height").zip(stated("video.width")).or(match self.shape[..] {
            [channels, height, width] if channels <= 4 && (has_channels_first || width > 4) => {
                Some((height, width))
            }
            [height, width, _] => Some((height, width)),
            _ => None,
        })
    }
}

/// Where one episode is. Paths are from the root.
pub(super) struct Episode {
    pub number: i64,
    /// The Parquet file that has its rows.
    pub rows: String,
    /// For each camera, its video and the seconds of that which are the episode's.
    pub videos: Vec<(String, Range<f64>)>,
}

pub(super) fn missing_file(all: &Files, path: &str, why: &str) -> Error {
    let mut own = all.emptied();
    own.push(path.as_bytes());
    Error::data(format_args!("{}: this file is missing; {why}", own.describe(0)))
}

/// The files that `is_kept` passes. If there are none, the error names `example`.
fn required_files(
    all: &Files,
    is_kept: impl FnMut(&str) -> bool,
    example: &str,
    why: &str,
) -> Result<Files> {
    let mut own = all.clone();
    own.narrow_to(is_kept);
    if own.is_empty() { Err(missing_file(all, example, why)) } else { Ok(own) }
}

/// Shows `visit` the values that each row has under these names.
fn for_each_row(
    rows: &dyn Container,
    names: &[String],
    mut visit: impl FnMut(&[Json]) -> Result<(), BoxError>,
) -> Result<()> {
    let keys = Keys::of(names, Form::Any);
    rows.scan(&keys, &mut |_, record| {
        let record = record?;
        visit(&keys.iter().map(|key| record.json(key)).collect::<Result<Vec<_>, _>>()?)
            .map(ControlFlow::Continue)
    })
}

fn integer(value: &Json) -> Result<i64, BoxError> {
    value.as_i64().ok_or_else(|| format!("{value} is not a whole number").into())
}

/// Fills in a template in Python's form, such as `file-{file_index:03d}.mp4`.
fn fill_template(
    template: &str,
    camera: &str,
    numbers: &[(&str, i64)],
) -> Result<String, BoxError> {
    let mut parts = template.split('{');
    let mut path = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let unknown = || format!("the path {template:?} in {INFO} cannot be filled in");
        let (field, rest) = part.split_once('}').ok_or_else(unknown)?;
        let (name, form) = field.split_once(':').unwrap_or((field, ""));
        let digits = usize::from(form.trim_end_matches('d').parse::<u8>().unwrap_or(0));
        let number = numbers
            .iter()
            .find(|own| own.0 == name)
            .map(|(_, number)| format!("{number:0digits$}"));
        path += &number.or((name == "video_key").then(|| camera.to_owned())).ok_or_else(unknown)?;
        path += rest;
    }
    Ok(path)
}

impl Info {
    pub fn read(all: &Files) -> Result<Self> {
        let number = all
            .position(INFO)
            .ok_or_else(|| missing_file(all, INFO, "it describes a LeRobot dataset"))?;
        let read = || {
            let text = all.small_text(number, MOST_INFO_BYTES)?;
            let version = serde_json::from_str::<Json>(&text)?["codebase_version"].take();
            require!(
                version
                    .as_str()
                    .is_some_and(|own| own.starts_with("v2.") || own.starts_with("v3.")),
                "its version is {version}, but LeRobot's v2 and v3 are read"
            );
            Ok::<_, BoxError>(serde_json::from_str(&text)?)
        };
        read().map_err(|cause| Error::at(all.describe(number), cause))
    }

    /// Whether several episodes lie in one file, as in version 3. In version 2, each has files of its own.
    pub(super) fn shares_files(&self) -> bool {
        self.codebase_version.starts_with("v3.")
    }

    pub fn cameras(&self) -> impl Iterator<Item = &str> {
        self.features.iter().filter(|(_, own)| own.is_video()).map(|(name, _)| &**name)
    }

    pub(super) fn tasks(&self, all: &Files) -> Result<HashMap<i64, String>> {
        let path = if self.shares_files() { "meta/tasks.parquet" } else { "meta/tasks.jsonl" };
        let (files, mut tasks) = (
            required_files(all, |own| own == path, path, "it has the text of each task")?,
            HashMap::new(),
        );
        let rows: Box<dyn Container> = if self.shares_files() {
            Box::new(Table::of_files(Kind::Parquet, files)?)
        } else {
            Box::new(LineFiles::json(files, None))
        };
        // pandas stores an index that has no name under the second of these.
        let text = if rows.has("task") { "task" } else { "__index_level_0__" };
        for_each_row(&*rows, &["task_index".to_owned(), text.to_owned()], |row| {
            tasks.insert(
                integer(&row[0])?,
                row[1].as_str().ok_or("the task is no text")?.to_owned(),
            );
            Ok(())
        })?;
        Ok(tasks)
    }

    pub(super) fn episodes(&self, all: &Files) -> Result<Vec<Episode>> {
        const WHY: &str = "it lists the episodes";
        let (mut episodes, mut names) = (Vec::new(), vec!["episode_index".to_owned()]);
        let video_path = self.video_path.as_deref().unwrap_or_default();
        if self.shares_files() {
            let files = required_files(
                all,
                |own| own.starts_with("meta/episodes/") && own.ends_with(".parquet"),
                "meta/episodes/chunk-000/file-000.parquet",
                WHY,
            )?;
            names.extend(["data/chunk_index", "data/file_index"].map(str::to_owned));
            names.extend(self.cameras().flat_map(|camera| {
                ["chunk_index", "file_index", "from_timestamp", "to_timestamp"]
                    .map(|own| format!("videos/{camera}/{own}"))
            }));
            for_each_row(&Table::of_files(Kind::Parquet, files)?, &names, |row| {
                let path = |template, camera, own: &[Json]| {
                    fill_template(
                        template,
                        camera,
                        &[("chunk_index", integer(&own[0])?), ("file_index", integer(&own[1])?)],
                    )
                };
                let video = |(camera, own): (_, &[Json])| {
                    Ok((
                        path(video_path, camera, own)?,
                        own[2].as_f64().ok_or("`from_timestamp` is no number")?
                            ..own[3].as_f64().ok_or("`to_timestamp` is no number")?,
                    ))
                };
                let videos = self.cameras().zip(row[3..].chunks(4)).map(video);
                let videos = videos.collect::<Result<_, BoxError>>()?;
                episodes.push(Episode {
                    number: integer(&row[0])?,
                    rows: path(&self.data_path, "", &row[1..])?,
                    videos,
                });
                Ok(())
            })?;
        } else {
            const PATH: &str = "meta/episodes.jsonl";
            for_each_row(
                &LineFiles::json(required_files(all, |own| own == PATH, PATH, WHY)?, None),
                &names,
                |row| {
                    let number = integer(&row[0])?;
                    let numbers = [
                        ("episode_index", number),
                        ("episode_chunk", number / self.chunks_size.unwrap_or(1000).max(1)),
                    ];
                    let videos = self
                        .cameras()
                        .map(|camera| {
                            Ok((fill_template(video_path, camera, &numbers)?, 0.0..f64::INFINITY))
                        })
                        .collect::<Result<_, BoxError>>()?;
                    episodes.push(Episode {
                        number,
                        rows: fill_template(&self.data_path, "", &numbers)?,
                        videos,
                    });
                    Ok(())
                },
            )?;
        }
        Ok(episodes)
    }
}
