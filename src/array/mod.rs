//! Arrays in files: NumPy's `.npy` and `.npz`, and MNIST's IDX.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # std::fs::write("t10k-images-idx3-ubyte.gz", [0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 9])?;
//! # std::fs::write("t10k-labels-idx1-ubyte.gz", [0, 0, 8, 1, 0, 0, 0, 1, 7])?;
//! use batchwell::array::ArrayFile;
//! use batchwell::ndarray::{Ix0, Ix2};
//!
//! let images = ArrayFile::open("t10k-images-idx3-ubyte.gz")?.dataset::<u8, Ix2>("image")?;
//! let labels = ArrayFile::open("t10k-labels-idx1-ubyte.gz")?.dataset::<u8, Ix0>("label")?;
//! let digits = batchwell::zip((images, labels))?;
//! # Ok::<(), batchwell::BoxError>(())
//! ```

mod dataset;
mod file;
mod header;
#[cfg(feature = "open")]
pub(crate) mod megatron;
#[cfg(feature = "open")]
mod output;

pub use dataset::FileDataset;
pub use file::ArrayFile;
pub use header::npy_header;
#[cfg(feature = "open")]
pub(crate) use output::ArrayOutput;
