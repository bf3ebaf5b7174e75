//! Writes one packed row, from a dataset or from a stream.

use super::bound::BoundEncoder;
use super::tokens::{GOES_ON, IGNORED, id_of, label_of};
use crate::record::next_field;
use crate::{BoxError, DynLayout, Field, FieldsMut};

const FIELDS: [&str; 5] = ["input_ids", "attention_mask", "position_ids", "segment_ids", "labels"];

pub(super) fn layout(width: usize) -> DynLayout {
    DynLayout::new(FIELDS.map(|name| Field::<i64, _>::new(name, [width]).into()))
}

pub(super) struct PackedRow<'a> {
    ids: &'a mut [i64],
    mask: &'a mut [i64],
    positions: &'a mut [i64],
    segments: &'a mut [i64],
    labels: &'a mut [i64],
    marks_learnt: bool,
    is_running: bool,
    pad_id: u32,
    used: usize,
    pieces: i64,
}

impl<'a> PackedRow<'a> {
    pub fn new(mut out: FieldsMut<'a>, bound: &BoundEncoder) -> Result<Self, BoxError> {
        let mut next = || next_field(&mut out)?.into_slice::<i64>();
        Ok(Self {
            ids: next()?,
            mask: next()?,
            positions: next()?,
            segments: next()?,
            labels: next()?,
            marks_learnt: bound.marks_learnt(),
            is_running: bound.parts.is_running,
            pad_id: bound.pad_id,
            used: 0,
            pieces: 0,
        })
    }

    /// Adds a piece of a document.
    #[inline]
    pub fn push(&mut self, tokens: impl ExactSizeIterator<Item = u32>) {
        let place = self.used..self.used + tokens.len();
        self.used = place.end;
        let (ids, labels) = (&mut self.ids[place.clone()], &mut self.labels[place.clone()]);
        let both = ids.iter_mut().zip(labels.iter_mut()).zip(tokens);
        match self.marks_learnt {
            true => both
                .for_each(|((id, label), token)| (*id, *label) = (id_of(token), label_of(token))),
            false => {
                both.for_each(|((id, label), token)| (*id, *label) = (token.into(), token.into()))
            }
        }
        let Some((id, label)) = ids.first_mut().zip(labels.first_mut()) else { return };
        let goes_on = self.is_running && *id as u32 & GOES_ON != 0;
        if goes_on {
            *id = id_of(*id as u32);
            *label = *id;
        }
        let first_position = if goes_on && place.start > 0 {
            self.positions[place.start - 1] + 1
        } else {
            // Nothing of its own document comes before it.
            *label = IGNORED;
            self.pieces += 1;
            0
        };
        self.positions[place.clone()]
            .iter_mut()
            .zip(first_position..)
            .for_each(|(out, position)| *out = position);
        self.segments[place].fill(self.pieces);
    }

    /// Pads the rest.
    pub fn finish(self) {
        let used = self.used;
        self.mask[..used].fill(1);
        self.ids[used..].fill(self.pad_id.into());
        [self.mask, self.positions, self.segments]
            .into_iter()
            .for_each(|field| field[used..].fill(0));
        self.labels[used..].fill(IGNORED);
    }
}
