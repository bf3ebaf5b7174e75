//! Work that looks at every sample once, before the first pass.

use std::sync::Arc;

use bumpalo::Bump;
use rayon::prelude::*;

use super::{Context, ErasedDataset, StageClock};
use crate::batch::{Buffer, Schema};
use crate::error::{catch, require};
use crate::{BoxError, Error, ErrorKind, FieldSpec, Fields, Result, Rng};

/// Computes one value for each index on a short-lived pool, with a state for each run of indices.
pub(crate) fn measure_with<T: Clone + Default + Send, S>(
    len: usize,
    threads: Option<usize>,
    state: impl Fn() -> Result<S> + Sync,
    measure: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let threads = threads.unwrap_or_else(crate::system::default_threads).clamp(1, len.max(1));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|cause| Error::at("cannot start threads", cause))?;
    let (mut values, run) = (vec![T::default(); len], len.div_ceil(8 * threads).max(1));
    let failure = pool.install(|| {
        values.par_chunks_mut(run).enumerate().find_map_first(|(number, values)| {
            let measured = state().and_then(|mut state| {
                values.iter_mut().zip(number * run..).try_for_each(|(value, index)| {
                    measure(&mut state, index).map(|measured| *value = measured)
                })
            });
            measured.err()
        })
    });
    failure.map_or(Ok(values), Err)
}

/// Runs `work` for a sample outside any pass. Bad data gives none: it fails again in its batch,
/// where the error policy applies.
pub(crate) fn try_sample<T>(
    index: usize,
    name: impl FnOnce() -> String,
    arena: &mut Bump,
    work: impl FnOnce(&mut Context<'_>) -> Result<T, BoxError>,
) -> Result<Option<T>> {
    arena.reset();
    let (rng, clock) = (Rng::new(index as u64), &StageClock::default());
    let mut cx = Context { arena, rng, epoch: 0, clock };
    match catch(|| work(&mut cx)).map_err(|cause| Error::in_sample(index, name(), cause)) {
        Err(error) if error.kind() == ErrorKind::Data => Ok(None),
        other => other.map(Some),
    }
}

/// The length of each sample's first ragged field. A bad sample takes the length before it, or it
/// would be sorted into batches of its own.
pub(crate) fn measure_lengths(
    dataset: &dyn ErasedDataset,
    fields: &[FieldSpec],
    threads: usize,
) -> Result<Vec<u32>> {
    let schema = Arc::new(Schema::new(fields.to_vec(), 1)?);
    require!(schema.has_ragged(), "buckets need a ragged field, or `Buckets::lengths`");
    let state = || {
        let state = catch(|| dataset.state()).map_err(|cause| Error::at("worker state", cause))?;
        Ok((state, Buffer::new(&schema, None)?, Bump::new()))
    };
    let lengths =
        measure_with(dataset.len(), Some(threads), state, |(state, buffer, arena), index| {
            buffer.begin(1);
            buffer.region().clear();
            let fill = |cx: &mut Context<'_>| dataset.fill(None, index, buffer.region(), state, cx);
            let filled = try_sample(index, || dataset.name(index), arena, fill)?;
            Ok(filled.and_then(|()| Some(Fields(buffer.view()).find_map(|f| f.lengths())?[0])))
        })?;
    let mut last_good = 0;
    let or_last_good = |length: Option<u32>| {
        last_good = length.unwrap_or(last_good);
        last_good
    };
    Ok(lengths.into_iter().map(or_last_good).collect())
}
