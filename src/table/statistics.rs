//! The mean, deviation and range of columns, in one pass.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::stream::TableBlock;
use super::{Column, Record, Table, TableStream};
use crate::Result;
use crate::error::require;
use crate::source::scan_partitions;

/// What [`Table::statistics`] finds of one column. It implements `serde`'s traits, so that it can be
/// saved with a model, and used again for validation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnStatistics {
    /// The column's name.
    pub name: String,
    /// Whether the figures are of ln(1 + x).
    pub log1p: bool,
    /// What its nulls were filled with before, if anything.
    pub fill_null: Option<f64>,
    /// How many values were counted. Each of a list is one.
    pub count: u64,
    /// How many were left out, as null, infinite, NaN or bad.
    pub missing: u64,
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation, with `count` as the divisor.
    pub deviation: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
}

impl ColumnStatistics {
    /// The column as it was measured, with a mean of 0 and a deviation of 1. If it had no fill
    /// value, a null or a NaN becomes the mean, which is 0.
    pub fn standardized(&self) -> Column {
        let mean = if self.log1p { libm::expm1(self.mean) } else { self.mean };
        let column =
            Column::new(&self.name).fill_null(self.fill_null.unwrap_or(mean)).nan_as_null();
        Column { takes_log: self.log1p, ..column }.standardize(self.mean, self.deviation)
    }
}

/// Welford's sums, which lose no precision to a large mean.
#[derive(Clone, Copy)]
struct Moments {
    count: u64,
    missing: u64,
    mean: f64,
    squares: f64,
    min: f64,
    max: f64,
}

impl Moments {
    const EMPTY: Self = Self {
        count: 0,
        missing: 0,
        mean: 0.0,
        squares: 0.0,
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
    };

    fn add(&mut self, value: Option<f64>) {
        match value.filter(|value| value.is_finite()) {
            Some(value) => {
                self.merge(Self { count: 1, mean: value, min: value, max: value, ..Self::EMPTY })
            }
            None => self.missing += 1,
        }
    }

    #[inline]
    fn merge(&mut self, other: Self) {
        let (count, step) = (self.count + other.count, other.mean - self.mean);
        let share = other.count as f64 / count.max(1) as f64;
        *self = Self {
            count,
            missing: self.missing + other.missing,
            mean: self.mean + step * share,
            squares: self.squares + other.squares + step * step * share * self.count as f64,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        };
    }

    fn add_column(&mut self, record: Option<Record<'_>>, column: usize) {
        match record.and_then(|record| record.list(column).ok()) {
            Some(values) => values.for_each(|value| self.add(value.ok())),
            None => self.add(None),
        }
    }
}

impl Table {
    /// Reads these columns once, side by side, and measures each after its fill value and
    /// [`log1p`](Column::log1p). The result does not depend on the number of threads.
    ///
    /// ```no_run
    /// use batchwell::table::{Column, ColumnStatistics, Table, vector};
    ///
    /// let measured = Table::open("train/")?.statistics(["age".into(), Column::new("visits").log1p()])?;
    /// let dense = vector::<f32>("dense", measured.iter().map(ColumnStatistics::standardized));
    /// let valid = Table::open("valid/")?.select(dense)?;
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a column is unknown, cannot be read, or has no number at all.
    pub fn statistics(
        &self,
        columns: impl IntoIterator<Item = impl Into<Column>>,
    ) -> Result<Vec<ColumnStatistics>> {
        let unscaled = |column: Column| Column { standard: None, ..column.nan_as_null() };
        let stream = Arc::new(self.bare_stream(super::columns(columns).map(unscaled))?);
        let measure =
            |stream: &TableStream<_>, moments: &mut Vec<Moments>, block: &mut TableBlock, rows| {
                moments.resize(stream.columns().len(), Moments::EMPTY);
                for row in 0..rows {
                    let record = block.record(row, stream.columns()).ok();
                    moments
                        .iter_mut()
                        .enumerate()
                        .for_each(|(column, own)| own.add_column(record, column));
                }
                Ok(())
            };
        let partitions = scan_partitions("measuring columns", &stream, |_, _| true, measure)?;
        let summarize = |(number, column): (usize, Column)| {
            let mut all = Moments::EMPTY;
            partitions.iter().filter_map(|own| own.get(number)).for_each(|own| all.merge(*own));
            let Moments { count, missing, mean, squares, min, max } = all;
            require!(
                count > 0,
                "{}: the column {:?} has no numbers to measure",
                self.files().describe(0),
                column.name
            );
            let fill_null = column.fill.and_then(|fill| fill.to().ok());
            let deviation = (squares / count as f64).sqrt();
            Ok(ColumnStatistics {
                name: column.name,
                log1p: column.takes_log,
                fill_null,
                count,
                missing,
                mean,
                deviation,
                min,
                max,
            })
        };
        stream.columns().iter().cloned().enumerate().map(summarize).collect()
    }
}
