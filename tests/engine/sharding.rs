//! Dividing a dataset among ranks.

use std::process::Command;

use batchwell::{Loader, Rng, RowKind, Shard, Uneven};

use crate::support::*;

#[test]
fn ranks_take_the_single_rank_order_by_turns() {
    let mut rng = Rng::new(1);
    for case in 0..150 {
        let (len, batch_size, world) = (rng.range(1..40), rng.range(1..7), rng.range(1..7));
        let uneven = UNEVEN[if len < world { case % 2 * 2 } else { case % 3 }];
        let base = || builder(numbers(len), batch_size).threads(0).shuffle(true).seed(case as u64);
        let whole = collect(base().build().unwrap().epoch(1)).concat();
        for rank in 0..world {
            let loader = base().shard(shard(rank, world)).uneven(uneven).build().unwrap();
            let batches = collect(loader.epoch(1));
            let mut rows = batches.concat();
            assert_eq!(loader.batches_per_epoch(), Some(batches.len() as u64));
            assert_eq!(loader.samples_per_epoch(), Some(rows.len() as u64));
            assert_eq!(batches.len(), rows.len().div_ceil(batch_size));
            let mut mine: Vec<_> = whole.iter().copied().skip(rank).step_by(world).collect();
            if uneven == Uneven::Drop {
                mine.truncate(len / world);
            } else if uneven == Uneven::Pad && mine.len() < len.div_ceil(world) {
                assert_eq!(rows.pop().unwrap().kind, RowKind::Padding);
            }
            assert_eq!(rows, mine, "case {case}");
        }
    }
}

#[test]
fn short_epochs_go_on_from_each_other() {
    let base = || builder(numbers(48), 4).shuffle(true).shard(shard(1, 3));
    let (short, whole) = (base().batches_per_epoch(3).build().unwrap(), base().build().unwrap());
    let through = |loader: &batchwell::Loader<Pair>, epochs| {
        (0..epochs).flat_map(|epoch| ids(loader.epoch(epoch))).collect::<Vec<_>>()
    };
    assert_eq!(through(&short, 4), through(&whole, 3));
}

const REPORT: &str = "environment report";

/// The environment is process-wide, so the test below runs this one in processes of its own.
#[test]
#[ignore = "run by `launchers_are_read_from_the_environment`"]
fn report_environment() {
    let loader = Loader::builder(numbers(1)).build().unwrap();
    let shard = Shard::from_env().map(|shard| (shard.rank(), shard.world_size()));
    println!(
        "{REPORT}|{shard:?}|{}|{}|",
        loader.pool().threads(),
        loader.memory_plan().limit_bytes
    );
}

#[test]
fn launchers_are_read_from_the_environment() {
    let report = |settings: &str| {
        let is_launchers = |name: &str| {
            ["RANK", "WORLD_SIZE", "SLURM_", "OMPI_"].iter().any(|part| name.contains(part))
        };
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "sharding::report_environment", "--ignored", "--nocapture"])
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| !is_launchers(&name.to_string_lossy())))
            .envs(settings.split(' ').filter_map(|setting| setting.split_once('=')))
            .output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        let parts: Vec<_> = text.split_once(REPORT).unwrap().1.split('|').collect();
        (parts[1].to_owned(), parts[2].parse::<u64>().unwrap(), parts[3].parse::<u64>().unwrap())
    };
    for (settings, expected) in [
        ("", "Ok((0, 1))"),
        ("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3", "Ok((2, 3))"),
        ("SLURM_PROCID=4 SLURM_STEP_NUM_TASKS=8", "Ok((4, 8))"),
        ("SLURM_PROCID=0 SLURM_NTASKS=8", "Ok((0, 1))"),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 RANK=5 WORLD_SIZE=16", "Ok((5, 16))"),
        ("RANK=1", "WORLD_SIZE is not"),
        ("WORLD_SIZE=2", "RANK is not"),
        ("RANK=-1 WORLD_SIZE=2", "not a whole number"),
        ("RANK=2 WORLD_SIZE=2", "outside a world"),
    ] {
        let shard = report(settings).0;
        assert!(shard.contains(expected), "{settings}: {shard}");
    }
    let (_, threads, memory) = report("");
    let shared = ("Ok((1, 2))".to_owned(), (threads / 2).max(1), memory / 2);
    assert_eq!(report("RANK=1 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2"), shared);
}
