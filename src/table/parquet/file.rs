//! An open file: its footer, and maps of its pages.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use parquet::basic::PageType;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};
use parquet::file::page_index::index_reader::decode_offset_index;

use super::pages::ByteWindow;
use super::schema::{StoredColumn, flatten};
use crate::BoxError;
use crate::storage::File;
use crate::util::lock;

const MAX_FOOTER_BYTES: u64 = 256 << 20;

/// By row group and leaf.
type PageMaps = HashMap<(usize, usize), Arc<Mutex<PageMap>>>;

pub(super) struct OpenFile {
    pub file: File,
    pub footer: Arc<Footer>,
}

/// What is known of a file, which can be kept while it is closed.
pub(super) struct Footer {
    pub file_len: u64,
    metadata: ParquetMetaData,
    pub columns: Vec<StoredColumn>,
    maps: Mutex<PageMaps>,
}

/// What is kept of a row group while its file is closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct GroupSummary {
    pub rows: u64,
    /// The rows in a page of the largest column, as far as the footer tells.
    pub page_rows: u64,
    /// Whether the pages of a list column can be found by row.
    pub has_page_index: bool,
}

/// The offset and the first row of each data page, as far as they have been needed.
#[derive(Default)]
struct PageMap {
    pages: Vec<(u64, u64)>,
    /// The same for what follows them; none if the pages cannot be followed further.
    frontier: Option<(u64, u64)>,
    is_begun: bool,
}

fn read_range(file: &File, range: Range<u64>) -> Result<Vec<u8>, BoxError> {
    let len = range.end.saturating_sub(range.start);
    file.check_range(range.start, len)?;
    if len > MAX_FOOTER_BYTES {
        return Err(
            format!("its metadata has {len} bytes, over the limit of {MAX_FOOTER_BYTES}").into()
        );
    }
    let mut bytes = vec![0; len as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}

impl OpenFile {
    pub fn read(file: File) -> Result<Self, BoxError> {
        let end = file.len().saturating_sub(8);
        let footer_bytes = match read_range(&file, end..file.len())?[..] {
            [a, b, c, d, b'P', b'A', b'R', b'1'] => u64::from(u32::from_le_bytes([a, b, c, d])),
            [.., b'P', b'A', b'R', b'E'] => return Err("encrypted Parquet is not supported".into()),
            _ => {
                return Err(
                    "it does not end as Parquet does: it is cut off, or is not a Parquet file"
                        .into(),
                );
            }
        };
        let start = end
            .checked_sub(footer_bytes)
            .ok_or(format!("it is damaged: its footer claims {footer_bytes} bytes of {end}"))?;
        let options = ParquetMetaDataOptions::new()
            .with_encoding_stats_as_mask(false)
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let metadata = ParquetMetaDataReader::decode_metadata_with_options(
            &read_range(&file, start..end)?,
            Some(&options),
        );
        let metadata = metadata.map_err(|cause| format!("its footer is damaged: {cause}"))?;
        let columns = flatten(metadata.file_metadata().schema_descr());
        let footer = Footer { file_len: file.len(), metadata, columns, maps: Mutex::default() };
        Ok(Self { file, footer: Arc::new(footer) })
    }

    pub fn footer_bytes(&self) -> u64 {
        self.footer.metadata.memory_size() as u64
    }

    pub fn summarize(&self) -> Result<Vec<GroupSummary>, BoxError> {
        let summarize = |group: &parquet::file::metadata::RowGroupMetaData| {
            let rows = u64::try_from(group.num_rows()).ok().filter(|_| {
                group.columns().iter().all(|chunk| chunk.num_values() >= group.num_rows())
            });
            let rows =
                rows.ok_or("its footer is damaged: a row group has more rows than values")?;
            let largest = group.columns().iter().max_by_key(|chunk| chunk.uncompressed_size());
            let counts =
                largest.and_then(|chunk| chunk.page_encoding_stats()).into_iter().flatten();
            let pages: u64 = counts
                .filter(|count| count.page_type != PageType::DICTIONARY_PAGE)
                .map(|count| count.count.max(0) as u64)
                .sum();
            let has_page_index =
                group.columns().iter().all(|chunk| chunk.offset_index_offset().is_some());
            // Without a count, assume the worst: DuckDB writes a column chunk as one page.
            Ok(GroupSummary {
                rows,
                page_rows: if pages > 0 { rows.div_ceil(pages) } else { rows.min(1 << 17) },
                has_page_index,
            })
        };
        self.footer.metadata.row_groups().iter().map(summarize).collect()
    }

    pub fn leaves_of(&self, name: &str, usual_position: usize) -> Result<Range<usize>, BoxError> {
        let column = self
            .footer
            .columns
            .get(usual_position)
            .into_iter()
            .chain(&self.footer.columns)
            .find(|column| column.info.name == name);
        Ok(column.ok_or("the file has changed since it was opened")?.leaves.clone())
    }

    pub fn chunk(&self, group: usize, leaf: usize) -> &ColumnChunkMetaData {
        self.footer.metadata.row_group(group).column(leaf)
    }

    pub fn chunk_range(&self, group: usize, leaf: usize) -> Result<Range<u64>, BoxError> {
        let chunk = self.chunk(group, leaf);
        let start = chunk
            .dictionary_page_offset()
            .filter(|&offset| offset > 0)
            .unwrap_or(chunk.data_page_offset()) as u64;
        self.file.check_range(start, chunk.compressed_size() as u64)?;
        Ok(start..start + chunk.compressed_size() as u64)
    }

    /// Shows `visit` the offset and first row of each page, at least up to the one that holds `row`,
    /// and the rows that were counted if the pages ended first.
    pub fn with_pages<R>(
        &self,
        group: usize,
        leaf: usize,
        row: u64,
        visit: impl FnOnce(&[(u64, u64)], Option<u64>) -> R,
    ) -> Result<R, BoxError> {
        let map = Arc::clone(lock(&self.footer.maps).entry((group, leaf)).or_default());
        let (mut map, chunk, range) =
            (lock(&map), self.chunk(group, leaf), self.chunk_range(group, leaf)?);
        if !map.is_begun {
            match chunk.offset_index_range() {
                Some(index) => {
                    let index = decode_offset_index(&read_range(&self.file, index)?)
                        .map_err(|cause| format!("its page index is damaged: {cause}"))?;
                    map.pages = index
                        .page_locations()
                        .iter()
                        .map(|page| (page.offset as u64, page.first_row_index as u64))
                        .collect();
                    if !map.pages.iter().all(|page| range.contains(&page.0))
                        || !map.pages.is_sorted_by_key(|page| page.1)
                    {
                        return Err("its page index is damaged".into());
                    }
                }
                None => map.frontier = Some((range.start, 0)),
            }
            map.is_begun = true;
        }
        let mut window = ByteWindow::new(&self.file, range.end);
        while let Some((offset, first_row)) =
            map.frontier.filter(|&(offset, first_row)| offset < range.end && first_row <= row)
        {
            let header = window.header_at(offset)?;
            let is_flat = chunk.column_descr().max_rep_level() == 0;
            let rows = if header.is_data {
                header.rows.or(is_flat.then_some(header.values))
            } else {
                Some(0)
            };
            map.pages.extend(header.is_data.then_some((offset, first_row)));
            map.frontier = rows.map(|rows| (offset + header.total_bytes(), first_row + rows));
        }
        Ok(visit(
            &map.pages,
            map.frontier.filter(|&(offset, _)| offset >= range.end).map(|(_, rows)| rows),
        ))
    }
}
