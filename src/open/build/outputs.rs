//! A spec's outputs, and the keys that they read.

use super::Builder;
use super::named::{self, BuiltOutput};
use crate::array::ArrayOutput;
use crate::error::require;
use crate::folder::FolderRecords;
use crate::image::{Scenes, annotate};
use crate::message::option;
use crate::open::options::ImageSpec;
use crate::open::spec::OutputSpec;
use crate::record::{Container, Form, Keeps, Key, Keys, Output, Record, Records, Value, Window};
use crate::storage::{Kind, Medium};
use crate::text::{TextOutput, TextReader};
use crate::values::{LabelOutput, NumbersOutput, StringOutput};
use crate::{BoxError, Result};

/// Of a folder of arrays, this many are compared at opening.
const PROBED_ARRAYS: usize = 4;

/// Pictures and arrays are ready only once their files have been found.
enum Planned<'a> {
    Ready(Box<dyn Output>),
    Image(&'a ImageSpec, Key, Option<Scenes>),
    Array(Key),
}

pub(super) struct Plan<'a> {
    pub keys: Keys,
    /// The spec's first label, if it has any.
    pub label: Option<LabelOutput>,
    outputs: Vec<Planned<'a>>,
}

/// Where the files under a key are.
pub(super) enum FileLocation<'a> {
    /// They are files of their own.
    Folder(&'a mut FolderRecords),
    /// They are files of their own, and have been paired with these targets already.
    Annotated(Scenes),
    /// They are bytes in this.
    Values(&'a dyn Container),
}

impl Plan<'_> {
    pub fn check(&self, record: Record<'_>) -> Result<(), BoxError> {
        self.outputs.iter().try_for_each(|own| {
            if let Planned::Ready(output) = own { output.check(record) } else { Ok(()) }
        })
    }
}

