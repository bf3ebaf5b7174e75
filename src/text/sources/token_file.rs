//! Windows over files of tokens.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use ndarray::Ix1;

use crate::error::require;
use crate::source::Opaque;
use crate::storage::kinds::{LLM_C_MARKS, extension, without_compression};
use crate::storage::{Chosen, Contents, Files, Kind, Listing};
use crate::{BoxError, Context, DType, Dataset, Error, Field, Result, Row, SourceInfo};

/// Windows over one or many files of tokens, as the field `input_ids`.
///
/// A file is flat, with little-endian `u16` or `u32`. Or it has a header that tells the type: llm.c's,
/// or with the feature `array` that of a `.npy` file of integers. A local file is mapped, so it must not be changed while it is in use. Clones share it.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// # std::fs::write("train.bin", [0; 2 * 2049])?;
/// use batchwell::{DType, text::TokenFile};
/// // One token more than the context, since each position predicts the next.
/// let windows = TokenFile::open("train.bin", DType::U16, 1025, 1024)?;
/// assert_eq!(batchwell::Dataset::len(&windows), 2); // from 2049 tokens
/// # Ok::<(), batchwell::BoxError>(())
/// ```
#[derive(Clone)]
pub struct TokenFile {
    shards: Arc<[TokenShard]>,
    /// The windows up to the end of each shard.
    ends: Arc<[usize]>,
    window: usize,
    stride: usize,
}

struct TokenShard {
    contents: Arc<Contents>,
    /// Where the tokens are in it.
    bytes: Range<usize>,
    dtype: DType,
}

impl TokenFile {
    /// Windows of `window` tokens, one every `stride`. No window spans two files, so each file's
    /// tokens after its last whole one are left out. `dtype` is that of flat files.
    ///
    /// # Errors
    /// If a file does not hold whole tokens, or all are shorter than a window.
    pub fn open(
        path: impl AsRef<Path>,
        dtype: DType,
        window: usize,
        stride: usize,
    ) -> Result<Self> {
        let files = Self::files_in(Listing::of(path.as_ref())?)?.logged();
        Self::of_files(&files, dtype, window, stride)
    }

    /// Those that are named as token files or arrays, or else all.
    pub(crate) fn files_in(listing: Listing) -> Result<Chosen> {
        let is_named = |path: &str| Kind::of_name(path) == Some(Kind::Tokens) || is_npy(path);
        let has_named = listing.files.names().any(|path| is_named(&path));
        let is_sole = listing.files.len() == 1;
        let may_be_tokens =
            |path: &str| is_sole || Kind::of_name(path).is_none() || path.ends_with(".tokens");
        listing.choose(
            "token files",
            |path| if has_named { is_named(path) } else { may_be_tokens(path) },
        )
    }

    pub(crate) fn of_files(
        files: &Files,
        dtype: DType,
        window: usize,
        stride: usize,
    ) -> Result<Self> {
        use DType::{I16, I32, I64, U8, U16, U32};
        require!(
            matches!(dtype, U8 | U16 | U32 | I16 | I32 | I64),
            "a token file holds integers such as u16 or u32, not {dtype}"
        );
        require!(window > 0 && stride > 0, "the window and the stride must be at least 1");
        let shards = (0..files.len()).map(|number| TokenShard::open(files, number, dtype));
        let shards: Arc<[_]> = shards.collect::<Result<_>>()?;
        let mut end = 0;
        let ends = shards.iter().map(|shard| {
            end += shard.tokens().checked_sub(window).map_or(0, |rest| rest / stride + 1);
            end
        });
        let ends = ends.collect();
        if end == 0 {
            let tokens = shards[0].tokens();
            return Err(Error::at(
                files.describe(0),
                format!("its {tokens} tokens are fewer than a window of {window}"),
            ));
        }
        Ok(Self { shards, ends, window, stride })
    }
}

fn is_npy(path: &str) -> bool {
    extension(without_compression(path)) == "npy"
}

impl TokenShard {
    fn open(files: &Files, number: usize, flat_dtype: DType) -> Result<Self> {
        let fail = |cause: BoxError| Error::at(files.describe(number), cause);
        let name = files.name(number);
        let file = files.open(number).map_err(|cause| fail(cause.into()))?;
        if is_npy(&name) || file.head(6).map_err(|cause| fail(cause.into()))? == b"\x93NUMPY" {
            return Self::of_array(files, number);
        } else if !name.ends_with(without_compression(&name)) {
            return Err(fail("a token file is mapped, so it must not be compressed".into()));
        }
        let contents = Contents::of(&file).map_err(|cause| fail(cause.into()))?;
        Self::of_contents(contents, flat_dtype).map_err(fail)
    }

