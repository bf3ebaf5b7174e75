//! Fields whose room grows, so that long samples stay whole and short ones take little memory.
//!
//! A row that does not fit states its length and fails. The engine then moves the batch to a buffer
//! with enough room, and fills that row again.

use std::sync::atomic::Ordering::Relaxed;

use super::{Buffer, FieldSpec, Fields, FieldsMut, Region, Schema};
use crate::Result;

/// A buffer is given up once its room is this many times what a batch needed.
const MOST_SPARE_FACTOR: usize = 8;

impl Region<'_> {
    /// Whether a row has asked for more room than it has.
    pub(crate) fn is_outgrown(&mut self) -> bool {
        FieldsMut(self.reborrow())
            .any(|field| field.lengths.iter().any(|&length| length as usize > field.extent.room))
    }
}

impl Buffer {
    /// The longest row of each field, or 0 if it is not ragged.
    fn longest_rows(&self) -> impl Iterator<Item = usize> {
        Fields(self.view())
            .map(|field| field.lengths.iter().max().map_or(0, |&length| length as usize))
    }

    /// Which of some rows has the most items in any field.
    pub fn longest_of(&self, rows: &[usize]) -> usize {
        let longest =
            |&row: &usize| Fields(self.view()).filter_map(|field| field.lengths.get(row)).max();
        rows.iter().copied().max_by_key(longest).unwrap_or(0)
    }

    /// The schema in which every row fits, with a little to spare for the next batches.
    pub fn schema_for_longest_rows(&self) -> Result<Schema> {
        let Schema { fields, positions, capacity, .. } = self.schema();
        let longest: Vec<_> = self.longest_rows().collect();
        // Ids, their mask and their labels are equally long, but a row fails at the first and states only
        // that one's length. So fields with the same limits grow together.
        let limits = |field: &FieldSpec| (field.first_room(), field.max_items());
        let room = |(field, room): (&FieldSpec, usize)| {
            let alike = fields.iter().zip(&longest).filter(|&(own, _)| {
                own == field
                    || (field.is_sequence() && own.is_sequence() && limits(own) == limits(field))
            });
            let needed = alike.map(|(_, &longest)| longest).max().unwrap_or(0);
            if needed > room { field.room_for(needed + needed / 4) } else { room }
        };
        let rooms = fields.iter().zip(positions.iter().map(|position| position.room));
        Schema::with_rooms(fields.clone(), *capacity, &rooms.map(room).collect::<Vec<_>>())
    }

    /// Copies the rows of a buffer with less room, which is not padded yet.
    pub fn take_rows_of(&mut self, smaller: &mut Self) {
        let rows = smaller.rows();
        self.begin(rows);
        for field in 0..self.schema().fields.len() {
            let plane = smaller.extent(field).stated_plane.load(Relaxed);
            self.extent(field).stated_plane.store(plane, Relaxed);
        }
        for row in 0..rows {
            let (mut from, mut to) = (smaller.region(), self.region());
            let (mut from, mut to) = (from.row(row), to.row(row));
            while let Some((from, to)) = from.take_field().zip(to.take_field()) {
                let room = from.extent.room;
                let used = match from.lengths.first() {
                    Some(&length) => from.bytes.len() / room * room.min(length as usize),
                    None => from.bytes.len(),
                };
                to.bytes[..used].copy_from_slice(&from.bytes[..used]);
                to.lengths.copy_from_slice(from.lengths);
                for (to, from) in to.lost_items.iter().zip(from.lost_items) {
                    to.store(from.load(Relaxed), Relaxed);
                }
            }
        }
    }

    /// Whether it has grown for a batch that was far longer than this one.
    pub fn is_oversized(&self) -> bool {
        let Schema { fields, positions, .. } = self.schema();
        let mut grown = (fields.iter().zip(positions).zip(self.longest_rows()))
            .filter(|((field, position), _)| position.room > field.first_room())
            .peekable();
        grown.peek().is_some()
            && grown.all(|((_, position), longest)| position.room / MOST_SPARE_FACTOR > longest)
    }
}
