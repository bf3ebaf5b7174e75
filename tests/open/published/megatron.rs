//! Megatron's `.bin` with its `.idx`.

use crate::support::*;

/// Each document is a list of sequences. `width` is 2 for `u16`, or 4 for `i32`.
fn write(folder: &Folder, prefix: &str, width: usize, documents: &[&[&[u32]]]) {
    let sequences = documents.concat();
    let mut index =
        [&b"MMIDIDX\0\0"[..], &1u64.to_le_bytes(), &[if width == 2 { 8 } else { 4 }]].concat();
    let starts = |lens: Vec<usize>| {
        (0..=lens.len()).map(|count| lens[..count].iter().sum::<usize>() as u64).collect::<Vec<_>>()
    };
    index.extend(
        [sequences.len() as u64, documents.len() as u64 + 1]
            .iter()
            .flat_map(|own| own.to_le_bytes()),
    );
    index.extend(sequences.iter().flat_map(|own| (own.len() as u32).to_le_bytes()));
    let offsets = starts(sequences.iter().map(|own| width * own.len()).collect());
    let bounds = starts(documents.iter().map(|own| own.len()).collect());
    index
        .extend(offsets[..sequences.len()].iter().chain(&bounds).flat_map(|own| own.to_le_bytes()));
    folder.write(&format!("{prefix}.idx"), index);
    let tokens =
        sequences.concat().into_iter().flat_map(|id| id.to_le_bytes().into_iter().take(width));
    folder.write(&format!("{prefix}.bin"), tokens.collect::<Vec<_>>());
}

fn corpus(width: usize) -> Folder {
    let folder = folder();
    write(&folder, "set/train_text_document", width, &[&[&[1, 2], &[3]], &[&[4]]]);
    write(&folder, "set/val_text_document", width, &[&[&[9, 9]]]);
    folder
}

#[test]
fn it_is_read_by_documents_or_by_windows() {
    for folder in [2, 4].map(corpus) {
        for source in [
            "set --split train",
            "set/train_text_document",
            "set/train_text_document.bin",
            "set/train_text_document.idx",
        ] {
            let documents = folder.export_twice(source).without_notes();
            assert_eq!(documents.ids(), [1, 2, 3, 4, 0, 0]);
            assert_eq!(documents.field::<i64>("attention_mask"), [1, 1, 1, 1, 0, 0]);
        }
        assert_eq!(folder.export_twice("set --split train --max-length 2").ids(), [1, 2, 3, 4]);
        assert_eq!(
            folder.export("set --split train --max-length 2 --column input_ids").ids(),
            [1, 2, 4, 0]
        );
        let packed = folder.export("set --split train --max-length 4 --pack");
        assert_eq!(packed.field::<i64>("position_ids"), [0, 1, 2, 0]);
        folder.export("set").assert_fails(2, &["several splits"]);
    }
}

#[test]
fn a_half_or_a_damaged_pair_is_named() {
    let folder = corpus(2);
    write(&folder, "set/train_2_text_document", 2, &[&[&[5]]]);
    folder.remove("set/train_2_text_document.idx");
    folder.export("set --split train").assert_fails(1, &["train_2_text_document.idx"]);
    folder.remove("set/val_text_document.bin");
    folder.export("set --split val").assert_fails(1, &["val_text_document.bin"]);
    folder.write("set/train_text_document.bin", [0; 6]);
    for flags in ["", "--max-length 2"] {
        folder
            .export(&format!("set/train_text_document {flags}"))
            .assert_fails(1, &["has 6 bytes", "states 8"]);
    }
}

#[test]
fn no_changed_byte_of_an_index_panics() {
    let folder = corpus(2);
    let path = folder.root().join("set/train_text_document.idx");
    let whole = std::fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 0x81;
        std::fs::write(&path, changed).unwrap();
        let read = || {
            let loader = batchwell::Loader::builder(batchwell::open(&path, &Default::default())?)
                .threads(0)
                .build()?;
            loader.epoch(0).try_for_each(|batch| batch.map(drop))
        };
        assert!(
            read().err().is_none_or(|error| error.kind() != batchwell::ErrorKind::Panic),
            "{at}"
        );
    }
}
