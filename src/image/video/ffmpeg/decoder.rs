//! Turns packets into frames.

use std::ffi::{CStr, c_char, c_int};

use super::library::{END, Library, StructPtr, at};
use crate::image::picture::{Raster, Rect};
use crate::image::video::stream::{Codec, Stream};
use crate::{BoxError, Error};

/// FFmpeg reads this far past the end of its input.
const PADDING: usize = 64;
const TRY_AGAIN: c_int = if cfg!(target_os = "linux") { -11 } else { -35 };

/// It owns its three structs, any of which may be null only until `open` returns.
pub(in crate::image::video) struct Decoder {
    ffmpeg: &'static Library,
    context: StructPtr,
    packet: StructPtr,
    frame: StructPtr,
    is_skipping: bool,
}

// SAFETY: it starts no threads and keeps nothing in thread-local memory, so any one thread at a time may use it.
unsafe impl Send for Decoder {}

/// A frame in the decoder's own memory.
pub(in crate::image::video) struct Decoded<'a> {
    /// The number of its packet.
    pub packet: usize,
    pub is_damaged: bool,
    /// FFmpeg's name, such as `yuv420p`.
    pub pixel_format: &'static str,
    pub bits: u32,
    /// One or three. Their widths count bytes.
    pub planes: Vec<Raster<'a>>,
    /// How often the width and the height are halved for chroma.
    pub chroma_shifts: [u8; 2],
    /// Both as FFmpeg numbers them.
    pub range: i32,
    pub matrix: i32,
}

impl Decoder {
    pub fn open(stream: &Stream, max_pixels: u64) -> Result<Self, BoxError> {
        let (ffmpeg, none) = (Library::get()?, StructPtr::NULL);
        let mut own = Self { ffmpeg, context: none, packet: none, frame: none, is_skipping: false };
        // SAFETY: each struct has just been made, and is checked for null. A descriptor starts with its codec's id.
        let decoder = unsafe {
            let id: c_int = (ffmpeg.avcodec_descriptor_get_by_name)(stream.codec.name().as_ptr())
                .non_null()?
                .get(0);
            let decoder = match stream.codec {
                // FFmpeg's own decoder of AV1 only drives hardware.
                Codec::Av1 => [c"libdav1d", c"libaom-av1"].iter().find_map(|name| {
                    (ffmpeg.avcodec_find_decoder_by_name)(name.as_ptr()).non_null().ok()
                }),
                _ => (ffmpeg.avcodec_find_decoder)(id).non_null().ok(),
            };
            let decoder = decoder.ok_or_else(|| {
                Error::config(format_args!(
                    "the FFmpeg that was found has no decoder for {:?}; install a fuller one",
                    stream.codec.name()
                ))
            })?;
            own.context = (ffmpeg.avcodec_alloc_context3)(decoder).non_null()?;
            own.packet = (ffmpeg.av_packet_alloc)().non_null()?;
            own.frame = (ffmpeg.av_frame_alloc)().non_null()?;
            own.describe(id, stream)?;
            decoder
        };
        own.set(c"threads", 1);
        own.set(c"max_pixels", max_pixels.min(i32::MAX as u64) as i64);
        // Its messages would go to standard error. The level of the whole process belongs to the host.
        own.set(c"log_level_offset", 64);
        // H.264 marks a damaged frame by itself, and with this flag it would fail at the key of each open group.
        const FAIL_ON_DAMAGE: i64 = 1 << 3;
        own.set(c"err_detect", if stream.codec == Codec::H264 { 0 } else { FAIL_ON_DAMAGE });
        // SAFETY: the context was made for this decoder, and has not been opened.
        let code = unsafe { (ffmpeg.avcodec_open2)(own.context, decoder, none) };
        ffmpeg.check(code).map_err(|cause| Error::at("its header is damaged", cause))?;
        Ok(own)
    }

    fn describe(&mut self, id: c_int, stream: &Stream) -> Result<(), BoxError> {
        let (ffmpeg, layout) = (self.ffmpeg, &self.ffmpeg.layout);
        let (setup_len, size) = (
            c_int::try_from(stream.setup.len())?,
            [stream.size.0, stream.size.1].map(|own| own as c_int),
        );
        // SAFETY: the offsets are this version's. The parameters own the copy of the setup, which has room for it
        // and its padding, and they free it with themselves.
        ffmpeg.check(unsafe {
            let mut parameters = (ffmpeg.avcodec_parameters_alloc)().non_null()?;
            const VIDEO: c_int = 0;
            parameters.set(0, VIDEO);
            parameters.set(at::CODEC_ID, id);
            parameters.set(at::CODEC_TAG, stream.tag);
            parameters.set(layout.codec_size, size);
            parameters.set(layout.codec_range, stream.range);
            parameters.set(layout.codec_matrix, stream.matrix);
            if setup_len > 0
                && let Ok(copy) = (ffmpeg.av_mallocz)(stream.setup.len() + PADDING).non_null()
            {
                copy.0.copy_from(stream.setup.as_ptr(), stream.setup.len());
                parameters.set(at::EXTRADATA, copy);
                parameters.set(at::EXTRADATA_SIZE, setup_len);
            }
            let code = (ffmpeg.avcodec_parameters_to_context)(self.context, parameters);
            (ffmpeg.avcodec_parameters_free)(&mut parameters);
            code
        })
    }

