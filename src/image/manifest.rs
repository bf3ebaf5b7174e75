//! Pictures and labels that a CSV file lists.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use super::ImageFolder;
use crate::label::{LabeledFiles, MAX_NUMBERED_CLASS};
use crate::table::{CsvOptions, Table};
use crate::{Error, Result};

/// pandas writes `2` as `2.0` once its column has had a gap.
fn whole_number(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

impl ImageFolder {
    /// Takes the pictures from two columns of a CSV file, in its order. Paths are relative to the
    /// file, unless they are absolute. Whole numbers are the labels themselves; any other labels
    /// are class names, numbered in byte order.
    ///
    /// # Errors
    /// If the file or a column cannot be read, a path or a label is empty, a label is negative, or
    /// the labels are fractions, which `batchwell::open` reads.
    pub fn from_csv(
        file: impl AsRef<Path>,
        options: &CsvOptions,
        path_column: &str,
        label_column: &str,
    ) -> Result<Self> {
        let table = Table::csv(&file, options)?;
        let (mut files, mut names, mut misfit) = (table.files().emptied(), Vec::new(), None);
        table.for_each_record([path_column, label_column], |record| {
            let record = record?;
            let (path, label) = (record.bytes(0)?.trim_ascii(), record.text(1)?.trim());
            if path.is_empty() || label.is_empty() {
                return Err(format!("{}: the path or the label is empty", record.place()).into());
            }
            if misfit.is_none()
                && whole_number(label).is_some_and(|n| !(0..=MAX_NUMBERED_CLASS).contains(&n))
            {
                misfit = Some(format!("{}: the label {label}", record.place()));
            }
            files.push_written(path);
            names.push(label.to_owned());
            Ok(ControlFlow::Continue(()))
        })?;
        let files = files.require_some(file.as_ref(), "pictures")?;
        if let Some(labels) = names
            .iter()
            .map(|name| Some(whole_number(name)? as u32))
            .collect::<Option<Arc<[u32]>>>()
        {
            if let Some(misfit) = misfit {
                let file = table.files().describe(0);
                return Err(Error::data(format_args!(
                    "{file}: {misfit} is not from 0 to {MAX_NUMBERED_CLASS}; renumber the classes, or name them"
                )));
            }
            let last = labels.iter().copied().max().unwrap_or(0);
            let classes: Vec<_> = (0..=last).map(|label| label.to_string()).collect();
            return Ok(Self(LabeledFiles::new(files, labels, &classes)));
        }
        if names.iter().all(|name| name.parse::<f64>().is_ok()) {
            return Err(Error::data(format_args!(
                "{}: the labels in {label_column:?} are fractions, not classes; `batchwell::open` reads those",
                table.files().describe(0)
            )));
        }
        let classes: Arc<[String]> =
            names.iter().collect::<BTreeSet<_>>().into_iter().cloned().collect();
        let labels =
            names.iter().map(|name| classes.partition_point(|class| class < name) as u32).collect();
        Ok(Self(LabeledFiles::new(files, labels, &classes)))
    }
}
