//! A shortcut past BERT's normaliser.
//!
//! That looks every character up in Unicode's tables, which is nearly half of the time. To printable
//! ASCII it can do nothing but lower the case.

use serde_json::Value;
use tokenizers::pipeline::{EncodeOptions, PipelineToken, PipelineTokenizer};

use crate::BoxError;
use crate::error::catch;

pub(super) struct PlainAscii {
    without_normalizer: PipelineTokenizer,
    lowercase: bool,
    /// Printable, and not the start of an added token such as `[MASK]`, in which case matters.
    is_plain: [bool; 256],
}

impl PlainAscii {
    /// None for any other normaliser.
    pub fn new(json: &str) -> Option<Self> {
        let mut config: Value =
            json.contains("BertNormalizer").then(|| serde_json::from_str(json).ok())??;
        let normalizer = Some(config.get_mut("normalizer")?.take())
            .filter(|own| own["type"] == "BertNormalizer")?;
        let mut is_plain = std::array::from_fn(|byte| (0x20..0x7F).contains(&byte));
        for token in config["added_tokens"].as_array()? {
            let first = token["content"].as_str()?.bytes().next().filter(u8::is_ascii_graphic)?;
            is_plain[usize::from(first.to_ascii_lowercase())] = false;
            is_plain[usize::from(first.to_ascii_uppercase())] = false;
        }
        let pipeline =
            catch(|| tokenizers::from_json(&tokenizers::canonicalize_str(&config.to_string())?));
        Some(Self {
            without_normalizer: pipeline.ok()?,
            lowercase: normalizer["lowercase"].as_bool()?,
            is_plain,
        })
    }

    pub fn suits(&self, text: &str) -> bool {
        text.bytes().all(|byte| self.is_plain[usize::from(byte)])
    }

    pub fn encode_into(
        &self,
        text: &str,
        options: &EncodeOptions,
        tokens: &mut Vec<PipelineToken>,
    ) -> Result<(), BoxError> {
        let lowered = self.lowercase.then(|| text.to_ascii_lowercase());
        self.without_normalizer.encode_into(lowered.as_deref().unwrap_or(text), options, tokens)
    }
}
