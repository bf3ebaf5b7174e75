//! What a footer says about the values of a column in a row group, which may rule the group out.

use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;

use super::ParquetFiles;
use super::folders::repeat_folder_value;
use super::group::with_entry;
use super::schema::{is_unsigned, kind_of};
use super::thrift::Thrift;
use crate::record::filter::{Clause, Stored};
use crate::table::ColumnKind;
use crate::table::cells::Cells;
use crate::table::judging::passes;

#[derive(Default)]
struct Statistics<'a> {
    /// The least and the greatest value.
    bounds: [Option<&'a [u8]>; 2],
    /// The same from older writers, which compared everything as signed.
    signed_bounds: [Option<&'a [u8]>; 2],
    nulls: Option<u64>,
}

impl ParquetFiles {
    /// Whether a row of a group may pass. None if nothing tells; any damage is reported by the read.
    pub(super) fn may_pass(
        &self,
        (file, group): (usize, usize),
        column: usize,
        clause: &Clause,
    ) -> Option<bool> {
        let summary = self.summaries[file].as_ref()?;
        let Some(leaves) = summary.schema.leaves.get(column) else {
            let mut cells = Cells::default();
            repeat_folder_value(
                &self.files.name(file),
                &self.merged.columns[column],
                1,
                &mut cells,
            );
            return passes(clause, &cells, 0).ok();
        };
        // A request for each row group would take longer than it saves.
        if self.is_remote && summary.kept_footer.is_none() {
            return None;
        }
        let leaf = leaves.clone().next()?;
        let judge = |entry: &[u8]| {
            let statistics = Statistics::of(entry, leaf)?;
            if statistics.nulls == Some(summary.groups[group].rows) {
                return clause.passes(Stored::Null).ok();
            }
            let [least, most] = statistics.values(&summary.schema.descriptor.column(leaf))?;
            Some(clause.may_pass(least, most))
        };
        with_entry(&self.file(file).ok()?, summary, group, judge).ok()?
    }
}

impl<'a> Statistics<'a> {
    fn of(entry: &'a [u8], leaf: usize) -> Option<Self> {
        let (mut found, mut number) = (Self::default(), 0);
        let mut read_chunk = |thrift: &mut Thrift<'a>| {
            number += 1;
            thrift.fields(|thrift, id, kind| match id {
                3 if kind.is_struct() && number == leaf + 1 => {
                    thrift.fields(|thrift, id, kind| match id {
                        12 if kind.is_struct() => found.read(thrift),
                        _ => thrift.skip(kind),
                    })
                }
                _ => thrift.skip(kind),
            })
        };
        Thrift(entry).fields(|thrift, id, kind| match id {
            1 => thrift.structs(kind, &mut read_chunk),
            _ => thrift.skip(kind),
        })?;
        Some(found)
    }

    fn read(&mut self, thrift: &mut Thrift<'a>) -> Option<()> {
        thrift.fields(|thrift, id, kind| {
            match id {
                1 => self.signed_bounds[1] = Some(thrift.binary(kind)?),
                2 => self.signed_bounds[0] = Some(thrift.binary(kind)?),
                3 => self.nulls = Some(thrift.integer(kind)?),
                5 => self.bounds[1] = Some(thrift.binary(kind)?),
                6 => self.bounds[0] = Some(thrift.binary(kind)?),
                _ => thrift.skip(kind)?,
            }
            Some(())
        })
    }

    fn values(&self, leaf: &ColumnDescriptor) -> Option<[Stored<'a>; 2]> {
        use ColumnKind::{Boolean, Date, Float, Integer, Text, Time};
        let (kind, is_unsigned) = (kind_of(leaf), is_unsigned(leaf));
        let value = |side: usize| {
            let is_signed = kind != Text && !is_unsigned;
            let bytes = self.bounds[side].or(self.signed_bounds[side].filter(|_| is_signed))?;
            Some(match (kind, leaf.physical_type()) {
                (Integer, Physical::INT32) if is_unsigned => {
                    Stored::Int(u32::from_le_bytes(bytes.try_into().ok()?).into())
                }
                (Integer, Physical::INT64) if is_unsigned => {
                    Stored::Int(u64::from_le_bytes(bytes.try_into().ok()?).into())
                }
                (Integer | Date | Time { .. }, Physical::INT32) => {
                    Stored::Int(i32::from_le_bytes(bytes.try_into().ok()?).into())
                }
                (Integer | Time { .. }, Physical::INT64) => {
                    Stored::Int(i64::from_le_bytes(bytes.try_into().ok()?).into())
                }
                (Float, Physical::FLOAT) => {
                    Stored::Float(f32::from_le_bytes(bytes.try_into().ok()?).into())
                }
                (Float, Physical::DOUBLE) => {
                    Stored::Float(f64::from_le_bytes(bytes.try_into().ok()?))
                }
                (Boolean, _) => Stored::Int((*bytes.first()?).into()),
                (Text, Physical::BYTE_ARRAY) => Stored::Text(bytes),
                _ => return None,
            })
        };
        Some([value(0)?, value(1)?])
    }
}
