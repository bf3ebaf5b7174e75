//! Pictures with annotations or masks, or of varying size.

use super::painter::{Painter, keeping, with_transform};
use crate::Result;
use crate::error::require;
use crate::image::{AnnotatedFolder, Targets};
use crate::open::Opened;
use crate::open::job::Job;
use crate::storage::Listing;

pub(in crate::open) fn annotated(mut job: Job<'_>, listing: Listing) -> Result<Opened> {
    let options = job.options;
    require!(
        options.tokenizer.is_none() && options.filter.is_none(),
        "--tokenizer and --where do not go with --annotations or --masks"
    );
    job.uses("instance-masks keypoints before-exif classes classes-from");
    if options.masks.is_some() {
        job.uses("mask-fill");
    }
    let targets = Targets {
        annotations: options.annotations.clone(),
        classes: job.reference.iter().flat_map(|own| own.classes.names()).cloned().collect(),
        instance_masks: options.instance_masks,
        keypoints: options.keypoints,
        masks: options.masks.clone(),
        mask_fill: options.mask_fill,
        before_exif: options.before_exif,
    };
    let folder = AnnotatedFolder::of_listing(listing, &targets)?;
    job.names_files(folder.files());
    job.inputs.push(folder.files().clone());
    folder.notes().iter().for_each(|note| job.note(note));
    let sources = [&targets.annotations, &targets.masks].into_iter().flatten();
    job.choice.label =
        Some(sources.map(|path| crate::storage::shown(path)).collect::<Vec<_>>().join(", "));
    let painter = Painter::for_files(&mut job)?;
    of_annotated(job, &folder, painter)
}

pub(super) fn of_annotated(
    job: Job<'_>,
    folder: &AnnotatedFolder,
    painter: Painter,
) -> Result<Opened> {
    let mut opened = with_transform!(painter, |transform| {
        let images = folder.transform(transform).keeping(&keeping(&job));
        job.dataset(images)
    })?;
    opened.classes = folder.classes().to_vec();
    Ok(opened)
}
