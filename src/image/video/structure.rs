//! Checks that the elements of a WebM, MKV or AVI file follow each other up to its end. Where they do not, FFmpeg
//! looks for the next that seems sound, or ends early, and frames would be lost in silence.

use super::CUT_OFF;
use super::input::VideoFile;
use crate::BoxError;

#[derive(Clone, Copy)]
pub(super) enum DemuxedFormat {
    Matroska,
    Avi,
}

/// An element of Matroska, or a chunk of AVI.
struct Element {
    header: u64,
    /// None if it was not known when it was written.
    size: Option<u64>,
    /// Whether frames lie in it, so that the elements inside are checked too.
    is_entered: bool,
    /// Whether it is Matroska's segment or AVI's `RIFF` chunk, which holds all the others.
    is_outermost: bool,
}

impl DemuxedFormat {
    /// FFmpeg's name for it.
    pub fn name(self) -> &'static std::ffi::CStr {
        match self {
            Self::Matroska => c"matroska",
            Self::Avi => c"avi",
        }
    }

    fn element(self, bytes: [u8; 12]) -> Option<Element> {
        match self {
            Self::Matroska => matroska_element(&bytes),
            Self::Avi => avi_chunk(bytes),
        }
    }
}

fn matroska_element(bytes: &[u8]) -> Option<Element> {
    const SEGMENT: u64 = 0x1853_8067;
    const CLUSTER: u64 = 0x1F43_B675;
    const OTHERS_AT_THE_TOP: [u64; 8] = [
        0x1A45_DFA3,
        0x114D_9B74,
        0x1549_A966,
        0x1654_AE6B,
        0x1C53_BB6B,
        0x1941_A469,
        0x1043_A770,
        0x1254_C367,
    ];
    const IN_CLUSTERS_OR_ANYWHERE: [u64; 9] =
        [0xE7, 0xA3, 0xA0, 0xA7, 0xAB, 0xAF, 0x5854, 0xEC, 0xBF];
    // The zeros that lead a number count its further bytes.
    let number = |start: usize| {
        let len = bytes.get(start)?.leading_zeros() as usize + 1;
        Some((
            len,
            bytes
                .get(start..start + len)
                .filter(|_| len <= 8)?
                .iter()
                .fold(0, |all, &byte| all << 8 | u64::from(byte)),
        ))
    };
    let (id_len, id) = number(0)?;
    let (size_len, size) = number(id_len)?;
    let (unknown, is_entered) = ((1 << (7 * size_len)) - 1, id == SEGMENT || id == CLUSTER);
    let size = Some(size & unknown).filter(|&size| size != unknown);
    (is_entered || OTHERS_AT_THE_TOP.contains(&id) || IN_CLUSTERS_OR_ANYWHERE.contains(&id))
        .then_some(Element {
            header: (id_len + size_len) as u64,
            size,
            is_entered,
            is_outermost: id == SEGMENT,
        })
}

fn avi_chunk(bytes: [u8; 12]) -> Option<Element> {
    let [name, size, kind]: [[u8; 4]; 3] = bytemuck::cast(bytes);
    let is_outermost = &name == b"RIFF";
    let is_entered = is_outermost || (&name == b"LIST" && (&kind == b"movi" || &kind == b"rec "));
    // A file that was written to a pipe has no sizes for these.
    let size = Some(u32::from_le_bytes(size))
        .filter(|own| !is_entered || ![0, u32::MAX].contains(own))
        .map(u64::from);
    let size =
        size.map(|own| if is_entered { own.saturating_sub(4) } else { own.next_multiple_of(2) });
    let is_name = name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b' ');
    is_name.then_some(Element {
        header: if is_entered { 12 } else { 8 },
        size,
        is_entered,
        is_outermost,
    })
}

pub(super) struct StructureCheck<'a> {
    container: DemuxedFormat,
    input: &'a VideoFile<'a>,
    offset: u64,
    /// The end of the outermost element. What follows it is ignored, unless it is another such.
    end: u64,
}

impl<'a> StructureCheck<'a> {
    pub fn new(container: DemuxedFormat, input: &'a VideoFile<'a>) -> Self {
        Self { container, input, offset: 0, end: u64::MAX }
    }

    pub fn check_up_to(&mut self, until: u64) -> Result<(), BoxError> {
        let len = self.input.len();
        while self.offset < until.min(len) {
            let element = self.container.element(self.input.peek(self.offset)?);
            if self.offset >= self.end && !element.as_ref().is_some_and(|own| own.is_outermost) {
                self.offset = len;
                break;
            }
            let element = element
                .filter(|own| own.is_entered || own.size.is_some())
                .ok_or_else(|| format!("it is damaged at byte {}", self.offset))?;
            let (start, padding) = (
                self.offset + element.header,
                u64::from(matches!(self.container, DemuxedFormat::Avi)),
            );
            let end = element.size.map(|size| start + size);
            if let Some(end) = end.filter(|&end| end > len + padding) {
                return Err(format!("{CUT_OFF}: it has {len} of at least {end} bytes").into());
            } else if element.is_outermost {
                self.end = end.unwrap_or(u64::MAX);
            }
            self.offset = end.filter(|_| !element.is_entered).unwrap_or(start);
        }
        Ok(())
    }
}
