//! The output that decodes frames of a video.

use crate::DType;
use crate::image::Transform;
pub use crate::image::video::{Start, Stride};
use crate::open::options::{ImageSpec, VideoSpec};

/// A clip, as `[T, C, H, W]`, with one draw of the transform for all its frames. It needs the feature `video`.
///
/// A video that is too short repeats its last frame, and the field `NAME_is_pad` marks those.
///
/// ```no_run
/// use batchwell::fields::{Label, Stride, Video};
/// use batchwell::image::Transform;
///
/// let clip = Video::default().frames(16).stride(Stride::Frames(4)).transform(Transform::train(224));
/// let options = batchwell::open::Options::default().field("clip", clip).field("label", Label::default());
/// let actions = batchwell::open("kinetics/train", &options)?;
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Video(pub(super) ImageSpec);

impl Default for Video {
    fn default() -> Self {
        Self(ImageSpec { video: Some(VideoSpec::default()), ..ImageSpec::default() })
    }
}

fn clip(spec: &mut ImageSpec) -> &mut VideoSpec {
    spec.video.get_or_insert_default()
}

impl Video {
    /// 16 frames from the middle of the video under this key, as [`Transform::eval`] gives them at 224 pixels.
    pub fn new(key: impl Into<String>) -> Self {
        Self(ImageSpec { key: Some(key.into()), ..Self::default().0 })
    }

    setters! { spec:
        /// How many frames a clip has.
        fn frames(frames: usize) { clip(spec).frames = Some(frames); }
        /// How far apart they are; 1 by default.
        fn stride(stride: Stride) { clip(spec).stride = Some(stride); }
        /// In place of a stride, takes the frame that is shown at each tick of this rate.
        fn fps(fps: f64) { clip(spec).fps = Some(fps); }
        /// Where the clip begins. By default that is random if the transform is, and otherwise in the centre.
        fn start(start: Start) { clip(spec).start = Some(start); }
        /// The keys of the seconds at which a record's part of the video starts and ends.
        fn between(start_key: impl Into<String>, end_key: impl Into<String>) {
            (clip(spec).start_key, clip(spec).end_key) = (Some(start_key.into()), Some(end_key.into()));
        }
        /// In place of a clip, gives the frame nearest to the second under this key, as `[C, H, W]`.
        fn time_key(key: impl Into<String>) { clip(spec).time_key = Some(key.into()); }
        /// How many seconds away that frame may be; by default, half the time between frames.
        fn tolerance(seconds: f64) { clip(spec).tolerance = Some(seconds); }
        /// Gives the frames of the rows that far from the sample's own. Their times are under `timestamp` by default.
        fn offsets(offsets: impl IntoIterator<Item = i64>) { spec.offsets = offsets.into_iter().collect(); }
        /// Whether there is a field `NAME_is_pad`.
        fn mask(has_mask: bool) { clip(spec).no_mask = !has_mask; }
        /// The steps for each frame.
        fn transform(transform: Transform) { spec.steps = Some(transform); }
        /// The element type; `f32` by default.
        fn dtype(dtype: DType) { spec.dtype = Some(dtype); }
        /// Repeats the random draws of an earlier field.
        fn follows(field: impl Into<String>) { spec.follows = Some(field.into()); }
        /// Shrinks frames to this shorter side first, so that more fit the cache.
        fn cache_side(side: usize) { spec.cache_side = Some(side); }
    }
}
