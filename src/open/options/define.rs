//! How one definition of an option serves Rust, the program, Python and specs.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use crate::message::Choices;

/// What is typed for an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Nothing: it is on or off.
    Switch,
    /// `true` or `false`.
    Truth,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// A text, or one of the choices.
    Word,
    /// A word or a whole number.
    WordOrInteger,
    /// One of the choices, or nothing for the first.
    OptionalWord,
    /// A number of bytes, or a text such as `2GB`.
    Size,
    /// A path or a URL.
    Path,
    /// Several texts, with commas between.
    List,
    /// Several texts, each by itself.
    Repeated,
    /// Two numbers.
    Range,
}

/// How an option is typed.
pub struct Syntax {
    /// What is typed.
    pub shape: Shape,
    /// What the program's help calls that. If it is empty, the program has no such flag.
    pub value_name: &'static str,
    /// If it is one of some words: each with any other words for it, and its help.
    pub choices: Vec<(&'static [&'static str], &'static str)>,
}

/// Reads a value from the words that were typed for it.
pub(super) type Parser<T> = (Syntax, fn(&[OsString]) -> Result<T, String>);

/// The field tells the parser its type.
pub(super) fn syntax_of<O, T>((syntax, _): Parser<T>, _field: fn(&O) -> &T) -> Syntax {
    syntax
}

pub(super) fn parse_into<T>(
    (_, parse): Parser<T>,
    words: &[OsString],
    field: &mut T,
) -> Result<(), String> {
    parse(words).map(|value| *field = value)
}

pub(super) fn syntax(shape: Shape, value_name: &'static str) -> Syntax {
    Syntax { shape, value_name, choices: Vec::new() }
}

pub(super) fn texts(words: &[OsString]) -> impl Iterator<Item = String> {
    words.iter().map(|word| word.to_string_lossy().into_owned())
}

pub(super) fn one<T: FromStr<Err: ToString>>(words: &[OsString]) -> Result<T, String> {
    texts(words).collect::<String>().parse().map_err(|cause: T::Err| cause.to_string())
}

pub(super) fn switch() -> Parser<bool> {
    (syntax(Shape::Switch, "ON"), one)
}

pub(super) fn value<T: FromStr<Err: ToString>>(
    shape: Shape,
    name: &'static str,
) -> Parser<Option<T>> {
    (syntax(shape, name), |words| one(words).map(Some))
}

pub(super) fn path(name: &'static str) -> Parser<Option<PathBuf>> {
    (syntax(Shape::Path, name), |words| Ok(words.last().map(Into::into)))
}

pub(super) fn list() -> Parser<Vec<String>> {
    (syntax(Shape::List, "A,B,…"), |words| Ok(texts(words).collect()))
}

/// Two numbers, or one that stands for both.
pub(super) fn range() -> Parser<Option<RangeInclusive<f64>>> {
    (syntax(Shape::Range, "LOW,HIGH"), |words| {
        match texts(words).map(|word| word.trim().parse()).collect::<Vec<_>>()[..] {
            [Ok(both)] => Ok(Some(both..=both)),
            [Ok(low), Ok(high)] => Ok(Some(low..=high)),
            _ => Err("write two numbers".to_owned()),
        }
    })
}

pub(super) fn character() -> Parser<Option<u8>> {
    (syntax(Shape::Word, "CHAR"), |words| match one::<String>(words)?.as_bytes() {
        b"tab" | b"\\t" => Ok(Some(b'\t')),
        &[byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(Some(byte)),
        _ => Err("write one ASCII character, or `tab`".to_owned()),
    })
}

pub(super) fn choice<T: Choices>(name: &'static str) -> Parser<Option<T>> {
    choice_of::<T, _>(Shape::Word, name)
}

/// `_` may stand for `-`.
pub(super) fn choice_of<T: Choices + Into<U>, U>(shape: Shape, name: &'static str) -> Parser<U> {
    let choices = T::ALL.iter().map(|&(_, words, help)| (words, help)).collect();
    (Syntax { choices, ..syntax(shape, name) }, |words| {
        let word = one::<String>(words)?.replace('_', "-");
        let found = T::ALL.iter().find(|(_, known, _)| known.contains(&&*word));
        let known = crate::message::listing(T::ALL.iter().map(|(_, known, _)| known[0]));
        found.map(|&(value, ..)| value.into()).ok_or(format!("choose one of {known}"))
    })
}

/// The type of an option. Its default means that the option is not given.
pub(in crate::open) trait Setting: Default + 'static {
    fn is_unset(&self) -> bool;

    fn as_path(&mut self) -> Option<&mut PathBuf> {
        (self as &mut dyn std::any::Any).downcast_mut::<Option<PathBuf>>()?.as_mut()
    }

    /// Moves a value that is given here.
    fn take_from(&mut self, given: &mut Self) {
        if !given.is_unset() {
            *self = std::mem::take(given);
        }
    }
}

