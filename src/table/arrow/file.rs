//! Where the record batches of one mapped file, or of a table in memory, are.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::{Message, MessageHeader};
use arrow_schema::SchemaRef;

use super::columns::{StoredColumn, flatten};
use crate::storage::{Contents, File};
use crate::system::foreign;
use crate::{BoxError, SourceInfo};

const CUT_OFF: &str = "it is cut off, or is not an Arrow file";
const CONTINUATION: [u8; 4] = [0xFF; 4];
/// A column of nulls takes no bytes, so the length of the file does not bound a damaged count of rows.
const MAX_BATCH_ROWS: u64 = 1 << 32;

pub(super) struct ArrowFile {
    bytes: Buffer,
    /// In place of the bytes, the batches themselves.
    in_memory: Vec<RecordBatch>,
    pub schema: SchemaRef,
    pub columns: Vec<StoredColumn>,
    pub batches: Vec<BatchExtent>,
}

pub(super) struct BatchExtent {
    /// Where its header is in the file. For a table in memory, `start` is its index in `in_memory` instead.
    header: Range<usize>,
    pub body: Range<usize>,
    pub rows_before: u64,
    pub rows: u64,
}

fn parse(header: &[u8]) -> Result<Message<'_>, BoxError> {
    arrow_ipc::root_as_message(header).map_err(|cause| format!("{CUT_OFF}: {cause}").into())
}

/// The header at `at`, or none at the mark that ends the stream.
fn header_at(bytes: &[u8], mut at: usize) -> Result<Option<Range<usize>>, BoxError> {
    let word =
        |at: usize| bytes.get(at..).and_then(<[u8]>::first_chunk::<4>).copied().ok_or(CUT_OFF);
    if word(at)? == CONTINUATION {
        at += 4;
    }
    let header = at + 4..at + 4 + u32::from_le_bytes(word(at)?) as usize;
    bytes.get(header.clone()).ok_or(CUT_OFF)?;
    Ok((!header.is_empty()).then_some(header))
}

impl ArrowFile {
    pub fn open(file: &File, info: &mut SourceInfo) -> Result<Self, BoxError> {
        let contents = Contents::of(file)?;
        contents.count_in(0..contents.len(), info);
        // The file format is the stream format between a padded mark and an index.
        let mut at = match contents.strip_prefix(b"ARROW1") {
            Some(rest) => (6 + rest.iter().take_while(|&&byte| byte == 0).count()) / 8 * 8,
            None => 0,
        };
        let (mut schema, mut batches, mut rows_before) = (None, Vec::new(), 0);
        while let Some(header) = header_at(&contents, at)? {
            let message = parse(&contents[header.clone()])?;
            let end = usize::try_from(message.bodyLength())
                .ok()
                .and_then(|len| header.end.checked_add(len));
            at = end.filter(|&end| end <= contents.len()).ok_or(CUT_OFF)?;
            if let Some(stored) = message.header_as_schema().filter(|_| schema.is_none()) {
                schema = Some(Arc::new(foreign::decoding(|| {
                    arrow_ipc::convert::try_fb_to_schema(stored)
                })??));
            } else if let Some(batch) = message.header_as_record_batch() {
                if batch.compression().is_some() {
                    return Err("it is compressed, so it cannot be mapped; save it uncompressed, or as Parquet".into());
                }
                let rows =
                    u64::try_from(batch.length()).ok().filter(|&rows| rows <= MAX_BATCH_ROWS);
                let rows = rows.ok_or("a record batch is damaged")?;
                batches.extend((rows > 0).then_some(BatchExtent {
                    body: header.end..at,
                    header,
                    rows_before,
                    rows,
                }));
                rows_before += rows;
            } else if message.header_type() != MessageHeader::DictionaryBatch {
                return Err("it holds something other than a table".into());
            }
        }
        if contents[at..].get(8..12) == Some(&CONTINUATION) && !contents.starts_with(b"ARROW1") {
            return Err(
                "another Arrow stream follows the first; save each to a file of its own".into()
            );
        }
        let schema: SchemaRef = schema.ok_or(CUT_OFF)?;
        info.held_bytes += size_of_val(&*batches) as u64;
        let bytes = bytes::Bytes::from_owner(contents).into();
        Ok(Self { bytes, in_memory: Vec::new(), columns: flatten(&schema, false), schema, batches })
    }

    pub fn of_batches(schema: SchemaRef, mut in_memory: Vec<RecordBatch>) -> Self {
        in_memory.retain(|batch| batch.num_rows() > 0);
        let (mut batches, mut rows_before) = (Vec::new(), 0);
        for (number, batch) in in_memory.iter().enumerate() {
            // A slice shares its buffers with others, of which only its own part counts.
            let size = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(0);
            let (rows, bytes) = (batch.num_rows() as u64, batch.columns().iter().map(size).sum());
            batches.push(BatchExtent { header: number..number, body: 0..bytes, rows_before, rows });
            rows_before += rows;
        }
        Self {
            bytes: Buffer::default(),
            in_memory,
            columns: flatten(&schema, true),
            schema,
            batches,
        }
    }

    /// Checks some top-level fields of a batch, and makes arrays of them that point into the file.
    pub fn decode(&self, batch: &BatchExtent, fields: &[usize]) -> Result<RecordBatch, BoxError> {
        if let Some(whole) = self.in_memory.get(batch.header.start) {
            return Ok(whole.project(fields)?);
        }
        let message = parse(&self.bytes[batch.header.clone()])?;
        let stored = message.header_as_record_batch().ok_or(CUT_OFF)?;
        let body = self.bytes.slice_with_length(batch.body.start, batch.body.len());
        let (schema, version) = (Arc::clone(&self.schema), message.version());
        foreign::decoding(|| {
            arrow_ipc::reader::read_record_batch(
                &body,
                stored,
                schema,
                &HashMap::new(),
                Some(fields),
                &version,
            )
        })?
        .map_err(|cause| format!("its data is damaged: {cause}").into())
    }
}
