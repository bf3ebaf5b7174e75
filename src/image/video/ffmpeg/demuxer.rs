//! Finds the packets in a file. FFmpeg reads only through our callbacks, and opens nothing itself.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_uint, c_void};
use std::io;
use std::rc::Rc;

use super::library::{END, Library, NO_TIME, StructPtr, at};
use crate::BoxError;
use crate::image::video::input::VideoFile;
use crate::image::video::stream::{Codec, Stream, turn_of};

const DISPLAY_MATRIX: c_int = 5;

/// It owns its three structs, any of which may be null only until `open` returns.
pub(in crate::image::video) struct Demuxer<'a> {
    ffmpeg: &'static Library,
    io: StructPtr,
    format: StructPtr,
    packet: StructPtr,
    /// The callbacks hold a pointer to it, so it must not move.
    cursor: Rc<Cursor<'a>>,
}

struct Cursor<'a> {
    input: &'a VideoFile<'a>,
    position: Cell<u64>,
    /// A failed read is kept here, since FFmpeg would take it for the end of the file.
    failure: Cell<Option<io::Error>>,
}

pub(in crate::image::video) struct DemuxedPacket<'a> {
    pub bytes: &'a [u8],
    pub offset: u64,
    /// When it is shown and when it is decoded, in ticks, as far as the file says.
    pub shown_at: Option<i64>,
    pub decoded_at: Option<i64>,
    pub is_key: bool,
}

/// A stream of video. Without a codec that is read, it has only that codec's name.
pub(in crate::image::video) struct Track {
    pub number: i32,
    pub seconds_in_tick: f64,
    pub stream: Result<Stream, String>,
}

