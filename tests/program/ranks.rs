//! Ranks, and checkpoints.

use std::process::Command;

use crate::sandbox::{PROGRAM, Sandbox};

/// Checks that `out-0` to `out-2` hold each picture once, and gives their numbers of rows.
fn assert_partition(sandbox: &Sandbox) -> [usize; 3] {
    let mut seen = Vec::new();
    let rows = [0, 1, 2].map(|rank| {
        let valid = sandbox.values::<u8>(&format!("out-{rank}/valid"));
        let indices = sandbox.values::<i64>(&format!("out-{rank}/index"));
        let images = sandbox.array::<u8>(&format!("out-{rank}/image"));
        for (row, &index) in indices.iter().enumerate() {
            seen.extend(
                (valid[row] == 1).then_some((index, i64::from(images[[row, 0, 0, 0]]) / 20)),
            );
        }
        indices.len()
    });
    // Shards have the pictures in another order.
    let (indices, pictures): (Vec<_>, Vec<_>) = seen.into_iter().unzip();
    for mut numbers in [indices, pictures] {
        numbers.sort_unstable();
        assert_eq!(numbers, (0..10).collect::<Vec<_>>());
    }
    rows
}

const EXPORT: &str = "--size 4 --dtype u8 --batch-size 2 --shuffle --out out-{rank}";

#[test]
fn ranks_partition_a_folder_and_shards() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "pack photos --shard-samples 3 --out shards");
    for source in ["photos", "shards"] {
        for uneven in ["pad", "exact"] {
            for rank in 0..3 {
                sandbox.expect(
                    0,
                    &format!(
                        "export {source} {EXPORT} --uneven {uneven} --rank {rank} --world-size 3"
                    ),
                );
            }
            let rows = assert_partition(&sandbox);
            assert!(
                if uneven == "pad" { rows == [4; 3] } else { rows.iter().sum::<usize>() == 10 },
                "{rows:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs Open MPI's mpirun"]
fn mpirun_gives_each_process_its_rank() {
    let sandbox = Sandbox::new();
    let launch = "--allow-run-as-root --oversubscribe -n 3 --host localhost:3 --mca oob_tcp_if_include lo --mca btl self";
    let output = Command::new("mpirun")
        .args(launch.split(' '))
        .args([PROGRAM, "export", "photos", "--distributed"])
        .args(EXPORT.split(' '))
        .current_dir(sandbox.path(""))
        .output()
        .expect("mpirun must be on the path");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(assert_partition(&sandbox), [4; 3]);
}

#[test]
fn two_exports_around_a_checkpoint_equal_one() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "pack photos --shard-samples 3 --out shards");
    for source in ["photos", "shards", "synthetic --samples 10"] {
        let export = format!("export {source} --size 4 --transform train --shuffle --batch-size 3");
        sandbox.expect(0, &format!("{export} --epoch 2 --out whole"));
        sandbox.expect(
            0,
            &format!("{export} --epoch 2 --batches 2 --checkpoint place.json --out head"),
        );
        sandbox.expect(0, &format!("{export} --resume place.json --threads 5 --out tail"));
        let parts = ["head/image", "tail/image"].map(|name| sandbox.values::<f32>(name));
        assert_eq!((parts[0].len(), parts.concat()), (6 * 48, sandbox.values("whole/image")));
        let (_, message) =
            sandbox.expect(1, &format!("{export} --resume place.json --seed 1 --out other"));
        assert!(message.contains("seed"), "{message}");
    }
}

#[test]
fn run_resumes_across_epochs() {
    let (sandbox, run) = (Sandbox::new(), "run --samples 10 --size 4 --batch-size 4 --epochs 3");
    for batches in [0, 3, 4, 9] {
        let samples = |flags: &str| -> u64 {
            let report = sandbox.json(&format!("{run} {flags}"));
            report["epochs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|epoch| epoch["samples"].as_u64().unwrap())
                .sum()
        };
        let before = samples(&format!("--batches {batches} --checkpoint place.json"));
        assert_eq!(before, batches / 3 * 10 + batches % 3 * 4);
        assert_eq!(samples("--resume place.json"), 30 - before);
    }
}

#[test]
fn four_ranks_with_one_store_hold_one_copy() {
    let sandbox = Sandbox::new();
    let run = "run photos --size 4 --epochs 3 --shuffle --cache 1GB --cache-dir";
    sandbox.expect(0, &format!("{run} alone"));
    let start = |rank| {
        let mut command = sandbox.command(&format!("{run} shared --rank {rank} --world-size 4"));
        command.stdout(std::process::Stdio::null()).spawn().unwrap()
    };
    for mut rank in [0, 1, 2, 3].map(start) {
        assert!(rank.wait().unwrap().success());
    }
    let entries = |store: &str| -> Vec<_> {
        let root = format!("{store}/batchwell-store");
        let shelves = sandbox.names(&root).into_iter().filter(|name| name != "claims");
        shelves.flat_map(|shelf| sandbox.names(&format!("{root}/{shelf}"))).collect()
    };
    assert_eq!((entries("shared").len(), entries("shared")), (10, entries("alone")));
}
