//! The options that are one of a few words.

use crate::DType;
use crate::message::{Choices, choices};
use crate::storage::Medium;

choices! {
    /// A kind of source.
    Format {
        /// Random pictures that need no files.
        Synthetic = "synthetic",
        /// Picture files.
        Images = "images",
        /// Sound files.
        Audio = "audio",
        /// Tar shards of pictures or of sound.
        Webdataset = "webdataset" | "tar",
        /// Parquet.
        Parquet = "parquet",
        /// Arrow, as Hugging Face's `save_to_disk` writes it.
        Arrow = "arrow",
        /// CSV or TSV.
        Csv = "csv" | "tsv",
        /// JSON: an object on each line, or an array of them.
        Jsonl = "jsonl" | "json",
        /// A text on each line.
        Text = "text",
        /// One `.npy`, `.npz` or IDX file, or a `.npy` file for each sample.
        Npy = "npy" | "npz" | "idx",
        /// Files of tokens, which are `u16` unless a header says otherwise.
        TokensU16 = "tokens-u16",
        /// The same with `u32`.
        TokensU32 = "tokens-u32",
        /// Megatron's `.bin` files, each with its `.idx`.
        Megatron = "megatron",
        /// A data folder of Kaldi's.
        Kaldi = "kaldi",
        /// Lhotse's cuts.
        Lhotse = "lhotse",
        /// SpeechBrain's JSON, with each clip under its id.
        SpeechBrain = "speechbrain",
        /// Video files.
        Video = "video" | "videos",
        /// A LeRobot dataset's folder.
        LeRobot = "lerobot",
    }
}

choices! {
    /// How a source is read.
    #[derive(Default)]
    Access {
        /// Small tables are loaded and plain text is indexed, so that they shuffle fully. The rest streams.
        Suitable = "suitable" as default,
        /// Tables and text stream, unless they are cached or packed.
        Stream = "stream",
        /// It is a dataset, even if it must be loaded whole.
        Dataset = "dataset",
    }
}

impl super::define::Setting for Access {
    fn is_unset(&self) -> bool {
        *self == Self::Suitable
    }
}

choices! {
    /// How pictures get their size.
    #[derive(Default)]
    Preset {
        /// The shorter side to size × 256/224, then the centre.
        Eval = "eval" as default,
        /// A random resized crop and a flip.
        Train = "train",
        /// The whole picture, stretched.
        Resize = "resize",
        /// The whole picture in proportion, padded.
        Fit = "fit",
        /// Large-scale jitter: a tenth to twice the size that fits, a random crop, and a flip.
        Jitter = "jitter",
        /// SSD's crop that overlaps a box well, stretched, and a flip.
        IouCrop = "iou-crop",
        /// The shorter side to the size, within a longest side. Each batch is padded to its largest picture.
        Varying = "varying",
    }
}

choices! {
    /// How texts are packed.
    PackHow {
        /// Every text that fits a row stays whole.
        BestFit = "best-fit",
        /// The texts are laid end to end and cut.
        Concatenate = "concatenate",
    }
}

/// Those that pictures may have.
impl Choices for DType {
    const ALL: &[(Self, &[&str], &str)] = &[
        (Self::F32, &["f32", "float32"], ""),
        (Self::F16, &["f16", "float16"], ""),
        (Self::BF16, &["bf16", "bfloat16"], ""),
        (Self::U8, &["u8", "uint8"], ""),
    ];
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Self::ALL
            .iter()
            .filter(|(format, ..)| format == self)
            .try_for_each(|(_, words, _)| f.write_str(words[0]))
    }
}

impl Format {
    /// Those whose files are one sample each.
    const OF_MEDIA: [(Self, Medium); 3] = [
        (Self::Images, Medium::Pictures),
        (Self::Audio, Medium::Audio),
        (Self::Video, Medium::Video),
    ];

    pub(in crate::open) fn medium(self) -> Option<Medium> {
        Self::OF_MEDIA.iter().find(|own| own.0 == self).map(|own| own.1)
    }

    pub(in crate::open) fn of_medium(medium: Medium) -> Self {
        Self::OF_MEDIA.iter().find(|own| own.1 == medium).map_or(Self::Images, |own| own.0)
    }
}
