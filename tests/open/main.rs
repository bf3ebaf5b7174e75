//! Data as people really keep it: through `open`, and through the program, which uses it.
#![cfg(feature = "cli")]

mod arrow;
mod changes;
mod columns;
mod composing;
mod fields;
#[path = "../files/mod.rs"]
mod files;
mod formats;
mod goldens;
mod jobs;
mod labels;
mod layouts;
mod losses;
mod meaning;
mod pairs;
mod published;
#[path = "../audio/sounds.rs"]
#[allow(dead_code)]
mod sounds;
mod specs;
mod splits;
mod stored_ids;
mod support;
mod targets;
mod which_files;
