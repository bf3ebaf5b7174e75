//! What can be said about a source. Each option is defined here, and nowhere else.

mod choices;
mod define;

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::choices::{Access, Format, PackHow, Preset};
pub(super) use self::define::Setting;
use self::define::Shape::{Integer, Number, Word, WordOrInteger};
use self::define::*;
pub use self::define::{Shape, Syntax};
use super::fields::Output;
use crate::audio::{Crop, Features};
use crate::image::video::{Start, Stride};
use crate::image::{Targets, Transform};
use crate::storage::Medium;
use crate::table::CsvOptions;
use crate::values::LabelType;
use crate::{ByteSize, DType, Filter};

/// One option, as the program and the Python package need to know it.
pub struct Definition {
    /// Python's keyword. The program's flag has dashes.
    pub name: &'static str,
    /// Its section in the program's help.
    pub heading: &'static str,
    /// What it does.
    pub help: &'static str,
    /// How it is typed.
    pub syntax: Syntax,
    /// Gives it the words that were typed, or says what is wrong with them.
    pub set: fn(&mut Options, &[OsString]) -> Result<(), String>,
    /// Whether it has been set.
    pub is_given: fn(&Options) -> bool,
    /// Why it is refused where it has no effect, unless that gets only a note.
    pub(super) refusal: Option<&'static str>,
}

const NO_LABELS: &str = "it has no labels by that name";
const NO_COLUMNS: &str = "no such columns are read of it";
const NO_PICTURES: &str = "it is not read as pictures";
const NO_VIDEO: &str = "it is not read as clips of video";
const NO_SOUND: &str = "it is not read as sound; name the column of sound or of its paths";

