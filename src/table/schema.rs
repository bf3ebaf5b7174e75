//! What columns a table has.

use std::collections::HashMap;
use std::fmt;

use crate::error::require;
use crate::message::listing;
use crate::{Error, Result};

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// Read as 0 or 1.
    Boolean,
    /// Whole numbers of any width.
    Integer,
    /// Floating-point numbers.
    Float,
    /// Fixed-point numbers, read as their value.
    Decimal,
    /// Read as days since 1970.
    Date,
    /// Times and timestamps, read as a count of the stored unit.
    #[non_exhaustive]
    Time {
        /// That unit.
        per_second: u32,
    },
    /// Strings.
    Text,
    /// Bytes.
    Binary,
    /// What cannot be read: lists of lists of strings, say.
    Unsupported,
    /// Nothing but nulls, and so of no type.
    Null,
}

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Parts of a nested column are joined by dots, as in `image.bytes`.
    pub name: String,
    /// What its values are.
    pub kind: ColumnKind,
    /// Whether each row has a list of them, or one of Spark's ML vectors. Lists of lists of
    /// numbers count too, and are read flat.
    pub is_list: bool,
    pub(crate) is_nested: bool,
    /// Whether every file stores it as floats of at most 32 bits.
    pub(crate) is_single: bool,
}

impl ColumnInfo {
    /// `depth` counts the lists around a value.
    pub(super) fn new(name: String, kind: ColumnKind, depth: usize) -> Self {
        let mut column =
            Self { name, kind, is_list: depth > 0, is_nested: depth > 1, is_single: false };
        if column.is_nested && !column.is_numeric() {
            column.kind = ColumnKind::Unsupported;
        }
        column
    }

    /// Whether pandas, or a spreadsheet, has left it without a name. Such a column numbers the rows.
    pub(crate) fn is_unnamed(&self) -> bool {
        self.name.is_empty()
            || self.name.starts_with("__index_level_")
            || self.name.starts_with("Unnamed: ")
    }

    pub(crate) fn is_string(&self) -> bool {
        matches!(self.kind, ColumnKind::Text | ColumnKind::Binary)
    }

    /// Whether its values are booleans, integers, floats or decimals.
    pub fn is_numeric(&self) -> bool {
        matches!(
            self.kind,
            ColumnKind::Boolean | ColumnKind::Integer | ColumnKind::Float | ColumnKind::Decimal
        )
    }
}

impl fmt::Display for ColumnInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = "list of ".repeat(usize::from(self.is_list) + usize::from(self.is_nested));
        match self.kind {
            ColumnKind::Time { .. } => write!(f, "{:?} ({lists}Time)", self.name),
            kind => write!(f, "{:?} ({lists}{kind:?})", self.name),
        }
    }
}

/// Finds columns by name, in a time that does not grow with their number.
pub(super) struct ColumnIndex {
    exact: HashMap<String, Vec<usize>>,
    in_lower_case: HashMap<String, Vec<usize>>,
}

impl ColumnIndex {
    pub fn new(columns: &[ColumnInfo]) -> Self {
        let mut index = Self { exact: HashMap::new(), in_lower_case: HashMap::new() };
        for (position, ColumnInfo { name, .. }) in columns.iter().enumerate() {
            index.exact.entry(name.clone()).or_default().push(position);
            index.in_lower_case.entry(name.to_lowercase()).or_default().push(position);
        }
        index
    }

    /// The column with exactly this name, or else the only one that differs just in letter case.
    pub fn find(&self, columns: &[ColumnInfo], name: &str) -> Result<usize> {
        let found = self.all_named(name).ok_or_else(|| {
            let names = listing(columns.iter().map(|column| &column.name));
            Error::config(format_args!("there is no column {name:?}; the columns are {names}"))
        })?;
        require!(
            found.len() == 1,
            "{} columns are named {name:?}; rename all but one",
            found.len()
        );
        Ok(found[0])
    }

    /// The same without a message, which is slow to make.
    pub fn get(&self, name: &str) -> Option<usize> {
        self.all_named(name).filter(|found| found.len() == 1).map(|found| found[0])
    }

    fn all_named(&self, name: &str) -> Option<&Vec<usize>> {
        self.exact.get(name).or_else(|| self.in_lower_case.get(&name.trim().to_lowercase()))
    }
}
