//! YOLO's text, a file for each picture. A line has a class, and then a box's centre and size, or the
//! corners of a polygon, in shares of the picture's width and height.

use super::annotations::{Annotation, Details, MAX_CLASS_NUMBER, Sheet, Wanted, checked_box};
use super::yolo_classes::Pose;
use crate::image::matrix::bounds_of;
use crate::image::outline::Outline;
use crate::storage::encoding::without_marks;

/// A box may overhang, but a number beyond these is in pixels, or something else altogether.
const SHARES: std::ops::RangeInclusive<f64> = -0.9..=1.9;

/// With a `pose`, the numbers after the box are keypoints.
pub(super) fn read(
    text: &str,
    sheet: &mut Sheet,
    wanted: Wanted,
    pose: Option<&Pose>,
) -> Result<(), String> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (place, line) in (1..).zip(lines) {
        let mut words = without_marks(line).split_whitespace();
        let Some(class) = words.next() else { continue };
        let shape = words.by_ref().take(if pose.is_some() { 4 } else { usize::MAX });
        let read = annotation(class, shape, place, wanted).and_then(|mut object| {
            if let Some(pose) = pose.filter(|_| wanted.keypoints) {
                object.details.get_or_insert_default().keypoints = keypoints(words, pose)?;
            }
            Ok(object)
        });
        sheet.objects.push(read.map_err(|cause| format!("line {place}: {cause}"))?);
    }
    Ok(())
}

fn numbers<'a>(words: impl Iterator<Item = &'a str>) -> Result<Vec<f64>, String> {
    words.map(|word| word.parse().map_err(|_| format!("{word:.40?} is not a number"))).collect()
}

/// In shares of the picture, with their visibility. Without one, only a point below 0 is missing.
fn keypoints<'a>(
    words: impl Iterator<Item = &'a str>,
    pose: &Pose,
) -> Result<Box<[[f32; 3]]>, String> {
    let (values, width) = (numbers(words)?, 2 + usize::from(pose.has_visibility));
    if values.len() != pose.points * width {
        return Err(format!(
            "it has {} numbers after the box, but `kpt_shape` asks for {}",
            values.len(),
            pose.points * width
        ));
    }
    let point = |own: &[f64]| match own
        .get(2)
        .copied()
        .unwrap_or(f64::from(own[0] >= 0.0 && own[1] >= 0.0))
    {
        0.0 => Ok([0.0; 3]),
        seen if seen.is_finite() && own[..2].iter().all(|at| SHARES.contains(at)) => {
            Ok([own[0], own[1], seen].map(|at| at as f32))
        }
        _ => {
            Err(format!("the keypoint {own:?} is not in shares of the picture's size, from 0 to 1"))
        }
    };
    values.chunks(width).map(point).collect()
}

fn annotation<'a>(
    class: &str,
    words: impl Iterator<Item = &'a str>,
    place: u32,
    wanted: Wanted,
) -> Result<Annotation, String> {
    // NumPy writes the class as a float too.
    let is_class =
        |number: &f64| number.fract() == 0.0 && (0.0..=MAX_CLASS_NUMBER.into()).contains(number);
    let label = class.parse().ok().filter(is_class);
    let label = label.ok_or_else(|| {
        format!("the class is {class:.40?}, not a number from 0 to {MAX_CLASS_NUMBER}")
    })?;
    let values = numbers(words)?;
    let is_polygon = values.len() >= 6 && values.len() % 2 == 0;
    if values.len() != 4 && !is_polygon {
        return Err(format!(
            "it has {} numbers after the class, but a box has 4, and a polygon 2 for each of 3 or more corners; confidences are not read, and keypoints need a .yaml with `kpt_shape`",
            values.len()
        ));
    } else if let Some(value) = values.iter().find(|value| !SHARES.contains(value)) {
        return Err(format!(
            "{value} is not a share of the picture's size, from 0 to 1; pixels are not read, and keypoints need a .yaml with `kpt_shape`"
        ));
    }
    let points = values.as_chunks::<2>().0;
    let corners = match *points {
        [[x, y], [width, height]] => {
            [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0]
        }
        _ => bounds_of(points.iter().map(|&[x, y]| (x, y))),
    };
    let details = || {
        Box::new(Details { outline: Some(Outline::Relative(points.into())), ..Details::default() })
    };
    Ok(Annotation {
        label: label as u32,
        corners: checked_box(corners)?,
        is_flagged: false,
        place,
        details: (wanted.outlines && is_polygon).then(details),
    })
}
