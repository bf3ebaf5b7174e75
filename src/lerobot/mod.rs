//! A LeRobot dataset as a container. A record is a row of its tables, with these keys besides:
//!
//! | Key | Value |
//! |---|---|
//! | `task` | The text of the row's task |
//! | `CAMERA` | The video that has the row's frame |
//! | `CAMERA.timestamp` | The second at which that frame is shown in it |

mod meta;

use std::collections::HashMap;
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
pub(crate) const TIME_ENDING: &str = ".timestamp";

#[derive(Clone)]
pub(crate) struct Episodes {
    pub table: Table,
    known: Arc<Known>,
}

struct Known {
    tasks: HashMap<i64, String>,
    cameras: Vec<Camera>,
    /// Whether the tables hold pictures, and so are too large to load.
    has_pictures: bool,
}

struct Camera {
    name: String,
    /// Why it cannot be read. People download only the cameras that they need.
    refusal: Option<Error>,
    videos: Files,
    /// Each episode's video, and the second at which it starts there.
    places: HashMap<i64, (usize, f64)>,
}

/// The files at some paths, each once, and the number of each path's file among them.
fn files_at<'a>(
    all: &Files,
    paths: impl Iterator<Item = &'a String>,
    why: &str,
) -> Result<(Files, Vec<usize>)> {
    let (mut chosen, mut numbers) = (Vec::new(), HashMap::new());
    let number = |path: &String| {
        let position = all.position(path).ok_or_else(|| meta::missing(all, path, why))?;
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
        let (tables, _) =
            files_at(all, episodes.iter().map(|own| &own.rows), "it has the rows of an episode")?;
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
            let places = episodes
                .iter()
                .zip(numbers)
                .map(|(own, video)| (own.number, (video, own.videos[at].1)))
                .collect();
            Camera { name: name.to_owned(), refusal, videos, places }
        };
        let known = Known {
            tasks: info.tasks(all)?,
            cameras: info.cameras().enumerate().map(camera).collect(),
            has_pictures: info.features.values().any(|own| own.dtype == "image"),
        };
        Ok(Self { table: Table::of_files(Kind::Parquet, tables)?, known: Arc::new(known) })
    }

    pub fn filter(self, filter: Filter) -> Result<Self> {
        Ok(Self { table: self.table.filter(filter)?, ..self })
    }

    fn origin_of(&self, name: &str) -> Origin {
        let camera = |name: &str| self.known.cameras.iter().position(|own| own.name == name);
        match name {
            _ if let Some(camera) = camera(name) => Origin::Video(camera),
            _ if let Some(camera) = name.strip_suffix(TIME_ENDING).and_then(camera) => {
                Origin::Time(camera)
            }
            TASK if !self.table.has(TASK) => Origin::Task,
            _ => Origin::Column,
        }
    }

    fn reading(&self, keys: &Keys) -> Result<Reading> {
        let (origins, mut columns) =
            (Vec::from_iter(keys.iter().map(|key| self.origin_of(&key.name))), Keys::default());
        for (key, origin) in keys.iter().zip(&origins) {
            match *origin {
                Origin::Video(camera)
                    if let Some(refusal) = &self.known.cameras[camera].refusal =>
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
        Ok(Reading { known: Arc::clone(&self.known), origins, columns, episode })
    }
}

/// A camera goes by its number.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Column,
    Task,
    Video(usize),
    Time(usize),
}

/// For each key, where its value comes from, and the column that is read for it.
struct Reading {
    known: Arc<Known>,
    origins: Vec<Origin>,
    columns: Keys,
    episode: Key,
}

impl Reading {
    fn with<R>(&self, row: Record<'_>, visit: impl FnOnce(Record<'_>) -> R) -> R {
        visit(Record { values: &Row(self, row), ..row })
    }
}

struct Row<'a>(&'a Reading, Record<'a>);

impl Values for Row<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        let (Self(Reading { known, origins, columns, episode }, row), column) =
            (self, &self.0.columns[key.at]);
        let number = |key: &Key| {
            row.json(key)?
                .as_i64()
                .ok_or_else(|| BoxError::from(format!("{:?} is no whole number", key.name)))
        };
        let place = |camera: usize| {
            let episode = number(episode)?;
            known.cameras[camera].places.get(&episode).ok_or_else(|| {
                BoxError::from(format!("the folder `meta` has no episode {episode}"))
            })
        };
        Ok(match origins[key.at] {
            Origin::Column => row.get(&columns[key.at])?,
            Origin::Task => {
                let task = number(column)?;
                Value::Text(
                    known
                        .tasks
                        .get(&task)
                        .ok_or_else(|| format!("the folder `meta` has no task {task}"))?
                        .into(),
                )
            }
            Origin::Video(camera) => Value::File(&known.cameras[camera].videos, place(camera)?.0),
            Origin::Time(camera) => Value::Float(
                place(camera)?.1
                    + row.json(column)?.as_f64().ok_or("\"timestamp\" is no number")?,
            ),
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
        let cameras = self.known.cameras.iter().map(|own| own.name.clone());
        cameras.chain(self.table.known_keys()).chain([TASK.to_owned()]).collect()
    }

    fn scan(&self, keys: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        let reading = self.reading(keys)?;
        Container::scan(&self.table, &reading.columns, &mut |file, row| match row {
            Ok(row) => reading.with(row, |record| visit(file, Ok(record))),
            Err(cause) => visit(file, Err(cause)),
        })
    }

    /// Rows take little room beside their frames, and neighbours are too alike for a shuffle window.
    fn reach(&self) -> Result<Reach> {
        Ok(if self.known.has_pictures { Reach::LoadingMuch } else { Reach::InPlace })
    }

    fn dataset(&self, keys: &Keys, check: &Check<'_>) -> Result<Arc<dyn Records>> {
        let reading = self.reading(keys)?;
        let rows = self.table.dataset(&reading.columns, &|row| reading.with(row, check))?;
        Ok(Arc::new(EpisodeRecords {
            rows,
            reading,
            fingerprint: self.files().fingerprint_with_lengths()?,
        }))
    }

    fn stream(&self, keys: &Keys, Sink { layout, fill, describe }: Sink) -> Result<RecordStream> {
        let reading = self.reading(keys)?;
        let columns = reading.columns.clone();
        let sink = Sink {
            layout,
            fill: Box::new(move |row, out, cx| reading.with(row, |record| fill(record, out, cx))),
            describe,
        };
        Container::stream(&self.table, &columns, sink)
    }
}

struct EpisodeRecords {
    rows: Arc<dyn Records>,
    reading: Reading,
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
        self.rows.read(index, cx, &mut |row, cx| self.reading.with(row, |record| visit(record, cx)))
    }

    fn at_hand(&self, index: usize, visit: &mut dyn FnMut(Record<'_>)) {
        self.rows.at_hand(index, &mut |row| self.reading.with(row, &mut *visit));
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.rows.info();
        info.fingerprint = derive_key(info.fingerprint, self.fingerprint);
        info.fetch_bytes =
            self.reading.known.cameras.first().map_or(0, |own| own.videos.fetch_bytes());
        info
    }

    fn files(&self, key: &Key) -> Option<&Files> {
        let Origin::Video(camera) = self.reading.origins[key.at] else { return None };
        Some(&self.reading.known.cameras[camera].videos)
    }
}
