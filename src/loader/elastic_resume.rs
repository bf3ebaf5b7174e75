//! From the checkpoints of an elastic run to the place where this rank goes on.

use twox_hash::XxHash3_64;

use super::checkpoint::refused;
use super::checkpoint_format::{Format2, Rank2};
use super::identity::Identity;
use crate::Result;
use crate::engine::{Input, Progress, RankPlace, ResumeHistory, StreamPlace, take_over};
use crate::message::option;

/// Checks that the ranks are of one run, and sorts them.
pub(super) fn merge(mut ranks: Vec<Rank2>) -> Result<Format2> {
    ranks.sort_by_key(|own| own.run.rank);
    ranks.dedup();
    for [earlier, own] in ranks.array_windows() {
        let (first, second) = (earlier.run.rank, own.run.rank);
        let takeover = |own: &Rank2| RankPlace::from(&own.place).history.takeover;
        if !own.run.is_of_one_run_with(&earlier.run) || takeover(own) != takeover(earlier) {
            return Err(refused(format_args!(
                "the checkpoints of ranks {first} and {second} are from different runs"
            )));
        } else if first == second {
            return Err(refused(format_args!(
                "there are two different checkpoints of rank {first}"
            )));
        }
    }
    let epoch = ranks.iter().map(|own| own.epoch).min();
    let epoch = epoch.ok_or_else(|| refused("there is no checkpoint to merge"))?;
    Ok(Format2 { batchwell_checkpoint: 2, epoch, ranks })
}

/// This rank's epoch, and its progress there. `saved` is of the same data and order as `identity`.
pub(super) fn progress(
    saved: &Format2,
    identity: &Identity,
    input: &Input,
) -> Result<(u64, Progress)> {
    let first = &saved.ranks[0];
    let is_same_world = first.run.world_size == identity.world_size;
    let is_same_pace = first.run.elastic == identity.elastic;
    if let Some(own) = saved.ranks.iter().find(|own| is_same_world && own.run.rank == identity.rank)
    {
        let mut place = place_of(own, input)?;
        if !is_same_pace {
            require_no_replay(own, &place, input)?;
            place.history.has_changed = true;
        }
        return Ok((own.epoch, Progress { position: own.position, place, ..Progress::default() }));
    } else if saved.ranks.len() == first.run.world_size {
        return Ok((saved.epoch, taken_over(saved, identity, input)?));
    }
    let is_unchanged = !place_of(first, input)?.history.has_changed;
    if is_unchanged && is_same_world && is_same_pace {
        // This rank's own place is found by replay.
        let position =
            saved.ranks.iter().find(|own| own.epoch == saved.epoch).map_or(0, |own| own.position);
        return Ok((saved.epoch, Progress { position, ..Progress::default() }));
    }
    let needed =
        if is_same_world { identity.rank..identity.rank + 1 } else { 0..first.run.world_size };
    let missing =
        needed.filter(|&rank| saved.ranks.iter().all(|own| own.run.rank != rank)).take(100);
    Err(refused(format_args!(
        "to resume on {} ranks, this needs more checkpoints of the earlier {}: those of rank {}; \
         join them with `Checkpoint::merge`, or repeat {}",
        identity.world_size,
        first.run.world_size,
        missing.map(|rank| rank.to_string()).collect::<Vec<_>>().join(", "),
        option("resume")
    )))
}

fn place_of(saved: &Rank2, input: &Input) -> Result<RankPlace> {
    let (mut place, streams) = (RankPlace::from(&saved.place), input.streams());
    if place.marks.is_empty() {
        place.marks.resize_with(streams.len(), StreamPlace::default);
    }
    let mut pairs = place.marks.iter().zip(streams);
    let fits = place.marks.len() == streams.len()
        && saved.run.rank < saved.run.world_size
        && saved.run.elastic.as_ref().is_some_and(|elastic| elastic.by_rows.len() == streams.len())
        && (place.epoch, place.batches) <= (saved.epoch, saved.position)
        && pairs.all(|(mark, stream)| {
            mark.route().fits(stream.partitions, stream.info.open_partitions)
        });
    if fits {
        Ok(place)
    } else {
        Err(refused("the checkpoint is damaged: its place is outside the stream"))
    }
}

/// A pass that has handed out no batch yet may know its place only as "so many batches on".
fn require_no_replay(saved: &Rank2, place: &RankPlace, input: &Input) -> Result<()> {
    let follows =
        !has_steps(input) || (place.ends_epoch && place.epoch.checked_add(1) == Some(saved.epoch));
    if (place.epoch, place.batches) == (saved.epoch, saved.position)
        || (saved.position == 0 && follows)
    {
        return Ok(());
    }
    Err(refused(format_args!(
        "the checkpoint of rank {} was taken before its first batch, so it needs the same ranks and settings as then",
        saved.run.rank
    )))
}

fn has_steps(input: &Input) -> bool {
    input.streams()[0].order.steps.is_some()
}

fn taken_over(saved: &Format2, identity: &Identity, input: &Input) -> Result<Progress> {
    let is_one_epoch = saved.ranks.iter().all(|own| own.epoch == saved.epoch);
    if input.streams()[0].order.ends_when_all_are_through && !is_one_epoch {
        return Err(refused(
            "to resume a mix without fixed steps on other ranks, the checkpoints must be of one epoch",
        ));
    }
    let places = saved.ranks.iter().map(|own| {
        let place = place_of(own, input)?;
        require_no_replay(own, &place, input).map(|()| place)
    });
    let places = places.collect::<Result<Vec<_>>>()?;
    let by_rows = saved.ranks[0].run.elastic.iter().flat_map(|elastic| &elastic.by_rows);
    let marks =
        input.streams().iter().zip(by_rows).enumerate().map(|(number, (layout, &by_rows))| {
            let route = |(own, place): (&Rank2, &RankPlace)| {
                let mut route = place.marks[number].route();
                route.start_at(*layout.order.rounds_of(own.epoch).start());
                route
            };
            let earlier: Vec<_> = saved.ranks.iter().zip(&places).map(route).collect();
            take_over(layout, input.dealing(), &earlier, by_rows).map(StreamPlace::at_start_of)
        });
    let in_epoch = saved.ranks.iter().filter(|own| own.epoch == saved.epoch);
    let position = in_epoch.map(|own| own.position).max().unwrap_or(0);
    let told = serde_json::to_vec(&(saved, identity.world_size))
        .expect("numbers and strings always serialise");
    let place = RankPlace {
        epoch: saved.epoch,
        batches: position,
        ends_epoch: position > 0 && places.iter().all(|place| place.ends_epoch),
        draws: 0,
        history: ResumeHistory { takeover: XxHash3_64::oneshot(&told), has_changed: true },
        marks: marks.collect::<Result<_>>()?,
    };
    Ok(Progress { position, place, ..Progress::default() })
}
