//! Ctrl-C, a closed pipe and a full disk.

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

fn interrupt_once(sandbox: &Sandbox, line: &str, is_under_way: impl Fn() -> bool) {
    let mut child = sandbox.command(line).stderr(Stdio::null()).spawn().unwrap();
    let start = Instant::now();
    while !is_under_way() && start.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(signal(&mut child, "INT"), Some(130));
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
