//! What happens to a buffer before and after it is filled. Rows move nowhere else.

use super::varying::fill_with;
use super::{Buffer, FieldMut, Fields, Padding, Region};
use std::sync::atomic::Ordering::Relaxed;

impl Buffer {
    /// Makes room for `rows` samples of full width.
    pub fn begin(&mut self, rows: usize) {
        self.set_rows(rows);
        for field in 0..self.schema().fields.len() {
            self.set_extent(field, self.schema().positions[field].room, None);
        }
    }

    /// Closes the gaps that `gaps`, which ascend, leave.
    pub fn remove_rows(&mut self, gaps: &[usize]) {
        let (rows, mut region) = (self.rows(), self.region());
        while let Some(field) = region.take_field() {
            close_gaps(field.bytes, rows, gaps);
            close_gaps(field.lengths, rows, gaps);
        }
        self.set_rows(rows - gaps.len());
    }

    /// Narrows each ragged or varying field to its padded size, and writes the padding.
    pub fn pad(&mut self) {
        for index in 0..self.schema().fields.len() {
            if !self.pad_varying(index) && self.schema().fields[index].is_ragged() {
                let mut region = self.region();
                region.take(index);
                let width = region.take_field().map_or(0, pad_field);
                self.set_extent(index, width, None);
            }
        }
    }

    /// Whether, in some ragged field, the rows times the longest row pass `tokens`.
    pub fn is_over_token_budget(&self, tokens: usize) -> bool {
        let mut lengths = Fields(self.view())
            .filter(|field| field.spec.is_sequence())
            .flat_map(|field| field.lengths);
        self.rows() > 1 && lengths.any(|&length| length as usize * self.rows() > tokens)
    }
}

/// Removes `gaps` from a slice of `rows` equal rows, leaving the rest at the front.
pub(crate) fn close_gaps<T: Copy>(values: &mut [T], rows: usize, gaps: &[usize]) {
    let stride = values.len().checked_div(rows).unwrap_or(0);
    for (earlier, &gap) in gaps.iter().enumerate() {
        let end = gaps.get(earlier + 1).copied().unwrap_or(rows);
        values.copy_within((gap + 1) * stride..end * stride, (gap - earlier) * stride);
    }
}

fn pad_field(field: FieldMut<'_>) -> usize {
    let (rules, max) = (field.spec.ragged.unwrap_or_default(), field.extent.items);
    let longest = field.lengths.iter().max().map_or(0, |&n| n as usize);
    let width = match rules.padding {
        Padding::Longest => longest,
        Padding::Multiple(step) => longest.checked_next_multiple_of(step).unwrap_or(max).min(max),
        Padding::Maximum => max,
    };
    let pad = &rules.pad_value[..field.spec.dtype().size()];
    let item = field.spec.item_elements() * pad.len();
    for (row, &length) in field.lengths.iter().enumerate() {
        let (from, to, used) = (row * max * item, row * width * item, length as usize * item);
        let spare = width * item - used;
        let (values, padding) = if rules.pads_left { (to + spare, to) } else { (to, to + used) };
        field.bytes.copy_within(from..from + used, values);
        fill_with(&mut field.bytes[padding..padding + spare], pad);
    }
    width
}

impl Region<'_> {
    /// Empties the ragged rows. A debug build also overwrites the other fields with NaN or 0xA5
    /// bytes, so that an element which `fill` skips cannot pass for data.
    #[inline]
    pub(crate) fn clear(&mut self) {
        let mut region = self.reborrow();
        while let Some(field) = region.take_field() {
            field.lengths.fill(0);
            field.lost_items.iter().for_each(|lost| lost.store(0, Relaxed));
            if cfg!(debug_assertions) && !field.spec.is_ragged() {
                field.bytes.fill(if field.spec.dtype().is_float() { 0xFF } else { 0xA5 });
            }
        }
    }
}
