//! Files that may be compressed.

use std::io::{self, BufRead, BufReader, Read};

use super::reader::CHUNK_BYTES;
use super::{File, Reader};
use crate::memory::Reservation;

const BUFFER: usize = 128 << 10;
/// That of `zstd --long=31`, with which large dumps of text are often written.
const ZSTD_MOST_WINDOW_BITS: u32 = if usize::BITS < 64 { 30 } else { 31 };
/// The most that zstd expands data by: four bytes can stand for a block of 128 kB.
const ZSTD_MOST_RATIO: u64 = 32 << 10;
const XZ_MOST_RATIO: u64 = 8 << 10;
/// The memory of bzip2's decoder: four bytes for each byte of the largest block, and its tables.
const BZIP2_BYTES: u64 = 3_700_000;

enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Unread(&'static str),
}

impl Compression {
    /// By a file's first bytes.
    fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x1F, 0x8B, ..] => Self::Gzip,
            // The second form is a skippable frame, which pzstd writes first.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Self::Zstd,
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // The second form is an empty stream, with which a joined file may begin.
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, b'r', b'E', b'8', ..] => Self::Bzip2,
            [0x04, 0x22, 0x4D, 0x18, ..] => Self::Unread("LZ4"),
            [b'P', b'K', 3, 4, ..] => Self::Unread("zip"),
            _ => return None,
        })
    }
}

#[cfg(any(feature = "csv", feature = "text"))]
pub(super) fn is_compressed(head: &[u8]) -> bool {
    Compression::of(head).is_some()
}

/// A file's contents from front to back, decompressed if its first bytes say gzip, zstd, xz or bzip2.
pub(crate) struct Sequential {
    pub(super) input: Box<dyn BufRead + Send>,
    /// The offset in the file, as long as the contents are the file's own bytes.
    pub(super) offset: Option<u64>,
    /// For its buffers, and a decoder's window.
    pub(super) reservation: Reservation,
}

impl Sequential {
    /// `offset` must come from [`Self::offset`].
    pub fn open(file: &File, offset: Option<u64>) -> io::Result<Self> {
        let buffers = CHUNK_BYTES.min(2 * file.len());
        let mut reservation = Reservation::of(buffers).map_err(io::Error::other)?;
        let mut raw = file.reader(offset.unwrap_or(0));
        let head = if offset.is_some() { &[] } else { raw.fill_buf()? };
        match Compression::of(head) {
            Some(Compression::Gzip) => {
                Self::decoded("gzip", flate2::bufread::MultiGzDecoder::new(raw), reservation)
            }
            Some(Compression::Zstd) => {
                // Only the part of a window that is written to takes memory.
                let window =
                    zstd_window_bytes(head).min(file.len().saturating_mul(ZSTD_MOST_RATIO));
                reservation.grow_by(window).map_err(io::Error::other)?;
                let mut decoder = zstd::Decoder::with_buffer(NestedErrors(raw))?;
                decoder.window_log_max(ZSTD_MOST_WINDOW_BITS)?;
                Self::decoded("zstd", decoder, reservation)
            }
            Some(Compression::Xz) => {
                let window = xz_window_bytes(head).min(file.len().saturating_mul(XZ_MOST_RATIO));
                reservation.grow_by(window).map_err(io::Error::other)?;
                Self::decoded(
                    "xz",
                    liblzma::bufread::XzDecoder::new_multi_decoder(raw),
                    reservation,
                )
            }
            Some(Compression::Bzip2) => {
                reservation.grow_by(BZIP2_BYTES).map_err(io::Error::other)?;
                Self::decoded("bzip2", bzip2::bufread::MultiBzDecoder::new(raw), reservation)
            }
            Some(Compression::Unread(name)) => {
                let advice = if name == "zip" {
                    "unpack it, or save a spreadsheet as CSV"
                } else {
                    "unpack it"
                };
                let message = format!(
                    "it is compressed with {name}, but only gzip, zstd, xz and bzip2 are read; {advice}"
                );
                Err(io::Error::new(io::ErrorKind::InvalidData, message))
            }
            None => {
                Ok(Self { input: Box::new(raw), offset: Some(offset.unwrap_or(0)), reservation })
            }
        }
    }

