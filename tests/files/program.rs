//! Runs the `batchwell` program.

use std::ffi::OsStr;
use std::process::Command;

use super::{Folder, assert_mentions};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_batchwell");

pub struct Export {
    out: Folder,
    pub status: Option<i32>,
    pub messages: String,
}

pub fn export(source: impl AsRef<OsStr>, flags: &[&str]) -> Export {
    export_with(&mut Command::new(PROGRAM), source, flags)
}

/// The same with limits and an environment of the caller's choice.
pub fn export_with(program: &mut Command, source: impl AsRef<OsStr>, flags: &[&str]) -> Export {
    let out = Folder::new();
    program.arg("export").arg(source).args(["--threads", "2"]).args(flags);
    let output = program.arg("--out").arg(out.root()).output().unwrap();
    let messages = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Export { out, status: output.status.code(), messages }
}

/// The program, with its address space limited.
#[cfg(target_os = "linux")]
pub fn capped(megabytes: u64) -> Command {
    let mut shell = Command::new("sh");
    let script = format!("ulimit -v {} && exec \"$0\" \"$@\"", megabytes << 10);
    // Each further arena of glibc takes 64 MB of addresses.
    shell.args(["-c", &script, PROGRAM]).env("MALLOC_ARENA_MAX", "1");
    shell
}

impl Export {
    #[track_caller]
    pub fn has(&self, name: &str) -> bool {
        assert_eq!(self.status, Some(0), "{}", self.messages);
        self.out.root().join(format!("{name}.npy")).exists()
    }

    /// Each file's name and contents.
    #[track_caller]
    pub fn all_files(&self) -> std::collections::BTreeMap<std::ffi::OsString, Vec<u8>> {
        assert_eq!(self.status, Some(0), "{}", self.messages);
        let entries = self.out.root().read_dir().unwrap().map(Result::unwrap);
        entries.map(|own| (own.file_name(), std::fs::read(own.path()).unwrap())).collect()
    }

    #[track_caller]
    pub fn field<T: bytemuck::Pod>(&self, name: &str) -> Vec<T> {
        assert_eq!(self.status, Some(0), "{}", self.messages);
        let bytes = std::fs::read(self.out.root().join(format!("{name}.npy"))).unwrap();
        let values = &bytes[10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]))..];
        values.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    #[track_caller]
    pub fn assert_fails(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "{}", self.messages);
        assert_mentions(&self.messages, phrases);
    }
}
