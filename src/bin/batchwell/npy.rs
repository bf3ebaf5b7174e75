//! A field's file, which grows batch by batch: a `.npy` file, or for strings a line of JSON for each row.

use std::borrow::Cow;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use batchwell::array::npy_header;
use batchwell::{AtomicFile, Content, DType, FieldSpec, FieldView, bf16};

use crate::outcome::Outcome;
use crate::values;

pub struct NpyFile {
    file: AtomicFile,
    spec: FieldSpec,
    pub is_boolean: bool,
    pub rows: usize,
    /// A padded field waits here, with each batch's shape, until its largest is known.
    spool: Option<BufWriter<std::fs::File>>,
    batches: Vec<Vec<usize>>,
}

pub fn file_name(spec: &FieldSpec) -> String {
    format!("{}.{}", spec.name(), if spec.content().is_string() { "jsonl" } else { "npy" })
}

impl NpyFile {
    pub fn create(folder: &Path, spec: &FieldSpec) -> Outcome<Self> {
        let file = AtomicFile::create(folder.join(file_name(spec)))?;
        let spool = spec
            .pad_value()
            .filter(|_| !spec.content().is_string())
            .map(|_| tempfile::tempfile_in(folder).map(BufWriter::new))
            .transpose()
            .map_err(|cause| cannot_write(spec, cause))?;
        let mut npy = Self {
            file,
            spec: spec.clone(),
            is_boolean: spec.content() == Content::Truths,
            rows: 0,
            spool,
            batches: Vec::new(),
        };
        npy.write_header(spec.shape().to_vec()).map(|()| npy)
    }

    fn write_header(&mut self, mut shape: Vec<usize>) -> Outcome {
        if self.spec.content().is_string() {
            return Ok(());
        }
        shape.insert(0, self.rows);
        let mut header = npy_header(
            if self.spec.dtype() == DType::BF16 { DType::F32 } else { self.spec.dtype() },
            &shape,
        )?;
        if let Some(at) = header.windows(2).position(|code| self.is_boolean && code == b"u1") {
            header[at] = b'b';
        }
        self.file.rewind()?;
        Ok(self.file.write_all(&header)?)
    }

    pub fn append_rows(&mut self, rows: usize, bytes: &[u8]) -> Outcome {
        self.rows += rows;
        Ok(self.file.write_all(bytes)?)
    }

    pub fn append(&mut self, field: FieldView<'_>) -> Outcome {
        if self.spec.content().is_string() {
            return Ok(values::strings(field)?
                .iter()
                .try_for_each(|row| writeln!(self.file, "{row}"))?);
        }
        let (shape, bytes) = (field.shape(), self.as_written(field.bytes()));
        let Some(spool) = &mut self.spool else { return self.append_rows(shape[0], &bytes) };
        self.batches.push(shape);
        spool.write_all(&bytes).map_err(|cause| cannot_write(&self.spec, cause))
    }

    fn as_written<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let widen = |bits: &[u8; 2]| bf16::from_ne_bytes(*bits).to_f32().to_ne_bytes();
        match self.spec.dtype() {
            DType::BF16 => bytes.as_chunks().0.iter().flat_map(widen).collect(),
            _ => bytes.into(),
        }
    }

    pub fn finish(mut self) -> Outcome<AtomicFile> {
        let mut shape = self.spec.shape().to_vec();
        if let Some(spool) = self.spool.take() {
            let mut spool = BufReader::new(
                spool.into_inner().map_err(|cause| cannot_write(&self.spec, cause.into_error()))?,
            );
            spool.rewind()?;
            for (axis, len) in shape.iter_mut().enumerate() {
                let without_batches = if axis == 0 { 0 } else { *len };
                *len =
                    self.batches.iter().map(|own| own[axis + 1]).max().unwrap_or(without_batches);
            }
            let pad = self.as_written(self.spec.pad_value().unwrap_or_default()).into_owned();
            for own in std::mem::take(&mut self.batches) {
                let mut row = pad.repeat(shape.iter().product());
                for _ in 0..own[0] {
                    let items_before = if self.spec.pads_left() { shape[0] - own[1] } else { 0 };
                    let start = items_before * row.len().checked_div(shape[0]).unwrap_or(0);
                    let room = [&[shape[0] - items_before], &shape[1..]].concat();
                    read_into_corner(&mut spool, &own[1..], &room, &mut row[start..])?;
                    self.append_rows(1, &row)?;
                }
            }
        }
        self.write_header(shape)?;
        self.file.flush()?;
        Ok(self.file)
    }
}

/// Reads an array of the shape `own` into the first corner of `out`, which has the shape `full`.
fn read_into_corner(
    input: &mut impl Read,
    own: &[usize],
    full: &[usize],
    out: &mut [u8],
) -> Outcome {
    let Some(step) = out.len().checked_div(full[0]).filter(|&step| step > 0) else { return Ok(()) };
    let used = &mut out[..own[0] * step];
    if own[1..] == full[1..] {
        return Ok(input.read_exact(used)?);
    }
    used.chunks_mut(step).try_for_each(|part| read_into_corner(input, &own[1..], &full[1..], part))
}

fn cannot_write(spec: &FieldSpec, cause: std::io::Error) -> batchwell::BoxError {
    format!("cannot write {}.npy: {cause}", spec.name()).into()
}
