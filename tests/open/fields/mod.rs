//! Several named fields from one record.

mod containers;
mod offsets;
mod pictures;
mod program;
mod texts;
mod values;

use std::collections::BTreeMap;

use batchwell::open::{Opened, Options};
use batchwell::{Batch, DType, DynLayout, FieldView, Loader, LoaderBuilder};
use serde_json::Value as Json;

use crate::support::*;

/// Each field's value in one row, flat and with its padding.
type Row = BTreeMap<String, Json>;

fn values_of(field: FieldView<'_>) -> Vec<Json> {
    let numbers: Vec<Json> = match field.spec().dtype() {
        _ if field.spec().content().is_string() => {
            let text = |own| str::from_utf8(own).map_or_else(|_| Json::from(own), Json::from);
            return field.byte_strings().unwrap().map(text).collect();
        }
        DType::U8 => field.bytes().iter().map(|&own| own.into()).collect(),
        DType::I64 => field.slice::<i64>().unwrap().iter().map(|&own| own.into()).collect(),
        DType::F32 => field.slice::<f32>().unwrap().iter().map(|&own| own.into()).collect(),
        _ => field.slice::<f64>().unwrap().iter().map(|&own| own.into()).collect(),
    };
    let (shape, width) = (field.shape(), field.shape()[1..].iter().product::<usize>());
    let row = |row: usize| numbers[row * width..][..width].to_vec().into();
    if shape.len() == 1 { numbers.clone() } else { (0..shape[0]).map(row).collect() }
}

fn rows_in(batch: &Batch<DynLayout>) -> Vec<Row> {
    let fields: Vec<_> = batch.fields().map(|own| (own.spec().name(), values_of(own))).collect();
    let row = |row: usize| {
        fields.iter().map(|(name, all)| (name.to_string(), all[row].clone())).collect()
    };
    (0..batch.len()).map(row).collect()
}

fn epoch_of(builder: LoaderBuilder<DynLayout>) -> Vec<Row> {
    builder.build().unwrap().epoch(0).flat_map(|batch| rows_in(&batch.unwrap())).collect()
}

fn try_open(folder: &Folder, path: &str, options: &Options) -> batchwell::Result<Opened> {
    batchwell::open(folder.root().join(path), options)
}

fn builder(folder: &Folder, path: &str, options: &Options) -> LoaderBuilder<DynLayout> {
    Loader::builder(
        try_open(folder, path, options).unwrap_or_else(|error| panic!("{path}: {error}")),
    )
}

fn rows(folder: &Folder, path: &str, options: &Options) -> Vec<Row> {
    epoch_of(builder(folder, path, options))
}

fn column(rows: &[Row], name: &str) -> Json {
    rows.iter().map(|row| row[name].clone()).collect()
}

fn fields() -> Options {
    Options::default()
}
