//! Datasets as they are published. Each layout has a file here, which finds the files of one split, and says
//! what a user would otherwise have to, as options.

mod choosing;
mod cityscapes;
mod coco;
mod lerobot;
mod manifests;
mod masks;
pub(super) mod megatron;
mod pictures;
mod repository;
mod roboflow;
mod speech_commands;
mod tree;
mod ultralytics;
mod voc;
mod yolo;

use self::tree::Tree;
use super::splits;
use crate::Result;
use crate::open::Options;
use crate::storage::Listing;

/// The files of one split, and the options to read them with: the user's, and those that the layout
/// implies.
pub(super) struct Selection {
    pub listing: Listing,
    pub options: Options,
}

/// None if the source is not laid out so.
type Layout = fn(&Tree<'_>, &Options) -> Result<Option<Selection>>;

/// Of two that both fit, the earlier is taken.
const OF_SOUND: [Layout; 3] = [manifests::kaldi, manifests::in_folder, speech_commands::select];
const OF_PICTURES: [Layout; 7] = [
    ultralytics::select,
    cityscapes::select,
    voc::select,
    yolo::select,
    coco::select,
    masks::select,
    roboflow::select,
];

/// The split that the options name, if the source has a known layout.
pub(super) fn find(
    listing: &Listing,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Option<Selection>> {
    let tree = Tree::of(listing);
    for declared in [lerobot::select, repository::select] {
        if let Some(selection) = declared(&tree, options, notes)? {
            return Ok(Some(selection));
        }
    }
    let sound = OF_SOUND.iter().filter(|_| !options.names_table_columns());
    let pictures = OF_PICTURES.iter().filter(|_| leaves_targets_open(listing, options));
    sound.chain(pictures).find_map(|layout| layout(&tree, options).transpose()).transpose()
}

/// The split that the options name, by a known layout or else by names, and whether a layout was
/// recognised.
pub(super) fn select(
    listing: Listing,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<(Selection, bool)> {
    let found = find(&listing, options, notes)?;
    let mut is_known = found.is_some();
    let mut selection = found.map_or_else(|| by_names(listing, options, notes), Ok)?;
    is_known |= manifests::set_options(&mut selection) | megatron::set_options(&mut selection)?;
    Ok((selection, is_known))
}

/// For a source of no known layout.
pub(super) fn by_names(
    mut listing: Listing,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Selection> {
    if let Some(split) = &options.split {
        listing = splits::choose(&listing, split, options, notes)?;
    }
    Ok(Selection { listing, options: options.clone() })
}

/// Whether the options say nothing of what is to be learnt from pictures.
fn leaves_targets_open(listing: &Listing, options: &Options) -> bool {
    let Options {
        format,
        annotations,
        masks,
        tokenizer,
        filter,
        fields,
        label,
        column,
        classes,
        ..
    } = options;
    let names_folder =
        |class: &String| listing.files.folders().iter().any(|own| own == class.as_bytes());
    [annotations, masks, tokenizer].iter().all(|own| own.is_none())
        && [label, column].iter().all(|own| own.is_none())
        && (format.is_none() && filter.is_none() && fields.is_empty())
        && !options.names_table_columns()
        && !options.has_audio_options()
        && !classes.iter().any(names_folder)
}
