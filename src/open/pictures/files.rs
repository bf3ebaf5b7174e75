//! Picture files as a dataset, with labels of any sort.

use serde_json::Value;

use super::annotated::of_annotated;
use super::painter::{Painter, as_picture, image_and_label, keeping, with_transform};
use crate::image::{ImageFolder, Images, MAX_NUMBERED_CLASS, PixelElement, Transform};
use crate::label::LabelRule;
use crate::open::Opened;
use crate::open::job::Job;
use crate::source::Opaque;
use crate::storage::Files;
use crate::{Ahead, BoxError, Context, Dataset, DynLayout, Error, FieldsMut, Result, SourceInfo};

/// The value of each picture's label.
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

    pub fn push(&mut self, value: Value) -> Result<(), BoxError> {
        self.rule.write(&value, &mut self.field)?;
        match self.rule.floats() {
            0 => self.numbers.push(bytemuck::pod_read_unaligned(&self.field)),
            _ => self.values.push(value),
        }
        Ok(())
    }
}

pub(super) fn without_labels(job: Job<'_>, files: Files) -> Result<Opened> {
    let zeros = vec![0; files.len()].into();
    of_folder(job, ImageFolder::with_labels(files, zeros, &[]))
}

pub(super) fn with_labels(mut job: Job<'_>, files: Files, labels: Labels) -> Result<Opened> {
    let Labels { rule, numbers, mut values, .. } = labels;
    let are_classes = rule.floats() == 0
        && numbers.iter().all(|number| (0..=MAX_NUMBERED_CLASS).contains(number));
    if are_classes {
        let classes = match &rule {
            LabelRule::Name(classes) => classes.names().to_vec(),
            _ => (0..=numbers.iter().copied().max().unwrap_or(0))
                .map(|number| number.to_string())
                .collect(),
        };
        let numbers = numbers.into_iter().map(|number| number as u32).collect();
        return of_folder(job, ImageFolder::with_labels(files, numbers, &classes));
    }
    if let Some(number) = numbers.iter().find(|&&number| number < 0) {
        job.note(format_args!("some labels are negative, such as {number}"));
    }
    values.extend(numbers.into_iter().map(Value::from));
    let zeros = vec![0; files.len()].into();
    let (folder, painter) =
        (ImageFolder::with_labels(files, zeros, &[]), Painter::for_files(&mut job)?);
    let layout = DynLayout::new(painter.fields(&rule)?);
    with_transform!(painter, |transform| {
        let images = images(&folder, transform, &job);
        job.dataset(Labeled { images, layout, rule, values })
    })
}

pub(super) fn of_folder(mut job: Job<'_>, folder: ImageFolder) -> Result<Opened> {
    let painter = Painter::for_files(&mut job)?;
    if with_transform!(&painter, |transform| transform.pads_batches()) {
        return of_annotated(job, &folder.into(), painter);
    }
    let mut opened = with_transform!(painter, |transform| {
        let images = images(&folder, transform, &job);
        job.dataset(images)
    })?;
    opened.classes = folder.classes().to_vec();
    opened.folder = Some(folder);
    Ok(opened)
}

fn images<T: PixelElement>(
    folder: &ImageFolder,
    transform: Transform<T>,
    job: &Job<'_>,
) -> Images<T> {
    folder.transform(transform).keeping(&keeping(job))
}

/// Pictures whose labels are not the numbers of classes.
struct Labeled<T> {
    images: Images<T>,
    layout: DynLayout,
    rule: LabelRule,
    values: Vec<Value>,
}

impl<T: PixelElement> Dataset for Labeled<T> {
    type Layout = DynLayout;
    type State = Opaque;

    fn len(&self) -> usize {
        self.values.len()
    }

    fn layout(&self) -> DynLayout {
        self.layout.clone()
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
        let (image, label) = image_and_label(&mut out)?;
        self.rule.write(&self.values[index], label).map_err(Error::data)?;
        self.images.fill_picture(index, as_picture(image)?, cx)
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        self.images.fetch_ahead(index)
    }

    fn describe(&self, index: usize) -> Option<String> {
        self.images.describe(index)
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.images.info();
        // A value, and each of its items, takes about twice its own size with what it points to.
        let items: usize =
            self.values.iter().map(|value| 1 + value.as_array().map_or(0, Vec::len)).sum();
        info.held_bytes += (2 * items * size_of::<Value>()) as u64;
        info
    }
}
