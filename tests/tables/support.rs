//! Reading whole columns.

use batchwell::ndarray::Ix1;
use batchwell::table::{Column, Table, ragged, scalar, vector};
use batchwell::{Batch, Element, IntoSource, Loader, LoaderBuilder, Ragged, Result};

pub use crate::files::parquet::*;
pub use crate::files::*;

pub fn builder<M, S: IntoSource<M>>(source: S, batch_size: usize) -> LoaderBuilder<S::Layout> {
    Loader::builder(source).batch_size(batch_size).threads(2).prefetch(3)
}

pub fn values<T: Element, L>(batch: &Batch<L>, field: &str) -> Vec<T> {
    batch.field(field).unwrap().slice().unwrap().to_vec()
}

/// A field's values in all batches, flat.
pub fn gather<T: Element, L>(
    batches: impl Iterator<Item = Result<Batch<L>>>,
    field: &str,
) -> Result<Vec<T>> {
    batches.map(|batch| Ok(values(&batch?, field))).collect::<Result<Vec<_>>>().map(|v| v.concat())
}

pub fn scalars<T: Element>(table: &Table, column: impl Into<Column>) -> Result<Vec<T>> {
    gather(builder(table.select(scalar::<T>("x", column))?, 1000).build()?.epoch(0), "x")
}

/// The columns side by side, flat.
pub fn vectors<T: Element>(
    table: &Table,
    columns: impl IntoIterator<Item = impl Into<Column>>,
) -> Result<Vec<T>> {
    let group = vector::<T>("x", columns.into_iter().map(Into::into));
    gather(builder(table.select(group)?, 1000).build()?.epoch(0), "x")
}

pub fn lists<T: Element>(
    table: &Table,
    field: Ragged<T, Ix1>,
    column: impl Into<Column>,
) -> Result<Vec<Vec<T>>> {
    let mut lists = Vec::new();
    for batch in builder(table.select(ragged(field, column))?, 3).build()?.epoch(0) {
        let batch = batch?;
        let view = batch.views();
        let rows = view.values.rows().into_iter().zip(view.lengths);
        lists.extend(rows.map(|(row, &len)| row.to_vec()[..len as usize].to_vec()));
    }
    Ok(lists)
}

/// A table of one file, and the folder that must outlive it.
pub fn open(name: &str, contents: impl AsRef<[u8]>) -> (Folder, Table) {
    let folder = Folder::new();
    let table = Table::open(folder.write(name, contents)).unwrap();
    (folder, table)
}
