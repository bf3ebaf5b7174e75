//! The `export` command.

use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use batchwell::array::npy_header;
use batchwell::{AtomicFile, DType, Error, ErrorKind, FieldSpec, FieldView, RowKind, bf16};

use crate::args::Export;
use crate::open::{Needs, open};
use crate::session::{Walk, builder, for_this_rank};
use crate::{Outcome, plain, say, tell};

pub fn export(Export { out, span, load }: &Export) -> Outcome {
    let opened = open(load, Needs { numbers: true, ..Needs::default() })?;
    let (loader, out) = (builder(opened.source, load)?.build()?, for_this_rank(out, &load.loader)?);
    std::fs::create_dir_all(&out)
        .map_err(|cause| format!("cannot write {}: {cause}", out.display()))?;
    let mut walk = Walk::new(&loader, span, None, &load.loader)?;
    let mut fields = loader
        .fields()
        .iter()
        .map(|spec| NpyFile::create(&out, spec))
        .collect::<Outcome<Vec<_>>>()?;
    let mut index = NpyFile::create(&out, &FieldSpec::new("index", DType::I64, &[]))?;
    let mut valid = NpyFile::create(&out, &FieldSpec::new("valid", DType::U8, &[]))?;
    valid.is_boolean = true;
    let walked = walk.next_epoch(|batch| {
        fields.iter_mut().zip(batch.fields()).try_for_each(|(file, field)| file.append(field))?;
        for origin in batch.origins() {
            let before = origin
                .partition
                .and_then(|partition| opened.partition_starts.get(partition))
                .unwrap_or(&0);
            index.append_rows(1, &(before + origin.index as u64).to_ne_bytes())?;
            valid.append_rows(1, &[u8::from(origin.kind != RowKind::Padding)])?;
        }
        Ok(())
    });
    // What a checkpoint counts as done must exist. Without one, a stopped export leaves nothing.
    let is_cancelled = |error: &batchwell::BoxError| {
        error.downcast_ref::<Error>().is_some_and(|error| error.kind() == ErrorKind::Cancelled)
    };
    let rows = index.rows;
    if walked.as_ref().err().is_none_or(|error| span.checkpoint.is_some() && is_cancelled(error)) {
        let finished = fields
            .into_iter()
            .chain([index, valid])
            .map(NpyFile::finish)
            .collect::<Outcome<Vec<_>>>()?;
        finished.into_iter().try_for_each(AtomicFile::commit)?;
        walk.save_checkpoint()?;
    }
    walked?;
    match load.json {
        true => say(
            serde_json::json!({"samples": rows, "fields": loader.fields().iter().map(FieldSpec::name).collect::<Vec<_>>()}),
        ),
        false => say(format_args!("wrote {rows} rows to {}", plain(out.display()))),
    }
}

struct NpyFile {
    file: AtomicFile,
    spec: FieldSpec,
    is_boolean: bool,
    rows: usize,
    /// A ragged field waits here, with each batch's rows and width, until its longest is known.
    spool: Option<BufWriter<std::fs::File>>,
    batches: Vec<(usize, usize)>,
}

impl NpyFile {
    fn create(folder: &Path, spec: &FieldSpec) -> Outcome<Self> {
        if spec.dtype() == DType::BF16 {
            tell(format_args!(
                "NumPy has no bf16, so {}.npy holds the same values as f32",
                spec.name()
            ));
        }
        let file = AtomicFile::create(folder.join(format!("{}.npy", spec.name())))?;
        let spool = spec
            .is_ragged()
            .then(|| tempfile::tempfile_in(folder).map(BufWriter::new))
            .transpose()?;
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

    fn append_rows(&mut self, rows: usize, bytes: &[u8]) -> Outcome {
        self.rows += rows;
        Ok(self.file.write_all(bytes)?)
    }

    fn append(&mut self, field: FieldView<'_>) -> Outcome {
        let shape = field.shape();
        if let Some(spool) = &mut self.spool {
            self.batches.push((shape[0], shape[1]));
            return Ok(spool
                .write_all(field.bytes())
                .map_err(|cause| format!("cannot write {}.npy: {cause}", self.spec.name()))?);
        }
        match field.slice::<bf16>() {
            Ok(values) => self.append_rows(
                shape[0],
                &values.iter().flat_map(|value| value.to_f32().to_ne_bytes()).collect::<Vec<_>>(),
            ),
            Err(_) => self.append_rows(shape[0], field.bytes()),
        }
    }

    fn finish(mut self) -> Outcome<AtomicFile> {
        let mut shape = self.spec.shape().to_vec();
        if let Some(spool) = self.spool.take() {
            let mut spool = BufReader::new(spool.into_inner()?);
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
