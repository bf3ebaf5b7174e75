//! Windows over a file of tokens.

use std::path::Path;
use std::sync::Arc;

use ndarray::Ix1;

use crate::error::require;
use crate::source::Opaque;
use crate::storage::{Contents, Files};
use crate::{BoxError, Context, DType, Dataset, Error, Field, Result, Row, SourceInfo};

/// Windows over a flat file of little-endian `u16` or `u32` tokens, as the field `input_ids`.
///
/// A local file is mapped, so it must not be changed while it is in use. Clones share it.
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
    contents: Arc<Contents>,
    token_bytes: usize,
    window: usize,
    stride: usize,
}

impl TokenFile {
    /// Windows of `window` tokens, one every `stride`. Tokens after the last whole one are left out.
    ///
    /// # Errors
    /// If it is not one file of whole tokens of that type, or is shorter than a window.
    pub fn open(
        path: impl AsRef<Path>,
        dtype: DType,
        window: usize,
        stride: usize,
    ) -> Result<Self> {
        require!(
            matches!(dtype, DType::U16 | DType::U32),
            "a token file holds u16 or u32, not {dtype}"
        );
        require!(window > 0 && stride > 0, "the window and the stride must be at least 1");
        let files = Files::find(&path, |_| true)?.require_some(path.as_ref(), "token file")?;
        require!(
            files.len() == 1,
            "{} token files were named; open each, and join them with `concat`",
            files.len()
        );
        let fail = |cause: BoxError| Error::at(files.describe(0), cause);
        let contents = files
            .open(0)
            .and_then(|file| Contents::of(&file))
            .map_err(|cause| fail(cause.into()))?;
        let (bytes, token_bytes) = (contents.len(), dtype.size());
        if contents.starts_with(b"\x93NUMPY") {
            return Err(fail(
                "it is a .npy file, whose header would be read as tokens; save it with `tofile`"
                    .into(),
            ));
        } else if bytes % token_bytes != 0 || bytes / token_bytes < window {
            return Err(fail(format!("its {bytes} bytes are not a whole number of {dtype} tokens, or fewer than a window of {window}").into()));
        }
        Ok(Self { contents: Arc::new(contents), token_bytes, window, stride })
    }
}

impl Dataset for TokenFile {
    type Layout = Field<i64, Ix1>;
    type State = Opaque;

    fn len(&self) -> usize {
        (self.contents.len() / self.token_bytes - self.window) / self.stride + 1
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
        let bytes = &self.contents[index * self.stride * self.token_bytes..];
        let ids = out.into_slice().ok_or("the row is not contiguous")?.iter_mut();
        match self.token_bytes {
            2 => ids
                .zip(bytes.as_chunks().0)
                .for_each(|(id, &token)| *id = u16::from_le_bytes(token).into()),
            _ => ids
                .zip(bytes.as_chunks().0)
                .for_each(|(id, &token)| *id = u32::from_le_bytes(token).into()),
        }
        Ok(())
    }

    fn info(&self) -> SourceInfo {
        let mut info = SourceInfo { fingerprint: self.stride as u64, ..SourceInfo::default() };
        self.contents.count_in(0..self.contents.len(), &mut info);
        info
    }
}

debug_by_name!(TokenFile);
