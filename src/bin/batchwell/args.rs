//! The command line.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::values::{milliseconds, one_byte, range, seconds, size};

const EXAMPLES: &str = "\
Examples:
  batchwell run photos/ --transform train --shuffle --epochs 3
  batchwell check photos/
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
    /// Write one epoch as one .npy file for each field, plus index.npy and valid.npy
    #[command(after_help = "Example:\n  batchwell export iris.csv --label species --out arrays/")]
    #[command(mut_arg("source", |source| source.required(true)))]
    Export(Export),
    /// Read everything; print the layout, counts and classes, and every bad sample
    #[command(after_help = "Example:\n  batchwell check photos/")]
    #[command(mut_arg("source", |source| source.required(true)))]
    Check(Load),
    /// Draw one batch of pictures or spectrograms after its transforms
    #[command(
        after_help = "Example:\n  batchwell preview photos/ --transform train --out sheet.png"
    )]
    #[command(mut_arg("source", |source| source.required(true)))]
    Preview(Preview),
    /// Measure speed and memory against the thread count, and recommend one
    #[command(
        after_help = "Example:\n  batchwell sweep photos/ --transform train --out threads.svg"
    )]
    Sweep(Sweep),
    /// Write an image folder as WebDataset shards
    #[command(after_help = "Example:\n  batchwell pack photos/ --side 256 --out shards/")]
    #[command(mut_arg("source", |source| source.required(true)))]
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
    pub seconds: std::time::Duration,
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
    /// The kind of source, if not the one detected
    #[arg(long)]
    pub format: Option<Format>,
    /// One split of a folder that holds several, as files, as folders or by lists
    #[arg(long, value_name = "NAME")]
    pub split: Option<String>,
    /// Keep the rows that pass, as in 'score >= 0.5', 'json.lang = en' or 'hash(user) < 0.9'; all must hold
    #[arg(long = "where", value_name = "'NAME OP VALUE'", value_parser = batchwell::Filter::new)]
    pub conditions: Vec<batchwell::Filter>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub loader: LoaderFlags,
    #[command(flatten)]
    pub labels: LabelFlags,
    #[command(flatten)]
    pub pictures: PictureFlags,
    #[command(flatten)]
    pub targets: TargetFlags,
    #[command(flatten)]
    pub sound: SoundFlags,
    #[command(flatten)]
    pub tables: TableFlags,
    #[command(flatten)]
    pub texts: TextFlags,
    #[command(flatten)]
    pub others: OtherFlags,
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
    pub timeout: Option<std::time::Duration>,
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
    /// Stream in the order in which any number of ranks can resume
    #[arg(long)]
    pub elastic: bool,
    /// Refuse settings that need more, as in 4GB [default: what the container or machine allows]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory_limit: Option<u64>,
    /// Keep decoded pictures, sound or tokens in this much memory, as in 2GB; with --cache-dir, there instead
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub cache: Option<u64>,
    /// Keep remote files, the cache and the JPEG index in this folder, for later epochs, later runs and other ranks
    #[arg(long, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// The most that the folder may hold [default: 10GB]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "cache_dir")]
    pub cache_dir_limit: Option<u64>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Labels")]
