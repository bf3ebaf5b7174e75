//! A LeRobot dataset as a container. A record is a row of its tables, with these keys besides:
//!
//! | Key | Value |
//! |---|---|
//! | `task` | The text of the row's task |
//! | `CAMERA` | The video that has the row's frame |
//! | `CAMERA.timestamp` | The second at which that frame is shown in it |

mod meta;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::meta::{Feature, INFO, Info};
use crate::error::require;
use crate::order::derive_key;
use crate::record::{
    Check, Container, Form, Key, Keys, Reach, Record, RecordStream, Records, Sink, Value, Values,
    Visit, Visitor,
};
use crate::storage::{Files, Kind};
use crate::table::Table;
use crate::{BoxError, Context, Error, Filter, Result, SourceInfo};

pub(crate) const EPISODE: &str = "episode_index";
pub(crate) const TASK: &str = "task";
/// Times are stored as `f32`.
const ROUNDING_SECONDS: f64 = 1e-4;
pub(crate) const TIME_ENDING: &str = ".timestamp";

#[derive(Clone)]
pub(crate) struct Episodes {
    pub table: Table,
    metadata: Arc<Metadata>,
}

struct Metadata {
    tasks: HashMap<i64, String>,
    cameras: Vec<Camera>,
    /// Whether the tables hold pictures, and so are too large to load.
    has_pictures: bool,
}

struct Camera {
    name: String,
    /// Why it cannot be read. That is an error only once a key asks for it, since people download only the cameras
    /// that they need.
    refusal: Option<Error>,
    videos: Files,
    /// Each episode's video, and the seconds of that which are the episode's.
    episodes_in_videos: HashMap<i64, (usize, Range<f64>)>,
}

/// The files at some paths, each once, and the number of each path's file among them.
fn files_at<'a>(
    all: &Files,
    paths: impl Iterator<Item = &'a String>,
    why: &str,
) -> Result<(Files, Vec<usize>)> {
    let (mut chosen, mut numbers) = (Vec::new(), HashMap::new());
    let number = |path: &String| {
        let position = all.position(path).ok_or_else(|| meta::missing_file(all, path, why))?;
        Ok(*numbers.entry(position).or_insert_with(|| {
            chosen.push(position);
            chosen.len() - 1
        }))
    };
    let (numbers, mut files) = (paths.map(number).collect::<Result<_>>()?, all.clone());
    files.select(&chosen);
    Ok((files, numbers))
}

impl Episodes {
    /// `all` is the listing of the dataset's root.
    pub fn open(all: &Files) -> Result<Self> {
        let info = Info::read(all)?;
        let episodes = info.episodes(all)?;
        let (mut tables, _) =
            files_at(all, episodes.iter().map(|own| &own.rows), "it has the rows of an episode")?;
        if info.shares_files() {
            // LeRobot reads them all, so a list of episodes that names the wrong ones goes unnoticed there.
            let mut every = all.clone();
            every.narrow_to(|path| path.starts_with("data/") && path.ends_with(".parquet"));
            tables = if every.len() > tables.len() { every } else { tables };
        }
        require!(!tables.is_empty(), "{}: the dataset has no episodes", all.describe(0));
        let camera = |(at, name): (usize, &str)| {
            let found = match info.features[name].is_depth() {
                true => Err(Error::config(format_args!(
                    "{name:?} is a camera of depth, which 8 bits cannot hold"
                ))),
                false => files_at(
                    all,
                    episodes.iter().map(|own| &own.videos[at].0),
                    "it has the frames of an episode",
                ),
            };
            let refusal = found.as_ref().err().cloned();
            let (videos, numbers) = found.unwrap_or_else(|_| (all.emptied(), Vec::new()));
            let episodes_in_videos = episodes
                .iter()
                .zip(numbers)
                .map(|(own, video)| (own.number, (video, own.videos[at].1.clone())))
                .collect();
            Camera { name: name.to_owned(), refusal, videos, episodes_in_videos }
        };
        let metadata = Metadata {
            tasks: info.tasks(all)?,
            cameras: info.cameras().enumerate().map(camera).collect(),
            has_pictures: info.features.values().any(|own| own.dtype == "image"),
        };
        Ok(Self { table: Table::of_files(Kind::Parquet, tables)?, metadata: Arc::new(metadata) })
    }

    pub fn filter(self, filter: Filter) -> Result<Self> {
        Ok(Self { table: self.table.filter(filter)?, ..self })
    }

    fn origin_of(&self, name: &str) -> Origin {
        let camera = |name: &str| self.metadata.cameras.iter().position(|own| own.name == name);
        match name {
            _ if let Some(camera) = camera(name) => Origin::Video(camera),
            _ if let Some(camera) = name.strip_suffix(TIME_ENDING).and_then(camera) => {
                Origin::Time(camera)
            }
            TASK if !self.table.has(TASK) => Origin::Task,
            _ => Origin::Column,
        }
    }

    fn key_columns(&self, keys: &Keys) -> Result<KeyColumns> {
        let (origins, mut columns) =
            (Vec::from_iter(keys.iter().map(|key| self.origin_of(&key.name))), Keys::default());
        for (key, origin) in keys.iter().zip(&origins) {
            match *origin {
                Origin::Video(camera)
                    if let Some(refusal) = &self.metadata.cameras[camera].refusal =>
                {
                    return Err(refusal.clone());
                }
                Origin::Video(_) => columns.add(EPISODE, Form::Integer),
                Origin::Time(_) => columns.add("timestamp", Form::Number),
                Origin::Task => columns.add("task_index", Form::Integer),
                Origin::Column => columns.add(&key.name, key.form),
            };
        }
        let episode = columns.add(EPISODE, Form::Integer);
        Ok(KeyColumns { metadata: Arc::clone(&self.metadata), origins, columns, episode })
    }
}

