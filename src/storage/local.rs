//! The local file system.

use std::io;
use std::path::{Path, PathBuf};

use super::litter::{HUDI_FOLDER, is_litter};
use crate::disk_store::Identity;
use crate::{Error, Result};

pub(super) fn join(folder: &Path, name: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return folder.join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name));
    #[cfg(not(unix))]
    return folder.join(&*String::from_utf8_lossy(name));
}

pub(super) fn absolute(path: &Path) -> Option<String> {
    std::path::absolute(path).ok()?.into_os_string().into_string().ok()
}

pub(super) fn identity(path: &Path) -> Option<Identity> {
    let found = path.metadata().ok()?;
    // A copy can keep the time of modification, but not that of the last change.
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        (found.ctime(), found.ctime_nsec())
    };
    #[cfg(not(unix))]
    let changed = found.created().ok();
    let modified = found.modified().ok()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    Some(Identity {
        name: absolute(path)?,
        version: format!("{} {} {changed:?}", found.len(), modified.as_nanos()),
    })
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
    crate::system::interrupt::check(std::time::Duration::ZERO)?;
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
