//! Pictures or sound in a column of a table.

use super::captions::Captions;
use super::decoder::Decoder;
use super::sound;
use crate::Result;
use crate::image::{is_picture, scratch_bytes};
use crate::label::LabelRule;
use crate::open::Opened;
use crate::open::job::Job;
use crate::open::labels::{self, TableLabel};
use crate::open::records::Records;
use crate::storage::Medium;
use crate::table::{Column, ColumnInfo, ColumnKind, Table};
use crate::util::listing;

/// The column that holds the bytes of pictures, if one was asked for or nothing else was.
pub(in crate::open) fn column_of_pictures(job: &mut Job<'_>, table: &Table) -> Option<String> {
    let holds_bytes = |column: &&ColumnInfo| {
        matches!(column.kind, ColumnKind::Binary | ColumnKind::Null) && !column.is_list
    };
    let with_path = |name: &str| table.column(&format!("{name}.bytes")).ok();
    if let Some(name) = &job.options.column {
        let column = with_path(name).or_else(|| table.column(name).ok().filter(holds_bytes))?;
        return Some(column.name.clone());
    } else if job.options.names_table_columns() {
        return None;
    } else if let Some(column) = with_path("image") {
        return Some(column.name.clone());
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

pub(in crate::open) fn table(mut job: Job<'_>, table: &Table, column: &str) -> Result<Opened> {
    job.uses("column");
    job.choice.columns.push(column.to_owned());
    let (decoder, records) = (Decoder::new(&mut job)?, Records::Table(table.clone()));
    if job.medium == Medium::Audio {
        sound::note_unread_offsets(&mut job, &records);
    }
    let keys = labels::keys_for_media(&mut job, &records);
    let rule = if keys.is_empty() {
        LabelRule::Whole
    } else {
        labels::of_table(&mut job, table, &keys, false)?
    };
    let captions = Captions::in_records(&mut job, &records)?;
    let layout = Captions::add_fields(captions.as_ref(), &mut job, decoder.fields(&rule)?)?;
    let label = TableLabel::new(&keys, rule, job.options.fill_null);
    let caption = captions.iter().map(|captions| Column::new(&captions.name));
    let columns: Vec<_> =
        [Column::new(column)].into_iter().chain(label.columns.clone()).chain(caption).collect();
    let description = decoder.description(&|| {
        let mut needs = table.first_values(column, scratch_bytes);
        needs.sort_unstable();
        needs.get(needs.len() / 2).copied().unwrap_or(0)
    });
    let stream = table.map(columns, layout, move |record, mut row, cx| {
        let out = decoder.write(record.bytes(0)?, &mut row, cx)?;
        if label.columns.is_empty() {
            out.fill(0)
        } else {
            label.write(record, 1, out)?
        }
        if let Some(captions) = &captions {
            captions.write(record.text(1 + label.columns.len())?, row, cx)?;
        }
        Ok(())
    })?;
    let stream = stream.with_info(description);
    if table.is_mapped() && !job.options.prefers_stream() {
        job.dataset(stream.by_row())
    } else {
        job.stream(stream)
    }
}
