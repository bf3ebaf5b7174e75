//! Shares out what some ranks have left among another number of ranks. Each new rank works out the
//! whole division, and keeps its own part.

use std::collections::{BTreeMap, HashSet};

use super::round_order::{RoundOrder, part_of};
use super::route::{Leg, Route, Span};
use crate::engine::Dealing;
use crate::engine::stream::cursor::Turns;
use crate::engine::stream::layout::StreamLayout;
use crate::{Error, ErrorKind, Result, Shard, Uneven};

/// A damaged checkpoint may claim any round.
const MOST_SHARES: u64 = 1 << 22;

/// What is left of one round.
#[derive(Default)]
struct RestOfRound {
    windows: Vec<Leg>,
    spans: Vec<Span>,
}

/// This rank's route, from those of all the earlier ranks, whose shares were cut `by_rows` or not.
pub(crate) fn take_over(
    layout: &StreamLayout,
    dealing: &Dealing,
    earlier: &[Route],
    by_rows: bool,
) -> Result<Route> {
    let next_round = earlier.iter().map(|route| route.next_round).max().unwrap_or(0);
    let mut legs = Vec::new();
    for (round, mut left) in gather(layout, earlier, next_round, by_rows)? {
        let order = RoundOrder::new(layout, round);
        left.spans = reunite(left.spans);
        let own = match layout.len() {
            Some(_) => left.divide_rows(&order, dealing),
            None => left.divide_partitions(&order, dealing.shard, layout.partitions),
        };
        legs.extend(own.windows);
        legs.extend((!own.spans.is_empty()).then(|| Leg {
            round,
            spans: own.spans,
            ..Leg::default()
        }));
    }
    Ok(Route { legs, next_round })
}

/// Ranks may be in different rounds. Those that are behind have their whole shares left.
fn gather(
    layout: &StreamLayout,
    earlier: &[Route],
    next_round: u64,
    by_rows: bool,
) -> Result<BTreeMap<u64, RestOfRound>> {
    let refuse = |message| Err(Error::new(ErrorKind::Checkpoint, message));
    let behind =
        earlier.iter().map(|route| next_round - route.next_round).fold(0, u64::saturating_add);
    if behind > MOST_SHARES {
        return refuse("the checkpoints' ranks are millions of rounds apart");
    } else if behind > 0 && by_rows && layout.len().is_none() {
        return refuse("the checkpoints are of a counted stream; count this one too");
    }
    let mut rounds = BTreeMap::<u64, RestOfRound>::new();
    for (rank, route) in earlier.iter().enumerate() {
        let shard = Shard::new(rank, earlier.len())?;
        let share = |round| RoundOrder::new(layout, round).share(shard, by_rows, Uneven::Exact);
        for leg in route.legs.iter().cloned().chain((route.next_round..next_round).map(share)) {
            let left = rounds.entry(leg.round).or_default();
            match leg.window {
                Some(_) => left.windows.push(leg),
                None => left.spans.extend(leg.all_spans().filter(|span| !span.padding)),
            }
        }
    }
    Ok(rounds)
}

/// Ranks that took a partition's rows by turns each have every nth row left. From the furthest of them on, that
/// is all the rows, which become one span again. So the new ranks need not each read the partition.
fn reunite(spans: Vec<Span>) -> Vec<Span> {
    let (mut united, shared): (Vec<_>, Vec<_>) =
        spans.into_iter().partition(|span| span.turns == Turns::ALL);
    let mut by_entry = BTreeMap::<_, Vec<Span>>::new();
    for span in shared.into_iter().flat_map(Span::entries) {
        by_entry.entry((span.first, span.turns.of, span.end)).or_default().push(span);
    }
    for ((_, ranks, _), spans) in by_entry {
        let turns: HashSet<_> = spans.iter().map(|span| span.turns.own).collect();
        let furthest = spans.iter().max_by_key(|span| span.start).copied();
        match furthest.filter(|_| turns.len() as u64 == ranks && spans.len() == turns.len()) {
            Some(furthest) => {
                let behind = spans.into_iter().filter(|span| span.start < furthest.start);
                united.extend(behind.map(|span| Span { end: Some(furthest.start), ..span }));
                united.push(Span { turns: Turns::ALL, ..furthest });
            }
            None => united.extend(spans),
        }
    }
    united
}

