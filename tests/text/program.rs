//! The program's text flags.

use crate::files::program::{Export, export};
use crate::support::*;

fn run(name: &str, contents: impl AsRef<[u8]>, flags: &[&str]) -> Export {
    let folder = Folder::new();
    let tokenizer = folder.write("tokenizer.json", digits_json());
    export(
        folder.write(name, contents),
        &[&["--tokenizer", tokenizer.to_str().unwrap()], flags].concat(),
    )
}

#[test]
fn every_format_gives_pairs_and_labels() {
    let jsonl = "{\"q\": \"1 2 3\", \"a\": \"4\", \"y\": \"no\"}\n{\"q\": \"5\", \"a\": \"6\", \"y\": \"maybe\"}\n";
    let csv = "q,a,y\n1 2 3,4,no\n5,6,maybe\n";
    let flags = ["--column", "q", "--pair-column", "a", "--label", "y", "--max-length", "6"];
    for (name, contents) in
        [("a.jsonl", jsonl.into()), ("a.jsonl.zst", zstd(jsonl)), ("a.csv", csv.into())]
    {
        for more in [&[][..], &["--cache", "1MB"], &["--shuffle-window", "9"]] {
            let out = run(name, &contents, &[&flags, more].concat());
            assert_eq!(
                out.field::<i64>("input_ids"),
                [CLS, 1, 2, SEP, 4, SEP, CLS, 5, SEP, 6, SEP, PAD]
            );
            assert_eq!(out.field::<i64>("token_type_ids"), [0, 0, 0, 0, 1, 1, 0, 0, 0, 1, 1, 0]);
            assert_eq!(out.field::<i64>("label"), [1, 0]);
        }
    }
}

#[test]
fn lines_are_bucketed_or_packed() {
    let text = "1\n2 2 2\n3\n4 4 4\n";
    let index = run("a.txt", text, &["--bucket", "--batch-size", "2"]).field::<i64>("index");
    assert_eq!(
        sorted(index.chunks(2).map(|batch| sorted(batch.to_vec())).collect()),
        [[0, 2], [1, 3]]
    );
    let packed = run("a.txt.gz", gzip(text), &["--pack", "--max-length", "8"]);
    assert_eq!(
        packed.field::<i64>("input_ids"),
        [[CLS, 2, 2, 2, SEP, CLS, 1, SEP], [CLS, 4, 4, 4, SEP, CLS, 3, SEP]].concat()
    );
    let flags = ["--pack=concatenate", "--max-length", "3", "--end-token", "9", "--pad-token", "0"];
    assert_eq!(run("a.txt", "1\n", &flags).field::<i64>("input_ids"), [CLS, 1, SEP, 9, 0, 0]);
}

#[test]
fn mistakes_are_explained() {
    run("a.txt", "1\n", &["--column", "q"]).assert_fails(2, &["no columns"]);
    run("a.txt", "1\n", &["--pad-token", "<pad>"]).assert_fails(2, &["<pad>"]);
    run("a.txt", "\n", &[]).assert_fails(1, &["a.txt", "no text"]);
    run("a.jsonl", "{\"q\": \"1\"}\n", &[]).assert_fails(1, &["line 1", "no key \"text\""]);
    export(Folder::new().write("a.txt", "1\n"), &[]).assert_fails(2, &["--tokenizer"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_line_larger_than_the_memory_is_passed_over() {
    use crate::files::program::{capped, export_with};
    let folder = Folder::new();
    let (tokenizer, megabyte) =
        (folder.write("tokenizer.json", digits_json()), zstd(vec![b'7'; 1 << 20]));
    let path =
        folder.write("a.txt.zst", [zstd("1\n"), megabyte.repeat(300), zstd("\n2\n")].concat());
    let flags = ["--tokenizer", tokenizer.to_str().unwrap(), "--on-error", "skip"];
    let out = export_with(&mut capped(280), path, &flags);
    assert_eq!(out.field::<i64>("input_ids"), [CLS, 1, SEP, CLS, 2, SEP]);
}
