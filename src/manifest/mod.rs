//! The lists of clips that speech toolkits keep in forms of their own: Kaldi's, Lhotse's and SpeechBrain's.
//!
//! Each clip becomes a record with the keys of a plain manifest: `id`, `audio_filepath`, `offset`, `duration`,
//! `text` and `speaker`, as far as it has them.

mod kaldi;
mod lhotse;
mod speechbrain;

use std::borrow::Cow;
use std::ops::ControlFlow;

use serde_json::Value as Json;

pub(crate) use self::kaldi::FILE_NAMES as KALDI_FILES;
use crate::error::require;
use crate::lines::LineFiles;
use crate::message::listing;
use crate::record::{Container, Flow, Form, Key, Keys, Record, Value, Values, Visitor, json};
use crate::storage::Files;
use crate::{BoxError, Error, Filter, Result};

pub(crate) const PATH: &str = "audio_filepath";
/// Which channel of its file a clip is, from 0, or null for all.
pub(crate) const CHANNEL: &str = "audio_channel";
/// The keys of so many first clips are taken for those of the whole manifest.
const FIRST_CLIPS: usize = 5;

#[derive(Clone, Copy)]
pub(crate) enum Toolkit {
    Kaldi,
    Lhotse,
    SpeechBrain,
}

/// Sees a clip's file, and the clip or why it cannot be used.
type ClipVisitor<'a> = dyn FnMut(&str, Result<Json, BoxError>) -> Flow + 'a;

#[derive(Clone)]
pub(crate) struct Manifest {
    toolkit: Toolkit,
    files: Files,
    filter: Option<Filter>,
    first_clips: Vec<Json>,
    /// The file that they are from, for messages.
    first_file: String,
}

impl Manifest {
    pub fn open(toolkit: Toolkit, files: Files) -> Result<Self> {
        let manifest = Self {
            toolkit,
            files,
            filter: None,
            first_clips: Vec::new(),
            first_file: String::new(),
        };
        let (mut first_clips, mut first_file) = (Vec::new(), String::new());
        manifest.for_each(&|_| true, Some(FIRST_CLIPS), &mut |file, clip| {
            first_clips.push(clip?);
            file.clone_into(&mut first_file);
            Ok(if first_clips.len() < FIRST_CLIPS {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        })?;
        if first_clips.is_empty() {
            return Err(Error::at(manifest.files.describe(0), "it lists no clips"));
        }
        Ok(Self { first_clips, first_file, ..manifest })
    }

    pub fn filter(self, filter: Filter) -> Result<Self> {
        for name in filter.clauses.iter().map(|clause| &clause.name) {
            require!(
                self.has(name),
                "{}: there is no key {name:?} to filter by; the keys are {}",
                self.first_file,
                listing(self.known_keys())
            );
        }
        Ok(Self { filter: Some(filter.after(self.filter)), ..self })
    }

    /// A key that `is_read` does not pass may be left out. `most` says how many clips `visit` will want.
    fn for_each(
        &self,
        is_read: &dyn Fn(&str) -> bool,
        most: Option<usize>,
        visit: &mut ClipVisitor<'_>,
    ) -> Result<()> {
        match self.toolkit {
            Toolkit::Kaldi => kaldi::for_each(&self.files, is_read, most, visit),
            Toolkit::Lhotse => for_each_line(self.files.clone(), |file, line| {
                visit(file, json::parse(line).and_then(lhotse::clip))
            }),
            Toolkit::SpeechBrain => speechbrain::for_each(&self.files, visit),
        }
    }
}

/// Shows `visit` each line that is not blank, with its file. A failure gets the line's number.
fn for_each_line(files: Files, mut visit: impl FnMut(&str, &str) -> Flow) -> Result<()> {
    let keys = Keys::of(&["text"], Form::Text);
    LineFiles::plain(files).scan(&keys, &mut |file, line| visit(file, line?.text(&keys[0])?.trim()))
}

struct Clip<'a>(&'a Json);

impl Values for Clip<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        let name = if key.name == Key::NAME { "id" } else { &key.name };
        Ok(match (json::get(self.0, name), key.form) {
            (None, _) if key.is_optional => Value::Null,
            (None, _) => {
                let why = self.0[lhotse::WHY_NO_TEXT].as_str().filter(|_| name == "text");
                return Err(
                    format!("{} has no {name:?}{}", self.0["id"], why.unwrap_or_default()).into()
                );
            }
            (Some(found), Form::Json | Form::Messages) => Value::Text(found.to_string().into()),
            (Some(Json::String(text)), _) => Value::Text(text.into()),
            (Some(found), _) => Value::Json(Cow::Borrowed(found)),
        })
    }
}

impl Container for Manifest {
    fn files(&self) -> &Files {
        &self.files
    }

    fn has(&self, name: &str) -> bool {
        self.first_clips.iter().any(|clip| json::get(clip, name).is_some())
    }

    fn known_keys(&self) -> Vec<String> {
        json::keys_of(&self.first_clips[0])
    }

    fn scan(&self, keys: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        let clauses = self.filter.iter().flat_map(|filter| &filter.clauses);
        let names: Vec<_> =
            keys.iter().map(|key| &*key.name).chain(clauses.map(|own| &*own.name)).collect();
        let passes = |clip: &Json| {
            self.filter.as_ref().map_or(Ok(true), |own| {
                own.judge(|clause| clause.passes_json(json::get(clip, &clause.name)))
            })
        };
        self.for_each(&|name| names.contains(&name), None, &mut |file, clip| match clip
            .and_then(|clip| Ok(passes(&clip)?.then_some(clip)))
        {
            Ok(Some(clip)) => visit(file, Ok(Record::of(&Clip(&clip)))),
            Ok(None) => Ok(ControlFlow::Continue(())),
            Err(cause) => visit(file, Err(cause)),
        })
    }

    fn peek(&self, _: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        let file = &self.first_file;
        for clip in &self.first_clips {
            if visit(file, Ok(Record::of(&Clip(clip))))
                .map_err(|cause| Error::at(file, cause))?
                .is_break()
            {
                break;
            }
        }
        Ok(())
    }
}
