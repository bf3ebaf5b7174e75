//! From Parquet's tree of types to a flat list of columns.

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type};

use crate::table::{ColumnInfo, ColumnKind};

pub(super) struct StoredColumn {
    pub info: ColumnInfo,
    /// One leaf, or the type, size, indices and values of one of Spark's ML vectors.
    pub leaves: std::ops::Range<usize>,
}

pub(super) fn flatten(schema: &SchemaDescriptor) -> Vec<StoredColumn> {
    let mut columns = Vec::new();
    schema
        .root_schema()
        .get_fields()
        .iter()
        .for_each(|field| visit(field, field.name().to_owned(), schema, &mut columns));
    columns
}

/// The levels that only wrap a list or a map have names that differ from writer to writer.
pub(super) fn only_wraps(node: &Type) -> bool {
    matches!(node.get_fields(), [child] if is_repeated(child) || is_repeated(node))
}

pub(super) fn is_repeated(node: &Type) -> bool {
    node.get_basic_info().has_repetition()
        && node.get_basic_info().repetition() == Repetition::REPEATED
}

fn visit(node: &Type, name: String, schema: &SchemaDescriptor, columns: &mut Vec<StoredColumn>) {
    let first = columns.last().map_or(0, |last| last.leaves.end);
    if node.is_primitive() {
        let leaf = schema.column(first);
        let mut info = ColumnInfo::new(name, kind_of(&leaf), leaf.max_rep_level() as usize);
        info.is_single = info.kind == ColumnKind::Float && leaf.physical_type() != Physical::DOUBLE;
        return columns.push(StoredColumn { info, leaves: first..first + 1 });
    }
    let children = node.get_fields();
    if children.iter().map(|child| child.name()).eq(["type", "size", "indices", "values"])
        && is_vector(schema, first)
    {
        let info = ColumnInfo::new(name, ColumnKind::Float, 1);
        return columns.push(StoredColumn { info, leaves: first..first + 4 });
    }
    for child in children {
        visit(
            child,
            if only_wraps(node) { name.clone() } else { format!("{name}.{}", child.name()) },
            schema,
            columns,
        );
    }
}

fn is_vector(schema: &SchemaDescriptor, first: usize) -> bool {
    let shapes = schema
        .columns()
        .iter()
        .skip(first)
        .take(4)
        .map(|leaf| (leaf.physical_type(), leaf.max_rep_level()));
    shapes.eq([
        (Physical::INT32, 0),
        (Physical::INT32, 0),
        (Physical::INT32, 1),
        (Physical::DOUBLE, 1),
    ])
}

pub(super) fn is_unsigned(leaf: &ColumnDescriptor) -> bool {
    use ConvertedType::{UINT_8, UINT_16, UINT_32, UINT_64};
    matches!(leaf.converted_type(), UINT_8 | UINT_16 | UINT_32 | UINT_64)
}

pub(super) fn kind_of(leaf: &ColumnDescriptor) -> ColumnKind {
    let time = |per_second| ColumnKind::Time { per_second };
    let in_unit = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => time(1_000),
        TimeUnit::MICROS => time(1_000_000),
        TimeUnit::NANOS => time(1_000_000_000),
    };
    match (leaf.logical_type_ref(), leaf.converted_type(), leaf.physical_type()) {
        (Some(LogicalType::Unknown), ..) => ColumnKind::Null,
        (Some(LogicalType::Float16), ..) | (.., Physical::FLOAT | Physical::DOUBLE) => {
            ColumnKind::Float
        }
        (Some(LogicalType::Timestamp(stamp)), ..) => in_unit(&stamp.unit),
        (Some(LogicalType::Time(clock)), ..) => in_unit(&clock.unit),
        (_, ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIME_MILLIS, _) => time(1_000),
        (_, ConvertedType::TIMESTAMP_MICROS | ConvertedType::TIME_MICROS, _) => time(1_000_000),
        (.., Physical::INT96) => time(1_000_000_000),
        (_, ConvertedType::DECIMAL, _) => ColumnKind::Decimal,
        (_, ConvertedType::DATE, _) => ColumnKind::Date,
        (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON, _) => ColumnKind::Text,
        (.., Physical::BOOLEAN) => ColumnKind::Boolean,
        (.., Physical::INT32 | Physical::INT64) => ColumnKind::Integer,
        (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => ColumnKind::Binary,
    }
}
