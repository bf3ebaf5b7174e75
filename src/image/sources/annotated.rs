//! A list of pictures, each with its annotations and its mask.

use std::path::Path;
use std::sync::Arc;

use super::datasets::{DatasetParts, file_keys};
use super::{AnnotatedImages, ImageFolder, masks};
use crate::error::require;
use crate::folder::{By, FileList, FolderRecords, pair};
use crate::image::annotated::annotations::{Annotations, Format, Sheet, Wanted};
use crate::image::annotated::{Scenes, reading};
use crate::image::{PixelElement, Targets, Transform};
use crate::memory::release_leftovers;
use crate::message::{in_rust, option, spelled};
use crate::prepare::Loading;
use crate::record::Records;
use crate::storage::split_names::Splits;
use crate::storage::{Files, Listing, Medium, mixture, shown};
use crate::{Error, Result};

/// Pictures for detection and segmentation. Clones share the lists.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # for part in ["images", "labels"] { std::fs::create_dir(folder.path().join(part))? }
/// # std::fs::copy("docs/gallery.png", folder.path().join("images/a.png"))?;
/// # std::env::set_current_dir(&folder)?;
/// # std::fs::write("labels/a.txt", "3 0.5 0.5 0.2 0.4")?;
/// use batchwell::Loader;
/// use batchwell::image::{AnnotatedFolder, Targets, Transform};
///
/// let mut targets = Targets::default();
/// targets.annotations = Some("labels".into());
/// let folder = AnnotatedFolder::open("images", &targets)?;
/// let loader = Loader::builder(folder.transform(Transform::new().resize(100, 100))).build()?;
/// let batch = loader.batch_of(&[0])?;
/// assert_eq!(batch.field("box_labels")?.slice::<i64>()?, [3]);
/// assert_eq!(batch.field("boxes")?.slice::<f32>()?[0].round(), 40.0);
/// # Ok::<(), batchwell::BoxError>(())
/// ```
#[derive(Clone)]
pub struct AnnotatedFolder {
    pub(crate) records: FolderRecords,
    /// None for pictures with only their labels.
    pub(crate) scenes: Option<Scenes>,
    notes: Vec<String>,
}

/// Pictures with only their labels, for a transform that [pads batches](crate::image::Transform::pad_batches).
impl From<ImageFolder> for AnnotatedFolder {
    fn from(pictures: ImageFolder) -> Self {
        let records = FolderRecords::of_own_keys(pictures.0, &file_keys(false));
        Self { records, scenes: None, notes: Vec::new() }
    }
}

impl AnnotatedFolder {
    /// Lists the pictures of a folder, a glob or a URL, and reads all their annotations. What it
    /// leaves out or assumes, it says in [`notes`](Self::notes).
    ///
    /// # Errors
    /// If a file cannot be listed or read, COCO JSON is broken, no picture has annotations or a mask, or
    /// a folder lacks a picture that has annotations.
    /// A mistake in one picture's annotations only makes that a bad sample.
    pub fn open(pictures: impl AsRef<Path>, targets: &Targets) -> Result<Self> {
        let (place, mut notes) = (pictures.as_ref(), Vec::new());
        let files = Listing::of(place)?.files_of(Medium::Pictures)?;
        let folder = Self::of_files(place, files, targets, &mut notes)?;
        Ok(Self { notes: notes.iter().map(|note| spelled(note, in_rust)).collect(), ..folder })
    }

    /// `place` is what the pictures were listed from.
    pub(crate) fn of_files(
        place: &Path,
        pictures: Files,
        targets: &Targets,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let keys = file_keys(targets.masks.is_some());
        let mask = keys.get(1).cloned();
        let allow_missing = may_lack_pictures(place, &pictures, targets);
        let mut records = FolderRecords::of_own_keys(FileList::unlabeled(pictures), &keys);
        let scenes =
            annotate(&mut records, Scenes::of_masks(targets.clone(), mask), allow_missing, notes)?;
        mixture::refuse_several_splits(place, &records.list.files, true)?;
        Ok(Self { records, scenes: Some(scenes), notes: Vec::new() })
    }

    /// The names of the classes, by label.
    pub fn classes(&self) -> &[String] {
        self.scenes.as_ref().map_or(self.records.list.class_names(), Scenes::classes)
    }

    /// What was left out or assumed. Each is one line.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The path of a picture.
    pub fn path(&self, index: usize) -> String {
        self.records.list.files.describe(index)
    }

    /// The dataset of these pictures after a transform, which their boxes, keypoints and masks follow.
    pub fn transform<T: PixelElement>(&self, transform: Transform<T>) -> AnnotatedImages<T> {
        match self.scenes.clone() {
            None => DatasetParts::of_list(&self.records.list, transform, None).build(),
            scenes => DatasetParts::new(self.records.clone(), transform, scenes).build(),
        }
    }
}

