//! Whether the trainer waits for data, and why.

use std::fmt;
use std::time::Duration;

use crate::ByteSize;

/// What a loader has done since it was built. It prints as a short report.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Batches handed to the trainer.
    pub batches: u64,
    /// Rows in those batches.
    pub samples: u64,
    /// Bad samples that were left out.
    pub skipped: u64,
    /// Bad samples that were replaced.
    pub replaced: u64,
    /// Rows that were cut to their maximum length. This counts a layout's first ragged field.
    pub truncated: u64,
    /// The tokens, or other items, that those rows lost.
    pub lost_items: u64,
    /// The items that all rows kept.
    pub kept_items: u64,
    /// The time during which a pass was live.
    pub elapsed: Duration,
    /// The time that the trainer waited for batches.
    pub waited: Duration,
    /// The number of workers.
    pub threads: usize,
    /// Those that take work now. Workers beyond the CPUs stand by until samples are seen to wait.
    pub threads_on_duty: usize,
    /// The workers' time on this loader, added up.
    pub busy: Duration,
    /// The part of that which sources counted as reading.
    pub read: Duration,
    /// The part counted as decoding.
    pub decode: Duration,
    /// The part counted as transforming, batch steps included.
    pub transform: Duration,
    /// The slowest samples, slowest first. Those that take microseconds are not timed singly.
    pub slowest: Vec<SlowSample>,
    /// The memory of the batch buffers that exist.
    pub buffer_bytes: u64,
    /// The size of the workers' arenas.
    pub arena_bytes: u64,
    /// What is reserved from the memory budget now: buffers, arenas, blocks and the source's data.
    pub budget_bytes: u64,
    /// The most that was ever reserved. It is never over the memory limit.
    pub budget_peak_bytes: u64,
}

/// One of the slowest samples.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SlowSample {
    /// Its number and, if known, its file.
    pub name: String,
    /// How long it took.
    pub time: Duration,
}

fn ratio(part: Duration, whole: Duration) -> f64 {
    if whole.is_zero() { 0.0 } else { part.div_duration_f64(whole).min(1.0) }
}

impl Stats {
    /// The share of the time that the trainer waited, from 0 to 1.
    pub fn wait_share(&self) -> f64 {
        ratio(self.waited, self.elapsed)
    }

    /// The share of the time that the workers on duty were busy, from 0 to 1.
    pub fn worker_use(&self) -> f64 {
        ratio(self.busy, self.elapsed * self.threads_on_duty.max(1) as u32)
    }

    /// The share of all tokens, or other items, that truncation took, from 0 to 1.
    pub fn lost_share(&self) -> f64 {
        self.lost_items as f64 / (self.lost_items + self.kept_items).max(1) as f64
    }

    /// One line on what limits the speed, and what to try.
    pub fn verdict(&self) -> String {
        let (waited, used) = (100.0 * self.wait_share(), 100.0 * self.worker_use());
        if self.batches == 0 {
            return "no batch has been loaded yet".to_owned();
        } else if waited < 5.0 {
            return format!("the loader keeps up: the trainer waits {waited:.1}% of the time");
        } else if used < 60.0 {
            return format!(
                "the trainer waits {waited:.0}% of the time while workers are only {used:.0}% busy: \
                 raise prefetch, or look for a slow sample or a serial read"
            );
        }
        let other = self.busy.saturating_sub(self.read + self.decode + self.transform);
        let causes = [
            (self.read, "reading: try more threads than cores, or faster storage"),
            (self.decode, "decoding: try more cores, or a cache"),
            (self.transform, "transforming: try more cores, or lighter transforms"),
            (other, "filling rows: try more cores"),
        ];
        let (time, cause) = causes.into_iter().max_by_key(|&(time, _)| time).unwrap_or(causes[3]);
        let share = 100.0 * ratio(time, self.busy);
        format!("the trainer waits {waited:.0}% of the time; {share:.0}% of the work is {cause}")
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { samples, batches, skipped, replaced, elapsed, waited, threads, .. } = self;
        let Self { busy, read, decode, transform, .. } = self;
        writeln!(
            f,
            "loaded:  {samples} samples in {batches} batches; {skipped} skipped, {replaced} replaced"
        )?;
        if self.truncated > 0 {
            let (truncated, lost) = (self.truncated, 100.0 * self.lost_share());
            writeln!(f, "cut:     {truncated} samples, losing {lost:.1}% of all tokens or items")?;
        }
        writeln!(f, "waited:  {waited:.2?} of {elapsed:.2?}")?;
        write!(f, "workers: {threads}, ")?;
        if self.threads_on_duty < *threads {
            write!(f, "of which {} are needed and ", self.threads_on_duty)?;
        }
        writeln!(f, "{:.0}% busy", 100.0 * self.worker_use())?;
        writeln!(
            f,
            "work:    {busy:.2?} (read {read:.2?}, decode {decode:.2?}, transform {transform:.2?})"
        )?;
        writeln!(
            f,
            "memory:  {} reserved, {} at the peak; {} of buffers, {} of arenas",
            ByteSize(self.budget_bytes),
            ByteSize(self.budget_peak_bytes),
            ByteSize(self.buffer_bytes),
            ByteSize(self.arena_bytes)
        )?;
        for sample in self.slowest.iter().take(3) {
            writeln!(
                f,
                "slow:    {:.2?} for {}",
                sample.time,
                crate::message::printable(&sample.name)
            )?;
        }
        write!(f, "verdict: {}", self.verdict())
    }
}
