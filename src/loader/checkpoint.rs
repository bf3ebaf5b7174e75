//! A place in a run, and its stored form.

use std::io::{Read, Write};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::checkpoint_format::{Format1, Format2, Rank2};
use super::elastic_resume;
use super::identity::Identity;
use crate::engine::{Input, Progress};
use crate::message::option;
use crate::system::atomic_file::AtomicFile;
use crate::{Error, ErrorKind, Result};

const NEWEST_FORMAT: u64 = 2;
const MAX_FILE_BYTES: u64 = 1 << 28;

/// A place in a run: everything up to and including some batch is done.
///
/// It is a few hundred bytes of JSON, and implements `serde`'s traits so that it can be stored
/// with a model. One rank's checkpoint restores every rank. In the [elastic](crate::LoaderBuilder::elastic)
/// order it has a few kilobytes, and each rank should save its own: see [`merge`](Self::merge).
///
/// ```
/// use batchwell::{Checkpoint, Loader, from_array, ndarray::Array1};
///
/// let data = from_array("x", Array1::from_iter(0..10u8));
/// let loader = Loader::builder(data).batch_size(4).build()?;
/// let saved = loader.epoch(0).next().unwrap()?.checkpoint().to_json();
///
/// let mut rest = loader.resume(&Checkpoint::from_json(&saved)?)?;
/// assert_eq!(rest.next().unwrap()?.views().to_vec(), [4, 5, 6, 7]);
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint(Stored);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
enum Stored {
    Plain(Box<Format1>),
    Elastic(Format2),
}

// As one string, so that later formats can be told apart in any container, even one without names.
impl Serialize for Checkpoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_json())
    }
}

impl<'de> Deserialize<'de> for Checkpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

pub(super) fn refused(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Checkpoint, message)
}

impl Checkpoint {
    pub(super) fn new(identity: &Identity, epoch: u64, progress: &Progress) -> Self {
        let (position, cursor, run) = (progress.position, progress.cursor, identity.clone());
        Self(match identity.elastic {
            None => {
                let cursor = cursor.map(Into::into);
                Stored::Plain(Box::new(Format1 {
                    batchwell_checkpoint: 1,
                    epoch,
                    position,
                    cursor,
                    epoch_start: progress.epoch_start,
                    run,
                }))
            }
            Some(_) => {
                let ranks = vec![Rank2 { epoch, position, place: (&progress.place).into(), run }];
                Stored::Elastic(Format2 { batchwell_checkpoint: 2, epoch, ranks })
            }
        })
    }

    pub(super) fn run_and_position(&self) -> (&Identity, u64) {
        match &self.0 {
            Stored::Plain(saved) => (&saved.run, saved.position),
            Stored::Elastic(saved) => (&saved.ranks[0].run, saved.ranks[0].position),
        }
    }

    /// This rank's epoch, and its progress there.
    pub(super) fn progress_for(
        &self,
        identity: &Identity,
        input: &Input,
    ) -> Result<(u64, Progress)> {
        let (run, position) = self.run_and_position();
        if position == Progress::NOWHERE {
            return Err(refused("the checkpoint is from `batch_of`, whose batch is in no epoch"));
        }
        let differences = match (&self.0, input.is_elastic()) {
            (Stored::Plain(_), true) => {
                vec!["its order is not elastic, but the loader's is".to_owned()]
            }
            (Stored::Elastic(_), false) => {
                vec![format!(
                    "its order is elastic ({}), but the loader's is not",
                    option("elastic")
                )]
            }
            _ => identity.differences(run, input, position),
        };
        if !differences.is_empty() {
            return Err(refused(format_args!(
                "the checkpoint cannot be resumed: {}",
                differences.join("; ")
            )));
        }
        match &self.0 {
            Stored::Elastic(saved) => elastic_resume::progress(saved, identity, input),
            Stored::Plain(saved) => {
                let cursor = saved.cursor.filter(|_| run.rank == identity.rank).map(Into::into);
                let mut progress = Progress { position, cursor, ..Progress::default() };
                if let Input::Dataset { order_len, stride, buckets: None, .. } = *input {
                    let whole_epochs = saved.epoch.wrapping_mul(order_len as u64);
                    let start = saved.epoch_start.or((stride < order_len).then_some(whole_epochs));
                    // If epochs have become shorter, the next one still starts after what is done.
                    let surplus = position.saturating_sub(stride as u64);
                    progress.epoch_start = start.map(|start| start.wrapping_add(surplus));
                    progress.position -= surplus;
                }
                Ok((saved.epoch, progress))
            }
        }
    }

