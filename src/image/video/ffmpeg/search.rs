//! Where FFmpeg may be.

use std::path::{Path, PathBuf};

use once_cell::race::OnceBox;

use super::library::MAJORS;

pub(super) const VARIABLE: &str = "BATCHWELL_FFMPEG";

static PYAV: OnceBox<PathBuf> = OnceBox::new();

/// Tells where Python's package `av` is, whose wheel has FFmpeg.
pub fn look_for_pyav_in(package: &Path) {
    let _an_earlier_call_stands = PYAV.set(Box::new(package.to_owned()));
}

/// Each place in words, and the names of libavformat to try there. It brings the other libraries with it.
pub(super) fn candidates() -> Vec<(String, Vec<PathBuf>)> {
    let in_folder = |what: &str, folder: PathBuf| {
        (format!("{} ({what})", folder.display()), newest_in(&folder))
    };
    // A folder that the user names is the only one tried, so that no other FFmpeg is loaded in silence.
    if let Some(folder) = std::env::var_os(VARIABLE).filter(|own| !own.is_empty()) {
        return vec![in_folder(VARIABLE, folder.into())];
    }
    let is_mac = cfg!(target_os = "macos");
    let of_pyav = PYAV
        .get()
        .map(|own| if is_mac { own.join(".dylibs") } else { own.with_file_name("av.libs") });
    let mut candidates = Vec::from_iter(of_pyav.map(|folder| in_folder("PyAV", folder)));
    candidates.extend(
        std::env::var_os("CONDA_PREFIX").map(|own| in_folder("conda", Path::new(&own).join("lib"))),
    );
    candidates.extend(is_mac.then(|| in_folder("Homebrew", "/opt/homebrew/lib".into())));
    let name = |major| {
        if is_mac {
            format!("libavformat.{major}.dylib")
        } else {
            format!("libavformat.so.{major}")
        }
    };
    candidates.push((
        "the system's libraries".to_owned(),
        MAJORS.rev().map(|major| name(major).into()).collect(),
    ));
    candidates
}

fn newest_in(folder: &Path) -> Vec<PathBuf> {
    let is_wanted = |name: &str| name.starts_with("libavformat") && !name.ends_with(".a");
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    found.sort_by(|first, second| second.cmp(first));
    found
}
