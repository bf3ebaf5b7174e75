//! Turns a stored page into one whose bytes are in a reserved, reused buffer.
//!
//! The `parquet` crate allocates each page anew. With many threads, the allocator would come to keep
//! a page of every column for each of them.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::CompressionCodec;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use crate::memory::{ByteBuffer, Reservation, free};
use crate::system::foreign;
use crate::{BoxError, Result};

/// Above this size, the crate's own buffer is given back to the system. The allocator may reuse a smaller one.
const LARGE_PAGE_BYTES: usize = 2 << 20;

/// By their numbers in the format.
pub(super) const CODECS: [CompressionCodec; 8] = {
    use CompressionCodec::{BROTLI, GZIP, LZ4, LZ4_RAW, LZO, SNAPPY, UNCOMPRESSED, ZSTD};
    [UNCOMPRESSED, SNAPPY, GZIP, LZO, BROTLI, LZ4, ZSTD, LZ4_RAW]
};

/// `stored` is the page with its header. The outer error is a lack of memory, and the inner is damage.
pub(super) fn decompress(
    stored: Bytes,
    plain_bytes: usize,
    leaf: &ColumnDescPtr,
    codec: CompressionCodec,
) -> Result<Result<Page, BoxError>> {
    if codec == CompressionCodec::UNCOMPRESSED {
        return Ok(parse(stored, leaf, codec));
    }
    let plain = ByteBuffer::with_len(plain_bytes)?;
    if codec == CompressionCodec::SNAPPY {
        let page = parse(stored, leaf, CompressionCodec::UNCOMPRESSED);
        return Ok(page.and_then(|page| unpack_snappy(page, plain)));
    }
    let _for_the_crate = Reservation::of(plain_bytes as u64)?;
    Ok(parse(stored, leaf, codec).map(|page| move_into(page, plain)))
}

/// Has the crate check the page, and decompress it with `codec`.
fn parse(stored: Bytes, leaf: &ColumnDescPtr, codec: CompressionCodec) -> Result<Page, BoxError> {
    let one_page = ColumnChunkMetaData::builder(Arc::clone(leaf))
        .set_compression_codec(codec)
        .set_total_compressed_size(stored.len() as i64)
        .build()?;
    let read = || SerializedPageReader::new(Arc::new(stored), &one_page, 0, None)?.get_next_page();
    Ok(foreign::decoding(read)??.ok_or("it is empty")?)
}

fn bytes_of(page: &mut Page) -> &mut Bytes {
    let (Page::DataPage { buf, .. }
    | Page::DataPageV2 { buf, .. }
    | Page::DictionaryPage { buf, .. }) = page;
    buf
}

fn move_into(mut page: Page, mut plain: ByteBuffer) -> Page {
    let bytes = bytes_of(&mut page);
    if bytes.len() == plain.len() {
        plain.copy_from_slice(bytes);
        let own = std::mem::replace(bytes, Bytes::from_owner(plain));
        if let Ok(own) = own.try_into_mut()
            && own.len() > LARGE_PAGE_BYTES
        {
            free(Vec::from(own));
        }
    }
    page
}

/// Snappy is the default of most writers, and this saves it a copy.
fn unpack_snappy(mut page: Page, mut plain: ByteBuffer) -> Result<Page, BoxError> {
    // In the second version, the levels come first and are never compressed.
    let levels = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(page),
        Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
            def_levels_byte_len as usize + rep_levels_byte_len as usize
        }
        _ => 0,
    };
    let bytes = bytes_of(&mut page);
    let (stored_levels, packed) = bytes.split_at_checked(levels).ok_or("its levels are cut off")?;
    let (plain_levels, values) =
        plain.split_at_mut_checked(levels).ok_or("its levels are too long")?;
    plain_levels.copy_from_slice(stored_levels);
    if !values.is_empty() && snap::raw::Decoder::new().decompress(packed, values)? != values.len() {
        return Err("it is shorter than its header says".into());
    }
    *bytes = Bytes::from_owner(plain);
    Ok(page)
}
