//! The few numbers that we need from a page's header.
//!
//! The `parquet` crate keeps headers to itself and allocates whatever they ask for. Reading them
//! here first gives a map of the pages, and lets absurd sizes be refused.

use super::footer::DICTIONARY_ENCODINGS;
use super::thrift::Thrift;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PageHeader {
    pub header_bytes: u64,
    pub stored_bytes: u64,
    pub plain_bytes: u64,
    pub is_data: bool,
    pub is_dictionary: bool,
    pub needs_dictionary: bool,
    /// Pages of the second version state their rows too, but Arrow 10 and earlier wrote a list's
    /// values there, so that count is never used.
    pub values: u64,
}

impl PageHeader {
    /// None if the bytes end first, or are no header.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (mut thrift, mut header) = (Thrift(bytes), Self::default());
        thrift.fields(|thrift, id, kind| {
            match id {
                1 => {
                    let page_type = thrift.integer(kind)?;
                    header.is_data = matches!(page_type, 0 | 3);
                    header.is_dictionary = page_type == 2;
                }
                2 => header.plain_bytes = thrift.integer(kind)?,
                3 => header.stored_bytes = thrift.integer(kind)?,
                5 | 7 | 8 if kind.is_struct() => header.read_details(thrift, id)?,
                _ => thrift.skip(kind)?,
            }
            Some(())
        })?;
        Some(Self { header_bytes: (bytes.len() - thrift.0.len()) as u64, ..header })
    }

    /// `parent` is 5 for a data page, 7 for a dictionary and 8 for a data page of the second version.
    fn read_details(&mut self, thrift: &mut Thrift<'_>, parent: u64) -> Option<()> {
        thrift.fields(|thrift, id, kind| {
            match (parent, id) {
                (_, 1) => self.values = thrift.integer(kind)?,
                (5, 2) | (8, 4) => {
                    self.needs_dictionary = DICTIONARY_ENCODINGS.contains(&thrift.integer(kind)?)
                }
                _ => thrift.skip(kind)?,
            }
            Some(())
        })
    }

    pub fn total_bytes(&self) -> u64 {
        self.header_bytes.saturating_add(self.stored_bytes)
    }
}
