//! Starts to fetch the segments that lanes will have next, whatever the number of threads.

use std::collections::VecDeque;
use std::sync::Arc;

use super::StreamLayout;
use super::layout::Segment;
use crate::Ahead;
use crate::engine::fetches::reporting_panics;
use crate::memory::Recycler;

const USUAL_RUNS: usize = 128;
/// Small partitions that follow each other are asked for together, up to about this much, so that
/// the stream can join their requests.
const RUN_BYTES: u64 = 1 << 20;
const MOST_IN_RUN: usize = 1024;

#[derive(Default)]
pub(super) struct SegmentFetches {
    /// Each with the segment whose first block ends the need for it.
    started: VecDeque<(usize, Ahead)>,
    started_bytes: u64,
    /// The first segment that has not been asked for.
    next: usize,
    /// How many more partitions a run may have than one.
    run_extra: usize,
}

impl SegmentFetches {
    /// Forgets all, and goes on from this segment.
    pub fn restart(&mut self, next: usize) {
        reporting_panics(|| *self = Self { next, ..Self::default() });
    }

    /// Lets go of what was fetched for the segments before `unread`, and asks for more.
    pub fn advance(&mut self, layout: &StreamLayout, segments: &[Segment], unread: usize) {
        if layout.info.source.fetch_bytes == 0 {
            return;
        }
        while let Some((_, ahead)) = self.started.pop_front_if(|(last, _)| *last < unread) {
            self.started_bytes = self.started_bytes.saturating_sub(ahead.bytes);
        }
        self.next = self.next.max(unread);
        // The other half is for the partitions that are open.
        let fetches = Arc::clone(Recycler::current().for_fetches());
        let (room, most_runs) = (fetches.allowance() / 2, USUAL_RUNS * fetches.widening() as usize);
        while self.next < segments.len()
            && self.started.len() < most_runs
            && self.started_bytes < room
        {
            self.start_run(layout, segments);
        }
    }

    fn start_run(&mut self, layout: &StreamLayout, segments: &[Segment]) {
        let first = segments[self.next].partition;
        let (mut partitions, mut last_fresh, mut extra) = (first..first + 1, self.next, 0);
        self.next += 1;
        while let Some(segment) = segments.get(self.next).filter(|s| s.partition == partitions.end)
        {
            // Its reader will have fetched it, on the way from the one before.
            if !layout.reads_on_into(segment.partition) {
                if extra == self.run_extra {
                    break;
                }
                (last_fresh, extra) = (self.next, extra + 1);
            }
            partitions.end += 1;
            self.next += 1;
        }
        let ahead = layout.stream.fetch_ahead(partitions);
        let fitting = (extra as u64 + 1) * RUN_BYTES / ahead.bytes.max(1);
        self.run_extra = (fitting.saturating_sub(1) as usize).min(2 * extra + 1).min(MOST_IN_RUN);
        self.started_bytes = self.started_bytes.saturating_add(ahead.bytes);
        self.started.push_back((last_fresh, ahead));
    }
}
