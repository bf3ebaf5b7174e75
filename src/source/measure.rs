//! Finds each sample's length for buckets, by filling every sample once.

use std::sync::Arc;

use super::{Block, ErasedDataset, ErasedStream};
use crate::batch::{Buffer, Region, Schema};
use crate::context::{Length, for_each_sample};
use crate::error::{catch, require};
use crate::memory::Reservation;
use crate::prepare::Task;
use crate::{BoxError, Context, Error, ErrorKind, FieldSpec, Fields, ReadContext, Result, Stage};

/// The length of each sample's first ragged field. A bad sample takes the length before it, or it
/// would be sorted into batches of its own.
pub(crate) fn measure_lengths(
    dataset: &Arc<dyn ErasedDataset>,
    fields: &[FieldSpec],
    threads: usize,
) -> Result<Vec<u32>> {
    let schema = Arc::new(Schema::new(fields.to_vec(), 1)?);
    let info = dataset.info();
    require!(
        info.tells_lengths() || fields.iter().any(FieldSpec::is_sequence),
        "buckets need a ragged field, or `Buckets::lengths`"
    );
    let bytes = (dataset.len() as u64).saturating_mul(size_of::<Option<u32>>() as u64);
    let _lengths = Reservation::of(bytes).map_err(|cause| Error::at("measuring samples", cause))?;

    let (for_state, measured) = (Arc::clone(dataset), Arc::clone(dataset));
    let state = move || {
        let state =
            catch(|| for_state.state()).map_err(|cause| Error::at("worker state", cause))?;
        Ok((state, Buffer::new(&schema, None)?))
    };
    let task = Task::with_threads("measuring samples", dataset.len(), threads);
    let lengths = task.map_with(
        |index| dataset.name(index),
        state,
        move |(state, buffer), index, task| {
            let measure = |cx: &mut Context<'_>| {
                length_of(buffer, cx, |out, cx| measured.fill(None, index, out, state, cx))
            };
            task.try_sample(index, || measured.name(index), measure)
        },
    )?;
    // Bad samples at the very start get length 0. That is no shape, so they take the first good picture's.
    let first_good = lengths.iter().flatten().next().filter(|_| info.has_shape_buckets);
    let mut last_good = first_good.copied().unwrap_or(0);
    let or_last_good = |length: Option<u32>| {
        last_good = length.unwrap_or(last_good);
        last_good
    };
    Ok(lengths.into_iter().map(or_last_good).collect())
}

/// The same for the rows of a stream's block, as it is read.
pub(crate) fn measure_block(
    stream: &dyn ErasedStream,
    block: &mut Block,
    fields: &[FieldSpec],
    cx: &ReadContext<'_>,
) -> Result<(), BoxError> {
    const SHARES: usize = 8;
    let schema = Arc::new(Schema::new(fields.to_vec(), 1)?);
    block.reservation.grow_to(block.bytes + Block::OVERHEAD_BYTES + 4 * block.rows as u64)?;
    let mut lengths = std::mem::take(&mut block.lengths);
    lengths.resize(block.rows, 0);
    // Where a bad row takes its length from is part of the order, so the shares never vary.
    let share = block.rows.div_ceil(SHARES).max(16);
    cx.stage(Stage::Transform);
    cx.for_each(lengths.chunks_mut(share).enumerate(), |(number, lengths)| {
        let (mut state, mut buffer, mut last_good) =
            (stream.state()?, Buffer::new(&schema, None)?, 0);
        for_each_sample(number * share..number * share + lengths.len(), |row, cx| {
            let measured = catch(|| {
                length_of(&mut buffer, cx, |out, cx| {
                    stream.fill(Some(block), row, out, &mut state, cx)
                })
            });
            match measured.map_err(|cause| {
                Error::at(format_args!("sample {}", block.first_row + row as u64), cause)
            }) {
                Ok(length) => last_good = length,
                Err(error) if error.kind() == ErrorKind::Data => {}
                Err(error) => return Err(error.into()),
            }
            lengths[row - number * share] = last_good;
            Ok(())
        })
    })?;
    block.lengths = lengths;
    Ok(())
}

fn length_of<'a>(
    buffer: &mut Buffer,
    cx: &mut Context<'a>,
    fill: impl FnOnce(Region<'_>, &mut Context<'a>) -> Result<(), BoxError>,
) -> Result<u32, BoxError> {
    buffer.begin(1);
    buffer.region().clear();
    cx.length = Length::AskedFor;
    let filled = fill(buffer.region(), cx);
    // A row that has no room has told its length all the same.
    if !buffer.region().is_outgrown() {
        filled?;
    }
    let fields = &buffer.schema().fields;
    let chosen = fields.iter().find(|field| field.is_measured);
    let mut lengths = Fields(buffer.view())
        .filter(|field| {
            field.spec().is_sequence() && (chosen.is_none() || field.spec().is_measured)
        })
        .filter_map(|field| Some(field.lengths()?[0]));
    Ok(match cx.length {
        Length::Shape(shape) => shape,
        // The picture was made in full, for an edit.
        _ if let Some([height, width]) = cx.bucket => (height << 16 | width) as u32,
        Length::Stated(length) => {
            let own = chosen.unwrap_or(&fields[0]);
            (if own.is_ragged() { length.min(own.max_items()) } else { length }) as u32
        }
        _ if chosen.is_some() => lengths.max().unwrap_or(0),
        _ => lengths.next().unwrap_or(0),
    })
}
