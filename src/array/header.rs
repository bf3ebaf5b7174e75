//! The headers of `.npy` and IDX files.

use crate::{BoxError, DType, Error, Result};

pub(super) const NPY_MAGIC: &[u8] = b"\x93NUMPY";
pub(super) const MAX_HEADER_BYTES: u64 = 1 << 16;
const MAX_AXES: usize = 32;
const NPY_TYPES: [(&str, DType); 12] = {
    use DType::*;
    [
        ("u1", U8),
        ("b1", U8),
        ("i1", I8),
        ("u2", U16),
        ("i2", I16),
        ("u4", U32),
        ("i4", I32),
        ("u8", U64),
        ("i8", I64),
        ("f2", F16),
        ("f4", F32),
        ("f8", F64),
    ]
};

#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub is_big_endian: bool,
    pub is_fortran: bool,
    /// Where the elements start, and where they end.
    pub start: usize,
    pub end: usize,
}

impl Header {
    /// Needs only the file's first bytes.
    pub fn parse(bytes: &[u8]) -> Result<Self, BoxError> {
        let mut header = match bytes {
            _ if bytes.starts_with(NPY_MAGIC) => parse_npy(bytes)?,
            [0, 0, ..] => parse_idx(bytes).ok_or("the IDX header is cut off or damaged")?,
            _ => return Err("it is not a .npy, .npz or IDX file".into()),
        };
        if !(1..=MAX_AXES).contains(&header.shape.len()) {
            return Err(format!(
                "the array has {} axes; it needs 1 to {MAX_AXES}",
                header.shape.len()
            )
            .into());
        }
        let size = |least: usize| {
            header
                .shape
                .iter()
                .try_fold(header.dtype.size(), |size, &len| size.checked_mul(len.max(least)))
        };
        let end = size(1).and(size(0)).and_then(|size| size.checked_add(header.start));
        header.end = end.ok_or_else(|| format!("the shape {:?} overflows", header.shape))?;
        Ok(header)
    }
}

fn parse_idx(bytes: &[u8]) -> Option<Header> {
    let &[_, _, code, axes] = bytes.first_chunk()?;
    let dtype = match code {
        8 => DType::U8,
        9 => DType::I8,
        11 => DType::I16,
        12 => DType::I32,
        13 => DType::F32,
        14 => DType::F64,
        _ => return None,
    };
    let lens = bytes[4..].as_chunks().0.get(..axes.into())?;
    let shape = lens.iter().map(|&len| u32::from_be_bytes(len) as usize).collect();
    Some(Header {
        dtype,
        shape,
        is_big_endian: true,
        is_fortran: false,
        start: 4 + 4 * lens.len(),
        end: 0,
    })
}

fn parse_npy(bytes: &[u8]) -> Result<Header, BoxError> {
    const DAMAGED: &str = "the .npy header is cut off or damaged";
    let (len, at) = match bytes[NPY_MAGIC.len()..] {
        [1, _, a, b, ..] => (u16::from_le_bytes([a, b]).into(), 10),
        [2 | 3, _, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]) as usize, 12),
        _ => return Err(DAMAGED.into()),
    };
    let text = String::from_utf8_lossy(bytes[at..].get(..len).ok_or(DAMAGED)?).replace('"', "'");
    let value =
        |key: &str| Some(text.split_once(key)?.1.trim_start().strip_prefix(':')?.trim_start());
    let quoted = value("'descr'")
        .ok_or(DAMAGED)?
        .strip_prefix('\'')
        .and_then(|rest| rest.split('\'').next());
    let descr =
        quoted.ok_or("an array of records is not supported; save each field as an array")?;
    let found =
        NPY_TYPES.iter().find(|(code, _)| *code == descr.trim_start_matches(['<', '>', '|', '=']));
    let dtype = found
        .ok_or_else(|| format!("the element type {descr:?} is not a number that a batch can hold"))?
        .1;
    let lens = value("'shape'")
        .and_then(|rest| rest.strip_prefix('(')?.split_once(')'))
        .ok_or(DAMAGED)?
        .0
        .split(',');
    // Python 2 wrote long integers with an L.
    let shape = lens
        .map(|len| len.trim().trim_end_matches('L'))
        .filter(|len| !len.is_empty())
        .map(str::parse)
        .collect::<Result<_, _>>();
    let is_fortran = value("'fortran_order'").ok_or(DAMAGED)?.starts_with("True");
    let is_big_endian =
        descr.starts_with('>') || (cfg!(target_endian = "big") && !descr.starts_with('<'));
    Ok(Header {
        dtype,
        shape: shape.map_err(|_| DAMAGED)?,
        is_big_endian,
        is_fortran,
        start: at + len,
        end: 0,
    })
}

/// The header of a `.npy` file for row-major elements in this machine's byte order.
///
/// Its length depends only on the number of axes, so it can be written again once a count is known.
///
/// # Errors
/// For `bf16`, which NumPy does not have, and for more than 32 axes.
#[doc(hidden)]
pub fn npy_header(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let found =
        NPY_TYPES.iter().find(|&&(_, own)| own == dtype).filter(|_| shape.len() <= MAX_AXES);
    let (code, _) = found.ok_or_else(|| {
        Error::config(format_args!("a .npy file cannot hold {dtype} in {} axes", shape.len()))
    })?;
    let order = if dtype.size() == 1 {
        '|'
    } else if cfg!(target_endian = "big") {
        '>'
    } else {
        '<'
    };
    let lens: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let text = format!(
        "{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({}), }}",
        lens.trim_end()
    );
    let len = (72 + 22 * shape.len()).next_multiple_of(64) - 10;
    Ok([
        NPY_MAGIC,
        &[1, 0],
        &(len as u16).to_le_bytes(),
        format!("{text:<0$}\n", len - 1).as_bytes(),
    ]
    .concat())
}
