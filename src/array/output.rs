//! The field `data`, from a `.npy` file in each record.

use super::file::whole;
use super::header::{Header, MAX_HEADER_BYTES};
use crate::message::option;
use crate::record::{Key, Output, Record, Records, Value, next_field};
use crate::{Ahead, BoxError, Context, Error, FieldSpec, FieldsMut, Result, SourceInfo, Stage};

pub(crate) struct ArrayOutput {
    key: Key,
    /// The type and shape of the first file's array, which every other must match.
    data: FieldSpec,
    first: String,
    file_bytes: u64,
}

impl ArrayOutput {
    pub const MAX_HEADER_BYTES: u64 = MAX_HEADER_BYTES;

    /// `heads` has the names and the first bytes of a few files, so that unlike arrays are refused at once.
    pub fn new(key: Key, heads: Vec<(String, Vec<u8>)>) -> Result<Self> {
        let (first, head) =
            heads.first().cloned().ok_or_else(|| Error::data("no array can be read"))?;
        let header = Header::parse(&head).map_err(|cause| Error::at(&first, cause))?;
        let data = FieldSpec::new("data", header.dtype, &header.shape);
        let output = Self { key, data, first, file_bytes: header.end as u64 };
        // A damaged file is a bad sample, which the error policy may skip.
        for (name, header) in
            heads.iter().filter_map(|(name, head)| Some((name, Header::parse(head).ok()?)))
        {
            output.require_alike(&header).map_err(|cause| {
                Error::at(
                    name,
                    format!(
                        "{cause}; each file is taken for one sample; \
                 to read one array, name it (and its {})",
                        option("labels")
                    ),
                )
            })?;
        }
        Ok(output)
    }

    fn require_alike(&self, Header { dtype, shape, .. }: &Header) -> Result<(), String> {
        let (first, first_dtype, first_shape) = (&self.first, self.data.dtype(), self.data.shape());
        match (*dtype, &shape[..]) == (first_dtype, first_shape) {
            true => Ok(()),
            false => Err(format!(
                "it is {dtype} of shape {shape:?}, but {first} is {first_dtype} of shape {first_shape:?}"
            )),
        }
    }
}

impl Output for ArrayOutput {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        Ok(vec![self.data.clone()])
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        cx.stage(Stage::Read);
        let bytes = match record.get(&self.key)? {
            Value::Bytes(bytes) => bytes,
            Value::File(files, number) => {
                let file = files.open(number)?;
                // A larger file is of another shape, which its header tells.
                let bytes = cx
                    .arena
                    .to_overwrite(file.len().min(self.file_bytes + MAX_HEADER_BYTES) as usize)?;
                file.read_exact_at(bytes, 0)?;
                bytes
            }
            _ => return Err("it holds no array".into()),
        };
        cx.stage(Stage::Decode);
        let header = Header::parse(bytes)?;
        self.require_alike(&header)?;
        let mut header = whole(header, bytes)?;
        header.shape.insert(0, 1);
        header.copy_sample(bytes, 0, next_field(row)?.into_bytes());
        Ok(())
    }

    fn describe(&self, _: Option<&dyn Records>, info: &mut SourceInfo) {
        info.scratch_bytes += self.file_bytes;
    }

    fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        match record.get(&self.key) {
            Ok(Value::File(files, number)) => files.fetch_ahead(number),
            _ => Ahead::default(),
        }
    }
}