options! {
    ["Source"] {
        /// The kind of source, if not the one detected.
        format: Option<Format> = choice("FORMAT");
        /// One split of a folder that holds several, as files, as folders or by lists.
        split: Option<String> = value(Word, "NAME");
        /// One of a Hugging Face repository's configs, or `segmentation` for VOC's masks, or `coarse` for those of Cityscapes.
        config: Option<String> = value(Word, "NAME"), refused: "it has no configs";
        /// The column or key of the text (`text` by default), the token ids, the pictures, the sound or
        /// their paths; in shards, the member.
        column: Option<String> = value(Word, "NAME"), refused: NO_COLUMNS;
        /// Makes a path of each value in a list, as in 'train/{}.png'. By default, ids are looked up.
        path_pattern: Option<String> = value(Word, "PATTERN");
    }
    ["Source"] {
        /// What a batch holds, in place of what would be guessed. Of the other options, only those about the
        /// files and how they are read go with it.
        fields: Vec<Output> = json();
    }
    ["Reading" => Reading {}] {
        /// Keeps the rows that pass, as in 'score >= 0.5', 'json.lang = en' or 'hash(user) < 0.9'. All must hold.
        filter as "where": Option<Filter> = conditions();
        /// The column that names each row's episode or series. A field's offsets stay within that.
        group: Option<String> = value(Word, "NAME");
        /// Streams every table and text, even to pack it, in the order in which any number of ranks can resume.
        elastic: bool = switch();
        /// Keeps decoded pictures, sound, frames or tokens in this many bytes: in the store on disk if there is one,
        /// and otherwise in memory.
        cache: Option<u64> = (syntax(Shape::Size, "SIZE"), |words| one(words).map(|ByteSize(bytes)| Some(bytes)));
        /// Whether the source is read by index, or from front to back. By default, small tables, plain
        /// text and files of pictures or sound are datasets, which shuffle fully.
        access: Access = choice_of::<Access, _>(Word, "");
        /// Shuffles texts with this seed before they are packed.
        pack_seed: Option<u64> = value(Integer, "");
    }
    ["Reading"] {
        /// Counts a stream of unknown length, so that ranks take equal steps.
        counted: bool = (syntax(Shape::Switch, ""), one);
        /// Decodes whole pictures and clips, and goes on after a damaged file, whose rows are then bad samples.
        find_all_damage: bool = (syntax(Shape::Switch, ""), one);
    }
    ["Labels"] {
        /// The label's column or key, or several with commas between. In shards it is a member, or a key
        /// of the `.json` member. `folder` takes the folders.
        label: Option<String> = value(Word, "NAME"), refused: NO_LABELS;
        /// What the label is, if not what its values suggest.
        label_type: Option<LabelType> = choice("TYPE"), refused: NO_LABELS;
        /// The names of the classes, by label. The default is all that occur, in byte order.
        classes: Vec<String> = list();
        /// Numbers the classes as another source does, or as a `.txt` or `.json` file lists them. With
        /// annotations, that source is other annotations.
        classes_from: Option<PathBuf> = path("SOURCE");
    }
    ["Pictures" => ImageSpec {
        name: Option<String>,
        /// By default, the record's own file.
        key: Option<String>,
        views: Option<usize>,
        /// Each height and width.
        buckets: Vec<[usize; 2]>,
        /// Whether a picture is cropped to its bucket at a random place, and not in the centre.
        random_crop: bool,
        /// The earlier field whose random draws it repeats.
        follows: Option<String>,
        targets: Option<TargetSpec>,
        /// With this, the pictures are frames of a video.
        video: Option<VideoSpec>,
        offsets: Vec<i64>,
    }] {
        /// The side of the square pictures; 224 by default.
        size: Option<usize> = value(Integer, "PIXELS");
        /// How they get that size; by default `eval`, or `fit` with annotations or masks.
        transform: Option<Preset> = choice("PRESET"), refused: NO_PICTURES;
        /// Steps of your own, in place of the size, the preset and ImageNet's normalisation.
        steps: Option<Transform> = json(), refused: NO_PICTURES;
        /// Their element type; `f32` by default. The presets normalise floats as for ImageNet.
        dtype: Option<DType> = choice("TYPE");
        /// Shrinks them to this shorter side first, so that more fit the cache.
        cache_side: Option<usize> = value(Integer, "PIXELS");
        /// Remembers where each JPEG can be entered, so that later epochs decode only the crop.
        jpeg_index: bool = switch();
        /// Gives one grey channel.
        grayscale: bool = switch();
        /// Does not turn them as their EXIF tag says.
        ignore_exif: bool = switch();
        /// Decodes large JPEGs at a reduced scale: faster, with slightly different pixels.
        reduced_decode: bool = switch();
        /// Refuses pictures with more pixels; 134217728 by default.
        max_pixels: Option<u64> = value(Integer, "N");
        /// For the preset `varying`, the most that the longer side may be; 1333/800 of the size by default.
        max_size: Option<usize> = value(Integer, "PIXELS");
        /// For the same, what a batch's height and width are rounded up to a multiple of; 1 by default.
        pad_multiple: Option<usize> = value(Integer, "PIXELS");
    }
    ["Boxes and masks" => TargetSpec {
        /// In place of a folder of masks, the key of each record's own.
        mask_key: Option<String>,
        classes: Vec<String>,
        /// Whether the annotations may be about pictures that are not loaded.
        allow_missing: bool,
    }] {
        /// A COCO JSON file, or a folder of VOC XML or YOLO text files. It adds `boxes` and `box_labels`.
        annotations: Option<PathBuf> = path("PATH");
        /// Draws each object's polygons or run-length mask, as `box_masks`.
        instance_masks: bool = switch();
        /// Gives each object's `keypoints`, from COCO JSON or YOLO's poses.
        keypoints: bool = switch();
        /// The `.yaml` file or the list of names that describes YOLO's labels, if it has no usual name near them.
        yolo_names: Option<PathBuf> = path("FILE");
        /// A folder with a PNG of class numbers for each picture, by the same stem. It adds `mask`.
        masks: Option<PathBuf> = path("DIR");
        /// The class of padding in a mask; 255 by default, or 0 if the masks have only 0 and 255.
        mask_fill: Option<i64> = value(Integer, "N");
        /// Annotations and masks were made on pictures as they are stored, whatever their EXIF tag says.
        before_exif: bool = switch();
    }
    ["Video" => VideoSpec {
        /// These three say in seconds where a record's part of the video lies.
        start_key: Option<String>,
        end_key: Option<String>,
        duration_key: Option<String>,
        /// In place of a clip, the second of a record's one frame, and how far from it that may be.
        time_key: Option<String>,
        tolerance: Option<f64>,
        no_mask: bool,
    }] {
        /// The frames in a clip; 16 by default. The options for pictures hold for each.
        frames: Option<usize> = value(Integer, "N"), refused: NO_VIDEO;
        /// The frames from each to the next, 1 by default; or `spread`, for evenly over the whole video.
        stride: Option<Stride> = value(WordOrInteger, "N"), refused: NO_VIDEO;
        /// In place of a stride, takes this many frames in a second, whatever the video's own rate.
        fps: Option<f64> = value(Number, "RATE"), refused: NO_VIDEO;
        /// Where a clip begins: `random`, `center` or a frame's number. By default it is random if the transform is.
        start: Option<Start> = value(WordOrInteger, "WHERE"), refused: NO_VIDEO;
    }
    ["Sound" => AudioSpec {
        name: Option<String>,
        /// The earlier field whose random draws it repeats.
        follows: Option<String>,
        /// By default, the record's own file.
        key: Option<String>,
        /// These four say where a clip lies in that file.
        start_key: Option<String>,
        end_key: Option<String>,
        duration_key: Option<String>,
        channel_key: Option<String>,
    }] {
        /// The samples a second of the output, which has one channel; 16000 by default.
        sample_rate: Option<u32> = value(Integer, "HZ"), refused: NO_SOUND;
        /// The most that is kept of a clip. By default it is kept whole, or a crop has 30 seconds.
        max_seconds: Option<f64> = value(Number, "SECONDS"), refused: NO_SOUND;
        /// Which part of a longer clip that is. By default it is the start, unless there are transcripts:
        /// the clip is then a bad sample.
        crop: Option<Crop> = choice("PART"), refused: NO_SOUND;
        /// Makes each clip louder by a random number of decibels, as from -6 to 6.
        gain: Option<RangeInclusive<f64>> = range(), refused: NO_SOUND;
        /// Adds white noise, at a random signal-to-noise ratio in decibels, as from 10 to 30.
        noise: Option<RangeInclusive<f64>> = range(), refused: NO_SOUND;
        /// What is made of the samples; `none` by default.
        features: Option<Features> = choice("KIND"), refused: NO_SOUND;
        /// The features of each frame; 80 by default.
        mels: Option<usize> = value(Integer, "N");
        /// Hides random bands and stretches of the features.
        spec_augment: bool = switch(), refused: NO_SOUND;
    }
    ["Tables"] {
        /// The feature columns. The default is every numeric one but the label and an index.
        columns: Vec<String> = list(), refused: NO_COLUMNS;
        /// Columns of ids or categories, which become the field `ids`, as `i64`, and are no features.
        id_columns: Vec<String> = list(), refused: NO_COLUMNS;
        /// Hashes each of their values, text too, to an id below this.
        hash_ids: Option<u64> = value(Integer, "N"), refused: NO_COLUMNS;
        /// The value of a null or a NaN in any of those columns, which is otherwise bad data. It is never a label.
        fill_null: Option<f64> = value(Number, "X");
    }
    ["Text" => TextSpec {
        name: Option<String>,
        /// By default, `text`.
        key: Option<String>,
        pair_key: Option<String>,
        /// Whether the key holds token ids, and no text.
        holds_ids: bool,
        /// Beside ids: a list that is 0 for padding, and other lists to load.
        mask_key: Option<String>,
        lists: Vec<String>,
        /// In place of `pad_id`, any integer.
        pad_value: Option<i64>,
        pad_left: bool,
        pad_to: Option<usize>,
        pad_multiple: Option<usize>,
        truncate_left: bool,
        no_mask: bool,
        no_type_ids: bool,
        no_special_tokens: bool,
        add_generation_prompt: bool,
    }] {
        /// A Hugging Face `tokenizer.json`, a folder with one, or a model's name on the Hub.
        tokenizer: Option<PathBuf> = path("FILE.json");
        /// A `tokenizer_config.json`, a Jinja file, or a model's folder or name, which makes the texts chats and adds `labels`.
        chat_template: Option<PathBuf> = path("FILE");
        /// The most tokens in a row. By default, texts are kept whole. Packing and token files need it.
        max_length: Option<usize> = value(Integer, "N");
        /// The token that pads, for a tokenizer that has none.
        pad_token: Option<String> = value(Word, "TOKEN");
        /// The same by its id. Without a tokenizer it is 0 by default.
        pad_id: Option<u32> = value(Integer, "ID");
        /// Packs texts into rows of the maximum length; in the elastic order, as they are read.
        pack: Option<PackHow> = choice_of::<PackHow, _>(Shape::OptionalWord, "HOW"), refused: "it is not read as text";
        /// Ends each packed text with this token.
        end_token: Option<String> = value(Word, "TOKEN"), refused: "it is not packed";
    }
    ["Text"] {
        /// The column or key of each picture's caption or each clip's transcript. In shards it is a
        /// member, `txt` by default, or a key of the `.json` member.
        caption: Option<String> = value(Word, "NAME");
        /// The second text's column or key, or that of a prompt's completion.
        pair_column: Option<String> = value(Word, "NAME"), refused: NO_COLUMNS;
    }
    ["Arrays and synthetic data"] {
        /// A `.npy` or IDX file of labels, or the name of an array in the `.npz` source.
        labels: Option<PathBuf> = path("FILE");
        /// The array to read from a `.npz` file.
        array: Option<String> = value(Word, "NAME");
        /// The number of synthetic pictures; 10000 by default.
        samples: Option<usize> = value(Integer, "N");
        /// Makes each of them wait, as slow storage would.
        delay as "delay_ms": Option<Duration> = milliseconds();
    }
    csv {
        /// The separator of a CSV file, or `tab`, if not the one detected.
        separator = character();
        /// The decimal mark of a CSV file, if not the one detected.
        decimal_mark = character();
        /// The line of a CSV file's header, if not the one detected; 0 if it has none.
        header_line = value(Integer, "N");
        /// Whether the fields of a CSV file may be quoted, if not as detected.
        quoting = value(Shape::Truth, "true|false");
        /// Whether a CSV line of nothing but separators is a row of nulls, or only a blank row.
        keep_empty_rows = value(Shape::Truth, "true|false");
    }
}

