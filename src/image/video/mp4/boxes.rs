//! The boxes that an MP4 file is made of, and the numbers in them.

use crate::BoxError;

pub(super) type Name = [u8; 4];

pub(super) fn damaged(what: &str) -> BoxError {
    format!("its index is damaged: {what}").into()
}

/// A box's name, the length of its header, and its whole length. `left` bytes remain in what holds it.
pub(super) fn header(bytes: &[u8], left: u64) -> Option<(Name, u64, u64)> {
    let mut fields = Fields(bytes);
    let (size, name) = (fields.u32().ok()?, fields.array().ok()?);
    let (header, size) = match size {
        0 => (8, left),
        1 => (16, fields.u64().ok()?),
        size => (8, size.into()),
    };
    (size >= header).then_some((name, header, size))
}

/// The name and the contents of each box in another, up to the first that does not fit.
pub(super) fn children(mut bytes: &[u8]) -> impl Iterator<Item = (Name, &[u8])> {
    std::iter::from_fn(move || {
        let (name, header, size) = header(bytes, bytes.len() as u64)?;
        Some((name, &bytes.split_off(..usize::try_from(size).ok()?)?[header as usize..]))
    })
}

pub(super) fn all<'a>(bytes: &'a [u8], name: &Name) -> impl Iterator<Item = &'a [u8]> {
    children(bytes).filter(move |(own, _)| own == name).map(|(_, contents)| contents)
}

/// `path` is names with slashes between.
pub(super) fn find<'a>(bytes: &'a [u8], path: &str) -> Option<&'a [u8]> {
    path.split('/').try_fold(bytes, |bytes, name| {
        Some(children(bytes).find(|(own, _)| own == name.as_bytes())?.1)
    })
}

pub(super) fn required<'a>(bytes: &'a [u8], path: &str) -> Result<Fields<'a>, BoxError> {
    find(bytes, path).map(Fields).ok_or_else(|| damaged(&format!("it has no `{path}` box")))
}

/// What is left of a box's contents.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], BoxError> {
        self.0.split_off(..len).ok_or_else(|| damaged("a box is too short"))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], BoxError> {
        Ok(self.take(N)?.try_into()?)
    }

    pub fn u32(&mut self) -> Result<u32, BoxError> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, BoxError> {
        self.array().map(u64::from_be_bytes)
    }

    /// Many boxes start with these: whether their times have 64 bits, and their flags.
    pub fn version_and_flags(&mut self) -> Result<(bool, u32), BoxError> {
        self.u32().map(|word| (word >> 24 == 1, word & 0xFF_FFFF))
    }

    pub fn time(&mut self, is_wide: bool) -> Result<u64, BoxError> {
        if is_wide { self.u64() } else { self.u32().map(u64::from) }
    }

    /// Passes over the start of a header, up to the end of its two dates, and tells whether its times have 64 bits.
    pub fn skip_dates(&mut self) -> Result<bool, BoxError> {
        let (is_wide, _) = self.version_and_flags()?;
        self.take(if is_wide { 16 } else { 8 }).map(|_| is_wide)
    }

    /// The rows of a box that is only a table, each of `N` numbers.
    pub fn table<const N: usize>(
        mut self,
    ) -> Result<impl Iterator<Item = [u32; N]> + use<'a, N>, BoxError> {
        self.version_and_flags()?;
        let rows = self.u32()? as usize;
        let words = self.take(rows.saturating_mul(4 * N))?.as_chunks::<4>().0;
        Ok(words.as_chunks::<N>().0.iter().map(|row| row.map(u32::from_be_bytes)))
    }
}
