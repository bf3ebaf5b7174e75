//! One array of a file.

use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::header::{Header, MAX_HEADER_BYTES, NPY_MAGIC};
use crate::error::require;
use crate::message::listing;
use crate::prepare::Loading;
use crate::storage::{Contents, File, Files, Listing, Sequential};
use crate::{BoxError, ByteSize, DType, Error, Result};

/// A larger array in a `.npz` file is mapped without being read through for its checksum.
const MAX_CHECKED_BYTES: usize = 256 << 20;
/// A cancellation is noticed after this much.
const UNPACKED_AT_ONCE: u64 = 4 << 20;

/// An array in a file, whose first axis counts the samples. Clones share it.
///
/// An uncompressed local array is mapped, so its file must not be changed while it is in use. Any
/// other is read into memory. Either byte order and Fortran order work; booleans are `u8`.
#[derive(Clone)]
pub struct ArrayFile {
    pub(crate) contents: Arc<Contents>,
    pub(crate) header: Header,
    pub(super) name: String,
}

impl ArrayFile {
    /// Opens a `.npy` or IDX file, compressed or not, or a `.npz` file with one array.
    ///
    /// # Errors
    /// If it cannot be read, is damaged, holds no numbers, or does not fit the memory it needs.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_any(path.as_ref(), None)
    }

    /// Opens the array with this name in a `.npz` file.
    ///
    /// # Errors
    /// As for [`open`](Self::open), and if there is no such array; the message lists them.
    pub fn open_npz(path: impl AsRef<Path>, array: &str) -> Result<Self> {
        Self::open_any(path.as_ref(), Some(array))
    }

    fn open_any(path: &Path, array: Option<&str>) -> Result<Self> {
        let files = Listing::of(path)?.choose("array file", |_| true)?.logged();
        require!(
            files.len() == 1,
            "{} array files were named; open each, and join them with `concat`",
            files.len()
        );
        Self::of_file(&files, 0, array)
    }

    pub(crate) fn of_file(files: &Files, number: usize, array: Option<&str>) -> Result<Self> {
        let name = files.describe(number);
        let (contents, header) = files
            .open(number)
            .map_err(Into::into)
            .and_then(|file| read(&file, array))
            .map_err(|cause| Error::at(&name, cause))?;
        Ok(Self { contents: Arc::new(contents), header, name })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.header.dtype
    }

    /// The shape, samples first.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }
}

fn read(file: &File, array: Option<&str>) -> Result<(Contents, Header), BoxError> {
    if file.head(2)? == b"PK" {
        return read_npz(Contents::of(file)?, array);
    }
    require!(array.is_none(), "it is not a .npz file, so its array has no name");
    let input = Sequential::open(file, None)?;
    if input.offset().is_none() {
        return unpack(input);
    }
    let contents = Contents::of(file)?;
    let header = whole(Header::parse(&contents)?, &contents)?;
    Ok((contents, header))
}

/// The header, if `bytes` hold its array and no other.
pub(super) fn whole(header: Header, bytes: &[u8]) -> Result<Header, BoxError> {
    let (shape, end, available) = (&header.shape, header.end, bytes.len());
    match bytes.get(end..) {
        None => Err(format!(
            "the file is cut off: the shape {shape:?} needs {end} bytes, but there are {available}"
        )
        .into()),
        Some(rest) if rest.starts_with(NPY_MAGIC) => {
            Err(format!("another array follows at byte {end}; save each to a file of its own")
                .into())
        }
        Some(_) => Ok(header),
    }
}

/// Memory grows only as bytes arrive, so a false shape costs nothing.
fn unpack(mut input: impl Read) -> Result<(Contents, Header), BoxError> {
    let mut bytes = Vec::new();
    (&mut input).take(MAX_HEADER_BYTES).read_to_end(&mut bytes)?;
    let (header, mut loading) = (Header::parse(&bytes)?, Loading::new("store it uncompressed"));
    let size = ByteSize(header.end as u64);
    loading
        .grow_to(size.0)
        .map_err(|cause| Error::at(format_args!("the array unpacks to {size}"), cause))?;
    // A little more, so that the decoder reaches its checksum, or another array.
    let mut rest = input.take((header.end + NPY_MAGIC.len()).saturating_sub(bytes.len()) as u64);
    while (&mut rest).take(UNPACKED_AT_ONCE).read_to_end(&mut bytes)? > 0 {
        crate::system::interrupt::check(Duration::ZERO)?;
    }
    let header = whole(header, &bytes)?;
    Ok((Contents::Owned { bytes, _loading: loading }, header))
}

fn read_npz(contents: Contents, array: Option<&str>) -> Result<(Contents, Header), BoxError> {
    let damaged =
        |cause: zip::result::ZipError| format!("the .npz file is cut off or damaged: {cause}");
    let mut archive = zip::ZipArchive::new(Cursor::new(&*contents)).map_err(damaged)?;
    let names = archive
        .file_names()
        .map(|name| Ok(name?.trim_end_matches(".npy").to_owned()))
        .collect::<Result<Vec<_>, _>>()
        .map_err(damaged)?;
    let found = array.map_or((names.len() == 1).then_some(0), |array| {
        names.iter().position(|name| name == array)
    });
    let number = found.ok_or_else(|| {
        Error::config(format_args!("name one of its arrays: {}", listing(&names)))
    })?;
    let entry = archive.by_index(number).map_err(damaged)?;
    let Some(start) =
        entry.data_start().filter(|_| entry.compression() == zip::CompressionMethod::Stored)
    else {
        return unpack(entry);
    };
    let stored = contents
        .get(start as usize..)
        .and_then(|rest| rest.get(..entry.size() as usize))
        .ok_or("the .npz file is cut off")?;
    let header = whole(Header::parse(stored)?, stored)?;
    if stored.len() <= MAX_CHECKED_BYTES {
        let mut sum = flate2::Crc::new();
        sum.update(stored);
        if sum.sum() != entry.crc32() {
            return Err("the .npz file is damaged: the array does not match its checksum".into());
        }
    }
    drop(entry);
    Ok((
        contents,
        Header { start: header.start + start as usize, end: header.end + start as usize, ..header },
    ))
}

impl std::fmt::Debug for ArrayFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ArrayFile({}: {} {:?})", self.name, self.dtype(), self.shape())
    }
}
