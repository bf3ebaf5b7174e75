//! A list of pictures, each with its annotations and its mask.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::annotations::{Annotations, Format, Sheet, Wanted};
use super::pairing::{By, pair, unpaired};
use super::{masks, reading};
use crate::error::require;
use crate::image::ImageFolder;
use crate::label::LabeledFiles;
use crate::memory::release_leftovers;
use crate::prepare::Loading;
use crate::storage::split_names::Splits;
use crate::storage::{Files, Listing, Medium, mixture, shown};
use crate::{Error, Result};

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
    /// Also gives each object's `keypoints`, from COCO JSON.
    pub keypoints: bool,
    /// A folder with a PNG for each picture, by the same stem, that has each pixel's class. It gives `mask`.
    pub masks: Option<PathBuf>,
    /// The class of padding in `mask`; 255 by default, or 0 if the masks have only 0 and 255.
    pub mask_fill: Option<i64>,
    /// Annotations and masks were made on pictures as they are stored, not as their EXIF tag turns
    /// them. It matters only where their size does not tell.
    pub before_exif: bool,
}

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
    pub(super) pictures: LabeledFiles,
    pub(super) targets: Targets,
    /// Its sheets are in the order of the pictures. The files are those that the sheets are from.
    pub(super) objects: Option<(Arc<Annotations>, Arc<Files>)>,
    /// The files, and each picture's number among them.
    pub(super) masks: Option<(Arc<Files>, Arc<[usize]>)>,
    notes: Vec<String>,
}

/// Pictures with only their labels, for a transform that [pads batches](crate::image::Transform::pad_batches).
impl From<ImageFolder> for AnnotatedFolder {
    fn from(pictures: ImageFolder) -> Self {
        Self {
            pictures: pictures.0,
            targets: Targets::default(),
            objects: None,
            masks: None,
            notes: Vec::new(),
        }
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
        Self::of_listing(Listing::of(pictures.as_ref())?, targets)
    }

    pub(crate) fn of_listing(listing: Listing, targets: &Targets) -> Result<Self> {
        let (place, mut pictures) = (listing.source.clone(), listing.files_of(Medium::Pictures)?);
        let classes = &targets.classes[..];
        let wanted = Wanted { outlines: targets.instance_masks, keypoints: targets.keypoints };
        require!(
            targets.annotations.is_some()
                || (targets.masks.is_some() && !wanted.outlines && !wanted.keypoints),
            "these targets need annotations (--annotations)"
        );
        let mut notes = Vec::new();
        let masks =
            targets.masks.as_deref().map(|source| masks::find(source, &mut pictures, &mut notes));
        let mut masks = masks.transpose()?;
        let mut objects = None;
        if let Some(source) = &targets.annotations {
            let (mut annotations, files) = reading::read(source, wanted)?;
            // Putting the sheets in order makes a second list of them.
            let of_sheet = |sheet: &Sheet| sheet.held_bytes() + size_of::<Sheet>() as u64;
            let mut loading = Loading::new("split the annotations into several files");
            let held = annotations.sheets.iter().map(of_sheet).sum::<u64>() + pictures.held_bytes();
            loading.grow_to(held).map_err(|cause| Error::at(shown(source), cause))?;
            let before = pictures.len();
            let needs_all =
                masks.is_none() && pictures.is_whole_folder() && !is_one_split_of(&place, source);
            let left_out = arrange(&mut annotations, source, &mut pictures, needs_all, &mut notes)?;
            if let Some((_, numbers)) = &mut masks {
                let kept = (0..before).filter(|picture| left_out.binary_search(picture).is_err());
                *numbers = kept.map(|picture| numbers[picture]).collect();
            }
            if !classes.is_empty() {
                annotations
                    .renumber(classes)
                    .map_err(|cause| Error::at(source.display(), cause))?;
            }
            notes.extend(remarks(&mut annotations));
            release_leftovers(held);
            objects = Some((Arc::new(annotations), Arc::new(files)));
        }
        let names = objects.as_ref().map_or(classes, |(annotations, _)| &annotations.classes);
        let pictures = LabeledFiles::unlabeled(pictures, names);
        mixture::refuse_several_splits(&place, &pictures.files, true)?;
        let mut targets = targets.clone();
        if let Some((files, _)) = masks.as_ref().filter(|_| targets.mask_fill.is_none()) {
            targets.mask_fill = Some(masks::fill_for(files)?);
        }
        Ok(Self { pictures, targets, objects, masks, notes })
    }

    /// The names of the classes, by label.
    pub fn classes(&self) -> &[String] {
        if self.objects.is_some() || self.masks.is_some() {
            &self.pictures.classes
        } else {
            self.pictures.class_names()
        }
    }

    /// What was left out or assumed. Each is one line.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The path of a picture.
    pub fn path(&self, index: usize) -> String {
        self.pictures.files.describe(index)
    }

    #[cfg(feature = "open")]
    pub(crate) fn files(&self) -> &Arc<Files> {
        &self.pictures.files
    }
}

/// Whether the pictures are one split, and the annotations those of all.
fn is_one_split_of(pictures: &Path, annotations: &Path) -> bool {
    let names_split = |path: &Path| {
        path.iter().rev().take(2).any(|part| Splits::in_name(&part.to_string_lossy()).is_one())
    };
    names_split(pictures) && !names_split(annotations)
}

/// Puts the sheets in the order of the pictures, and returns the pictures that it left out. With
/// `needs_all`, each sheet must have its picture.
fn arrange(
    annotations: &mut Annotations,
    source: &Path,
    pictures: &mut Files,
    needs_all: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let (shown, is_coco) = (shown(source), annotations.format == Format::Coco);
    let names: Vec<_> = annotations.sheets.iter().map(|sheet| &*sheet.name).collect();
    let paired = pair(pictures, &names, if is_coco { By::Name } else { By::Stem })?;
    let mut unpaired = unpaired(&paired, pictures, &shown, names.first().unwrap_or(&"nothing"))?;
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
    pictures.remove(&unpaired);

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
fn remarks(annotations: &mut Annotations) -> Vec<String> {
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
    let has_sides = |own: &[usize]| !own.iter().copied().eq(0..own.len());
    if annotations.objects().any(|object| !object.keypoints().is_empty())
        && !annotations.mirrored_keypoints.iter().any(|own| has_sides(own))
    {
        notes.push(
            "no keypoints are named as a left and a right one, so a flip swaps none".to_owned(),
        );
    }
    notes
}

debug_by_name!(AnnotatedFolder);
