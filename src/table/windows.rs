//! Sliding windows over time series.

use std::collections::HashMap;
use std::ops::ControlFlow;

use ndarray::{ArrayViewMut2, Ix1, Ix2};

use super::{Group, Table, TableStream};
use crate::error::require;
use crate::order::{derive_key, fingerprint};
use crate::source::{Opaque, hash_of_names};
use crate::{
    BoxError, Context, Dataset, Element, Field, FieldSpec, Loaded, Result, Row, SourceInfo, Stream,
};

/// How [`Table::windows`] cuts a table.
#[derive(Clone, Debug)]
#[must_use]
pub struct Windows {
    history: usize,
    horizon: usize,
    stride: usize,
    series: Option<String>,
    allows_random_split: bool,
}

impl Windows {
    /// `history` rows to look at, and the `horizon` rows after them to predict.
    pub fn new(history: usize, horizon: usize) -> Self {
        Self { history, horizon, stride: 1, series: None, allows_random_split: false }
    }

    /// Starts a window at every `rows`-th row; the default is at every row.
    pub fn stride(self, rows: usize) -> Self {
        Self { stride: rows, ..self }
    }

    /// Rows with one value in this column are one series, wherever they are in the table. No window
    /// takes rows of two.
    pub fn series(self, column: impl Into<String>) -> Self {
        Self { series: Some(column.into()), ..self }
    }

    /// Lets [`split`](crate::split) take windows that overlap, though both sides then hold the same rows.
    pub fn allow_random_split(self) -> Self {
        Self { allows_random_split: true, ..self }
    }
}

type Rows<T> = Loaded<TableStream<Field<T, Ix1>>>;

/// The dataset that [`Table::windows`] makes.
pub struct SlidingWindows<T: Element, U: Element> {
    past: Rows<T>,
    future: Rows<U>,
    shape: Windows,
    /// The table's rows, series after series, and where in that list each window starts.
    rows: Vec<usize>,
    starts: Vec<usize>,
}

impl Table {
    /// Loads the table whole and makes a dataset of windows: the `history` fields of some rows, and
    /// the `horizon` fields of the rows after them. Rows are taken in the table's order.
    ///
    /// ```
    /// # #[cfg(feature = "csv")] {
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// # std::fs::write("weather.csv", "station,temperature,wind\n".to_owned() + &"a,3.5,9\n".repeat(40))?;
    /// use batchwell::table::{Table, Windows, vector};
    /// let past = vector::<f32>("past", ["temperature".into(), "wind".into()]);
    /// let future = vector::<f32>("future", ["temperature".into()]);
    /// let weeks = Table::open("weather.csv")?.windows(past, future, Windows::new(28, 7).series("station"))?;
    /// assert_eq!(batchwell::Dataset::len(&weeks), 6); // from 40 days
    /// # }
    /// # Ok::<(), batchwell::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`select`](Self::select), and if no series is long enough.
    pub fn windows<T: Element, U: Element>(
        &self,
        history: Group<Field<T, Ix1>>,
        horizon: Group<Field<U, Ix1>>,
        shape: Windows,
    ) -> Result<SlidingWindows<T, U>> {
        require!(
            shape.history > 0 && shape.horizon > 0 && shape.stride > 0,
            "the history, horizon and stride must be at least 1"
        );
        let table = self.counting_every_row();
        let (past, future) = (table.select(history)?.load()?, table.select(horizon)?.load()?);
        let all_series = match &shape.series {
            Some(column) => self.rows_by_series(column)?,
            None => vec![(0..past.len()).collect()],
        };
        let (span, mut rows, mut starts) =
            (shape.history.saturating_add(shape.horizon), Vec::new(), Vec::new());
        for series in all_series {
            starts.extend(
                (0..(series.len() + 1).saturating_sub(span))
                    .step_by(shape.stride)
                    .map(|start| rows.len() + start),
            );
            rows.extend(series);
        }
        require!(
            !starts.is_empty(),
            "{}: no series has the {span} rows that one window needs",
            self.files().describe(0)
        );
        Ok(SlidingWindows { past, future, shape, rows, starts })
    }

    fn rows_by_series(&self, column: &str) -> Result<Vec<Vec<usize>>> {
        let (mut numbers, mut series, mut row) = (HashMap::new(), Vec::<Vec<usize>>::new(), 0);
        self.for_each_record([column], |record| {
            let (record, mut key) = (record?, None);
            record.for_each_word(|word| key = Some(word.to_vec()))?;
            let key =
                key.ok_or_else(|| format!("{}: the series {column:?} is null", record.place()))?;
            let number = *numbers.entry(key).or_insert(series.len());
            series.resize_with(series.len().max(number + 1), Vec::new);
            series[number].push(row);
            row += 1;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(series)
    }
}

fn stacked<T: Element>(rows: &Rows<T>, count: usize) -> Field<T, Ix2> {
    let field = FieldSpec::from(rows.layout());
    Field::new(field.name(), [count, field.shape()[0]])
}

fn fill_stack<T: Element>(
    table: &Rows<T>,
    rows: &[usize],
    mut out: ArrayViewMut2<'_, T>,
    cx: &mut Context<'_>,
) -> Result<(), BoxError> {
    rows.iter()
        .zip(out.rows_mut())
        .try_for_each(|(&row, out)| table.fill(row, out, &mut Opaque(()), cx))
}

impl<T: Element, U: Element> Dataset for SlidingWindows<T, U> {
    type Layout = (Field<T, Ix2>, Field<U, Ix2>);
    type State = Opaque;

    fn len(&self) -> usize {
        self.starts.len()
    }

    fn layout(&self) -> Self::Layout {
        (stacked(&self.past, self.shape.history), stacked(&self.future, self.shape.horizon))
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        (history, horizon): Row<'_, Self::Layout>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let rows = &self.rows[self.starts[index]..];
        fill_stack(&self.past, rows, history, cx)?;
        fill_stack(&self.future, &rows[self.shape.history..], horizon, cx)
    }

    fn describe(&self, index: usize) -> Option<String> {
        self.past.describe(self.rows[self.starts[index]])
    }

    fn info(&self) -> SourceInfo {
        let mut info = SourceInfo::combine([self.past.info(), self.future.info()]);
        let Windows { history, horizon, stride, ref series, allows_random_split } = self.shape;
        info.fingerprint =
            fingerprint([info.fingerprint, history as u64, horizon as u64, stride as u64]);
        info.meaning.origin = derive_key(info.meaning.origin, hash_of_names(series));
        info.samples_overlap = stride < history + horizon && !allows_random_split;
        info.held_bytes += 8 * (self.rows.len() + self.starts.len()) as u64;
        info
    }
}

debug_by_name!(SlidingWindows<T, U>, T: Element, U: Element);
