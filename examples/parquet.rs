//! Trains a linear regression from Parquet with `ndarray` alone, with validation and resume.
//!
//!     cargo run --release --features parquet --example parquet [TRAIN VALID LABEL [STATE]]
//!
//! Without arguments it makes its own files. With STATE, Ctrl-C saves the model and its place there,
//! and the next run goes on from it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use batchwell::ndarray::{Array1, Array2, ArrayView2, Axis, Ix0, Ix1};
use batchwell::table::{Column, Table, scalar, vector};
use batchwell::{AtomicFile, BoxError, Checkpoint, ErrorKind, Field, Loader, Rng};
use indicatif::ProgressBar;
use parquet::data_type::DoubleType;
use parquet::file::writer::SerializedFileWriter;
use serde::{Deserialize, Serialize};

type Rows = Loader<(Field<f32, Ix1>, Field<f32, Ix0>)>;

/// The model and the loader's place are saved together, so that they cannot disagree.
#[derive(Serialize, Deserialize)]
struct State {
    mean: Vec<f32>,
    deviation: Vec<f32>,
    weights: Vec<f32>,
    bias: f32,
    place: Option<Checkpoint>,
}

impl State {
    fn standardize(&self, features: ArrayView2<'_, f32>) -> Array2<f32> {
        (&features - &Array1::from(self.mean.clone())) / Array1::from(self.deviation.clone())
    }

    fn predict(&self, standard: &Array2<f32>) -> Array1<f32> {
        standard.dot(&Array1::from(self.weights.clone())) + self.bias
    }
}

fn main() -> Result<(), BoxError> {
    let (arguments, made) = (std::env::args().skip(1).collect::<Vec<_>>(), tempfile::tempdir()?);
    let (train, valid, label) = match &arguments[..] {
        [train, valid, label, ..] => (train.into(), valid.into(), label.as_str()),
        [] => (make_table(made.path(), 400_000)?, make_table(made.path(), 20_000)?, "y"),
        _ => return Err("give TRAIN VALID LABEL, or nothing".into()),
    };
    let (train, valid) = (rows(&train, label, true)?, rows(&valid, label, false)?);
    let cancel = train.cancel_handle();
    ctrlc::set_handler(move || cancel.cancel())?;

    let saved = arguments.get(3).map(PathBuf::from);
    let mut state = match saved.as_ref().filter(|path| path.exists()) {
        Some(path) => serde_json::from_slice(&std::fs::read(path)?)?,
        None => untrained(&train)?,
    };
    for epoch in state
        .place
        .clone()
        .iter()
        .try_fold(train.epochs(0..3), |epochs, place| epochs.resume(place))?
    {
        let (number, bar) =
            (epoch.epoch(), ProgressBar::new(train.samples_per_epoch().unwrap_or(0)));
        for batch in epoch {
            let batch = match batch {
                Err(error) if error.kind() == ErrorKind::Cancelled => {
                    return save(&state, saved.as_deref());
                }
                other => other?,
            };
            let (features, labels) = batch.views();
            let standard = state.standardize(features);
            let step = (state.predict(&standard) - labels) * (0.05 / batch.len() as f32);
            state
                .weights
                .iter_mut()
                .zip(step.dot(&standard))
                .for_each(|(weight, change)| *weight -= change);
            (state.bias, state.place) = (state.bias - step.sum(), Some(batch.checkpoint()));
            bar.inc(batch.len() as u64);
        }
        bar.finish_and_clear();
        println!("epoch {number}: validation error {:.4}", root_mean_square(&state, &valid)?);
        save(&state, saved.as_deref())?;
    }
    Ok(())
}

fn rows(path: &Path, label: &str, shuffle: bool) -> Result<Rows, BoxError> {
    let table = Table::open(path)?;
    let features =
        table.columns().iter().filter(|column| column.is_numeric() && column.name != label);
    let stream = table.select((
        vector("features", features.map(|column| Column::new(&column.name))),
        scalar("label", label),
    ))?;
    Ok(Loader::builder(stream).batch_size(1024).shuffle(shuffle).build()?)
}

/// One shuffled batch is enough to learn the scale of the features.
fn untrained(train: &Rows) -> Result<State, BoxError> {
    let batch = train.epoch(0).next().ok_or("the table is empty")??;
    let (features, _) = batch.views();
    let mean = features.mean_axis(Axis(0)).ok_or("the batch is empty")?.to_vec();
    let deviation = features
        .std_axis(Axis(0), 0.0)
        .mapv(|deviation| if deviation > 0.0 { deviation } else { 1.0 })
        .to_vec();
    Ok(State { weights: vec![0.0; mean.len()], mean, deviation, bias: 0.0, place: None })
}

fn root_mean_square(state: &State, valid: &Rows) -> Result<f64, BoxError> {
    let (mut squares, mut count) = (0.0, 0);
    for batch in valid.epoch(0) {
        let batch = batch?;
        let (features, labels) = batch.views();
        squares += f64::from((state.predict(&state.standardize(features)) - labels).pow2().sum());
        count += batch.len();
    }
    Ok((squares / count as f64).sqrt())
}

fn save(state: &State, path: Option<&Path>) -> Result<(), BoxError> {
    let Some(path) = path else { return Ok(()) };
    let mut file = AtomicFile::create(path)?;
    file.write_all(&serde_json::to_vec(state)?)?;
    Ok(file.commit()?)
}

/// y = 3a − 2b + 1, with noise of deviation 0.1, which is the best error there can be.
fn make_table(folder: &Path, rows: u64) -> Result<PathBuf, BoxError> {
    let (mut rng, path) = (Rng::new(rows), folder.join(format!("{rows}.parquet")));
    let [a, b, noise] =
        [(); 3].map(|()| Array1::from_shape_simple_fn(rows as usize, || rng.normal()));
    let y = 3.0 * &a - 2.0 * &b + 1.0 + 0.1 * noise;
    let schema = parquet::schema::parser::parse_message_type(
        "message m { required double a; required double b; required double y; }",
    )?;
    let mut writer =
        SerializedFileWriter::new(std::fs::File::create(&path)?, Arc::new(schema), Arc::default())?;
    let mut group = writer.next_row_group()?;
    for values in [a, b, y] {
        let mut column = group.next_column()?.ok_or("the schema has three columns")?;
        column.typed::<DoubleType>().write_batch(&values.to_vec(), None, None)?;
        column.close()?;
    }
    group.close()?;
    writer.close()?;
    Ok(path)
}
