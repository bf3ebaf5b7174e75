//! Pictures with boxes, keypoints and masks.
//!
//! | Word | Meaning |
//! |---|---|
//! | Annotations | The objects of all pictures, as read from COCO, VOC or YOLO files |
//! | Sheet | Those of one picture, with the name that pairs them with it |
//! | Scene | Those of one picture while it is transformed, and its mask |

pub(super) mod annotations;
mod coco;
mod fields;
mod placing;
mod pythons_numbers;
pub(super) mod reading;
mod run_lengths;
mod scenes;
mod voc;
mod yolo;
pub(super) mod yolo_classes;

pub(super) use fields::TargetFields;
pub(crate) use scenes::Scenes;
pub use scenes::Targets;
pub(super) use scenes::USUAL_MASK_FILL;