impl ImageSpec {
    pub const SIZE: usize = 224;

    /// The default. A centre crop would lose the objects near the edges.
    pub fn preset(has_targets: bool) -> Preset {
        if has_targets { Preset::Fit } else { Preset::Eval }
    }

    pub fn medium(&self) -> Medium {
        if self.video.is_some() { Medium::Video } else { Medium::Pictures }
    }
}

impl VideoSpec {
    pub fn stretch_keys(&self) -> [Option<&str>; 3] {
        [&self.start_key, &self.end_key, &self.duration_key].map(Option::as_deref)
    }

    pub fn chooses_frames(&self) -> bool {
        self.frames.is_some() || self.stride.is_some() || self.fps.is_some() || self.start.is_some()
    }
}

impl AudioSpec {
    pub fn stretch_keys(&self) -> [Option<&str>; 4] {
        [&self.start_key, &self.end_key, &self.duration_key, &self.channel_key]
            .map(Option::as_deref)
    }

    pub fn set_stretch_keys(&mut self, keys: [Option<String>; 4]) {
        [self.start_key, self.end_key, self.duration_key, self.channel_key] = keys;
    }

    pub fn usual_name(&self) -> &'static str {
        if self.features.unwrap_or_default() == Features::None { "audio" } else { "features" }
    }
}

