//! Rows that are being written.

use std::marker::PhantomData;

use super::{FieldsMut, Layout, Region, Row};

/// Consecutive rows of a batch that are being written.
pub struct RowsMut<'a, L> {
    region: Region<'a>,
    layout: PhantomData<fn() -> L>,
}

impl<'a, L: Layout> RowsMut<'a, L> {
    pub(crate) fn new(region: Region<'a>) -> Self {
        Self { region, layout: PhantomData }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.region.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One row.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn row(&mut self, row: usize) -> Row<'_, L> {
        L::take_row(&mut self.region.row(row))
    }

    /// Each field, over all the rows. Write a ragged field through [`row`](Self::row), which is
    /// what sets its lengths.
    pub fn fields(&mut self) -> FieldsMut<'_> {
        FieldsMut(self.region.reborrow())
    }

    pub(crate) fn into_region(self) -> Region<'a> {
        self.region
    }
}

debug_by_name!(RowsMut<'_, L>, L);
