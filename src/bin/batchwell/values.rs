//! A field's values, row by row, as JSON.

use batchwell::{Content, DType, Element, FieldView, bf16, f16};
use serde_json::Value;

use crate::outcome::Outcome;

/// Bytes are written in hexadecimal.
pub fn strings(field: FieldView<'_>) -> Outcome<Vec<Value>> {
    let hexadecimal =
        |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into();
    Ok(match field.spec().content() {
        Content::Bytes => field.byte_strings()?.map(hexadecimal).collect(),
        // Python writes more than JSON allows, and such a text stays one.
        Content::Json => {
            field.strings()?.map(|text| text.parse().unwrap_or_else(|_| text.into())).collect()
        }
        _ => field.strings()?.map(Into::into).collect(),
    })
}

/// Each row's string, its number, or the list of its numbers.
pub fn rows(field: FieldView<'_>) -> Outcome<Vec<Value>> {
    fn all<T: Element, U: Into<Value>>(
        field: FieldView<'_>,
        convert: fn(T) -> U,
    ) -> Outcome<Vec<Value>> {
        Ok(field.slice()?.iter().map(|&value| convert(value).into()).collect())
    }
    let numbers = match field.spec().dtype() {
        _ if field.spec().content().is_string() => return strings(field),
        _ if field.spec().content() == Content::Truths => all(field, |byte: u8| byte > 0),
        DType::U8 => all::<u8, u64>(field, Into::into),
        DType::U16 => all::<u16, u64>(field, Into::into),
        DType::U32 => all::<u32, u64>(field, Into::into),
        DType::U64 => all::<u64, u64>(field, Into::into),
        DType::I8 => all::<i8, i64>(field, Into::into),
        DType::I16 => all::<i16, i64>(field, Into::into),
        DType::I32 => all::<i32, i64>(field, Into::into),
        DType::I64 => all::<i64, i64>(field, Into::into),
        DType::F16 => all(field, f16::to_f64),
        DType::BF16 => all(field, bf16::to_f64),
        DType::F32 => all::<f32, f64>(field, Into::into),
        _ => all::<f64, f64>(field, Into::into),
    }?;
    let shape = field.shape();
    let width: usize = shape[1..].iter().product();
    let row = |row: usize| numbers[row * width..][..width].to_vec().into();
    Ok(if shape.len() == 1 { numbers.clone() } else { (0..shape[0]).map(row).collect() })
}
