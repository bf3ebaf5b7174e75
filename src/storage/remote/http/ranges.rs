//! A reply that tells of a file, or holds a range of it.

use std::time::Duration;

use super::Reply;
use crate::ByteSize;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::version::{Pin, Tag, TagKind, Version};

/// A server that ignores ranges sends a file's front again for each piece, so only a small file
/// can be read from it.
const MOST_BYTES_WITHOUT_RANGES: u64 = 16 << 20;

/// A reply that takes longer than this comes from afar.
const QUICK_REPLY: Duration = Duration::from_millis(5);

/// A reply that ends early has failed, unless it has brought this much. Then the rest is asked for.
const LEAST_PART_BYTES: usize = 4 << 10;

/// As [`Reply::range_into`], for a request that is being sent.
pub(in crate::storage::remote) async fn receive_range(
    sending: impl Future<Output = Attempt<Reply>>,
    pin: &Pin,
    offset: u64,
    out: &mut [u8],
) -> Attempt<usize> {
    let mut sending = std::pin::pin!(sending);
    let reply = match tokio::time::timeout(QUICK_REPLY, &mut sending).await {
        Ok(reply) => reply,
        Err(_) => {
            // The system maps a new buffer's pages on first use, which is best done while waiting.
            out.iter_mut().step_by(4096).for_each(|byte| *byte = 0);
            sending.await
        }
    };
    reply?.range_into(pin, offset, out).await
}

impl Reply {
    fn tag(&self) -> Option<Tag> {
        let kinds = [
            ("x-goog-generation", TagKind::Generation),
            ("etag", TagKind::ETag),
            ("last-modified", TagKind::Time),
        ];
        kinds.into_iter().find_map(|(name, kind)| Some(Tag::new(kind, self.header(name)?)))
    }

    /// The length of the whole file.
    fn file_len(&self) -> Option<u64> {
        match self.status() {
            206 => self.header("content-range")?.rsplit_once('/')?.1.parse().ok(),
            _ => self.header("content-length")?.parse().ok(),
        }
    }

    /// Whether this reply to `HEAD` leaves it to a `GET` to tell the length. A signed URL is good
    /// for `GET` alone, and some servers say 0 for any file.
    pub fn needs_get(&self) -> bool {
        matches!(self.status(), 400 | 403 | 405 | 501)
            || (self.status() == 200 && self.file_len().is_none_or(|len| len == 0))
    }

    /// From a reply to `HEAD`, or to a `GET` of the first byte.
    pub async fn version(self) -> Attempt<Version> {
        if self.status() == 416 {
            return Ok(Version { len: 0, tag: None });
        }
        let reply = self.checked().await?;
        let untold = || Failure::permanent("the server does not tell the file's length");
        let len = reply.file_len().filter(|&len| i64::try_from(len).is_ok()).ok_or_else(untold)?;
        Ok(Version { len, tag: reply.tag() })
    }

    /// Fills the front of `out` from the reply to a ranged `GET`, and tells how much that is.
    pub async fn range_into(self, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<usize> {
        if self.status() == 416 {
            return Err(Failure::changed());
        }
        let reply = self.checked().await?;
        pin.check(reply.file_len(), reply.tag())?;
        if reply.status() == 206 {
            let start = reply.header("content-range").and_then(|range| {
                range.strip_prefix("bytes")?.split_once('-')?.0.trim().parse::<u64>().ok()
            });
            // A reply that names no range is taken by its length.
            let is_exact = reply.header("content-range").is_none()
                && reply.header("content-length") == Some(&out.len().to_string());
            let skipped =
                start.or(is_exact.then_some(offset)).and_then(|start| offset.checked_sub(start));
            let other = || Failure::permanent("the server sent another range than was asked for");
            return reply.body_into(skipped.ok_or_else(other)?, out).await;
        }
        let len = pin.version().map_or(0, |version| version.len);
        if len > MOST_BYTES_WITHOUT_RANGES {
            return Err(Failure::permanent(format_args!(
                "the server ignores range requests, so a file of over {} cannot be read from it; \
                 download the file, or use another server",
                ByteSize(MOST_BYTES_WITHOUT_RANGES)
            )));
        }
        reply.body_into(offset, out).await
    }

    /// Passes over `skipped` bytes of the body, fills the front of `out`, and tells how much that is.
    pub async fn body_into(mut self, mut skipped: u64, out: &mut [u8]) -> Attempt<usize> {
        let mut done = 0;
        while done < out.len() {
            let chunk = match self.chunk().await {
                Ok(Some(chunk)) => chunk,
                _ if done >= LEAST_PART_BYTES => break,
                Ok(None) => return Err(Failure::garbled("reply")),
                Err(failure) => return Err(failure),
            };
            let (passed, wanted) = chunk.split_at(skipped.min(chunk.len() as u64) as usize);
            skipped -= passed.len() as u64;
            let count = wanted.len().min(out.len() - done);
            out[done..][..count].copy_from_slice(&wanted[..count]);
            done += count;
        }
        Ok(done)
    }
}
