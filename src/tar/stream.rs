//! Shards as a stream, with one partition for each.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::filtering::{has_value, passes};
use super::members::Members;
use super::samples::{BLOCK_BYTES, Sample, SampleReader, Samples};
use crate::error::require;
use crate::message::listing;
use crate::source::{Hints, Opaque};
use crate::storage::{Files, Kind, Lengths, Listing, Sequential};
use crate::{
    Ahead, BoxError, Context, Error, Filter, Layout, Open, ReadContext, Result, Row, SourceInfo,
    Stream, StreamInfo,
};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
const WINDOW_BYTES: u64 = 128 << 20;

type Fill<L> =
    dyn Fn(Sample<'_>, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;
type SampleName = dyn Fn(Sample<'_>) -> String + Send + Sync;

/// A list of tar shards, plain or compressed with gzip, zstd, xz or bzip2.
#[derive(Clone)]
pub struct Shards {
    pub(super) files: Files,
    /// The names of the numbers in `.cls` members, as `pack` leaves them beside the shards.
    pub(crate) class_names: Vec<String>,
    max_member_bytes: u64,
    extensions: Vec<String>,
    first_block: Arc<Samples>,
    pub(super) filter: Option<Filter>,
    info: StreamInfo,
}

impl Shards {
    pub(crate) const MAX_MEMBER_BYTES: u64 = 1 << 30;

    /// Lists a file, folder, glob, brace pattern or URL, and reads the first few samples. A member
    /// may have up to 1 GiB.
    ///
    /// # Errors
    /// If there are no shards, or the first is bad.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_limit(source, Self::MAX_MEMBER_BYTES)
    }

    /// Like [`open`](Self::open), with another limit on the bytes of a member.
    ///
    /// # Errors
    /// As for `open`.
    pub fn open_with_limit(source: impl AsRef<Path>, max_member_bytes: u64) -> Result<Self> {
        let chosen = Listing::of(source.as_ref())?.choose_kinds(&[Kind::Shard])?;
        Self::of_files(chosen.logged(), max_member_bytes)
    }

    pub(crate) fn of_files(files: Files, max_member_bytes: u64) -> Result<Self> {
        let mut shards = Self {
            files,
            max_member_bytes,
            class_names: Vec::new(),
            extensions: Vec::new(),
            first_block: Arc::default(),
            filter: None,
            info: StreamInfo::default(),
        };
        // An empty shard says nothing about the samples.
        for shard in 0..shards.files.len() {
            shards.probe(shard).map_err(|cause| Error::at(shards.files.describe(shard), cause))?;
            if !shards.extensions.is_empty() {
                break;
            }
        }
        shards.info.source.fingerprint ^= shards.files.fingerprint_with_lengths()?;
        shards.info.source.digest = shards.files.digest()?;
        shards.info.hints.window_bytes = Some(WINDOW_BYTES);
        let block_bytes = shards.info.block_bytes.max(BLOCK_BYTES as u64);
        shards.info.hints.bound_by(Lengths::of(&shards.files), 1.0, block_bytes);
        // Each member has a header and padding, which a block does not keep.
        let row_bytes = shards.info.typical_row_bytes() as f64;
        let kept_share = row_bytes / (row_bytes + 1024.0 * shards.extensions.len() as f64).max(1.0);
        shards.info.hints.least_total_bytes =
            (shards.files.typical_total_bytes()? as f64 * kept_share) as u64;
        Ok(shards)
    }

    fn probe(&mut self, shard: usize) -> Result<(), BoxError> {
        let mut block = Samples::default();
        let file = self.files.open(shard)?;
        let input = Sequential::open(&file, None)?;
        self.info.hints = Hints::of_files(input.offset().is_none());
        self.info.reader_bytes = input.held_bytes();
        let rows =
            SampleReader::new(Members::new(input, self.max_member_bytes), 0).read(&mut block)?;
        self.info.source.fingerprint = twox_hash::XxHash3_64::oneshot(&block.bytes);
        self.info.source.held_bytes = self.files.held_bytes();
        self.info.source.fetch_bytes = self.files.fetch_bytes();
        if rows > 0 {
            let mut seen = HashSet::new();
            let all = (0..rows).flat_map(|row| block.get(row).members().map(|member| member.0));
            self.extensions =
                all.filter(|&extension| seen.insert(extension)).map(Into::into).collect();
            self.info.block_rows = rows;
            self.info.block_bytes = block.held_bytes();
            self.info.shuffle_window =
                (WINDOW_BYTES * rows as u64 / self.info.block_bytes).clamp(64, 65_536) as usize;
        }
        self.first_block = Arc::new(block);
        Ok(())
    }

    pub(super) fn first_samples(&self) -> impl Iterator<Item = Sample<'_>> {
        (0..self.first_block.len()).map(|row| self.first_block.get(row))
    }

    /// Shows `visit` each sample, in order and on this thread, until it breaks.
    pub(super) fn for_each_sample(
        &self,
        mut visit: impl FnMut(&str, Sample<'_>) -> crate::record::Flow,
    ) -> Result<()> {
        let mut progress = crate::prepare::Progress::new("reading shards", self.files.len());
        for (shard, _fetching) in self.files.fetching_in_turn(0..self.files.len()) {
            let file = self.files.describe(shard);
            let mut read = || {
                let (mut reader, mut block) = (self.reader(shard, None)?, Samples::default());
                while let rows @ 1.. = reader.read(&mut block)? {
                    for row in 0..rows {
                        progress.step(shard)?;
                        if visit(&file, block.get(row))?.is_break() {
                            return Ok(true);
                        }
                    }
                }
                Ok(false)
            };
            if read().map_err(|cause: BoxError| Error::at(&file, cause))? {
                break;
            }
        }
        Ok(())
    }

    fn reader(&self, shard: usize, offset: Option<u64>) -> Result<SampleReader, BoxError> {
        let input = Sequential::open(&self.files.open(shard)?, offset)?;
        Ok(SampleReader::new(
            Members::new(input, self.max_member_bytes),
            self.info.block_bytes as usize,
        ))
    }

    /// The extensions that occur among the members of the first few samples.
    pub fn extensions(&self) -> &[String] {
        &self.extensions
    }

    /// The samples that pass.
    ///
    /// # Errors
    /// If none of the first few samples has a value that the filter names.
    pub fn filter(mut self, filter: Filter) -> Result<Self> {
        for clause in filter.clauses.iter().filter(|clause| !clause.is_about_nulls()) {
            require!(
                self.first_samples().any(|sample| has_value(&sample, clause)),
                "{}: the first samples have no {:?} to filter by; say json.KEY, __key__, or one of the members {}",
                self.files.describe(0),
                clause.name,
                listing(&self.extensions)
            );
        }
        self.filter = Some(filter.after(self.filter));
        self.info.hints.least_total_bytes = 0;
        Ok(self)
    }

    /// The stream in which `fill` writes each sample's row.
    pub fn map<L, F>(mut self, layout: L, fill: F) -> ShardStream<L>
    where
        L: Layout,
        F: Fn(Sample<'_>, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError>
            + Send
            + Sync
            + 'static,
    {
        self.first_block = Arc::default();
        self.info.source.fingerprint ^= self.filter.as_ref().map_or(0, Filter::fingerprint);
        ShardStream { shards: self, layout, fill: Box::new(fill), sample_name: None }
    }
}

/// The stream that [`Shards::map`] makes. Resume seeks in plain shards and replays compressed ones.
pub struct ShardStream<L: Layout> {
    shards: Shards,
    layout: L,
    fill: Box<Fill<L>>,
    sample_name: Option<Box<SampleName>>,
}

impl<L: Layout> ShardStream<L> {
    /// States what the loader cannot know about `fill`, as [`FromFn::with_info`](crate::FromFn::with_info)
    /// does. The fingerprint already covers the shards, so mix yours into it.
    pub fn with_info(mut self, change: impl FnOnce(&mut SourceInfo)) -> Self {
        change(&mut self.shards.info.source);
        self
    }

    /// Names a sample in error messages, besides its shard and key.
    pub fn sample_names(
        mut self,
        name: impl Fn(Sample<'_>) -> String + Send + Sync + 'static,
    ) -> Self {
        self.sample_name = Some(Box::new(name));
        self
    }
}

impl<L: Layout> Stream for ShardStream<L> {
    type Layout = L;
    /// None for a shard that was opened at its end.
    type Reader = Opaque<Option<SampleReader>>;
    type Block = Samples;
    type State = Opaque;

    fn layout(&self) -> L {
        self.layout.clone()
    }

    fn partitions(&self) -> usize {
        self.shards.files.len()
    }

    fn open(&self, request: Open<Self::Reader>) -> Result<Self::Reader, BoxError> {
        drop(request.spare);
        (request.position != Some(u64::MAX))
            .then(|| self.shards.reader(request.partition, request.position))
            .transpose()
            .map(Opaque)
    }

    fn read(
        &self,
        reader: &mut Self::Reader,
        block: &mut Samples,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        loop {
            let rows = reader.0.as_mut().map_or(Ok(0), |reader| reader.read(block))?;
            let Some(filter) = self.shards.filter.as_ref().filter(|_| rows > 0) else {
                return Ok(rows);
            };
            // One that cannot be judged fails when it is filled, where the error policy applies.
            block.retain(|sample| passes(filter, &sample) != Ok(false))?;
            if block.len() > 0 {
                return Ok(block.len());
            }
            cx.interrupt.check()?;
        }
    }

    fn position(&self, reader: &Self::Reader) -> Option<u64> {
        reader.0.as_ref().map_or(Some(u64::MAX), SampleReader::offset)
    }

    fn block_bytes(&self, block: &Samples) -> Option<u64> {
        Some(block.held_bytes())
    }

    fn reads_in_parallel(&self) -> bool {
        true
    }

    fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead {
        partitions.map(|shard| self.shards.files.fetch_ahead(shard)).collect()
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        block: &Samples,
        row: usize,
        out: Row<'_, L>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let sample = block.get(row);
        let judged = self.shards.filter.as_ref().map_or(Ok(true), |filter| passes(filter, &sample));
        judged
            .map_err(BoxError::from)
            .and_then(|_| (self.fill)(sample, out, cx))
            .map_err(|cause| Error::at(format_args!("key {:?}", sample.key()), cause).into())
    }

    fn describe(&self, partition: usize) -> Option<String> {
        Some(self.shards.files.describe(partition))
    }

    fn describe_sample(&self, block: &Samples, row: usize) -> Option<String> {
        self.sample_name.as_ref().map(|name| name(block.get(row)))
    }

    fn info(&self) -> StreamInfo {
        self.shards.info.clone()
    }
}

impl std::fmt::Debug for Shards {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { files, extensions, .. } = self;
        f.debug_struct("Shards")
            .field("files", files)
            .field("extensions", extensions)
            .finish_non_exhaustive()
    }
}

debug_by_name!(ShardStream<L>, L: Layout);
