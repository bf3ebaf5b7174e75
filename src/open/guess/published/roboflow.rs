//! Those of Roboflow's exports that have a table in each split's folder. Its others are COCO's, VOC's or YOLO's.

use std::ops::ControlFlow;

use super::tree::{Tree, folder_and_name};
use super::{Selection, choosing, masks, pictures};
use crate::error::require;
use crate::message::listing;
use crate::open::Options;
use crate::record::{Container, Form, Keys};
use crate::storage::Listing;
use crate::table::Table;
use crate::{Error, Result};

/// It names the values of masks, or has a column of 0 and 1 for each class.
const CLASSES: &str = "_classes.csv";
const MASK_ENDING: &str = "_mask";
const UNREAD: [&str; 3] = ["_annotations.csv", "_annotations.txt", "_annotations.createml.json"];

pub(super) fn select(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let in_roots = |name: &str| {
        pictures::roots(tree)
            .into_iter()
            .map(|root| root + name)
            .filter(|path| tree.has(path))
            .collect::<Vec<_>>()
    };
    if let Some(path) = UNREAD.iter().find_map(|name| in_roots(name).pop()) {
        let cause =
            "boxes are not read in this form; export the dataset as COCO, YOLO or Pascal VOC";
        return Err(Error::at(crate::storage::shown(&tree.source(&path)), cause));
    }
    let tables = in_roots(CLASSES);
    if tables.is_empty() {
        return Ok(None);
    }
    let table = choosing::one(tree, options.split.as_deref(), &tables)?;
    let (root, mut options) = (folder_and_name(&table).0, options.clone());
    let listing = Listing::of(&tree.source(&table))?;
    let rows = Table::of_csv_files(listing.files.clone(), &options.csv)?;
    let columns = rows.known_keys();
    let Some((first, others)) = columns.split_first() else { return Ok(None) };
    if first != "Pixel Value" {
        let classes = in_order_of_training(tree, &tables, &table, others, &options)?;
        (options.column, options.label) = (Some(first.clone()), Some(classes.join(",")));
        return Ok(Some(Selection { listing, options }));
    }
    let (keys, mut named) =
        (Keys::of(&[first, others.first().unwrap_or(first)], Form::Text), Vec::new());
    rows.scan(&keys, &mut |_, record| {
        let record = record?;
        named.push((
            record.text(&keys[0])?.trim().to_owned(),
            record.text(&keys[1])?.trim().to_owned(),
        ));
        Ok(ControlFlow::Continue(()))
    })?;
    if named.iter().zip(0..).all(|((written, _), number)| written.parse() == Ok(number)) {
        masks::name_classes(&mut options, named.iter().map(|(_, name)| &**name));
    }
    options.masks = Some(tree.source(&format!("{root}*{MASK_ENDING}.png")));
    let selection = Selection { listing: tree.list(root)?, options };
    let mask_of = |stem: &str| {
        (!stem.ends_with(MASK_ENDING)).then(|| format!("{root}{stem}{MASK_ENDING}.png"))
    };
    pictures::require_partners(tree, &selection, "masks", mask_of)?;
    Ok(Some(selection))
}

/// The columns of the classes in `table`, which are `own`, in the order that the training split has them.
fn in_order_of_training(
    tree: &Tree<'_>,
    tables: &[String],
    table: &str,
    own: &[String],
    options: &Options,
) -> Result<Vec<String>> {
    let [training] = choosing::named_for("train", tables)[..] else { return Ok(own.to_vec()) };
    let files = Listing::of(&tree.source(training))?.files;
    let wanted: Vec<_> =
        Table::of_csv_files(files, &options.csv)?.known_keys().into_iter().skip(1).collect();
    require!(
        wanted.len() == own.len() && wanted.iter().all(|name| own.contains(name)),
        "{}: it has the classes {}, but the training split has {}; give both the same columns",
        crate::storage::shown(&tree.source(table)),
        listing(own),
        listing(&wanted)
    );
    Ok(wanted)
}