impl RestOfRound {
    /// Every rank gets as many rows. A window is cut only if it is more than one rank's part, since
    /// each rank with a piece of it must read it all.
    fn divide_rows(self, order: &RoundOrder<'_>, dealing: &Dealing) -> Self {
        let (share_number, world) = (order.share_number(dealing.shard), dealing.shard.world_size());
        let in_windows =
            self.windows.iter().flat_map(|leg| &leg.window).map(|rows| rows.end - rows.start);
        let total = in_windows.sum::<u64>() + order.rows(&self.spans);
        let parts = (0..world).map(|share_number| part_of(total, share_number, world));
        let mut room: Vec<_> = parts.map(|part| part.end - part.start).collect();
        let mut own = Self::default();
        for (number, leg) in self.windows.into_iter().enumerate() {
            let mut rows = leg.window.clone().unwrap_or_default();
            for taker in (number..number + world).map(|taker| taker % world) {
                let taken = rows.start..rows.end.min(rows.start + room[taker]);
                room[taker] -= taken.end - taken.start;
                rows.start = taken.end;
                if taker == share_number && !taken.is_empty() {
                    own.windows.push(Leg { window: Some(taken), ..leg.clone() });
                }
            }
        }
        let before: u64 = room[..share_number].iter().sum();
        own.spans = order.cut(&self.spans, before..before + room[share_number]);
        let is_all_in_windows = own.spans.is_empty();
        let has_extra = part_of(total, share_number, world).count() as u64 > total / world as u64;
        if dealing.uneven == Uneven::Drop && is_all_in_windows && has_extra && !order.has_steps() {
            own.windows
                .last_mut()
                .into_iter()
                .flat_map(|leg| &mut leg.window)
                .for_each(|rows| rows.end -= 1);
            own.windows.retain(|leg| leg.window.as_ref().is_some_and(|rows| !rows.is_empty()));
        }
        order.even_out(&mut own.spans, total, dealing.shard, dealing.uneven);
        own
    }

    /// Every rank gets about as many partitions.
    fn divide_partitions(self, order: &RoundOrder<'_>, shard: Shard, partitions: usize) -> Self {
        let (share_number, world) = (order.share_number(shard), shard.world_size());
        // A compressed file is read from its start to reach a window. The rank that has done so
        // should also read on from there.
        let mut window_ends = BTreeMap::new();
        for (number, leg) in self.windows.iter().enumerate() {
            window_ends.extend(
                leg.spans.iter().filter_map(|span| Some(((span.first, span.end?), number % world))),
            );
        }
        let mut own = Self::default();
        own.windows.extend(self.windows.into_iter().skip(share_number).step_by(world));

        let mut entries: Vec<_> = self.spans.into_iter().flat_map(Span::entries).collect();
        if partitions < world {
            let turns = Turns { of: world as u64, own: share_number as u64 };
            let are_shared = entries.extract_if(.., |span| span.turns == Turns::ALL);
            own.spans.extend(are_shared.map(|span| Span { turns, ..span }));
        }
        let parts =
            (0..world).map(|share_number| part_of(entries.len() as u64, share_number, world));
        let mut room: Vec<_> = parts.map(Iterator::count).collect();
        entries.retain(|span| match window_ends.get(&(span.first, span.start)) {
            Some(&taker) if room[taker] > 0 => {
                room[taker] -= 1;
                own.spans.extend((taker == share_number).then_some(*span));
                false
            }
            _ => true,
        });
        // What was begun is shorter than what was not, so each kind is spread over the ranks.
        let (untouched, begun): (Vec<_>, Vec<_>) = entries.into_iter().partition(Span::is_whole);
        let mut takers = (0..world).rev().cycle();
        for span in begun {
            let taker =
                takers.find(|&taker| room[taker] > 0).expect("there is room for every span");
            room[taker] -= 1;
            own.spans.extend((taker == share_number).then_some(span));
        }
        let before = room[..share_number].iter().sum();
        untouched[before..][..room[share_number]]
            .iter()
            .for_each(|span| span.push_to(&mut own.spans));
        own
    }
}
