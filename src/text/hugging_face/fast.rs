//! Version 1.0 of Hugging Face's crate.

use tokenizers::pipeline::{PipelineTokenizer, normalize_all};

use super::seats::Seats;
use super::stages::Scratch;
use crate::BoxError;
use crate::text::Template;
use crate::text::pieces::PIECE_BYTES;

/// After a longer text, a seat's buffers are too large to keep.
const LONGEST_KEPT_TEXT: usize = 2 * PIECE_BYTES.end;

pub(super) struct Fast {
    pipeline: PipelineTokenizer,
    seats: Seats,
}

impl Fast {
    pub fn new(json: &str) -> Result<Self, BoxError> {
        let pipeline = tokenizers::from_json(&tokenizers::canonicalize_str(json)?)?;
        Ok(Self { pipeline, seats: Seats::default() })
    }

    pub fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        let mut seat = self.seats.take();
        let scratch = seat.scratch.get_or_insert_with(|| Scratch::new(&self.pipeline));
        ids.extend_from_slice(scratch.encode(&self.pipeline, text)?);
        if text.len() > LONGEST_KEPT_TEXT {
            seat.scratch = None;
        }
        Ok(())
    }

    /// Whether its normaliser does.
    pub fn leaves_unchanged(&self, text: &str) -> bool {
        normalize_all(self.pipeline.get_normalizers(), text, 0).is_ok_and(|own| own == text)
    }

    pub fn token_id(&self, token: &str) -> Option<u32> {
        let mut ids = Vec::new();
        self.encode(token, &mut ids).ok()?;
        (ids.len() == 1 && self.pipeline.decode_tokens(&ids, false) == [token]).then(|| ids[0])
    }

    pub fn template(&self, is_pair: bool) -> Template {
        let processor = self.pipeline.get_post_processor();
        let template = if is_pair { &processor.pair } else { &processor.single };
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
        let by_role = || self.token_id(self.pipeline.get_token_for_role("pad_token")?);
        self.pipeline.get_padding().map(|padding| padding.pad_id).or_else(by_role)
    }
}