/// Where the value under a key comes from. The numbers are positions in `cameras`.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Column,
    Task,
    Video(usize),
    Time(usize),
}

/// For each key, where its value comes from, and the column that is read for it.
struct KeyColumns {
    metadata: Arc<Metadata>,
    origins: Vec<Origin>,
    columns: Keys,
    episode: Key,
}

impl KeyColumns {
    fn with<R>(&self, row: Record<'_>, visit: impl FnOnce(Record<'_>) -> R) -> R {
        visit(Record { values: &Row(self, row), ..row })
    }
}

/// A row of the tables, with the keys that the folder `meta` adds.
struct Row<'a>(&'a KeyColumns, Record<'a>);

impl Values for Row<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        let (Self(KeyColumns { metadata, origins, columns, episode }, row), column) =
            (self, &self.0.columns[key.at]);
        let number = |key: &Key| {
            row.json(key)?
                .as_i64()
                .ok_or_else(|| BoxError::from(format!("{:?} is no whole number", key.name)))
        };
        let in_video = |camera: usize| {
            let episode = number(episode)?;
            metadata.cameras[camera].episodes_in_videos.get(&episode).ok_or_else(|| {
                BoxError::from(format!("the folder `meta` has no episode {episode}"))
            })
        };
        Ok(match origins[key.at] {
            Origin::Column => row.get(&columns[key.at])?,
            Origin::Task => {
                let task = number(column)?;
                Value::Text(
                    metadata
                        .tasks
                        .get(&task)
                        .ok_or_else(|| format!("the folder `meta` has no task {task}"))?
                        .into(),
                )
            }
            Origin::Video(camera) => {
                Value::File(&metadata.cameras[camera].videos, in_video(camera)?.0)
            }
            Origin::Time(camera) => {
                let (_, seconds) = in_video(camera)?;
                let time = row.json(column)?.as_f64().ok_or("\"timestamp\" is no number")?;
                // The next episode's frames follow in the same file.
                if seconds.start + time >= seconds.end - ROUNDING_SECONDS {
                    return Err(format!(
                        "the episode's video ends before its row at {time} seconds"
                    )
                    .into());
                }
                Value::Float(seconds.start + time)
            }
        })
    }

    fn locate(&self, cause: BoxError) -> BoxError {
        self.1.values.locate(cause)
    }
}

impl Container for Episodes {
    fn files(&self) -> &Files {
        self.table.files()
    }

    fn has(&self, name: &str) -> bool {
        self.origin_of(name) != Origin::Column || self.table.has(name)
    }

    fn known_keys(&self) -> Vec<String> {
        let cameras = self.metadata.cameras.iter().map(|own| own.name.clone());
        cameras.chain(self.table.known_keys()).chain([TASK.to_owned()]).collect()
    }

    fn scan(&self, keys: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        let key_columns = self.key_columns(keys)?;
        Container::scan(&self.table, &key_columns.columns, &mut |file, row| match row {
            Ok(row) => key_columns.with(row, |record| visit(file, Ok(record))),
            Err(cause) => visit(file, Err(cause)),
        })
    }

    /// Rows without pictures are loaded and read by number: they take little room beside their frames, and
    /// neighbouring rows are too alike for a stream's shuffle window to mix them.
    fn reach(&self) -> Result<Reach> {
        Ok(if self.metadata.has_pictures { Reach::LoadingMuch } else { Reach::InPlace })
    }

    fn dataset(&self, keys: &Keys, check: &Check<'_>) -> Result<Arc<dyn Records>> {
        let key_columns = self.key_columns(keys)?;
        let rows = self.table.dataset(&key_columns.columns, &|row| key_columns.with(row, check))?;
        Ok(Arc::new(EpisodeRecords {
            rows,
            key_columns,
            fingerprint: self.files().fingerprint_with_lengths()?,
        }))
    }

    fn stream(&self, keys: &Keys, Sink { layout, fill, describe }: Sink) -> Result<RecordStream> {
        let key_columns = self.key_columns(keys)?;
        let columns = key_columns.columns.clone();
        let sink = Sink {
            layout,
            fill: Box::new(move |row, out, cx| {
                key_columns.with(row, |record| fill(record, out, cx))
            }),
            describe,
        };
        Container::stream(&self.table, &columns, sink)
    }
}

struct EpisodeRecords {
    rows: Arc<dyn Records>,
    key_columns: KeyColumns,
    fingerprint: u64,
}

impl Records for EpisodeRecords {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn read(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<(), BoxError> {
        self.rows
            .read(index, cx, &mut |row, cx| self.key_columns.with(row, |record| visit(record, cx)))
    }

    fn at_hand(&self, index: usize, visit: &mut dyn FnMut(Record<'_>)) {
        self.rows.at_hand(index, &mut |row| self.key_columns.with(row, &mut *visit));
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.rows.info();
        info.fingerprint = derive_key(info.fingerprint, self.fingerprint);
        info.fetch_bytes =
            self.key_columns.metadata.cameras.first().map_or(0, |own| own.videos.fetch_bytes());
        info
    }

    fn files(&self, key: &Key) -> Option<&Files> {
        let Origin::Video(camera) = self.key_columns.origins[key.at] else { return None };
        Some(&self.key_columns.metadata.cameras[camera].videos)
    }
}
