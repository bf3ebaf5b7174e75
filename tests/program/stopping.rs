//! Signals, a closed pipe and a full disk.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use batchwell::Checkpoint;

use crate::sandbox::{PROGRAM, Sandbox};

fn signal(child: &mut Child, name: &str) -> Option<i32> {
    let sent = Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status();
    assert!(sent.unwrap().success());
    child.wait().unwrap().code()
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn start(mut command: Command, is_under_way: impl Fn() -> bool) -> Child {
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(is_under_way);
    child
}

fn interrupt_once(sandbox: &Sandbox, line: &str, is_under_way: impl Fn() -> bool) {
    assert_eq!(signal(&mut start(sandbox.command(line), is_under_way), "INT"), Some(130));
}

#[test]
fn an_ignored_hang_up_stays_ignored() {
    // Both are set, since the tests themselves may run under nohup.
    for (setting, status) in [("--ignore-signal=HUP", 0), ("--default-signal=HUP", 130)] {
        let (sandbox, mut command) = (Sandbox::new(), Command::new("env"));
        let export = "export synthetic --size 1 --samples 40 --delay-ms 50 --threads 1 --out out";
        command.args([setting, PROGRAM]).args(export.split(' ')).current_dir(sandbox.path(""));
        let mut child = start(command, || !sandbox.names("out").is_empty());
        assert_eq!(signal(&mut child, "HUP"), Some(status));
    }
}

#[test]
fn a_killed_pack_is_refused_and_the_next_clears_it() {
    let sandbox = Sandbox::new();
    sandbox.write("list.csv", format!("file,label\n{}", "photos/ant/0.png,1\n".repeat(100_000)));
    let pack =
        sandbox.command("pack list.csv --column file --shard-samples 20 --threads 2 --out out");
    let mut child = start(pack, || sandbox.path("out/shard-000002.tar").exists());
    assert!(sandbox.expect(2, "pack photos --out out").1.contains("another process"));
    assert_eq!(signal(&mut child, "KILL"), None);
    for source in ["out", "out/*.tar", "out/shard-000002.tar"] {
        assert!(sandbox.expect(1, &format!("check {source}")).1.contains("unfinished"));
    }
    sandbox.expect(0, "pack photos --out out");
    assert_eq!(sandbox.names("out"), ["classes.json", "shard-000000.tar"]);
    assert_eq!(sandbox.json("check out --size 1")["good"], 10);
}

#[test]
fn a_killed_export_leaves_the_older_one_and_the_next_clears_up() {
    let (sandbox, whole) = (Sandbox::new(), ["image.npy", "index.npy", "label.npy", "valid.npy"]);
    sandbox.expect(0, "export synthetic --size 1 --samples 3 --out out");
    let export = sandbox.command("export synthetic --size 1 --delay-ms 50 --out out");
    let mut child = start(export, || sandbox.names("out").len() == 8);
    // Its files are not leftovers while it lives.
    sandbox.expect(0, "export synthetic --size 1 --samples 2 --out out");
    assert_eq!((signal(&mut child, "KILL"), sandbox.names("out").len()), (None, 8));
    assert_eq!(sandbox.values::<i64>("out/label"), [0, 1]);
    sandbox.expect(0, "export synthetic --size 1 --samples 1 --out out");
    assert_eq!(sandbox.names("out"), whole);
}

#[test]
fn files_that_belong_together_never_mix_with_older_ones() {
    let sandbox = Sandbox::new();
    let files = ["a", "b", "c"].map(|name| {
        sandbox.write(&format!("out/{name}"), "old");
        let before = sandbox.names("out");
        let file = batchwell::AtomicFile::create(sandbox.path(&format!("out/{name}"))).unwrap();
        (file, sandbox.names("out").into_iter().find(|name| !before.contains(name)).unwrap())
    });
    // The commit then stops at the second file, as if it were killed there.
    std::fs::remove_file(sandbox.path("out").join(&files[1].1)).unwrap();
    batchwell::AtomicFile::commit_together(files.map(|(file, _)| file).into()).unwrap_err();
    assert_eq!(sandbox.names("out"), ["a", "batchwell-unfinished"]);
    assert!(sandbox.expect(1, "check out/a --format npy").1.contains("unfinished"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_sweep_takes_its_child_with_it() {
    let sandbox = Sandbox::new();
    let mut parent = start(sandbox.command("sweep --size 1 --delay-ms 10 --seconds 300"), || true);
    let is_child = |stat: &String| {
        stat.rsplit(") ").next().unwrap().split(' ').nth(1) == Some(&parent.id().to_string())
    };
    let stats = || {
        std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| std::fs::read_to_string(entry.path().join("stat")).ok())
    };
    wait_until(|| stats().any(|stat| is_child(&stat)));
    let child = stats().find(is_child).unwrap().split(' ').next().unwrap().to_owned();
    assert_eq!(signal(&mut parent, "KILL"), None);
    wait_until(|| {
        std::fs::read_to_string(format!("/proc/{child}/stat"))
            .map_or(true, |stat| stat.contains(") Z"))
    });
}

#[test]
fn a_signal_writes_the_checkpoint() {
    for name in ["INT", "TERM"] {
        let (sandbox, run) =
            (Sandbox::new(), "run --samples 8 --size 4 --batch-size 2 --delay-ms 5");
        let mut command =
            sandbox.command(&format!("{run} --epochs 100000 --checkpoint place.json"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.find(|line| line.as_ref().unwrap().starts_with("epoch 1")).unwrap().unwrap();
        assert_eq!(signal(&mut child, name), Some(130));
        let epoch = Checkpoint::load(sandbox.path("place.json")).unwrap().epoch();
        assert!(epoch >= 1);
        let resumed = sandbox.json(&format!("{run} --epochs {} --resume place.json", epoch + 2));
        assert_eq!(resumed["epochs"].as_array().unwrap().last().unwrap()["epoch"], epoch + 1);
        assert!(resumed["epochs"][0]["epoch"].as_u64() >= Some(epoch));
    }
}

#[test]
fn an_interrupted_export_leaves_nothing() {
    let (sandbox, export) = (Sandbox::new(), "export synthetic --size 4 --delay-ms 50 --out out");
    interrupt_once(&sandbox, export, || !sandbox.names("out").is_empty());
    assert_eq!(sandbox.names("out"), [""; 0]);
}

#[test]
fn an_interrupted_pack_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("list.csv", format!("file,label\n{}", "photos/ant/0.png,1\n".repeat(100_000)));
    let pack = "pack list.csv --column file --shard-samples 20 --threads 2 --out out";
    interrupt_once(&sandbox, pack, || sandbox.path("out/shard-000000.tar").exists());
    assert_eq!(sandbox.names("out"), [""; 0]);
}

#[test]
fn a_closed_pipe_is_quiet_and_hides_no_failure() {
    let sandbox = Sandbox::new();
    let closed = |line: &str| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(line).stdout(writer).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    for line in [
        "run photos --size 4 --epochs 1000000 --checkpoint place.json",
        "check photos --size 4",
        "sweep --size 4 --threads 1 --seconds 0.01 --out plot.svg",
        "completions bash",
    ] {
        assert_eq!(closed(line), (0, String::new()), "{line}");
    }
    assert_eq!(sandbox.names(""), ["photos", "place.json", "plot.svg"]);
    sandbox.write("photos/bee/9.png", "");
    assert_eq!(closed("check photos --size 4").0, 1);
}

#[test]
fn a_full_disk_leaves_nothing() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("out")).unwrap();
    for (blocks, line) in [
        (1, "export photos --size 4 --out out"),
        (100, "export photos --size 64 --checkpoint out/place.json --out out"),
        (1, "pack photos --out out"),
        (0, "preview photos --size 4 --out out/sheet.png"),
        (0, "run photos --size 4 --checkpoint out/place.json"),
    ] {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {line}");
        let output = Command::new("sh")
            .args(["-c", &script, PROGRAM])
            .current_dir(sandbox.path(""))
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains("cannot write out/"),
            "{line}: {message}"
        );
        assert_eq!(sandbox.names("out"), [""; 0], "{line}");
    }
}
