//! Ranges of objects that are in flight or in memory, and where reads find them.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::network::{Pending, network};
use crate::memory::ByteBuffer;
use crate::storage::PIECE_BYTES;
use crate::system::fork::{PerProcess, Process};
use crate::system::lock;

/// Opening a source reads the first file's front several times, and the first pass reads it again.
/// So what is fetched for opening is kept for a while, up to this much in the whole process.
const KEPT_BYTES: u64 = 12 << 20;
const KEPT_FOR: Duration = Duration::from_secs(10);
/// Fetching a smaller piece again costs less than splitting a request around it.
const LEAST_AVOIDED_BYTES: u64 = 16 << 10;

/// By the object's key, and the piece's start and end. A piece lives only while someone holds it.
#[derive(Default)]
pub(super) struct Registry(BTreeMap<(u128, u64, u64), Weak<Piece>>);

pub(super) fn registry() -> &'static Mutex<Registry> {
    static REGISTRY: PerProcess<Mutex<Registry>> = PerProcess::new();
    REGISTRY.get()
}

/// Dropping it cancels its request and frees its memory. That must not be done under the lock of
/// the registry.
pub(super) struct Piece {
    object: u128,
    pub range: Range<u64>,
    bytes: Pending<Arc<ByteBuffer>>,
    process: Process,
}

impl Registry {
    /// The piece that holds `offset`, and reaches furthest.
    pub fn covering(&self, object: u128, offset: u64) -> Option<Arc<Piece>> {
        let earliest = (object, offset.saturating_sub(PIECE_BYTES), 0);
        let near = self.0.range(earliest..=(object, offset, u64::MAX));
        let live = near.filter(|((.., end), piece)| *end > offset && piece.strong_count() > 0);
        live.max_by_key(|((.., end), _)| *end)?.1.upgrade()
    }

    /// Cuts `range` short before the first piece that has a good part of it already.
    pub fn missing_front(&self, object: u128, range: Range<u64>) -> Range<u64> {
        let mut later = self.0.range((object, range.start + 1, 0)..(object, range.end + 1, 0));
        let next = later.find(|((_, start, end), _)| end - start >= LEAST_AVOIDED_BYTES);
        range.start..next.map_or(range.end, |((_, start, _), _)| *start)
    }

    pub fn add(
        &mut self,
        object: u128,
        range: Range<u64>,
        bytes: Pending<Arc<ByteBuffer>>,
    ) -> Arc<Piece> {
        let piece = Arc::new(Piece { object, range, bytes, process: Process::current() });
        self.0.insert(piece.key(), Arc::downgrade(&piece));
        piece
    }
}

impl Piece {
    fn key(&self) -> (u128, u64, u64) {
        (self.object, self.range.start, self.range.end)
    }

    /// Waits for the bytes, and copies as many from `offset` on as it has and `out` takes.
    pub fn copy_to(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        // A failure is told once. Whoever reads again makes a new request.
        let bytes = self.bytes.wait()?.inspect_err(|_| self.withdraw())?;
        io::Read::read(&mut &bytes[(offset - self.range.start) as usize..], out)
    }

    /// Keeps it alive for a while, if all that are kept take no more than `room`.
    pub fn keep_briefly(self: &Arc<Self>, room: u64) {
        static KEPT: PerProcess<AtomicU64> = PerProcess::new();
        let (piece, bytes) = (Arc::clone(self), self.range.end - self.range.start);
        let add = |kept: u64| Some(kept + bytes).filter(|&all| all <= KEPT_BYTES.min(room));
        if let Ok(network) = network()
            && KEPT.get().fetch_update(Relaxed, Relaxed, add).is_ok()
        {
            network.runtime.spawn(async move {
                tokio::time::sleep(KEPT_FOR).await;
                drop(piece);
                KEPT.get().fetch_sub(bytes, Relaxed);
            });
        }
    }

    fn withdraw(&self) {
        let pieces = &mut lock(registry()).0;
        if pieces.get(&self.key()).is_some_and(|listed| std::ptr::eq(listed.as_ptr(), self)) {
            pieces.remove(&self.key());
        }
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        if self.process.is_current() {
            self.withdraw();
        }
    }
}
