//! Groups a shard's members into samples.

use std::collections::HashSet;
use std::ops::Range;

use super::members::{Member, Members};
use crate::BoxError;
use crate::memory::{ByteBuffer, Reservation};
use crate::message::listing;
use crate::storage::is_litter;

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
pub(super) const BLOCK_BYTES: usize = 2 << 20;
const BLOCK_SAMPLES: usize = 256;
const BOOKKEEPING_BYTES: usize = 128;
const MAX_MEMBERS_IN_SAMPLE: usize = 4096;
/// A key's hash, in a set that may be half empty.
const SEEN_KEY_BYTES: u64 = 20;

/// A block of consecutive samples of one shard.
#[derive(Default)]
pub struct Samples {
    pub(super) bytes: ByteBuffer,
    names: String,
    /// Each member's extension in `names`, and its contents in `bytes`.
    members: Vec<(Range<usize>, Range<usize>)>,
    /// Each sample's key in `names`, and its entries in `members`.
    samples: Vec<(Range<usize>, Range<usize>)>,
    /// The memory of `names`, `members` and `samples`. `bytes` reserves its own.
    reservation: Reservation,
}

impl Samples {
    pub(super) fn get(&self, row: usize) -> Sample<'_> {
        let (key, members) = self.samples[row].clone();
        Sample { block: self, key: &self.names[key], members: &self.members[members] }
    }

    /// Keeps the samples that pass, and gives up the memory of the others.
    pub(super) fn retain(&mut self, keep: impl Fn(Sample<'_>) -> bool) -> Result<(), BoxError> {
        let kept: Vec<_> = (0..self.len())
            .filter(|&row| keep(self.get(row)))
            .map(|row| self.samples[row].clone())
            .collect();
        let mut len = 0;
        for member in kept.iter().flat_map(|(_, members)| members.clone()) {
            let contents = &mut self.members[member].1;
            self.bytes.copy_within(contents.clone(), len);
            *contents = len..len + contents.len();
            len = contents.end;
        }
        self.samples = kept;
        self.bytes.truncate(len);
        Ok(self.bytes.shrink_to_fit()?)
    }

    pub(super) fn len(&self) -> usize {
        self.samples.len()
    }

    pub(super) fn held_bytes(&self) -> u64 {
        (self.bytes.len() + BOOKKEEPING_BYTES * self.samples.len()) as u64
    }

    fn add_name(&mut self, name: &str) -> Range<usize> {
        self.names.push_str(name);
        self.names.len() - name.len()..self.names.len()
    }
}

/// The members of a shard that share a key: their path up to the first dot of the file's name.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    block: &'a Samples,
    key: &'a str,
    members: &'a [(Range<usize>, Range<usize>)],
}

impl<'a> Sample<'a> {
    /// The key.
    pub fn key(&self) -> &'a str {
        self.key
    }

    /// Each member's extension in lower case, such as `jpg` or `seg.png`, and its contents.
    pub fn members(&self) -> impl Iterator<Item = (&'a str, &'a [u8])> + use<'a> {
        let block = self.block;
        self.members
            .iter()
            .map(|(name, bytes)| (&block.names[name.clone()], &block.bytes[bytes.clone()]))
    }

    /// The contents of the member with this extension.
    ///
    /// # Errors
    /// If there is none.
    pub fn get(&self, extension: &str) -> Result<&'a [u8], BoxError> {
        let found = self.members().find(|(own, _)| own.eq_ignore_ascii_case(extension));
        found.map(|(_, bytes)| bytes).ok_or_else(|| {
            let present = listing(self.members().map(|(own, _)| own));
            format!("it has no .{extension} member, only {present}; a sample's members must be next to each other (tar --sort=name)").into()
        })
    }
}

/// An open shard.
pub struct SampleReader {
    members: Members,
    /// The first member of the next sample.
    pending: Option<Member>,
    ended: bool,
    /// Hashes of the keys so far. A key that comes back means that its members were torn apart.
    seen: HashSet<u64>,
    seen_reservation: Reservation,
    /// The size of the last block, which the next is likely to have too.
    expected_bytes: usize,
}

