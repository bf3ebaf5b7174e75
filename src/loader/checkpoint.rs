//! A place in a run, and its stored form.

use std::io::{Read, Write};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::checkpoint_format::Format1;
use super::identity::Identity;
use crate::engine::{Input, Progress};
use crate::output::AtomicFile;
use crate::{Error, ErrorKind, Result};

const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A place in a run: everything up to and including some batch is done.
///
/// It is a few hundred bytes of JSON, and implements `serde`'s traits so that it can be stored
/// with a model. One rank's checkpoint restores every rank.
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
pub struct Checkpoint(Format1);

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

fn refused(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Checkpoint, message)
}

impl Checkpoint {
    pub(super) fn new(identity: &Identity, epoch: u64, progress: &Progress) -> Self {
        let Progress { position, cursor, .. } = *progress;
        Self(Format1 {
            batchwell_checkpoint: VERSION,
            epoch,
            position,
            cursor: cursor.map(Into::into),
            run: identity.clone(),
        })
    }

    pub(super) fn progress_for(&self, identity: &Identity, input: &Input) -> Result<Progress> {
        if self.0.position == Progress::NOWHERE {
            return Err(refused("the checkpoint is from `batch_of`, whose batch is in no epoch"));
        }
        let differences = identity.differences(&self.0.run, input, self.0.position);
        if !differences.is_empty() {
            return Err(refused(format_args!(
                "the checkpoint cannot be resumed: {}",
                differences.join("; ")
            )));
        }
        Ok(Progress {
            rows: None,
            position: self.0.position,
            cursor: self.0.cursor.filter(|_| self.0.run.rank == identity.rank).map(Into::into),
        })
    }

    /// The epoch that the checkpoint is in.
    pub fn epoch(&self) -> u64 {
        self.0.epoch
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
        let json = crate::encoding::without_marks(json);
        let header: Header = serde_json::from_str(json).map_err(describe)?;
        match header.batchwell_checkpoint {
            VERSION => serde_json::from_str(json).map(Self).map_err(describe),
            0 => Err(refused("cannot read the checkpoint: there is no format version 0")),
            newer => Err(refused(format_args!(
                "cannot read the checkpoint: its format version {newer} is newer than {VERSION}; upgrade batchwell"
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
