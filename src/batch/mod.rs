//! What a batch is made of: fields, layouts and the memory behind them.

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
