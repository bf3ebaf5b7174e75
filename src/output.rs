//! Files that appear whole or not at all.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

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
        let fail =
            |cause: io::Error| Error::at(format_args!("cannot write {}", path.display()), cause);
        // Renaming would replace a link or a device itself, not what it leads to.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if path.exists() && !path.is_file() {
            return Err(fail(io::Error::other("it is not a regular file")));
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(".batchwell-").suffix(".partial");
        let create = |path: &Path| {
            std::fs::File::options().read(true).write(true).create_new(true).open(path)
        };
        let (file, hidden) = builder
            .make_in(folder_of(&path), create)
            .map(NamedTempFile::into_parts)
            .map_err(fail)?;
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file), hidden, path })
    }

    /// Writes everything to the disk, and gives the file its name.
    ///
    /// # Errors
    /// If that fails; any older file is then untouched.
    pub fn commit(self) -> Result<()> {
        let Self { mut file, hidden, path } = self;
        let synced = file.flush().and_then(|()| file.get_ref().sync_all());
        drop(file);
        synced
            .and_then(|()| hidden.persist(&path).map_err(|failed| failed.error))
            .map_err(|cause| Error::at(format_args!("cannot write {}", path.display()), cause))?;
        // This makes the new name last too, where a folder can be synced at all.
        let _best_effort =
            std::fs::File::open(folder_of(&path)).and_then(|folder| folder.sync_all());
        Ok(())
    }

    fn name(&self, cause: io::Error) -> io::Error {
        io::Error::new(cause.kind(), format!("cannot write {}: {cause}", self.path.display()))
    }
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
