//! A `.npy` file that grows batch by batch.

use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use batchwell::array::npy_header;
use batchwell::{AtomicFile, DType, FieldSpec, FieldView, bf16};

use crate::Outcome;

pub struct NpyFile {
    file: AtomicFile,
    spec: FieldSpec,
    pub is_boolean: bool,
    pub rows: usize,
    /// A ragged field waits here, with each batch's rows and width, until its longest is known.
    spool: Option<BufWriter<std::fs::File>>,
    batches: Vec<(usize, usize)>,
}

impl NpyFile {
    pub fn create(folder: &Path, spec: &FieldSpec) -> Outcome<Self> {
        let file = AtomicFile::create(folder.join(format!("{}.npy", spec.name())))?;
        let spool = spec
            .is_ragged()
            .then(|| tempfile::tempfile_in(folder).map(BufWriter::new))
            .transpose()
            .map_err(|cause| cannot_write(spec, cause))?;
        let mut npy = Self {
            file,
            spec: spec.clone(),
            is_boolean: false,
            rows: 0,
            spool,
            batches: Vec::new(),
        };
        npy.write_header(spec.shape().to_vec()).map(|()| npy)
    }

    fn write_header(&mut self, mut shape: Vec<usize>) -> Outcome {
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
        let shape = field.shape();
        if let Some(spool) = &mut self.spool {
            self.batches.push((shape[0], shape[1]));
            return spool.write_all(field.bytes()).map_err(|cause| cannot_write(&self.spec, cause));
        }
        match field.slice::<bf16>() {
            Ok(values) => self.append_rows(
                shape[0],
                &values.iter().flat_map(|value| value.to_f32().to_ne_bytes()).collect::<Vec<_>>(),
            ),
            Err(_) => self.append_rows(shape[0], field.bytes()),
        }
    }

    pub fn finish(mut self) -> Outcome<AtomicFile> {
        let mut shape = self.spec.shape().to_vec();
        if let Some(spool) = self.spool.take() {
            let mut spool = BufReader::new(
                spool.into_inner().map_err(|cause| cannot_write(&self.spec, cause.into_error()))?,
            );
            spool.rewind()?;
            shape[0] = self.batches.iter().map(|&(_, width)| width).max().unwrap_or(0);
            let item =
                self.spec.pad_value().unwrap_or_default().repeat(shape[1..].iter().product());
            for (rows, width) in std::mem::take(&mut self.batches) {
                let mut row = item.repeat(shape[0]);
                for _ in 0..rows {
                    spool.read_exact(&mut row[..width * item.len()])?;
                    self.append_rows(1, &row)?;
                }
            }
        }
        self.write_header(shape)?;
        self.file.flush()?;
        Ok(self.file)
    }
}

fn cannot_write(spec: &FieldSpec, cause: std::io::Error) -> batchwell::BoxError {
    format!("cannot write {}.npy: {cause}", spec.name()).into()
}
