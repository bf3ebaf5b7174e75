//! Guessing: a path and options become a spec. It is the only part that looks at names and layouts.
//!
//! Where users could mean two things, it refuses. A path goes through these steps:
//!
//! 1. `reference` reads the classes that the options give.
//! 2. `published` and `splits` narrow the listing to one split, and fill in the options that a known layout implies.
//! 3. `detect` tells the format, and `layout` calls the file for that: `folder`, `shards`, `rows` or `arrays`.
//! 4. `training` guesses again if the result disagrees with the training split beside it.
//!
//! | Word | Meaning |
//! |---|---|
//! | Guesser | The state of one guess. Each step takes the options that it obeys out of `unused`, and what is left at the end is refused or noted |
//! | Reference | Classes from elsewhere, by which this source's labels must be numbered |
//! | Stated classes | Names that the files themselves give to labels which are stored as numbers |
//! | Stretch | The part of a recording or a video that a row means, by its start, end or duration |
//! | As in 0.2 | Guessed as release 0.2.0 did, which is only for resuming a checkpoint of that release |

mod arrays;
mod clip_times;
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
mod training;
mod video;

use std::path::{Path, PathBuf};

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
        Origin::Path(source) => of_path(source, options, is_as_in_0_2),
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

fn of_path(source: &Path, options: &Options, is_as_in_0_2: bool) -> Result<Guess> {
    let purpose = Purpose {
        reference: reference::given_classes(options, is_as_in_0_2)?,
        is_as_in_0_2,
        ..Purpose::default()
    };
    let own = layout::guess(source, options, purpose.clone())?;
    if purpose.reference.is_none() && !is_as_in_0_2 {
        labels::refuse_near_duplicates(source, &own, options)?;
    }
    training::as_in_training(source, options, purpose, own)
}