/// Pairs the records with the masks and the annotations that the targets name, and leaves out those
/// that have none. With `allow_missing`, annotations may be about other pictures too.
pub(crate) fn annotate(
    records: &mut FolderRecords,
    mut scenes: Scenes,
    allow_missing: bool,
    notes: &mut Vec<String>,
) -> Result<Scenes> {
    let targets = &mut scenes.targets;
    let wanted = Wanted { outlines: targets.instance_masks, keypoints: targets.keypoints };
    require!(
        targets.annotations.is_some()
            || (scenes.mask.is_some() && !wanted.outlines && !wanted.keypoints),
        "these targets need annotations ({})",
        option("annotations")
    );
    if let Some((source, key)) = targets.masks.as_ref().zip(scenes.mask.as_ref()) {
        masks::pair_masks(source, records, key, notes)?;
        if let Some(files) = records.files(key).filter(|_| targets.mask_fill.is_none()) {
            targets.mask_fill = Some(masks::fill_for(files)?);
        }
    }
    let Some(source) = &targets.annotations else { return Ok(scenes) };
    let (mut annotations, files) = reading::read(source, wanted, targets.yolo_names.as_deref())?;
    // Putting the sheets in order makes a second list of them.
    let of_sheet = |sheet: &Sheet| sheet.held_bytes() + size_of::<Sheet>() as u64;
    let mut loading = Loading::new("split the annotations into several files");
    let held =
        annotations.sheets.iter().map(of_sheet).sum::<u64>() + records.list.files.held_bytes();
    loading.grow_to(held).map_err(|cause| Error::at(shown(source), cause))?;
    let left_out = arrange(&mut annotations, source, &records.list.files, !allow_missing, notes)?;
    records.remove(&left_out);
    if !targets.classes.is_empty() {
        annotations
            .renumber(&targets.classes)
            .map_err(|cause| Error::at(source.display(), cause))?;
    }
    notes.extend(remarks(&mut annotations, wanted));
    release_leftovers(held);
    Ok(Scenes { objects: Some((Arc::new(annotations), Arc::new(files))), ..scenes })
}

/// Whether the pictures are only some of those that have annotations: those with a mask, those that a
/// glob names, or one split. For Ultralytics the pictures are the dataset, and its own have some labels to spare.
pub(crate) fn may_lack_pictures(place: &Path, pictures: &Files, targets: &Targets) -> bool {
    let names_split = |path: &Path| {
        path.iter().rev().take(2).any(|part| Splits::in_name(&part.to_string_lossy()).is_one())
    };
    let is_one_split =
        names_split(place) && !targets.annotations.as_deref().is_some_and(names_split);
    let is_of_ultralytics = targets
        .yolo_names
        .as_deref()
        .and_then(Path::extension)
        .is_some_and(|own| own == "yaml" || own == "yml");
    targets.masks.is_some() || !pictures.is_whole_folder() || is_one_split || is_of_ultralytics
}

/// Puts the sheets in the order of the pictures, and returns the pictures to leave out. With
/// `needs_all`, each sheet must have its picture.
fn arrange(
    annotations: &mut Annotations,
    source: &Path,
    pictures: &Files,
    needs_all: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let (shown, is_coco) = (shown(source), annotations.format == Format::Coco);
    let names: Vec<_> = annotations.sheets.iter().map(|sheet| &*sheet.name).collect();
    let by = if is_coco { By::Name } else { By::Stem };
    let (paired, mut unpaired) = pair(pictures, &names, by, &shown)?;
    if let Some(&first) = unpaired.first() {
        let (count, first) = (unpaired.len(), pictures.describe(first));
        notes.push(match is_coco {
            true => {
                format!("left out {count} pictures that {shown} does not list, such as {first}")
            }
            false => format!(
                "there is no file in {shown} for {count} of the pictures, such as {first}, so they have no objects"
            ),
        });
    }
    unpaired.retain(|_| is_coco);

    let mut sheets: Vec<_> =
        std::mem::take(&mut annotations.sheets).into_iter().map(Some).collect();
    for number in paired.into_iter().filter(|number| number.is_some() || !is_coco) {
        annotations
            .sheets
            .push(number.and_then(|number| sheets[number].take()).unwrap_or_default());
    }
    // A list of pictures, say, may lie among YOLO's files.
    let mut spare = sheets.iter().flatten().filter(|sheet| is_coco || !sheet.objects.is_empty());
    if let Some(Sheet { name, .. }) = spare.next() {
        let count = 1 + spare.count();
        if needs_all {
            let cause = format!(
                "it has annotations for {count} pictures that are not there, such as {name:?}; to load only those that are, \
                 name them with a glob, as in 'images/*'"
            );
            return Err(Error::at(shown, cause));
        }
        notes.push(format!(
            "{shown} has annotations for {count} pictures that are not loaded, such as {name:?}"
        ));
    }
    Ok(unpaired)
}

/// What a user should know of the objects.
fn remarks(annotations: &mut Annotations, wanted: Wanted) -> Vec<String> {
    let mut notes = std::mem::take(&mut annotations.notes);
    let is_flat = |[left, top, right, bottom]: [f32; 4]| left == right || top == bottom;
    match annotations.objects().filter(|object| is_flat(object.corners)).count() {
        0 => {}
        flat => notes.push(format!("{flat} boxes have no area, and are left out")),
    }
    match (annotations.objects().filter(|object| object.is_flagged).count(), annotations.format) {
        (0, _) => {}
        (count, Format::Coco) => {
            notes.push(format!("{count} boxes are crowds, which `box_crowd` marks"))
        }
        (count, _) => {
            notes.push(format!("{count} boxes are difficult, which `box_difficult` marks"))
        }
    }
    match annotations
        .objects()
        .filter(|object| wanted.outlines && object.outline().is_none())
        .count()
    {
        0 => {}
        bare => notes.push(format!(
            "{bare} objects are drawn only as boxes, so their `box_masks` are empty"
        )),
    }
    let has_sides = |own: &[usize]| !own.iter().copied().eq(0..own.len());
    if annotations.objects().any(|object| !object.keypoints().is_empty())
        && !annotations.mirrored_keypoints.iter().any(|own| has_sides(own))
    {
        notes.push(
            "no keypoints are named as a left and a right one, or paired by `flip_idx`, so a flip swaps none".to_owned(),
        );
    }
    notes
}

debug_by_name!(AnnotatedFolder);
