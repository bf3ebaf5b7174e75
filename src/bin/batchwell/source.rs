//! From the command line to a source.

use std::path::Path;

use batchwell::open::{self, Access, Opened, Options};
use batchwell::{DType, Filter, audio};

use crate::args::{Crop, Features, Format, LabelType, Load, PackHow, PixelType, Preset, Uneven};
use crate::notes::Notes;
use crate::outcome::Outcome;
use crate::{progress, session};

/// Opens the source that the flags describe, after `adjust` has had its say, and tells its notes.
pub fn open(load: &Load, notes: &Notes, adjust: impl FnOnce(&mut Options)) -> Outcome<Opened> {
    let mut options = options(load)?;
    adjust(&mut options);
    let source = load.source.as_deref().unwrap_or(Path::new("synthetic"));
    let opened = progress::preparing(&load.loader, || Ok(batchwell::open(source, &options)?))?;
    // A command may set the element type for itself.
    let is_own_doing =
        |note: &&String| load.pictures.dtype.is_none() && note.starts_with("--dtype ");
    opened.notes().iter().filter(|note| !is_own_doing(note)).for_each(|note| notes.add(note));
    if load.loader.distributed && session::shard(&load.loader)?.world_size() == 1 {
        notes.add("--distributed found no launcher with several ranks, so this process takes all the data");
    }
    Ok(opened)
}

fn options(load: &Load) -> Outcome<Options> {
    let Load {
        format,
        split,
        conditions,
        loader,
        labels,
        pictures,
        targets,
        sound,
        tables,
        texts,
        others,
        ..
    } = load.clone();
    let has_ranks = session::shard(&loader)?.world_size() > 1;
    let mut options = Options::default();
    options.format = format.map(Into::into);
    options.split = split;
    options.access = match (texts.bucket && !loader.elastic, loader.shuffle_window) {
        (true, _) => Access::Dataset,
        (false, Some(_)) => Access::Stream,
        (false, None) => Access::Suitable,
    };
    options.elastic = loader.elastic;
    options.filter = conditions.into_iter().reduce(Filter::and);
    options.counted = has_ranks
        && !texts.bucket
        && loader.uneven != Uneven::Exact
        && loader.batches_per_epoch.is_none();
    options.cache = loader.cache;

    options.label = labels.label;
    options.label_type = labels.label_type.map(Into::into);
    options.classes = labels.classes;
    options.classes_from = labels.classes_from;

    options.size = pictures.size;
    options.transform = pictures.transform.map(Into::into);
    options.dtype = pictures.dtype.map(Into::into);
    options.cache_side = pictures.cache_side;
    options.jpeg_index = pictures.jpeg_index;
    options.grayscale = pictures.grayscale;
    options.ignore_exif = pictures.ignore_exif;
    options.reduced_decode = pictures.reduced_decode;
    options.max_pixels = pictures.max_pixels;
    options.path_pattern = pictures.path_pattern;
    options.max_size = pictures.max_size;
    options.pad_multiple = pictures.pad_multiple;

    options.annotations = targets.annotations;
    options.instance_masks = targets.instance_masks;
    options.keypoints = targets.keypoints;
    options.masks = targets.masks;
    options.mask_fill = targets.mask_fill;
    options.before_exif = targets.before_exif;

    options.sample_rate = sound.sample_rate;
    options.max_seconds = sound.max_seconds;
    options.crop = sound.crop.map(Into::into);
    options.gain = sound.gain;
    options.noise = sound.noise;
    options.features = sound.features.map(Into::into);
    options.mels = sound.mels;
    options.spec_augment = sound.spec_augment;

    options.columns = tables.columns;
    options.id_columns = tables.id_columns;
    options.hash_ids = tables.hash_ids;
    options.fill_null = tables.fill_null;
    options.csv.separator = tables.separator;
    options.csv.decimal_mark = tables.decimal_mark;
    options.csv.header_line = tables.header_line;
    options.csv.quoting = tables.quoting;

    options.tokenizer = texts.tokenizer;
    options.chat_template = texts.chat_template;
    options.caption = texts.caption;
    options.column = texts.column;
    options.pair_column = texts.pair_column;
    options.max_length = texts.max_length;
    options.pad_token = texts.pad_token;
    options.pad_id = texts.pad_id;
    options.pack = texts.pack.map(Into::into);
    options.pack_seed = loader.shuffle.then_some(loader.seed);
    options.end_token = texts.end_token;

    options.labels = others.labels;
    options.array = others.array;
    options.samples = others.samples;
    options.delay = others.delay_ms;
    Ok(options)
}

/// Converts each value of a flag to the library's value of the same name.
macro_rules! same_names {
    ($($module:ident::$flag:ident: $($value:ident)+;)+) => {$(
        impl From<$flag> for $module::$flag {
            fn from(value: $flag) -> Self {
                match value { $($flag::$value => Self::$value,)+ }
            }
        }
    )+};
}

same_names! {
    open::Format: Synthetic Images Audio Webdataset Parquet Arrow Csv Jsonl Text Npy TokensU16 TokensU32;
    open::LabelType: Class Float Multi;
    open::Preset: Eval Train Resize Fit Jitter IouCrop Varying;
    open::PackHow: BestFit Concatenate;
    audio::Crop: Start Center Random;
    audio::Features: None Whisper Fbank;
}

impl From<PixelType> for DType {
    fn from(value: PixelType) -> Self {
        match value {
            PixelType::F32 => Self::F32,
            PixelType::F16 => Self::F16,
            PixelType::Bf16 => Self::BF16,
            PixelType::U8 => Self::U8,
        }
    }
}
