//! A `.npy` file for each sample.

use std::sync::Arc;

use super::file::whole;
use super::header::Header;
use crate::order::fingerprint;
use crate::source::Opaque;
use crate::storage::Files;
use crate::{
    Ahead, BoxError, Context, Dataset, DynLayout, Error, Field, FieldSpec, FieldsMut, Result,
    SourceInfo, Stage,
};

const MAX_HEADER_BYTES: u64 = 1 << 16;
/// This many files are compared on opening, so that a folder of unlike arrays is refused at once.
const PROBED_FILES: usize = 4;

/// The fields are `data`, and `label` if there are labels.
pub(crate) struct SampleFiles {
    files: Files,
    labels: Option<Arc<[u32]>>,
    /// That of the first file, which every other must match.
    data: FieldSpec,
    file_bytes: u64,
}

impl SampleFiles {
    pub fn new(files: Files, labels: Option<Arc<[u32]>>) -> Result<Self> {
        let probed: Vec<_> = (0..files.len().min(PROBED_FILES)).collect();
        let heads: Vec<_> = files.heads(&probed, MAX_HEADER_BYTES).collect();
        let mut headers = heads.into_iter().map(|head| Header::parse(&head?.0));
        let first = headers.next().unwrap_or_else(|| Err("there is no file".into()));
        let first = first.map_err(|cause| Error::at(files.describe(0), cause))?;
        let data = FieldSpec::new("data", first.dtype, &first.shape);
        let samples = Self { files, labels, data, file_bytes: first.end as u64 };
        // A damaged file is a bad sample, which the error policy may skip.
        for (number, header) in (1..).zip(headers).filter_map(|(n, header)| Some((n, header.ok()?)))
        {
            samples.check(&header).map_err(|cause| {
                let advice = "each file is taken for one sample; to read one array, name it (and its --labels)";
                Error::at(samples.files.describe(number), format!("{cause}; {advice}"))
            })?;
        }
        Ok(samples)
    }

    fn check(&self, Header { dtype, shape, .. }: &Header) -> Result<(), String> {
        let (first_dtype, first_shape) = (self.data.dtype(), self.data.shape());
        if (*dtype, &shape[..]) == (first_dtype, first_shape) {
            return Ok(());
        }
        let first = self.files.describe(0);
        Err(format!(
            "it is {dtype} of shape {shape:?}, but {first} is {first_dtype} of shape {first_shape:?}"
        ))
    }
}

impl Dataset for SampleFiles {
    type Layout = DynLayout;
    type State = Opaque;

    fn len(&self) -> usize {
        self.files.len()
    }

    fn layout(&self) -> DynLayout {
        let label = self.labels.iter().map(|_| Field::<i64, _>::new("label", []).into());
        DynLayout::new([self.data.clone()].into_iter().chain(label))
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        mut out: FieldsMut<'_>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        cx.stage(Stage::Read);
        let file = self.files.open(index)?;
        // A larger file is of another shape, which its header tells.
        let len = file.len().min(self.file_bytes + MAX_HEADER_BYTES);
        cx.arena.claim(len)?;
        let bytes = cx.arena().alloc_slice_fill_copy(len as usize, 0);
        file.read_exact_at(bytes, 0)?;
        cx.stage(Stage::Decode);
        let header = Header::parse(bytes)?;
        self.check(&header)?;
        let mut header = whole(header, bytes)?;
        header.shape.insert(0, 1);
        header.copy_sample(bytes, 0, out.next().ok_or("the row has no fields")?.into_bytes());
        if let (Some(labels), Some(label)) = (&self.labels, out.next()) {
            label.into_slice()?.fill(i64::from(labels[index]));
        }
        Ok(())
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        self.files.fetch_ahead(index)
    }

    fn describe(&self, index: usize) -> Option<String> {
        Some(self.files.describe(index))
    }

    fn info(&self) -> SourceInfo {
        let labels = self.labels.as_deref().unwrap_or_default();
        SourceInfo {
            fingerprint: fingerprint(
                labels.iter().map(|&label| label.into()).chain([self.files.fingerprint()]),
            ),
            scratch_bytes: self.file_bytes,
            held_bytes: self.files.held_bytes() + size_of_val(labels) as u64,
            fetch_bytes: self.files.fetch_bytes(),
            ..SourceInfo::default()
        }
    }
}
