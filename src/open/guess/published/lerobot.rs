//! LeRobot: `meta/info.json` lists the features, which become fields with LeRobot's own names and values.

use super::Selection;
use super::tree::{Tree, head};
use crate::error::require;
use crate::fields::{Image, Numbers, Output, Value};
use crate::image::Transform;
use crate::lerobot::{EPISODE, Feature, INFO, Info, TASK, TIME_ENDING};
use crate::message::{listing, option};
use crate::open::fields::Request;
use crate::open::options::ImageSpec;
use crate::open::{Format, Options};
use crate::{DType, Error, Filter, Result};

pub(super) fn select(
    tree: &Tree<'_>,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Option<Selection>> {
    let is_lerobot = || {
        tree.files
            .position(INFO)
            .is_some_and(|own| head(tree.files, own).contains("\"codebase_version\""))
    };
    let wants_table =
        options.names_table_columns() || options.label.is_some() && options.fields.is_empty();
    if !options.format.map_or_else(|| !wants_table && is_lerobot(), |own| own == Format::LeRobot) {
        return Ok(None);
    }
    let (info, mut options) =
        (Info::read(tree.files)?, Options { format: Some(Format::LeRobot), ..options.clone() });
    let of_split = episodes_of(&info, options.split.as_deref())
        .map_err(|cause| Error::at(tree.listing.shown(), cause))?;
    options.filter = options.filter.into_iter().chain(of_split).reduce(Filter::and);
    if options.fields.is_empty() {
        options = with_every_feature(&info, options, notes);
    }
    for Output(request) in &mut options.fields {
        if let Request::Image(spec) = request {
            settle_camera(&info, spec);
        }
    }
    if options.fields.iter().any(|own| own.0.has_offsets()) {
        options.group.get_or_insert(EPISODE.to_owned());
    }
    Ok(Some(Selection { listing: tree.listing.clone(), options }))
}

/// The filter that keeps a split's episodes. A dataset with one split gets none, since the range
/// that it states is often stale.
fn episodes_of(info: &Info, split: Option<&str>) -> Result<Option<Filter>> {
    let known = listing(info.splits.keys());
    let Some(split) = split else {
        require!(
            info.splits.len() < 2,
            "it has the splits {known}; take one with {}",
            option("split")
        );
        return Ok(None);
    };
    let range = info.splits.get(split).ok_or_else(|| {
        Error::config(format_args!("it has no split {split:?}; there are {known}"))
    })?;
    let bounds = range
        .split_once(':')
        .and_then(|(first, end)| first.parse::<u64>().ok().zip(end.parse::<u64>().ok()));
    let (first, end) = bounds.ok_or_else(|| {
        Error::data(format_args!("the split {split:?} is {range:?}, not a range of episodes"))
    })?;
    (info.splits.len() > 1)
        .then(|| Filter::of_all([format!("{EPISODE} >= {first}"), format!("{EPISODE} < {end}")]))
        .transpose()
}

fn is_camera(feature: &Feature) -> bool {
    feature.is_video() || feature.dtype == "image"
}

fn with_every_feature(info: &Info, mut options: Options, notes: &mut Vec<String>) -> Options {
    let mut camera = Image::default();
    if info.features.values().any(is_camera) {
        camera.0.take_from(&mut options);
    }
    for (name, feature) in &info.features {
        let dtype = feature.dtype.replace("uint", "u").replace("int", "i").replace("float", "f");
        options = match serde_json::from_value::<DType>(dtype.into()) {
            _ if feature.is_depth() => {
                notes.push(format!(
                    "left out {name:?}, a camera of depth, which 8 bits cannot hold"
                ));
                options
            }
            _ if is_camera(feature) => options.field(name, camera.clone()),
            Ok(dtype) => options.field(name, Numbers::new(name).dtype(dtype)),
            Err(_) => options.field(name, Value::new(name)),
        };
    }
    if info.features.contains_key(TASK) { options } else { options.field(TASK, Value::new(TASK)) }
}

/// Whether it was asked for as a picture or as a video, a camera gives its row's frame, by default as it is.
fn settle_camera(info: &Info, spec: &mut ImageSpec) {
    let mut cameras = info.features.iter().filter(|(_, own)| is_camera(own)).map(|(name, _)| name);
    let only = cameras.next().filter(|_| cameras.next().is_none());
    let key = spec
        .key
        .as_ref()
        .or(spec.name.as_ref().filter(|name| info.features.contains_key(*name)))
        .or(only);
    let Some((key, feature)) =
        key.and_then(|key| info.features.get_key_value(key)).filter(|(_, own)| is_camera(own))
    else {
        return;
    };
    spec.key = Some(key.clone());
    if feature.is_video() {
        spec.video.get_or_insert_default().time_key = Some(format!("{key}{TIME_ENDING}"));
    } else {
        spec.video.take_if(|own| !own.chooses_frames());
    }
    // A preset would also normalise the frames, which a policy does itself.
    if spec.steps.is_none() && spec.transform.is_none() && spec.buckets.is_empty() {
        let size = spec.size.take().map(|side| (side, side)).or(feature.size());
        spec.steps = size.map(|(height, width)| Transform::new().resize(height, width));
    }
}
