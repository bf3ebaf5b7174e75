//! What can be said about a source.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use crate::audio::{Crop, Features};
use crate::image::Transform;
use crate::source::Earlier;
use crate::table::CsvOptions;
use crate::{DType, Filter};

/// How [`open`](super::open()) reads a source. Start from the default and set fields.
///
/// Each is one of the program's flags, by which messages name it. One that has no effect on the
/// source is an error if it would have changed what a model learns, and otherwise gets a note.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The kind of source, if not the one detected.
    pub format: Option<Format>,
    /// One split of a folder that holds several, as files or as folders.
    pub split: Option<String>,
    /// Whether the source is read by index, or from front to back.
    pub access: Access,
    /// Streams every table and text, even to pack it, for a loader in the
    /// [elastic](crate::LoaderBuilder::elastic) order.
    pub elastic: bool,
    /// Keeps the records that pass; the program's `--where`.
    pub filter: Option<Filter>,
    /// Counts a stream of unknown length, so that ranks take equal steps.
    pub counted: bool,
    /// Decodes whole pictures and clips, and goes on after a damaged file, whose rows are then bad samples.
    pub find_all_damage: bool,
    /// Keeps decoded pictures, sound or tokens in this many bytes: in the store of the
    /// [`Preparation`](crate::Preparation) that this runs in, if that has one, and otherwise in memory.
    pub cache: Option<u64>,

    /// The column or key of the text, the token ids, the pictures, the sound or their paths; in
    /// shards, the member.
    pub column: Option<String>,
    /// The label's column or key, or several with commas between. In shards it is a member, a key
    /// of the `.json` member. `folder` takes the folders, in shards too.
    pub label: Option<String>,
    /// What the label is, if not what its values suggest.
    pub label_type: Option<LabelType>,
    /// The names of the classes, by label. The default is all that occur, in byte order.
    pub classes: Vec<String>,
    /// Numbers the classes as another source does, or as a `.txt` or `.json` file lists them. With
    /// `annotations`, that source is other annotations.
    pub classes_from: Option<PathBuf>,

    /// The width and height of pictures; 224 by default.
    pub size: Option<usize>,
    /// How they get that size. With annotations or masks, the default is [`Preset::Fit`].
    pub transform: Option<Preset>,
    /// Steps of your own, in place of `size`, `transform` and ImageNet's normalisation.
    pub steps: Option<Transform>,
    /// Their element type: `f32` by default, `f16`, `bf16` or `u8`. Floats are normalised as for ImageNet.
    pub dtype: Option<DType>,
    /// Shrinks them to this shorter side first, so that more fit the cache.
    pub cache_side: Option<usize>,
    /// Remembers where each JPEG can be entered, in that store or in memory.
    pub jpeg_index: bool,
    /// Gives one grey channel.
    pub grayscale: bool,
    /// Does not turn them upright.
    pub ignore_exif: bool,
    /// Decodes large JPEGs at a reduced scale.
    pub reduced_decode: bool,
    /// Refuses pictures with more pixels.
    pub max_pixels: Option<u64>,
    /// Makes a path of each value in a list, by putting it in the place of `{}`, as in `train/{}.png`.
    pub path_pattern: Option<String>,
    /// For [`Preset::Varying`], the most that the longer side may be; 1333/800 of `size` by default.
    pub max_size: Option<usize>,
    /// For the same, what a batch's height and width are rounded up to a multiple of.
    pub pad_multiple: Option<usize>,

    /// A COCO JSON file, or a folder of VOC XML or YOLO text files. This and the next five are the
    /// pictures' [`Targets`](crate::image::Targets).
    pub annotations: Option<PathBuf>,
    /// Draws each object's outline as a mask.
    pub instance_masks: bool,
    /// Gives each object's keypoints.
    pub keypoints: bool,
    /// A folder with a mask for each picture, by the same stem.
    pub masks: Option<PathBuf>,
    /// The class of padding in a mask; 255 by default, or 0 if the masks have only 0 and 255.
    pub mask_fill: Option<i64>,
    /// Annotations and masks were made on pictures as they are stored, whatever their EXIF tag says.
    pub before_exif: bool,

    /// The samples a second of sound; 16,000 by default. This and the next seven set an
    /// [`audio::Transform`](crate::audio::Transform).
    pub sample_rate: Option<u32>,
    /// The most that is kept of a clip. By default it is kept whole, or a crop has 30 seconds.
    pub max_seconds: Option<f64>,
    /// Which part of a longer clip that is. By default it is the start, unless there are transcripts:
    /// the clip is then a bad sample.
    pub crop: Option<Crop>,
    /// The decibels by which each clip is made louder, at random.
    pub gain: Option<RangeInclusive<f64>>,
    /// Adds white noise, at a random signal-to-noise ratio in decibels.
    pub noise: Option<RangeInclusive<f64>>,
    /// What is made of the samples.
    pub features: Option<Features>,
    /// The features of each frame; 80 by default.
    pub mels: Option<usize>,
    /// Hides random bands and stretches of the features.
    pub spec_augment: bool,

    /// A table's feature columns. The default is every numeric one but the label and an index.
    pub columns: Vec<String>,
    /// Columns of ids or categories, which become the field `ids`, as `i64`, and are no features.
    pub id_columns: Vec<String>,
    /// Hashes each of their values to an id below this. Without it, they must be whole numbers.
    pub hash_ids: Option<u64>,
    /// The value of a null or a NaN in any of those columns. It is never a label.
    pub fill_null: Option<f64>,
    /// How CSV files are written.
    pub csv: CsvOptions,

    /// A Hugging Face `tokenizer.json`.
    pub tokenizer: Option<PathBuf>,
    /// A `tokenizer_config.json` or a Jinja file, which makes the texts chats.
    pub chat_template: Option<PathBuf>,
    /// The column or key of each picture's caption or each clip's transcript. In shards it is a member, `txt` by default, or a
    /// key of the `.json` member.
    pub caption: Option<String>,
    /// The second text's column or key, or that of a prompt's completion.
    pub pair_column: Option<String>,
    /// The most tokens in a row. By default, texts are kept whole. Packing and token files need it.
    pub max_length: Option<usize>,
    /// The token that pads, for a tokenizer that has none.
    pub pad_token: Option<String>,
    /// The same by its id. Without a tokenizer it is 0 by default.
    pub pad_id: Option<u32>,
    /// Packs texts into rows of the maximum length.
    pub pack: Option<PackHow>,
    /// Shuffles them with this seed first.
    pub pack_seed: Option<u64>,
    /// Ends each packed text with this token.
    pub end_token: Option<String>,

    /// A `.npy` or IDX file of labels, or the name of an array in the `.npz` source.
    pub labels: Option<PathBuf>,
    /// The array to read from a `.npz` file.
    pub array: Option<String>,
    /// The number of synthetic pictures; 10,000 by default.
    pub samples: Option<usize>,
    /// Makes each of them wait, as slow storage would.
    pub delay: Option<Duration>,

    /// Only the classes of the source are wanted, so options that do not suit it are no mistake.
    pub(super) is_for_classes: bool,
    /// The feature columns of the source's training split.
    pub(super) training_features: Option<Vec<String>>,
    /// The source is wanted for a checkpoint of 0.2.0, with the rows and the labels that it had then.
    pub(super) is_as_in_0_2: bool,
    /// Opens it so, if that differs.
    pub(super) earlier: Option<Earlier>,
}