    pub(super) fn decoded(
        format: &'static str,
        decoder: impl Read + Send + 'static,
        mut reservation: Reservation,
    ) -> io::Result<Self> {
        // Our buffer, and as much again for the decoder's tables.
        reservation.grow_by(2 * BUFFER as u64).map_err(io::Error::other)?;
        let input = Box::new(BufReader::with_capacity(BUFFER, Labelled(format, decoder)));
        Ok(Self { input, offset: None, reservation })
    }

    /// The memory that it holds.
    #[cfg_attr(not(any(feature = "csv", feature = "tar", feature = "text")), allow(dead_code))]
    pub fn held_bytes(&self) -> u64 {
        self.reservation.bytes()
    }

    /// Where [`Self::open`] can continue from, unless the contents are decoded.
    pub fn offset(&self) -> Option<u64> {
        self.offset
    }
}

/// How much of its output the decoder of the first frame keeps (RFC 8878, section 3.1.1.1.2).
fn zstd_window_bytes(head: &[u8]) -> u64 {
    /// The most that the `zstd` program uses by default, and the most that the decoder accepts.
    const USUAL: u64 = 8 << 20;
    const MOST: u64 = 1 << ZSTD_MOST_WINDOW_BITS;
    const SINGLE_SEGMENT: u8 = 1 << 5;
    let content = zstd::zstd_safe::get_frame_content_size(head).ok().flatten().unwrap_or(MOST);
    match *head {
        [0x28, _, _, _, flags, ..] if flags & SINGLE_SEGMENT != 0 => content.min(MOST),
        [0x28, _, _, _, _, window, ..] => {
            let base = 1u64 << (10 + (window >> 3));
            (base + base / 8 * u64::from(window & 7)).min(content).min(MOST)
        }
        _ => USUAL,
    }
}

/// The same for the first block of xz, to a power of two. Its decoder tells only whether a limit will do.
fn xz_window_bytes(head: &[u8]) -> u64 {
    use liblzma::stream::{Action, Error, Stream};
    /// What the decoder takes besides.
    const STATE_BYTES: u64 = 128 << 10;
    let is_enough = |window: &u64| {
        let decoder = Stream::new_stream_decoder(window + STATE_BYTES, 0);
        decoder.and_then(|mut own| own.process(head, &mut [0], Action::Run)) != Err(Error::MemLimit)
    };
    (18..32).map(|bits| 1 << bits).find(is_enough).unwrap_or(1 << 32)
}

/// Says which decoder failed; their own messages are as bare as "incomplete frame".
struct Labelled<R>(&'static str, R);

impl<R: Read> Read for Labelled<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|cause| match cause.downcast::<io::Error>() {
            Ok(from_storage) => from_storage,
            Err(cause) if self.0 == "zstd" || is_damage(&cause) => {
                let message = format!("the {} data is cut off or damaged: {cause}", self.0);
                io::Error::new(io::ErrorKind::InvalidData, message)
            }
            Err(cause) => cause,
        })
    }
}

fn is_damage(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | InvalidInput | InvalidData)
}

/// Wraps each error of storage in another `io::Error`, so that [`Labelled`] can tell it from damage. zstd gives
/// damage the same kind that a failed request has.
struct NestedErrors(Reader);

fn nest(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), error)
}

impl Read for NestedErrors {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(nest)
    }
}

impl BufRead for NestedErrors {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf().map_err(nest)
    }

    fn consume(&mut self, bytes: usize) {
        self.0.consume(bytes);
    }
}

impl BufRead for Sequential {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.input.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.input.consume(bytes);
        self.offset = self.offset.map(|offset| offset + bytes as u64);
    }
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.offset = self.offset.map(|offset| offset + count as u64);
        Ok(count)
    }
}
