//! What must be the same for a checkpoint to be resumed.

use serde::{Deserialize, Serialize};

use super::settings::OrderRules;
use crate::engine::Input;
use crate::order::fingerprint;
use crate::{FieldSpec, SourceInfo, Uneven};

/// Stored in checkpoints, so the way each value is written may never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity {
    /// Names only, since a run may go on with another picture size or element type.
    fields: String,
    samples: Option<u64>,
    source: String,
    seed: u64,
    order: String,
    batch_size: usize,
    pub world_size: usize,
    pub rank: usize,
    /// Optional, since release 0.1.0 wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file_sizes: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file_contents: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elastic: Option<Elastic>,
    /// Releases up to 0.2.0 wrote none of these three.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tokens: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    values: Option<String>,
    #[serde(default, skip_serializing_if = "OrderRules::are_earlier")]
    pub rules: OrderRules,
}

/// Fields that a source may have gained or lost since 0.2.0.
const CHANGED_FIELDS: [&str; 11] = [
    "label",
    "labels",
    "token_type_ids",
    "position_ids",
    "special_tokens_mask",
    "completion_mask",
    "assistant_masks",
    "loss_mask",
    "decoder_input_ids",
    "decoder_attention_mask",
    "label_ids",
];

/// What may change when a run in the elastic order is resumed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Elastic {
    /// The settings that decide where batches and epochs end. A replay finds the same place only if they are equal.
    pub pace: String,
    /// For each stream, whether its length was known, so that shares were cut by rows.
    pub by_rows: Vec<bool>,
}

impl Elastic {
    fn of(input: &Input) -> Option<Self> {
        let Input::Streams { dealing, streams, order, .. } = input else { return None };
        let uneven = if order.steps.is_some() { Uneven::Exact } else { dealing.uneven };
        let (steps, window) = (order.steps.unwrap_or(0), order.shuffle_window.unwrap_or(0));
        order.is_elastic.then(|| Self {
            pace: format!(
                "{steps} batches of {}; window {window}; {}",
                dealing.batch_size,
                name_of(uneven)
            ),
            by_rows: streams.iter().map(|stream| stream.len().is_some()).collect(),
        })
    }
}

fn name_of(uneven: Uneven) -> &'static str {
    match uneven {
        Uneven::Pad => "pad",
        Uneven::Drop => "drop",
        Uneven::Exact => "exact",
    }
}

impl Identity {
    pub fn new(input: &Input, info: &SourceInfo, fields: &[FieldSpec], rules: OrderRules) -> Self {
        let dealing = input.dealing();
        let of_streams =
            fingerprint(input.streams().iter().flat_map(|s| [s.info.source.fingerprint, s.cuts()]));
        let mix = match input {
            Input::Streams { weights: Some(weights), .. } => {
                Some(format!("mix {:016x}", weights.fingerprint()))
            }
            _ => None,
        };
        let ending = if dealing.drop_last { "; drop-last" } else { "" };
        let (samples, source, order) = match input {
            Input::Dataset { dataset, order, buckets, .. } => {
                let buckets =
                    buckets.as_ref().map(|table| format!("; {}{ending}", table.identity()));
                (
                    Some(dataset.len() as u64),
                    info.fingerprint,
                    order.identity() + &buckets.unwrap_or_default(),
                )
            }
            Input::Streams { order, .. } if order.is_elastic => {
                let mut parts = vec![
                    if order.is_shuffled { "elastic shuffled" } else { "elastic sequential" }
                        .to_owned(),
                ];
                parts.extend(mix);
                parts.extend(order.steps.map(|_| "fixed steps".to_owned()));
                parts.extend(order.buckets.iter().map(|(rule, _)| {
                    format!("{} in batches of {}{ending}", rule.identity(), dealing.batch_size)
                }));
                (None, of_streams, parts.join("; "))
            }
            Input::Streams { streams, order, .. } => {
                let orders = streams.iter().map(|s| match s.window {
                    None => "sequential stream".to_owned(),
                    Some(rows) => format!(
                        "stream shuffled {rows} {} {}",
                        s.info.open_partitions, s.info.block_rows
                    ),
                });
                let steps = order
                    .steps
                    .iter()
                    .map(|steps| format!("{steps} batches of {}", dealing.batch_size));
                let ends =
                    (dealing.shard.world_size() > 1).then(|| name_of(dealing.uneven).to_owned());
                let order: Vec<_> = orders.chain(mix).chain(steps).chain(ends).collect();
                (streams.iter().map(|s| s.len()).sum(), of_streams, order.join("; "))
            }
        };
        Self {
            fields: fields.iter().map(FieldSpec::name).collect::<Vec<_>>().join(","),
            samples,
            source: format!("{source:016x}"),
            seed: dealing.seed,
            order,
            batch_size: dealing.batch_size,
            world_size: dealing.shard.world_size(),
            rank: dealing.shard.rank(),
            file_sizes: info.digest.sizes.map(|hash| format!("{hash:016x}")),
            file_contents: info.digest.contents.map(|hash| format!("{hash:016x}")),
            elastic: Elastic::of(input),
            tokens: info.meaning.tokens.map(|hash| format!("{hash:016x}")),
            values: Some(format!("{:016x}", info.meaning.hash_of_values())),
            rules,
        }
    }

