//! Guessing: a path and options become a spec. It is the only part that looks at names and layouts.
//!
//! Where users could mean two things, it refuses. Each layout has a file here.

mod arrays;
mod configs;
mod detect;
mod folder;
mod guesser;
mod labels;
mod layout;
mod media;
mod media_in_rows;
mod numbers;
mod reference;
mod rows;
mod shards;
mod sound;
mod splits;
mod texts;

pub(super) use reference::guess;