    fn set(&mut self, option: &CStr, value: i64) {
        // SAFETY: the context is alive. Every version has the options that are set.
        unsafe { (self.ffmpeg.av_opt_set_int)(self.context, option.as_ptr(), value, 0) };
    }

    /// Whether the next packets are passed over if no other frame refers to them.
    pub fn skip_unreferenced(&mut self, is_skipping: bool) {
        const UNREFERENCED: i64 = 8;
        if std::mem::replace(&mut self.is_skipping, is_skipping) != is_skipping {
            self.set(c"skip_frame", if is_skipping { UNREFERENCED } else { 0 });
        }
    }

    /// For learning only the order of the frames: the same ones then come sooner, with wrong pixels.
    pub fn skip_pixel_work(&mut self) {
        const ALL: i64 = 48;
        self.set(c"skip_idct", ALL);
        self.set(c"skip_loop_filter", ALL);
    }

    /// Forgets all frames, and keeps their memory.
    pub fn reset(&mut self) {
        // SAFETY: the context is open.
        unsafe { (self.ffmpeg.avcodec_flush_buffers)(self.context) };
    }

    /// None says that no more will come. All frames must have been received before each call.
    pub fn send(&mut self, packet: Option<(usize, &[u8])>) -> Result<(), BoxError> {
        let (number, bytes) = packet.unwrap_or_default();
        let len = c_int::try_from(bytes.len())?;
        // SAFETY: the packet has no buffer of its own, so FFmpeg copies the bytes, with padding, before it returns.
        self.ffmpeg.check(unsafe {
            self.packet.set(at::PACKET_PTS, number as i64);
            self.packet.set(at::PACKET_DATA, bytes.as_ptr());
            self.packet.set(at::PACKET_SIZE, len);
            (self.ffmpeg.avcodec_send_packet)(
                self.context,
                if packet.is_some() { self.packet } else { StructPtr::NULL },
            )
        })
    }

    /// None if it needs another packet, or has ended.
    pub fn receive(&mut self) -> Result<Option<Decoded<'_>>, BoxError> {
        let (ffmpeg, layout, frame) = (self.ffmpeg, &self.ffmpeg.layout, self.frame);
        // SAFETY: both are alive, and nothing still borrows the last frame, which this lets go of.
        match unsafe { (ffmpeg.avcodec_receive_frame)(self.context, frame) } {
            TRY_AGAIN | END => return Ok(None),
            code => ffmpeg.check(code)?,
        }
        // SAFETY: the offsets are this version's, and a form's descriptor is static and starts with its name. In
        // the forms that pass, each component has a plane with so many rows of so many bytes, `stride` apart in one
        // buffer. It is not written to while the frame holds it, which is for as long as `self` is borrowed.
        unsafe {
            let descriptor =
                (ffmpeg.av_pix_fmt_desc_get)(frame.get(at::FRAME_FORMAT)).non_null()?;
            let pixel_format = CStr::from_ptr(descriptor.get::<*const c_char>(0)).to_str()?;
            if !["yuv", "gbrp", "gray"].iter().any(|start| pixel_format.starts_with(start))
                || pixel_format.contains('f')
                || pixel_format.ends_with("be")
            {
                return Err(format!("its pixels are {pixel_format}, which are not read").into());
            }
            let ([components, across, down], bits) = (
                descriptor.get::<[u8; 3]>(at::PIXEL_SHAPE),
                descriptor.get::<u32>(at::PIXEL_DEPTH),
            );
            let [width, height] = frame.get::<[u32; 2]>(at::FRAME_SIZE).map(|own| own as usize);
            let plane = |number: usize| {
                let (across, down) = if number == 0 { (0, 0) } else { (across, down) };
                let size = (
                    width.div_ceil(1 << across) * bits.div_ceil(8) as usize,
                    height.div_ceil(1 << down),
                );
                let stride =
                    usize::try_from(frame.get::<c_int>(at::FRAME_LINESIZE + 4 * number)).ok()?;
                let start = frame.get::<*const u8>(8 * number);
                (!start.is_null() && (1..=stride).contains(&size.0) && size.1 > 0).then(|| {
                    let bytes = std::slice::from_raw_parts(start, stride * (size.1 - 1) + size.0);
                    Raster::new(bytes, (stride, size.1), 1).window(Rect::whole(size))
                })
            };
            const CORRUPT: c_int = 1;
            Ok(Some(Decoded {
                packet: frame.get::<i64>(at::FRAME_PTS) as usize,
                is_damaged: frame.get::<c_int>(layout.frame_flags) & CORRUPT != 0
                    || frame.get::<c_int>(layout.frame_errors) != 0,
                pixel_format,
                bits,
                planes: (0..if components < 3 { 1 } else { 3 })
                    .map(plane)
                    .collect::<Option<_>>()
                    .ok_or("a frame has no pixels")?,
                chroma_shifts: [across, down],
                range: frame.get(layout.frame_range),
                matrix: frame.get(layout.frame_matrix),
            }))
        }
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        // SAFETY: it owns all three, and each function takes a null too.
        unsafe {
            (self.ffmpeg.av_frame_free)(&mut self.frame);
            (self.ffmpeg.av_packet_free)(&mut self.packet);
            (self.ffmpeg.avcodec_free_context)(&mut self.context);
        }
    }
}
