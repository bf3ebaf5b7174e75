//! Where each record's objects and mask come from.

use std::path::PathBuf;
use std::sync::Arc;

use super::annotations::{Annotations, Sheet};
use super::placing::Placing;
use crate::image::decode::Original;
use crate::image::reader::contents;
use crate::image::scene::Scene;
use crate::order::fingerprint;
use crate::record::{Key, Record, Value};
use crate::storage::Files;
use crate::{Ahead, BoxError, Context, Error, SourceInfo, Stage};

/// The index that losses are usually told to ignore.
pub(in crate::image) const USUAL_MASK_FILL: i64 = 255;

/// What is to be learnt from each picture. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Targets {
    /// A COCO JSON file, or a folder of VOC XML or YOLO text files. It gives `boxes` and `box_labels`.
    pub annotations: Option<PathBuf>,
    /// Numbers the classes by this list: that of the training data, say. An object of another class is
    /// then an error. YOLO's numbers stay as they are, and get these names.
    pub classes: Vec<String>,
    /// Also draws each object's polygons or run-length mask, as `box_masks`.
    pub instance_masks: bool,
    /// Also gives each object's `keypoints`, from COCO JSON or YOLO's poses.
    pub keypoints: bool,
    /// The `.yaml` file or the list of names that describes YOLO's labels. By default, one of a usual name near them.
    pub yolo_names: Option<PathBuf>,
    /// A folder with a PNG for each picture, by the same stem, that has each pixel's class. It gives `mask`.
    pub masks: Option<PathBuf>,
    /// The class of padding in `mask`; 255 by default, or 0 if the masks have only 0 and 255.
    pub mask_fill: Option<i64>,
    /// Annotations and masks were made on pictures as they are stored, not as their EXIF tag turns
    /// them. It matters only where their size does not tell.
    pub before_exif: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Scenes {
    pub targets: Targets,
    /// Its sheets are in the order of the records. The files are those that the sheets are from.
    pub(in crate::image) objects: Option<(Arc<Annotations>, Arc<Files>)>,
    pub mask: Option<Key>,
}

impl Scenes {
    pub fn of_masks(targets: Targets, mask: Option<Key>) -> Self {
        Self { targets, objects: None, mask }
    }

    pub fn classes(&self) -> &[String] {
        self.objects.as_ref().map_or(&self.targets.classes, |(all, _)| &all.classes)
    }

    pub(super) fn mask_fill(&self) -> i64 {
        self.targets.mask_fill.unwrap_or(USUAL_MASK_FILL)
    }

    pub(super) fn sheet(&self, record: Record<'_>) -> Option<&Sheet> {
        self.objects.as_ref()?.0.sheets.get(record.index?)
    }

    pub(in crate::image) fn scene<'a, 'c: 'a>(
        &'a self,
        record: Record<'a>,
        original: Original,
        is_turned: bool,
        cx: &Context<'c>,
    ) -> Result<Scene<'a>, BoxError> {
        let placing = Placing { original, is_turned, before_exif: self.targets.before_exif };
        let mut scene = Scene::empty(original.size);
        if let Some(((all, files), sheet)) = self.objects.as_ref().zip(self.sheet(record)) {
            let placed = placing.objects(all, sheet, cx.arena);
            (scene.frame, scene.members) =
                placed.map_err(|cause| Error::at(files.describe(sheet.file), cause))?;
        }
        if let Some(key) = &self.mask {
            let read = || {
                cx.stage(Stage::Read);
                let file = contents(record.get(key)?, cx.arena)?;
                cx.stage(Stage::Decode);
                placing.mask(file, cx.arena)
            };
            let classes = read().map_err(|cause| match record.get(key) {
                Ok(Value::File(files, number)) => Error::at(files.describe(number), cause),
                _ => Error::at(format_args!("the mask {:?}", key.name), cause),
            })?;
            scene.mask = Some((classes, self.mask_fill()));
        }
        Ok(scene)
    }

    pub(in crate::image) fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        match self.mask.as_ref().map(|key| record.get(key)) {
            Some(Ok(Value::File(files, number))) => files.fetch_ahead(number),
            _ => Ahead::default(),
        }
    }

    pub(in crate::image) fn describe(&self, info: &mut SourceInfo) {
        if !self.classes().is_empty() {
            info.meaning.set_classes(self.classes());
        }
        if let Some((all, files)) = &self.objects {
            let held = all.sheets.iter().map(Sheet::held_bytes).sum::<u64>() + files.held_bytes();
            info.held_bytes = info.held_bytes.saturating_add(held);
            let counts = all.sheets.iter().map(|sheet| sheet.objects.len() as u64);
            info.fingerprint = fingerprint(counts.chain([info.fingerprint]));
        }
    }
}
