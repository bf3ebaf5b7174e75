//! Ranged reads from a web server.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use batchwell::ErrorKind::{Config, Io};
use batchwell::storage::Files;
use batchwell::table::Table;
use batchwell::{CancelHandle, ErrorKind, Preparation};

use crate::support::*;

fn serve(file: Vec<u8>) -> Server {
    Server::start(move |request| match &*request.path() {
        "/my data/a.parquet" | "/a.csv.gz" => ranged(request, &file),
        "/moved.parquet" => reply(302, "Location: /my%20data/a.parquet\r\n", ""),
        "/no-ranges.parquet" => reply(200, "", &file),
        _ => reply(404, "", "<html>gone</html>"),
    })
}

#[test]
fn only_the_ranges_of_the_chosen_column_are_fetched() {
    let site = Site::new([("my data/a.parquet", part(0..ROWS))]);
    assert!(ids(&site.url("my%20data/a.parquet")).unwrap() == up_to(ROWS));
    let fetched: usize = site.range_sizes().iter().sum();
    assert!(fetched < site.bytes() * 6 / 10, "{fetched} of {}", site.bytes());
}

#[test]
fn a_file_that_is_replaced_is_an_error_and_never_mixed() {
    let site = Site::new([("a.parquet", part(0..ROWS))]);
    let loader = loader(&site.url("a.parquet")).unwrap();
    for other in [part(1..ROWS + 1), part(0..9)] {
        site.put("a.parquet", other);
        assert_error(loader.epoch(0).next().unwrap(), Io, &["a.parquet", "has changed"]);
    }
}

#[test]
fn a_signed_url_is_sent_as_it_was_given_even_without_head() {
    const TARGET: &str = "/refs%2Fpr%2f1/a~(1).csv?Expires=9&Signature=a%2Bb~c";
    for refusal in [403, 405, 501] {
        let server = Server::start(move |request| match request.head.split(' ').nth(1) {
            _ if request.is_head() => reply(refusal, "", ""),
            Some(TARGET | "/refs%2Fpr/0.csv") => ranged(request, b"id\n4\n"),
            _ => reply(404, "", ""),
        });
        for target in [TARGET, "/refs%2Fpr/0.csv", "/refs%2Fpr/{0..0}.csv"] {
            assert_eq!(
                ids(&format!("http://{}{target}", server.address)).unwrap(),
                [4],
                "{target}"
            );
        }
    }
}

#[test]
fn a_server_that_ignores_ranges_gives_small_files_and_is_named_for_large_ones() {
    let read = |file| ids(&format!("http://{}/no-ranges.parquet", serve(file).address));
    assert!(read(part(0..ROWS)).unwrap() == up_to(ROWS));
    let error = assert_error(read(vec![0; 17 << 20]), Io, &["no-ranges.parquet", "ignores range"]);
    assert!(!error.to_string().contains("retr"), "{error}");
}

#[test]
fn a_busy_server_is_asked_again_when_it_says_so() {
    let times = Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = Arc::clone(&times);
    let server = Server::start(move |request| {
        let mut seen = seen.lock().unwrap();
        seen.push(std::time::Instant::now());
        match (&*request.path(), seen.len()) {
            ("/tomorrow.csv", _) => reply(503, "Retry-After: 86400\r\n", ""),
            (_, 1) => reply(408, "", ""),
            (_, 2) => reply(429, "Retry-After: 1\r\n", ""),
            _ => ranged(request, b"id\n4\n"),
        }
    });
    let read = |name| ids(&format!("http://{}/{name}", server.address));
    assert_eq!(read("a.csv").unwrap(), [4]);
    let error = assert_error(read("tomorrow.csv"), Io, &["503", "asks to wait 86400 s"]);
    assert!(!error.to_string().contains("retr"), "{error}");
    let times = times.lock().unwrap();
    assert!(times[2] - times[1] >= Duration::from_secs(1));
}

#[test]
fn a_redirect_is_followed_and_gzip_is_streamed() {
    assert_eq!(
        ids(&format!("http://{}/moved.parquet", serve(part(0..9)).address)).unwrap(),
        up_to(9)
    );
    assert_eq!(
        ids(&format!("http://{}/a.csv.gz", serve(gzip("id\n4\n5\n")).address)).unwrap(),
        [4, 5]
    );
}

#[test]
fn what_a_web_server_cannot_do_is_explained() {
    let server = serve(part(0..9));
    let read = |path| ids(&format!("http://{}/{path}", server.address));
    assert_error(read("gone.parquet"), Io, &["gone.parquet", "not found"]);
    assert_error(read("*.parquet"), Io, &["cannot list"]);
    assert_error(ids(&format!("ftp://{}/a.csv", server.address)), Config, &["known schemes"]);
}

#[test]
fn dropped_connections_and_503s_lose_nothing() {
    let (parts, faults) = (parts(), Arc::new(Faults::default()));
    let spoiler = Arc::clone(&faults);
    let server = Server::start(move |request| {
        let number: usize = request.path()[1..2].parse().unwrap();
        spoiler.spoil(request, ranged(request, &parts[number]))
    });
    assert!(ids(&format!("http://{}/{{0..5}}.parquet", server.address)).unwrap() == up_to(ROWS));
    faults.assert_all_kinds_happened();
}

