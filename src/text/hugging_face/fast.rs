//! Version 1.0 of Hugging Face's crate.

use std::sync::Mutex;

use tokenizers::pipeline::Normalize;
use tokenizers::{DecodeOptions, EncodeOptions, Token, Tokenizer};

use super::bert::{self, Bert};
use super::seats::Seats;
use crate::BoxError;
use crate::system::fork::PerProcess;
use crate::system::lock;
use crate::text::Template;
use crate::text::pieces::PIECE_BYTES;

/// After a longer text, buffers are too large to keep.
const LONGEST_KEPT_TEXT: usize = 2 * PIECE_BYTES.end;
/// Encoding this much takes about as long as loading a tokenizer does.
const BYTES_WORTH_A_LOAD: usize = 8 << 20;

pub(super) struct Fast {
    /// What it was made from.
    pub json: String,
    tokenizer: Tokenizer,
    bert: Option<Bert>,
    options: EncodeOptions,
    seats: Seats<Scratch>,
    /// The crate frees its buffers only with its tokenizer. So a long text that cannot be cut goes to a second one,
    /// which is dropped once such texts have stopped coming.
    for_long_texts: PerProcess<Mutex<Option<Tokenizer>>>,
}

#[derive(Default)]
struct Scratch {
    tokens: Vec<Token>,
    bert: bert::Scratch,
    bytes_since_long_text: usize,
}

impl Fast {
    pub fn new(json: String, is_bert: bool) -> Result<Self, BoxError> {
        let (bert, tokenizer) = match is_bert {
            true => Bert::new(&json).map(|(bert, tokenizer)| (Some(bert), tokenizer))?,
            false => (None, tokenizers::from_str(&json)?),
        };
        let options = EncodeOptions::no_specials()
            .without_padding()
            .without_truncation()
            .with_encode_special_tokens(is_bert);
        Ok(Self {
            json,
            tokenizer,
            bert,
            options,
            seats: Seats::default(),
            for_long_texts: PerProcess::new(),
        })
    }

    pub fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        self.seats.with(|scratch| {
            let Scratch { tokens, bert: words, bytes_since_long_text } = scratch;
            if let Some(bert) = &self.bert {
                let encoded = bert.encode(text, words, ids, &mut |word, ids| {
                    self.append(&self.tokenizer, word, tokens, ids)
                });
                words.normalized.clear();
                words.normalized.shrink_to(LONGEST_KEPT_TEXT);
                return encoded;
            } else if text.len() > LONGEST_KEPT_TEXT {
                *bytes_since_long_text = 0;
                return self.append(
                    &self.second_tokenizer(text.len())?,
                    text,
                    &mut Vec::new(),
                    ids,
                );
            }
            *bytes_since_long_text += text.len();
            if *bytes_since_long_text > BYTES_WORTH_A_LOAD {
                *bytes_since_long_text = 0;
                let _freed_outside_the_lock = lock(self.for_long_texts.get()).take();
            }
            self.append(&self.tokenizer, text, tokens, ids)
        })
    }

    /// Whether a text of this length may need a second tokenizer.
    pub fn loads_again_for(&self, text_bytes: usize) -> bool {
        self.bert.is_none() && text_bytes > LONGEST_KEPT_TEXT
    }

    fn second_tokenizer(&self, text_bytes: usize) -> Result<Tokenizer, BoxError> {
        let mut kept = lock(self.for_long_texts.get());
        let tokenizer = kept.take().map_or_else(|| tokenizers::from_str(&self.json), Ok)?;
        // What a far longer text leaves behind is not kept at all.
        *kept = (text_bytes < 8 * LONGEST_KEPT_TEXT).then(|| tokenizer.clone());
        Ok(tokenizer)
    }

    fn append(
        &self,
        tokenizer: &Tokenizer,
        text: &str,
        tokens: &mut Vec<Token>,
        ids: &mut Vec<u32>,
    ) -> Result<(), BoxError> {
        // The spans of words have 32 bits, and a normaliser may lengthen the text.
        if text.len() > 1 << 30 {
            return Err("the text is longer than the tokenizer's limit of 1 GiB".into());
        }
        tokens.clear();
        tokenizer.encode_into(text, &self.options, tokens)?;
        ids.extend(tokens.iter().map(|token| token.id()));
        Ok(())
    }

    /// Whether normalising leaves the text as it is.
    pub fn leaves_unchanged(&self, text: &str) -> bool {
        let mut steps = self.tokenizer.get_normalizers().iter();
        self.bert.is_none() && steps.all(|step| step.normalize(text).is_ok_and(|own| own == text))
    }

    pub fn token_id(&self, token: &str) -> Option<u32> {
        let mut ids = Vec::new();
        self.encode(token, &mut ids).ok()?;
        let options = DecodeOptions::default().with_skip_special_tokens(false);
        (ids.len() == 1 && self.tokenizer.decode_tokens(&ids, &options) == [token]).then(|| ids[0])
    }

    pub fn template(&self, is_pair: bool) -> Template {
        let processor = self.tokenizer.get_post_processor();
        let template = if is_pair { processor.pair() } else { processor.single() };
        let [prefix, infix, suffix] = [&template.prefix, &template.infix, &template.suffix]
            .map(|tokens| tokens.iter().map(|&(token, type_id)| (token.id(), type_id)).collect());
        Template {
            prefix,
            infix,
            suffix,
            type_ids: [template.a_type_id, template.b_type_id.unwrap_or(1)],
        }
    }

    pub fn stated_pad_id(&self) -> Option<u32> {
        let by_role = || self.token_id(self.tokenizer.get_token_for_role("pad_token")?);
        self.tokenizer.get_padding().map(|padding| padding.pad_id).or_else(by_role)
    }
}
