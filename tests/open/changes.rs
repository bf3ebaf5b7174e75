//! Files that change during a run, or between two.

use batchwell::open::{Access, Options};
use batchwell::{Checkpoint, ErrorKind, Loader, OnError};

use crate::support::*;

#[test]
fn a_file_that_changed_under_an_index_is_an_error() {
    for changed in ["blue\nred\nblue\n", "red\n"] {
        let (folder, mut options) = (folder(), Options::default());
        options.tokenizer = Some(folder.root().join(".tokenizer.json"));
        // A small file is kept in memory.
        let text = "red\ngreen\n".to_owned() + &("blue ".repeat(1000) + "\n").repeat(1000);
        let opened = batchwell::open(folder.write("a.txt", text), &options).unwrap();
        let loader = Loader::builder(opened).on_error(OnError::Skip).build().unwrap();
        folder.write("a.txt", changed);
        assert_error(loader.epoch(0).next().unwrap(), ErrorKind::Io, &["a.txt", "has changed"]);
    }
}

#[test]
fn resume_notices_a_rewritten_part_but_not_a_copy() {
    type Part = fn(u8) -> Vec<u8>;
    let parts: [(&str, Part); 5] = [
        ("parquet", |value| parquet("required int64 x;", [ints([0, 9, value.into(), 4])])),
        ("csv", |value| format!("x\n0\n{value}\n").into()),
        ("csv.gz", |value| gzip(format!("x\n0\n{value}\n"))),
        ("jsonl", |value| format!("{{\"input_ids\": [{value}]}}\n").into()),
        ("tar", |value| shard(&[("a.png", &picture(1)), ("a.cls", &[b'0' + value])])),
    ];
    let mut options = Options::default();
    options.access = Access::Stream;
    for (extension, part) in parts {
        let loader = |last: u8| {
            let folder = Folder::new();
            for (number, value) in [(0, 1), (1, last)] {
                folder.write(&format!("{number}.{extension}"), part(value));
            }
            (
                Loader::builder(batchwell::open(folder.root(), &options).unwrap())
                    .batch_size(1)
                    .build()
                    .unwrap(),
                folder,
            )
        };
        let checkpoint = loader(2).0.epoch(0).checkpoint();
        assert!(loader(2).0.resume(&checkpoint).is_ok(), "{extension}");
        assert_error(loader(3).0.resume(&checkpoint), ErrorKind::Checkpoint, &["has changed"]);
        let old = Checkpoint::from_json(&as_first_released(&checkpoint)).unwrap();
        assert!(loader(3).0.resume(&old).is_ok(), "{extension}");
    }
}