impl From<&TargetSpec> for Targets {
    fn from(spec: &TargetSpec) -> Self {
        let TargetSpec {
            annotations,
            instance_masks,
            keypoints,
            yolo_names,
            masks,
            mask_fill,
            before_exif,
            classes,
            mask_key: _,
            allow_missing: _,
        } = spec.clone();
        Self {
            annotations,
            classes,
            instance_masks,
            keypoints,
            yolo_names,
            masks,
            mask_fill,
            before_exif,
        }
    }
}

impl Options {
    pub(super) fn given(&self) -> impl Iterator<Item = Definition> {
        definitions().into_iter().filter(|option| (option.is_given)(self))
    }
}

fn conditions() -> Parser<Option<Filter>> {
    let parse =
        |words: &_| Filter::of_all(texts(words)).map(Some).map_err(|error| error.to_string());
    (syntax(Shape::Repeated, "'NAME OP VALUE'"), parse)
}

/// For what only Python and Rust can give.
fn json<T: serde::de::DeserializeOwned>() -> Parser<T> {
    (syntax(Word, ""), |words| {
        // By way of a value, since a line and a column would tell the caller nothing.
        let value: serde_json::Value = one(words)?;
        serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
    })
}

fn milliseconds() -> Parser<Option<Duration>> {
    (syntax(Number, "D"), |words| {
        Duration::try_from_secs_f64(one::<f64>(words)? / 1e3)
            .map(Some)
            .or(Err("write zero or more".to_owned()))
    })
}
