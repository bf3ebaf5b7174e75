//! What a batch holds: any number of named fields, each made of some keys of one record.
//!
//! ```
//! use batchwell::fields::{Ids, Label, Value};
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # std::fs::write("visits.jsonl", r#"{"id": "a7", "seen": ["hat", "cup"], "bought": "yes"}"#)?;
//!
//! let options = batchwell::open::Options::default()
//!     .field("id", Value::new("id"))
//!     .field("history", Ids::new("seen").vocabulary(["cup", "hat"]))
//!     .field("bought", Label::new("bought").classes(["no", "yes"]));
//! let visits = batchwell::open("visits.jsonl", &options)?;
//! let batch = batchwell::Loader::builder(visits).build()?.batch_of(&[0])?;
//! assert!(batch.field("id")?.strings()?.eq(["a7"]));
//! assert_eq!(batch.field("history")?.slice::<i64>()?, [1, 0]);
//! # Ok::<(), batchwell::BoxError>(())
//! ```
//!
//! `docs/fields.md` lists each container's keys. An output's `default()` has no key, and takes the
//! only one that suits.

/// Defines methods that each set something in the output's spec.
macro_rules! setters {
    ($spec:ident: $($(#[$meta:meta])* fn $name:ident($($argument:ident: $type:ty),*) $body:block)+) => {$(
        $(#[$meta])*
        pub fn $name(mut self, $($argument: $type),*) -> Self {
            let $spec = &mut self.0;
            $body
            self
        }
    )+};
}

mod media;
mod texts;
mod values;
mod video;

use serde::Deserialize;

pub use self::media::{Audio, Image};
pub use self::texts::{Chat, Text};
pub use self::values::{Ids, Label, Numbers, Value};
pub(super) use self::values::{LabelRequest, ValueRequest};
pub use self::video::{Start, Stride, Video};
use super::Options;
use super::options::{AudioSpec, ImageSpec, TextSpec};
use super::spec::NumbersSpec;

/// One of [`Options::fields`]. Each type of this module converts into one.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Output(pub(super) Request);

/// An output as it was asked for. Guessing settles what it leaves open, such as its key.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a source has only a few")]
pub(super) enum Request {
    Image(ImageSpec),
    Audio(AudioSpec),
    Text(TextSpec),
    Label(LabelRequest),
    Numbers(NumbersSpec),
    Ids(NumbersSpec),
    Value(ValueRequest),
}

macro_rules! name_in {
    ($request:expr) => {{
        let (Request::Image(ImageSpec { name, .. })
        | Request::Audio(AudioSpec { name, .. })
        | Request::Text(TextSpec { name, .. })
        | Request::Label(LabelRequest { name, .. })
        | Request::Numbers(NumbersSpec { name, .. })
        | Request::Ids(NumbersSpec { name, .. })
        | Request::Value(ValueRequest { name, .. })) = $request;
        name
    }};
}

impl Request {
    pub fn name(&self) -> Option<&str> {
        name_in!(self).as_deref()
    }

    pub fn has_offsets(&self) -> bool {
        match self {
            Self::Image(ImageSpec { offsets, .. })
            | Self::Numbers(NumbersSpec { offsets, .. })
            | Self::Ids(NumbersSpec { offsets, .. })
            | Self::Value(ValueRequest { offsets, .. }) => !offsets.is_empty(),
            _ => false,
        }
    }
}

impl Options {
    /// Adds a field. A batch then holds those that were added, and nothing else.
    #[must_use]
    pub fn field(mut self, name: impl Into<String>, output: impl Into<Output>) -> Self {
        let Output(mut request) = output.into();
        *name_in!(&mut request) = Some(name.into());
        self.fields.push(Output(request));
        self
    }
}

macro_rules! into_output {
    ($($type:ident => $variant:ident),+) => {$(
        impl From<$type> for Output {
            fn from(own: $type) -> Self {
                Self(Request::$variant(own.0))
            }
        }
    )+};
}
into_output!(Image => Image, Video => Image, Audio => Audio, Text => Text, Chat => Text, Label => Label, Numbers => Numbers, Ids => Ids, Value => Value);

fn all_of(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}