impl<'a> Builder<'a> {
    /// `container` has the values that are no files of their own.
    pub(super) fn plan(&mut self, container: &dyn Container) -> Result<Plan<'a>> {
        require!(!self.spec.outputs.is_empty(), "the spec has no outputs");
        let mut plan = Plan { keys: Keys::default(), label: None, outputs: Vec::new() };
        plan.keys.are_for_fields = self.spec.has_names();
        for output in &self.spec.outputs {
            let first = plan.keys.len();
            let planned = self.plan_one(output, container, &mut plan);
            plan.outputs
                .push(planned.map_err(|cause| named::in_field(output.given_name(), cause))?);
            let is_shown = |key: &&Key| match key.form {
                _ if matches!(output, OutputSpec::Label(_)) => false,
                Form::File(_) => ![Key::FILE, FolderRecords::MASK].contains(&&*key.name),
                Form::Seconds => container.has(&key.name),
                _ => !key.is_optional,
            };
            self.columns
                .extend(plan.keys[first..].iter().filter(is_shown).map(|key| key.name.clone()));
        }
        Ok(plan)
    }

    fn plan_one(
        &mut self,
        output: &'a OutputSpec,
        container: &dyn Container,
        plan: &mut Plan<'a>,
    ) -> Result<Planned<'a>> {
        let keys = &mut plan.keys;
        let mut file =
            |name: Option<&str>, kind| keys.add(name.unwrap_or(Key::FILE), Form::File(kind));
        Ok(Planned::Ready(match output {
            OutputSpec::Image(image) if let Some(video) = &image.video => {
                self.video(image, video, container, keys)?
            }
            OutputSpec::Image(image) => {
                let key = file(image.key.as_deref(), Kind::Picture);
                let scenes = image.targets.as_ref().map(|targets| {
                    let mask = targets
                        .masks
                        .as_ref()
                        .map(|_| FolderRecords::MASK)
                        .or(targets.mask_key.as_deref());
                    Scenes::of_masks(
                        targets.into(),
                        mask.map(|name| file(Some(name), Kind::Picture)),
                    )
                });
                return Ok(Planned::Image(image, key, scenes));
            }
            OutputSpec::Array { key, .. } => {
                return Ok(Planned::Array(file(key.as_deref(), Kind::Array)));
            }
            OutputSpec::Audio(audio) => {
                let key = file(audio.key.as_deref(), Kind::Audio);
                Box::new(self.audio(audio, key, container, keys)?)
            }
            OutputSpec::Text(text) => {
                require!(text.pack.is_none(), "packed rows hold one text and nothing else");
                let reader = TextReader::new(&self.text_keys(text, container)?, container, keys);
                Box::new(TextOutput::new(reader, &self.encoder(text)?.0)?)
            }
            OutputSpec::Label(own) => {
                let output = LabelOutput::new(&own.keys, own.rule()?, keys);
                plan.label.get_or_insert_with(|| output.clone());
                Box::new(output)
            }
            OutputSpec::Numbers(own) | OutputSpec::Ids(own) => {
                let rules = own.conversion(output.name(), matches!(output, OutputSpec::Ids(_)))?;
                Box::new(NumbersOutput::new(container, &own.keys, rules, keys))
            }
            OutputSpec::Value { key, content, .. } => {
                Box::new(StringOutput::new(key, *content, keys))
            }
        }))
    }

    pub(super) fn outputs(
        &mut self,
        plan: Plan<'_>,
        mut location: FileLocation<'_>,
    ) -> Result<Vec<Box<dyn Output>>> {
        let spec = self.spec;
        let mut finish = |planned| match planned {
            Planned::Ready(output) => Ok(BuiltOutput::Other(output)),
            Planned::Array(key) => Ok(BuiltOutput::Other(Box::new(ArrayOutput::new(
                key.clone(),
                heads(&key, &location),
            )?))),
            Planned::Image(spec, key, mut scenes) => {
                match (&mut location, scenes.clone().zip(spec.targets.as_ref())) {
                    (_, None) => {}
                    (FileLocation::Annotated(paired), _) => scenes = Some(paired.clone()),
                    (FileLocation::Folder(records), Some((own, spec))) => {
                        scenes = Some(annotate(records, own, spec.allow_missing, &mut self.notes)?)
                    }
                    (FileLocation::Values(_), Some((own, spec))) => {
                        require!(
                            spec.annotations.is_none() && spec.masks.is_none(),
                            "{} and {} go with pictures that are files of their own",
                            option("annotations"),
                            option("masks")
                        );
                        require!(own.mask.is_some(), "the targets have no \"mask_key\"");
                    }
                }
                if let Some(scenes) =
                    scenes.as_ref().filter(|_| plan.label.is_none() && self.classes.is_empty())
                {
                    self.classes.extend_from_slice(scenes.classes());
                }
                self.image(
                    spec,
                    key,
                    scenes,
                    if let FileLocation::Values(container) = location {
                        Some(container)
                    } else {
                        None
                    },
                )
                .map(BuiltOutput::Picture)
            }
        };
        let built = plan.outputs.into_iter().zip(&spec.outputs).map(|(planned, output)| {
            let built =
                finish(planned).map_err(|cause| named::in_field(output.given_name(), cause))?;
            Ok(match output.offsets() {
                // A video finds its neighbours itself, to decode their frames together.
                offsets if offsets.is_empty() || output.medium() == Some(Medium::Video) => built,
                offsets => BuiltOutput::Other(Box::new(Window {
                    inner: built.into_output(),
                    offsets: offsets.to_vec(),
                })),
            })
        });
        named::combine(spec, built.collect::<Result<_>>()?)
    }

    /// Readies the outputs for a dataset. The cache is for files, or where there are none, for tokens.
    pub(super) fn attach(
        &mut self,
        outputs: &mut [Box<dyn Output>],
        records: &dyn Records,
    ) -> Result<()> {
        let count = |kind| outputs.iter().filter(|own| own.keeps() == kind).count();
        let (media, texts) = (count(Keeps::DecodedFiles), count(Keeps::Tokens));
        let room = self.cache_room(if media > 0 { media } else { texts });
        outputs.iter_mut().try_for_each(|output| {
            let has_room = media == 0 || output.keeps() == Keeps::DecodedFiles;
            output.attach(records, room.as_ref().filter(|_| has_room))
        })
    }
}

/// The names and the first bytes of the first few files under a key.
fn heads(key: &Key, location: &FileLocation<'_>) -> Vec<(String, Vec<u8>)> {
    match location {
        FileLocation::Folder(records) if let Some(files) = records.files(key) => {
            let numbers: Vec<_> = (0..files.len().min(PROBED_ARRAYS)).collect();
            let heads = numbers.iter().zip(files.heads(&numbers, ArrayOutput::MAX_HEADER_BYTES));
            heads
                .filter_map(|(&number, head)| Some((files.describe(number), head.ok()?.0)))
                .collect()
        }
        FileLocation::Values(container) => {
            container.first_values(&key.name, key.form, |value, _| match value {
                Value::Bytes(bytes) => Ok((container.files().describe(0), bytes.to_vec())),
                _ => Err("it holds no array".into()),
            })
        }
        _ => Vec::new(),
    }
}
