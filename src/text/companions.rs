//! The lists that are stored beside token ids, such as `labels`.
//!
//! A sample's ids and its lists travel as one run of words, in which each has its length before it.

use std::borrow::Cow;

use super::tokens::{IGNORED, LEARNT};
use crate::BoxError;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// One for each id, or a sequence of its own for a decoder.
    Labels,
    /// It is 0 for the ids that are not to be learnt.
    LossMask,
    /// One for each id.
    OfEachId,
    OfDecoder,
}

#[derive(Clone, Copy)]
pub(crate) struct Companion {
    pub name: &'static str,
    role: Role,
    /// None for the pad token.
    pub(super) padding: Option<i64>,
}

/// By the names that transformers and TRL give them.
const ALL: [Companion; 10] = [
    Companion { name: "labels", role: Role::Labels, padding: Some(IGNORED) },
    Companion { name: "label_ids", role: Role::Labels, padding: Some(IGNORED) },
    Companion { name: "token_type_ids", role: Role::OfEachId, padding: Some(0) },
    Companion { name: "position_ids", role: Role::OfEachId, padding: Some(0) },
    Companion { name: "special_tokens_mask", role: Role::OfEachId, padding: Some(1) },
    Companion { name: "completion_mask", role: Role::LossMask, padding: Some(0) },
    Companion { name: "assistant_masks", role: Role::LossMask, padding: Some(0) },
    Companion { name: "loss_mask", role: Role::LossMask, padding: Some(0) },
    Companion { name: "decoder_input_ids", role: Role::OfDecoder, padding: None },
    Companion { name: "decoder_attention_mask", role: Role::OfDecoder, padding: Some(0) },
];

/// Those that a source has, with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Companions(u16);

/// The lists in a run of words.
pub(super) fn lists(mut words: &[u32]) -> impl Iterator<Item = &[u32]> {
    std::iter::from_fn(move || {
        let len = *words.split_off_first()?;
        words.split_off(..len as usize)
    })
}

impl Companions {
    #[cfg(feature = "open")]
    pub fn found_by(is_there: impl Fn(&str) -> bool) -> Self {
        Self((0..ALL.len()).filter(|&bit| is_there(ALL[bit].name)).map(|bit| 1 << bit).sum())
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = &'static Companion> {
        ALL.iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, own)| own)
    }

    /// The names of those that it does not have.
    pub(super) fn others(self) -> impl Iterator<Item = &'static str> {
        Self(!self.0).iter().map(|own| own.name)
    }

    /// Whether they tell which ids are to be learnt.
    pub(crate) fn choose_labels(self) -> bool {
        self.iter().any(|own| matches!(own.role, Role::Labels | Role::LossMask))
    }

    pub(super) fn first_of_decoder(self) -> Option<&'static str> {
        self.iter().find(|own| own.role == Role::OfDecoder).map(|own| own.name)
    }

    /// The words of a sample, without what was stored only as padding: where `mask` is 0. Without
    /// lists, the words are just the ids.
    pub(super) fn join<'a>(
        self,
        ids: Cow<'a, [u32]>,
        mask: Option<&[u32]>,
        lists: &[Cow<'_, [u32]>],
    ) -> Result<Cow<'a, [u32]>, BoxError> {
        if let Some(mask) = mask.filter(|mask| mask.len() != ids.len()) {
            return Err(format!("it has {} ids, but a mask of {}", ids.len(), mask.len()).into());
        }
        if let Some(value) = mask.into_iter().flatten().find(|&&value| value > 1) {
            return Err(format!("its mask holds {value}, so it may number several texts; store each by itself, or with \"position_ids\"").into());
        }
        let is_padding = |at: usize| mask.is_some_and(|mask| mask[at] == 0);
        let is_padded = (0..ids.len()).any(is_padding);
        if self.is_empty() && !is_padded {
            return Ok(ids);
        }
        let mut words = Vec::new();
        let mut push = |list: &[u32], is_padded_alike: bool| {
            let kept = (0..list.len()).filter(|&at| !(is_padded_alike && is_padding(at)));
            words.extend((!self.is_empty()).then(|| kept.clone().count() as u32));
            words.extend(kept.map(|at| list[at]));
        };
        push(&ids, true);
        for (Companion { name, role, .. }, list) in self.iter().zip(lists) {
            let pads =
                |at: usize| [IGNORED, 0, ids[at].into()].contains(&list[at].cast_signed().into());
            let is_padded_alike = match role {
                Role::Labels => {
                    list.len() == ids.len() && (0..ids.len()).filter(|&at| is_padding(at)).all(pads)
                }
                Role::OfDecoder => false,
                _ if list.len() == ids.len() => true,
                _ => {
                    return Err(format!(
                        "it has {} ids, but {} in {name:?}",
                        ids.len(),
                        list.len()
                    )
                    .into());
                }
            };
            push(list, is_padded_alike);
        }
        Ok(words.into())
    }

    /// Marks the ids that are to be learnt. That is all of its lists that a packed row can hold.
    pub(super) fn fold_into(self, ids: &mut [u32], words: &[u32]) -> Result<(), String> {
        if self.choose_labels() {
            if let Some(id) = ids.iter().find(|&id| id & LEARNT != 0) {
                return Err(format!("the id {id} is too large to be packed with labels"));
            }
            ids.iter_mut().for_each(|id| *id |= LEARNT);
        }
        for (Companion { name, role, .. }, list) in self.iter().zip(lists(words)) {
            let mut fits = list.len() == ids.len();
            for (at, (id, &value)) in ids.iter_mut().zip(list).enumerate() {
                match (role, *name) {
                    (Role::Labels, _) if value == IGNORED as u32 => *id &= !LEARNT,
                    (Role::Labels, _) => fits &= value == *id & !LEARNT,
                    (Role::LossMask, _) if value == 0 => *id &= !LEARNT,
                    (_, "token_type_ids") => fits &= value == 0,
                    (_, "position_ids") => fits &= value as usize == at,
                    _ => {}
                }
            }
            if !fits {
                return Err(format!(
                    "its {name:?} are not those of one text for a language model, so it cannot be packed"
                ));
            }
        }
        Ok(())
    }
}
