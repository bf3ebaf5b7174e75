//! A field of a row, for code that does not know its type.

use super::RaggedRow;

/// One field of one row, as bytes in the machine's order.
#[derive(Debug)]
#[non_exhaustive]
pub enum RawField<'a> {
    /// All the elements of a fixed field.
    Fixed(&'a mut [u8]),
    /// A ragged field, to be extended by whole items.
    Ragged(RaggedRow<'a, u8>),
}
