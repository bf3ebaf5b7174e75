//! Measures a link, to tell how much must be in flight to keep it full.
//!
//! That is the rate of answers times the time that one takes on an empty link. While the limits are what holds
//! the rate down, answers take no longer as more are asked for, so the limits are doubled. Once the link or the
//! loader holds it down, the rate stops rising, and so do the limits.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::network::REQUESTS_AHEAD;
use crate::memory::MOST_WIDENING;
use crate::storage::USUAL_AHEAD_BYTES;
use crate::system::lock;

/// A round has this many answers, and lasts this many times as long as one takes, at least.
const ROUND_ANSWERS: u32 = 16;
const ROUND_TRIPS: f64 = 3.0;
/// The limits are doubled once this share of them is of use.
const USED_SHARE: f64 = 0.6;

#[derive(Default)]
pub(super) struct LinkMeter {
    doublings: AtomicU64,
    round: Mutex<Round>,
}

#[derive(Default)]
struct Round {
    start: Option<Instant>,
    answers: u32,
    bytes: u64,
    waited: Duration,
    /// The lowest mean wait of any earlier round, in seconds.
    least_wait: Option<f64>,
}

impl LinkMeter {
    /// How many times the usual requests and bytes should be in flight.
    pub fn widening(&self) -> u64 {
        MOST_WIDENING.min(1 << self.doublings.load(Relaxed))
    }

    pub fn note_answer(&self, asked: Instant, answered: Instant, bytes: usize) {
        let mut round = lock(&self.round);
        let elapsed = (answered - *round.start.get_or_insert(asked)).as_secs_f64();
        round.answers += 1;
        round.bytes += bytes as u64;
        round.waited += answered - asked;
        let wait = round.waited.as_secs_f64() / f64::from(round.answers);
        if round.answers < ROUND_ANSWERS || elapsed < ROUND_TRIPS * wait {
            return;
        }
        let least_wait = round.least_wait.map_or(wait, |least| least.min(wait));
        let usual_limits = (f64::from(round.answers) / REQUESTS_AHEAD as f64)
            .max(round.bytes as f64 / USUAL_AHEAD_BYTES as f64);
        let widening = self.widening();
        if usual_limits * least_wait / elapsed > USED_SHARE * widening as f64
            && widening < MOST_WIDENING
        {
            self.doublings.fetch_add(1, Relaxed);
        }
        *round = Round { start: Some(answered), least_wait: Some(least_wait), ..Round::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keeps as many requests in flight as the link allows, and as a loader that takes `wanted` answers a second needs.
    fn widening_after(trip: f64, most_a_second: f64, wanted: f64, bytes: usize) -> u64 {
        let (link, mut now) = (LinkMeter::default(), Instant::now() + Duration::from_secs(100));
        for _ in 0..100_000 {
            let usual = (REQUESTS_AHEAD as f64).min(USUAL_AHEAD_BYTES as f64 / bytes as f64);
            let in_flight = (usual * link.widening() as f64).min(wanted * trip);
            let wait = trip.max(in_flight / most_a_second);
            now += Duration::from_secs_f64(wait / in_flight);
            link.note_answer(now - Duration::from_secs_f64(wait), now, bytes);
        }
        link.widening()
    }

    #[test]
    fn it_widens_until_the_link_or_the_loader_is_the_limit() {
        assert_eq!(widening_after(0.1, 1e9, 1e9, 1000), MOST_WIDENING);
        assert_eq!(widening_after(0.1, 1e9, 1e9, 2 << 20), MOST_WIDENING);
        // These have 200 answers, or 60 MB, on the way when they are full.
        assert_eq!(widening_after(0.1, 2000.0, 1e9, 1000), 8);
        assert_eq!(widening_after(0.1, 1e9, 300.0, 2 << 20), 8);
        assert_eq!(widening_after(0.1, 1e9, 100.0, 1000), 1);
    }
}
