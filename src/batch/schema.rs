//! Where each field lies in a batch's memory.

use std::collections::HashSet;

use super::{FieldSpec, Padding, describe_fields};
use crate::error::require;
use crate::{Error, Result};

/// Every field starts on a cache line, which suits any vector instruction too.
const ALIGNMENT: usize = 64;
const PAGE: usize = 4096;

pub(crate) struct Schema {
    pub fields: Vec<FieldSpec>,
    pub positions: Vec<FieldPosition>,
    /// The most rows that a batch holds.
    pub capacity: usize,
    pub bytes: usize,
}

/// Where one field lies in a buffer. Offsets are in bytes.
pub(crate) struct FieldPosition {
    /// Where its first row starts.
    pub values: usize,
    /// Where a ragged field keeps one `u32` for each row.
    pub lengths: Option<usize>,
    pub item_bytes: usize,
    /// The items that a row can hold. It is the field's maximum, unless the field grows.
    pub room: usize,
}

impl Schema {
    pub fn new(fields: Vec<FieldSpec>, capacity: usize) -> Result<Self> {
        require!(!fields.is_empty(), "the layout has no fields");
        let mut names = HashSet::new();
        for field in &fields {
            let name = field.name();
            require!(names.insert(name), "two fields are named {name:?}");
            let Some(rules) = field.ragged else { continue };
            require!(
                !field.shape().is_empty()
                    && !field.shape().contains(&0)
                    && u32::try_from(field.max_items()).is_ok(),
                "the ragged field {name:?} needs a maximum length from 1 to 2^32 - 1 and no empty \
                 axis, but its shape is {:?}",
                field.shape()
            );
            require!(
                rules.padding != Padding::Multiple(0),
                "{name:?} is padded to a multiple of 0"
            );
        }
        let rooms: Vec<_> = fields.iter().map(FieldSpec::first_room).collect();
        Self::with_rooms(fields, capacity, &rooms)
    }

    pub(super) fn with_rooms(
        fields: Vec<FieldSpec>,
        capacity: usize,
        rooms: &[usize],
    ) -> Result<Self> {
        let (positions, bytes) = lay_out(&fields, capacity, rooms).ok_or_else(|| {
            Error::config(format_args!(
                "the size of a batch of {capacity} rows of ({}) overflows; lower the batch size or \
                 the shapes",
                describe_fields(&fields)
            ))
        })?;
        Ok(Self { fields, positions, capacity, bytes })
    }

    /// The memory that becomes resident if no batch has more than `rows` rows, and its rows times
    /// its longest row never pass `tokens`. Pages that no row reaches are never touched.
    pub fn bytes_under_token_budget(&self, tokens: usize, rows: usize) -> u64 {
        let field_bytes = |(field, position): (&FieldSpec, &FieldPosition)| {
            let longest = position.room;
            let step = match field.ragged.filter(|_| field.is_sequence()).map(|rules| rules.padding)
            {
                Some(Padding::Longest) => 0,
                Some(Padding::Multiple(step)) => step.min(longest),
                Some(Padding::Maximum) | None => longest,
            };
            // Row number n exists only in batches of n rows or more, which limits its length.
            let written =
                (1..=rows).map(|n| (tokens / n).min(longest) * position.item_bytes + PAGE);
            let padded = (rows * step).saturating_add(tokens.max(longest));
            let touched = padded.saturating_mul(position.item_bytes).saturating_add(written.sum());
            touched.min(rows * longest * position.item_bytes) + 4 * rows + 2 * PAGE
        };
        self.fields.iter().zip(&self.positions).map(field_bytes).sum::<usize>().min(self.bytes)
            as u64
    }

    pub fn has_ragged(&self) -> bool {
        self.fields.iter().any(FieldSpec::is_ragged)
    }
}

/// Each field's position, and the bytes of the whole buffer. None if that overflows.
fn lay_out(
    fields: &[FieldSpec],
    rows: usize,
    rooms: &[usize],
) -> Option<(Vec<FieldPosition>, usize)> {
    let mut end = 0usize;
    let mut reserve = |row_bytes: usize| {
        let start = end;
        end = row_bytes.checked_mul(rows)?.checked_add(end)?.checked_next_multiple_of(ALIGNMENT)?;
        Some(start)
    };
    let mut positions = Vec::new();
    for (field, &room) in fields.iter().zip(rooms) {
        // An empty axis must not hide an overflow in the others: ndarray refuses such a shape.
        let mut axes = field.shape().iter().chain([&rows]);
        isize::try_from(axes.try_fold(field.dtype().size(), |n, &a| n.checked_mul(a.max(1)))?)
            .ok()?;
        let item_bytes = field.item_elements() * field.dtype().size();
        let values = reserve(item_bytes * room)?;
        let lengths = if field.is_ragged() { Some(reserve(size_of::<u32>())?) } else { None };
        positions.push(FieldPosition { values, lengths, item_bytes, room });
    }
    isize::try_from(end).is_ok().then_some((positions, end.max(ALIGNMENT)))
}
