//! A table without the rows that a filter leaves out. They go before they are converted.

use std::ops::Range;
use std::sync::Arc;

use super::judging::passes;
use super::number::parse_date;
use super::piece::{Breakage, Piece};
use super::scan::{ChosenColumn, Scan};
use super::{Column, ColumnInfo, ColumnKind, Table};
use crate::order::fingerprint;
use crate::record::filter::Clause;
use crate::source::AnyState;
use crate::{Ahead, BoxError, Error, Filter, Open, ReadContext, Result, StreamInfo};

const SECONDS_IN_DAY: i128 = 86_400;

impl Table {
    /// The rows that pass. Parquet row groups whose statistics rule them out are not read.
    ///
    /// Its streams have an unknown length, and number the rows that are kept.
    ///
    /// # Errors
    /// If a column is unknown, or cannot be compared with what it should be.
    pub fn filter(&self, filter: Filter) -> Result<Self> {
        let filter = filter.after(self.filter.clone());
        self.bind(&filter)?;
        Ok(Self { filter: Some(filter), ..self.clone() })
    }

    /// The table with all its rows.
    pub(crate) fn unfiltered(&self) -> Self {
        Self { filter: None, ..self.clone() }
    }

    /// The filter's clauses, each with the position of its column.
    fn bind(&self, filter: &Filter) -> Result<Vec<(usize, Clause)>> {
        let bind = |mut clause: Clause| {
            let position = self.readable(&Column::new(&clause.name))?;
            let column = &self.columns()[position];
            suit(&mut clause, column, self.is_typed())
                .map_err(|cause| self.refuse(format!("the filter's column {column} {cause}")))?;
            Ok((position, clause))
        };
        filter.clauses.iter().cloned().map(bind).collect()
    }

    /// As [`Format::scan`](super::scan::Format::scan), of the rows that pass.
    pub(super) fn filtered_scan(
        &self,
        mut columns: Vec<ChosenColumn>,
        row_bytes: Option<u64>,
    ) -> Result<Box<dyn Scan>> {
        let format = Arc::clone(&self.format);
        let Some(filter) = &self.filter else { return format.scan(columns, row_bytes) };
        let (clauses, first_judged) = (self.bind(filter)?, columns.len());
        columns.extend(clauses.iter().map(|&(position, _)| ChosenColumn::at(position)));
        let inner = format.scan(columns, row_bytes)?;
        let may_pass = |&partition: &usize| {
            clauses.iter().all(|(column, clause)| inner.may_pass(partition, *column, clause))
        };
        let partitions: Vec<_> = (0..inner.partitions()).filter(may_pass).collect();
        if partitions.is_empty() {
            let file = self.files().describe(0);
            return Err(Error::data(format_args!("{file}: no row passes the filter")));
        }
        let fingerprint = filter.fingerprint();
        Ok(Box::new(FilteredScan { inner, clauses, fingerprint, partitions, first_judged }))
    }
}

/// Checks that a clause can be applied to a column. For dates and times, it turns the clause's text into a number.
fn suit(clause: &mut Clause, column: &ColumnInfo, is_typed: bool) -> Result<(), String> {
    if column.is_list {
        return Err("holds lists, not one value for each row".to_owned());
    }
    let Some(text) = clause.compared_text().filter(|_| is_typed) else { return Ok(()) };
    let number = match column.kind {
        ColumnKind::Text | ColumnKind::Binary | ColumnKind::Null => return Ok(()),
        ColumnKind::Date => parse_date(text.as_bytes()),
        ColumnKind::Time { per_second } => {
            seconds_of(text).map(|seconds| seconds * i128::from(per_second))
        }
        _ => None,
    };
    clause.compare_with(number.ok_or_else(|| format!("cannot be compared with {text:?}"))?);
    Ok(())
}

