//! A local file or a remote object.

use std::ops::Range;
use std::sync::Arc;

use super::Urgency;
use crate::Ahead;

#[derive(Clone)]
pub(super) enum Handle {
    Local(Arc<std::fs::File>),
    #[cfg(feature = "_remote")]
    Remote(Arc<super::remote::Object>),
}

impl Handle {
    /// The piece of a remote file that holds the front of `range`, and that piece's own range.
    #[cfg_attr(not(feature = "_remote"), allow(unused_variables))]
    pub fn hold(&self, range: Range<u64>, urgency: Urgency) -> Option<(Range<u64>, Ahead)> {
        match self {
            Self::Local(_) => None,
            #[cfg(feature = "_remote")]
            Self::Remote(object) => object.hold(range, urgency),
        }
    }
}
