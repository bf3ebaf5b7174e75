//! Guessing: a path and options become a spec. It is the only part that looks at names and layouts.
//!
//! Where users could mean two things, it refuses. Each layout has a file here.

mod arrays;
mod detect;
mod fields;
mod folder;
mod guesser;
mod labels;
mod layout;
mod media;
mod media_in_rows;
mod numbers;
mod published;
mod reference;
mod rows;
mod shards;
mod sound;
mod splits;
mod texts;
mod video;

use std::path::PathBuf;

use self::guesser::{Guess, Guesser, Purpose};
use super::Options;
use crate::Result;
use crate::table::Table;

pub(super) enum Origin {
    Path(PathBuf),
    Table(Table),
}

pub(super) fn guess(origin: &Origin, options: &Options, is_as_in_0_2: bool) -> Result<Guess> {
    let guess_with = |options: &Options| match origin {
        Origin::Path(source) => reference::guess(source, options, is_as_in_0_2),
        Origin::Table(table) => {
            let purpose = Purpose {
                reference: reference::given_classes(options, false)?,
                ..Purpose::default()
            };
            let name = PathBuf::from(table.files().describe(0));
            layout::of_table(Guesser::new(&name, options, purpose), table)
        }
    };
    if options.fields.is_empty() { guess_with(options) } else { fields::guess(options, guess_with) }
}
