//! A table that gives only numbers converts whole columns, which is many times faster than record by record.

use super::Builder;
use crate::open::spec::{LabelSpec, NumbersShape, OutputSpec};
use crate::record::{Container, Form, Key, Keys, Value};
use crate::table::{Column, Group, Table, Vocabulary, group_of, scalar, vector};
use crate::values::{Conversion, IdRule, LabelOutput, LabelRule};
use crate::{DynLayout, IntoSource, Result, Source, Stream};

impl Builder<'_> {
    pub(super) fn is_only_numbers(&self, table: &Table) -> bool {
        let spells_lists = |key: &String| {
            let is_list = |value: Value<'_>, key: &Key| Ok(value.into_text(key)?.starts_with('['));
            !table.is_typed()
                && (table as &dyn Container).first_values(key, Form::Any, is_list).contains(&true)
        };
        let is_numeric = |own: &OutputSpec| match own {
            OutputSpec::Numbers(own) | OutputSpec::Ids(own) => {
                own.shape != Some(NumbersShape::List)
                    && own.offsets.is_empty()
                    && !(own.name.is_some() && matches!(&own.keys[..], [key] if spells_lists(key)))
            }
            other => matches!(other, OutputSpec::Label(_)),
        };
        !self.spec.outputs.is_empty() && self.spec.outputs.iter().all(is_numeric)
    }

    pub(super) fn of_columns(&mut self, table: &Table) -> Result<Source<DynLayout>> {
        self.inputs.push(table.files().clone().into());
        let (mut groups, has_fill) =
            (Vec::new(), self.spec.outputs.iter().any(OutputSpec::fills_nulls));
        for output in &self.spec.outputs {
            groups.push(match output {
                OutputSpec::Numbers(own) | OutputSpec::Ids(own) => {
                    self.columns.extend_from_slice(&own.keys);
                    numbers_group(
                        &own.keys,
                        own.conversion(output.name(), matches!(output, OutputSpec::Ids(_)))?,
                    )
                }
                OutputSpec::Label(label) => label_group(table, label, output.name(), has_fill)?,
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

fn numbers_group(keys: &[String], rules: Conversion) -> Group<DynLayout> {
    let vocabulary = if let Some(IdRule::Listed(words)) = &rules.ids {
        Some(Vocabulary::new(words))
    } else {
        None
    };
    let column = |(key, standard): (&String, &Option<(f64, f64)>)| {
        let mut column = vocabulary.iter().fold(Column::new(key), Column::vocabulary);
        if let Some(IdRule::Hashed(count)) = rules.ids {
            column = column.hashed(count);
        }
        if let Some(fill) = rules.fill_null {
            column = column.fill_null(fill).nan_as_null();
        }
        if rules.takes_log {
            column = column.log1p();
        }
        standard
            .iter()
            .fold(column, |column, &(mean, deviation)| column.standardize(mean, deviation))
    };
    let columns = keys.iter().zip(&rules.standards).map(column).collect();
    group_of(rules.field, columns)
}

/// Where gaps are filled, a NaN is one. In a label it is then a bad sample, since any value that filled it would be taught as the truth.
fn label_group(
    table: &Table,
    spec: &LabelSpec,
    name: &str,
    has_fill: bool,
) -> Result<Group<DynLayout>> {
    let rule = spec.rule()?;
    let column =
        |key: &String| if has_fill { Column::new(key).nan_as_null() } else { Column::new(key) };
    let (info, first) = (table.column(&spec.keys[0])?, column(&spec.keys[0]));
    let spells_values = !info.is_numeric() && table.is_typed();
    Ok(match &rule {
        LabelRule::Whole if !spells_values => scalar::<i64>(name, first).into_dyn(),
        LabelRule::Number if !spells_values => scalar::<f32>(name, first).into_dyn(),
        LabelRule::Numbers(count) if spec.keys.len() == 1 && info.is_list => {
            vector::<f32>(name, [first.width(*count)]).into_dyn()
        }
        LabelRule::Numbers(_) if spec.keys.len() > 1 => {
            vector::<f32>(name, spec.keys.iter().map(column)).into_dyn()
        }
        LabelRule::Name(classes) if spec.in_columns => {
            scalar::<i64>(name, first.classes(classes.names())).into_dyn()
        }
        _ => {
            let mut keys = Keys::default();
            let label = LabelOutput::new(&spec.keys, rule.clone(), &mut keys);
            let mut field = rule.field();
            field.rename(name);
            table.group_by_record(field, &keys, move |record, out| label.convert(record, out))?
        }
    })
}
