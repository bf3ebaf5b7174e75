//! `--cache-dir`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::files::program::{Export, PROGRAM, export, export_with};
use crate::support::*;

const PART_ROWS: i64 = 100_000;

fn site() -> Site {
    let names = ["0.parquet", "1.parquet", "2.parquet"];
    Site::new(
        names
            .into_iter()
            .zip(0..)
            .map(|(name, n)| (name, part(n * PART_ROWS..(n + 1) * PART_ROWS))),
    )
}

fn flags<'a>(store: &'a Folder, more: &[&'a str]) -> Vec<&'a str> {
    let own = ["--label", "id", "--shuffle-window", "9000", "--cache-dir"];
    own.into_iter().chain(store.root().to_str()).chain(more.iter().copied()).collect()
}

fn run(site: &Site, store: &Folder, more: &[&str]) -> Export {
    export(site.url("{0..2}.parquet"), &flags(store, more))
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| !path.ends_with("claims"));
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn stored_bytes(store: &Folder) -> u64 {
    files_under(store.root()).iter().map(|path| path.metadata().unwrap().len()).sum()
}

fn assert_one_copy(site: &Site, store: &Folder) {
    let data = site.bytes() as u64;
    let checksums = data / 1024;
    assert!(
        (data..data + checksums + 2000).contains(&stored_bytes(store)),
        "{} of {data}",
        stored_bytes(store)
    );
}

#[test]
fn a_later_run_downloads_nothing_in_any_order_until_a_file_changes() {
    let (site, store) = (site(), Folder::new());
    let shuffled = ["--shuffle", "--seed", "3"];
    let expected =
        export(site.url("{0..2}.parquet"), &[&flags(&store, &[])[..4], &shuffled].concat());
    assert!(run(&site, &store, &[]).field::<i64>("label") == up_to(3 * PART_ROWS));
    assert_one_copy(&site, &store);

    let downloads = site.range_sizes().len();
    let again = run(&site, &store, &shuffled);
    assert!(again.field::<i64>("label") == expected.field::<i64>("label"));
    assert!(again.field::<u32>("features") == expected.field::<u32>("features"));
    assert_eq!(site.range_sizes().len(), downloads);

    site.put("0.parquet", part(PART_ROWS..2 * PART_ROWS));
    assert_eq!(run(&site, &store, &[]).field::<i64>("label")[0], PART_ROWS);
    assert_one_copy(&site, &store);
}

#[test]
fn four_ranks_that_start_together_leave_one_copy() {
    let (site, store) = (site(), Folder::new());
    let rank = |rank| run(&site, &store, &["--rank", rank, "--world-size", "4", "--shuffle"]);
    let shares = std::thread::scope(|scope| {
        let ranks = ["0", "1", "2", "3"].map(|number| scope.spawn(move || rank(number)));
        ranks.map(|rank| rank.join().unwrap().field::<i64>("label"))
    });
    assert!(sorted(shares.concat()) == up_to(3 * PART_ROWS));
    assert_one_copy(&site, &store);
}

#[test]
fn damage_and_a_kill_cost_only_downloads() {
    let (site, store) = (site(), Folder::new());
    for requests in [3, 6, 9] {
        let (before, mut program) = (site.server.requests().len(), Command::new(PROGRAM));
        program
            .args(["run", &site.url("{0..2}.parquet"), "--epochs", "100000"])
            .args(flags(&store, &[]));
        let mut child = program.stdout(Stdio::null()).spawn().unwrap();
        wait_until(Duration::from_secs(60), || {
            site.server.requests().len() >= before + requests.min(3)
        });
        std::thread::sleep(Duration::from_millis(5 * requests as u64));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert!(run(&site, &store, &[]).field::<i64>("label") == up_to(3 * PART_ROWS));
    for (number, path) in files_under(store.root()).iter().enumerate() {
        let mut bytes = std::fs::read(path).unwrap();
        bytes[9] ^= 0x40;
        std::fs::write(path, &bytes[..bytes.len() - number % 2]).unwrap();
    }
    assert!(run(&site, &store, &[]).field::<i64>("label") == up_to(3 * PART_ROWS));
    assert_one_copy(&site, &store);
}

#[test]
fn a_full_store_only_stops_adding() {
    let (site, store) = (site(), Folder::new());
    for _ in 0..2 {
        let labels = run(&site, &store, &["--cache-dir-limit", "2MB"]).field::<i64>("label");
        assert!(labels == up_to(3 * PART_ROWS));
        assert!((1_500_000..2_000_000).contains(&stored_bytes(&store)));
    }
}

/// A limit on the size of files stands in for a full disk: writing an entry fails halfway.
#[test]
#[cfg(unix)]
fn a_disk_that_refuses_writes_only_stops_adding() {
    let (site, store) = (site(), Folder::new());
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 100 && exec \"$0\" \"$@\"", PROGRAM]);
    let out =
        export_with(&mut shell, site.url("{0..2}.parquet"), &flags(&store, &["--batches", "1"]));
    assert_eq!(out.field::<i64>("label")[..3], [0, 1, 2]);
    assert!(stored_bytes(&store) < 100_000);
}

#[test]
#[cfg(unix)]
fn entries_are_private_and_outlast_a_signature() {
    use std::os::unix::fs::PermissionsExt;
    let (site, store) = (site(), Folder::new());
    let read = |query: &str| export(site.url(&format!("0.parquet?{query}")), &flags(&store, &[]));
    assert!(read("X-Amz-Signature=hunter2").field::<i64>("label") == up_to(PART_ROWS));
    let downloads = site.range_sizes().len();
    assert!(read("X-Amz-Signature=other").field::<i64>("label") == up_to(PART_ROWS));
    assert_eq!(site.range_sizes().len(), downloads);
    for path in files_under(store.root()) {
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
        assert!(memchr::memmem::find(&std::fs::read(path).unwrap(), b"hunter2").is_none());
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let folder = Folder::new();
    let file = folder.write("plain", "");
    let out = export(site().url("0.parquet"), &["--cache-dir", file.to_str().unwrap()]);
    out.assert_fails(2, &["cannot keep a store in", "plain"]);
}
