//! The memory that one pass over a stream takes, and how far its readers run ahead.
//!
//! Sizes are in bytes. They are floats, since a stream may state any number and these are estimates.

use super::StreamLayout;
use super::layout::Segment;
use super::read_queue::Reach;
use super::window::INDEX_BYTES;
use crate::Uneven;
use crate::engine::Dealing;
use crate::source::{Block, RowSizes};

const MB: f64 = (1 << 20) as f64;
/// What the readers beyond those that the order needs may hold together.
const EXTRA_READER_BYTES: f64 = 96.0 * MB;
/// A second thread can help with compressed partitions in order only by reading the next partition,
/// and what it reads must wait. This much may.
const COMPRESSED_QUEUE_BYTES: f64 = 128.0 * MB;
/// Our own buffers come in sizes an eighth apart, so they are this much larger on average.
const ROUNDING: f64 = 1.05;
/// Batches in flight may always hold on to this much of their blocks.
const IN_FLIGHT_BYTES: f64 = 32.0 * MB;

#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub(super) reach: Reach,
    /// What is held for each row that this rank keeps.
    rows: RowSizes,
    /// The largest block, or else a typical one.
    block: f64,
    /// The rows of a shuffle window, or 0, and the size at which it ends early.
    window_rows: f64,
    window_cap: f64,
    /// Whether it is that size that ends a window, and not its rows.
    is_filled_to_cap: bool,
    /// All the blocks of an epoch.
    epoch: f64,
    open_partition: f64,
    running_read: f64,
    segment_list: f64,
    batch_rows: f64,
    threads: f64,
    /// If the stream judged its sizes by its first rows, what it needs whatever the others are.
    certain: Option<Certain>,
}

/// A guess is no reason to refuse a job, so only this counts when a loader is built.
#[derive(Clone, Copy)]
struct Certain {
    /// The blocks of an epoch, or 0 if it is not known when they fill a window.
    epoch: f64,
    read: f64,
}

impl Footprint {
    pub fn new(layout: &StreamLayout, dealing: &Dealing, threads: usize) -> Self {
        let (info, hints) = (&layout.info, &layout.info.hints);
        let (stride, index) = (layout.stride(dealing) as f64, INDEX_BYTES as f64);
        let epoch_rows =
            layout.len().map_or(u64::MAX, |len| dealing.shard.share(len, Uneven::Pad)) as f64;
        let mean_partition =
            layout.len().map_or(u64::MAX, |len| len.div_ceil(layout.partitions as u64));
        let block_rows = (info.block_rows as u64).min(mean_partition).max(1) as f64;

        let typical = info.typical_row_bytes() as f64;
        let data =
            hints.rows.unwrap_or(RowSizes { mean: typical, variance: 0.0, heaviest: typical });
        let rounding = if hints.charges_itself { ROUNDING } else { 1.0 };
        let held = |bytes: f64| {
            (bytes * rounding + Block::OVERHEAD_BYTES as f64 / block_rows) * stride + index
        };
        let rows = RowSizes {
            mean: held(data.mean),
            variance: data.variance,
            heaviest: held(data.heaviest),
        };
        let block = hints.largest_block_bytes.unwrap_or(info.block_bytes) as f64;
        let block = block + Block::OVERHEAD_BYTES as f64 + index * block_rows;
        let window_rows = (layout.window.unwrap_or(0) as f64).min(epoch_rows);
        let whole_stream = layout.len().map_or(f64::INFINITY, |len| len as f64 * rows.mean);
        let by_files =
            hints.total_bytes.map(|total| total as f64 * rows.mean / (data.mean * stride).max(1.0));
        let whole_stream = by_files.filter(|_| layout.len().is_none()).unwrap_or(whole_stream);
        let is_guess = hints.charges_itself && !hints.sizes_are_known;
        // Rows from the end of a tiny file say nothing of those that will fill the windows.
        let is_from_tiny_file =
            is_guess && !hints.rows_are_alike && 4.0 * (info.block_bytes as f64) < block;
        let knows_windows = layout.is_sized_in_bytes || hints.rows_are_alike;
        let own_share = stride / dealing.shard.world_size() as f64;
        let certain = Certain {
            epoch: if knows_windows { hints.least_total_bytes as f64 * own_share } else { 0.0 },
            read: hints.least_for_a_read as f64,
        };
        let mut footprint = Self {
            reach: Reach { lanes: info.open_partitions, ..Reach::default() },
            rows,
            block,
            window_rows,
            window_cap: layout
                .most_window_bytes
                .map_or(f64::INFINITY, |most| most as f64 + index * window_rows),
            epoch: whole_stream,
            open_partition: info.reader_bytes as f64,
            running_read: hints.bytes_for_each_read as f64,
            segment_list: (size_of::<Segment>() * layout.partitions) as f64,
            batch_rows: dealing.batch_size as f64,
            threads: threads as f64,
            is_filled_to_cap: layout.most_window_bytes.is_some()
                && (layout.is_sized_in_bytes || is_from_tiny_file),
            certain: is_guess.then_some(certain),
        };
        footprint.epoch = whole_stream.min(footprint.at_most(epoch_rows) + block);
        if info.reproducible && layout.stream.reads_in_parallel() {
            footprint.reach = footprint.reach_in_parallel(layout, threads);
        }
        footprint
    }

