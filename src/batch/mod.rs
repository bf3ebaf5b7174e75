//! What a batch is made of: fields, layouts and the memory behind them.
//!
//! | Word | Meaning |
//! |---|---|
//! | [`FieldSpec`] | A field's name, element type and sample shape |
//! | [`Layout`] | Some fields, with the Rust types of their rows and views |
//! | `Schema` | Where each field lies in a buffer, for one batch size |
//! | `Buffer` | One batch's memory. A `BufferView` reads it, and a `Region` writes some of its rows |
//! | Item | One step along a sample's first axis: a token, a frame, a box |
//! | Ragged field | One whose samples differ in their number of items |
//! | Varying field | One whose samples differ in height and width, which together are called the plane |
//! | Room | The items that a row can hold |
//! | `Extent` | The size that a field's rows have now: their room while they are filled, and less once padded |

mod buffer;
mod dynamic;
mod element;
mod extent;
mod field;
mod field_view;
mod growth;
mod layout;
mod ragged;
mod ragged_row;
mod raw_field;
mod rows;
mod schema;
mod spec;
mod strings;
mod tidy;
mod varying;

pub use buffer::BufferEvent;
pub(crate) use buffer::{Buffer, BufferHook, Cuts, Region};
pub(crate) use dynamic::no_field;
pub use dynamic::{DynLayout, Fields, FieldsMut};
pub use element::{DType, Element};
pub use field::Field;
pub use field_view::{FieldMut, FieldView};
pub(crate) use layout::specs_of;
pub use layout::{Layout, Row, TypedLayout, Views, ViewsMut};
pub use ragged::{Ragged, RaggedView};
pub use ragged_row::RaggedRow;
pub use raw_field::RawField;
pub use rows::RowsMut;
pub(crate) use schema::Schema;
pub use spec::{FieldSpec, Padding};
pub(crate) use spec::{describe_fields, same_fields};
pub use strings::Content;
pub(crate) use tidy::close_gaps;
