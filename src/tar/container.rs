//! Shards as a container of records. A key is a member, `json.KEY`, `file`, `folder` or `__key__`.

use std::ops::ControlFlow;

use once_cell::unsync::OnceCell;

use super::filtering::passes;
use super::{Sample, Shards};
use crate::message::{listing, option};
use crate::record::json::{JsonRecord, keys_of};
use crate::record::{
    Container, Form, Key, Keys, Record, RecordStream, Sink, Value, Values, Visitor,
};
use crate::storage::{Files, Kind, encoding};
use crate::{BoxError, Error, IntoSource, Result};

/// The member that holds the number of a sample's class.
pub(crate) const CLASS: &str = "cls";

pub(crate) struct SampleValues<'a> {
    sample: Sample<'a>,
    /// What the numbers in [`CLASS`] stand for.
    class_names: &'a [String],
    json: OnceCell<JsonRecord<'a>>,
}

impl<'a> SampleValues<'a> {
    pub fn new(sample: Sample<'a>, class_names: &'a [String]) -> Self {
        Self { sample, class_names, json: OnceCell::new() }
    }

    fn json(&self) -> Result<&JsonRecord<'a>, BoxError> {
        self.json.get_or_try_init(|| {
            let parsed = JsonRecord::parse(encoding::decode(self.sample.get("json")?)?);
            parsed.map_err(|cause| format!("its .json member has {cause}").into())
        })
    }

    /// Of several, `.png` goes before `.depth.png`, and `.jpg` before `.png`.
    fn member_of(&self, kind: Kind) -> Result<&'a [u8], BoxError> {
        let known = kind.extensions();
        let ranked = || {
            self.sample.members().filter_map(|(extension, bytes)| {
                let last = extension.rsplit('.').next()?;
                let place = known.iter().position(|&own| own == last)?;
                Some(((last != extension, place), extension, bytes))
            })
        };
        let Some((best, _, bytes)) = ranked().min_by_key(|member| member.0) else {
            return self.sample.get(known[0]);
        };
        let equals = || ranked().filter(|member| member.0 == best).map(|member| member.1);
        match equals().count() {
            1 => Ok(bytes),
            _ => Err(format!(
                "it has several {}, {}; a key ends at the first dot of a \
                 file's name ({} chooses a member)",
                kind.plural(),
                listing(equals()),
                option("column")
            )
            .into()),
        }
    }
}

impl Values for SampleValues<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        let sample = &self.sample;
        let member = match (&*key.name, key.form) {
            (Key::FILE, Form::File(kind)) => return self.member_of(kind).map(Value::Bytes),
            (name, Form::File(_) | Form::Bytes) => return sample.get(name).map(Value::Bytes),
            (Key::NAME, _) => return Ok(Value::Text(sample.key().into())),
            (name, _) if let Some(name) = name.strip_prefix("json.") => {
                return self.json()?.get_named(name, key);
            }
            (Key::FOLDER, _) if sample.get(Key::FOLDER).is_err() => {
                let folder =
                    sample.key().rsplit('/').nth(1).filter(|folder| !matches!(*folder, "" | "."));
                return Ok(Value::Text(folder.ok_or("it is in no folder")?.into()));
            }
            (name, _) => sample.get(name)?,
        };
        let text = encoding::decode(member)?.trim();
        if key.name != CLASS || (key.form != Form::Integer && text.parse::<i64>().is_err()) {
            return Ok(Value::Text(text.into()));
        }
        let number: i64 = text.parse().map_err(|_| {
            format!(
                "its .cls member is {:?}, not a whole number",
                text.chars().take(40).collect::<String>()
            )
        })?;
        let name = self.class_names.get(number as usize).filter(|_| key.form != Form::Integer);
        Ok(name.map_or(Value::Integer(number), |name| Value::Text(name.into())))
    }

    fn locate(&self, cause: BoxError) -> BoxError {
        Error::at(format_args!("key {:?}", self.sample.key()), cause).into()
    }
}

/// Where the first samples have no class, a later one that has would lose it.
pub(crate) fn refuse_late_class(sample: &Sample<'_>) -> Result<(), BoxError> {
    match sample.members().any(|(extension, _)| extension == CLASS) {
        true => Err("it has a .cls member, but the first samples have none".into()),
        false => Ok(()),
    }
}

impl Container for Shards {
    fn files(&self) -> &Files {
        &self.files
    }

    fn has(&self, name: &str) -> bool {
        self.extensions().iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    fn known_keys(&self) -> Vec<String> {
        let first = self.first_samples().next().map(|sample| SampleValues::new(sample, &[]));
        let inner =
            first.iter().filter_map(|own| own.json().ok()).flat_map(|json| keys_of(&json.tree));
        self.extensions().iter().cloned().chain(inner.map(|key| format!("json.{key}"))).collect()
    }

    fn scan(&self, _: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        self.for_each_sample(|file, sample| {
            match self.filter.as_ref().map(|filter| passes(filter, &sample)) {
                Some(Ok(false)) => Ok(ControlFlow::Continue(())),
                Some(Err(cause)) => visit(file, Err(cause.into())),
                _ => visit(file, Ok(Record::of(&SampleValues::new(sample, &self.class_names)))),
            }
        })
    }

    fn peek(&self, _: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        let file = self.files.describe(0);
        for sample in self.first_samples() {
            let flow = visit(&file, Ok(Record::of(&SampleValues::new(sample, &[]))));
            if flow.map_err(|cause| Error::at(&file, cause))?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn stream(&self, keys: &Keys, Sink { layout, fill, describe }: Sink) -> Result<RecordStream> {
        let may_have_class = self.has(CLASS)
            || keys.are_for_fields
            || keys.iter().any(|key| matches!(key.form, Form::Integer | Form::Any));
        let names = self.class_names.clone();
        let stream = self.clone().map(layout, move |sample, row, cx| {
            fill(Record::of(&SampleValues::new(sample, &names)), row, cx)?;
            if may_have_class { Ok(()) } else { refuse_late_class(&sample) }
        });
        Ok(stream.with_info(describe).into_source().into())
    }
}
