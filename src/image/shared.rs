//! Several fields that are made of one picture, which is decoded once.

use super::decode::Opened;
use super::reader::PictureReader;
use crate::context::Length;
use crate::record::{CacheRoom, Keeps, Named, Output, Record, Records};
use crate::{Ahead, BoxError, Context, FieldSpec, FieldsMut, Result, SourceInfo};

/// An output of pictures, of any element type.
pub(crate) trait PictureOutput: Output {
    fn reader(&self) -> &PictureReader;

    /// As [`Output::write`], for the record's picture as the reader has opened it.
    fn write_opened(
        &self,
        opened: Opened<'_>,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError>;
}

/// The first one's reader serves all.
pub(crate) struct SharedPicture(pub Vec<Named<dyn PictureOutput>>);

impl Output for SharedPicture {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        Ok(self.0.iter().map(Output::fields).collect::<Result<Vec<_>>>()?.concat())
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        if self.0.len() == 1 || cx.length != Length::NotAskedFor {
            return self.0.iter().try_for_each(|own| own.write(record, row, cx));
        }
        let (first, mut open_entry) = (&self.0[0], None);
        let opened = first
            .inner
            .reader()
            .open(record, &mut open_entry, cx)
            .and_then(|opened| opened.decoded(cx.arena));
        let opened = opened.map_err(|cause| first.in_field(cause))?;
        self.0.iter().try_for_each(|own| {
            own.drawing(cx, |own, cx| own.write_opened(opened, record, row, cx))
        })
    }

    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        self.0.iter().for_each(|own| own.describe(records, info));
    }

    fn keeps(&self) -> Keeps {
        Keeps::DecodedFiles
    }

    fn attach(&mut self, records: &dyn Records, cache: Option<&CacheRoom>) -> Result<()> {
        self.0[0].attach(records, cache)
    }

    fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        self.0.iter().map(|own| own.fetch_ahead(record)).collect()
    }
}
