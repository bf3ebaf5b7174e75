//! Takes a text through the stages of a Hugging Face tokenizer, in scratch memory that we own.
//!
//! The crate's own `encode` draws scratch from a pool, which gains a cache of some megabytes
//! whenever two threads race for one. Memory would creep up for hours.

use tokenizers::pipeline::{
    Model, PipelineModelScratch, PipelineNormalizer, PipelinePreTokenizer, PipelineToken,
    PipelineTokenizer, PreTokenizer, PreTokenizerScratch, Segment, Span, SpecialSegmentIterator,
    normalize_all,
};

use super::cuts::is_punctuation;
use crate::BoxError;

pub(super) struct Scratch {
    normalized: String,
    splitter: PreTokenizerScratch,
    words: Vec<Span>,
    model: PipelineModelScratch,
    tokens: Vec<PipelineToken>,
}

impl Scratch {
    pub fn new(tokenizer: &PipelineTokenizer) -> Self {
        Self {
            normalized: String::new(),
            splitter: PreTokenizerScratch::default(),
            words: Vec::new(),
            model: tokenizer.get_model().init_scratch(),
            tokens: Vec::new(),
        }
    }

    /// The ids of `text`, without special tokens around them.
    pub fn encode(
        &mut self,
        tokenizer: &PipelineTokenizer,
        text: &str,
    ) -> Result<&[u32], BoxError> {
        // The spans of words have 32 bits, and a normaliser may lengthen the text.
        let too_long = |_| "the text is longer than the tokenizer's limit of 4 GiB";
        let Self { normalized, splitter, words, model, tokens } = self;
        tokens.clear();
        between_added_tokens(tokenizer, text, false, tokens, |raw, offset, tokens| {
            normalize(tokenizer.get_normalizers(), raw, offset, normalized)?;
            u32::try_from(normalized.len()).map_err(too_long)?;
            between_added_tokens(tokenizer, normalized, true, tokens, |plain, _, tokens| {
                words.clear();
                match tokenizer.get_pre_tokenizer() {
                    PipelinePreTokenizer::Bert(_) if !plain.is_ascii() => {
                        split_as_bert(plain, words)
                    }
                    other => other.pre_tokenize(plain, splitter, words)?,
                }
                tokens.reserve(words.len());
                tokenizer.get_model().tokenize_spans(plain, words, model, tokens)
            })
        })?;
        Ok(PipelineToken::cast_slice(tokens))
    }
}

/// Appends each added token such as `[MASK]`, and has `encode` append what lies between them. Some
/// are looked for before normalising, and some after.
fn between_added_tokens(
    tokenizer: &PipelineTokenizer,
    text: &str,
    is_normalized: bool,
    tokens: &mut Vec<PipelineToken>,
    mut encode: impl FnMut(&str, usize, &mut Vec<PipelineToken>) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let added = tokenizer.get_added_vocabulary();
    for segment in SpecialSegmentIterator::new(text, added, is_normalized, false) {
        match segment {
            Segment::SpecialToken(id) => tokens.push(id.into()),
            Segment::Text { text, input_offset } => encode(text, input_offset, tokens)?,
        }
    }
    Ok(())
}

/// Version 1.0 knows a later Unicode than Python's does, in which some hundreds more characters are
/// punctuation. This splits by the table that Python's uses.
fn split_as_bert(text: &str, words: &mut Vec<Span>) {
    let mut push = |start: usize, end: usize| {
        words.extend((start < end).then_some(Span { start: start as u32, end: end as u32 }));
    };
    let mut start = 0;
    for (at, c) in text.char_indices() {
        let is_punctuation = is_punctuation(c);
        if is_punctuation || c.is_whitespace() {
            push(start, at);
            start = at + c.len_utf8();
            if is_punctuation {
                push(at, start);
            }
        }
    }
    push(start, text.len());
}

/// A shorter run, such as the space between two Greek words, is not worth another call.
const LEAST_PLAIN_BYTES: usize = 4;

fn is_plain(byte: &u8) -> bool {
    matches!(byte, b' '..=b'~')
}

fn normalize(
    steps: &[PipelineNormalizer],
    text: &str,
    offset: usize,
    out: &mut String,
) -> Result<(), BoxError> {
    out.clear();
    let [PipelineNormalizer::Bert(bert)] = steps else {
        out.push_str(&normalize_all(steps, text, offset)?);
        return Ok(());
    };
    // BERT's looks every character up in Unicode's tables, which is most of the time. To plain ASCII it
    // can do nothing but lower the case, and what it does to the rest never depends on that.
    let mut rest = text;
    while !rest.is_empty() {
        let (plain, later) = rest.split_at(rest.bytes().take_while(is_plain).count());
        let start = out.len();
        out.push_str(plain);
        if bert.lowercase {
            out[start..].make_ascii_lowercase();
        }
        let next_plain =
            later.as_bytes().windows(LEAST_PLAIN_BYTES).position(|run| run.iter().all(is_plain));
        let (other, later) = later.split_at(next_plain.unwrap_or(later.len()));
        match other {
            "" => {}
            "\n" if bert.clean_text => out.push(' '),
            _ => out.push_str(&normalize_all(steps, other, offset)?),
        }
        rest = later;
    }
    Ok(())
}