#[test]
fn a_long_file_is_read_through_despite_a_fault() {
    let (file, faults) =
        ((0..2_500_000u32).flat_map(u32::to_le_bytes).collect::<Vec<_>>(), Faults::default());
    let (expected, mut read) = (file[3..].to_vec(), Vec::new());
    let server = Server::start(move |request| faults.spoil(request, ranged(request, &file)));
    let files = Files::find(format!("http://{}/a.bin", server.address), |_| true).unwrap();
    files.open(0).unwrap().reader(3).read_to_end(&mut read).unwrap();
    assert!(read == expected);
}

#[test]
fn dropping_a_pass_cancels_a_stalled_read() {
    // Less than the timeout of a request, which would end the stall too.
    const PATIENCE: Duration = Duration::from_secs(25);
    let (file, is_stalling) = (part(0..ROWS), Arc::new(AtomicBool::new(false)));
    let stalls = Arc::clone(&is_stalling);
    let server =
        Server::start(
            move |request| if stalls.load(SeqCst) { Reply::Stall } else { ranged(request, &file) },
        );
    let loader = loader(&format!("http://{}/a.parquet", server.address)).unwrap();
    is_stalling.store(true, SeqCst);
    let pass = loader.epoch(0);
    wait_until(PATIENCE, || server.seen.stalls.load(SeqCst) > 0);
    let dropping = std::thread::spawn(move || drop(pass));
    let is_hung_up = || server.seen.hang_ups.load(SeqCst) == server.seen.stalls.load(SeqCst);
    wait_until(PATIENCE, || dropping.is_finished() && is_hung_up());
    is_stalling.store(false, SeqCst);
    assert_eq!(loader.epoch(0).map(|batch| batch.unwrap().len() as i64).sum::<i64>(), ROWS);
}

#[test]
fn shards_are_named_by_a_brace_pattern() {
    use batchwell::tar::{ShardWriter, Shards};
    let folder = Folder::new();
    for number in 8..11u8 {
        let mut shard =
            ShardWriter::create(folder.root().join(format!("{number:02}.tar"))).unwrap();
        shard.add("key", &[("bin", &[number])]).unwrap();
        shard.finish().unwrap();
    }
    let root = folder.root().to_owned();
    let server =
        Server::start(move |request| match std::fs::read(root.join(&request.path()[1..])) {
            Ok(shard) => ranged(request, &shard),
            Err(_) => reply(404, "", ""),
        });
    let shards = Shards::open(format!("http://{}/{{08..10}}.tar", server.address)).unwrap();
    let stream = shards.map(batchwell::Field::<u8, _>::new("x", []), |sample, mut out, _| {
        out.fill(sample.get("bin")?[0]);
        Ok(())
    });
    let loader = batchwell::Loader::builder(stream).build().unwrap();
    assert_eq!(loader.epoch(0).next().unwrap().unwrap().views().to_vec(), [8, 9, 10]);
}

#[test]
fn opening_from_a_silent_server_can_be_timed_out_or_cancelled() {
    let server = Server::start(|_| Reply::Stall);
    let open = || Table::open(format!("http://{}/a.parquet", server.address));
    let impatient = Preparation::new().timeout(Duration::from_millis(100));
    assert_error(impatient.run(open), ErrorKind::Timeout, &["a.parquet", "no answer within 100ms"]);
    let cancel = CancelHandle::new();
    cancel.cancel();
    assert_error(Preparation::new().cancel_handle(&cancel).run(open), ErrorKind::Cancelled, &[]);
}

#[test]
fn a_reply_that_comes_short_is_continued() {
    let file = part(0..ROWS);
    let server = Server::start(move |request| {
        let Some((first, last)) = request.range() else { return ranged(request, &file) };
        let last = last.min(first + 49_999).min(file.len() - 1);
        let range = format!("Content-Range: bytes {first}-{last}/{}\r\n", file.len());
        reply(206, &range, &file[first..=last])
    });
    assert!(ids(&format!("http://{}/a.parquet", server.address)).unwrap() == up_to(ROWS));
}

#[test]
fn a_reply_that_drips_is_given_up_and_asked_for_again() {
    let (file, has_dripped) = ("x\n".to_owned() + &"1\n".repeat(9000), AtomicBool::new(false));
    let server = Server::start(move |request| match ranged(request, file.as_bytes()) {
        Reply::Bytes(bytes)
            if bytes.len() > 9000 && !request.is_head() && !has_dripped.swap(true, SeqCst) =>
        {
            Reply::Drip(bytes)
        }
        sound => sound,
    });
    let mut program = std::process::Command::new(program::PROGRAM);
    program.env("BATCHWELL_REMOTE_TIMEOUT", "1");
    let out = program::export_with(&mut program, format!("http://{}/a.csv", server.address), &[]);
    assert!(out.field::<f32>("features") == [1.0; 9000]);
}
