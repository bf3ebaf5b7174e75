//! A table that gives only numbers converts whole columns, which is many times faster than record by record.

use super::Builder;
use crate::open::spec::{LabelSpec, OutputSpec};
use crate::record::Keys;
use crate::table::{Column, Group, Table, scalar, vector};
use crate::values::{LabelOutput, LabelRule};
use crate::{DynLayout, IntoSource, Result, Source, Stream};

impl Builder<'_> {
    pub(super) fn is_only_numbers(&self) -> bool {
        let is_numeric = |own: &OutputSpec| {
            matches!(
                own,
                OutputSpec::Numbers { .. } | OutputSpec::Ids { .. } | OutputSpec::Label(_)
            )
        };
        !self.spec.outputs.is_empty() && self.spec.outputs.iter().all(is_numeric)
    }

    pub(super) fn of_columns(&mut self, table: &Table) -> Result<Source<DynLayout>> {
        self.inputs.push(table.files().clone().into());
        let fills = |own: &OutputSpec| {
            matches!(
                own,
                OutputSpec::Numbers { fill_null: Some(_), .. }
                    | OutputSpec::Ids { fill_null: Some(_), .. }
            )
        };
        let (mut groups, has_fill) = (Vec::new(), self.spec.outputs.iter().any(fills));
        let mut columns = |keys: &[String], fill_null: Option<f64>| {
            self.columns.extend_from_slice(keys);
            let filled = |name| {
                fill_null.map_or(Column::new(name), |fill| {
                    Column::new(name).fill_null(fill).nan_as_null()
                })
            };
            keys.iter().map(filled).collect::<Vec<_>>()
        };
        for output in &self.spec.outputs {
            groups.push(match output {
                OutputSpec::Numbers { keys, fill_null } => {
                    vector::<f32>("features", columns(keys, *fill_null)).into_dyn()
                }
                OutputSpec::Ids { keys, fill_null, hash_ids } => {
                    let hashed = |column: Column| {
                        hash_ids.iter().fold(column, |column, &count| column.hashed(count))
                    };
                    vector::<i64>("ids", columns(keys, *fill_null).into_iter().map(hashed))
                        .into_dyn()
                }
                OutputSpec::Label(label) => label_group(table, label, has_fill)?,
                _ => unreachable!("it is only numbers"),
            });
        }
        if !self.prefers_stream() && table.is_mapped() {
            return Ok(self.described(table.select(groups)?.by_row()).into_source());
        } else if !self.prefers_stream() && table.is_small(self.columns.len()) {
            match table.select(groups.clone())?.load() {
                Ok(loaded) => return Ok(self.described(loaded).into_source()),
                Err(error) if !self.options.find_all_damage => return Err(error),
                Err(_) => {}
            }
        }
        Ok(self.described(table.select(groups)?).into_source())
    }
}

/// Where gaps are filled, a NaN is one. In a label it is then a bad sample, since any value that filled it would be taught as the truth.
fn label_group(table: &Table, spec: &LabelSpec, has_fill: bool) -> Result<Group<DynLayout>> {
    let rule = spec.rule()?;
    let column =
        |key: &String| if has_fill { Column::new(key).nan_as_null() } else { Column::new(key) };
    let (info, first) = (table.column(&spec.keys[0])?, column(&spec.keys[0]));
    let spells_values = !info.is_numeric() && table.is_typed();
    Ok(match &rule {
        LabelRule::Whole if !spells_values => scalar::<i64>("label", first).into_dyn(),
        LabelRule::Number if !spells_values => scalar::<f32>("label", first).into_dyn(),
        LabelRule::Numbers(count) if spec.keys.len() == 1 && info.is_list => {
            vector::<f32>("label", [first.width(*count)]).into_dyn()
        }
        LabelRule::Numbers(_) if spec.keys.len() > 1 => {
            vector::<f32>("label", spec.keys.iter().map(column)).into_dyn()
        }
        LabelRule::Name(classes) if spec.in_columns => {
            scalar::<i64>("label", first.classes(classes.names())).into_dyn()
        }
        _ => {
            let mut keys = Keys::default();
            let label = LabelOutput::new(&spec.keys, rule.clone(), &mut keys);
            table.group_by_record(rule.field(), &keys, move |record, out| {
                label.convert(record, out)
            })?
        }
    })
}