/// The seconds since 1970 of `2024-01-31` or `2024-01-31T12:30:00`, in UTC.
fn seconds_of(text: &str) -> Option<i128> {
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, "0:0"));
    let parts: Option<Vec<u8>> =
        time.trim_end_matches('Z').split(':').map(|part| part.parse().ok()).collect();
    let parts = parts.filter(|parts| matches!(parts[..], [..24, ..60] | [..24, ..60, ..60]))?;
    let in_day: i128 =
        parts.iter().zip([3600, 60, 1]).map(|(&part, unit)| i128::from(part) * unit).sum();
    Some(parse_date(date.as_bytes())? * SECONDS_IN_DAY + in_day)
}

struct FilteredScan {
    inner: Box<dyn Scan>,
    clauses: Vec<(usize, Clause)>,
    fingerprint: u64,
    /// Those of `inner` that may have a row that passes.
    partitions: Vec<usize>,
    /// The filter's columns are read after the chosen ones.
    first_judged: usize,
}

impl FilteredScan {
    /// Lists the rows to keep in `piece.kept`. Those that cannot be judged stay, as broken ones.
    fn judge(&self, piece: &mut Piece) {
        let Piece { columns, kept, broken, rows, .. } = piece;
        kept.clear();
        kept.extend(0..*rows as u32);
        let mut unjudged = Vec::new();
        for ((_, clause), cells) in self.clauses.iter().zip(&columns[self.first_judged..]) {
            kept.retain(|&row| {
                let row = row as usize;
                let is_broken = broken.binary_search_by_key(&row, |(row, _)| *row).is_ok();
                is_broken
                    || passes(clause, cells, row)
                        .map_err(|cause| unjudged.push((row, cause)))
                        .unwrap_or(true)
            });
        }
        broken.extend(
            unjudged.into_iter().map(|(row, cause)| (row, Breakage::Unjudged(cause.into()))),
        );
        broken.sort_by_key(|(row, _)| *row);
        broken.dedup_by_key(|(row, _)| *row);
    }
}

impl Scan for FilteredScan {
    fn partitions(&self) -> usize {
        self.partitions.len()
    }

    fn describe(&self, partition: usize) -> String {
        self.inner.describe(self.partitions[partition])
    }

    fn info(&self) -> StreamInfo {
        let mut info = self.inner.info();
        let cuts = self
            .partitions
            .iter()
            .flat_map(|&own| [own as u64, self.inner.partition_len(own).unwrap_or(0)]);
        info.source.fingerprint =
            fingerprint(cuts.chain([info.source.fingerprint, self.fingerprint]));
        let hints = &mut info.hints;
        hints.sizes_are_known = false;
        hints.heaviest_partition = None;
        hints.least_total_bytes = 0;
        hints.continues_previous = hints.continues_previous.as_ref().map(|continues| {
            let follows = |at: usize| at > 0 && self.partitions[at - 1] + 1 == self.partitions[at];
            (0..self.partitions.len())
                .map(|at| follows(at) && continues[self.partitions[at]])
                .collect()
        });
        info
    }

    fn open(&self, request: Open<AnyState>) -> Result<AnyState, BoxError> {
        let partition = self.partitions[request.partition];
        self.inner.open(Open { partition, rows_before: 0, knows_rows_before: false, ..request })
    }

    fn read(
        &self,
        reader: &mut AnyState,
        pieces: &mut Vec<Piece>,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        loop {
            cx.interrupt.check()?;
            let judge = |piece: &mut Piece| {
                self.judge(piece);
                !piece.kept.is_empty()
            };
            self.inner.read_if(reader, pieces, self.first_judged, &judge, cx)?;
            let has_ended = pieces.iter().all(|piece| piece.rows == 0);
            for piece in pieces.iter_mut().filter(|piece| piece.rows > 0) {
                piece.drop_unkept_rows(self.first_judged)?;
            }
            if has_ended || pieces.iter().any(|piece| piece.rows > 0) {
                return Ok(());
            }
        }
    }

    fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead {
        let runs = self.partitions[partitions].chunk_by(|before, own| before + 1 == *own);
        runs.map(|run| self.inner.fetch_ahead(run[0]..run[0] + run.len())).collect()
    }

    fn position(&self, reader: &AnyState) -> Option<u64> {
        self.inner.position(reader)
    }
}