impl Setting for bool {
    fn is_unset(&self) -> bool {
        !self
    }
}

impl<T: 'static> Setting for Option<T> {
    fn is_unset(&self) -> bool {
        self.is_none()
    }
}

impl<T: 'static> Setting for Vec<T> {
    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

/// Defines `Options`, the list `definitions()`, and the parts of a spec that hold options as they are.
///
/// Each group has a heading in the program's help, which several may share. After `=>` it names the part of a spec
/// that holds its options, with any keys that only a spec has. An option has its field, any other name by which
/// users know it, and its parser. If the parser's name for the value is empty, the program has no such flag. Last is
/// the reason to refuse it where it would have no effect; without one, that gets only a note.
macro_rules! options {
    (
        $([$heading:literal $($spec:tt)*] {$(
            $(#[doc = $help:literal])+
            $name:ident $(as $known_as:literal)?: $type:ty = $parser:expr $(, refused: $reason:expr)?;
        )+})+
        csv {$(#[doc = $csv_help:literal] $csv_name:ident = $csv_parser:expr;)+}
    ) => {
        /// How [`open`](super::open()) reads a source. Start from the default and set fields.
        ///
        /// Each is a flag of the program, and a keyword in Python. One that has no effect on the source is
        /// an error if it would have changed what a model learns, and otherwise gets a note.
        #[derive(Clone, Debug, Default)]
        #[non_exhaustive]
        pub struct Options {
            $($($(#[doc = $help])+ pub $name: $type,)+)+
            /// How CSV files are written.
            pub csv: CsvOptions,
        }

        /// Every option, for the program and the Python package.
        pub fn definitions() -> Vec<Definition> {
            vec![
                $($(options!(@define $heading, [$($help)+], [$name], $parser, [$($known_as)? stringify!($name)], [$($reason)?]),)+)+
                $(options!(@define "Tables", [$csv_help], [csv.$csv_name], $csv_parser, [stringify!($csv_name)], []),)+
            ]
        }

        $(options!(@spec [$($spec)*] $($name $($known_as)?: $type,)+);)+
    };
    (@define $heading:literal, [$($help:literal)+], [$($field:tt)+], $parser:expr, [$($name:tt)+], [$($reason:expr)?]) => {
        Definition {
            name: options!(@first $($name)+),
            heading: $heading,
            help: concat!($($help),+).trim_start(),
            syntax: syntax_of($parser, |options: &Options| &options.$($field)+),
            set: |options, words| parse_into($parser, words, &mut options.$($field)+),
            is_given: |options| !options.$($field)+.is_unset(),
            refusal: None$(.or(Some($reason)))?,
        }
    };
    (@first $known_as:literal $($rest:tt)*) => { $known_as };
    (@first $name:expr) => { $name };
    (@spec [] $($options:tt)*) => {};
    (
        @spec [=> $spec:ident {$($(#[$meta:meta])* $own:ident: $own_type:ty,)*}]
        $($name:ident $($known_as:literal)?: $type:ty,)+
    ) => {
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct $spec {
            $($(#[$meta])* #[serde(skip_serializing_if = "Setting::is_unset")] pub $own: $own_type,)*
            $($(#[serde(rename = $known_as)])? #[serde(skip_serializing_if = "Setting::is_unset")] pub $name: $type,)+
        }

        impl $spec {
            /// Moves those of its options here that are given.
            pub fn take_from(&mut self, options: &mut Options) -> &mut Self {
                $(self.$name.take_from(&mut options.$name);)+
                self
            }

            #[allow(dead_code, reason = "some groups have no paths")]
            pub fn paths(&mut self) -> Vec<&mut PathBuf> {
                [$(self.$name.as_path()),+].into_iter().flatten().collect()
            }
        }
    };
}
pub(super) use options;
