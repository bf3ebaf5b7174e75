//! Hides what a built-in source keeps.

/// The state, reader or block of a built-in source. Users can pass it on but not look inside, so
/// its contents are free to change.
#[derive(Debug, Default)]
pub struct Opaque<T = ()>(pub(crate) T);
