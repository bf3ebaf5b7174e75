//! [`Table::select`]: works out where each chosen column goes in a row.

use std::ops::ControlFlow;

use super::cells::UNEVEN;
use super::column::Ids;
use super::convert::{Placement, check_fill};
use super::scan::ChosenColumn;
use super::select::GroupPlan;
use super::stream::{FieldSource, FillMode, Selected};
use super::{Column, ColumnInfo, Record, Selection, Table, TableStream};
use crate::error::require;
use crate::order::fingerprint;
use crate::record::number::with_type;
use crate::source::{FeatureColumns, Meaning, hash_of_names};
use crate::{DType, FieldSpec, Result};

const MAX_ROW_VALUES: usize = 1 << 26;

impl Table {
    /// The stream of these fields. Only their columns are read.
    ///
    /// # Errors
    /// If a column is unknown, or cannot become what it is chosen for.
    pub fn select<S: Selection>(&self, selection: S) -> Result<TableStream<S::Layout>> {
        let (mut plans, mut selected, mut specs, mut sources) =
            (Vec::new(), Selected::default(), Vec::new(), Vec::new());
        selection.push_plans(&mut plans);
        self.find_list_widths(&mut plans)?;
        let meaning = meaning_of(&plans);
        for GroupPlan { field, columns, compute } in plans {
            require!(!columns.is_empty(), "the field {:?} has no columns", field.name());
            if let Some(compute) = compute {
                let first = sources.len();
                sources.extend(self.choose(&columns)?);
                selected.fields.push(FieldSource::Computed { first, columns, compute });
                specs.push(field);
                continue;
            }
            let (start, dtype) = (selected.format.row_bytes, field.dtype());
            for rules in columns {
                let (position, source) = (self.readable(&rules)?, sources.len());
                let width = self.width(&self.columns()[position], &rules, &field)?;
                if rules.fill.is_some() {
                    with_type!(dtype, check_fill(&rules)).map_err(|cause| {
                        self.refuse(format!("the column {:?}: {cause}", rules.name))
                    })?;
                }
                let as_f32 = dtype == DType::F32
                    && !self.columns()[position].is_list
                    && rules.ids.is_none()
                    && !rules.is_rescaled();
                let nulls_count = self.counts_nulls_of(&rules);
                sources.push(ChosenColumn { as_f32, nulls_count, ..ChosenColumn::at(position) });
                let placement = Placement { rules, source, dtype, offset: 0, width };
                if field.is_ragged() {
                    selected.fields.push(FieldSource::Ragged(placement))
                } else {
                    selected.format.push(placement)
                }
            }
            let bytes = start..selected.format.row_bytes;
            if !field.is_ragged() {
                selected.fields.push(FieldSource::Fixed(bytes.clone()));
            }
            specs.push(match is_vector(&field) {
                true => FieldSpec::new(field.name(), dtype, &[bytes.len() / dtype.size()]),
                false => field,
            });
        }
        require!(!sources.is_empty(), "no columns were chosen");
        let scan = self.filtered_scan(
            sources,
            (!selected.keeps_columns()).then_some(selected.format.row_bytes as u64),
        )?;
        let stream =
            TableStream::new(scan, S::layout(&mut specs.into_iter()), FillMode::Selected(selected));
        Ok(stream.with_info(|info| info.meaning = meaning))
    }

    /// Gives each list in a vector that has no width that of its first row, in one pass for all.
    fn find_list_widths(&self, plans: &mut [GroupPlan]) -> Result<()> {
        let is_list =
            |rules: &Column| self.readable(rules).is_ok_and(|at| self.columns()[at].is_list);
        let vectors =
            plans.iter_mut().filter(|plan| plan.compute.is_none() && is_vector(&plan.field));
        let columns = vectors.flat_map(|plan| &mut plan.columns);
        let mut lists: Vec<_> =
            columns.filter(|rules| rules.width.is_none() && is_list(rules)).collect();
        if lists.is_empty() {
            return Ok(());
        }
        let columns: Vec<_> = lists.iter().map(|rules| Column::clone(rules)).collect();
        self.for_each_record(columns, |record| {
            let Record { cells, row, .. } = record?;
            for (rules, cells) in
                lists.iter_mut().zip(cells).filter(|(rules, _)| rules.width.is_none())
            {
                rules.width = cells.slots(row).map(|slots| slots.len());
                rules.shape = cells.shapes.get(row).copied().filter(|&shape| shape != UNEVEN);
            }
            let are_known = lists.iter().all(|rules| rules.width.is_some());
            Ok(if are_known { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
    }

    /// The values that a column adds to a fixed field, if it may go in `field` at all.
    fn width(&self, info: &ColumnInfo, rules: &Column, field: &FieldSpec) -> Result<usize> {
        // A CSV column's kind is only a guess from its first rows; its values speak for themselves.
        let problem = if info.is_string() && rules.ids.is_none() && self.is_typed() {
            "cannot become a tensor as it is; hash it, or give it a vocabulary"
        } else if field.is_ragged() && !info.is_list {
            "holds no lists, so it cannot fill a ragged field"
        } else if field.is_ragged() && info.is_nested {
            "holds lists of lists, so it cannot fill a ragged field"
        } else if field.shape().is_empty() && info.is_list {
            "holds lists, so it cannot fill a scalar field"
        } else if field.is_ragged() || !info.is_list {
            return Ok(usize::from(!info.is_list));
        } else {
            match rules.width {
                Some(width @ 1..=MAX_ROW_VALUES) => return Ok(width),
                _ => {
                    "starts with an empty or huge list, or has none; give its width, or use a ragged field"
                }
            }
        };
        Err(self.refuse(format!("the column {info} {problem}")))
    }
}

fn is_vector(field: &FieldSpec) -> bool {
    !field.is_ragged() && !field.shape().is_empty()
}

fn meaning_of(plans: &[GroupPlan]) -> Meaning {
    let names = |plan: &GroupPlan| {
        plan.columns.iter().map(|column| column.name.to_lowercase()).collect::<Vec<_>>()
    };
    let (mut meaning, mut ids) = (
        Meaning { origin: hash_of_names(plans.iter().flat_map(names)), ..Meaning::default() },
        Vec::new(),
    );
    for plan in plans {
        for rule in plan.columns.iter().filter_map(|column| column.ids.as_ref()) {
            match rule {
                Ids::Listed(vocabulary) if plan.field.name() == "label" => {
                    meaning.set_classes(vocabulary.words())
                }
                Ids::Classes(vocabulary) => meaning.set_classes(vocabulary.words()),
                Ids::Listed(vocabulary) => ids.push(hash_of_names(vocabulary.words())),
                Ids::Hashed(buckets) => ids.push(*buckets),
            }
        }
    }
    meaning.ids = (!ids.is_empty()).then(|| fingerprint(ids));
    let vectors: Vec<_> = plans
        .iter()
        .filter(|plan| plan.field.name() == "features" || plan.columns.len() > 1)
        .flat_map(names)
        .collect();
    meaning.features =
        (!vectors.is_empty()).then(|| FeatureColumns { names: vectors.into(), are_chosen: true });
    meaning
}
