//! Where containers and outputs meet.
//!
//! | Word | Meaning |
//! |---|---|
//! | [`Container`] | Finds records in files, and knows nothing of media |
//! | [`Record`] | One sample's stored values, each of which is read only when it is asked for |
//! | [`Key`] | The name of a value, and its position, which is settled once at opening |
//! | [`Output`] | Writes some values of a record into some fields of a row, and knows nothing of files |
// Each format uses only some of this.
#![cfg_attr(not(feature = "open"), allow(dead_code, unused_imports, unused_macros))]

pub(crate) mod allowance;
mod cache;
mod container;
mod dataset;
pub(crate) mod filter;
mod groups;
pub(crate) mod json;
mod keys;
mod loaded;
mod named;
pub(crate) mod number;
#[cfg(feature = "text")]
pub(crate) mod ordered_json;
mod output;
mod series;
mod value;

pub(crate) use cache::{Cache, claimed};
pub(crate) use container::{Container, Fill, Flow, Reach, RecordStream, Sink, Visitor};
pub(crate) use dataset::{RecordDataset, Records, Visit, dataset_of_records};
pub(crate) use groups::Groups;
pub(crate) use keys::{Form, Key, Keys};
pub(crate) use loaded::{Check, LoadedRecords};
pub(crate) use named::{Draws, Named, Role, prefix_of};
pub(crate) use output::{CacheRoom, Keeps, Output, next_field};
pub(crate) use series::{Series, Window, pad_field};
#[cfg(feature = "open")]
pub(crate) use value::NULL_MARKERS;
pub(crate) use value::{Edges, Record, Value, Values, is_missing, name_of_row, without_point_zero};
