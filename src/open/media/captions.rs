//! A picture's caption or a clip's transcript, tokenised into the same row.

use serde_json::Value;

use crate::audio::Features;
use crate::error::require;
use crate::open::job::Job;
use crate::open::records::Records;
use crate::open::texts;
use crate::storage::Medium;
use crate::text::{Encoder, Texts, Truncation};
use crate::{BoxError, Context, DynLayout, Error, FieldSpec, FieldsMut, Ragged, Result};

/// Where a transcript is, unless the options say; the likeliest first.
const TRANSCRIPT_COLUMNS: [&str; 4] = ["text", "sentence", "transcript", "transcription"];
/// The most that Whisper's decoder takes.
const WHISPER_TOKENS: usize = 448;

pub(super) struct Captions {
    /// The column, key or member.
    pub name: String,
    encoder: Encoder,
}

impl Captions {
    /// None without a tokenizer. `usual` is where the caption is, unless the options say.
    pub fn new(job: &mut Job<'_>, usual: &str) -> Result<Option<Self>> {
        let options = job.options;
        if options.tokenizer.is_none() || options.is_for_classes {
            return Ok(None);
        }
        require!(
            options.chat_template.is_none() && options.pack.is_none(),
            "--chat-template and --pack do not go with captions"
        );
        let name = options.caption.as_deref().unwrap_or(usual).to_owned();
        let mut encoder = texts::encoder(job)?.0;
        if job.medium == Medium::Audio {
            if options.max_length.is_none() && options.features == Some(Features::Whisper) {
                encoder = encoder.max_length(WHISPER_TOKENS);
            }
            // A model would learn to stop before the speaker does.
            encoder = encoder.truncation(Truncation::Refuse);
        }
        Ok(Some(Self { name, encoder }))
    }

    /// The same for a table or for JSON.
    pub fn in_records(job: &mut Job<'_>, records: &Records) -> Result<Option<Self>> {
        let is_transcript = |name: &&str| job.medium == Medium::Audio && records.has(name);
        let usual = TRANSCRIPT_COLUMNS.into_iter().find(is_transcript).unwrap_or("text");
        Self::new(job, usual)
    }

    /// `fields`, then `input_ids` and `attention_mask` if there are captions.
    pub fn add_fields(
        captions: Option<&Self>,
        job: &mut Job<'_>,
        mut fields: Vec<FieldSpec>,
    ) -> Result<DynLayout> {
        if let Some(Self { name, encoder }) = captions {
            job.choice.columns.push(name.clone());
            let mask = encoder.token_field("attention_mask", 0);
            fields.extend([encoder.field("input_ids")?.into(), mask.into()]);
        }
        Ok(DynLayout::new(fields))
    }

    pub fn describe_to(&self, info: &mut crate::SourceInfo) {
        info.meaning.tokens = Some(self.encoder.hash_of_vocabulary());
    }

    /// `rest` is the row after the label.
    pub fn write(
        &self,
        text: &str,
        mut rest: FieldsMut<'_>,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        let mut next = || {
            rest.next()
                .ok_or_else(|| Error::config("the row lacks a caption"))?
                .into_ragged::<i64>()
        };
        let (mut ids, mut mask) = (next()?, next()?);
        self.encoder.apply(
            text,
            <Ragged<i64, ndarray::Ix1> as crate::Layout>::reborrow(&mut ids),
            cx,
        )?;
        mask.extend_zeroed(ids.len())?.fill(1);
        Ok(())
    }

    /// The text of a caption that was stored as a value.
    pub fn text(&self, value: Value) -> Result<String, BoxError> {
        match value {
            Value::String(text) => Ok(text),
            other => Err(format!(
                "the caption {:?} is {}, not a text",
                self.name,
                crate::json::shown(&other)
            )
            .into()),
        }
    }

    /// Gives each sample of the job's dataset one of these.
    pub fn attach(self, job: &mut Job<'_>, texts: &[String]) -> Result<()> {
        job.captions = Some(self.encoder.dataset(texts.iter().collect::<Texts>())?);
        job.choice.columns.push(self.name);
        Ok(())
    }
}
