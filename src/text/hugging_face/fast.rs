//! Version 1.0 of Hugging Face's crate.

use std::sync::Mutex;

use tokenizers::pipeline::PipelineTokenizer;

use super::stages::Scratch;
use crate::BoxError;
use crate::fork::PerProcess;
use crate::text::Template;

/// After a longer text, a seat's buffers are too large to keep.
const LONGEST_KEPT_TEXT: usize = 512 << 10;

/// On a cache line of its own, so that threads which have one each do not meet.
#[derive(Default)]
#[repr(align(128))]
struct Seat(Mutex<Option<Scratch>>);

pub(super) struct Fast {
    pipeline: PipelineTokenizer,
    /// One for each CPU and not for each thread, as each comes to hold a cache of some megabytes.
    seats: PerProcess<Box<[Seat]>>,
}

impl Fast {
    pub fn new(json: &str) -> Result<Self, BoxError> {
        Ok(Self {
            pipeline: tokenizers::from_json(&tokenizers::canonicalize_str(json)?)?,
            seats: PerProcess::new(),
        })
    }

    pub fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        let seats = self
            .seats
            .get_or_init(|| (0..crate::system::cpus()).map(|_| Seat::default()).collect());
        let own = rayon::current_thread_index().unwrap_or(0) % seats.len();
        let (before, after) = seats.split_at(own);
        let free = after.iter().chain(before).find_map(|seat| seat.0.try_lock().ok());
        let mut seat = free.unwrap_or_else(|| crate::util::lock(&seats[own].0));
        let scratch = seat.get_or_insert_with(|| Scratch::new(&self.pipeline));
        ids.extend_from_slice(scratch.encode(&self.pipeline, text)?);
        if text.len() > LONGEST_KEPT_TEXT {
            *seat = None;
        }
        Ok(())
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
