//! Writing a shard.

use std::path::Path;

use crate::error::require;
use crate::{AtomicFile, Error, Result};

/// Writes one plain tar shard, which gets its name only when it is finished.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("words.tar");
/// let mut shard = batchwell::tar::ShardWriter::create(&path)?;
/// shard.add("000", &[("txt", b"hello"), ("cls", b"1")])?;
/// shard.finish()?;
/// assert_eq!(batchwell::tar::Shards::open(&path)?.extensions(), ["txt", "cls"]);
/// # Ok::<(), batchwell::BoxError>(())
/// ```
pub struct ShardWriter(tar::Builder<AtomicFile>);

impl ShardWriter {
    /// Begins a shard.
    ///
    /// # Errors
    /// If its folder cannot be written to.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        AtomicFile::create(path).map(tar::Builder::new).map(Self)
    }

    /// Adds a sample: its key, and each member's extension and contents.
    ///
    /// # Errors
    /// If writing fails, or the key's last part is empty or has a dot, where a reader would end it.
    pub fn add(&mut self, key: &str, members: &[(&str, &[u8])]) -> Result<()> {
        let name = key.rsplit('/').next().unwrap_or(key);
        require!(
            !name.is_empty() && !name.contains('.'),
            "the key {key:?} needs a last part without a dot"
        );
        for (extension, contents) in members {
            // No time and no owner, so that the same samples give the same bytes.
            let mut header = tar::Header::new_ustar();
            header.set_size(contents.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(0);
            let written = self.0.append_data(&mut header, format!("{key}.{extension}"), *contents);
            written.map_err(|cause| Error::at(format_args!("adding {key:?} to a shard"), cause))?;
        }
        Ok(())
    }

    /// Ends the shard and gives it its name.
    ///
    /// # Errors
    /// If writing fails.
    pub fn finish(self) -> Result<()> {
        self.0.into_inner().map_err(|cause| Error::at("finishing a shard", cause))?.commit()
    }
}

debug_by_name!(ShardWriter);
