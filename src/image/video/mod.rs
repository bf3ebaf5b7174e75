//! Frames of videos, which then go through a transform as pictures do.
//!
//! | Word | Meaning |
//! |---|---|
//! | Packet | The stored bytes of one frame. Packets are numbered in the order in which they are decoded |
//! | Frame | A picture that is shown. Frames are numbered in the order in which they are shown |
//! | Key | A packet at which decoding can begin |
//! | Leading | Said of a packet that comes after a key but is shown before it, and so may need what came earlier |
//! | Open group | The packets from one key to the next, if some of them are leading |
//! | Tick | The unit in which a file counts time |
//! | Edit list | An MP4 file's list of the spans of a track that are shown |
//! | Stretch | The part of a video that a record means, from a start to an end in seconds |
//! | Clip | The frames that are taken from a stretch for one sample |
//!
//! A sample goes this way: `reader` gets the video's `index`, from `mp4` or `demuxed`; `sampling` chooses the frames;
//! `decoding` feeds their `packets` to `ffmpeg`; and `output` runs the transform on each `frame`.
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
mod stream;
mod structure;

pub use self::ffmpeg::look_for_pyav_in;
pub(crate) use self::output::{Choice, VideoOutput};
pub(crate) use self::sampling::Sampling;
pub use self::sampling::{Start, Stride};

const CUT_OFF: &str = "the file is cut off";
