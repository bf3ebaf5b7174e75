//! A click model: a table split by user, with standardised numbers, hashed ids and each user's latest
//! items. A logistic regression on the numbers shows that they can be learnt from.
//!
//!     cargo run --release --features parquet --example clicks

use std::path::{Path, PathBuf};
use std::sync::Arc;

use batchwell::ndarray::{Array1, Axis};
use batchwell::table::{Column, Table, ragged, scalar, vector};
use batchwell::{BoxError, Filter, Loader, Ragged, Rng};
use parquet::data_type::Int64Type;
use parquet::file::writer::SerializedFileWriter;

const ROWS: usize = 100_000;

fn main() -> Result<(), BoxError> {
    let made = tempfile::tempdir()?;
    let path = make_table(made.path())?;

    let (table, (train, valid)) = (Table::open(path)?, Filter::split("user", 0.1)?);
    let (train, valid) = (table.filter(train)?, table.filter(valid)?);
    let measured = train.statistics(["age".into(), Column::new("visits").log1p()])?;
    let loader = |table: &Table| {
        let rows = table.select((
            vector::<f32>("dense", measured.iter().map(|column| column.standardized())),
            scalar::<i64>("user", Column::new("user").hashed(1 << 20)),
            ragged(Ragged::<i64, _>::new("history", [5]), Column::new("seen").last(5)),
            scalar::<f32>("label", "clicked"),
        ))?;
        Loader::builder(rows).batch_size(1024).elastic(true).shuffle(true).build()
    };
    let (train, valid) = (loader(&train)?, loader(&valid)?);

    let mut weights = Array1::<f32>::zeros(2);
    for batch in train.epoch(0) {
        let batch = batch?;
        let (dense, _users, _histories, labels) = batch.views();
        let errors = dense.dot(&weights).mapv(|logit| 1.0 / (1.0 + (-logit).exp())) - labels;
        weights -= &(dense.t().dot(&errors) / dense.len_of(Axis(0)) as f32);
    }
    let (mut right, mut rows) = (0, 0);
    for batch in valid.epoch(0) {
        let batch = batch?;
        let (dense, _, _, labels) = batch.views();
        right += dense
            .dot(&weights)
            .iter()
            .zip(labels)
            .filter(|&(&logit, &label)| (logit > 0.0) == (label > 0.5))
            .count();
        rows += batch.len();
    }
    println!("{rows} rows held out, {:.0}% right", 100.0 * right as f64 / rows as f64);
    Ok(())
}

/// Young users who visit often click.
fn make_table(folder: &Path) -> Result<PathBuf, BoxError> {
    let (path, mut rng) = (folder.join("clicks.parquet"), Rng::new(0));
    let mut column = |values: std::ops::Range<i64>, len| -> Vec<_> {
        (0..len).map(|_| rng.range(values.clone())).collect()
    };
    let (users, ages, sizes, seen) = (
        column(0..5000, ROWS),
        column(18..79, ROWS),
        column(0..13, ROWS),
        column(1..900, 8 * ROWS),
    );
    let visits: Vec<_> = sizes.iter().map(|size| (1 << size) - 1).collect();
    let clicked: Vec<_> =
        ages.iter().zip(&sizes).map(|(age, size)| i64::from(8 * size > *age)).collect();

    let fields = "required int64 user; required int64 age; required int64 visits; required int64 clicked; repeated int64 seen;";
    let schema =
        parquet::schema::parser::parse_message_type(&format!("message clicks {{ {fields} }}"))?;
    let mut file =
        SerializedFileWriter::new(std::fs::File::create(&path)?, Arc::new(schema), Arc::default())?;
    let mut group = file.next_row_group()?;
    for values in [users, ages, visits, clicked, seen] {
        // In the list column, each row has eight values, and a 0 marks its first.
        let (present, repeats) = (
            vec![1; values.len()],
            (0..values.len()).map(|at| i16::from(at % 8 > 0)).collect::<Vec<_>>(),
        );
        let is_list = values.len() > ROWS;
        let mut column = group.next_column()?.ok_or("a column is missing")?;
        column.typed::<Int64Type>().write_batch(
            &values,
            is_list.then_some(&present),
            is_list.then_some(&repeats),
        )?;
        column.close()?;
    }
    group.close()?;
    file.close()?;
    Ok(path)
}