    /// Whether the two are ranks of one run.
    pub fn is_of_one_run_with(&self, other: &Self) -> bool {
        *self == Self { rank: self.rank, ..other.clone() }
    }

    fn differs_only_in_mix_from(&self, other: &Self) -> bool {
        let parts = |run: &'_ Self| -> Vec<String> {
            run.order
                .split("; ")
                .map(|part| if part.starts_with("mix") { "mix" } else { part }.to_owned())
                .collect()
        };
        self.order != other.order && parts(self) == parts(other)
    }

    /// Says what keeps this loader from resuming a checkpoint of `saved` at `position`.
    pub fn differences(&self, saved: &Self, input: &Input, position: u64) -> Vec<String> {
        let mut found = Vec::new();
        let mut compare = |what: &str, theirs: &dyn ToString, ours: &dyn ToString, note: &str| {
            let (theirs, ours) = (theirs.to_string(), ours.to_string());
            if theirs != ours {
                found.push(format!("its {what} is {theirs}, but the loader's is {ours}{note}"));
            }
        };
        let count = |samples: Option<u64>| samples.map_or("unknown".to_owned(), |n| n.to_string());
        compare("number of samples", &count(saved.samples), &count(self.samples), "");
        let lasting = |fields: &str| -> Vec<String> {
            fields
                .split(',')
                .filter(|name| !CHANGED_FIELDS.contains(name))
                .map(Into::into)
                .collect()
        };
        if saved.values.is_some() || lasting(&saved.fields) != lasting(&self.fields) {
            compare("list of fields", &saved.fields, &self.fields, "");
        }
        compare("dataset fingerprint", &saved.source, &self.source, "");
        compare("seed", &saved.seed, &self.seed, "");
        let has_other_weights = self.differs_only_in_mix_from(saved);
        if !has_other_weights {
            compare("order", &format!("{:?}", saved.order), &format!("{:?}", self.order), "");
        }
        match input {
            _ if position == 0 || input.is_elastic() => {}
            Input::Dataset { buckets: None, .. } => {}
            Input::Dataset { .. } => {
                let note = " (length buckets cannot change it within an epoch)";
                compare("batch size", &saved.batch_size, &self.batch_size, note);
                compare("world size", &saved.world_size, &self.world_size, note);
            }
            Input::Streams { .. } => {
                let note = " (a stream cannot change it within an epoch; start the next epoch, or use the elastic order)";
                compare("world size", &saved.world_size, &self.world_size, note);
            }
        }
        // The hash of a mix of datasets covers their lengths too, so the weights are blamed only if all else agrees.
        if has_other_weights && (found.is_empty() || !input.streams().is_empty()) {
            found.push("its mix has other weights than the loader's".to_owned());
        }
        let differ = |theirs: &Option<String>, ours: &Option<String>| {
            theirs.as_ref().zip(ours.as_ref()).is_some_and(|(theirs, ours)| theirs != ours)
        };
        if found.is_empty()
            && (differ(&saved.file_sizes, &self.file_sizes)
                || differ(&saved.file_contents, &self.file_contents))
        {
            found.push("a file of the source has changed since it was written".to_owned());
        }
        if differ(&saved.tokens, &self.tokens) {
            found.push("its tokenizer gives other ids than the loader's".to_owned());
        }
        if found.is_empty() && differ(&saved.values, &self.values) {
            let what = "its classes, its columns, its hashing of ids or its chat template differ from the loader's";
            found.push(what.to_owned());
        }
        match input {
            Input::Streams { streams, .. } if streams.iter().any(|s| !s.info.reproducible) => {
                found.push("a live feed is not reproducible".to_owned());
            }
            Input::Dataset { order_len, buckets: None, .. }
                if found.is_empty() && position > *order_len as u64 =>
            {
                found.push(format!(
                    "its position {position} is past the epoch's {order_len} samples"
                ));
            }
            _ => {}
        }
        found
    }
}