pub struct LabelFlags {
    /// The label's column or key, or several as A,B; in shards, a member, a JSON key; `folder` takes the folders
    #[arg(long, value_name = "NAME")]
    pub label: Option<String>,
    /// What the label is [default: what its values suggest]
    #[arg(long, value_enum, value_name = "TYPE")]
    pub label_type: Option<LabelType>,
    /// The names of the classes, by label [default: all that occur, in byte order]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', conflicts_with = "classes_from")]
    pub classes: Vec<String>,
    /// Number the classes as this source does, or as this .txt or .json file lists them
    #[arg(long, value_name = "SOURCE")]
    pub classes_from: Option<PathBuf>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Pictures")]
pub struct PictureFlags {
    /// The width and height of the output [default: 224]
    #[arg(long, value_name = "PIXELS")]
    pub size: Option<usize>,
    /// How pictures get that size [default: eval, or fit with --annotations or --masks]
    #[arg(long, value_enum)]
    pub transform: Option<Preset>,
    /// The element type; floats are normalised as for ImageNet [default: f32]
    #[arg(long, value_enum)]
    pub dtype: Option<PixelType>,
    /// Shrink pictures to this shorter side first, so that more fit the cache
    #[arg(long, value_name = "PIXELS")]
    pub cache_side: Option<usize>,
    /// Remember where each JPEG can be entered, so that later epochs decode only the crop
    #[arg(long)]
    pub jpeg_index: bool,
    /// Give one grey channel
    #[arg(long)]
    pub grayscale: bool,
    /// Do not turn pictures as their EXIF tag says
    #[arg(long)]
    pub ignore_exif: bool,
    /// Decode large JPEGs at a reduced scale: faster, with slightly different pixels
    #[arg(long)]
    pub reduced_decode: bool,
    /// Refuse pictures with more pixels [default: 134217728]
    #[arg(long, value_name = "N")]
    pub max_pixels: Option<u64>,
    /// Make a path of each value in --column, as in 'train/{}.png' [default: look the ids up]
    #[arg(long, value_name = "PATTERN")]
    pub path_pattern: Option<String>,
    /// With --transform varying, the most that the longer side may be [default: 1333/800 of --size]
    #[arg(long, value_name = "PIXELS")]
    pub max_size: Option<usize>,
    /// With --transform varying, round each batch's height and width up to a multiple [default: 1]
    #[arg(long, value_name = "PIXELS")]
    pub pad_multiple: Option<usize>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Boxes and masks")]
pub struct TargetFlags {
    /// A COCO JSON file, or a folder of VOC XML or YOLO text files; adds `boxes` and `box_labels`
    #[arg(long, value_name = "PATH")]
    pub annotations: Option<PathBuf>,
    /// Draw each object's polygons or run-length mask, as `box_masks`
    #[arg(long, requires = "annotations")]
    pub instance_masks: bool,
    /// Give each object's `keypoints`, from COCO JSON
    #[arg(long, requires = "annotations")]
    pub keypoints: bool,
    /// A PNG of class numbers for each picture, by the same stem; adds `mask`
    #[arg(long, value_name = "DIR")]
    pub masks: Option<PathBuf>,
    /// The class of padding in a mask [default: 255, or 0 for masks of only 0 and 255]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub mask_fill: Option<i64>,
    /// Annotations and masks were made on pictures as stored, not as their EXIF tag turns them
    #[arg(long)]
    pub before_exif: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Sound")]
pub struct SoundFlags {
    /// The samples a second of the output, which has one channel [default: 16000]
    #[arg(long, value_name = "HZ")]
    pub sample_rate: Option<u32>,
    /// The most that is kept of a clip [default: all of it; with --crop, 30]
    #[arg(long, value_name = "SECONDS")]
    pub max_seconds: Option<f64>,
    /// Which part of a longer clip that is [default: start; with transcripts, it is a bad sample]
    #[arg(long, value_enum)]
    pub crop: Option<Crop>,
    /// Make each clip louder by a random number of decibels, as in -6,6
    #[arg(long, value_name = "LOW,HIGH", value_parser = range, allow_hyphen_values = true)]
    pub gain: Option<RangeInclusive<f64>>,
    /// Add white noise at a random signal-to-noise ratio in decibels, as in 10,30
    #[arg(long, value_name = "LOW,HIGH", value_parser = range, allow_hyphen_values = true)]
    pub noise: Option<RangeInclusive<f64>>,
    /// What is made of the samples [default: none]
    #[arg(long, value_enum)]
    pub features: Option<Features>,
    /// The features of each frame [default: 80]
    #[arg(long, value_name = "N")]
    pub mels: Option<usize>,
    /// Hide random bands and stretches of the features
    #[arg(long)]
    pub spec_augment: bool,
    /// With --bucket, the most seconds in a batch, padding included
    #[arg(long, value_name = "SECONDS", requires = "bucket", conflicts_with = "token_budget")]
    pub batch_seconds: Option<f64>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Tables")]
pub struct TableFlags {
    /// The feature columns [default: every numeric column but the label and an index]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// Columns of ids or categories, which become the field `ids`, as whole numbers
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub id_columns: Vec<String>,
    /// Hash each of their values, text too, to an id below N
    #[arg(long, value_name = "N")]
    pub hash_ids: Option<u64>,
    /// The value of a null or a NaN; it is never a label [default: a null is bad data]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub fill_null: Option<f64>,
    /// The separator of a CSV file, or `tab` [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = one_byte)]
    pub separator: Option<u8>,
    /// The decimal mark of a CSV file [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = one_byte)]
    pub decimal_mark: Option<u8>,
    /// The line of a CSV file's header; 0 if it has none [default: detected]
    #[arg(long, value_name = "N")]
    pub header_line: Option<u64>,
    /// Whether the fields of a CSV file may be quoted [default: detected]
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    pub quoting: Option<bool>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Text")]
pub struct TextFlags {
    /// A Hugging Face tokenizer
    #[arg(long, value_name = "FILE.json")]
    pub tokenizer: Option<PathBuf>,
    /// The text's column or key [default: text]; without a tokenizer, that of token ids, pictures,
    /// sound or paths, or their member in shards
    #[arg(long, value_name = "NAME")]
    pub column: Option<String>,
    /// Render chats with this tokenizer_config.json or Jinja file, and add `labels`; --column is then
    /// messages, conversations, or prompt with completion
    #[arg(long, value_name = "FILE", requires = "tokenizer")]
    pub chat_template: Option<PathBuf>,
    /// The column, key or member of each picture's caption or each clip's transcript [default in shards: txt]
    #[arg(long, value_name = "NAME", requires = "tokenizer")]
    pub caption: Option<String>,
    /// The second text's column or key, or that of a prompt's completion
    #[arg(long, value_name = "NAME", requires = "tokenizer")]
    pub pair_column: Option<String>,
    /// The most tokens in a row [default: texts stay whole; --pack and token files need it]
    #[arg(long, value_name = "N")]
    pub max_length: Option<usize>,
    /// The token that pads, for a tokenizer that has none
    #[arg(long, value_name = "TOKEN", requires = "tokenizer")]
    pub pad_token: Option<String>,
    /// The same by its id [default without a tokenizer: 0]
    #[arg(long, value_name = "ID", conflicts_with = "pad_token")]
    pub pad_id: Option<u32>,
    /// Batch texts or clips of similar length together
    #[arg(long, conflicts_with = "pack")]
    pub bucket: bool,
    /// With --bucket, the most tokens in a batch, padding included
    #[arg(long, value_name = "N", requires = "bucket")]
    pub token_budget: Option<usize>,
    /// Pack texts into rows of --max-length; with --elastic, as they are read
    #[arg(long, value_enum, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "best-fit")]
    pub pack: Option<PackHow>,
    /// With --pack, a token to end each text with
    #[arg(long, value_name = "TOKEN", requires = "pack")]
    pub end_token: Option<String>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Arrays and synthetic data")]
pub struct OtherFlags {
    /// A .npy or IDX file of labels, or the name of an array in the .npz source
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// The array to read from a .npz file
    #[arg(long, value_name = "NAME")]
    pub array: Option<String>,
    /// The number of synthetic pictures [default: 10000]
    #[arg(long, value_name = "N")]
    pub samples: Option<usize>,
    /// Make each synthetic sample wait, as slow storage would
    #[arg(long, value_name = "D", value_parser = milliseconds)]
    pub delay_ms: Option<std::time::Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Synthetic,
    Images,
    Audio,
    #[value(alias = "tar")]
    Webdataset,
    Parquet,
    Arrow,
    #[value(alias = "tsv")]
    Csv,
    #[value(alias = "json")]
    Jsonl,
    Text,
    #[value(aliases = ["npz", "idx"])]
    Npy,
    /// Files of u16 tokens, or of what their header says, in windows of --max-length
    TokensU16,
    /// The same of u32 tokens
    TokensU32,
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

#[derive(Clone, Copy, ValueEnum)]
pub enum LabelType {
    /// One whole number or one name, as i64
    Class,
    /// A number or a list of numbers, as f32
    Float,
    /// Several classes, as one f32 for each class there is
    Multi,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Preset {
    /// The shorter side to size × 256/224, then the centre
    Eval,
    /// A random resized crop and a flip
    Train,
    /// The whole picture, stretched
    Resize,
    /// The whole picture in proportion, padded
    Fit,
    /// Large-scale jitter: a tenth to twice the size that fits, a random crop and a flip
    Jitter,
    /// SSD's crop that overlaps a box well, stretched, and a flip
    IouCrop,
    /// The shorter side to the size, within --max-size; each batch is padded to its largest picture
    Varying,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PixelType {
    F32,
    F16,
    Bf16,
    U8,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PackHow {
    /// Keep whole every text that fits a row
    BestFit,
    /// Lay the texts end to end and cut
    Concatenate,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Crop {
    Start,
    Center,
    Random,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Features {
    /// The samples themselves, as `audio`
    None,
    /// Whisper's log-mel features: mels × 3000 frames
    Whisper,
    /// Kaldi's filter banks: frames × mels
    Fbank,
}
