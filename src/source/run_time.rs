//! Lets a source that was chosen at run time compose as a typed one does.

use std::sync::Arc;

use super::erased::{OfDataset, OfStream};
use super::{BoxedDataset, Dataset, ErasedStream, Rewrapped, Source, SourceKind, Stream};
use crate::batch::no_field;
use crate::{BoxError, Context, DynLayout, Error, FieldsMut, IntoSource, Result};

impl Source<DynLayout> {
    /// The source as a dataset, which [`split`](crate::split), [`subset`](crate::subset),
    /// [`concat`](crate::concat()), [`zip`](crate::zip()) and [`mix`](crate::mix) take. A stream is
    /// read into memory, as by [`Stream::load`]; [`mix_streams`](crate::mix_streams) takes one as it is.
    ///
    /// ```
    /// use batchwell::{Dataset, IntoSource, from_array, ndarray::Array1, split};
    /// let source = from_array("x", Array1::<f32>::zeros(100)).into_source().into_dyn();
    /// let (train, valid) = split(source.into_dataset()?, 0.2, 7)?;
    /// assert_eq!((train.len(), valid.len()), (80, 20));
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it is a mix, or a stream that cannot be read or does not fit the memory.
    pub fn into_dataset(self) -> Result<BoxedDataset<DynLayout>> {
        let layout = DynLayout::new(self.fields);
        match self.kind {
            SourceKind::Dataset(erased, None) => Ok(BoxedDataset::of_erased(erased, layout)),
            SourceKind::Streams(mut streams, None) => {
                Ok(Rewrapped { erased: streams.remove(0), layout }.load()?.boxed())
            }
            _ => Err(Error::config("a mix has an order of its own, so it cannot become a dataset")),
        }
    }

    /// Runs `edit` on each sample after it is filled, as [`Dataset::edit`] and [`Stream::edit`] do.
    #[must_use]
    pub fn edit<F>(self, edit: F) -> Self
    where
        F: Fn(FieldsMut<'_>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    {
        let (edit, layout) = (Arc::new(edit), DynLayout::new(self.fields.clone()));
        let kind = match self.kind {
            SourceKind::Dataset(erased, order) => {
                let dataset = BoxedDataset::of_erased(erased, layout);
                let edited = dataset.edit(move |row, cx| edit(row, cx));
                SourceKind::Dataset(Arc::new(OfDataset(edited)), order)
            }
            SourceKind::Streams(streams, weights) => {
                let edited = streams.into_iter().map(|erased| -> Arc<dyn ErasedStream> {
                    let (stream, edit) =
                        (Rewrapped { erased, layout: layout.clone() }, Arc::clone(&edit));
                    Arc::new(OfStream(stream.edit(move |row, cx| edit(row, cx))))
                });
                SourceKind::Streams(edited.collect(), weights)
            }
        };
        Self::new(kind, self.fields)
    }

    /// Gives a field another name, so that two sources with the same fields can be zipped. A `fill`
    /// or an edit that asks for fields by name must use the new one.
    ///
    /// # Errors
    /// If there is no such field.
    pub fn rename_field(mut self, name: &str, new_name: &str) -> Result<Self> {
        let Some(field) = self.fields.iter_mut().find(|field| field.name() == name) else {
            return Err(no_field(name, self.fields.iter()));
        };
        field.rename(new_name);
        Ok(self)
    }

    /// Counts a stream of unknown length, as [`Stream::counted`] does. A dataset or a mix stays as it is.
    ///
    /// # Errors
    /// If a partition cannot be read.
    pub fn counted(self) -> Result<Self> {
        match &self.kind {
            SourceKind::Streams(streams, None) if self.samples().is_none() => {
                Ok(Rewrapped::new(&streams[0], &self.fields).counted()?.into_source())
            }
            _ => Ok(self),
        }
    }
}
