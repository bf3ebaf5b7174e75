//! What a batch is made of: fields, layouts and the memory behind them.

mod buffer;
mod dynamic;
mod element;
mod field;
mod layout;
mod ragged;
mod rows;
mod schema;
mod spec;
mod tidy;
mod varying;

pub use buffer::BufferEvent;
pub(crate) use buffer::{Buffer, BufferHook, Cuts, Region};
pub use dynamic::{DynLayout, FieldMut, FieldView, Fields, FieldsMut};
pub use element::{DType, Element};
pub use field::Field;
pub(crate) use layout::specs_of;
pub use layout::{Layout, Row, TypedLayout, Views, ViewsMut};
pub use ragged::{Padding, Ragged, RaggedRow, RaggedView};
pub use rows::{RawField, RowsMut};
pub(crate) use schema::Schema;
pub use spec::FieldSpec;
pub(crate) use spec::{describe_fields, same_fields};
pub(crate) use tidy::close_gaps;
