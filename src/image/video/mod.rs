//! Frames of videos, which then go through a transform as pictures do.
//!
//! | Word | Meaning |
//! |---|---|
//! | Packet | The stored bytes of one frame. Packets are numbered in the order in which they are decoded |
//! | Frame | A picture that is shown. Frames are numbered in the order in which they are shown |
//! | Key | A packet at which decoding can begin |
//! | Leading | Said of a packet that comes after a key but is shown before it, and so may need what came earlier |
//!
//! No file stays open between samples, and no decoder outlives its pass or crosses a fork.

mod cache;
mod color;
mod decoders;
mod decoding;
mod demuxed;
mod ffmpeg;
mod frame;
mod index;
mod input;
mod mp4;
mod output;
mod packets;
mod reader;
mod sampling;
mod structure;

pub use self::ffmpeg::look_for_pyav_in;
pub(crate) use self::output::{Choice, VideoOutput};
pub(crate) use self::sampling::Sampling;
pub use self::sampling::{Start, Stride};

const CUT_OFF: &str = "the file is cut off";
