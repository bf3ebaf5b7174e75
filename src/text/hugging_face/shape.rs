//! The shapes of tokenizer that the fast implementation may run.
//!
//! `tests/text/shapes.rs` compares the two implementations on each. Add a shape there before here.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::cuts::Cuts;
use super::vocabulary::VocabularySummary;

/// How Llama 3 and GPT-4 split words, and how Qwen does.
const KNOWN_SPLITS: [&str; 2] = [
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
];

pub(super) enum Verdict {
    FastIsEqual,
    /// It was saved by version 1.0, in a format of its own.
    OnlyFastReadsIt,
    /// It is JSON, but another of a model's files.
    HasNoModel,
    Unknown,
}

/// A `tokenizer.json` without its vocabulary.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Shape {
    version: Value,
    added_tokens: Vec<AddedToken>,
    normalizer: Value,
    pre_tokenizer: Value,
    post_processor: Value,
    model: Model,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AddedToken {
    id: u64,
    content: String,
    single_word: bool,
    lstrip: bool,
    rstrip: bool,
    normalized: bool,
}

/// Older files do not name their model's type, so its settings tell it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Model {
    #[serde(rename = "type")]
    kind: Value,
    vocab: Option<VocabularySummary>,
    merges: Option<Vec<IgnoredAny>>,
    max_input_chars_per_word: Option<IgnoredAny>,
    dropout: Value,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
    byte_fallback: bool,
}

/// What is known of a `tokenizer.json` before it is loaded.
pub(super) struct Survey {
    pub verdict: Verdict,
    pub vocabulary: Option<VocabularySummary>,
    pub merges: u64,
    pub cuts: Cuts,
    /// Whether each token covers just its own bytes.
    pub has_byte_offsets: bool,
    pub is_bert: bool,
}

pub(super) fn of(json: &str) -> Survey {
    let shape = serde_json::from_str::<Shape>(json);
    let known = shape.as_ref().ok();
    let vocabulary = known.and_then(|shape| {
        let mut all = shape.model.vocab?;
        shape.added_tokens.iter().for_each(|token| all.add(&token.content, token.id));
        Some(all)
    });
    let merges = known.and_then(|shape| shape.model.merges.as_ref()).map_or(0, Vec::len) as u64;
    let cuts = known.filter(|shape| shape.version != "2.0").zip(vocabulary).map(|(shape, all)| {
        let added = shape.added_tokens.iter().map(|token| &*token.content);
        Cuts::of([&shape.normalizer, &shape.pre_tokenizer], all.is_unigram, added)
    });
    let has_byte_offsets =
        known.is_some_and(|shape| shape.is_byte_level() && !shape.trims_offsets());
    let is_bert = known
        .is_some_and(|shape| shape.version != "2.0" && shape.is_plain_around() && shape.is_bert());
    let verdict = match shape {
        Err(_) if serde_json::from_str::<Version>(json).is_ok_and(|own| own.version == "2.0") => {
            Verdict::OnlyFastReadsIt
        }
        Ok(shape) if shape.version == "2.0" => Verdict::OnlyFastReadsIt,
        Ok(shape) if shape.model.vocab.is_none() => Verdict::HasNoModel,
        Ok(shape) if shape.is_plain_around() && (shape.is_bert() || shape.is_byte_level()) => {
            Verdict::FastIsEqual
        }
        _ => Verdict::Unknown,
    };
    Survey {
        verdict,
        vocabulary,
        merges,
        has_byte_offsets,
        is_bert,
        cuts: cuts.unwrap_or(Cuts::Nowhere),
    }
}

impl Shape {
    /// Whether its added tokens and its special tokens are of the ordinary sort.
    fn is_plain_around(&self) -> bool {
        let is_plain = |token: &AddedToken| {
            // RoBERTa's `<mask>` takes the space before it.
            let strips_safely = !token.lstrip || !token.content.contains(char::is_whitespace);
            !token.single_word
                && !token.rstrip
                && strips_safely
                && (!token.normalized || self.normalizer.is_null())
        };
        let adding: Vec<_> = self
            .last_steps()
            .filter(|step| !step.is_null() && step["type"] != "ByteLevel")
            .collect();
        let is_known = |step: &&Value| {
            matches!(
                step["type"].as_str(),
                Some("TemplateProcessing" | "BertProcessing" | "RobertaProcessing")
            )
        };
        self.added_tokens.iter().all(is_plain) && adding.len() <= 1 && adding.iter().all(is_known)
    }

    fn last_steps(&self) -> impl Iterator<Item = &Value> {
        let steps = self.post_processor["processors"].as_array();
        steps.map_or(std::slice::from_ref(&self.post_processor), |steps| steps).iter()
    }

    fn trims_offsets(&self) -> bool {
        let may_trim =
            |step: &&Value| step["type"] == "ByteLevel" || step["type"] == "RobertaProcessing";
        self.last_steps().filter(may_trim).any(|step| step["trim_offsets"] != false)
    }

    fn is_bert(&self) -> bool {
        self.normalizer["type"] == "BertNormalizer"
            && self.pre_tokenizer["type"] == "BertPreTokenizer"
            && (self.model.kind.is_null() || self.model.kind == "WordPiece")
            && self.model.max_input_chars_per_word.is_some()
            && self.model.continuing_subword_prefix.as_deref() == Some("##")
    }

    /// GPT-2, RoBERTa, Llama 3, Qwen and SmolLM2.
    fn is_byte_level(&self) -> bool {
        let Model {
            merges,
            dropout,
            continuing_subword_prefix,
            end_of_word_suffix,
            byte_fallback,
            ..
        } = &self.model;
        let has_affix = [continuing_subword_prefix, end_of_word_suffix]
            .into_iter()
            .flatten()
            .any(|affix| !affix.is_empty());
        let is_bytes = |step: &Value, splits: bool| {
            step["type"] == "ByteLevel"
                && step["add_prefix_space"] == false
                && (step["use_regex"] != false) == splits
        };
        let splits_as_known =
            match self.pre_tokenizer["pretokenizers"].as_array().map(Vec::as_slice) {
                Some([digits, bytes]) if digits["type"] == "Digits" => {
                    digits["individual_digits"] == true && is_bytes(bytes, true)
                }
                Some([split, bytes]) => {
                    KNOWN_SPLITS.iter().any(|known| split["pattern"]["Regex"] == *known)
                        && split["behavior"] == "Isolated"
                        && split["invert"] == false
                        && is_bytes(bytes, false)
                }
                _ => is_bytes(&self.pre_tokenizer, true),
            };
        merges.is_some()
            && dropout.is_null()
            && !has_affix
            && !byte_fallback
            && (self.normalizer.is_null() || self.normalizer["type"] == "NFC")
            && splits_as_known
    }
}
