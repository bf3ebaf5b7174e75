//! FFmpeg's functions, and the offsets of its fields.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ops::RangeInclusive;
use std::path::Path;

use once_cell::race::OnceBox;

use super::search::{VARIABLE, candidates};
use crate::{BoxError, Error, ErrorKind, Result};

/// The major versions of libavformat and libavcodec in FFmpeg 4 to 9. That of libavutil is two less.
pub(super) const MAJORS: RangeInclusive<c_uint> = 58..=63;
/// `AVERROR_EOF`.
pub(super) const END: c_int = -0x2046_4F45;
/// `AV_NOPTS_VALUE`.
pub(super) const NO_TIME: i64 = i64::MIN;

/// A pointer to one of FFmpeg's structs.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct StructPtr(pub *mut u8);

impl StructPtr {
    pub const NULL: Self = Self(std::ptr::null_mut());

    /// A null is an error of memory, as when an allocation has failed.
    pub fn non_null(self) -> Result<Self> {
        (!self.0.is_null())
            .then_some(self)
            .ok_or_else(|| Error::new(ErrorKind::Memory, "FFmpeg has no memory"))
    }

    /// # Safety
    /// The struct must be alive, and have a `T` at the offset.
    pub unsafe fn get<T: Copy>(self, offset: usize) -> T {
        // SAFETY: the caller says so.
        unsafe { self.0.add(offset).cast::<T>().read() }
    }

    /// # Safety
    /// As for [`get`](Self::get).
    pub unsafe fn set<T: Copy>(self, offset: usize, value: T) {
        // SAFETY: the caller says so.
        unsafe { self.0.add(offset).cast::<T>().write(value) }
    }
}

/// The offsets that are the same in all versions, on 64-bit machines.
pub(super) mod at {
    pub const CODEC_ID: usize = 4;
    pub const CODEC_TAG: usize = 8;
    pub const EXTRADATA: usize = 16;
    pub const EXTRADATA_SIZE: usize = 24;
    pub const PACKET_PTS: usize = 8;
    pub const PACKET_DTS: usize = 16;
    pub const PACKET_DATA: usize = 24;
    pub const PACKET_SIZE: usize = 32;
    pub const PACKET_STREAM: usize = 36;
    pub const PACKET_FLAGS: usize = 40;
    pub const PACKET_POS: usize = 72;
    pub const FRAME_LINESIZE: usize = 64;
    pub const FRAME_SIZE: usize = 104;
    pub const FRAME_FORMAT: usize = 116;
    pub const FRAME_PTS: usize = 136;
    pub const FORMAT_IO: usize = 32;
    pub const FORMAT_STREAM_COUNT: usize = 44;
    pub const FORMAT_STREAMS: usize = 48;
    pub const IO_BUFFER: usize = 8;
    /// The count of components, and the two shifts of chroma.
    pub const PIXEL_SHAPE: usize = 8;
    pub const PIXEL_DEPTH: usize = 40;
    /// From version 61 on.
    pub const CODED_SIDE_DATA: usize = 32;
    pub const CODED_SIDE_DATA_COUNT: usize = 40;
}

/// The offsets that differ.
pub(super) struct Layout {
    pub frame_flags: usize,
    pub frame_range: usize,
    pub frame_matrix: usize,
    pub frame_errors: usize,
    pub codec_size: usize,
    pub codec_range: usize,
    pub codec_matrix: usize,
    pub stream_time_base: usize,
    pub stream_codec: usize,
}

impl Layout {
    #[cfg_attr(not(feature = "video"), allow(dead_code))]
    fn of(major: c_uint) -> Self {
        let [frame_flags, frame_range, frame_matrix, frame_errors] = match major {
            58 => [380, 384, 396, 440],
            59 | 60 => [316, 320, 332, 376],
            61 => [292, 296, 308, 344],
            _ => [276, 280, 292, 320],
        };
        let [codec_size, codec_range, codec_matrix] =
            if major <= 60 { [56, 76, 88] } else { [72, 100, 112] };
        let [stream_time_base, stream_codec] = match major {
            58 => [24, 208],
            59 => [16, 208],
            _ => [32, 16],
        };
        Self {
            frame_flags,
            frame_range,
            frame_matrix,
            frame_errors,
            codec_size,
            codec_range,
            codec_matrix,
            stream_time_base,
            stream_codec,
        }
    }
}

pub(super) type Read = unsafe extern "C" fn(*mut c_void, *mut u8, c_int) -> c_int;
pub(super) type Seek = unsafe extern "C" fn(*mut c_void, i64, c_int) -> i64;
type StreamSideData = unsafe extern "C" fn(StructPtr, c_int, *mut usize) -> *const u8;

