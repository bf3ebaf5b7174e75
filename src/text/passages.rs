//! Tokenises a passage of running text, so that a file's passages give the tokens that the whole file would.

use super::Tokenizer;
use super::pieces::{PiecewiseEncoder, Wanted};
use crate::BoxError;
use crate::memory::Arena;
use crate::record::Edges;

/// Some tokenizers put a space before a text. So a later passage is tokenised after one of these,
/// whose ids are then dropped.
const LEADS: [&str; 2] = ["a", "a\n"];

/// Fills empty `ids` with those of a passage, with LF for every line ending.
pub(super) fn encode(
    tokenizer: &dyn Tokenizer,
    passage: &str,
    edges: Edges,
    ids: &mut Vec<u32>,
    arena: &Arena<'_>,
) -> Result<(), BoxError> {
    let lead = if edges.follows { LEADS[usize::from(!passage.starts_with(' '))] } else { "" };
    arena.claim(passage.len() as u64)?;
    let mut text =
        bumpalo::collections::String::with_capacity_in(lead.len() + passage.len(), arena.bump());
    text.push_str(lead);
    for (number, part) in passage.split('\r').enumerate() {
        text.push_str(if number == 0 || part.starts_with('\n') { "" } else { "\n" });
        text.push_str(part);
    }
    let encode = |text: &str, ids: &mut Vec<u32>| {
        PiecewiseEncoder::new(tokenizer, ids, None, arena).encode(text, Wanted::ALL)
    };
    if edges.follows {
        encode(&text, ids)?;
        let own = ids.len();
        tokenizer.encode(lead, ids)?;
        let led = ids.len() - own;
        if ids[..own].starts_with(&ids[own..]) {
            ids.truncate(own);
            ids.drain(..led);
            return Ok(());
        }
    }
    encode(&text[lead.len()..], ids).map(drop)
}
