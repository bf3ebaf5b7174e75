//! The local file system.

use std::io;
use std::path::{Path, PathBuf};

use super::litter::{HUDI_FOLDER, is_litter};
use crate::{Error, Result};

pub(super) fn join(folder: &Path, name: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return folder.join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name));
    #[cfg(not(unix))]
    return folder.join(&*String::from_utf8_lossy(name));
}

/// Calls `visit` with the relative path of each file, and of each folder with a `/` at its end.
/// Folders that do not pass `enter` are not read.
pub(super) fn walk(
    root: &Path,
    enter: &dyn Fn(&str) -> bool,
    visit: &mut dyn FnMut(&[u8]),
) -> Result<()> {
    let root = if root.as_os_str().is_empty() { Path::new(".") } else { root };
    walk_folder(root, &mut Vec::new(), &mut Vec::new(), enter, visit)
}

fn walk_folder(
    folder: &Path,
    relative: &mut Vec<u8>,
    above: &mut Vec<PathBuf>,
    enter: &dyn Fn(&str) -> bool,
    visit: &mut dyn FnMut(&[u8]),
) -> Result<()> {
    let fail = |cause: io::Error| Error::at(folder.display(), cause);
    crate::interrupt::check(std::time::Duration::ZERO)?;
    let real = folder.canonicalize().map_err(fail)?;
    // A link back to a folder that holds it would be followed for ever.
    if above.iter().any(|ancestor| ancestor.starts_with(&real)) {
        return Ok(());
    }
    visit(relative);
    above.push(real);
    let (prefix, mut folders) = (relative.len(), Vec::new());
    for entry in std::fs::read_dir(folder).map_err(fail)? {
        let entry = entry.map_err(fail)?;
        let name = entry.file_name();
        if is_litter(name.as_encoded_bytes()) {
            if name == HUDI_FOLDER.trim_end_matches('/') {
                visit(HUDI_FOLDER.as_bytes());
            }
            continue;
        }
        let kind = entry.file_type().map_err(fail)?;
        // A broken link is listed, so that it is reported when read and not silently missing.
        let kind = if kind.is_symlink() {
            entry.path().metadata().map_or(kind, |m| m.file_type())
        } else {
            kind
        };
        if kind.is_dir() {
            folders.push(name);
        } else if kind.is_file() || kind.is_symlink() {
            relative.truncate(prefix);
            relative.extend_from_slice(name.as_encoded_bytes());
            visit(relative);
        }
    }
    for name in folders {
        relative.truncate(prefix);
        relative.extend_from_slice(name.as_encoded_bytes());
        if enter(&String::from_utf8_lossy(relative)) {
            relative.push(b'/');
            walk_folder(&folder.join(name), relative, above, enter, visit)?;
        }
    }
    above.pop();
    Ok(())
}

/// Reads at an offset without a shared cursor, so that threads do not race.
pub(super) fn read_exact_at(
    file: &std::fs::File,
    mut buffer: &mut [u8],
    mut offset: u64,
) -> io::Result<()> {
    while !buffer.is_empty() {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(file, buffer, offset);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
        match read {
            Ok(0) => return Err(io::Error::other("the file shrank while it was being read")),
            Ok(count) => (buffer, offset) = (&mut buffer[count..], offset + count as u64),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
