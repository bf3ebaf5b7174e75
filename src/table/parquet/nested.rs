//! The values of one leaf with the lists and structs around them, as JSON.
//!
//! The leaf `calls.name` gives `[{"name": "a"}, {"name": null}]` for a row with two calls.

use std::fmt::Write;

use parquet::basic::Repetition;
use parquet::schema::types::{SchemaDescriptor, Type};
use serde_json::Value;

use super::column::Levels;
use super::schema::{is_repeated, kind_of, only_wraps};
use crate::BoxError;
use crate::table::ColumnKind;
use crate::table::cells::{Cells, Storage};

/// One of the things that lie around a value, from the outside in.
enum Step {
    /// It is null below this definition level.
    Optional(i16),
    /// It is empty below this definition level, and a value of this repetition level starts an item.
    List(i16, i16),
    /// A struct, with its field's name as JSON.
    Field(String),
}

/// A value, or the null or the empty list that stands in its place.
#[derive(Clone, Copy)]
struct Entry {
    definition: i16,
    repetition: i16,
    slot: usize,
}

fn steps_to(schema: &SchemaDescriptor, leaf: usize) -> Vec<Step> {
    let (mut steps, mut definition, mut repetition) = (Vec::new(), 0, 0);
    let (column, mut node): (_, &Type) = (schema.column(leaf), schema.get_column_root(leaf));
    let mut names = column.path().parts().iter().skip(1);
    loop {
        if is_repeated(node) {
            (definition, repetition) = (definition + 1, repetition + 1);
            steps.push(Step::List(definition, repetition));
        } else if node.get_basic_info().repetition() == Repetition::OPTIONAL {
            definition += 1;
            steps.push(Step::Optional(definition));
        }
        let child = names
            .next()
            .and_then(|name| node.get_fields().iter().find(|child| child.name() == name));
        let Some(child) = child else { return steps };
        steps.extend(
            (!only_wraps(node)).then(|| Step::Field(Value::from(child.name()).to_string())),
        );
        node = child;
    }
}

struct Writer<'a> {
    values: &'a Cells,
    kind: ColumnKind,
    text: String,
}

impl Writer<'_> {
    fn write(&mut self, steps: &[Step], entries: &[Entry]) -> Result<(), BoxError> {
        let first = entries[0];
        match steps {
            [] => self.write_value(first.slot)?,
            [Step::Optional(level), ..] if first.definition < *level => self.text.push_str("null"),
            [Step::Optional(_), inner @ ..] => self.write(inner, entries)?,
            [Step::List(level, _), ..] if first.definition < *level => self.text.push_str("[]"),
            [Step::List(_, depth), inner @ ..] => {
                for (number, item) in
                    entries.chunk_by(|_, next| next.repetition > *depth).enumerate()
                {
                    self.text.push(if number == 0 { '[' } else { ',' });
                    self.write(inner, item)?;
                }
                self.text.push(']');
            }
            [Step::Field(name), inner @ ..] => {
                write!(self.text, "{{{name}:")?;
                self.write(inner, entries)?;
                self.text.push('}');
            }
        }
        Ok(())
    }

    fn write_value(&mut self, slot: usize) -> Result<(), BoxError> {
        let cells = self.values;
        let value: Value = match cells.storage {
            Storage::Strings => str::from_utf8(cells.strings.get(slot))?.into(),
            Storage::Ints if self.kind == ColumnKind::Boolean => (cells.ints[slot] != 0).into(),
            Storage::Ints => cells.ints[slot].into(),
            Storage::Decimals(0) => return Ok(write!(self.text, "{}", cells.decimals[slot])?),
            Storage::Decimals(scale) => {
                (cells.decimals[slot] as f64 / 10f64.powi(scale as i32)).into()
            }
            _ => cells.floats[slot].into(),
        };
        Ok(write!(self.text, "{value}")?)
    }
}

/// Fills `out` with a text for each of the rows that `values` and `levels` were read from.
pub(super) fn write_rows(
    schema: &SchemaDescriptor,
    leaf: usize,
    rows: usize,
    levels: &Levels,
    values: &Cells,
    out: &mut Cells,
) -> Result<(), BoxError> {
    let (column, steps, mut slots) = (schema.column(leaf), steps_to(schema, leaf), 0);
    let entry = |at: usize| {
        let definition = levels.definitions.get(at).copied().unwrap_or(column.max_def_level());
        let entry = Entry {
            definition,
            repetition: levels.repetitions.get(at).copied().unwrap_or(0),
            slot: slots,
        };
        slots += usize::from(definition >= column.repeated_ancestor_def_level());
        entry
    };
    let entries: Vec<_> = (0..rows.max(levels.repetitions.len())).map(entry).collect();
    let mut writer = Writer { values, kind: kind_of(&column), text: String::new() };
    out.reset(Storage::Strings);
    for row in entries.chunk_by(|_, next| next.repetition > 0) {
        writer.text.clear();
        writer.write(&steps, row)?;
        out.strings.push(writer.text.as_bytes());
    }
    Ok(())
}
