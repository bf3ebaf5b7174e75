//! The few numbers that we need from a page's header.
//!
//! The `parquet` crate keeps headers to itself and allocates whatever they ask for. Reading them
//! here first gives a map of the pages, and lets absurd sizes be refused.

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PageHeader {
    pub header_bytes: u64,
    pub stored_bytes: u64,
    pub plain_bytes: u64,
    pub is_data: bool,
    pub is_dictionary: bool,
    pub needs_dictionary: bool,
    pub values: u64,
    /// Only pages of the second version tell.
    pub rows: Option<u64>,
}

impl PageHeader {
    /// None if the bytes end first, or are no header.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (mut thrift, mut header) = (Thrift(bytes), Self::default());
        thrift.read_struct(0, 0, &mut |parent, field, value| match (parent, field) {
            (0, 1) => (header.is_data, header.is_dictionary) = (matches!(value, 0 | 3), value == 2),
            (0, 2) => header.plain_bytes = value,
            (0, 3) => header.stored_bytes = value,
            (5 | 7 | 8, 1) => header.values = value,
            (5, 2) | (8, 4) => header.needs_dictionary = matches!(value, 2 | 8),
            (8, 3) => header.rows = Some(value),
            _ => {}
        })?;
        Some(Self { header_bytes: (bytes.len() - thrift.0.len()) as u64, ..header })
    }

    pub fn total_bytes(&self) -> u64 {
        self.header_bytes.saturating_add(self.stored_bytes)
    }
}

/// Thrift's compact protocol, as far as page headers use it.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn varint(&mut self) -> Option<u64> {
        let len = self.0.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
        Some(
            self.0
                .split_off(..len)?
                .iter()
                .rev()
                .fold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)),
        )
    }

    /// A negative number comes out huge, and so fails every check of a size.
    fn integer(&mut self) -> Option<u64> {
        self.varint().map(|zigzag| (zigzag >> 1) ^ (zigzag & 1).wrapping_neg())
    }

    /// Shows `visit` the integers of the first two levels: the enclosing field, its own, its value.
    fn read_struct(
        &mut self,
        depth: u8,
        parent: u64,
        visit: &mut impl FnMut(u64, u64, u64),
    ) -> Option<()> {
        let mut field = 0u64;
        while let tag @ 1.. = *self.0.split_off_first()? {
            field = if tag < 16 { self.integer()? } else { field.wrapping_add((tag >> 4).into()) };
            match tag & 15 {
                1 | 2 => {}
                4..=6 if depth < 2 => visit(parent, field, self.integer()?),
                4..=6 => drop(self.varint()?),
                kind @ (3 | 7 | 8) => {
                    let len =
                        if kind == 8 { self.varint()? } else { if kind == 3 { 1 } else { 8 } };
                    self.0.split_off(..usize::try_from(len).ok()?)?;
                }
                12 if depth < 8 => self.read_struct(depth + 1, field, visit)?,
                _ => return None,
            }
        }
        Some(())
    }
}
