//! Writes one packed row, from a dataset or from a stream.

use super::encoder::Bound;
use super::tokens::{IGNORED, id_of, label_of};
use crate::{BoxError, DynLayout, Error, Field, FieldsMut};

const FIELDS: [&str; 5] = ["input_ids", "attention_mask", "position_ids", "segment_ids", "labels"];

pub(super) fn layout(bound: &Bound, width: usize) -> DynLayout {
    let names = &FIELDS[..4 + usize::from(bound.has_chats())];
    DynLayout::new(names.iter().map(|&name| Field::<i64, _>::new(name, [width]).into()))
}

pub(super) struct PackedRow<'a> {
    ids: &'a mut [i64],
    mask: &'a mut [i64],
    positions: &'a mut [i64],
    segments: &'a mut [i64],
    /// For chats.
    labels: Option<&'a mut [i64]>,
    pad_id: u32,
    used: usize,
    pieces: i64,
}

impl<'a> PackedRow<'a> {
    pub fn new(mut out: FieldsMut<'a>, bound: &Bound) -> Result<Self, BoxError> {
        let mut next = || {
            out.next()
                .ok_or_else(|| Error::config("the row lacks a field of the packed layout"))?
                .into_slice::<i64>()
        };
        let (ids, mask, positions, segments) = (next()?, next()?, next()?, next()?);
        let labels = bound.has_chats().then(next).transpose()?;
        Ok(Self {
            ids,
            mask,
            positions,
            segments,
            labels,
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
        self.pieces += 1;
        let ids = self.ids[place.clone()].iter_mut().zip(tokens);
        match &mut self.labels {
            None => ids.for_each(|(id, token)| *id = token.into()),
            Some(labels) => {
                for ((id, token), label) in ids.zip(&mut labels[place.clone()]) {
                    (*id, *label) = (id_of(token), label_of(token));
                }
            }
        }
        self.positions[place.clone()]
            .iter_mut()
            .zip(0..)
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
        self.labels.into_iter().for_each(|labels| labels[used..].fill(IGNORED));
    }
}
