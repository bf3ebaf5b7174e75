//! Version 0.23 of Hugging Face's crate.

use tokenizers_complete::{Encoding, ModelWrapper, Token, Tokenizer};

use crate::BoxError;
use crate::text::Template;

pub(super) struct Complete {
    pub tokenizer: Tokenizer,
    /// For one text, and for a pair.
    pub templates: [Template; 2],
    pub stated_pad_id: Option<u32>,
}

impl Complete {
    pub fn new(json: &str) -> Result<Self, BoxError> {
        let mut tokenizer: Tokenizer = json.parse()?;
        let stated_pad_id = tokenizer.get_padding().map(|padding| padding.pad_id);
        tokenizer.with_padding(None).with_truncation(None)?;
        if let ModelWrapper::BPE(model) = tokenizer.get_model() {
            let mut model = model.clone();
            model.dropout = None;
            // Each thread would get a cache of its own, and memory would grow with their number.
            model.resize_cache(0);
            tokenizer.with_model(model);
        }
        let templates = [template(&tokenizer, false)?, template(&tokenizer, true)?];
        Ok(Self { tokenizer, templates, stated_pad_id })
    }

    pub fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        ids.extend_from_slice(self.tokenizer.encode_fast(text, false)?.get_ids());
        Ok(())
    }

    pub fn encode_with_offsets(
        &self,
        text: &str,
        ids: &mut Vec<u32>,
        offsets: &mut Vec<[u32; 2]>,
    ) -> Result<(), BoxError> {
        let encoding = self.tokenizer.encode_char_offsets(text, false)?;
        ids.extend_from_slice(encoding.get_ids());
        offsets
            .extend(encoding.get_offsets().iter().map(|&(start, end)| [start as u32, end as u32]));
        Ok(())
    }

    pub fn token_id(&self, token: &str) -> Option<u32> {
        self.tokenizer.token_to_id(token)
    }
}

/// Has the tokenizer add its special tokens around stand-ins for the texts, and sees where they go.
fn template(tokenizer: &Tokenizer, is_pair: bool) -> Result<Template, BoxError> {
    const STAND_INS: [u32; 2] = [u32::MAX, u32::MAX - 1];
    let stand_in = |part: usize| {
        Encoding::from_tokens(
            vec![Token::new(STAND_INS[part], "a".to_owned(), (0, 1))],
            part as u32,
        )
    };
    let encoding = tokenizer.post_process(stand_in(0), is_pair.then(|| stand_in(1)), true)?;
    let texts = &STAND_INS[..1 + usize::from(is_pair)];
    if !encoding.get_ids().iter().filter(|id| STAND_INS.contains(id)).eq(texts) {
        return Err(
            "its template repeats a text, drops one, or has the second before the first".into()
        );
    }
    let (mut template, mut texts_passed) =
        (Template { type_ids: [0, 1], ..Template::default() }, 0);
    for (&id, &type_id) in encoding.get_ids().iter().zip(encoding.get_type_ids()) {
        let type_id = u8::try_from(type_id)?;
        match texts_passed {
            _ if STAND_INS.contains(&id) => {
                template.type_ids[texts_passed] = type_id;
                texts_passed += 1;
            }
            0 => template.prefix.push((id, type_id)),
            _ if texts_passed < texts.len() => template.infix.push((id, type_id)),
            _ => template.suffix.push((id, type_id)),
        }
    }
    Ok(template)
}
