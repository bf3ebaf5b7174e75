//! A spec's outputs, and the keys that they read.

use super::Builder;
use crate::array::ArrayOutput;
use crate::error::require;
use crate::folder::FolderRecords;
use crate::image::{Scenes, annotate};
use crate::message::option;
use crate::open::options::ImageSpec;
use crate::open::spec::OutputSpec;
use crate::record::{Container, Form, Key, Keys, Output, Record, Records, Value};
use crate::storage::Kind;
use crate::text::{TextOutput, TextReader};
use crate::values::{Conversion, LabelOutput, NumbersOutput};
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
    pub label: Option<LabelOutput>,
    outputs: Vec<Planned<'a>>,
}

/// Where the files under a key are.
pub(super) enum Holder<'a> {
    /// They are files of their own.
    Folder(&'a mut FolderRecords),
    /// The same, and they have been paired with these targets already.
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
        let (mut keys, mut outputs, mut label) = (Keys::default(), Vec::new(), None);
        require!(!self.spec.outputs.is_empty(), "the spec has no outputs");
        for output in &self.spec.outputs {
            let (first, mut file) = (keys.len(), |name: Option<&str>, kind| {
                keys.add(name.unwrap_or(Key::FILE), Form::File(kind))
            });
            outputs.push(match output {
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
                    Planned::Image(image, key, scenes)
                }
                OutputSpec::Array { key } => Planned::Array(file(key.as_deref(), Kind::Array)),
                OutputSpec::Audio(audio) => {
                    let key = file(audio.key.as_deref(), Kind::Audio);
                    Planned::Ready(Box::new(self.audio(audio, key, container, &mut keys)?))
                }
                OutputSpec::Text(text) => {
                    require!(text.pack.is_none(), "packed rows hold one text and nothing else");
                    let reader =
                        TextReader::new(&self.text_keys(text, container)?, container, &mut keys);
                    Planned::Ready(Box::new(TextOutput::new(reader, &self.encoder(text)?.0)?))
                }
                OutputSpec::Label(own) => {
                    let output = LabelOutput::new(&own.keys, own.rule()?, &mut keys);
                    label = Some(output.clone());
                    outputs.push(Planned::Ready(Box::new(output)));
                    continue;
                }
                OutputSpec::Numbers { keys: names, fill_null } => Planned::Ready(Box::new(
                    NumbersOutput::new(container, names, Conversion::Floats, *fill_null, &mut keys),
                )),
                OutputSpec::Ids { keys: names, fill_null, hash_ids } => {
                    Planned::Ready(Box::new(NumbersOutput::new(
                        container,
                        names,
                        Conversion::Ids(*hash_ids),
                        *fill_null,
                        &mut keys,
                    )))
                }
            });
            let is_shown = |key: &&Key| match key.form {
                Form::File(_) => ![Key::FILE, FolderRecords::MASK].contains(&&*key.name),
                Form::Seconds => container.has(&key.name),
                _ => !key.is_optional,
            };
            self.columns.extend(keys[first..].iter().filter(is_shown).map(|key| key.name.clone()));
        }
        Ok(Plan { keys, label, outputs })
    }

    pub(super) fn outputs(
        &mut self,
        plan: Plan<'_>,
        mut holder: Holder<'_>,
    ) -> Result<Vec<Box<dyn Output>>> {
        let finish = |planned| match planned {
            Planned::Ready(output) => Ok(output),
            Planned::Array(key) => {
                Ok(Box::new(ArrayOutput::new(key.clone(), heads(&key, &holder))?) as _)
            }
            Planned::Image(spec, key, mut scenes) => {
                match (&mut holder, scenes.clone().zip(spec.targets.as_ref())) {
                    (_, None) => {}
                    (Holder::Annotated(paired), _) => scenes = Some(paired.clone()),
                    (Holder::Folder(records), Some((own, spec))) => {
                        scenes = Some(annotate(records, own, spec.allow_missing, &mut self.notes)?)
                    }
                    (Holder::Values(_), Some((own, spec))) => {
                        require!(
                            spec.annotations.is_none() && spec.masks.is_none(),
                            "{} and {} go with pictures that are files of their own",
                            option("annotations"),
                            option("masks")
                        );
                        require!(own.mask.is_some(), "the targets have no \"mask_key\"");
                    }
                }
                if let Some(scenes) = scenes.as_ref().filter(|_| plan.label.is_none()) {
                    self.classes.extend_from_slice(scenes.classes());
                }
                self.image(
                    spec,
                    key,
                    scenes,
                    if let Holder::Values(container) = holder { Some(container) } else { None },
                )
            }
        };
        plan.outputs.into_iter().map(finish).collect()
    }

    /// Readies the outputs for a dataset. The cache is for files, or where there are none, for tokens.
    pub(super) fn attach(
        &mut self,
        outputs: &mut [Box<dyn Output>],
        records: &dyn Records,
    ) -> Result<()> {
        let is_medium = |own: &&OutputSpec| {
            own.file_key().is_some() && !matches!(own, OutputSpec::Array { .. })
        };
        let specs = &self.spec.outputs;
        let media = self.spec.outputs.iter().filter(is_medium).count();
        let texts = specs.iter().filter(|own| matches!(own, OutputSpec::Text(_))).count();
        let room = self.cache_room(if media > 0 { media } else { texts });
        let mut pairs = outputs.iter_mut().zip(specs);
        pairs.try_for_each(|(output, spec)| {
            output.attach(records, room.as_ref().filter(|_| media == 0 || is_medium(&spec)))
        })
    }
}

/// The names and the first bytes of the first few files under a key.
fn heads(key: &Key, holder: &Holder<'_>) -> Vec<(String, Vec<u8>)> {
    match holder {
        Holder::Folder(records) if let Some(files) = records.files(key) => {
            let numbers: Vec<_> = (0..files.len().min(PROBED_ARRAYS)).collect();
            let heads = numbers.iter().zip(files.heads(&numbers, ArrayOutput::MAX_HEADER_BYTES));
            heads
                .filter_map(|(&number, head)| Some((files.describe(number), head.ok()?.0)))
                .collect()
        }
        Holder::Values(container) => {
            container.first_values(&key.name, key.form, |value, _| match value {
                Value::Bytes(bytes) => Ok((container.files().describe(0), bytes.to_vec())),
                _ => Err("it holds no array".into()),
            })
        }
        _ => Vec::new(),
    }
}
