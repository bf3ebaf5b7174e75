//! An open remote file.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::member::Member;
use super::network::Pending;
use super::piece::{Piece, registry};
use super::stored::{self, BLOCK_BYTES};
use crate::Ahead;
use crate::disk_store::Identity;
use crate::memory::{self, ByteBuffer, Recycler};
use crate::storage::{PIECE_BYTES, Urgency};
use crate::system::lock;

pub(in crate::storage) struct Object {
    member: Member,
    pub len: u64,
    /// Equal for objects that have the same bytes, so that they share their pieces.
    key: u128,
    /// None if nothing would show a change.
    pub identity: Option<Identity>,
}

impl Object {
    pub(super) fn new(member: Member) -> Self {
        let version = member.pin().version().expect("a file is looked up before it is opened");
        let name = member.host.name_of(&member.path);
        // An object without a tag is shared with no other list, and never stored.
        let known = version.tag.map(|tag| format!("{} {}", version.len, tag.0));
        let place = member.host.disk.as_ref().map(crate::DiskStore::folder);
        let shared_as = known.clone().unwrap_or_else(|| member.host.number.to_string());
        let key = XxHash3_128::oneshot(format!("{name}\n{shared_as}\n{place:?}").as_bytes());
        let identity = known.map(|version| Identity { name, version });
        Self { member, len: version.len, key, identity }
    }

    /// Starts to fetch as much of `range` as there is room for.
    pub fn fetch_ahead(&self, range: Range<u64>) -> Ahead {
        let (mut offset, end, mut pieces) = (range.start, range.end.min(self.len), Vec::new());
        while offset < end
            && let Ok(Some(piece)) = self.piece(offset..end, Urgency::Ahead)
        {
            offset = piece.range.end;
            pieces.push(piece);
        }
        Ahead::new(pieces, end.saturating_sub(range.start))
    }

    /// The piece that holds the front of `range`, and that piece's own range.
    pub fn hold(&self, range: Range<u64>, urgency: Urgency) -> Option<(Range<u64>, Ahead)> {
        let is_inside = range.start < range.end.min(self.len);
        let piece = is_inside.then(|| self.piece(range, urgency))?.ok()??;
        Some((piece.range.clone(), Ahead::new(piece, 0)))
    }

    /// Waits for one piece, and tells how many bytes it had for the front of `out`.
    pub fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        let piece = self.piece(offset..offset + out.len() as u64, Urgency::Now)?;
        piece.expect("a piece that is needed is fetched").copy_to(out, offset)
    }

    /// None unless it is read through a store on disk.
    fn stored_as(&self) -> Option<&Identity> {
        self.member.host.disk.as_ref().and(self.identity.as_ref())
    }

    fn piece(&self, wanted: Range<u64>, urgency: Urgency) -> io::Result<Option<Arc<Piece>>> {
        // The store on disk has whole blocks, so that any later read finds what this one fetched.
        let step = if self.stored_as().is_some() { BLOCK_BYTES } else { 1 };
        let start = wanted.start / step * step;
        let end = wanted.end.next_multiple_of(step).min(start + PIECE_BYTES).min(self.len);
        let (current, mut buffer) = (Recycler::current(), ByteBuffer::default());
        current.for_fetches().widen(self.member.host.link.get().widening());
        // Memory is taken outside the lock, so another thread may meanwhile start on the same bytes.
        let piece = loop {
            let mut registry = lock(registry());
            let live = registry.covering(self.key, wanted.start);
            if live.is_some() || urgency == Urgency::Never {
                return Ok(live);
            }
            let range = registry.missing_front(self.key, start..end);
            let (recycler, bytes) = (current.for_fetches(), range.end - range.start);
            if buffer.len() as u64 >= bytes {
                buffer.truncate(bytes as usize);
                break registry.add(self.key, range, self.start(start, buffer, urgency)?);
            }
            drop(registry);
            if urgency == Urgency::Ahead && !recycler.has_room_for(bytes) {
                return Ok(None);
            }
            let taken = memory::charging(recycler, || ByteBuffer::with_len(bytes as usize));
            buffer = taken.map_err(io::Error::other)?;
        };
        if current.is_for_opening() {
            piece.keep_briefly(current.account().budget().limit() / 16);
        }
        Ok(Some(piece))
    }

    fn start(
        &self,
        offset: u64,
        mut buffer: ByteBuffer,
        urgency: Urgency,
    ) -> io::Result<Pending<Arc<ByteBuffer>>> {
        let (member, identity) = (self.member.clone(), self.stored_as().cloned());
        Ok(Pending::start(async move {
            let Member { host, path, .. } = &member;
            let _turn = if urgency == Urgency::Now { None } else { Some(host.turn_ahead().await?) };
            match host.disk.as_ref().zip(identity) {
                Some((disk, own)) => {
                    buffer = stored::read(disk, &own, &member, offset, buffer).await?
                }
                None => host.read(path, member.pin(), offset, &mut buffer).await?,
            }
            Ok(Arc::new(buffer))
        })?)
    }
}
