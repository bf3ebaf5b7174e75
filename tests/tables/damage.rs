//! Damaged files get an error, and do not exhaust a small address space.

use batchwell::Rng;

use crate::files::program::{Export, capped, export_with};
use crate::support::*;

const ROWS: i64 = 777;

fn run(name: &str, contents: &[u8]) -> Export {
    export_with(&mut capped(700), Folder::new().write(name, contents), &["--fill-null", "0"])
}

fn sound() -> Vec<u8> {
    numbered(0..ROWS, pages(1000, false).set_compression(::parquet::basic::Compression::SNAPPY))
}

/// As Thrift writes an integer that is not negative.
fn varint(value: u64) -> Vec<u8> {
    let groups =
        std::iter::successors(Some(2 * value), |rest| Some(rest >> 7).filter(|&rest| rest > 0));
    groups.map(|rest| rest as u8 | if rest > 0x7F { 0x80 } else { 0 }).collect()
}

fn with_footer(file: &[u8], change: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let end = file.len() - 8;
    let start = end - u32::from_le_bytes(file[end..end + 4].try_into().unwrap()) as usize;
    let footer = change(&file[start..end]);
    [&file[..start], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

fn replace(mut bytes: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(at) = bytes.windows(from.len()).position(|window| window == from) {
        out.extend(bytes[..at].iter().chain(to));
        bytes = &bytes[at + from.len()..];
    }
    [&out, bytes].concat()
}

#[test]
fn a_cut_off_file_is_named() {
    let file = sound();
    assert_eq!(run("a.parquet", &file).field::<f32>("features").len(), 2 * ROWS as usize);
    for len in [0, 3, 4, 11, file.len() / 2, file.len() - 1] {
        run("a.parquet", &file[..len]).assert_fails(1, &["a.parquet"]);
    }
    run("a.parquet", &[&file[..100], &file[3000..]].concat())
        .assert_fails(1, &["a.parquet", "damaged"]);
}

#[test]
fn absurd_sizes_in_the_footer_are_refused() {
    let file = sound();
    let mut cases = vec![
        [&file[..file.len() - 8], b"\xFF\xFF\xFF\x7FPAR1"].concat(),
        // A schema of two billion elements.
        with_footer(&file, |_| b"\x15\x02\x19\xFC\xFF\xFF\xFF\xFF\x07\0".to_vec()),
    ];
    for rows in [1 << 20, 1 << 31, 1 << 62] {
        cases.push(with_footer(&file, |footer| {
            replace(footer, &varint(ROWS as u64), &varint(rows))
        }));
    }
    cases.iter().for_each(|case| run("a.parquet", case).assert_fails(1, &["a.parquet", "damaged"]));
}

#[test]
fn absurd_sizes_in_a_page_header_are_refused() {
    let file = sound();
    for (own, claimed) in [(8 * ROWS, 1 << 29), (8 * ROWS, i32::MAX), (ROWS, i32::MAX)] {
        let (own, claimed) = (varint(own as u64), varint(claimed as u64));
        // The header grows into its page, so that every offset stays.
        let mut changed = replace(&file[..30], &own, &claimed);
        changed.extend(&file[changed.len()..]);
        run("a.parquet", &changed).assert_fails(1, &["a.parquet"]);
    }
}

#[test]
fn no_changed_byte_crashes_the_program() {
    let fields = "optional int64 id; optional double x;";
    let present: Vec<_> = (0..40).map(|row| i16::from(row % 4 > 0)).collect();
    let leaves = [ints(0..30).levels(&present, &[]), floats([0.5; 30]).levels(&present, &[])];
    let (file, mut rng) = (file_with(pages(20, true), fields, [leaves]), Rng::new(1));
    for _ in 0..100 {
        let (mut changed, at) = (file.clone(), rng.range(0..file.len()));
        changed[at] = rng.random();
        let Export { status, messages, .. } = run("a.parquet", &changed);
        assert!(matches!(status, Some(0..=2)), "byte {at} as {}: {messages}", changed[at]);
    }
}

#[test]
fn a_record_without_end_is_refused() {
    let endless = zstd(vec![b'7'; 1 << 20]).repeat(2000);
    run("a.csv.zst", &endless).assert_fails(1, &["a.csv.zst", "line 1", "limit"]);
}