/// None for what is not data: hidden files, files without an extension, and WebDataset's own.
fn key_and_extension(name: &str) -> Option<(&str, &str)> {
    let is_ignored = |part: &str| part != "." && part != ".." && is_litter(part.as_bytes());
    let top = name.split('/').next().unwrap_or(name);
    if name.split('/').any(is_ignored)
        || (top.len() > 4 && top.starts_with("__") && top.ends_with("__"))
    {
        return None;
    }
    let file_name = name.rfind('/').map_or(0, |slash| slash + 1);
    let dot = file_name + name[file_name..].find('.')?;
    Some((&name[..dot], &name[dot + 1..]))
}

impl SampleReader {
    pub(super) fn new(members: Members, expected_bytes: usize) -> Self {
        let (seen, seen_reservation) = Default::default();
        Self { members, pending: None, ended: false, seen, seen_reservation, expected_bytes }
    }

    /// Where the next sample starts; `u64::MAX` at the end.
    pub(super) fn offset(&self) -> Option<u64> {
        match &self.pending {
            Some(member) => member.offset,
            None if self.ended => Some(u64::MAX),
            None => self.members.offset(),
        }
    }

    pub(super) fn read(&mut self, block: &mut Samples) -> Result<usize, BoxError> {
        *block = Samples::default();
        if self.ended {
            return Ok(0);
        }
        self.seen_reservation.grow_to((self.seen.len() + BLOCK_SAMPLES) as u64 * SEEN_KEY_BYTES)?;
        let expected = self.expected_bytes.min(2 * BLOCK_BYTES);
        block.bytes = ByteBuffer::with_capacity(expected + expected / 16)?;
        self.read_samples(block)?;
        self.expected_bytes = block.bytes.len();
        block.bytes.shrink_to_fit()?;
        Ok(block.samples.len())
    }

    fn read_samples(&mut self, block: &mut Samples) -> Result<(), BoxError> {
        while !self.ended {
            let Some(member) =
                self.pending.take().map_or_else(|| self.members.next(), |m| Ok(Some(m)))?
            else {
                self.ended = true;
                break;
            };
            let Some((key, extension)) = key_and_extension(&member.name) else {
                self.members.skip(&member)?;
                continue;
            };
            if block.samples.last().is_none_or(|(last, _)| block.names[last.clone()] != *key) {
                if block.samples.len() >= BLOCK_SAMPLES || block.bytes.len() >= BLOCK_BYTES {
                    self.pending = Some(member);
                    break;
                }
                if !self.seen.insert(twox_hash::XxHash3_64::oneshot(key.as_bytes())) {
                    return Err(format!(
                        "{:?} is out of order: the members of sample {key:?} must be next to each other; pack with tar --sort=name",
                        member.name
                    )
                    .into());
                }
                let (key, first) = (block.add_name(key), block.members.len());
                block.samples.push((key, first..first));
            }
            let (row, start) = (block.samples.len() - 1, block.bytes.len());
            let sample = block.get(row);
            if sample.members.len() >= MAX_MEMBERS_IN_SAMPLE
                || sample.members().any(|(own, _)| own.eq_ignore_ascii_case(extension))
            {
                return Err(format!(
                    "{:?} is in the tar file twice, or its sample has too many members",
                    member.name
                )
                .into());
            }
            let extension = block.add_name(extension);
            block.names[extension.clone()].make_ascii_lowercase();
            self.members.contents(&member, &mut block.bytes)?;
            block.members.push((extension, start..block.bytes.len()));
            block.samples[row].1.end += 1;
            let entries = block.members.capacity() + block.samples.capacity();
            block.reservation.grow_to((block.names.capacity() + 32 * entries) as u64)?;
        }
        Ok(())
    }
}

debug_by_name!(Sample<'_>);
