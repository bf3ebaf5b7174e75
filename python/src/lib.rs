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
    use pyo3::prelude::*;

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

    /// Video is decoded by the FFmpeg in PyAV's wheel. PyAV itself is not imported.
    #[pymodule_init]
    fn find_pyav(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let spec = module.py().import("importlib.util")?.call_method1("find_spec", ("av",));
        let origin = spec.and_then(|spec| spec.getattr("origin")?.extract::<std::path::PathBuf>());
        if let Some(package) = origin.as_deref().ok().and_then(std::path::Path::parent) {
            batchwell::open::look_for_pyav_in(package);
        }
        Ok(())
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
