//! Cuts a text into BERT's words, and leaves only single words to the crate.
//!
//! The crate's normaliser looks every character up in Unicode's tables, which takes most of its time. And it knows
//! a later Unicode than Python's tokenizer does, in which some hundreds more characters are punctuation.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;
use serde_json::value::RawValue;
use tokenizers::Tokenizer;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pipeline::Normalize;
use wide::u8x16;

use super::cuts::is_punctuation;
use super::word_cache::{KEY_BYTES, WordCache};
use crate::BoxError;

/// A shorter run, such as the space between two Greek words, is not worth another call of the normaliser.
const LEAST_PLAIN_BYTES: usize = 4;
/// It follows the text, so that any word's key can be read in one piece.
const PADDING: &str = "                ";

pub(super) struct Bert {
    normalizer: BertNormalizer,
    /// Finds tokens such as `[MASK]`, which are not normalised.
    added: AhoCorasick,
    added_ids: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Scratch {
    pub normalized: String,
    words: WordCache,
}

/// Appends the ids of one word.
pub(super) type EncodeWord<'a> = dyn FnMut(&str, &mut Vec<u32>) -> Result<(), BoxError> + 'a;

impl Bert {
    /// Also gives the tokenizer for single words. Its added tokens are all special, so it can be told to find none.
    pub fn new(json: &str) -> Result<(Self, Tokenizer), BoxError> {
        let mut file: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
        let mut take =
            |key| serde_json::from_str::<Value>(file.remove(key).map_or("null", RawValue::get));
        let (settings, added) = (take("normalizer")?, take("added_tokens")?);
        let mut added = added.as_array().cloned().unwrap_or_default();
        added
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .for_each(|token| _ = token.insert("special".into(), true.into()));
        let all_special = serde_json::value::to_raw_value(&added)?;
        let changed = [
            ("added_tokens", &*all_special),
            ("normalizer", RawValue::NULL),
            ("pre_tokenizer", RawValue::NULL),
        ];
        file.extend(changed.map(|(key, value)| (key.to_owned(), value)));
        let tokenizer = tokenizers::from_str(&serde_json::to_string(&file)?)?;

        let contents = added
            .iter()
            .filter_map(|token| token["content"].as_str().filter(|own| !own.is_empty()));
        let id = |content| tokenizer.token_to_id(content).ok_or("an added token has no id");
        let is_on = |name| settings[name] != false;
        let strips_accents = settings["strip_accents"].as_bool();
        let bert = Self {
            normalizer: BertNormalizer::new(
                is_on("clean_text"),
                is_on("handle_chinese_chars"),
                strips_accents,
                is_on("lowercase"),
            ),
            added_ids: contents.clone().map(id).collect::<Result<_, _>>()?,
            added: AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(contents)?,
        };
        Ok((bert, tokenizer))
    }

    pub fn encode(
        &self,
        text: &str,
        scratch: &mut Scratch,
        ids: &mut Vec<u32>,
        encode_word: &mut EncodeWord<'_>,
    ) -> Result<(), BoxError> {
        let mut start = 0;
        for found in self.added.find_iter(text) {
            self.encode_between(&text[start..found.start()], scratch, ids, encode_word)?;
            ids.push(self.added_ids[found.pattern().as_usize()]);
            start = found.end();
        }
        self.encode_between(&text[start..], scratch, ids, encode_word)
    }

    fn encode_between(
        &self,
        text: &str,
        scratch: &mut Scratch,
        ids: &mut Vec<u32>,
        encode_word: &mut EncodeWord<'_>,
    ) -> Result<(), BoxError> {
        let Scratch { normalized, words } = scratch;
        normalized.clear();
        let is_all_plain = self.normalize(text, normalized)?;
        normalized.push_str(PADDING);
        let word = |start: usize, len: usize| {
            let front = front_from(normalized.as_bytes(), start);
            words.append(front, len, ids, |ids| encode_word(&normalized[start..start + len], ids))
        };
        if is_all_plain {
            split_plain(normalized.as_bytes(), word)
        } else {
            split(normalized, word)
        }
    }

    /// Tells whether all that comes out is plain. To plain text it can do nothing but lower the case, and what it
    /// does to the rest never depends on that.
    fn normalize(&self, text: &str, out: &mut String) -> Result<bool, BoxError> {
        let (mut rest, mut is_all_plain) = (text, true);
        while !rest.is_empty() {
            let (plain, later) = rest.split_at(plain_len(rest.as_bytes()));
            let start = out.len();
            out.push_str(plain);
            if self.normalizer.lowercase {
                out[start..].make_ascii_lowercase();
            }
            let next_plain = later
                .as_bytes()
                .windows(LEAST_PLAIN_BYTES)
                .position(|run| run.iter().all(is_plain));
            let (other, later) = later.split_at(next_plain.unwrap_or(later.len()));
            match other {
                "" => {}
                "\n" | "\n\n" if self.normalizer.clean_text => out.push(' '),
                _ => {
                    let normalized = self.normalizer.normalize(other)?;
                    is_all_plain &= plain_len(normalized.as_bytes()) == normalized.len();
                    out.push_str(&normalized);
                }
            }
            rest = later;
        }
        Ok(is_all_plain)
    }
}

fn is_plain(byte: &u8) -> bool {
    matches!(byte, b' '..=b'~')
}

/// A bit for each byte that is from `first` to `last`.
#[inline]
fn within(bytes: u8x16, first: u8, last: u8) -> u32 {
    let above = bytes - u8x16::splat(first);
    above.min(u8x16::splat(last - first)).simd_eq(above).to_bitmask()
}

#[inline]
fn plain_len(text: &[u8]) -> usize {
    let is_all_plain = |chunk: &&[u8; 16]| within(u8x16::from(**chunk), b' ', b'~') == 0xFFFF;
    let whole = 16 * text.as_chunks().0.iter().take_while(is_all_plain).count();
    if whole + 16 > text.len() && text.last_chunk().as_ref().is_some_and(is_all_plain) {
        return text.len();
    }
    whole + text[whole..].iter().take_while(|byte| is_plain(byte)).count()
}

#[inline]
fn front_from(padded: &[u8], start: usize) -> &[u8; KEY_BYTES] {
    padded[start..].first_chunk().expect("the padding follows")
}

/// Shows `word` the start and the length of each word, and of each mark of punctuation.
fn split(
    padded: &str,
    mut word: impl FnMut(usize, usize) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let mut start = 0;
    for (at, letter) in padded.char_indices() {
        let is_punctuation = is_punctuation(letter);
        if is_punctuation || letter.is_whitespace() {
            if start < at {
                word(start, at - start)?;
            }
            start = at + letter.len_utf8();
            if is_punctuation {
                word(at, start - at)?;
            }
        }
    }
    Ok(())
}

/// The same for plain text, in which all is punctuation but letters, digits and the space.
#[inline]
fn split_plain(
    padded: &[u8],
    mut word: impl FnMut(usize, usize) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let mut at = 0;
    while at < padded.len() - PADDING.len() {
        if padded[at] == b' ' {
            at += 1;
            continue;
        }
        let front = u8x16::from(*front_from(padded, at));
        let in_word = within(front | u8x16::splat(0x20), b'a', b'z') | within(front, b'0', b'9');
        let len = match in_word.trailing_ones() as usize {
            KEY_BYTES => {
                padded[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count()
            }
            short => short.max(1),
        };
        word(at, len)?;
        at += len + usize::from(padded[at + len] == b' ');
    }
    Ok(())
}
