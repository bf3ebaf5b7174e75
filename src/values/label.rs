//! The field `label`, whatever container it comes from.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::LabelRule;
use crate::record::{CacheRoom, Form, Key, Keys, Output, Record, Records, Value, next_field};
use crate::{BoxError, Context, Error, FieldSpec, FieldsMut, Result, SourceInfo};

/// A class number past this would make a list of classes that is mostly gaps.
pub(crate) const MAX_NUMBERED_CLASS: i64 = 1 << 22;
/// The bits of a label that is not kept yet. The one label that has them is read each time.
const NOT_KEPT: u64 = 1 << 63;

#[derive(Clone)]
pub(crate) struct LabelOutput {
    pub keys: Vec<Key>,
    pub rule: LabelRule,
    /// Beside a cache of tokens, each label of up to eight bytes, so that a hit reads no record.
    kept: Arc<[AtomicU64]>,
}

impl LabelOutput {
    pub fn new(names: &[impl AsRef<str>], rule: LabelRule, keys: &mut Keys) -> Self {
        let form = if rule == LabelRule::Whole { Form::Integer } else { Form::Any };
        let own: Vec<_> = names.iter().map(|name| keys.add(name.as_ref(), form)).collect();
        keys.in_checkpoints.extend((rule.floats() > 0).then_some(None));
        keys.in_checkpoints.extend(own.iter().map(|key| Some(key.name.clone())));
        Self { keys: own, rule, kept: Arc::new([]) }
    }

    /// `out` must have the field's size.
    #[inline]
    pub fn convert(&self, record: Record<'_>, out: &mut [u8]) -> Result<(), BoxError> {
        let [key] = &self.keys[..] else {
            return Ok(self.rule.write(&record.json_of_all(&self.keys)?, out)?);
        };
        // The usual labels need no allocation. They are looked at in place, since moving a value costs more than all else here.
        let value = record.get(key);
        let number = match (&value, &self.rule) {
            (Ok(Value::Integer(number)), LabelRule::Whole) => *number,
            (Ok(Value::Text(name)), LabelRule::Name(classes)) => classes.number(name)? as i64,
            (Ok(Value::Json(json)), LabelRule::Whole) if let Some(number) = json.as_i64() => number,
            (_, rule) => return Ok(rule.write(&value?.into_json()?, out)?),
        };
        out.copy_from_slice(&number.to_ne_bytes());
        Ok(())
    }

    /// Only for a rule that gives an `i64`.
    pub fn number(&self, record: Record<'_>) -> Result<i64, BoxError> {
        let mut bytes = [0; size_of::<i64>()];
        self.convert(record, &mut bytes).map(|()| i64::from_ne_bytes(bytes))
    }

    /// A note if some labels are negative, as those of a test split without answers often are.
    pub fn note_on_negatives(&self, records: &dyn Records) -> Option<String> {
        let mut numbers = (0..records.len())
            .take_while(|_| self.rule == LabelRule::Whole)
            .map(|index| self.number_at(records, index));
        numbers
            .find_map(|number| number.ok().filter(|number| *number < 0))
            .map(|number| format!("some labels are negative, such as {number}"))
    }

    fn number_at(&self, records: &dyn Records, index: usize) -> Result<i64> {
        let mut number = Ok(-1);
        records.at_hand(index, &mut |record| number = self.number(record));
        number.map_err(|cause| Error::at(records.name(index).unwrap_or_default(), cause))
    }

    /// Each record's class and the names of the classes, unless the labels are something else. `stated`
    /// names the labels that are stored as numbers.
    pub fn classes_of(
        &self,
        records: &dyn Records,
        stated: &[String],
    ) -> Result<Option<(Vec<u32>, Vec<String>)>> {
        let mut numbers = Vec::with_capacity(records.len());
        for index in (0..records.len()).filter(|_| self.rule.floats() == 0) {
            match self.number_at(records, index)? {
                number @ 0..=MAX_NUMBERED_CLASS => numbers.push(number as u32),
                _ => return Ok(None),
            }
        }
        let names = numbers.iter().max().map(|&highest| match &self.rule {
            LabelRule::Name(classes) => classes.names().to_vec(),
            _ if (highest as usize) < stated.len() => stated.to_vec(),
            _ => (0..=highest).map(|number| number.to_string()).collect(),
        });
        Ok(names.map(|names| (numbers, names)))
    }
}

impl Output for LabelOutput {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        Ok(vec![self.rule.field()])
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        _: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let out = next_field(row)?.into_bytes();
        self.convert(record, out)?;
        if let Some(kept) = record.index.and_then(|index| self.kept.get(index)) {
            let mut bits = [0; size_of::<u64>()];
            bits[..out.len()].copy_from_slice(out);
            kept.store(u64::from_ne_bytes(bits), Relaxed);
        }
        Ok(())
    }

    fn describe(&self, _: Option<&dyn Records>, info: &mut SourceInfo) {
        info.held_bytes += size_of_val(&*self.kept) as u64;
        if !self.rule.classes().is_empty() {
            info.meaning.set_classes(self.rule.classes());
        }
    }

    fn check(&self, record: Record<'_>) -> Result<(), BoxError> {
        match self.rule.floats() {
            0 => self.number(record).map(drop),
            _ => self.convert(record, &mut vec![0; self.rule.bytes()]),
        }
    }

    fn attach(&mut self, records: &dyn Records, cache: Option<&CacheRoom>) -> Result<()> {
        let is_beside_tokens = cache.is_some_and(|cache| cache.store.is_none());
        if is_beside_tokens && self.rule.bytes() <= size_of::<u64>() {
            self.kept = (0..records.len()).map(|_| NOT_KEPT.into()).collect();
        }
        Ok(())
    }

    fn has_kept(&self, indices: &[usize]) -> bool {
        indices
            .iter()
            .all(|&index| self.kept.get(index).is_some_and(|kept| kept.load(Relaxed) != NOT_KEPT))
    }

    fn write_kept(&self, indices: &[usize], rows: &mut FieldsMut<'_>) -> Result<(), BoxError> {
        let labels = next_field(rows)?.into_bytes().chunks_exact_mut(self.rule.bytes());
        for (label, &index) in labels.zip(indices) {
            label.copy_from_slice(&self.kept[index].load(Relaxed).to_ne_bytes()[..label.len()]);
        }
        Ok(())
    }
}
