//! Reads a stream outside any pass.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Open, Stream};
use crate::context::StageClock;
use crate::error::catch;
use crate::prepare::Task;
use crate::system::interrupt;
use crate::{BoxError, Error, ReadContext, Result};

fn name<S: Stream>(stream: &S, partition: usize) -> String {
    stream.describe(partition).unwrap_or_else(|| format!("partition {partition}"))
}

/// Shows `visit` each block of one partition and its rows, until it breaks. `spare` carries the
/// reader from one partition to the next.
pub(crate) fn scan_partition<S: Stream>(
    stream: &S,
    partition: usize,
    spare: &mut Option<S::Reader>,
    mut visit: impl FnMut(&mut S::Block, usize) -> Result<ControlFlow<()>, BoxError>,
) -> Result<ControlFlow<()>> {
    let (interrupt, clock) = (&interrupt::current(), &StageClock::default());
    let cx = ReadContext { interrupt, helpers: None, clock };
    let scanned = catch(|| {
        let reader = stream.open(Open { spare: spare.take(), ..Open::start(partition) })?;
        let (reader, mut block) = (spare.insert(reader), S::Block::default());
        while let rows @ 1.. = stream.read(reader, &mut block, &cx)? {
            if visit(&mut block, rows)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    });
    scanned.map_err(|cause| Error::at(name(stream, partition), cause))
}

/// Reads the partitions that `is_wanted`, side by side. Each gets a `T`, into which `visit` folds
/// its blocks and their numbers of rows. The others keep the default.
pub(crate) fn scan_partitions<S: Stream, T: Default + Send + 'static>(
    task: &'static str,
    stream: &Arc<S>,
    is_wanted: fn(&S, usize) -> bool,
    visit: impl Fn(&S, &mut T, &mut S::Block, usize) -> Result<(), BoxError> + Send + Sync + 'static,
) -> Result<Vec<T>> {
    let own = Arc::clone(stream);
    let task = match stream.info().source.fetch_bytes {
        // Several threads that run out of memory start again one at a time, which would lose what they had read.
        _ if !stream.info().reproducible => Task::with_threads(task, stream.partitions(), 1),
        0 => Task::new(task, stream.partitions()),
        _ => Task::that_waits(task, stream.partitions()),
    };
    task.map_with(
        |partition| name(&**stream, partition),
        || Ok(None),
        move |spare, partition, task| {
            let mut value = T::default();
            if is_wanted(&own, partition) {
                let _never_breaks = scan_partition(&*own, partition, spare, |block, rows| {
                    visit(&own, &mut value, block, rows)?;
                    task.step()?;
                    Ok(ControlFlow::Continue(()))
                })?;
            }
            Ok(value)
        },
    )
}
