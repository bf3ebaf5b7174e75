//! Reads a slice of a plain file of text: the records that start within some of its bytes.

use std::io;
use std::ops::Range;

use encoding_rs::UTF_8;

use super::{File, Files, Kind};
use crate::Ahead;
use crate::source::Sliceable;

/// How much of a slice is read at first to find a record's start. The slice before it needs these bytes too,
/// to find its own end.
const FIRST_LOOK_BYTES: u64 = 32 << 10;

pub(crate) struct TextSlices(pub Files);

impl Sliceable for TextSlices {
    fn lengths(&self, least_bytes: u64) -> Vec<(u64, bool)> {
        let files = &self.0;
        let mut lengths: Vec<_> = files.sizes().into_iter().map(|len| (len, false)).collect();
        let large: Vec<_> = (0..files.len()).filter(|&own| lengths[own].0 > least_bytes).collect();
        for (&number, head) in large.iter().zip(files.heads(&large, 64)) {
            let may_be_array = matches!(
                Kind::of_name(&files.name(number)),
                None | Some(Kind::Json | Kind::JsonLines)
            );
            lengths[number].1 = head.is_ok_and(|(head, _)| is_plain(&head, may_be_array));
        }
        lengths
    }

    fn fetch_ahead(&self, partition: usize, bytes: Range<u64>) -> Ahead {
        match self.0.local_root().is_none().then(|| self.0.open(partition)) {
            Some(Ok(file)) => {
                file.fetch_ahead(bytes.start..file.len().min(bytes.end + FIRST_LOOK_BYTES))
            }
            _ => Ahead::default(),
        }
    }
}

/// Whether a file is UTF-8 as it stands, and no array of JSON.
fn is_plain(head: &[u8], may_be_array: bool) -> bool {
    let Ok((encoding, mark)) = crate::storage::encoding::of_file(head) else { return false };
    encoding == UTF_8
        && !super::compression::is_compressed(head)
        && !(may_be_array && head[mark..].trim_ascii_start().starts_with(b"["))
}

impl File {
    /// The file up to the end of a slice, and the offset of the slice's first record unless that is the
    /// file's first. `record_start` finds a record's start in some text from the middle of the file.
    ///
    /// A slice in which it finds none is empty, and its bytes belong to the slice before.
    pub(crate) fn slice(
        &self,
        bytes: &Range<u64>,
        record_start: impl Fn(&[u8]) -> Option<usize>,
    ) -> io::Result<(Self, Option<u64>)> {
        let size = bytes.end - bytes.start;
        let up_to = |len| Self { len, ..self.clone() };
        let start = match bytes.start {
            0 => None,
            from => match self.first_record(from, size, &record_start)? {
                None => return Ok((up_to(from), Some(from))),
                start => start,
            },
        };
        for from in (bytes.end..self.len).step_by(size as usize) {
            if let Some(end) = self.first_record(from, size, &record_start)? {
                return Ok((up_to(end), start));
            }
        }
        Ok((self.clone(), start))
    }

    fn first_record(
        &self,
        from: u64,
        within: u64,
        record_start: impl Fn(&[u8]) -> Option<usize>,
    ) -> io::Result<Option<u64>> {
        let (most, mut text) = (within.min(self.len.saturating_sub(from)), Vec::new());
        while (text.len() as u64) < most {
            let read = text.len();
            text.resize((4 * read as u64).max(FIRST_LOOK_BYTES).min(most) as usize, 0);
            self.read_exact_at(&mut text[read..], from + read as u64)?;
            if let Some(at) = record_start(&text) {
                return Ok(Some(from + at as u64));
            }
        }
        Ok(None)
    }
}
