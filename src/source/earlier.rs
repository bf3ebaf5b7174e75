//! A source as release 0.2.0 read it.

use std::sync::Arc;

use super::{IntoSource, Source};
use crate::{DynLayout, Result};

/// Opens a source again with the rows and the order that it had in 0.2.0, where those have changed to
/// mend a fault. Only a checkpoint of that release asks for it.
#[derive(Clone)]
pub(crate) struct Earlier(Arc<dyn Fn() -> Result<Source<DynLayout>> + Send + Sync>);

impl Earlier {
    pub fn new<M, S: IntoSource<M>>(open: impl Fn() -> Result<S> + Send + Sync + 'static) -> Self {
        Self(Arc::new(move || Ok(open()?.into_source().into_dyn())))
    }

    pub fn open(&self) -> Result<Source<DynLayout>> {
        self.0()
    }
}

debug_by_name!(Earlier);
