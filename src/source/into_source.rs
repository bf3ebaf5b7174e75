//! What a loader is built from.

use std::marker::PhantomData;
use std::sync::Arc;

use super::erased::{OfDataset, OfStream};
use super::{Dataset, ErasedDataset, ErasedStream, Meaning, Stream};
use crate::batch::{same_fields, specs_of};
use crate::error::require;
use crate::order::Weights;
use crate::{DynLayout, Error, FieldSpec, Layout, Order, Result};

/// A dataset, a stream or a mix, typed by its layout alone. Clones share it.
#[derive(Clone)]
pub struct Source<L> {
    pub(crate) kind: SourceKind,
    pub(crate) fields: Vec<FieldSpec>,
    layout: PhantomData<fn() -> L>,
}

#[derive(Clone)]
pub(crate) enum SourceKind {
    /// A mix of datasets brings its own order.
    Dataset(Arc<dyn ErasedDataset>, Option<Order>),
    /// There are weights if the streams are mixed.
    Streams(Vec<Arc<dyn ErasedStream>>, Option<Weights>),
}

impl SourceKind {
    pub fn info(&self) -> crate::SourceInfo {
        match self {
            Self::Dataset(dataset, _) => dataset.info(),
            Self::Streams(streams, _) => {
                crate::SourceInfo::combine(streams.iter().map(|s| s.info().source))
            }
        }
    }
}

impl<L: Layout> Source<L> {
    pub(super) fn new(kind: SourceKind, fields: Vec<FieldSpec>) -> Self {
        Self { kind, fields, layout: PhantomData }
    }

    /// Forgets the layout's type, for code that handles sources of any layout.
    pub fn into_dyn(self) -> Source<DynLayout> {
        Source::new(self.kind, self.fields)
    }

    /// The fields of a sample.
    pub fn fields(&self) -> &[FieldSpec] {
        &self.fields
    }

    /// The number of samples. It is unknown for a mix, and for a stream that does not tell it.
    pub fn samples(&self) -> Option<u64> {
        match &self.kind {
            SourceKind::Dataset(dataset, None) => Some(dataset.len() as u64),
            SourceKind::Streams(streams, None) => {
                (0..streams[0].partitions()).map(|number| streams[0].partition_len(number)).sum()
            }
            _ => None,
        }
    }

    /// Whether it is read from front to back, and not by index.
    pub fn is_stream(&self) -> bool {
        matches!(self.kind, SourceKind::Streams(..))
    }
}

pub trait Sealed<Marker> {}

/// A [`Dataset`], a [`Stream`] or a [`Source`]. The compiler infers the marker, which only keeps
/// the three apart.
#[diagnostic::on_unimplemented(
    message = "a loader cannot be built from `{Self}`",
    note = "it takes a `Dataset`, a `Stream` or a `Source`; if this is a `Result`, add `?`"
)]
pub trait IntoSource<Marker>: Sealed<Marker> {
    /// The fields of a sample.
    type Layout: Layout;

    /// Hides everything but the layout.
    fn into_source(self) -> Source<Self::Layout>;
}

pub enum IsDataset {}
pub enum IsStream {}
pub enum IsSource {}

impl<D: Dataset> Sealed<IsDataset> for D {}
impl<D: Dataset> IntoSource<IsDataset> for D {
    type Layout = D::Layout;
    fn into_source(self) -> Source<D::Layout> {
        let fields = specs_of(&self.layout());
        Source::new(SourceKind::Dataset(Arc::new(OfDataset(self)), None), fields)
    }
}

impl<S: Stream> Sealed<IsStream> for S {}
impl<S: Stream> IntoSource<IsStream> for S {
    type Layout = S::Layout;
    fn into_source(self) -> Source<S::Layout> {
        let fields = specs_of(&self.layout());
        Source::new(SourceKind::Streams(vec![Arc::new(OfStream(self))], None), fields)
    }
}

impl<L: Layout> Sealed<IsSource> for Source<L> {}
impl<L: Layout> IntoSource<IsSource> for Source<L> {
    type Layout = L;
    fn into_source(self) -> Self {
        self
    }
}

/// Mixes streams row by row: each row comes from one of them, drawn by weight.
///
/// A stream that runs out begins again, so the mix keeps to its weights. An epoch ends when each stream
/// has been through once, or after [`batches_per_epoch`](crate::LoaderBuilder::batches_per_epoch). A live
/// feed cannot begin again, so a mix with one ends when any stream does, as does one with `elastic(false)`.
/// [`IntoSource::into_source`] unites the types of different streams.
///
/// # Errors
/// As for [`concat`](crate::concat()), and if a part is not a single stream, a weight is negative or not
/// finite, or all are zero.
pub fn mix_streams<M, S: IntoSource<M>>(
    parts: impl IntoIterator<Item = (S, f64)>,
) -> Result<Source<S::Layout>> {
    let (sources, weights): (Vec<_>, Vec<f64>) =
        parts.into_iter().map(|(part, weight)| (part.into_source(), weight)).unzip();
    let fields = same_fields(sources.iter().map(|source| source.fields.clone()))?;
    Meaning::require_same(sources.iter().map(|source| source.kind.info().meaning))?;
    let mut streams = Vec::new();
    for (number, source) in sources.into_iter().enumerate() {
        let SourceKind::Streams(inner, weights) = source.kind else {
            return Err(Error::config(format_args!(
                "part {number} is a dataset; `mix` takes those"
            )));
        };
        require!(weights.is_none(), "part {number} is a mix itself; list its streams here instead");
        streams.extend(inner);
    }
    Ok(Source::new(SourceKind::Streams(streams, Some(Weights::new(&weights)?)), fields))
}

debug_by_name!(Source<L>, L);
