//! A text, bytes or JSON, as it is stored.

use std::hash::Hasher;

use twox_hash::XxHash3_64;

use crate::order::derive_key;
use crate::record::{Form, Key, Keys, Output, Record, Records, Value, json, next_field};
use crate::{Ahead, BoxError, Content, Context, FieldSpec, FieldsMut, Result, SourceInfo, Stage};

// Checkpoints hold the hash of these records, so their number may never change.
const HASHED_RECORDS: usize = 64;

pub(crate) struct StringOutput {
    key: Key,
    content: Content,
}

impl StringOutput {
    pub fn new(name: &str, content: Content, keys: &mut Keys) -> Self {
        let form = match content {
            Content::Bytes => Form::Bytes,
            Content::Json => Form::Json,
            _ => Form::Text,
        };
        Self { key: keys.add(name, form), content }
    }
}

impl Output for StringOutput {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        Ok(vec![FieldSpec::of_strings("value", self.content)])
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let mut out = next_field(row)?.into_ragged::<u8>()?;
        match (record.get(&self.key)?, self.content) {
            (Value::Bytes(bytes), Content::Bytes) => out.extend_from_slice(bytes)?,
            (Value::File(files, number), Content::Bytes) => {
                cx.stage(Stage::Read);
                let file = files.open(number)?;
                file.read_exact_at(out.extend_to_overwrite(file.len().try_into()?)?, 0)?;
            }
            (value, content) => {
                let text = value.into_text(&self.key)?;
                // A file of JSON has not been parsed yet, and the trainer could not skip it.
                if content == Content::Json
                    && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_err()
                {
                    json::parse(&text)?;
                }
                out.extend_from_slice(text.as_bytes())?;
            }
        }
        Ok(())
    }

    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        let is_unhashed =
            |own: &&dyn Records| !own.has_values_in_fingerprint() && !own.reads_file_for(&self.key);
        let Some(records) = records.filter(is_unhashed).filter(|own| own.len() > 0) else { return };
        let mut hash = XxHash3_64::new();
        for index in (0..HASHED_RECORDS).map(|number| number * records.len() / HASHED_RECORDS) {
            records.at_hand(index, &mut |record| {
                hash.write(record.text(&self.key).unwrap_or_default().as_bytes());
            });
        }
        info.fingerprint = derive_key(info.fingerprint, hash.finish());
    }

    fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        match (self.content == Content::Bytes).then(|| record.get(&self.key)) {
            Some(Ok(Value::File(files, number))) => files.fetch_ahead(number),
            _ => Ahead::default(),
        }
    }
}
