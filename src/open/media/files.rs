//! Files of pictures or sound as a dataset, with labels of any sort.

use serde_json::Value;

use super::annotated::of_annotated;
use super::decoder::next_field;
use super::painter::{Painter, as_picture, keeping, with_transform};
use super::sound;
use crate::audio::Clips;
use crate::batch::specs_of;
use crate::image::{ImageFolder, Images, PixelElement};
use crate::label::{LabelRule, LabeledFiles, MAX_NUMBERED_CLASS};
use crate::open::Opened;
use crate::open::job::Job;
use crate::source::Opaque;
use crate::storage::{Files, Medium};
use crate::{Ahead, BoxError, Context, Dataset, DynLayout, Error, FieldsMut, Result, SourceInfo};

/// The value of each file's label.
pub(super) struct Labels {
    rule: LabelRule,
    /// For a rule that gives an `i64`.
    numbers: Vec<i64>,
    /// For any other, since one place for each class would take far more memory.
    values: Vec<Value>,
    field: Vec<u8>,
}

impl Labels {
    pub fn new(rule: LabelRule) -> Self {
        Self { field: vec![0; rule.bytes()], rule, numbers: Vec::new(), values: Vec::new() }
    }

    pub fn check(&mut self, value: &Value) -> Result<(), BoxError> {
        Ok(self.rule.write(value, &mut self.field)?)
    }

    pub fn push(&mut self, value: Value) -> Result<(), BoxError> {
        self.check(&value)?;
        match self.rule.floats() {
            0 => self.numbers.push(bytemuck::pod_read_unaligned(&self.field)),
            _ => self.values.push(value),
        }
        Ok(())
    }
}

pub(super) fn without_labels(job: Job<'_>, files: Files) -> Result<Opened> {
    with_classes(job, LabeledFiles::unlabeled(files, &[]))
}

pub(super) fn with_labels(mut job: Job<'_>, files: Files, labels: Labels) -> Result<Opened> {
    let Labels { rule, numbers, mut values, .. } = labels;
    let are_classes = rule.floats() == 0
        && numbers.iter().all(|number| (0..=MAX_NUMBERED_CLASS).contains(number));
    if are_classes {
        let classes = match &rule {
            LabelRule::Name(classes) => classes.names().to_vec(),
            _ if numbers.iter().all(|&number| (number as usize) < job.stated_classes.len()) => {
                job.stated_classes.clone()
            }
            _ => (0..=numbers.iter().copied().max().unwrap_or(0))
                .map(|number| number.to_string())
                .collect(),
        };
        let numbers = numbers.into_iter().map(|number| number as u32).collect();
        return with_classes(job, LabeledFiles::new(files, numbers, &classes));
    }
    if let Some(number) = numbers.iter().find(|&&number| number < 0) {
        job.note(format_args!("some labels are negative, such as {number}"));
    }
    values.extend(numbers.into_iter().map(Value::from));
    with_values(job, LabeledFiles::unlabeled(files, &[]), Some(rule), values)
}

/// Without a rule, the samples have no field `label`.
fn with_values(
    mut job: Job<'_>,
    list: LabeledFiles,
    rule: Option<LabelRule>,
    values: Vec<Value>,
) -> Result<Opened> {
    job.inputs.push(list.files.clone());
    if job.medium == Medium::Audio {
        let samples = sound::clips(&mut job, list);
        return job.dataset(Labeled { samples, rule, values });
    }
    with_transform!(Painter::for_files(&mut job)?, |transform| {
        let samples = ImageFolder(list).transform(transform).keeping(&keeping(&job));
        job.dataset(Labeled { samples, rule, values })
    })
}

pub(super) fn with_classes(mut job: Job<'_>, list: LabeledFiles) -> Result<Opened> {
    list.doubt.clone().map_or(Ok(()), Err)?;
    let pads_batches = job.medium == Medium::Pictures
        && with_transform!(Painter::for_files(&mut job)?, |transform| transform.pads_batches());
    if !list.has_labels && !pads_batches {
        let folder = (job.medium == Medium::Pictures).then(|| ImageFolder(list.clone()));
        return Ok(Opened { folder, ..with_values(job, list, None, Vec::new())? });
    }
    job.inputs.push(list.files.clone());
    let classes = list.classes.to_vec();
    if job.medium == Medium::Audio {
        let clips = sound::clips(&mut job, list);
        return Ok(Opened { classes, ..job.dataset(clips)? });
    }
    let (folder, painter) = (ImageFolder(list), Painter::for_files(&mut job)?);
    if pads_batches {
        return of_annotated(job, &folder.into(), painter);
    }
    let opened = with_transform!(painter, |transform| {
        let images = folder.transform(transform).keeping(&keeping(&job));
        job.dataset(images)
    })?;
    Ok(Opened { classes, folder: Some(folder), ..opened })
}

/// A dataset whose last field is its label.
trait EndsWithLabel: Dataset {
    /// Writes the fields before it.
    fn fill_front(
        &self,
        index: usize,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError>;
}

impl<T: PixelElement> EndsWithLabel for Images<T> {
    fn fill_front(
        &self,
        index: usize,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.fill_picture(index, as_picture(next_field(row)?)?, cx)
    }
}

impl EndsWithLabel for Clips {
    fn fill_front(
        &self,
        index: usize,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.fill_sound(index, row, cx)
    }
}

/// Samples whose labels are not the numbers of classes, or that have none.
struct Labeled<D> {
    samples: D,
    rule: Option<LabelRule>,
    values: Vec<Value>,
}

impl<D: EndsWithLabel> Dataset for Labeled<D> {
    type Layout = DynLayout;
    type State = Opaque;

    fn len(&self) -> usize {
        self.samples.len()
    }

    fn layout(&self) -> DynLayout {
        let mut fields = specs_of(&self.samples.layout());
        fields.pop();
        DynLayout::new(fields.into_iter().chain(self.rule.as_ref().map(LabelRule::field)))
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        mut out: FieldsMut<'_>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.samples.fill_front(index, &mut out, cx)?;
        let Some(rule) = &self.rule else { return Ok(()) };
        let label = next_field(&mut out)?.into_bytes();
        Ok(rule.write(&self.values[index], label).map_err(Error::data)?)
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        self.samples.fetch_ahead(index)
    }

    fn describe(&self, index: usize) -> Option<String> {
        self.samples.describe(index)
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.samples.info();
        // A value, and each of its items, takes about twice its own size with what it points to.
        let items: usize =
            self.values.iter().map(|value| 1 + value.as_array().map_or(0, Vec::len)).sum();
        info.held_bytes += (2 * items * size_of::<Value>()) as u64;
        info
    }
}
