//! The files in a tar archive, one after another.
//!
//! The `tar` crate parses each header. Its iterator borrows its archive and cannot start in the
//! middle of one, so the walk is here.

use std::io::{self, BufRead, Read};

use tar::{EntryType, Header, PaxExtensions};

use crate::memory::ByteBuffer;
use crate::storage::Sequential;
use crate::{BoxError, ByteSize, Error};

const RECORD: u64 = 512;
const MAX_NAME_BYTES: u64 = 1 << 20;

pub(super) struct Members {
    input: Sequential,
    max_member_bytes: u64,
}

pub(super) struct Member {
    pub name: String,
    size: u64,
    /// Where its headers begin, if the archive can be opened there.
    pub offset: Option<u64>,
}

impl Members {
    pub fn new(input: Sequential, max_member_bytes: u64) -> Self {
        Self { input, max_member_bytes }
    }

    pub fn offset(&self) -> Option<u64> {
        self.input.offset()
    }

    /// The next regular file, whose contents must be read before this is called again.
    pub fn next(&mut self) -> Result<Option<Member>, BoxError> {
        let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (offset, mut long_name, mut long_size) = (self.offset(), None, None);
        loop {
            let Some(header) = self.header()? else { return Ok(None) };
            let (kind, size) = (
                header.entry_type(),
                header.entry_size().map_err(|_| "a tar header has a bad size")?,
            );
            if matches!(kind, EntryType::GNULongName | EntryType::XHeader) {
                let mut text = Vec::new();
                self.read("a long name", size, MAX_NAME_BYTES, &mut text)?;
                if kind == EntryType::GNULongName {
                    long_name = Some(lossy(&text).trim_end_matches('\0').to_owned());
                    continue;
                }
                for field in PaxExtensions::new(&text).flatten() {
                    match field.key_bytes() {
                        b"path" => long_name = Some(lossy(field.value_bytes())),
                        b"size" => {
                            long_size = field.value().ok().and_then(|size| size.parse().ok())
                        }
                        _ => {}
                    }
                }
                continue;
            }
            let name = long_name.clone().unwrap_or_else(|| lossy(&header.path_bytes()));
            let member = Member { name, size: long_size.unwrap_or(size), offset };
            match kind {
                EntryType::Regular | EntryType::Continuous if !member.name.ends_with('/') => {
                    return Ok(Some(member));
                }
                EntryType::Link | EntryType::Symlink | EntryType::GNUSparse => {
                    return Err(format!("{:?} is a link or a sparse file; pack with --dereference --hard-dereference", member.name).into());
                }
                // These have no contents, whatever size they state.
                EntryType::Directory | EntryType::Char | EntryType::Block | EntryType::Fifo => {}
                _ => self.skip(&member)?,
            }
            if kind != EntryType::GNULongLink {
                (long_name, long_size) = (None, None);
            }
        }
    }

    fn header(&mut self) -> Result<Option<Header>, BoxError> {
        let (mut header, mut after_end_mark) = (Header::new_old(), false);
        // Zeros mark the end, but archives that were joined go on after them.
        while !after_end_mark || !self.input.fill_buf()?.is_empty() {
            self.input.read_exact(header.as_mut_bytes()).map_err(|cause| match cause.kind() {
                io::ErrorKind::UnexpectedEof => {
                    BoxError::from("the tar file is cut off, or is no tar file")
                }
                _ => cause.into(),
            })?;
            after_end_mark = header.as_bytes().iter().all(|&byte| byte == 0);
            if !after_end_mark {
                let stated = header.cksum().ok();
                header.set_cksum();
                let is_sound = stated == header.cksum().ok();
                return if is_sound {
                    Ok(Some(header))
                } else {
                    Err("a tar header is damaged, or this is no tar file".into())
                };
            }
        }
        Ok(None)
    }

    /// Appends the member's contents to `out`.
    pub fn contents(&mut self, member: &Member, out: &mut ByteBuffer) -> Result<(), BoxError> {
        if member.size <= self.max_member_bytes {
            let reserved = out.reserve(usize::try_from(member.size).unwrap_or(usize::MAX));
            reserved
                .map_err(|cause| Error::at(format_args!("the member {:?}", member.name), cause))?;
        }
        self.read(&member.name, member.size, self.max_member_bytes, out)
    }

    pub fn skip(&mut self, member: &Member) -> Result<(), BoxError> {
        self.read(&member.name, member.size, self.max_member_bytes, &mut io::sink())
    }

    fn read(
        &mut self,
        name: &str,
        size: u64,
        limit: u64,
        out: &mut impl io::Write,
    ) -> Result<(), BoxError> {
        if size > limit {
            return Err(format!(
                "the member {name:?} has {}, over the limit of {}",
                ByteSize(size),
                ByteSize(limit)
            )
            .into());
        }
        let mut left = size;
        while left > 0 {
            let available = self.input.fill_buf()?;
            let count = available.len().min(usize::try_from(left).unwrap_or(usize::MAX));
            if count == 0 {
                return Err(format!("the tar file is cut off inside {name:?}").into());
            }
            out.write_all(&available[..count])?;
            self.input.consume(count);
            left -= count as u64;
        }
        io::copy(&mut (&mut self.input).take(size.wrapping_neg() % RECORD), &mut io::sink())?;
        Ok(())
    }
}
