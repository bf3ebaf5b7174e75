//! A path and plain options become a source. The program opens its sources with this too.
//!
//! It takes two steps: *guessing* looks at the files and makes a [`Spec`], which is plain data, and *building*
//! makes a source of that. [`from_spec`] is the last step alone.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # std::fs::write("train.csv", "width,kind\n0.5,ant\n0.7,bee\n")?;
//! # std::fs::write("test.csv", "width,kind\n0.6,bee\n")?;
//! let mut options = batchwell::open::Options::default();
//! options.split = Some("test".into());
//! options.label = Some("kind".into());
//! let opened = batchwell::open(".", &options)?;
//! assert_eq!(opened.classes(), ["ant", "bee"]); // numbered as in the training split
//! opened.notes().iter().for_each(|note| eprintln!("{note}"));
//!
//! let batch = batchwell::Loader::builder(opened).build()?.epoch(0).next().unwrap()?;
//! assert_eq!(batch.field("label")?.slice::<i64>()?, [1]);
//! # Ok::<(), batchwell::BoxError>(())
//! ```

mod build;
pub mod fields;
mod guess;
mod input;
mod opened;
mod options;
mod spec;

use std::path::Path;

pub use opened::{Choice, Opened};
pub use options::{Access, Format, Options, PackHow, Preset};
pub use spec::Spec;
// Only the program and the Python package need these.
#[doc(hidden)]
pub use {
    crate::image::video::look_for_pyav_in,
    build::AfterDamage,
    opened::{OutputInfo, OutputKind},
    options::{Definition, Shape, Syntax, definitions},
};

use self::build::Builder;
use self::guess::Origin;
use self::input::Input;
use crate::message::option;
use crate::source::Earlier;
use crate::table::Table;
pub use crate::values::LabelType;
use crate::{Error, Result};

/// Opens a file, a folder, a glob, a URL, or `synthetic`.
///
/// Where the source could be meant in two ways, it fails and says how to choose. Harmless facts are in [`Opened::notes`], and go as warnings to the `log`
/// crate. Run it in a [`Preparation`](crate::Preparation) to limit or cancel the work. Local arrays, Arrow files and files of tokens are
/// mapped, so they must not be changed while they are in use.
///
/// # Errors
/// If the source cannot be read, its kind cannot be told, or the options do not suit it.
pub fn open(source: impl AsRef<Path>, options: &Options) -> Result<Opened> {
    open_from(Origin::Path(source.as_ref().to_owned()), options)
}

/// The same for a table that is open already, such as one in memory. It has no spec that could be kept.
#[doc(hidden)]
pub fn open_table(table: Table, options: &Options) -> Result<Opened> {
    open_from(Origin::Table(table), options)
}

fn open_from(origin: Origin, options: &Options) -> Result<Opened> {
    let own = options.clone();
    with_earlier(move |is_as_in_0_2| {
        let guess = guess::guess(&origin, &own, is_as_in_0_2)?;
        let builder = Builder::new(&guess.spec, &own, is_as_in_0_2);
        let (notes, differs_from_0_2) = (guess.notes, guess.differs_from_0_2);
        let are_features_chosen = !own.columns.is_empty() || !own.fields.is_empty();
        Builder { notes, differs_from_0_2, are_features_chosen, ..builder }.build(guess.input)
    })
}

/// Opens the source that a spec describes, and guesses nothing.
///
/// `options` may change how it is read or decoded, as `cache` or `size` do. A filter is added to the spec's own.
///
/// # Errors
/// If the source cannot be read, the spec does not suit it, or an option is one that only guessing heeds, such as `label`.
pub fn from_spec(spec: &Spec, options: &Options) -> Result<Opened> {
    spec.refuse_idle_reading()?;
    let (mut spec, own) = (spec.clone(), options.clone());
    let mut unused = Options { counted: false, find_all_damage: false, ..options.clone() };
    spec.take_from(&mut unused);
    if let Some(Definition { name, .. }) = unused.given().next() {
        return Err(Error::config(format_args!(
            "{} has no place in this spec; change the spec instead",
            option(name)
        )));
    }
    spec.refuse_idle_keys()?;
    with_earlier(move |is_as_in_0_2| {
        Builder::new(&spec, &own, is_as_in_0_2).build(Input::open(&spec)?)
    })
}

/// `open` is told whether to give the rows and the labels of 0.2.0, which only a checkpoint of that release asks for.
fn with_earlier(open: impl Fn(bool) -> Result<Opened> + Send + Sync + 'static) -> Result<Opened> {
    let opened = open(false)?;
    let _is_first = opened.earlier.set(Earlier::new(move || Ok(open(true)?.source)));
    opened.notes().iter().for_each(|note| log::warn!("{note}"));
    Ok(opened)
}
