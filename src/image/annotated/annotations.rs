//! The objects of all pictures, whatever format they came in.

use crate::image::outline::Outline;
use crate::values::Classes;
use crate::{Error, Result};

/// A larger number would make a list of classes that is mostly gaps.
pub(in crate::image) const MAX_CLASS_NUMBER: u32 = 65_535;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::image) enum Format {
    Coco,
    Voc,
    Yolo,
}

pub(in crate::image) struct Annotations {
    pub format: Format,
    pub sheets: Vec<Sheet>,
    pub classes: Vec<String>,
    /// By label, the keypoint that each becomes in a mirror.
    pub mirrored_keypoints: Vec<Box<[usize]>>,
    pub notes: Vec<String>,
}

/// The objects of one picture.
#[derive(Default)]
pub(in crate::image) struct Sheet {
    /// The picture's path as the annotations give it.
    pub name: Box<str>,
    /// The number of the file that it is from.
    pub file: usize,
    /// COCO's number for the picture.
    pub id: Option<i64>,
    pub stated_size: Option<(usize, usize)>,
    pub objects: Vec<Annotation>,
    /// The first thing that is wrong, with its place. It makes the picture a bad sample.
    pub fault: Option<Box<str>>,
}

pub(in crate::image) struct Annotation {
    pub label: u32,
    /// Left, top, right and bottom: in pixels, or for YOLO in shares of the width and height.
    pub corners: [f32; 4],
    /// Whether it is a crowd, or for VOC difficult.
    pub is_flagged: bool,
    /// Its line, or for COCO its place among all annotations, from 1.
    pub place: u32,
    pub details: Option<Box<Details>>,
}

#[derive(Default)]
pub(in crate::image) struct Details {
    pub outline: Option<Outline>,
    pub keypoints: Box<[[f32; 3]]>,
}

/// What is read besides boxes.
#[derive(Clone, Copy, Default)]
pub(in crate::image) struct Wanted {
    pub outlines: bool,
    pub keypoints: bool,
}

impl Format {
    pub fn place(self, place: u32) -> String {
        match self {
            Self::Coco => format!("annotation number {place}"),
            Self::Voc | Self::Yolo => format!("line {place}"),
        }
    }
}

/// Refuses corners that are no box in a picture of any size. A box without an area passes, and is dropped later.
pub(in crate::image) fn checked_box(corners: [f64; 4]) -> Result<[f32; 4], String> {
    match corners.map(|at| at as f32) {
        corners if !corners.iter().all(|at| at.is_finite()) => {
            Err("the box has a value that is not a finite number".to_owned())
        }
        [left, top, right, bottom] if left > right || top > bottom => Err(format!(
            "the box from ({left}, {top}) to ({right}, {bottom}) has a negative width or height"
        )),
        corners => Ok(corners),
    }
}

impl Annotation {
    pub fn outline(&self) -> Option<&Outline> {
        self.details.as_ref()?.outline.as_ref()
    }

    pub fn keypoints(&self) -> &[[f32; 3]] {
        self.details.as_ref().map_or(&[], |details| &details.keypoints)
    }

    pub fn held_bytes(&self) -> u64 {
        let details = self.details.as_ref().map_or(0, |_| 2 * size_of::<Details>());
        let outline = self.outline().map_or(0, Outline::held_bytes);
        (size_of::<Self>() + details + outline + size_of_val(self.keypoints())) as u64
    }
}

impl Sheet {
    pub fn fail(&mut self, cause: impl std::fmt::Display) {
        self.fault.get_or_insert_with(|| cause.to_string().into());
    }

    pub fn held_bytes(&self) -> u64 {
        let texts = self.name.len() + self.fault.as_deref().map_or(0, str::len);
        (size_of::<Self>() + 48 + texts) as u64
            + self.objects.iter().map(Annotation::held_bytes).sum::<u64>()
    }
}

impl Annotations {
    pub fn new(format: Format, sheets: Vec<Sheet>, classes: Vec<String>) -> Self {
        Self { format, sheets, classes, mirrored_keypoints: Vec::new(), notes: Vec::new() }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Annotation> {
        self.sheets.iter().flat_map(|sheet| &sheet.objects)
    }

    /// Numbers the classes by this list. YOLO's numbers stay, and only get these names.
    pub fn renumber(&mut self, names: &[String]) -> Result<()> {
        let given = Classes::new(names.iter().cloned());
        let number = |(old, name): (usize, &String)| match self.format {
            Format::Yolo if old < names.len() => Ok(old),
            Format::Yolo => {
                Err(format!("there is a class {old}, but only {} are named", names.len()))
            }
            _ => given.number(name),
        };
        let numbers: Vec<_> = self.classes.iter().enumerate().map(number).collect();
        let is_moved = |(own, given): &(&String, &String)| own != given && names.contains(own);
        if self.format == Format::Yolo
            && let Some((own, given)) = self.classes.iter().zip(names).find(is_moved)
        {
            return Err(Error::config(format_args!(
                "YOLO's labels are numbers, and the one that its own list calls {own:?} is {given:?} in the given classes; \
                 give the names in the list's order"
            )));
        }
        for object in self.sheets.iter_mut().flat_map(|sheet| &mut sheet.objects) {
            object.label = *numbers[object.label as usize].as_ref().map_err(Error::data)? as u32;
        }
        let mut mirrored = vec![Box::default(); names.len()];
        for (own, number) in std::mem::take(&mut self.mirrored_keypoints).into_iter().zip(numbers) {
            if let Ok(number) = number {
                mirrored[number] = own;
            }
        }
        self.mirrored_keypoints = mirrored;
        self.classes = names.to_vec();
        Ok(())
    }
}