macro_rules! functions {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)+) => {
        pub(in crate::image::video) struct Library {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
            /// Up to version 60.
            pub(super) av_stream_get_side_data: Option<StreamSideData>,
            pub(super) layout: Layout,
            pub(super) major: c_uint,
        }

        #[cfg(feature = "video")]
        fn load(path: &Path) -> Result<Library, BoxError> {
            // SAFETY: loading FFmpeg runs only its own initialisers. It is never unloaded, so its functions
            // stay. Their types are the same in all the versions that pass, and no other is called before that.
            unsafe {
                let file = std::mem::ManuallyDrop::new(libloading::Library::new(path)?);
                let version = |name: &str| file.get::<unsafe extern "C" fn() -> c_uint>(name).map(|own| own() >> 16);
                let major = version("avformat_version")?;
                let are_alike = (version("avcodec_version")?, version("avutil_version")? + 2) == (major, major);
                if !MAJORS.contains(&major) || !are_alike || size_of::<usize>() != 8 {
                    return Err(format!("its version is {major}, but {MAJORS:?} are known, on 64-bit machines").into());
                }
                Ok(Library {
                    $($name: *file.get(stringify!($name))?,)+
                    av_stream_get_side_data: file.get("av_stream_get_side_data").ok().map(|own| *own).filter(|_| major <= 60),
                    layout: Layout::of(major),
                    major,
                })
            }
        }
    };
}

#[cfg(not(feature = "video"))]
fn load(_: &Path) -> Result<Library, BoxError> {
    Err("batchwell was built without the feature `video`".into())
}

functions! {
    fn av_mallocz(usize) -> StructPtr;
    fn av_free(StructPtr);
    fn av_strerror(c_int, *mut u8, usize) -> c_int;
    fn av_opt_set(StructPtr, *const c_char, *const c_char, c_int) -> c_int;
    fn av_opt_set_int(StructPtr, *const c_char, i64, c_int) -> c_int;
    fn av_pix_fmt_desc_get(c_int) -> StructPtr;
    fn av_frame_alloc() -> StructPtr;
    fn av_frame_free(&mut StructPtr);
    fn av_packet_alloc() -> StructPtr;
    fn av_packet_unref(StructPtr);
    fn av_packet_free(&mut StructPtr);
    fn avcodec_descriptor_get_by_name(*const c_char) -> StructPtr;
    fn avcodec_get_name(c_int) -> *const c_char;
    fn avcodec_find_decoder(c_int) -> StructPtr;
    fn avcodec_find_decoder_by_name(*const c_char) -> StructPtr;
    fn avcodec_parameters_alloc() -> StructPtr;
    fn avcodec_parameters_free(&mut StructPtr);
    fn avcodec_parameters_to_context(StructPtr, StructPtr) -> c_int;
    fn avcodec_alloc_context3(StructPtr) -> StructPtr;
    fn avcodec_free_context(&mut StructPtr);
    fn avcodec_open2(StructPtr, StructPtr, StructPtr) -> c_int;
    fn avcodec_flush_buffers(StructPtr);
    fn avcodec_send_packet(StructPtr, StructPtr) -> c_int;
    fn avcodec_receive_frame(StructPtr, StructPtr) -> c_int;
    fn avio_alloc_context(StructPtr, c_int, c_int, *mut c_void, Read, Option<Read>, Seek) -> StructPtr;
    fn avio_context_free(&mut StructPtr);
    fn av_find_input_format(*const c_char) -> StructPtr;
    fn avformat_alloc_context() -> StructPtr;
    fn avformat_open_input(&mut StructPtr, *const c_char, StructPtr, StructPtr) -> c_int;
    fn avformat_close_input(&mut StructPtr);
    fn av_read_frame(StructPtr, StructPtr) -> c_int;
    fn av_seek_frame(StructPtr, c_int, i64, c_int) -> c_int;
}

impl Library {
    pub fn get() -> Result<&'static Self> {
        static LOADED: OnceBox<Library> = OnceBox::new();
        LOADED.get_or_try_init(|| {
            let mut tried = Vec::new();
            for (place, paths) in candidates() {
                let mut failure = String::new();
                for path in paths {
                    match load(&path) {
                        Ok(library) => return Ok(Box::new(library)),
                        Err(cause) if path.is_absolute() || !cfg!(feature = "video") => failure = format!(", where {}: {cause}", path.display()),
                        Err(_) => {}
                    }
                }
                tried.push(place + &failure);
            }
            Err(Error::config(format_args!(
                "video needs the libraries of FFmpeg 4 to 9, and none would load from {}. In Python, run \
                 `pip install av`; otherwise install FFmpeg, as with `apt install ffmpeg`, or set {VARIABLE} to the \
                 folder of libavformat",
                tried.join("; or from ")
            )))
        })
    }

    /// Turns a function's return code into an error if it is negative.
    pub(super) fn check(&self, code: c_int) -> Result<(), BoxError> {
        const NO_MEMORY: c_int = -12;
        if code >= 0 {
            return Ok(());
        } else if code == NO_MEMORY {
            StructPtr::NULL.non_null()?;
        }
        let mut text = [0; 128];
        // SAFETY: it writes at most the length that it is given.
        unsafe { (self.av_strerror)(code, text.as_mut_ptr(), text.len()) };
        Err(format!("FFmpeg says {:?}", CStr::from_bytes_until_nul(&text)?).into())
    }
}
