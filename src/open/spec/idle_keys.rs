//! A spec that was written by hand may have a key that would do nothing beside its others.

use super::{ContainerSpec, OutputSpec, Spec};
use crate::audio::Features;
use crate::error::require;
use crate::image::video::Stride;
use crate::open::options::{AudioSpec, ImageSpec, TextSpec, VideoSpec};
use crate::open::{Access, Preset};
use crate::{Error, Result};

/// Whether a rule is broken, and the rule.
type Rules = Vec<(bool, &'static str)>;

impl Spec {
    pub(in crate::open) fn refuse_idle_keys(&self) -> Result<()> {
        let of_outputs = self.outputs.iter().enumerate().map(|(number, output)| {
            let rules = match output {
                OutputSpec::Image(image) => of_image(image),
                OutputSpec::Audio(audio) => of_audio(audio),
                OutputSpec::Text(text) => of_text(text),
                OutputSpec::Value { content, .. } => {
                    vec![(
                        !content.is_string(),
                        "a value is `text`, `bytes` or `json`; others are `numbers`",
                    )]
                }
                _ => Vec::new(),
            };
            let place = match output.given_name() {
                Some(name) => format!("the field {name:?}"),
                None => format!("in the spec, at outputs[{number}]"),
            };
            (place, rules)
        });
        for (place, rules) in
            of_outputs.chain([("in the spec, at container".to_owned(), self.of_container())])
        {
            if let Some((_, rule)) = rules.iter().find(|(is_broken, _)| *is_broken) {
                return Err(Error::config(format_args!("{place}: {rule}")));
            }
        }
        Ok(())
    }

    /// `pack_seed` and `access` are also set by a loader's settings, whatever the source. So they
    /// are checked only in the spec as it was written, before options are added.
    pub(in crate::open) fn refuse_idle_reading(&self) -> Result<()> {
        require!(
            self.reading.pack_seed.is_none() || self.packed_text().is_some(),
            "in the spec, at reading: `pack_seed` needs `pack`"
        );
        require!(!self.is_folder_as_stream(), "in the spec, at reading: a folder is no stream");
        Ok(())
    }

    pub(super) fn is_folder_as_stream(&self) -> bool {
        matches!(self.container, ContainerSpec::Folder(_)) && self.reading.access == Access::Stream
    }

    fn of_container(&self) -> Rules {
        match &self.container {
            ContainerSpec::Folder(own) => vec![
                (
                    own.transcripts.is_some()
                        && (!own.metadata.is_empty() || self.reading.filter.is_some()),
                    "`transcripts` goes with neither `metadata` nor `where`",
                ),
                (own.path_key.is_some() && own.metadata.is_empty(), "`path_key` needs `metadata`"),
            ],
            ContainerSpec::Arrays { label_array: Some(_), label_file: Some(_), .. } => {
                vec![(true, "give `label_array` or `label_file`, not both")]
            }
            _ => Vec::new(),
        }
    }
}

fn of_image(own: &ImageSpec) -> Rules {
    let has_preset = own.size.is_some() || own.transform.is_some();
    let has_bounds = own.max_size.is_some() || own.pad_multiple.is_some();
    let mut rules = vec![
        (own.steps.is_some() && has_preset, "`steps` takes the place of `size` and `transform`"),
        (
            !own.buckets.is_empty() && has_preset,
            "`buckets` takes the place of `size` and of a preset",
        ),
        (own.random_crop && own.buckets.is_empty(), "`random_crop` needs `buckets`"),
        (
            own.name.is_none() && (own.follows.is_some() || !own.buckets.is_empty()),
            "`follows` and `buckets` need a `name`",
        ),
        (
            has_bounds && own.transform != Some(Preset::Varying),
            "`max_size` and `pad_multiple` need the transform `varying`",
        ),
    ];
    rules.push((
        own.views.is_some() && !own.offsets.is_empty(),
        "give `views` or `offsets`, not both",
    ));
    rules.extend(own.video.iter().flat_map(|video| of_video(own, video)));
    if let Some(targets) = &own.targets {
        let (has_key, wants_objects) =
            (targets.mask_key.is_some(), targets.instance_masks || targets.keypoints);
        rules.extend([
            (has_key && targets.masks.is_some(), "give `masks` or `mask_key`, not both"),
            (
                has_key && targets.mask_fill.is_none(),
                "`mask_key` needs `mask_fill`: 255 as a rule, or 0 if 255 is the object",
            ),
            (
                wants_objects && targets.annotations.is_none(),
                "`instance_masks` and `keypoints` need `annotations`",
            ),
        ]);
    }
    rules
}

fn of_video(image: &ImageSpec, own: &VideoSpec) -> Rules {
    let has_stretch = own.stretch_keys() != [None; 3];
    vec![
        (
            image.views.is_some() || image.targets.is_some() || !image.buckets.is_empty(),
            "a video has no `views`, `buckets`, boxes or masks",
        ),
        (
            image.jpeg_index || image.ignore_exif || image.reduced_decode,
            "`jpeg_index`, `ignore_exif` and `reduced_decode` are not for video",
        ),
        (own.duration_key.is_some() && own.start_key.is_none(), "`duration_key` needs `start_key`"),
        (own.fps.is_some() && own.stride.is_some(), "give `fps` or `stride`, not both"),
        (
            own.stride == Some(Stride::Spread) && own.start.is_some(),
            "frames that are spread have no `start`",
        ),
        (
            own.time_key.is_some() && (own.chooses_frames() || has_stretch),
            "each row has one frame here, so `offsets` take the place of `frames`, `stride`, `fps` and `start`",
        ),
        (
            own.time_key.is_none() && (!image.offsets.is_empty() || own.tolerance.is_some()),
            "`offsets` and `tolerance` need a `time_key`, which has the second of each row's frame",
        ),
    ]
}

fn of_audio(own: &AudioSpec) -> Rules {
    vec![
        (
            own.mels.is_some() && own.features.unwrap_or_default() == Features::None,
            "`mels` needs `features`",
        ),
        (own.follows.is_some() && own.name.is_none(), "`follows` needs a `name`"),
    ]
}

fn of_text(own: &TextSpec) -> Rules {
    let (has_lists, is_for_text) = (
        own.mask_key.is_some() || !own.lists.is_empty(),
        own.pair_key.is_some() || own.chat_template.is_some(),
    );
    let shapes_rows = own.name.is_some()
        || own.pad_value.is_some()
        || own.pad_to.or(own.pad_multiple).is_some()
        || own.pad_left
        || own.no_mask
        || own.add_generation_prompt;
    vec![
        (
            own.holds_ids && is_for_text,
            "`holds_ids` goes with neither `pair_key` nor `chat_template`",
        ),
        (has_lists && !own.holds_ids, "`mask_key` and `lists` need `holds_ids`"),
        (own.end_token.is_some() && own.pack.is_none(), "`end_token` needs `pack`"),
        (
            own.add_generation_prompt && own.chat_template.is_none(),
            "`add_generation_prompt` needs `chat_template`",
        ),
        (
            own.pad_to.is_some() && own.pad_multiple.is_some(),
            "give `pad_to` or `pad_multiple`, not both",
        ),
        (
            own.pad_to.zip(own.max_length).is_some_and(|(width, most)| width < most),
            "`pad_to` is every batch's width, so `max_length` may be no more; `pad_multiple` rounds widths up",
        ),
        (
            own.pad_value.is_some() && (own.pad_id.is_some() || own.pad_token.is_some()),
            "give only one of `pad_value`, `pad_id` and `pad_token`",
        ),
        (own.pack.is_some() && shapes_rows, "packed rows have their own names, padding and mask"),
    ]
}
