//! Reads a remote file through the store on disk.

use super::failure::Attempt;
use super::member::Member;
use super::network::{network, panicked};
use crate::DiskStore;
use crate::disk_store::Identity;
use crate::memory::ByteBuffer;

pub(super) const STORED_AS: &str = "remote bytes";
/// Each entry holds this much of a file.
pub(super) const BLOCK_BYTES: u64 = 256 << 10;
const BLOCK: usize = BLOCK_BYTES as usize;

/// Fills `buffer` with whole blocks from `offset` on. It downloads and stores those that are missing.
pub(super) async fn read(
    disk: &DiskStore,
    identity: &Identity,
    member: &Member,
    offset: u64,
    mut buffer: ByteBuffer,
) -> Attempt<ByteBuffer> {
    let key = |offset| identity.key(STORED_AS, format_args!(" {offset}+{BLOCK}"));
    let keys: Vec<_> = (offset..offset + buffer.len() as u64).step_by(BLOCK).map(key).collect();
    let (reader, writer) = (disk.clone(), disk.clone());
    let (mut buffer, missing) = on_disk(move || {
        let blocks = buffer.chunks_mut(BLOCK).zip(keys).enumerate();
        let missing: Vec<_> = blocks
            .filter_map(|(number, (block, key))| {
                (!reader.read(key, block)).then_some((number, key))
            })
            .collect();
        (buffer, missing)
    })
    .await?;
    if missing.is_empty() {
        return Ok(buffer);
    }
    for run in missing.chunk_by(|(number, _), (next, _)| number + 1 == *next) {
        let start = run[0].0 * BLOCK;
        let end = buffer.len().min(start + run.len() * BLOCK);
        let out = &mut buffer[start..end];
        member.host.read(&member.path, member.pin(), offset + start as u64, out).await?;
    }
    // Before the bytes are handed on, so that a process which then ends has stored all it used.
    on_disk(move || {
        for (number, key) in missing {
            writer.add(key, buffer.chunks(BLOCK).nth(number).unwrap_or_default());
        }
        buffer
    })
    .await
}

async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Attempt<T> {
    let _turn = network()?.disk_turns.acquire().await;
    tokio::task::spawn_blocking(work).await.map_err(|_| panicked())
}
