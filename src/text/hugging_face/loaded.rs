//! A `tokenizer.json` in the implementation that suits it.

use std::sync::{Arc, Mutex, Weak};

use once_cell::race::OnceBox;

use super::byte_offsets::ByteLengths;
use super::complete::Complete;
use super::cuts::Cuts;
use super::fast::Fast;
use super::sizes::Size;
use super::{shape, stand_ins};
use crate::system::fork::PerProcess;
use crate::system::lock;
use crate::{BoxError, Error, ErrorKind};

pub(super) struct Loaded {
    pub implementation: Implementation,
    pub fingerprint: u64,
    pub vocabulary_fingerprint: Option<u64>,
    pub cuts: Cuts,
    pub has_byte_offsets: bool,
    pub fast_size: Size,
    pub complete_size: Size,
}

pub(super) enum Implementation {
    /// Offsets need the complete one too, which is made from the text when they are first asked for.
    Fast {
        fast: Box<Fast>,
        for_offsets: OnceBox<(Complete, Option<ByteLengths>)>,
        /// If the vocabulary has stand-ins, the first of their ids. The complete one is then there from the start.
        first_stand_in: Option<u32>,
    },
    Complete(Box<Complete>),
}

impl Loaded {
    /// Loads a file, or shares an equal one that is loaded already. The streams of a mix are opened one by one,
    /// and each would otherwise hold its own copy of the vocabulary.
    pub fn shared(json: &str) -> Result<Arc<Self>, BoxError> {
        static LIVE: PerProcess<Mutex<Vec<Weak<Loaded>>>> = PerProcess::new();
        let fingerprint = twox_hash::XxHash3_64::oneshot(json.as_bytes());
        let live: Vec<_> = lock(LIVE.get()).iter().filter_map(Weak::upgrade).collect();
        if let Some(same) = live.into_iter().find(|own| own.fingerprint == fingerprint) {
            return Ok(same);
        }
        let (loaded, mut live) = (Arc::new(Self::new(json, fingerprint)?), lock(LIVE.get()));
        live.retain(|own| own.strong_count() > 0);
        live.push(Arc::downgrade(&loaded));
        Ok(loaded)
    }

    fn new(json: &str, fingerprint: u64) -> Result<Self, BoxError> {
        let survey = shape::of(json);
        let (fast_size, complete_size) =
            (Size::of_fast(&survey, json), Size::of_complete(&survey, json));
        let fast = || {
            let fast = Box::new(fast_size.loading(|| Fast::new(json.to_owned(), survey.is_bert))?);
            Ok(Implementation::Fast { fast, for_offsets: OnceBox::new(), first_stand_in: None })
        };
        let with_stand_ins = || {
            let (fast, first) = fast_size.loading(|| {
                let (json, first) = stand_ins::added_to(json)
                    .filter(|_| survey.has_byte_offsets)
                    .ok_or("no stand-in would help")?;
                Ok((Box::new(Fast::new(json, false)?), first))
            })?;
            let complete = complete_size.loading(|| Complete::new(json))?;
            let lengths = Some(ByteLengths::of(&complete.tokenizer));
            let for_offsets = OnceBox::with_value(Box::new((complete, lengths)));
            Ok(Implementation::Fast { fast, for_offsets, first_stand_in: Some(first) })
        };
        let complete = || {
            Ok(Implementation::Complete(Box::new(complete_size.loading(|| Complete::new(json))?)))
        };
        // Running out of memory is final, since the choice of implementation must not depend on the memory limit.
        let or = |cause: BoxError, other: &dyn Fn() -> Result<Implementation, BoxError>| {
            if is_refusal(&cause) { Err(cause) } else { other().map_err(|_| cause) }
        };
        let implementation = match survey.verdict {
            shape::Verdict::OnlyFastReadsIt => fast(),
            shape::Verdict::FastIsEqual => fast().or_else(|cause| match is_refusal(&cause) {
                true => Err(cause),
                false => with_stand_ins().or_else(|cause| or(cause, &complete)),
            }),
            shape::Verdict::HasNoModel => Err(
                "it has no \"model\" with a \"vocab\"; give tokenizer.json itself, not tokenizer_config.json".into(),
            ),
            // Version 1.0 reads files that leave settings out, which Python cannot judge at all.
            shape::Verdict::Unknown => complete().or_else(|cause| or(cause, &fast)),
        }?;
        let ids = |text| {
            let mut ids = Vec::new();
            implementation.encode(text, &mut ids).ok().map(|()| ids)
        };
        let cuts = match survey.cuts {
            Cuts::BeforeSpace if ids("a\nb") == ids("a b") => Cuts::BeforeSpaceOrNewline,
            cuts => cuts,
        };
        let vocabulary_fingerprint = survey.vocabulary.map(|vocabulary| vocabulary.hash);
        Ok(Self {
            implementation,
            fingerprint,
            vocabulary_fingerprint,
            cuts,
            has_byte_offsets: survey.has_byte_offsets,
            fast_size,
            complete_size,
        })
    }
}

/// Whether an error is the memory limit, and no fault of the tokenizer.
pub(super) fn is_refusal(cause: &BoxError) -> bool {
    cause.downcast_ref::<Error>().is_some_and(|error| error.kind() == ErrorKind::Memory)
}

impl Implementation {
    #[inline]
    pub fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        match self {
            Self::Fast { fast, for_offsets, first_stand_in: Some(first), .. }
                if let Some((complete, _)) = for_offsets.get() =>
            {
                let start = ids.len();
                fast.encode(text, ids)?;
                if ids[start..].iter().all(|id| id < first) {
                    return Ok(());
                }
                ids.truncate(start);
                complete.encode(text, ids)
            }
            Self::Fast { fast, .. } => fast.encode(text, ids),
            Self::Complete(complete) => complete.encode(text, ids),
        }
    }
}