    fn reach_in_parallel(&self, layout: &StreamLayout, threads: usize) -> Reach {
        let (hints, lanes) = (&layout.info.hints, self.reach.lanes);
        let most = threads.min(crate::system::cpus());
        if most < 2 {
            return self.reach;
        }
        let affordable = |each: f64| (EXTRA_READER_BYTES / each) as usize;
        let at_once = most.min(affordable(self.running_read + self.block).saturating_add(1));
        let far = at_once.saturating_sub(lanes).min(affordable(self.open_partition));
        let open = (lanes + far).min(layout.partitions);
        let at_once = at_once.min(open);
        let near_items = (2 * at_once).div_ceil(lanes);
        let far_items = match open - lanes {
            0 => 0,
            _ if hints.is_compressed => {
                ((COMPRESSED_QUEUE_BYTES / self.block) as usize).clamp(2, 4096)
            }
            far => 2 * far,
        };
        let near_items = near_items.min(4).min(affordable(self.block * lanes as f64)).max(1);
        Reach { lanes, open, at_once, near_items, all_items: lanes * near_items + far_items }
    }

    /// What `rows` rows take, unless they are three standard deviations heavier than usual.
    fn at_most(&self, rows: f64) -> f64 {
        let RowSizes { mean, variance, heaviest } = self.rows;
        (rows * mean + 3.0 * (rows * variance).sqrt()).min(rows * heaviest)
    }

    /// A window of rows that take `bytes`, and the block that completes it.
    fn window_of(&self, bytes: f64) -> f64 {
        self.block
            + if self.is_filled_to_cap { self.window_cap } else { bytes.min(self.window_cap) }
    }

    pub(super) fn block_bytes(&self) -> u64 {
        self.block as u64
    }

    /// About what must still be read to deal `rows` rows, if the next window has `formed` already.
    pub(super) fn bytes_to_read(&self, rows: u64, formed: u64) -> u64 {
        let window = self.window_of(self.window_rows * self.rows.mean);
        (window.max(rows as f64 * self.rows.mean).min(self.epoch) - formed as f64 * self.rows.mean)
            as u64
    }

    /// How many segments are known to the readers before a lane has them.
    pub(super) fn upcoming_segments(&self) -> usize {
        self.reach.all_items.min(64)
    }

    /// What a pass over some streams needs with one batch at a time and no reading ahead. A batch
    /// that spans two windows holds on to a block of the first for each of its rows there.
    pub fn least_bytes(streams: &[Self]) -> u64 {
        let (mut own, mut behind, mut most_behind, mut read) = (0.0, 0.0, 0.0f64, 0.0f64);
        for stream in streams {
            let Self { batch_rows, block, rows, certain, .. } = *stream;
            let epoch = certain.map_or(stream.epoch, |certain| certain.epoch.min(stream.epoch));
            let window = stream.window_of(stream.window_rows * rows.mean);
            let earlier = window.min((batch_rows - 1.0) * block).max(batch_rows * rows.mean);
            let lanes = if epoch > 0.0 { stream.reach.lanes as f64 } else { 0.0 };
            own += window.min(epoch) + stream.open_partition * lanes + stream.segment_list;
            behind += earlier.min(epoch - window.min(epoch));
            // The streams of a mix share the rows of a batch, and are read one at a time.
            most_behind = most_behind.max(((batch_rows - 1.0) * block).max(batch_rows * rows.mean));
            read = read.max(certain.map_or(stream.running_read, |certain| certain.read));
        }
        (own + most_behind.min(behind) + read) as u64
    }

    /// What a pass takes at full speed: this window and the next, the blocks that batches in flight
    /// still use, and what has been read ahead.
    pub fn wanted_bytes(&self, prefetch: usize) -> u64 {
        let window = self.window_of(self.at_most(self.window_rows));
        let keeps_all_busy =
            self.at_most(2.0 * self.batch_rows.max(self.threads)).max(IN_FLIGHT_BYTES);
        let in_flight = self.at_most(self.batch_rows * (prefetch as f64 + 1.0)).min(keeps_all_busy);
        let Reach { lanes, open, at_once, all_items, .. } = self.reach;
        let blocks = 2.0 * window + in_flight + self.block * all_items as f64;
        // The next epoch starts while the last batches of this one are being filled.
        let most = self.epoch + self.epoch.min(window);
        self.with_readers(blocks.min(most), open.max(lanes), at_once.max(1))
            .max(Self::least_bytes(&[*self]))
    }

    fn with_readers(&self, blocks: f64, open: usize, running: usize) -> u64 {
        (blocks
            + self.open_partition * open as f64
            + self.running_read * running as f64
            + self.segment_list) as u64
    }
}