unsafe extern "C" fn read(cursor: *mut c_void, out: *mut u8, room: c_int) -> c_int {
    // SAFETY: the cursor outlives the reader that was given it.
    let cursor = unsafe { &*cursor.cast::<Cursor<'_>>() };
    let start = cursor.position.get();
    let len = cursor.input.len().saturating_sub(start).min(room.max(0) as u64) as usize;
    // SAFETY: FFmpeg lends `room` bytes, and these are made to have values.
    let out = unsafe {
        out.write_bytes(0, len);
        std::slice::from_raw_parts_mut(out, len)
    };
    if len == 0
        || cursor
            .input
            .read_at(out, start)
            .map_err(|cause| cursor.failure.set(Some(cause)))
            .is_err()
    {
        return END;
    }
    cursor.position.set(start + len as u64);
    len as c_int
}

unsafe extern "C" fn seek(cursor: *mut c_void, offset: i64, whence: c_int) -> i64 {
    const FROM_START: c_int = 0;
    const ASK_FOR_SIZE: c_int = 0x10000;
    // SAFETY: as in `read`.
    let cursor = unsafe { &*cursor.cast::<Cursor<'_>>() };
    match whence {
        ASK_FOR_SIZE => cursor.input.len() as i64,
        FROM_START if offset >= 0 => {
            cursor.position.set(offset as u64);
            offset
        }
        _ => -1,
    }
}

impl<'a> Demuxer<'a> {
    /// `name` is FFmpeg's for the container. Without it, a file could pass for a playlist of other files.
    pub fn open(name: &CStr, input: &'a VideoFile<'a>) -> Result<Self, BoxError> {
        let (ffmpeg, none, buffer_bytes) =
            (Library::get()?, StructPtr::NULL, input.bytes_in_a_read());
        let cursor = Rc::new(Cursor { input, position: 0.into(), failure: None.into() });
        let mut own = Self { ffmpeg, io: none, format: none, packet: none, cursor };
        // SAFETY: each struct has just been made, and is checked for null. The reader owns the buffer from then on,
        // and `drop` frees it before the cursor. If opening fails, FFmpeg frees the format and leaves a null.
        let code = unsafe {
            let container = (ffmpeg.av_find_input_format)(name.as_ptr()).non_null();
            let container = container.map_err(|_| {
                crate::Error::config(format_args!("the FFmpeg that was found cannot read {name:?}"))
            })?;
            let (buffer, cursor) = (
                (ffmpeg.av_mallocz)(buffer_bytes).non_null()?,
                Rc::as_ptr(&own.cursor).cast_mut().cast(),
            );
            let io = (ffmpeg.avio_alloc_context)(
                buffer,
                buffer_bytes as c_int,
                0,
                cursor,
                read,
                None,
                seek,
            );
            own.io = io.non_null().inspect_err(|_| (ffmpeg.av_free)(buffer))?;
            own.packet = (ffmpeg.av_packet_alloc)().non_null()?;
            own.format = (ffmpeg.avformat_alloc_context)().non_null()?;
            own.format.set(at::FORMAT_IO, own.io);
            // Packets then come as they are stored, wherever reading began.
            (ffmpeg.av_opt_set)(own.format, c"fflags".as_ptr(), c"+noparse+nofillin".as_ptr(), 0);
            (ffmpeg.avformat_open_input)(&mut own.format, c"".as_ptr(), container, none)
        };
        own.check_reads()?;
        ffmpeg.check(code).map_err(|cause| format!("its header is damaged: {cause}"))?;
        Ok(own)
    }

    fn check_reads(&self) -> io::Result<()> {
        self.cursor.failure.take().map_or(Ok(()), Err)
    }

    pub fn tracks(&self) -> Vec<Track> {
        const VIDEO: c_int = 0;
        let layout = &self.ffmpeg.layout;
        // SAFETY: the offsets are this version's. The format owns so many streams, each with its parameters, whose
        // setup has the length that is stated. The name of a codec is static.
        let track = |number: usize| unsafe {
            let stream: StructPtr =
                self.format.get::<StructPtr>(at::FORMAT_STREAMS).get(8 * number);
            let parameters = Some(stream.get::<StructPtr>(layout.stream_codec))
                .filter(|own| own.get::<c_int>(0) == VIDEO)?;
            let name = CStr::from_ptr((self.ffmpeg.avcodec_get_name)(parameters.get(at::CODEC_ID)));
            let [width, height] = parameters.get::<[u32; 2]>(layout.codec_size);
            let [numerator, denominator] = stream.get::<[c_int; 2]>(layout.stream_time_base);
            let setup = parameters.get::<StructPtr>(at::EXTRADATA).non_null().map(|start| {
                std::slice::from_raw_parts(
                    start.0,
                    parameters.get::<c_uint>(at::EXTRADATA_SIZE) as usize,
                )
                .to_vec()
            });
            let stream =
                Codec::named(name).ok_or(name.to_string_lossy().into_owned()).map(|codec| Stream {
                    codec,
                    tag: parameters.get(at::CODEC_TAG),
                    setup: setup.unwrap_or_default(),
                    size: (width as usize, height as usize),
                    range: parameters.get(layout.codec_range),
                    matrix: parameters.get(layout.codec_matrix),
                    turn: turn_of(self.display_matrix(stream, parameters).unwrap_or_default()),
                });
            Some(Track {
                number: number as i32,
                seconds_in_tick: f64::from(numerator) / f64::from(denominator),
                stream,
            })
        };
        // SAFETY: the format is alive.
        let count = unsafe { self.format.get::<c_uint>(at::FORMAT_STREAM_COUNT) };
        (0..count as usize).filter_map(track).collect()
    }

    /// # Safety
    /// Both must be of one of this format's streams.
    unsafe fn display_matrix(&self, stream: StructPtr, parameters: StructPtr) -> Option<[i32; 9]> {
        #[derive(Clone, Copy)]
        #[repr(C)]
        struct SideData(*const u8, usize, c_int);
        // SAFETY: this is where each version keeps side data, and that of a matrix has nine numbers.
        unsafe {
            let start = match self.ffmpeg.av_stream_get_side_data {
                Some(find) => find(stream, DISPLAY_MATRIX, std::ptr::null_mut()),
                None if self.ffmpeg.major <= 60 => return None,
                None => {
                    let (all, count) = (
                        parameters.get::<StructPtr>(at::CODED_SIDE_DATA),
                        parameters.get::<c_uint>(at::CODED_SIDE_DATA_COUNT),
                    );
                    let mut all = (0..count as usize)
                        .map(|number| all.get::<SideData>(number * size_of::<SideData>()));
                    all.find(|own| own.2 == DISPLAY_MATRIX && own.1 >= 36)?.0
                }
            };
            (!start.is_null()).then(|| start.cast::<[i32; 9]>().read_unaligned())
        }
    }

    /// Goes to a key at or before this time, as far as the file's own index is right.
    pub fn seek(&mut self, track: i32, ticks: i64) {
        const BACKWARD: c_int = 1;
        // SAFETY: the format is alive, and the track is checked to be one of its streams.
        unsafe {
            if (track as c_uint) < self.format.get(at::FORMAT_STREAM_COUNT) {
                (self.ffmpeg.av_seek_frame)(self.format, track, ticks, BACKWARD);
            }
        }
    }

    /// The track's next packet that is not empty.
    pub fn next(&mut self, track: i32) -> Result<Option<DemuxedPacket<'_>>, BoxError> {
        const KEY: c_int = 1;
        const CORRUPT: c_int = 2;
        let packet = self.packet;
        // SAFETY: nothing still borrows the last packet's bytes. The new one has as many as it states, and keeps them
        // for as long as `self` is borrowed.
        unsafe {
            loop {
                (self.ffmpeg.av_packet_unref)(packet);
                let code = (self.ffmpeg.av_read_frame)(self.format, packet);
                self.check_reads()?;
                if code == END {
                    return Ok(None);
                }
                self.ffmpeg.check(code).map_err(|cause| format!("it is damaged: {cause}"))?;
                if packet.get::<c_int>(at::PACKET_STREAM) == track
                    && packet.get::<c_int>(at::PACKET_SIZE) > 0
                {
                    break;
                }
            }
            let (flags, time) = (packet.get::<c_int>(at::PACKET_FLAGS), |offset| {
                Some(packet.get(offset)).filter(|own| *own != NO_TIME)
            });
            if flags & CORRUPT != 0 {
                return Err("it is cut off or damaged".into());
            }
            Ok(Some(DemuxedPacket {
                bytes: std::slice::from_raw_parts(
                    packet.get(at::PACKET_DATA),
                    packet.get::<c_int>(at::PACKET_SIZE) as usize,
                ),
                offset: packet.get(at::PACKET_POS),
                shown_at: time(at::PACKET_PTS),
                decoded_at: time(at::PACKET_DTS),
                is_key: flags & KEY != 0,
            }))
        }
    }
}

impl Drop for Demuxer<'_> {
    fn drop(&mut self) {
        // SAFETY: it owns all three, and each function takes a null too. FFmpeg may have replaced the reader's
        // buffer, so the present one is freed.
        unsafe {
            (self.ffmpeg.av_packet_free)(&mut self.packet);
            (self.ffmpeg.avformat_close_input)(&mut self.format);
            if let Ok(io) = self.io.non_null() {
                (self.ffmpeg.av_free)(io.get(at::IO_BUFFER));
                (self.ffmpeg.avio_context_free)(&mut self.io);
            }
        }
    }
}
