//! The columns of a table whose files may differ. Only those that are read have to match.

use std::collections::{HashMap, HashSet};

use super::scan::ChosenColumn;
use super::{ColumnInfo, ColumnKind};
use crate::message::option;
use crate::{Error, Result};

pub(super) struct MergedColumns {
    /// Those of the first file, then those that only later ones have.
    pub columns: Vec<ColumnInfo>,
    positions: HashMap<String, usize>,
    first_file: String,
    /// Why a column cannot be read: the first file that differs, and how.
    conflicts: HashMap<usize, (String, String)>,
}

impl MergedColumns {
    pub fn new(first_file: String, columns: Vec<ColumnInfo>) -> Self {
        let positions = columns.iter().map(|column| column.name.clone()).zip(0..).collect();
        Self { columns, positions, first_file, conflicts: HashMap::new() }
    }

    pub fn add_file<'a>(&mut self, file: &str, own: impl IntoIterator<Item = &'a ColumnInfo>) {
        let mut seen = HashSet::new();
        for column in own {
            let known = self.positions.get(&column.name).copied();
            let position = known.unwrap_or_else(|| self.push(column.clone()));
            seen.insert(position);
            match known.and_then(|at| unite(&self.columns[at], column)) {
                Some(united) => self.columns[position] = united,
                None => self.refuse(position, file, format!("it has the column {column}")),
            }
        }
        for position in (0..self.columns.len()).filter(|position| !seen.contains(position)) {
            if !self.conflicts.contains_key(&position) {
                self.refuse(
                    position,
                    file,
                    format!("it lacks the column {}", self.columns[position]),
                );
            }
        }
    }

    pub fn push(&mut self, column: ColumnInfo) -> usize {
        self.positions.insert(column.name.clone(), self.columns.len());
        self.columns.push(column);
        self.columns.len() - 1
    }

    pub fn contains(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    pub fn refuse(&mut self, position: usize, file: &str, difference: String) {
        self.conflicts.entry(position).or_insert_with(|| (file.to_owned(), difference));
    }

    /// Fails unless all the files have these columns alike.
    pub fn check(&self, chosen: &[ChosenColumn]) -> Result<()> {
        let conflict = chosen.iter().find_map(|column| self.conflicts.get(&column.position));
        conflict.map_or(Ok(()), |(file, difference)| {
            let first = &self.first_file;
            let advice =
                format!("choose columns that all the files have alike ({})", option("columns"));
            Err(Error::at(
                file,
                format!("its schema differs from that of {first}: {difference}; {advice}"),
            ))
        })
    }
}

/// The column that holds the values of both. pandas gives a part with nothing but gaps no type, and
/// turns integers into floats where there are some.
fn unite(known: &ColumnInfo, own: &ColumnInfo) -> Option<ColumnInfo> {
    use ColumnKind::{Float, Integer, Null};
    let is_shaped_alike = (known.is_list, known.is_nested) == (own.is_list, own.is_nested);
    match (known.kind, own.kind) {
        (_, Null) if is_shaped_alike || !own.is_list => Some(known.clone()),
        (Null, _) if is_shaped_alike || !known.is_list => Some(own.clone()),
        _ if !is_shaped_alike => None,
        (Integer | Float, Float) | (Float, Integer) => Some(ColumnInfo {
            kind: Float,
            is_single: known.is_single && own.is_single,
            ..known.clone()
        }),
        (first, second) => (first == second).then(|| known.clone()),
    }
}
