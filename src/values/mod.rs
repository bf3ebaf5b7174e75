//! The outputs that decode nothing: labels, numbers and strings.
// Each format uses only some of this.
#![cfg_attr(not(feature = "open"), allow(dead_code, unused_imports))]

mod label;
mod label_rule;
mod label_survey;
#[cfg(feature = "open")]
mod numbers;
#[cfg(feature = "open")]
mod strings;

pub(crate) use label::{LabelOutput, MAX_NUMBERED_CLASS};
pub(crate) use label_rule::{Classes, LabelRule, as_number};
pub use label_survey::LabelType;
pub(crate) use label_survey::{Strings, Survey};
#[cfg(feature = "open")]
pub(crate) use {
    numbers::{Conversion, IdRule, NumbersOutput},
    strings::StringOutput,
};
