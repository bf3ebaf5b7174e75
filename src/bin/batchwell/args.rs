//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::flags::SourceFlags;

const EXAMPLES: &str = "\
Examples:
  batchwell run photos/ --transform train --shuffle --epochs 3
  batchwell check photos/
  batchwell run --spec photos.json --shuffle
  batchwell preview photos/ --transform train --out sheet.png
  batchwell export iris.csv --label species --out arrays/
  batchwell run s3://bucket/clicks/ --label clicked --batch-size 8192 --shuffle
  batchwell run reviews.jsonl --column text --tokenizer tokenizer.json --bucket
  batchwell run manifest.jsonl --features whisper --tokenizer tokenizer.json
  batchwell sweep photos/ --out threads.svg
  batchwell pack photos/ --side 256 --out shards/

Exit status: 0 success, 1 bad data or a failed read, 2 bad usage, 130 interrupted.";

/// Try, inspect and time a dataset as a training loop would get it.
#[derive(Parser)]
#[command(name = "batchwell", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Load epochs, and report speed, memory and what limits the speed
    #[command(
        after_help = "Example:\n  batchwell run photos/ --transform train --shuffle --epochs 3"
    )]
    Run(Run),
    /// Write one epoch as one .npy file for each field (.jsonl for strings), plus index.npy and valid.npy
    #[command(after_help = "Example:\n  batchwell export iris.csv --label species --out arrays/")]
    #[command(mut_arg("source", |source| source.required_unless_present("spec")))]
    Export(Export),
    /// Read everything; print the layout, the spec, counts and classes, and every bad sample
    #[command(after_help = "Example:\n  batchwell check photos/")]
    #[command(mut_arg("source", |source| source.required_unless_present("spec")))]
    Check(Load),
    /// Draw one batch of pictures or spectrograms after its transforms, and print a spec's other fields
    #[command(
        after_help = "Example:\n  batchwell preview photos/ --transform train --out sheet.png"
    )]
    #[command(mut_arg("source", |source| source.required_unless_present("spec")))]
    Preview(Preview),
    /// Measure speed and memory against the thread count, and recommend one
    #[command(
        after_help = "Example:\n  batchwell sweep photos/ --transform train --out threads.svg"
    )]
    Sweep(Sweep),
    /// Write an image folder as WebDataset shards
    #[command(after_help = "Example:\n  batchwell pack photos/ --side 256 --out shards/")]
    #[command(mut_arg("source", |source| source.required_unless_present("spec")))]
    Pack(Pack),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(batchwell completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Run {
    /// How many epochs to load [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub epochs: Option<u64>,
    #[command(flatten)]
    pub span: Span,
    #[command(flatten)]
    pub load: Load,
}

#[derive(Args)]
pub struct Export {
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    #[command(flatten)]
    pub span: Span,
    #[command(flatten)]
    pub load: Load,
}

#[derive(Args)]
pub struct Preview {
    /// The picture to write
    #[arg(long, value_name = "FILE.png")]
    pub out: PathBuf,
    #[command(flatten)]
    pub load: Load,
}

#[derive(Args)]
pub struct Sweep {
    /// Also draw a plot
    #[arg(long, value_name = "FILE.svg")]
    pub out: Option<PathBuf>,
    /// How long to measure each thread count; --threads sets the highest
    #[arg(long, default_value = "2", value_parser = seconds)]
    pub seconds: Duration,
    /// Measures just this count. Each gets a process of its own, so that its peak memory is its own.
    #[arg(long, hide = true)]
    pub measure_threads: Option<usize>,
    #[command(flatten)]
    pub load: Load,
}

#[derive(Args)]
pub struct Pack {
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The pictures in a shard
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub shard_samples: usize,
    /// Shrink larger pictures to this shorter side, and save them as JPEG
    #[arg(long, value_name = "PIXELS")]
    pub side: Option<usize>,
    /// The JPEG quality of shrunk pictures
    #[arg(long, default_value_t = 90)]
    pub quality: u8,
    #[command(flatten)]
    pub load: Load,
}

/// Where loading starts and stops.
#[derive(Args)]
pub struct Span {
    /// The first epoch
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub epoch: u64,
    /// Stop after this many batches
    #[arg(long, value_name = "N")]
    pub batches: Option<u64>,
    /// Write a checkpoint on stopping
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Go on from a checkpoint; with --elastic, repeat it for each earlier rank
    #[arg(long, value_name = "FILE")]
    pub resume: Vec<PathBuf>,
}

#[derive(Args, Clone)]
pub struct Load {
    /// A file, folder, glob or URL, or `synthetic` (the default where it is optional)
    pub source: Option<PathBuf>,
    /// Open what a spec describes, as `check` prints it, and guess nothing
    #[arg(long, value_name = "FILE.json", conflicts_with = "source")]
    pub spec: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub loader: LoaderFlags,
    #[command(flatten)]
    pub options: SourceFlags,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Loading")]
pub struct LoaderFlags {
    /// The rows of a batch, on each rank
    #[arg(long, value_name = "N", default_value_t = 32)]
    pub batch_size: usize,
    /// Worker threads; with 0 the caller fills [default: this rank's share of the CPUs]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// Batches filled ahead [default: from 64 for tiny batches to 2 for huge ones]
    #[arg(long, value_name = "N")]
    pub prefetch: Option<usize>,
    /// Shuffle each epoch anew
    #[arg(long)]
    pub shuffle: bool,
    /// Rows of a stream that are shuffled together
    #[arg(long, value_name = "ROWS")]
    pub shuffle_window: Option<usize>,
    /// Seeds the order and all random draws
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Leave out a short last batch
    #[arg(long)]
    pub drop_last: bool,
    /// What to do with a bad sample
    #[arg(long, value_enum, default_value_t = OnError::Fail)]
    pub on_error: OnError,
    /// Stop when bad samples exceed this many plus a tenth of the rows
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub error_budget: u64,
    /// Fail, naming the sample, if a batch takes longer
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// This process's rank, from 0 [default: 0]
    #[arg(long, requires = "world_size")]
    pub rank: Option<usize>,
    /// The number of ranks [default: 1]
    #[arg(long)]
    pub world_size: Option<usize>,
    /// Take the rank and world size from torchrun, mpirun or srun; {rank} in a path becomes the rank
    #[arg(long, conflicts_with_all = ["rank", "world_size"])]
    pub distributed: bool,
    /// What to do when an epoch does not divide evenly among the ranks
    #[arg(long, value_enum, default_value_t = Uneven::Pad)]
    pub uneven: Uneven,
    /// Give each rank exactly this many batches an epoch; each goes on from the last
    #[arg(long, value_name = "N")]
    pub batches_per_epoch: Option<u64>,
    /// Batch texts or clips of similar length together
    #[arg(long, conflicts_with = "pack")]
    pub bucket: bool,
    /// With --bucket, the most tokens in a batch, padding included
    #[arg(long, value_name = "N", requires = "bucket")]
    pub token_budget: Option<usize>,
    /// With --bucket, the most seconds in a batch, padding included
    #[arg(long, value_name = "SECONDS", requires = "bucket", conflicts_with = "token_budget")]
    pub batch_seconds: Option<f64>,
    /// Refuse settings that need more, as in 4GB [default: what the container or machine allows]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory_limit: Option<u64>,
    /// Keep remote files, the cache and the JPEG index in this folder, for later epochs, later runs and other ranks
    #[arg(long, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// The most that the folder may hold [default: 10GB]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "cache_dir")]
    pub cache_dir_limit: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OnError {
    Fail,
    Skip,
    Replace,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Uneven {
    Drop,
    Pad,
    Exact,
}

fn size(text: &str) -> batchwell::Result<u64> {
    text.parse().map(|batchwell::ByteSize(bytes)| bytes)
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or("write a number, zero or more")
}
