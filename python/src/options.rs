//! The keywords of `open`.

use batchwell::audio::{Crop, Features};
use batchwell::open::{Access, Format, LabelType, Options, PackHow, Preset};
use batchwell::{DType, Filter};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::settings::Settings;
use crate::transform::Transform;

/// A kind's own name comes before its aliases.
pub const FORMATS: &[(&str, Format)] = &[
    ("synthetic", Format::Synthetic),
    ("images", Format::Images),
    ("audio", Format::Audio),
    ("webdataset", Format::Webdataset),
    ("tar", Format::Webdataset),
    ("parquet", Format::Parquet),
    ("arrow", Format::Arrow),
    ("csv", Format::Csv),
    ("tsv", Format::Csv),
    ("jsonl", Format::Jsonl),
    ("json", Format::Jsonl),
    ("text", Format::Text),
    ("npy", Format::Npy),
    ("npz", Format::Npy),
    ("idx", Format::Npy),
    ("tokens-u16", Format::TokensU16),
    ("tokens-u32", Format::TokensU32),
];
const ACCESSES: &[(&str, Access)] = &[("stream", Access::Stream), ("dataset", Access::Dataset)];
const LABEL_TYPES: &[(&str, LabelType)] =
    &[("class", LabelType::Class), ("float", LabelType::Float), ("multi", LabelType::Multi)];
const PRESETS: &[(&str, Preset)] = &[
    ("eval", Preset::Eval),
    ("train", Preset::Train),
    ("resize", Preset::Resize),
    ("fit", Preset::Fit),
    ("jitter", Preset::Jitter),
    ("iou-crop", Preset::IouCrop),
    ("varying", Preset::Varying),
];
const PIXEL_TYPES: &[(&str, DType)] = &[
    ("f32", DType::F32),
    ("f16", DType::F16),
    ("bf16", DType::BF16),
    ("u8", DType::U8),
    ("float32", DType::F32),
    ("float16", DType::F16),
    ("bfloat16", DType::BF16),
    ("uint8", DType::U8),
];
const CROPS: &[(&str, Crop)] =
    &[("start", Crop::Start), ("center", Crop::Center), ("random", Crop::Random)];
const FEATURES: &[(&str, Features)] =
    &[("none", Features::None), ("whisper", Features::Whisper), ("fbank", Features::Fbank)];
const PACKINGS: &[(&str, PackHow)] =
    &[("best-fit", PackHow::BestFit), ("concatenate", PackHow::Concatenate)];

pub fn options(given: &Settings<'_>) -> PyResult<Options> {
    let mut options = Options::default();
    options.format = given.choice("format", FORMATS)?;
    options.split = given.get("split")?;
    options.access = given.choice("access", ACCESSES)?.unwrap_or_default();
    options.elastic = given.flag("elastic")?;
    options.filter = filter(given)?;
    options.cache = given.size("cache")?;

    options.column = given.get("column")?;
    options.label = given.get("label")?;
    options.label_type = given.choice("label_type", LABEL_TYPES)?;
    options.classes = given.get("classes")?.unwrap_or_default();
    options.classes_from = given.get("classes_from")?;

    options.size = given.get("size")?;
    options.transform = given.choice("transform", PRESETS)?;
    options.steps = given.get::<Py<Transform>>("steps")?.map(|steps| steps.get().0.clone());
    options.dtype = given.choice("dtype", PIXEL_TYPES)?;
    options.cache_side = given.get("cache_side")?;
    options.grayscale = given.flag("grayscale")?;
    options.ignore_exif = given.flag("ignore_exif")?;
    options.reduced_decode = given.flag("reduced_decode")?;
    options.max_pixels = given.get("max_pixels")?;
    options.path_pattern = given.get("path_pattern")?;
    options.jpeg_index = given.flag("jpeg_index")?;
    options.max_size = given.get("max_size")?;
    options.pad_multiple = given.get("pad_multiple")?;

    options.annotations = given.get("annotations")?;
    options.instance_masks = given.flag("instance_masks")?;
    options.keypoints = given.flag("keypoints")?;
    options.masks = given.get("masks")?;
    options.mask_fill = given.get("mask_fill")?;
    options.before_exif = given.flag("before_exif")?;

    let range = |[low, high]: [f64; 2]| low..=high;
    options.sample_rate = given.get("sample_rate")?;
    options.max_seconds = given.get("max_seconds")?;
    options.crop = given.choice("crop", CROPS)?;
    options.gain = given.get("gain")?.map(range);
    options.noise = given.get("noise")?.map(range);
    options.features = given.choice("features", FEATURES)?;
    options.mels = given.get("mels")?;
    options.spec_augment = given.flag("spec_augment")?;

    options.columns = given.get("columns")?.unwrap_or_default();
    options.id_columns = given.get("id_columns")?.unwrap_or_default();
    options.hash_ids = given.get("hash_ids")?;
    options.fill_null = given.get("fill_null")?;
    options.csv.separator = given.character("separator")?;
    options.csv.decimal_mark = given.character("decimal_mark")?;
    options.csv.header_line = given.get("header_line")?;
    options.csv.quoting = given.get("quoting")?;

    options.tokenizer = given.get("tokenizer")?;
    options.chat_template = given.get("chat_template")?;
    options.caption = given.get("caption")?;
    options.pair_column = given.get("pair_column")?;
    options.max_length = given.get("max_length")?;
    options.pad_token = given.get("pad_token")?;
    options.pad_id = given.get("pad_id")?;
    options.pack = given.choice("pack", PACKINGS)?;
    options.pack_seed = given.get("pack_seed")?;
    options.end_token = given.get("end_token")?;

    options.labels = given.get("labels")?;
    options.array = given.get("array")?;
    options.samples = given.get("samples")?;
    options.delay = given.seconds("delay_ms")?.map(|time| time / 1000);
    Ok(options)
}

/// The conditions of `where`, and one side of each split by key.
fn filter(given: &Settings<'_>) -> PyResult<Option<Filter>> {
    let py = given.0.py();
    let mut filters = Vec::new();
    for condition in given.get::<Vec<String>>("where")?.unwrap_or_default() {
        filters.push(Filter::new(&condition).or_raise(py)?);
    }
    let splits = given.get::<Vec<(String, f64, u64, bool)>>("splits")?.unwrap_or_default();
    for (key, share, seed, is_validation) in splits {
        let (training, validation) = Filter::split_with_seed(&key, share, seed).or_raise(py)?;
        filters.push(if is_validation { validation } else { training });
    }
    Ok(filters.into_iter().reduce(Filter::and))
}
