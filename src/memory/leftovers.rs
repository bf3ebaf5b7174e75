//! Memory that other crates have freed, and that the allocator keeps for the thread.
//!
//! With many threads, that comes to many times what the budget counts. The allocator's settings belong
//! to the host, and so does the rest of its heap. So a thread asks for the memory again, as any code may,
//! and returns the pages of what it is given.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::budget::Budget;
use super::pages::discard;
use crate::system::cpus;

/// What all threads together may leave without any count being kept of it.
const SHARED_BYTES: u64 = 12 << 20;

/// The sizes that are asked for, and the most of each. Each request keeps a page resident, so small
/// ones are only for the gaps that large ones leave.
const REQUESTS: [(u64, u64); 3] = [(4 << 20, u64::MAX), (512 << 10, 16 << 20), (64 << 10, 4 << 20)];

thread_local! {
    /// The most that one piece of work has freed on this thread since it last released that.
    static LEFT: Cell<u64> = const { Cell::new(0) };
    /// [`SCATTERED`], when this thread last acted on it.
    static SCATTERED_BEFORE: Cell<u64> = const { Cell::new(0) };
}

/// All that has been freed in small parts, each of which went back to whichever thread allocated it.
static SCATTERED: AtomicU64 = AtomicU64::new(0);

fn is_near_limit(budget: &Budget) -> bool {
    budget.peak() > budget.limit() / 2
}

/// Notes that `bytes` were freed which other threads may have allocated.
pub(super) fn note_scattered(bytes: u64, budget: &Budget) {
    if is_near_limit(budget) {
        SCATTERED.fetch_add(bytes, Relaxed);
    }
}

/// Releases this thread's part of that. Workers call it between tasks.
pub(crate) fn release_scattered() {
    let all = SCATTERED.load(Relaxed);
    let new = all - SCATTERED_BEFORE.get();
    if new > SHARED_BYTES / 2 {
        SCATTERED_BEFORE.set(all);
        release_leftovers(new.min(4 * SHARED_BYTES));
    }
}

/// Notes that work on this thread has allocated and freed up to `bytes`. Far from the limit, the thread
/// keeps what `usual` work needs, since new pages take time.
pub(super) fn note(bytes: u64, usual: u64, budget: &Budget) {
    // Workers beyond the CPUs mostly stand by, so the first ones need not share with them.
    let threads = rayon::current_thread_index().map_or(1, |index| {
        let all = rayon::current_num_threads();
        if index < cpus() { all.min(cpus()) } else { all }
    }) as u64;
    let useful = if is_near_limit(budget) {
        0
    } else {
        usual.saturating_mul(2).min(budget.limit() / 16 / threads)
    };
    let left = LEFT.get().max(bytes);
    LEFT.set(left);
    if left > useful.max(SHARED_BYTES / threads) {
        release_leftovers(LEFT.take());
    }
}

/// Notes that this thread has opened a file, and has freed what it parsed of its first rows or its footer.
pub(crate) fn note_opening(budget: &Budget) {
    const BYTES: u64 = 2 << 20;
    note(BYTES, BYTES, budget);
}

/// Returns up to `bytes` that this thread has freed to the system.
pub(crate) fn release_leftovers(bytes: u64) {
    let counts = REQUESTS.map(|(size, most)| (size as usize, (bytes.min(most) / size) as usize));
    // All are held until the end, or each request would get the same memory.
    let mut held = Vec::with_capacity(counts.iter().map(|(_, count)| count).sum());
    for size in counts.into_iter().flat_map(|(size, count)| std::iter::repeat_n(size, count)) {
        let mut given = Vec::<u8>::new();
        if given.try_reserve_exact(size).is_ok() {
            discard(given.spare_capacity_mut());
            held.push(given);
        }
    }
}
