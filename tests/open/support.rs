//! A folder in which the program runs, and small inputs.

use std::process::Command;

use serde_json::{Value, json};

pub use crate::files::parquet::{file as parquet, floats, ints, strings};
use crate::files::program::{Export, PROGRAM, export_with};
pub use crate::files::*;

/// Each picture comes out as its one grey level.
pub const PIXEL: &str = "--size 1 --transform resize --dtype u8 --grayscale";
pub const TEXT: &str = "--tokenizer .tokenizer.json";

/// A folder with the tokenizer of [`TEXT`], in which red is 2, green 3 and blue 4.
pub fn folder() -> Folder {
    let folder = Folder::new();
    let vocabulary = json!({"[PAD]": 0, "[UNK]": 1, "red": 2, "green": 3, "blue": 4});
    let tokenizer = json!({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"},
                           "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"}});
    folder.write(".tokenizer.json", tokenizer.to_string());
    folder
}

pub fn picture(level: u8) -> Vec<u8> {
    grey_png(2, level)
}

pub fn lines(records: Value) -> String {
    records.as_array().unwrap().iter().map(|record| format!("{record}\n")).collect()
}

pub fn shard(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, contents) in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(contents.len() as u64);
        archive.append_data(&mut header, name, *contents).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn npy<T: batchwell::Element + bytemuck::Pod>(shape: &[usize], values: &[T]) -> Vec<u8> {
    [&batchwell::array::npy_header(T::DTYPE, shape).unwrap(), bytemuck::cast_slice(values)].concat()
}

impl Folder {
    /// `line` is the source and then the flags.
    pub fn export(&self, line: &str) -> Export {
        let words: Vec<_> = line.split_whitespace().collect();
        export_with(Command::new(PROGRAM).current_dir(self.root()), words[0], &words[1..])
    }

    /// The exit status, and all that was printed.
    pub fn run(&self, line: &str) -> (Option<i32>, String) {
        let output = Command::new(PROGRAM)
            .current_dir(self.root())
            .args(line.split_whitespace())
            .output()
            .unwrap();
        (
            output.status.code(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        )
    }

    /// What `preview` has drawn.
    pub fn sheet(&self, name: &str) -> image::RgbImage {
        let file = std::io::Cursor::new(std::fs::read(self.root().join(name)).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut samples = vec![0; reader.output_buffer_size().unwrap()];
        let size = reader.next_frame(&mut samples).unwrap();
        image::RgbImage::from_raw(size.width, size.height, samples).unwrap()
    }

    pub fn json(&self, line: &str) -> Value {
        let (_, printed) = self.run(&format!("{line} --json"));
        printed.lines().next().unwrap().parse().unwrap_or_else(|_| panic!("{printed}"))
    }
}

impl Export {
    #[track_caller]
    pub fn labels(&self) -> Vec<i64> {
        self.field("label")
    }

    #[track_caller]
    pub fn float_labels(&self) -> Vec<f32> {
        self.field("label")
    }

    #[track_caller]
    pub fn features(&self) -> Vec<f32> {
        self.field("features")
    }

    #[track_caller]
    pub fn ids(&self) -> Vec<i64> {
        self.field("input_ids")
    }

    #[track_caller]
    pub fn levels(&self) -> Vec<u8> {
        self.field("image")
    }

    #[track_caller]
    pub fn noting(self, phrases: &[&str]) -> Self {
        assert_mentions(&self.messages, phrases);
        self
    }

    #[track_caller]
    pub fn without_labels(self) -> Self {
        assert!(!self.has("label"));
        self.noting(&["there is no field `label`"])
    }

    #[track_caller]
    pub fn without_notes(self) -> Self {
        assert!(!self.messages.contains("batchwell:"), "{}", self.messages);
        self
    }
}
