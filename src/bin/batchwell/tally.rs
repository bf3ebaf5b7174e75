//! How often each class of one field occurs.

use batchwell::open::{Opened, OutputKind};
use batchwell::{Batch, DynLayout, printable};
use serde_json::{Value, json};

use crate::console::say;
use crate::outcome::Outcome;

pub struct Tally {
    field: String,
    /// Whether the user named the field, so that it may be one of several.
    is_named: bool,
    /// Whether it counts objects, and not samples.
    is_of_boxes: bool,
    classes: Vec<(String, u64)>,
}

impl Tally {
    pub fn of_each_label(opened: &Opened) -> Vec<Self> {
        let mut tallies = Vec::new();
        for output in opened.outputs() {
            let is_of_boxes = output.kind != OutputKind::Label;
            let field = if is_of_boxes {
                format!("{}box_labels", output.prefix)
            } else {
                output.name.clone()
            };
            let classes =
                if output.is_named { opened.classes_of(&output.name) } else { opened.classes() };
            let classes = classes.iter().map(|name| (name.clone(), 0)).collect();
            if opened.source().fields().iter().any(|own| own.name() == field) {
                tallies.retain(|own: &Self| own.field != field);
                tallies.push(Self { field, is_named: output.is_named, is_of_boxes, classes });
            }
        }
        tallies
    }

    /// A label is the number of a class, or has one place for each.
    pub fn count(&mut self, batch: &Batch<DynLayout>) {
        let Ok(labels) = batch.field(&self.field) else { return };
        for &label in labels.slice::<i64>().unwrap_or_default() {
            self.classes.get_mut(label as usize).into_iter().for_each(|(_, count)| *count += 1);
        }
        for row in labels.slice::<f32>().unwrap_or_default().chunks(self.classes.len().max(1)) {
            self.classes
                .iter_mut()
                .zip(row)
                .for_each(|((_, count), &place)| *count += place as u64);
        }
    }

    pub fn to_json(&self) -> impl Iterator<Item = Value> {
        self.classes.iter().enumerate().map(|(label, (name, count))| {
            let mut class = json!({"label": label, "name": name, "samples": count});
            if self.is_named {
                class["field"] = self.field.as_str().into();
            }
            class
        })
    }

    pub fn say(&self) -> Outcome {
        let of_field =
            if self.is_named { format!(" of {}", printable(&self.field)) } else { String::new() };
        for (label, (name, count)) in self.classes.iter().enumerate() {
            // COCO's ids have gaps, which are named by their numbers.
            if !self.is_of_boxes || *count > 0 || *name != label.to_string() {
                say(format_args!("class {label}{of_field} {name:?}: {count}"))?;
            }
        }
        Ok(())
    }
}