impl Options {
    pub(super) fn prefers_stream(&self) -> bool {
        self.elastic || self.access == Access::Stream
    }

    pub(super) fn names_table_columns(&self) -> bool {
        !self.columns.is_empty() || !self.id_columns.is_empty()
    }

    pub(super) fn has_targets(&self) -> bool {
        self.annotations.is_some() || self.masks.is_some() || self.instance_masks || self.keypoints
    }

    pub(super) fn has_audio_options(&self) -> bool {
        self.format == Some(Format::Audio) || self.audio_flags().iter().any(|(_, is_set)| *is_set)
    }

    pub(super) fn changes_sound_at_random(&self) -> bool {
        self.crop == Some(Crop::Random)
            || self.gain.is_some()
            || self.noise.is_some()
            || self.spec_augment
    }

    fn audio_flags(&self) -> [(&'static str, bool); 8] {
        [
            ("sample-rate", self.sample_rate.is_some()),
            ("max-seconds", self.max_seconds.is_some()),
            ("crop", self.crop.is_some()),
            ("gain", self.gain.is_some()),
            ("noise", self.noise.is_some()),
            ("features", self.features.is_some()),
            ("mels", self.mels.is_some()),
            ("spec-augment", self.spec_augment),
        ]
    }

    pub(super) fn picture_size(&self) -> usize {
        self.size.unwrap_or(224)
    }

    /// Whether a filter, the label or the ids name a column, which shows that the user knows of it.
    pub(super) fn mentions(&self, column: &str) -> bool {
        let conditions =
            self.filter.iter().flat_map(|filter| &filter.clauses).map(|clause| &clause.name);
        conditions
            .chain(&self.label)
            .chain(&self.id_columns)
            .any(|own| own.eq_ignore_ascii_case(column))
    }

    /// The label's keys. `is_key` tells whether a name with commas is one key after all.
    pub(super) fn label_keys(&self, is_key: impl Fn(&str) -> bool) -> Vec<String> {
        match &self.label {
            None => Vec::new(),
            Some(name) if is_key(name) || !name.contains(',') => vec![name.clone()],
            Some(names) => names.split(',').map(|name| name.trim().to_owned()).collect(),
        }
    }

    /// The flags of the options that are set, and that suit only some sources.
    pub(super) fn given(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("elastic", self.elastic),
            ("cache", self.cache.is_some()),
            ("column", self.column.is_some()),
            ("label", self.label.is_some()),
            ("label-type", self.label_type.is_some()),
            ("classes", !self.classes.is_empty()),
            ("classes-from", self.classes_from.is_some()),
            ("size", self.size.is_some()),
            ("transform", self.transform.is_some()),
            ("steps", self.steps.is_some()),
            ("dtype", self.dtype.is_some()),
            ("cache-side", self.cache_side.is_some()),
            ("jpeg-index", self.jpeg_index),
            ("grayscale", self.grayscale),
            ("ignore-exif", self.ignore_exif),
            ("reduced-decode", self.reduced_decode),
            ("max-pixels", self.max_pixels.is_some()),
            ("path-pattern", self.path_pattern.is_some()),
            ("max-size", self.max_size.is_some()),
            ("pad-multiple", self.pad_multiple.is_some()),
            ("mask-fill", self.mask_fill.is_some()),
            ("before-exif", self.before_exif),
            ("columns", !self.columns.is_empty()),
            ("id-columns", !self.id_columns.is_empty()),
            ("hash-ids", self.hash_ids.is_some()),
            ("fill-null", self.fill_null.is_some()),
            ("separator", self.csv.separator.is_some()),
            ("decimal-mark", self.csv.decimal_mark.is_some()),
            ("header-line", self.csv.header_line.is_some()),
            ("quoting", self.csv.quoting.is_some()),
            ("pair-column", self.pair_column.is_some()),
            ("max-length", self.max_length.is_some()),
            ("pad-token", self.pad_token.is_some()),
            ("pad-id", self.pad_id.is_some()),
            ("pack", self.pack.is_some()),
            ("end-token", self.end_token.is_some()),
            ("array", self.array.is_some()),
            ("samples", self.samples.is_some()),
            ("delay-ms", self.delay.is_some()),
        ];
        flags
            .into_iter()
            .chain(self.audio_flags())
            .filter(|(_, is_set)| *is_set)
            .map(|(flag, _)| flag)
    }
}

