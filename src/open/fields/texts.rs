//! The outputs that tokenise.

use std::path::PathBuf;

use crate::open::options::TextSpec;

/// The ids of a text, and an attention mask.
///
/// A tokenizer is a `tokenizer.json`, a folder with one, or a model's name on the Hub.
#[derive(Clone, Debug)]
#[must_use]
pub struct Text(pub(super) TextSpec);

/// The same for a chat, by the model's own template, with labels on what the assistant says.
#[derive(Clone, Debug)]
#[must_use]
pub struct Chat(pub(super) TextSpec);

macro_rules! settings_of_tokens {
    () => {
        setters! { spec:
            /// The most tokens in a row. By default, nothing is cut.
            fn max_length(tokens: usize) { spec.max_length = Some(tokens); }
            /// Cuts a longer one at its start.
            fn truncate_left(left: bool) { spec.truncate_left = left; }
            /// Puts the padding first, as a prompt needs it for generation.
            fn pad_left(left: bool) { spec.pad_left = left; }
            /// Makes every batch this wide. Without `max_length`, a longer text is a bad sample.
            fn pad_to(width: usize) { spec.pad_to = Some(width); }
            /// Rounds each batch's width up to a multiple of this.
            fn pad_multiple(step: usize) { spec.pad_multiple = Some(step); }
            /// Pads with this number. −100 without a mask makes a target for a model with a decoder.
            fn pad_id(id: i64) { spec.pad_value = Some(id); }
            /// Whether there is an attention mask, as there is by default.
            fn mask(has_mask: bool) { spec.no_mask = !has_mask; }
        }
    };
}

impl Text {
    /// The text under this key.
    pub fn new(key: impl Into<String>, tokenizer: impl Into<PathBuf>) -> Self {
        Self(TextSpec {
            key: Some(key.into()),
            tokenizer: Some(tokenizer.into()),
            ..TextSpec::default()
        })
    }

    settings_of_tokens!();
    setters! { spec:
        /// Makes it a pair, with the second text under this key.
        fn pair(key: impl Into<String>) { spec.pair_key = Some(key.into()); }
        /// Whether the tokenizer's special tokens are added, as they are by default.
        fn special_tokens(are_added: bool) { spec.no_special_tokens = !are_added; }
    }
}

impl Chat {
    /// The messages under this key, by the template among the tokenizer's files.
    pub fn new(key: impl Into<String>, tokenizer: impl Into<PathBuf>) -> Self {
        let Text(spec) = Text::new(key, tokenizer);
        Self(TextSpec { chat_template: spec.tokenizer.clone(), ..spec })
    }

    settings_of_tokens!();
    setters! { spec:
        /// Puts the prompt under this key first. Only what follows it is learnt.
        fn prompt(key: impl Into<String>) {
            let earlier = spec.key.replace(key.into());
            spec.pair_key = spec.pair_key.take().or(earlier);
        }
        /// Takes the template from this file instead.
        fn template(file: impl Into<PathBuf>) { spec.chat_template = Some(file.into()); }
        /// Makes prompts to sample from, which end where the assistant would begin and have no labels.
        fn add_generation_prompt(is_added: bool) { spec.add_generation_prompt = is_added; }
    }
}
