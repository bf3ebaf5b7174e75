//! Runs that release 0.2.0 began.
//!
//! Some orders have changed since then, to mend faults. A checkpoint is a place in one order, so a run
//! goes on in the order in which it began. Its later checkpoints say so too.
//!
//! | The loader has | In 0.2.0 |
//! |---|---|
//! | Short epochs | Each started anew, unless the order was elastic |
//! | A mix of streams without fixed steps | A stream that ran out did not begin again |
//! | A large file of text, shuffled | It was one partition |
//! | Buckets of texts or clips that are kept whole | They were measured as cut to their first room |
//! | A source that has [`Earlier`](crate::source::Earlier) | It had other rows or blocks |

use super::settings::{OrderRules, Settings};
use crate::engine::Input;
use crate::source::SourceKind;
use crate::{FieldSpec, Result};

pub(super) const NOTE: &str = "this run goes on in the order of release 0.2.0, in which it began; a new run gets \
                               the order that the changelog describes";

/// Whether these settings, which have given `input`, gave another order in 0.2.0.
pub(super) fn order_differs(settings: &Settings, input: &Input) -> bool {
    let has_other_lengths = settings.buckets.is_some()
        && settings.stages[0].iter().find(|own| own.is_ragged()).is_some_and(FieldSpec::grows);
    let has_other_order = match (&settings.source, input) {
        (SourceKind::Streams(given, _), Input::Streams { streams, order, .. }) => {
            let mut pairs = given.iter().zip(streams);
            order.is_elastic != (settings.elastic == Some(true))
                || order.ends_when_all_are_through
                || pairs.any(|(given, own)| {
                    given.partitions() != own.partitions || own.info.source.earlier.is_some()
                })
        }
        (source, _) => input.has_short_epochs() || source.info().earlier.is_some(),
    };
    !settings.rules.are_earlier() && (has_other_lengths || has_other_order)
}

/// The same settings under the rules of 0.2.0.
pub(super) fn settings(settings: &Settings) -> Result<Settings> {
    let mut earlier = Settings { rules: OrderRules::Earlier, ..settings.clone() };
    match &mut earlier.source {
        SourceKind::Dataset(dataset, _) => {
            if let Some(opener) = dataset.info().earlier {
                let source = opener.open()?;
                (earlier.source, earlier.stages[0]) = (source.kind, source.fields);
            }
        }
        SourceKind::Streams(streams, weights) => {
            for stream in streams {
                let info = stream.info();
                let Some(opener) = info.source.earlier else { continue };
                let source = if info.hints.was_counted {
                    opener.open()?.counted()?
                } else {
                    opener.open()?
                };
                // In a mix, the other streams must still have the same fields.
                if let SourceKind::Streams(own, _) = source.kind
                    && (weights.is_none() || source.fields == earlier.stages[0])
                {
                    (*stream, earlier.stages[0]) = (own[0].clone(), source.fields);
                }
            }
        }
    }
    Ok(earlier)
}

/// The fields in which buckets measure their samples.
pub(super) fn measured_fields(settings: &Settings) -> Vec<FieldSpec> {
    let fields = settings.stages[0].iter().cloned();
    match settings.rules {
        OrderRules::Earlier => fields.map(FieldSpec::cut_to_first_room).collect(),
        OrderRules::Current => fields.collect(),
    }
}
