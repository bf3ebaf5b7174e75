//! Pictures with boxes, keypoints and masks.
//!
//! | Word | Meaning |
//! |---|---|
//! | Annotations | The objects of all pictures, as read from COCO, VOC or YOLO files |
//! | Sheet | Those of one picture, with the name that pairs them with it |
//! | Scene | Those of one picture while it is transformed, and its mask |

mod annotations;
mod coco;
mod dataset;
mod fields;
mod folder;
mod masks;
mod pairing;
mod placing;
mod reading;
mod run_lengths;
mod voc;
mod yolo;
mod yolo_classes;

pub use dataset::AnnotatedImages;
pub use folder::{AnnotatedFolder, Targets};
#[cfg(feature = "open")]
pub(crate) use reading::classes_of;
