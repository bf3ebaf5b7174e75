//! The output of video that a spec describes.

use super::Builder;
use super::media::{is_random, with_element};
use crate::Result;
use crate::error::require;
use crate::image::PixelElement;
use crate::image::video::{Choice, Sampling, Start, Stride, VideoOutput};
use crate::open::options::{ImageSpec, VideoSpec};
use crate::record::{Container, Form, Key, Keys, Output};
use crate::storage::Kind;

const FRAMES: usize = 16;

impl Builder<'_> {
    pub(super) fn video(
        &self,
        spec: &ImageSpec,
        own: &VideoSpec,
        container: &dyn Container,
        keys: &mut Keys,
    ) -> Result<Box<dyn Output>> {
        with_element!(spec.dtype, Self::video_of(self, spec, own, container, keys))
    }

    fn video_of<T: PixelElement>(
        &self,
        spec: &ImageSpec,
        own: &VideoSpec,
        container: &dyn Container,
        keys: &mut Keys,
    ) -> Result<Box<dyn Output>> {
        let key = keys.add(spec.key.as_deref().unwrap_or(Key::FILE), Form::File(Kind::Video));
        // A misspelt key would read as null in every record. Only the two usual ones may first come late.
        for name in
            own.stretch_keys().into_iter().flatten().filter(|name| !["start", "end"].contains(name))
        {
            let is_there =
                container.has(name) || container.known_keys().iter().any(|own| own == name);
            require!(
                is_there,
                "{}: the first record has no {name:?}",
                container.files().describe(0)
            );
        }
        let choice = match own.time_key.as_ref().map(|name| keys.add(name, Form::Number)) {
            Some(key) => {
                Choice::AtTime { key, tolerance: own.tolerance, offsets: spec.offsets.clone() }
            }
            None => {
                let sampling = Sampling {
                    frames: own.frames.unwrap_or(FRAMES),
                    stride: own.stride.unwrap_or(Stride::Frames(1)),
                    fps: own.fps,
                    start: own.start.unwrap_or(if is_random(spec) {
                        Start::Random
                    } else {
                        Start::Center
                    }),
                };
                Choice::Clip {
                    sampling,
                    stretch: own
                        .stretch_keys()
                        .map(|name| Some(keys.add_optional(name?, Form::Seconds))),
                }
            }
        };
        let mut output =
            VideoOutput::<T>::new(key, self.transform(spec).element(), choice, spec.cache_side)?;
        (output.marks_padding, output.finds_all_damage) =
            (!own.no_mask, self.options.find_all_damage);
        Ok(Box::new(output))
    }
}
