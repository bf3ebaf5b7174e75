//! Arrays in files: NumPy's `.npy` and `.npz`, and MNIST's IDX.
//!
//! ```no_run
//! use batchwell::array::ArrayFile;
//! use batchwell::ndarray::{Ix0, Ix2};
//!
//! let images = ArrayFile::open("t10k-images-idx3-ubyte.gz")?.dataset::<u8, Ix2>("image")?;
//! let labels = ArrayFile::open("t10k-labels-idx1-ubyte.gz")?.dataset::<u8, Ix0>("label")?;
//! let digits = batchwell::zip((images, labels))?;
//! # Ok::<(), batchwell::Error>(())
//! ```

mod dataset;
mod file;
mod header;

pub use dataset::FileDataset;
pub use file::ArrayFile;
#[doc(hidden)]
pub use header::npy_header;
