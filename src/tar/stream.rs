//! Shards as a stream, with one partition for each.

use std::collections::HashSet;
use std::path::Path;

use super::members::Members;
use super::samples::{Sample, SampleReader, Samples};
use crate::source::Opaque;
use crate::storage::{Files, Reader, Sequential};
use crate::{BoxError, Context, Error, Layout, Open, ReadContext, Result, Row, Stream, StreamInfo};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
const WINDOW_BYTES: u64 = 128 << 20;

type Fill<L> =
    dyn Fn(Sample<'_>, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;

/// A list of tar shards, plain or compressed with gzip or zstd.
#[derive(Clone, Debug)]
pub struct Shards {
    files: Files,
    max_member_bytes: u64,
    extensions: Vec<String>,
    info: StreamInfo,
}

impl Shards {
    /// Lists a file, folder, glob, brace pattern or URL, and reads the first few samples. A member
    /// may have up to 1 GiB.
    ///
    /// # Errors
    /// If there are no shards, or the first is bad.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_limit(source, 1 << 30)
    }

    /// Like [`open`](Self::open), with another limit on the bytes of a member.
    ///
    /// # Errors
    /// As for `open`.
    pub fn open_with_limit(source: impl AsRef<Path>, max_member_bytes: u64) -> Result<Self> {
        let is_shard = |name: &str| {
            [".tar", ".tar.gz", ".tgz", ".tar.zst"]
                .iter()
                .any(|end| name.to_lowercase().ends_with(end))
        };
        let files = Files::find(&source, is_shard)?.require_some(source.as_ref(), "tar shards")?;
        let mut shards =
            Self { files, max_member_bytes, extensions: Vec::new(), info: StreamInfo::default() };
        // An empty shard says nothing about the samples.
        for shard in 0..shards.files.len() {
            shards.probe(shard).map_err(|cause| Error::at(shards.files.describe(shard), cause))?;
            if !shards.extensions.is_empty() {
                break;
            }
        }
        shards.info.source.fingerprint ^= shards.files.fingerprint_with_lengths()?;
        Ok(shards)
    }

    fn probe(&mut self, shard: usize) -> Result<(), BoxError> {
        let mut block = Samples::default();
        let rows = self.reader(shard, None)?.read(&mut block)?;
        self.info.source.fingerprint = xxhash_rust::xxh3::xxh3_64(&block.bytes);
        self.info.source.held_bytes = self.files.held_bytes();
        self.info.reader_bytes = Reader::bytes_for(&self.files.open(shard)?) + (256 << 10);
        if rows > 0 {
            let mut seen = HashSet::new();
            let all = (0..rows).flat_map(|row| block.get(row).members().map(|member| member.0));
            self.extensions =
                all.filter(|&extension| seen.insert(extension)).map(Into::into).collect();
            (self.info.block_rows, self.info.block_bytes) = (rows, block.held_bytes());
            self.info.shuffle_window =
                (WINDOW_BYTES * rows as u64 / self.info.block_bytes).clamp(64, 65_536) as usize;
        }
        Ok(())
    }

    fn reader(&self, shard: usize, offset: Option<u64>) -> Result<SampleReader, BoxError> {
        let input = Sequential::open(&self.files.open(shard)?, offset)?;
        Ok(SampleReader::new(Members::new(input, self.max_member_bytes)))
    }

    /// The extensions that occur among the members of the first few samples.
    pub fn extensions(&self) -> &[String] {
        &self.extensions
    }

    /// The stream in which `fill` writes each sample's row.
    pub fn map<L, F>(self, layout: L, fill: F) -> ShardStream<L>
    where
        L: Layout,
        F: Fn(Sample<'_>, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError>
            + Send
            + Sync
            + 'static,
    {
        ShardStream { info: self.info.clone(), shards: self, layout, fill: Box::new(fill) }
    }
}

/// The stream that [`Shards::map`] makes. Resume seeks in plain shards and replays compressed ones.
pub struct ShardStream<L: Layout> {
    shards: Shards,
    layout: L,
    fill: Box<Fill<L>>,
    pub(crate) info: StreamInfo,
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
        _: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        reader.0.as_mut().map_or(Ok(0), |reader| reader.read(block))
    }

    fn position(&self, reader: &Self::Reader) -> Option<u64> {
        reader.0.as_ref().map_or(Some(u64::MAX), SampleReader::offset)
    }

    fn block_bytes(&self, block: &Samples) -> Option<u64> {
        Some(block.held_bytes())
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
        (self.fill)(sample, out, cx)
            .map_err(|cause| Error::at(format_args!("key {:?}", sample.key()), cause).into())
    }

    fn describe(&self, partition: usize) -> Option<String> {
        Some(self.shards.files.describe(partition))
    }

    fn info(&self) -> StreamInfo {
        self.info.clone()
    }
}

debug_by_name!(ShardStream<L>, L: Layout);
