//! Files that appear whole or not at all.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

const PARTIAL_PREFIX: &str = ".batchwell-";
const PARTIAL_SUFFIX: &str = ".partial";
/// While a folder has a file of this name, it does not hold all that belongs there.
pub(crate) const UNFINISHED: &str = "batchwell-unfinished";

/// A file that is written under a hidden name, and gets its own only when it is committed.
///
/// Dropping it removes what was written. Checkpoints and shards are saved this way, and a model's
/// weights can be too.
///
/// ```
/// use std::io::Write;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("weights");
/// let mut file = batchwell::AtomicFile::create(&path)?;
/// file.write_all(b"weights")?;
/// assert!(!path.exists());
/// file.commit()?;
/// assert_eq!(std::fs::read(&path)?, b"weights");
/// # Ok::<(), batchwell::BoxError>(())
/// ```
#[derive(Debug)]
pub struct AtomicFile {
    file: BufWriter<std::fs::File>,
    hidden: tempfile::TempPath,
    path: PathBuf,
}

impl AtomicFile {
    /// Begins a file that will replace whatever is at `path`.
    ///
    /// # Errors
    /// If its folder cannot be written to, or `path` is something other than a file.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let fail = |cause| cannot_write(path, cause);
        // Renaming would replace a link or a device itself, not what it leads to.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if path.exists() && !path.is_file() {
            return Err(fail(io::Error::other("it is not a regular file")));
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(PARTIAL_PREFIX).suffix(PARTIAL_SUFFIX);
        let create = |path: &Path| {
            std::fs::File::options().read(true).write(true).create_new(true).open(path)
        };
        let (file, hidden) = builder
            .make_in(folder_of(&path), create)
            .map(NamedTempFile::into_parts)
            .map_err(fail)?;
        if let Ok(replaced) = path.metadata() {
            file.set_permissions(replaced.permissions()).map_err(fail)?;
        }
        // The lock ends with the process, which tells a leftover from a file that is being written.
        let _where_there_are_locks = file.try_lock();
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file), hidden, path })
    }

    /// Writes everything to the disk, and gives the file its name.
    ///
    /// # Errors
    /// If that fails; any older file is then untouched.
    pub fn commit(mut self) -> Result<()> {
        self.sync()?;
        let folder = folder_of(&self.path).to_owned();
        self.rename()?;
        sync_folder(&folder);
        Ok(())
    }

    /// Commits files of one folder that belong together. Even if the process is killed, new ones
    /// never lie beside the older ones that they replace, and batchwell refuses to read half a set.
    ///
    /// # Errors
    /// If writing or renaming fails, or another process is committing there.
    pub fn commit_together(mut files: Vec<Self>) -> Result<()> {
        files.iter_mut().try_for_each(Self::sync)?;
        let Some((first, others)) = files.split_first() else { return Ok(()) };
        let unfinished = Unfinished::begin(folder_of(&first.path))?;
        // Freeing a large file takes long, and waits while it is open.
        let _older: Vec<_> = files.iter().map(|file| std::fs::File::open(&file.path)).collect();
        for other in others.iter().filter(|other| other.path.exists()) {
            std::fs::remove_file(&other.path).map_err(|cause| cannot_write(&other.path, cause))?;
        }
        files.into_iter().try_for_each(Self::rename)?;
        unfinished.finish()
    }

    /// Removes the hidden files that killed processes have left in a folder.
    pub fn clear_leftovers(folder: impl AsRef<Path>) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().into_string().unwrap_or_default();
            if name.starts_with(PARTIAL_PREFIX)
                && name.ends_with(PARTIAL_SUFFIX)
                && entry.file_type().is_ok_and(|kind| kind.is_file())
                && let Ok(file) = std::fs::File::options().write(true).open(entry.path())
                && file.try_lock().is_ok()
            {
                let _stays_hidden_otherwise = std::fs::remove_file(entry.path());
            }
        }
    }

    fn sync(&mut self) -> Result<()> {
        let synced = self.file.flush().and_then(|()| self.file.get_ref().sync_all());
        synced.map_err(|cause| cannot_write(&self.path, cause))
    }

    fn rename(self) -> Result<()> {
        self.hidden.persist(&self.path).map_err(|failed| cannot_write(&self.path, failed.error))
    }

    fn name(&self, cause: io::Error) -> io::Error {
        io::Error::new(cause.kind(), format!("cannot write {}: {cause}", self.path.display()))
    }
}

/// The mark of a folder that is being filled. It stays unless the work is finished.
pub(crate) struct Unfinished {
    path: PathBuf,
    _locked: std::fs::File,
}

impl Unfinished {
    pub fn begin(folder: &Path) -> Result<Self> {
        let path = folder.join(UNFINISHED);
        let opened = std::fs::File::options().append(true).create(true).open(&path);
        let file = opened.map_err(|cause| cannot_write(&path, cause))?;
        let is_taken = matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        crate::error::require!(!is_taken, "another process is writing to {}", folder.display());
        sync_folder(folder);
        Ok(Self { path, _locked: file })
    }

    pub fn finish(self) -> Result<()> {
        sync_folder(folder_of(&self.path));
        std::fs::remove_file(&self.path).map_err(|cause| cannot_write(&self.path, cause))?;
        sync_folder(folder_of(&self.path));
        Ok(())
    }
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    Error::at(format_args!("cannot write {}", path.display()), cause)
}

/// Makes new names last, where a folder can be synced at all.
fn sync_folder(folder: &Path) {
    let _best_effort = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|cause| self.name(cause))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|cause| self.name(cause))
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to).map_err(|cause| self.name(cause))
    }
}
