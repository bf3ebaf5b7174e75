//! What errors and notes are made of.
//!
//! A message holds an option as its name and value, between marks that Unicode sets aside for such use.
//! Whoever shows the message spells them: the program as a flag, and Python as a keyword.

#[cfg(any(feature = "audio", feature = "image", feature = "text"))]
mod choice;
mod names;
pub(crate) mod url;

#[cfg(any(feature = "audio", feature = "image", feature = "text"))]
pub(crate) use choice::{Choices, choices};
pub(crate) use names::listing;
pub use names::printable;

const START: char = '\u{fdd1}';
const BEFORE_VALUE: char = '\u{fdd2}';
const END: char = '\u{fdd3}';

/// Writes an option's name, such as `label_type`, and its value if the message gives one.
pub type Spelling = fn(&str, Option<&str>) -> String;

/// An option of `open` or a setting of the loader, for a message.
pub(crate) fn option(name: &str) -> String {
    format!("{START}{name}{END}")
}

/// The same with a value to give it.
pub(crate) fn option_as(name: &str, value: impl std::fmt::Display) -> String {
    format!("{START}{name}{BEFORE_VALUE}{value}{END}")
}

pub(crate) fn spelled(mut message: &str, spell: Spelling) -> String {
    let mut text = String::new();
    while let Some((before, rest)) = message.split_once(START)
        && let Some((option, after)) = rest.split_once(END)
    {
        let mut parts = option.splitn(2, BEFORE_VALUE);
        text += before;
        text += &spell(parts.next().unwrap_or_default(), parts.next());
        message = after;
    }
    text + message
}

pub(crate) fn in_rust(name: &str, value: Option<&str>) -> String {
    let field = if name == "where" { "filter" } else { name };
    value.map_or_else(|| format!("`{field}`"), |value| format!("`{field}` set to {value:?}"))
}
