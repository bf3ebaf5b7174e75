//! Speech and sound: decoding, resampling, cropping, augmentation and features.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let head = b"RIFF\xFF\xFF\xFF\xFFWAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1F\0\0\x80\x3E\0\0\x02\0\x10\0data\xFF\xFF\xFF\xFF";
//! # for class in ["words/no", "words/yes"] {
//! #     std::fs::create_dir_all(folder.path().join(class))?;
//! #     std::fs::write(folder.path().join(class).join("a.wav"), [&head[..], &[0; 16_000]].concat())?;
//! # }
//! # std::env::set_current_dir(&folder)?;
//! use batchwell::Loader;
//! use batchwell::audio::{AudioFolder, Features, Transform};
//!
//! let transform = Transform::new().features(Features::Whisper);
//! let loader = Loader::builder(AudioFolder::open("words")?.transform(transform)).build()?;
//! let batch = loader.batch_of(&[0, 1])?;
//! assert_eq!(batch.field("features")?.shape(), [2, 80, 3000]);
//! assert_eq!(batch.field("length")?.slice::<i64>()?, [100, 100]); // frames of 10 ms
//! assert_eq!(batch.field("label")?.slice::<i64>()?, [0, 1]);
//! # Ok::<(), batchwell::BoxError>(())
//! ```
//!
//! `batchwell::open` also reads manifests, shards and Parquet, and tokenises transcripts.
// Only `open` uses all of this.
#![cfg_attr(not(feature = "open"), allow(dead_code))]

// | Word | Meaning |
// |---|---|
// | Recording | One file's sound, at its own rate |
// | Description | What a recording's headers say: its rate, its length, and where its packets are |
// | Stretch | Where a record says that its clip lies: an offset and a duration, and perhaps a channel |
// | Clip | The stretch of a recording that is one sample of the dataset; often all of it |
// | Window | What the crop keeps of a clip, at the output's rate |
// | Lead-in | The samples that an encoder puts before the sound, also called its delay |
// | Frame | One column of features. The decoders' own frames are called packets |

mod augment;
mod container;
mod description;
mod description_cache;
mod fbank;
mod input;
mod mel;
mod mp3;
mod mp4;
mod output;
mod packets;
mod recording;
mod remote;
mod resample;
mod row;
mod sources;
mod stretch;
mod transform;
mod whisper;
mod window;

pub use sources::{AudioFolder, Clips};
pub use transform::{Features, Transform};
pub use window::Crop;
#[cfg(feature = "open")]
pub(crate) use {
    output::AudioOutput,
    stretch::{OFFSET, StretchKeys},
};
