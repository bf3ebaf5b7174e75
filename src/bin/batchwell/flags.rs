//! The library's options as flags.

use std::ffi::OsString;

use batchwell::open::{Definition, Options, Shape, definitions};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint, value_parser};

/// How messages name an option, so that it can be pasted into a shell.
pub fn as_flag(name: &str, value: Option<&str>) -> String {
    let flag = format!("--{}", name.replace('_', "-"));
    let is_plain =
        |text: &str| text.chars().all(|own| own.is_alphanumeric() || "_-./,".contains(own));
    match value {
        None => flag,
        Some(value) if is_plain(value) => format!("{flag} {value}"),
        Some(value) => format!("{flag} '{}'", value.replace('\'', r"'\''")),
    }
}

#[derive(Clone)]
pub struct SourceFlags(Options);

impl std::ops::Deref for SourceFlags {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.0
    }
}

fn flags() -> impl Iterator<Item = Definition> {
    definitions().into_iter().filter(|option| !option.syntax.value_name.is_empty())
}

fn argument(Definition { name, heading, help, syntax, .. }: Definition) -> Arg {
    let flag = Arg::new(name)
        .long(name.replace('_', "-"))
        .help(help.trim_end_matches('.'))
        .help_heading(heading);
    let choices = syntax.choices.iter().map(|(words, help)| {
        PossibleValue::new(words[0]).aliases(&words[1..]).help(help.trim().trim_end_matches('.'))
    });
    let with_value = flag.clone().value_name(syntax.value_name);
    let with_value = match syntax.choices.is_empty() {
        true => with_value.value_parser(value_parser!(OsString)),
        false => with_value.value_parser(PossibleValuesParser::new(choices)),
    };
    match syntax.shape {
        Shape::Switch => flag.action(ArgAction::SetTrue),
        Shape::Integer | Shape::Number => with_value.allow_negative_numbers(true),
        Shape::Truth | Shape::Word | Shape::WordOrInteger | Shape::Size => with_value,
        Shape::OptionalWord => with_value
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value(syntax.choices[0].0[0]),
        Shape::Path => with_value.value_hint(ValueHint::AnyPath),
        Shape::List => with_value.action(ArgAction::Append).value_delimiter(','),
        Shape::Repeated => with_value.action(ArgAction::Append),
        Shape::Range => with_value.value_delimiter(',').allow_hyphen_values(true),
    }
}

impl Args for SourceFlags {
    fn augment_args(command: Command) -> Command {
        command.args(flags().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SourceFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(Options::default());
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for Definition { name, set, .. } in flags() {
            let Some(words) = matches.get_raw(name) else { continue };
            let words: Vec<_> = words.map(OsString::from).collect();
            set(&mut self.0, &words).map_err(|cause| {
                let (typed, flag) = (words.join(",".as_ref()), as_flag(name, None));
                let message = format!("invalid value '{}' for '{flag}': {cause}", typed.display());
                clap::Error::raw(ErrorKind::ValueValidation, batchwell::printable(message))
            })?;
        }
        Ok(())
    }
}
