//! A list of pictures, each with its annotations and its mask.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::annotations::{Annotations, Format, Sheet, Wanted};
use super::pairing::{By, pair};
use super::reading;
use crate::error::require;
use crate::image::ImageFolder;
use crate::label::LabeledFiles;
use crate::storage::kinds::extension;
use crate::storage::{Files, Listing, Medium};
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
    /// The class of padding in `mask`; 255 by default.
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
    /// If a file cannot be listed or read, COCO JSON is broken, or no picture has annotations or a mask.
    /// A mistake in one picture's annotations only makes that a bad sample.
    pub fn open(pictures: impl AsRef<Path>, targets: &Targets) -> Result<Self> {
        Self::of_files(Listing::of(pictures.as_ref())?.files_of(Medium::Pictures)?, targets)
    }

    pub(crate) fn of_files(mut pictures: Files, targets: &Targets) -> Result<Self> {
        let classes = &targets.classes[..];
        let wanted = Wanted { outlines: targets.instance_masks, keypoints: targets.keypoints };
        require!(
            targets.annotations.is_some()
                || (targets.masks.is_some() && !wanted.outlines && !wanted.keypoints),
            "these targets need annotations (--annotations)"
        );
        let mut notes = Vec::new();
        let masks =
            targets.masks.as_deref().map(|source| find_masks(source, &mut pictures, &mut notes));
        let mut masks = masks.transpose()?;
        let mut objects = None;
        if let Some(source) = &targets.annotations {
            let (mut annotations, files) = reading::read(source, wanted)?;
            let before = pictures.len();
            let left_out = arrange(&mut annotations, source, &mut pictures, &mut notes)?;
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
            objects = Some((Arc::new(annotations), Arc::new(files)));
        }
        let names = objects.as_ref().map_or(classes, |(annotations, _)| &annotations.classes);
        let pictures = LabeledFiles::unlabeled(pictures, names);
        Ok(Self { pictures, targets: targets.clone(), objects, masks, notes })
    }

    /// The names of the classes, by label.
    pub fn classes(&self) -> &[String] {
        &self.pictures.classes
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
    pub(crate) fn files(&self) -> &Files {
        &self.pictures.files
    }
}

/// Pictures without a mask are left out, as VOC has masks for only some.
fn find_masks(
    source: &Path,
    pictures: &mut Files,
    notes: &mut Vec<String>,
) -> Result<(Arc<Files>, Arc<[usize]>)> {
    let listing = Listing::of(source)?;
    let (shown, mut masks) = (listing.shown(), listing.files);
    masks.retain(|path| extension(path).eq_ignore_ascii_case("png"));
    let masks = masks.require_some(source, "masks, which must be PNG files")?;

    // The masks may lie among the pictures.
    let place = |files: &Files| {
        files.local_root().and_then(|root| Path::new(".").join(root).canonicalize().ok())
    };
    let paths = |files: &Files| -> Vec<PathBuf> {
        let root = place(files);
        let path = |n| {
            root.as_ref()
                .map_or_else(|| files.describe(n).into(), |root| root.join(&*files.name(n)))
        };
        (0..files.len()).map(path).collect()
    };
    let mask_paths: HashSet<_> = paths(&masks).into_iter().collect();
    let own = paths(pictures);
    pictures.remove(&(0..own.len()).filter(|&n| mask_paths.contains(&own[n])).collect::<Vec<_>>());
    require!(!pictures.is_empty(), "{shown}: these masks are the pictures themselves");

    let names: Vec<_> = (0..masks.len()).map(|number| masks.name(number)).collect();
    let paired = pair(pictures, &names, By::Stem)?;
    let unpaired = unpaired(&paired, pictures, &shown, &names[0])?;
    if let Some(&first) = unpaired.first() {
        let (count, first) = (unpaired.len(), pictures.describe(first));
        notes.push(format!(
            "left out {count} pictures that have no mask in {shown}, such as {first}"
        ));
    }
    pictures.remove(&unpaired);
    Ok((Arc::new(masks), paired.into_iter().flatten().collect()))
}

/// The pictures that found nothing. If that is all of them, the paths must be wrong.
fn unpaired(
    paired: &[Option<usize>],
    pictures: &Files,
    source: &str,
    example: &str,
) -> Result<Vec<usize>> {
    let unpaired: Vec<_> = (0..paired.len()).filter(|&picture| paired[picture].is_none()).collect();
    if unpaired.len() == paired.len() {
        return Err(Error::data(format_args!(
            "{source}: nothing there goes with a picture by name; it has {example:?}, and the first picture is {}",
            pictures.describe(0)
        )));
    }
    Ok(unpaired)
}

/// Puts the sheets in the order of the pictures, and returns the pictures that it left out.
fn arrange(
    annotations: &mut Annotations,
    source: &Path,
    pictures: &mut Files,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let (shown, is_coco) = (crate::storage::shown(source), annotations.format == Format::Coco);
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
    let mut spare = sheets.iter().flatten();
    if let Some(Sheet { name, .. }) = spare.next() {
        let count = 1 + spare.count();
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
