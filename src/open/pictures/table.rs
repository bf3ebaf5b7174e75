//! Pictures in a column of a table.

use std::ops::ControlFlow;

use super::captions::Captions;
use super::painter::{Painter, image_and_label};
use crate::Result;
use crate::image::{is_picture, scratch_bytes};
use crate::label::LabelRule;
use crate::open::Opened;
use crate::open::job::Job;
use crate::open::labels::{self, TableLabel};
use crate::open::records::Records;
use crate::table::{Column, ColumnInfo, ColumnKind, Table};
use crate::util::listing;

const PROBED_PICTURES: usize = 5;

/// The column that holds the bytes of pictures, if one was asked for or nothing else was.
pub(in crate::open) fn column_of_pictures(job: &mut Job<'_>, table: &Table) -> Option<String> {
    let holds_bytes = |column: &&ColumnInfo| {
        matches!(column.kind, ColumnKind::Binary | ColumnKind::Null) && !column.is_list
    };
    let with_path = |name: &str| table.column(&format!("{name}.bytes")).ok();
    if let Some(name) = &job.options.column {
        let column = with_path(name).or_else(|| table.column(name).ok().filter(holds_bytes))?;
        return Some(column.name.clone());
    } else if !job.options.columns.is_empty() {
        return None;
    } else if let Some(column) = with_path("image") {
        return Some(column.name.clone());
    }
    // The same form holds sound too.
    let binary = table
        .columns()
        .iter()
        .filter(holds_bytes)
        .filter(|column| column.kind == ColumnKind::Binary);
    let names = binary
        .map(|column| &column.name)
        .filter(|name| first_values(table, name, is_picture).contains(&true));
    match &names.collect::<Vec<_>>()[..] {
        [] => None,
        [name] => {
            job.note(format_args!(
                "took {name:?} for the pictures; --column or --columns chooses otherwise"
            ));
            Some((*name).clone())
        }
        several => {
            job.note(format_args!(
                "several columns hold pictures, {}; --column chooses one",
                listing(several)
            ));
            None
        }
    }
}

/// Something of each of a column's first few values. Damage is reported later, in its place.
fn first_values<T: Default>(table: &Table, column: &str, measure: impl Fn(&[u8]) -> T) -> Vec<T> {
    let mut found = Vec::new();
    let _as_far_as_it_goes = table.unfiltered().for_each_record([column], |record| {
        found.push(record.and_then(|record| record.bytes(0)).map(&measure).unwrap_or_default());
        Ok(if found.len() < PROBED_PICTURES {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    });
    found
}

pub(in crate::open) fn table(mut job: Job<'_>, table: &Table, column: &str) -> Result<Opened> {
    job.uses("column");
    job.choice.columns.push(column.to_owned());
    let painter = Painter::for_stream(&mut job)?;
    let keys = labels::keys_for_pictures(&mut job, &Records::Table(table.clone()));
    let rule = if keys.is_empty() {
        LabelRule::Whole
    } else {
        labels::of_table(&mut job, table, &keys, false)?
    };
    let captions = Captions::new(&mut job, "text")?;
    let layout = Captions::add_fields(captions.as_ref(), &mut job, painter.fields(&rule)?)?;
    let label = TableLabel::new(&keys, rule, job.options.fill_null);
    let caption = captions.iter().map(|captions| Column::new(&captions.name));
    let columns: Vec<_> =
        [Column::new(column)].into_iter().chain(label.columns.clone()).chain(caption).collect();
    let stream = table.map(columns, layout, move |record, mut row, cx| {
        let (image, out) = image_and_label(&mut row)?;
        if label.columns.is_empty() {
            out.fill(0)
        } else {
            label.write(record, 1, out)?
        }
        if let Some(captions) = &captions {
            captions.write(record.text(1 + label.columns.len())?, row, cx)?;
        }
        painter.paint(record.bytes(0)?, image, cx)
    })?;
    let mut needs = first_values(table, column, scratch_bytes);
    needs.sort_unstable();
    let stream = stream
        .with_info(|info| info.scratch_bytes = needs.get(needs.len() / 2).copied().unwrap_or(0));
    if table.is_mapped() && !job.options.prefers_stream() {
        job.dataset(stream.by_row())
    } else {
        job.stream(stream)
    }
}
