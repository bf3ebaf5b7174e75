//! xz and bzip2, wherever gzip is read.

use std::io::Read;

use crate::support::*;

fn packed(ending: &str, contents: impl AsRef<[u8]>) -> Vec<u8> {
    let (contents, mut bytes) = (contents.as_ref(), Vec::new());
    match ending {
        "xz" => liblzma::read::XzEncoder::new(contents, 1).read_to_end(&mut bytes),
        _ => bzip2::read::BzEncoder::new(contents, bzip2::Compression::fast())
            .read_to_end(&mut bytes),
    }
    .unwrap();
    bytes
}

#[test]
fn every_kind_of_part_may_be_compressed() {
    for ending in ["xz", "bz2"] {
        let folder = folder();
        let write = |name: &str, contents: &[u8]| {
            folder.write(&format!("{name}.{ending}"), packed(ending, contents))
        };
        folder.write("table/part-0.csv", "x\n1\n");
        write("table/part-1.csv", b"x\n2\n");
        write("json/a.jsonl", br#"{"text": "red blue"}"#);
        write("shards/a.tar", &shard(&[("1.png", &picture(7)), ("1.cls", b"3")]));
        write("array.npy", &npy(&[2], &[5u8, 6]));
        // Parallel compressors write one stream after another.
        folder.write(
            &format!("joined.txt.{ending}"),
            ["", "red\n", "green\n"].map(|own| packed(ending, own)).concat(),
        );
        assert_eq!(folder.export_twice("table").features(), [1.0, 2.0]);
        assert_eq!(folder.export(&format!("json {TEXT}")).ids(), [2, 4]);
        assert_eq!(folder.export(&format!("shards {PIXEL}")).levels(), [7]);
        assert_eq!(folder.export(&format!("array.npy.{ending}")).field::<u8>("data"), [5, 6]);
        assert_eq!(folder.export(&format!("joined.txt.{ending} {TEXT}")).ids(), [2, 3]);
    }
}

#[test]
fn a_part_that_is_cut_off_or_changed_is_an_error() {
    for ending in ["xz", "bz2"] {
        let (folder, name) = (folder(), format!("a.txt.{ending}"));
        let whole = packed(ending, (0..2000).map(|own| format!("red {own}\n")).collect::<String>());
        let mut changed = whole.clone();
        changed[whole.len() / 2] ^= 0x10;
        for bytes in [&whole[..whole.len() / 2], &whole[..whole.len() - 3], &changed] {
            folder.write(&name, bytes);
            folder
                .export(&format!("{name} {TEXT}"))
                .assert_fails(1, &[&name, "cut off or damaged"]);
        }
    }
}
