//! The offsets of a byte-level tokenizer, from its ids alone. The fast implementation gives none, and chats need them.

use tokenizers_complete::Tokenizer;

/// How many bytes of text each id stands for.
pub(super) struct ByteLengths(Box<[u16]>);

impl ByteLengths {
    pub fn of(tokenizer: &Tokenizer) -> Self {
        let added = tokenizer.get_added_tokens_decoder();
        // The vocabulary spells each byte as one character.
        let len = |id| {
            added
                .get(&id)
                .map(|own| own.content.len())
                .or_else(|| Some(tokenizer.id_to_token(id)?.chars().count()))
        };
        let ids = 0..(tokenizer.get_vocab_size(false) + added.len()) as u32;
        Self(ids.map(|id| len(id).and_then(|own| own.try_into().ok()).unwrap_or(0)).collect())
    }

    /// Appends each token's characters, unless the tokens do not add up to the text. A character that is split among
    /// tokens counts for each.
    pub fn append(&self, text: &str, ids: &[u32], offsets: &mut Vec<[u32; 2]>) -> bool {
        let lens = ids.iter().map(|&id| self.0.get(id as usize).map_or(0, |&len| usize::from(len)));
        if lens.clone().any(|len| len == 0) || lens.clone().sum::<usize>() != text.len() {
            return false;
        }
        let (starts_character, mut rest, mut begun) =
            (|byte: &&u8| byte.cast_signed() >= -0x40, text.as_bytes(), 0);
        offsets.extend(lens.map(|len| {
            let own = rest.split_off(..len).unwrap_or_default();
            let start = begun - u32::from(!starts_character(&&own[0]));
            begun += own.iter().filter(starts_character).count() as u32;
            [start, begun]
        }));
        true
    }
}
