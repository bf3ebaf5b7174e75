//! Pictures or sound in a column of a table.

use super::captions::Captions;
use super::decoder::{Decoder, next_field};
use super::stretches::StretchColumns;
use crate::audio::Stretch;
use crate::image::{is_picture, scratch_bytes};
use crate::open::Opened;
use crate::open::job::Job;
use crate::open::labels::{self, TableLabel};
use crate::open::records::Records;
use crate::storage::Medium;
use crate::table::{Column, ColumnInfo, ColumnKind, Table};
use crate::util::listing;
use crate::{Error, Result, SourceInfo};

/// The column that holds the bytes of pictures, if one was asked for or nothing else was.
pub(in crate::open) fn column_of_pictures(
    job: &mut Job<'_>,
    table: &Table,
) -> Result<Option<String>> {
    let holds_bytes = |column: &&ColumnInfo| {
        matches!(column.kind, ColumnKind::Binary | ColumnKind::Null) && !column.is_list
    };
    let with_path = |name: &str| table.column(&format!("{name}.bytes")).ok();
    if let Some(name) = &job.options.column {
        let column = with_path(name).or_else(|| table.column(name).ok().filter(holds_bytes));
        return Ok(column.map(|column| column.name.clone()));
    } else if job.options.names_table_columns() {
        return Ok(None);
    } else if let Some(column) = with_path("image") {
        return Ok(Some(column.name.clone()));
    }
    let binary = table
        .columns()
        .iter()
        .filter(holds_bytes)
        .filter(|column| column.kind == ColumnKind::Binary);
    let names = binary
        .map(|column| &column.name)
        .filter(|name| table.first_values(name, is_picture).contains(&true));
    match &names.collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [name] => {
            job.note(format_args!(
                "took {name:?} for the pictures; --column or --columns chooses otherwise"
            ));
            Ok(Some((*name).clone()))
        }
        several => Err(Error::config(format_args!(
            "{}: several columns hold pictures, {}; --column chooses one, and --columns takes numbers instead",
            table.files().describe(0),
            listing(several)
        ))),
    }
}

pub(in crate::open) fn table(mut job: Job<'_>, table: &Table, column: &str) -> Result<Opened> {
    job.uses("column");
    job.choice.columns.push(column.to_owned());
    let (decoder, records) = (Decoder::new(&mut job)?, Records::Table(table.clone()));
    let stretch =
        if job.medium == Medium::Audio { StretchColumns::with_start(&records)? } else { None };
    let stretch = stretch.filter(|_| job.takes_new_way());
    let keys = labels::keys_for_media(&mut job, &records);
    let rule =
        (!keys.is_empty()).then(|| labels::of_table(&mut job, table, &keys, false)).transpose()?;
    let captions = Captions::in_records(&mut job, &records)?;
    let layout = Captions::add_fields(captions.as_ref(), &mut job, decoder.fields(rule.as_ref())?)?;
    let label = rule.map(|rule| TableLabel::new(&keys, rule, job.options.fill_null));
    let mut columns = vec![Column::new(column)];
    columns.extend(label.iter().flat_map(|label| label.columns.clone()));
    columns.extend(captions.iter().map(|captions| Column::new(&captions.name)));
    let first_of_stretch = columns.len();
    columns.extend(stretch.iter().flat_map(StretchColumns::names).map(Column::new));
    let mut of_captions = SourceInfo::default();
    captions.iter().for_each(|captions| captions.describe_to(&mut of_captions));
    let description = decoder.description(&|| {
        let mut needs = table.first_values(column, scratch_bytes);
        needs.sort_unstable();
        needs.get(needs.len() / 2).copied().unwrap_or(0)
    });
    let stream = table.map(columns, layout, move |record, mut row, cx| {
        let stretch = stretch
            .as_ref()
            .map(|own| own.stretch((first_of_stretch..).map(|column| record.value(column))));
        // A table's clips have mostly been cut out already.
        let stretch = Stretch { may_be_cut_out: true, ..stretch.transpose()?.unwrap_or_default() };
        decoder.write(record.bytes(0)?, stretch, &mut row, cx)?;
        if let Some(label) = &label {
            label.write(record, 1, next_field(&mut row)?.into_bytes())?;
        }
        if let Some(captions) = &captions {
            captions.write(record.text(first_of_stretch - 1)?, row, cx)?;
        }
        Ok(())
    })?;
    let stream = stream.with_info(description).with_info(|info| info.meaning = of_captions.meaning);
    if table.is_mapped() && !job.options.prefers_stream() {
        job.dataset(stream.by_row())
    } else {
        job.stream(stream)
    }
}
