//! Sizes as people write them.

use std::fmt;

/// A number of bytes that prints in decimal units, and is read in those or in binary ones.
///
/// ```
/// use batchwell::ByteSize;
/// assert_eq!(ByteSize(1_500_000).to_string(), "1.5 MB");
/// assert_eq!("2KiB".parse::<ByteSize>()?, ByteSize(2048));
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.0 as f64;
        f.pad(&match self.0 {
            ..1_000 => format!("{bytes} B"),
            1_000..1_000_000 => format!("{:.1} kB", bytes / 1e3),
            1_000_000..1_000_000_000 => format!("{:.1} MB", bytes / 1e6),
            _ => format!("{:.2} GB", bytes / 1e9),
        })
    }
}

impl std::str::FromStr for ByteSize {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        match text.parse::<bytesize::ByteSize>() {
            Ok(size) => Ok(Self(size.as_u64())),
            Err(_) => Err(crate::Error::config("write a size as in 500MB, 2GB or 1.5GiB")),
        }
    }
}
