//! Thrift's compact protocol, as far as footers and page headers use it.
//!
//! Every method returns none if the bytes end first, or are not what they should be.

const MAX_DEPTH: u8 = 32;

/// The type of a value, from the tag before it.
#[derive(Clone, Copy)]
pub(super) struct Kind(u8);

impl Kind {
    pub fn is_struct(self) -> bool {
        self.0 == 12
    }
}

/// The bytes that have not been read yet.
pub(super) struct Thrift<'a>(pub &'a [u8]);

/// Takes a varint off the front. The runs of levels and of indices in a page start with one too.
#[inline]
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

impl<'a> Thrift<'a> {
    #[inline]
    fn varint(&mut self) -> Option<u64> {
        varint(&mut self.0)
    }

    #[inline]
    fn zigzag(&mut self) -> Option<u64> {
        self.varint().map(|zigzag| (zigzag >> 1) ^ (zigzag & 1).wrapping_neg())
    }

    /// A negative number comes out huge, and so fails every check of a size.
    #[inline]
    pub fn integer(&mut self, kind: Kind) -> Option<u64> {
        if matches!(kind.0, 4..=6) { self.zigzag() } else { None }
    }

    pub fn binary(&mut self, kind: Kind) -> Option<&'a [u8]> {
        let len = if kind.0 == 8 { self.varint()? } else { return None };
        self.0.split_off(..usize::try_from(len).ok()?)
    }

    /// Reads a struct. `visit` gets each field's id, and must read or [`skip`](Self::skip) its value.
    #[inline]
    pub fn fields(
        &mut self,
        mut visit: impl FnMut(&mut Self, u64, Kind) -> Option<()>,
    ) -> Option<()> {
        let mut id = 0u64;
        while let tag @ 1.. = *self.0.split_off_first()? {
            id = if tag < 16 { self.zigzag()? } else { id.wrapping_add((tag >> 4).into()) };
            visit(self, id, Kind(tag & 15))?;
        }
        Some(())
    }

    /// Reads a list of structs. `visit` must read each.
    pub fn structs(
        &mut self,
        kind: Kind,
        mut visit: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let (len, element) = if kind.0 == 9 { self.list_header()? } else { return None };
        if len > 0 && !element.is_struct() {
            return None;
        }
        (0..len).try_for_each(|_| visit(self))
    }

    fn list_header(&mut self) -> Option<(u64, Kind)> {
        let tag = *self.0.split_off_first()?;
        let len = if tag >> 4 == 15 { self.varint()? } else { (tag >> 4).into() };
        Some((len, Kind(tag & 15)))
    }

    /// Passes over the value of a field.
    #[inline]
    pub fn skip(&mut self, kind: Kind) -> Option<()> {
        self.skip_at(kind, 0)
    }

    fn skip_at(&mut self, kind: Kind, depth: u8) -> Option<()> {
        let len = match kind.0 {
            // A field's tag holds its boolean.
            1 | 2 => 0,
            3 => 1,
            4..=6 => return self.varint().map(drop),
            7 => 8,
            8 => self.varint()?,
            13 => 16,
            _ if depth >= MAX_DEPTH => return None,
            9 | 10 => {
                let (len, element) = self.list_header()?;
                return (0..len).try_for_each(|_| self.skip_element(element, depth));
            }
            11 => {
                let len = self.varint()?;
                let kinds = if len > 0 { *self.0.split_off_first()? } else { 0 };
                return (0..len).try_for_each(|_| {
                    self.skip_element(Kind(kinds >> 4), depth)?;
                    self.skip_element(Kind(kinds & 15), depth)
                });
            }
            12 => return self.fields(|thrift, _, kind| thrift.skip_at(kind, depth + 1)),
            _ => return None,
        };
        self.0.split_off(..usize::try_from(len).ok()?).map(drop)
    }

    /// In a list or a map, a boolean takes a byte.
    fn skip_element(&mut self, kind: Kind, depth: u8) -> Option<()> {
        self.skip_at(if matches!(kind.0, 1 | 2) { Kind(3) } else { kind }, depth + 1)
    }
}
