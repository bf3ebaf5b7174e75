//! The output of text that a spec describes, and packing.

use std::sync::Arc;

use super::Builder;
use crate::error::require;
use crate::folder::Metadata;
use crate::message::option;
use crate::open::PackHow;
use crate::open::options::TextSpec;
use crate::open::spec::OutputSpec;
use crate::record::Container;
use crate::storage::Files;
use crate::text::{
    ChatTemplate, Companions, Corpus, Encoder, HuggingFace, Packing, TextKeys, Texts, Tokenizer,
    Truncation,
};
use crate::{BoxError, DynLayout, Error, IntoSource, Padding, Result, Source};

/// Stands in where the source is tokenised already.
struct NoTokenizer;

impl Tokenizer for NoTokenizer {
    fn encode(&self, _: &str, _: &mut Vec<u32>) -> Result<(), BoxError> {
        Err(Error::config("there is no tokenizer").into())
    }

    fn pad_id(&self) -> Option<u32> {
        Some(0)
    }
}

impl Builder<'_> {
    /// The encoder, and the id of the end token.
    pub(super) fn encoder(&self, spec: &TextSpec) -> Result<(Encoder, Option<u32>)> {
        require!(spec.holds_ids || spec.tokenizer.is_some(), "text needs {}", option("tokenizer"));
        require!(
            spec.pad_token.is_none() || spec.pad_id.is_none(),
            "give {} or {}, not both",
            option("pad_token"),
            option("pad_id")
        );
        let tokenizer = spec.tokenizer.as_ref().map(HuggingFace::from_file).transpose()?;
        let id = |token: &Option<String>| match (token, &tokenizer) {
            (None, _) => Ok(None),
            (Some(token), Some(tokenizer)) => tokenizer.token_id(token).map(Some),
            (Some(token), None) => Err(Error::config(format_args!(
                "the token {token:?} needs {}",
                option("tokenizer")
            ))),
        };
        let (pad_id, end_id) = (id(&spec.pad_token)?.or(spec.pad_id), id(&spec.end_token)?);
        let mut encoder = tokenizer.map_or_else(|| Encoder::new(NoTokenizer), Encoder::new);
        if let Some(tokens) = spec.max_length {
            encoder = encoder.max_length(tokens);
        }
        if let Some(id) = pad_id.or(spec.pad_value.map(|_| 0)) {
            encoder = encoder.pad_id(id);
        }
        encoder = encoder.pad_left(spec.pad_left).truncate_left(spec.truncate_left);
        encoder = encoder.attention_mask(!spec.no_mask).special_tokens(!spec.no_special_tokens);
        encoder.type_ids = spec.no_type_ids.then_some(false);
        (encoder.pad_value, encoder.pad_to) = (spec.pad_value, spec.pad_to);
        encoder = match (spec.pad_to, spec.max_length, spec.pad_multiple) {
            (Some(_), Some(_), _) => encoder.padding(Padding::Maximum),
            // Nothing is cut unless that was asked for.
            (Some(width), None, _) => {
                encoder.max_length(width).truncation(Truncation::Refuse).padding(Padding::Maximum)
            }
            (None, _, Some(step)) => encoder.padding(Padding::Multiple(step)),
            (None, _, None) => encoder,
        };
        if let Some(path) = &spec.chat_template {
            let template = ChatTemplate::from_files(path, spec.tokenizer.as_deref())?;
            encoder = encoder.chat(template.add_generation_prompt(spec.add_generation_prompt));
        }
        // A transcript is never cut, or a model would learn to stop before the speaker does.
        if self.spec.outputs.iter().any(|own| matches!(own, OutputSpec::Audio(_))) {
            encoder = encoder.truncation(Truncation::Refuse);
        }
        Ok((encoder, end_id))
    }

    pub(super) fn text_keys(
        &mut self,
        spec: &TextSpec,
        container: &dyn Container,
    ) -> Result<TextKeys> {
        let key = spec.key.as_deref().unwrap_or("text");
        let lists = Companions::found_by(|name| spec.lists.iter().any(|own| own == name));
        if let Some(unknown) =
            spec.lists.iter().find(|own| lists.iter().all(|known| known.name != *own))
        {
            let known =
                crate::message::listing(Companions::found_by(|_| true).iter().map(|own| own.name));
            return Err(Error::config(format_args!(
                "{unknown:?} is no list that goes with token ids; those are {known}"
            )));
        }
        let mut keys = match (spec.holds_ids, &spec.chat_template) {
            (true, _) => TextKeys::ids(key, spec.mask_key.clone(), lists),
            (false, Some(_)) => TextKeys::chat(key),
            (false, None) => TextKeys::new(key),
        };
        keys = spec.pair_key.iter().fold(keys, TextKeys::pair);
        // Whatever its name, the label's key is no part of the text.
        keys = self.spec.label().iter().flat_map(|label| &label.keys).fold(keys, TextKeys::label);
        self.differs_from_0_2 |= keys.as_in_0_2(container).is_some() && !self.spec.has_names();
        keys.is_as_in_0_2 = self.is_as_in_0_2;
        Ok(keys)
    }

    /// With a `folder`, the texts are those of the rows that name its files.
    pub(super) fn packed(
        &mut self,
        spec: &TextSpec,
        how: PackHow,
        container: Arc<dyn Container>,
        folder: Option<(&Metadata, &Files)>,
    ) -> Result<Source<DynLayout>> {
        require!(self.spec.outputs.len() == 1, "packed rows have no pairs, labels or offsets");
        let ((encoder, end_id), keys) = (self.encoder(spec)?, self.text_keys(spec, &*container)?);
        let own = spec.key.iter().chain(&spec.pair_key).chain(&spec.mask_key).chain(&spec.lists);
        self.columns.extend(own.cloned());
        if spec.chat_template.is_some() && how == PackHow::Concatenate {
            self.notes.push("chats are packed by best fit, so that none is split".to_owned());
        } else if spec.tokenizer.is_some()
            && spec.chat_template.is_none()
            && end_id.is_none()
            && !encoder.adds_tokens()
        {
            self.notes.push(format!(
                "no token marks where a packed text ends; {} adds one",
                option("end_token")
            ));
        }
        let mut packing =
            if how == PackHow::BestFit { Packing::best_fit() } else { Packing::concatenate() };
        packing = end_id.into_iter().fold(packing, Packing::end_token);
        packing = self.spec.reading.pack_seed.into_iter().fold(packing, Packing::shuffle_seed);
        packing.is_as_in_0_2 = self.is_as_in_0_2;
        let corpus = Corpus::new(container, keys);
        if self.spec.reading.elastic && folder.is_none() {
            return Ok(self.described(encoder.pack_as_read(&corpus, packing)?).into_source());
        }
        packing.cache = self.cache_room(1);
        let texts = folder.map(|(metadata, files)| {
            Texts::found_by(corpus.clone(), |keys, check| {
                Ok(Arc::new(metadata.join(files, keys, check, false, &mut self.notes)?))
            })
        });
        let packed = encoder.pack_corpus(&corpus, texts.transpose()?, packing)?;
        Ok(self.described(packed).into_source())
    }
}
