//! Pretraining as real processes under `mpirun`: 4 ranks, then 3, then 5. Each rank is this test again.
#![cfg(all(feature = "text", target_os = "linux"))]

mod files;

use std::path::{Path, PathBuf};
use std::process::Command;

use batchwell::text::{Encoder, Packing, TextFiles, TextKeys, Tokenizer};
use batchwell::{BoxError, Checkpoint, Loader, Rng, Shard, Uneven, mix_streams};
use files::{Folder, sorted, zstd};

const TEST: &str = "four_ranks_then_three_then_five_lose_no_token_and_reread_little";
/// Each corpus's weight and shards.
const CORPORA: [(f64, u32); 3] = [(0.7, 140), (0.2, 40), (0.1, 20)];
const SHARD_TOKENS: u32 = 40_000;
/// Each world, and its batches.
const STAGES: [(usize, usize); 3] = [(4, 120), (3, 170), (5, usize::MAX)];

/// A text is a range of ids, so every token of the data is another.
struct Ranges;

impl Tokenizer for Ranges {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        let mut numbers = text.split(' ').map(str::parse::<u32>);
        ids.extend(numbers.next().ok_or("no start")??..numbers.next().ok_or("no end")??);
        Ok(())
    }
}

/// Returns the bytes of the largest shard, and of all.
fn write_corpora(folder: &Folder) -> (u64, u64) {
    let (mut next, mut rng, mut sizes) = (1, Rng::new(1), Vec::new());
    for (corpus, shard) in
        (0..3).flat_map(|corpus| (0..CORPORA[corpus].1).map(move |shard| (corpus, shard)))
    {
        let (mut lines, end) = (String::new(), next + SHARD_TOKENS);
        while next < end {
            let (last, noise) =
                (end.min(next + rng.range(1..120u32)), [(); 24].map(|()| rng.random::<u64>()));
            lines += &format!("{{\"text\": \"{next} {last} {noise:?}\"}}\n");
            next = last;
        }
        let path = folder.write(&format!("{corpus}/{shard:03}.jsonl.zst"), zstd(lines));
        sizes.push(path.metadata().unwrap().len());
    }
    (*sizes.iter().max().unwrap(), sizes.iter().sum())
}

fn bytes_read() -> u64 {
    let counts = std::fs::read_to_string("/proc/self/io").unwrap();
    counts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

fn saved(root: &Path, stage: usize, rank: usize, extension: &str) -> PathBuf {
    root.join(format!("{stage}-{rank}.{extension}"))
}

fn run_rank(root: &Path, stage: usize) -> Result<(), BoxError> {
    let (shard, encoder) = (Shard::from_env()?, Encoder::new(Ranges).pad_id(0).max_length(128));
    let corpus = |(number, (weight, _)): (usize, (f64, u32))| {
        let files = TextFiles::jsonl(root.join(number.to_string()), TextKeys::new("text"))?;
        Ok((encoder.pack_stream(files, Packing::best_fit())?, weight))
    };
    let mix = mix_streams(
        CORPORA.into_iter().enumerate().map(corpus).collect::<batchwell::Result<Vec<_>>>()?,
    )?;
    let loader = Loader::builder(mix)
        .elastic(true)
        .shuffle(true)
        .shuffle_window(512)
        .shard(shard)
        .uneven(Uneven::Exact)
        .threads(1)
        .build()?;
    let mut pass = match stage.checked_sub(1) {
        None => loader.epoch(0),
        Some(earlier) => {
            let places = (0..STAGES[earlier].0)
                .map(|rank| Checkpoint::load(saved(root, earlier, rank, "json")));
            loader.resume(&Checkpoint::merge(places.collect::<batchwell::Result<Vec<_>>>()?)?)?
        }
    };
    let (before, mut tokens) = (bytes_read(), Vec::new());
    for batch in pass.by_ref().take(STAGES[stage].1) {
        tokens.extend(
            batch?
                .field("input_ids")?
                .slice::<i64>()?
                .iter()
                .filter(|&&id| id != 0)
                .map(|&id| id as u32),
        );
    }
    pass.checkpoint().save(saved(root, stage, shard.rank(), "json"))?;
    std::fs::write(saved(root, stage, shard.rank(), "read"), (bytes_read() - before).to_string())?;
    Ok(std::fs::write(saved(root, stage, shard.rank(), "tokens"), bytemuck::cast_slice(&tokens))?)
}

#[test]
#[ignore = "needs Open MPI's mpirun"]
fn four_ranks_then_three_then_five_lose_no_token_and_reread_little() {
    if let Ok(stage) = std::env::var("BATCHWELL_TEST_STAGE") {
        return run_rank(&std::env::current_dir().unwrap(), stage.parse().unwrap()).unwrap();
    }
    let folder = Folder::new();
    let (shard_bytes, all_bytes) = write_corpora(&folder);
    let (mut seen, mut last_read) = (Vec::new(), 0);
    for (stage, (world, _)) in STAGES.into_iter().enumerate() {
        let launch = format!(
            "--allow-run-as-root --oversubscribe -n {world} --host localhost:{world} --mca oob_tcp_if_include lo --mca btl self"
        );
        let mut command = Command::new("mpirun");
        command.args(launch.split(' ')).arg(std::env::current_exe().unwrap()).args([
            "--ignored",
            "--exact",
            TEST,
        ]);
        let output = command
            .env("BATCHWELL_TEST_STAGE", stage.to_string())
            .current_dir(folder.root())
            .output()
            .expect("mpirun must be on the path");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );

        let read =
            |rank, extension| std::fs::read(saved(folder.root(), stage, rank, extension)).unwrap();
        let tokens: Vec<u32> = (0..world)
            .flat_map(|rank| bytemuck::pod_collect_to_vec(&read(rank, "tokens")))
            .collect();
        last_read = (0..world)
            .map(|rank| String::from_utf8(read(rank, "read")).unwrap().parse::<u64>().unwrap())
            .sum();
        if stage < 2 {
            let share = tokens.iter().filter(|&&id| id <= 140 * SHARD_TOKENS).count() as f64
                / tokens.len() as f64;
            assert!((share - 0.7).abs() < 0.01, "{share}");
        } else {
            last_read -= all_bytes * tokens.len() as u64 / u64::from(200 * SHARD_TOKENS);
        }
        seen.extend(tokens);
        seen = sorted(seen);
        // Only at the end does a stream run out on some rank, and begin again.
        assert!(stage == 2 || seen.is_sorted_by(|own, next| own < next));
    }
    assert!(seen.chunk_by(u32::eq).all(|copies| copies.len() <= 2));
    seen.dedup();
    assert!(seen.into_iter().eq(1..=200 * SHARD_TOKENS));
    // Each earlier rank had a window of up to three shards in each stream, and the streams' lanes
    // had 8, 8 and 5 shards open. Each of the last ranks also ends with such a window unused, in
    // the streams that have begun again. Starting over would read about 120 more.
    println!(
        "read again: {last_read} bytes, or {:.1} shards of 200",
        last_read as f64 / shard_bytes as f64
    );
    assert!(last_read <= (3 * (8 + 8 + 5) + 5 * 2 * 3) * shard_bytes, "{last_read}");
}
