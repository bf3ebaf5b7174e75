//! The size that the rows of a field have now.

use std::sync::atomic::AtomicU64;

use super::FieldSpec;

/// How large the rows of one field are. They are smaller than the most only once they are padded.
#[derive(Debug)]
pub(super) struct Extent {
    pub items: usize,
    /// The items that a row can hold.
    pub room: usize,
    /// The height and width, of a field that varies in those.
    pub plane: Option<[usize; 2]>,
    pub row_bytes: usize,
    /// The height and the width that the rows have stated, in 32 bits each, or 0.
    pub stated_plane: AtomicU64,
}

impl Extent {
    /// It is never larger than the field's own shape or than `room`, so rows stay within their place.
    pub fn new(spec: &FieldSpec, room: usize, items: usize, plane: Option<[usize; 2]>) -> Self {
        assert!(items <= room);
        assert!(spec.axes(items, plane).zip(spec.shape()).all(|(len, &most)| len <= most));
        Self {
            items,
            room,
            plane,
            stated_plane: 0.into(),
            row_bytes: spec.axes(items, plane).product::<usize>() * spec.dtype().size(),
        }
    }
}