    fn of_contents(contents: Contents, flat_dtype: DType) -> Result<Self, BoxError> {
        /// 256 numbers of 32 bits: a mark, a version, the count of tokens, and zeros.
        const LLM_C_HEADER_BYTES: usize = 1024;
        let mark = LLM_C_MARKS.iter().position(|mark| contents.starts_with(mark));
        let (start, dtype) = mark
            .map_or((0, flat_dtype), |mark| (LLM_C_HEADER_BYTES, [DType::U16, DType::U32][mark]));
        let len = contents.len().checked_sub(start).ok_or("its llm.c header is cut off")?;
        if len % dtype.size() != 0 {
            return Err(format!("its {len} bytes are not a whole number of {dtype} tokens").into());
        }
        let stated = mark.map(|_| u32::from_le_bytes(contents.as_chunks().0[2]) as usize);
        if let Some(stated) = stated.filter(|&stated| stated != len / dtype.size()) {
            return Err(format!(
                "its llm.c header states {stated} tokens, but it has {}",
                len / dtype.size()
            )
            .into());
        }
        Ok(Self { bytes: start..contents.len(), contents: Arc::new(contents), dtype })
    }

    #[cfg(feature = "array")]
    fn of_array(files: &Files, number: usize) -> Result<Self> {
        use DType::{I16, I32, I64, U8, U16, U32};
        let crate::array::ArrayFile { contents, header, .. } =
            crate::array::ArrayFile::of_file(files, number, None)?;
        let is_in_order = !header.is_big_endian && (!header.is_fortran || header.shape.len() == 1);
        if !is_in_order || !matches!(header.dtype, U8 | U16 | U32 | I16 | I32 | I64) {
            let cause = format!(
                "it holds {}, but tokens are little-endian integers in row-major order",
                header.dtype
            );
            return Err(Error::at(files.describe(number), cause));
        }
        Ok(Self { contents, bytes: header.start..header.end, dtype: header.dtype })
    }

    #[cfg(not(feature = "array"))]
    fn of_array(files: &Files, number: usize) -> Result<Self> {
        Err(Error::at(
            files.describe(number),
            "reading a .npy file needs batchwell's `array` feature",
        ))
    }

    fn tokens(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    fn copy(&self, first: usize, ids: &mut [i64]) {
        fn widen<const N: usize, T: Into<i64>>(
            bytes: &[u8],
            ids: &mut [i64],
            read: impl Fn([u8; N]) -> T,
        ) {
            ids.iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(id, &token)| *id = read(token).into());
        }
        let bytes = &self.contents[self.bytes.start + first * self.dtype.size()..];
        match self.dtype {
            DType::U8 => widen(bytes, ids, u8::from_le_bytes),
            DType::U16 => widen(bytes, ids, u16::from_le_bytes),
            DType::I16 => widen(bytes, ids, i16::from_le_bytes),
            DType::U32 => widen(bytes, ids, u32::from_le_bytes),
            DType::I32 => widen(bytes, ids, i32::from_le_bytes),
            _ => widen(bytes, ids, i64::from_le_bytes),
        }
    }
}

impl Dataset for TokenFile {
    type Layout = Field<i64, Ix1>;
    type State = Opaque;

    fn len(&self) -> usize {
        self.ends[self.ends.len() - 1]
    }

    fn layout(&self) -> Self::Layout {
        Field::new("input_ids", [self.window])
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        out: Row<'_, Self::Layout>,
        _: &mut Opaque,
        _: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let shard = self.ends.partition_point(|&end| end <= index);
        let window = index - shard.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.shards[shard]
            .copy(window * self.stride, out.into_slice().ok_or("the row is not contiguous")?);
        Ok(())
    }

    fn info(&self) -> SourceInfo {
        let mut info = SourceInfo { fingerprint: self.stride as u64, ..SourceInfo::default() };
        self.shards
            .iter()
            .for_each(|shard| shard.contents.count_in(shard.bytes.clone(), &mut info));
        info
    }
}

debug_by_name!(TokenFile);
