//! A temporary folder in which the program runs.

use std::path::PathBuf;
use std::process::{Command, Output};

use batchwell::array::ArrayFile;
use batchwell::ndarray::{ArrayD, IxDyn};
use batchwell::{Element, Loader};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_batchwell");

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    /// With `photos/`: five ants and five bees. Picture `n` is all of the colour (20 n, 100, 200).
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for number in 0..10 {
            let mut bytes = Vec::new();
            let mut encoder = png::Encoder::new(&mut bytes, 20, 10);
            encoder.set_color(png::ColorType::Rgb);
            let samples = [20 * number, 100, 200].repeat(200);
            encoder.write_header().unwrap().write_image_data(&samples).unwrap();
            let class = if number < 5 { "ant" } else { "bee" };
            sandbox.write(&format!("photos/{class}/{number}.png"), bytes);
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub fn expect(&self, status: i32, line: &str) -> (String, String) {
        let Output { status: actual, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(actual.code(), Some(status), "{line}: {stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.expect(0, &format!("{line} --json")).0).unwrap()
    }

    pub fn array<T: Element>(&self, name: &str) -> ArrayD<T> {
        let file = ArrayFile::open(self.path(&format!("{name}.npy"))).unwrap();
        let loader = Loader::builder(file.dataset::<T, IxDyn>("data").unwrap());
        let loader = loader.batch_size(file.shape()[0]).build().unwrap();
        loader.epoch(0).next().unwrap().unwrap().views().to_owned()
    }

    pub fn values<T: Element>(&self, name: &str) -> Vec<T> {
        self.array(name).into_iter().collect()
    }
}
