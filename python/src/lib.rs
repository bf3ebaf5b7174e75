//! The private module `batchwell._native`. The typed package in `python/batchwell` is what users see.
//!
//! No thread of the engine ever calls Python. So none can wait for the GIL, at exit or at any other time.

mod arrays;
mod batch;
mod errors;
mod loader;
mod options;
mod settings;
mod source;
mod table;
mod transform;
mod waiting;

#[cfg(unix)]
mod lifeline;
#[cfg(unix)]
mod relay;

#[pyo3::pymodule(name = "_native", gil_used = false)]
mod native {
    #[pymodule_export]
    use crate::batch::{Batch, Checkpoint};
    #[cfg(unix)]
    #[pymodule_export]
    use crate::lifeline::exit_with_parent;
    #[pymodule_export]
    use crate::loader::{Loader, Pass, ranks_from_launcher};
    #[pymodule_export]
    use crate::options::{keywords, path_keywords};
    #[cfg(unix)]
    #[pymodule_export]
    use crate::relay::Relay;
    #[pymodule_export]
    use crate::source::Source;
    #[pymodule_export]
    use crate::table::Table;
    #[pymodule_export]
    use crate::transform::Transform;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
