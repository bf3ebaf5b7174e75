//! Labels, whatever source they come with.
// Each format uses only some of this.
#![cfg_attr(not(feature = "open"), allow(dead_code, unused_imports))]

mod files;
mod folders;
mod masks;
mod rule;

pub(crate) use files::{LabeledFiles, MAX_NUMBERED_CLASS};
pub(crate) use folders::{by_folder, doubt_about, lacking_in_training, training_classes};
pub(crate) use rule::{Classes, LabelRule, TAG_SEPARATORS, as_list, as_number, split_tags};