    /// Joins the checkpoints of the ranks of one run. In the [elastic](crate::LoaderBuilder::elastic)
    /// order, those of all the ranks let any number of ranks go on, and they need not be of one step.
    /// In any other, they must be, and the first speaks for all.
    ///
    /// ```
    /// use batchwell::{Checkpoint, Field, Loader, Shard, Uneven, from_iter};
    /// let loader = |rank, world_size| {
    ///     let numbers = from_iter(2, Field::<u8, _>::new("n", []), |_| Ok(0..3), |n, mut out, _| Ok(out.fill(*n)));
    ///     let shard = Shard::new(rank, world_size)?;
    ///     Loader::builder(numbers).elastic(true).shard(shard).uneven(Uneven::Exact).batch_size(2).build()
    /// };
    /// let first = loader(0, 2)?.epoch(0).next().unwrap()?.checkpoint();
    /// let second = loader(1, 2)?.epoch(0).next().unwrap()?.checkpoint();
    ///
    /// let mut rest = loader(0, 1)?.resume(&Checkpoint::merge([first, second])?)?;
    /// assert_eq!(rest.next().unwrap()?.views().to_vec(), [2, 2]);
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are none, they are from different runs, or a rank has two.
    pub fn merge(checkpoints: impl IntoIterator<Item = Self>) -> Result<Self> {
        let (mut plain, mut ranks) = (Vec::new(), Vec::new());
        for checkpoint in checkpoints {
            match checkpoint.0 {
                Stored::Plain(saved) => plain.push(saved),
                Stored::Elastic(saved) => ranks.extend(saved.ranks),
            }
        }
        let Some(first) = plain.first() else {
            return elastic_resume::merge(ranks).map(|merged| Self(Stored::Elastic(merged)));
        };
        if !ranks.is_empty() || plain.iter().any(|own| !own.run.is_of_one_run_with(&first.run)) {
            return Err(refused("the checkpoints are from different runs"));
        } else if plain.iter().any(|own| (own.epoch, own.position) != (first.epoch, first.position))
        {
            return Err(refused(
                "the checkpoints are of different steps, which only a stream in the elastic order allows",
            ));
        }
        Ok(Self(Stored::Plain(first.clone())))
    }

    /// The epoch that the checkpoint is in; if it was merged, the earliest of its ranks'.
    pub fn epoch(&self) -> u64 {
        match &self.0 {
            Stored::Plain(saved) => saved.epoch,
            Stored::Elastic(saved) => saved.epoch,
        }
    }

    /// The checkpoint as JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.0).expect("numbers and strings always serialise")
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    ///
    /// # Errors
    /// If the text is cut off, is no checkpoint, or comes from a newer release.
    pub fn from_json(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            batchwell_checkpoint: u64,
        }
        let describe = |cause: serde_json::Error| match cause.is_eof() {
            true => refused(format_args!("the checkpoint is cut off: {cause}")),
            false => refused(format_args!("not a batchwell checkpoint: {cause}")),
        };
        // The version comes first, since a newer format may differ in any other way.
        let json = json.trim_start_matches('\u{feff}');
        let header: Header = serde_json::from_str(json).map_err(describe)?;
        match header.batchwell_checkpoint {
            1 => {
                serde_json::from_str(json).map(|saved| Self(Stored::Plain(saved))).map_err(describe)
            }
            2 => {
                let saved: Format2 = serde_json::from_str(json).map_err(describe)?;
                elastic_resume::merge(saved.ranks).map(|saved| Self(Stored::Elastic(saved)))
            }
            0 => Err(refused("cannot read the checkpoint: there is no format version 0")),
            newer => Err(refused(format_args!(
                "cannot read the checkpoint: its format version {newer} is newer than {NEWEST_FORMAT}; upgrade batchwell"
            ))),
        }
    }

    /// Writes the checkpoint atomically: after a crash, the file is the old one or the new one.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = AtomicFile::create(&path)?;
        writeln!(file, "{}", self.to_json())
            .map_err(|cause| Error::at("saving a checkpoint", cause))?;
        file.commit()
    }

    /// Reads what [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// If the file cannot be read, and as for [`from_json`](Self::from_json).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
            .map_err(|cause| Error::at(path.display(), cause))?;
        Self::from_json(&String::from_utf8_lossy(&bytes))
            .map_err(|cause| Error::at(path.display(), cause))
    }
}