/// A kind of source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Random pictures that need no files.
    Synthetic,
    /// Picture files.
    Images,
    /// Sound files.
    Audio,
    /// Tar shards of pictures or of sound.
    Webdataset,
    /// Parquet.
    Parquet,
    /// Arrow, as Hugging Face's `save_to_disk` writes it.
    Arrow,
    /// CSV or TSV.
    Csv,
    /// JSON: an object on each line, or an array of them.
    Jsonl,
    /// A text on each line.
    Text,
    /// One `.npy`, `.npz` or IDX file, or a `.npy` file for each sample.
    Npy,
    /// Files of tokens, which are `u16` unless a header says otherwise.
    TokensU16,
    /// The same with `u32`.
    TokensU32,
}

/// How a source is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Small tables are loaded and plain text is indexed, so that they shuffle fully. The rest streams.
    #[default]
    Suitable,
    /// Tables and text stream, unless they are cached or packed.
    Stream,
    /// It is a dataset, even if it must be loaded whole.
    Dataset,
}

/// What a label is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LabelType {
    /// One whole number or one name, as `i64`.
    Class,
    /// A number or a list of numbers, as `f32`.
    Float,
    /// Several classes, as one `f32` for each class there is.
    Multi,
}

/// How pictures get their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preset {
    /// The shorter side to size × 256/224, then the centre.
    #[default]
    Eval,
    /// A random resized crop and a flip.
    Train,
    /// The whole picture, stretched.
    Resize,
    /// The whole picture in proportion, padded.
    Fit,
    /// Large-scale jitter: a tenth to twice the size that fits, a random crop, and a flip.
    Jitter,
    /// SSD's crop that overlaps a box well, stretched, and a flip.
    IouCrop,
    /// The shorter side to the size, within a longest side. Each batch is padded to its largest picture.
    Varying,
}

/// How texts are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PackHow {
    /// Every text that fits a row stays whole.
    BestFit,
    /// The texts are laid end to end and cut.
    Concatenate,
}
