//! Tells the format of annotations, and reads their files.

use std::io::Read;
use std::path::Path;

use super::annotations::{Annotations, Format, Sheet, Wanted};
use super::yolo_classes::YoloDescription;
use super::{coco, voc, yolo};
use crate::error::require;
use crate::message::option;
use crate::prepare::{Loading, Progress};
use crate::storage::encoding;
use crate::storage::kinds::{extension, without_compression};
use crate::storage::{Files, Listing, Sequential, is_description};
use crate::{BoxError, ByteSize, Error, ErrorKind, Result};

/// The limit on the file of annotations for one picture.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// labelImg and Darknet name the classes in this, one on each line.
const CLASSES_FILE: &str = "classes.txt";

/// The annotations, and the files that they are from.
pub(in crate::image) fn read(
    source: &Path,
    wanted: Wanted,
    yolo_names: Option<&Path>,
) -> Result<(Annotations, Files)> {
    let listing = Listing::of(source)?;
    let (shown, mut files) = (listing.shown(), listing.files);
    let has =
        |path: &str, known: &str| extension(without_compression(path)).eq_ignore_ascii_case(known);
    let is_labels = |path: &str| has(path, "txt") && !is_description(path);
    let annotations = if files.names().any(|path| has(&path, "xml")) {
        require!(
            !wanted.outlines,
            "{shown}: VOC files have no outlines; {} takes a folder of masks",
            option("masks")
        );
        files.retain(|path| has(path, "xml"));
        of_voc(&files)?
    } else if files.names().any(|path| is_labels(&path)) {
        files.retain(|path| is_labels(path) || path == CLASSES_FILE);
        of_yolo(&mut files, wanted, yolo_names)?
    } else {
        require!(
            files.len() == 1,
            "{shown}: annotations are one COCO JSON file, or a folder of VOC XML or YOLO text files"
        );
        let read = || coco::read(|| Sequential::open_text(&files.open(0)?, None), wanted);
        read().map_err(|cause| Error::at(files.describe(0), cause))?
    };
    // The files that could not be read may have the keypoints or outlines, and their faults say more than the checks below.
    if annotations.sheets.iter().any(|sheet| sheet.fault.is_some()) {
        return Ok((annotations, files));
    }
    require!(
        !wanted.keypoints || annotations.objects().any(|object| !object.keypoints().is_empty()),
        "{shown}: it has no keypoints, which are read from COCO JSON, and from YOLO's labels if their .yaml has `kpt_shape`"
    );
    require!(
        !wanted.outlines
            || annotations.objects().next().is_none()
            || annotations.objects().any(|object| object.outline().is_some()),
        "{shown}: it has boxes, but no polygon or other outline"
    );
    Ok((annotations, files))
}

#[cfg(feature = "open")]
pub(crate) fn classes_of(source: &Path) -> Result<Vec<String>> {
    if matches!(extension(&source.to_string_lossy()), "yaml" | "yml" | "names") {
        return Ok(YoloDescription::at(source)?.names);
    }
    Ok(read(source, Wanted::default(), None)?.0.classes)
}

fn of_voc(files: &Files) -> Result<Annotations> {
    let mut seen = voc::SeenClasses::new();
    // A tool on Windows may write the picture's path in its code page, and that is not read.
    let sheets =
        sheets(files, |bytes, sheet| voc::read(&String::from_utf8_lossy(bytes), sheet, &mut seen))?;
    let mut names: Vec<_> = seen.into_iter().collect();
    names.sort_unstable_by_key(|(_, number)| *number);
    let mut names: Vec<_> = names.into_iter().map(|(name, _)| name).collect();
    let mut annotations = Annotations::new(Format::Voc, sheets, names.clone());
    names.sort_unstable();
    annotations.renumber(&names).map(|()| annotations)
}

fn of_yolo(files: &mut Files, wanted: Wanted, described_in: Option<&Path>) -> Result<Annotations> {
    let YoloDescription { mut names, pose } =
        described_in.map_or_else(|| YoloDescription::near(files), YoloDescription::at)?;
    if let Some(number) = (0..files.len()).find(|&number| files.name(number) == CLASSES_FILE) {
        if described_in.is_none() {
            names = YoloDescription::read(files, number)?.names;
        }
        files.remove(&[number]);
    }
    let sheets = sheets(files, |bytes, sheet| {
        yolo::read(encoding::decode(bytes)?, sheet, wanted, pose.as_ref())
    })?;
    let mut annotations = Annotations::new(Format::Yolo, sheets, names);
    let count = annotations.objects().map(|object| object.label as usize + 1).max().unwrap_or(0);
    annotations.classes.extend((annotations.classes.len()..count).map(|number| number.to_string()));
    if let Some(pose) = pose.filter(|_| wanted.keypoints) {
        annotations.mirrored_keypoints = vec![pose.mirrored; annotations.classes.len()];
    }
    Ok(annotations)
}

/// A sheet for each file. One that cannot be understood is kept as a fault of its picture.
fn sheets(
    files: &Files,
    mut parse: impl FnMut(&[u8], &mut Sheet) -> Result<(), String>,
) -> Result<Vec<Sheet>> {
    let (mut sheets, mut bytes) = (Vec::new(), 0);
    let mut progress = Progress::new("reading annotations", files.len());
    let mut loading = Loading::new("name fewer of the files, with a glob");
    for (file, _fetching) in files.fetching_in_turn(0..files.len()) {
        progress.step(file)?;
        let mut sheet = Sheet { name: files.name(file).into(), file, ..Sheet::default() };
        let parsed = match contents(files, file) {
            Ok(text) => parse(&text, &mut sheet),
            Err(cause) => {
                let (message, error) = (cause.to_string(), Error::at(files.describe(file), cause));
                if error.kind() != ErrorKind::Data {
                    return Err(error);
                }
                Err(message)
            }
        };
        parsed.unwrap_or_else(|cause| sheet.fail(cause));
        sheet.objects.shrink_to_fit();
        bytes += sheet.held_bytes();
        loading.grow_to(bytes)?;
        sheets.push(sheet);
    }
    Ok(sheets)
}

pub(super) fn contents(files: &Files, number: usize) -> Result<Vec<u8>, BoxError> {
    let mut text = Vec::new();
    Sequential::open_text(&files.open(number)?, None)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut text)?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(format!(
            "it is over the limit of {} for one picture",
            ByteSize(MAX_FILE_BYTES)
        )
        .into());
    }
    Ok(text)
}
