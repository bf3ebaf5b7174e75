//! What the ignored tests need from outside. Without it they fail.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn data(name: &str) -> PathBuf {
    let root = std::env::var_os("BATCHWELL_DATA").expect("set BATCHWELL_DATA to the data folder");
    let path = Path::new(&root).join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// What a script in `tests/reference` prints.
pub fn python(script: &str, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    let python = std::env::var_os("BATCHWELL_PYTHON").expect("set BATCHWELL_PYTHON to a Python");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reference").join(script);
    let output = Command::new(python).arg(script).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
