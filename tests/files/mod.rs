//! What the tests of tables, text and remote storage share: files, errors and the program.
// Each test binary uses only some of this.
#![allow(dead_code)]

#[cfg(feature = "parquet")]
pub mod parquet;
#[cfg(feature = "cli")]
pub mod program;

use std::path::{Path, PathBuf};

use batchwell::{Error, ErrorKind, Result};

/// A folder that is removed when dropped.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }
}

/// A square PNG of one grey level.
#[cfg(feature = "image")]
pub fn grey_png(side: u32, level: u8) -> Vec<u8> {
    let (mut bytes, levels) = (Vec::new(), vec![level; (side * side) as usize]);
    png::Encoder::new(&mut bytes, side, side)
        .write_header()
        .unwrap()
        .write_image_data(&levels)
        .unwrap();
    bytes
}

#[cfg(feature = "_compression")]
pub fn gzip(contents: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, contents.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[cfg(feature = "_compression")]
pub fn zstd(contents: impl AsRef<[u8]>) -> Vec<u8> {
    ::zstd::encode_all(contents.as_ref(), 1).unwrap()
}

/// With a byte-order mark.
pub fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(to_bytes).collect()
}

pub fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values
}

pub fn up_to(end: i64) -> Vec<i64> {
    (0..end).collect()
}

#[track_caller]
pub fn assert_mentions(message: impl ToString, phrases: &[&str]) {
    let message = message.to_string();
    for phrase in phrases {
        assert!(message.contains(phrase), "{phrase:?} is missing from: {message}");
    }
}

#[track_caller]
pub fn assert_error<T>(result: Result<T>, kind: ErrorKind, phrases: &[&str]) -> Error {
    let Err(error) = result else { panic!("there should have been an error with {phrases:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    assert_mentions(&error, phrases);
    error
}

pub fn real_data(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("BATCHWELL_DATA").expect("set BATCHWELL_DATA")).join(name)
}

/// The JSON values that a script of `tests/reference` prints.
pub fn reference(
    script: &str,
    arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>,
) -> Vec<serde_json::Value> {
    let python = std::env::var_os("BATCHWELL_PYTHON").expect("set BATCHWELL_PYTHON");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reference").join(script);
    let output = std::process::Command::new(python).arg(script).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

/// A checkpoint without what was added after release 0.1.0: the labels of packed rows, and the digests at its end.
pub fn as_first_released(checkpoint: &batchwell::Checkpoint) -> String {
    let json = checkpoint.to_json().replace("segment_ids,labels", "segment_ids");
    let added = ["file_", "tokens", "values"]
        .iter()
        .filter_map(|key| json.find(&format!(",\"{key}")))
        .min();
    added.map_or(json.clone(), |at| format!("{}}}}}", &json[..at]))
}
