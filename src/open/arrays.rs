//! Arrays, token files and synthetic data.

use super::Opened;
use super::job::Job;
use super::reference::BY_FOLDERS;
use crate::array::{ArrayFile, FileDataset, SampleFiles};
use crate::error::require;
use crate::label::{self, Classes, LabelRule};
use crate::storage::kinds::extension;
use crate::storage::{Files, Kind, Listing};
use crate::text::TokenFile;
use crate::{DType, Error, Field, Result, Stage, from_fn};

pub(super) fn synthetic(mut job: Job<'_>) -> Result<Opened> {
    job.uses("size samples delay-ms");
    let (size, delay) = (job.options.picture_size(), job.options.delay);
    let layout =
        (Field::<f32, _>::new("image", [3, size, size]), Field::<i64, _>::new("label", []));
    let samples = job.options.samples.unwrap_or(10_000);
    job.dataset(from_fn(samples, layout, move |index, (image, mut label), cx| {
        if let Some(delay) = delay {
            cx.stage(Stage::Read);
            std::thread::sleep(delay);
            cx.stage(Stage::Transform);
        }
        cx.rng().fill(image.into_slice().ok_or("the row is not contiguous")?);
        label.fill(index as i64 % 1000);
        Ok(())
    }))
}

pub(super) fn tokens(mut job: Job<'_>, listing: Listing, dtype: DType) -> Result<Opened> {
    // Its windows are packed already.
    job.uses("max-length pack");
    let files = job.reads(TokenFile::files_in(listing)?);
    let length = job.options.max_length.ok_or_else(|| {
        Error::config(format_args!(
            "{}: a file of tokens is read in windows; give their length with --max-length",
            files.describe(0)
        ))
    })?;
    job.dataset(TokenFile::of_files(&files, dtype, length, length)?)
}

pub(super) fn arrays(mut job: Job<'_>, listing: Listing) -> Result<Opened> {
    let is_array = |path: &str| Kind::of_name(path) == Some(Kind::Array);
    let has_named = (0..listing.files.len()).any(|number| is_array(&listing.files.name(number)));
    let files = job.reads(listing.choose("array files", |path| !has_named || is_array(path))?);
    if files.len() > 1 {
        return one_for_each_sample(job, files);
    }
    job.uses("array");
    let options = job.options;
    let mut fields = vec![("data", ArrayFile::of_file(&files, 0, options.array.as_deref())?)];
    if let Some(labels) = &options.labels {
        let is_own_array =
            |name: &&str| options.array.is_some() && !name.contains(['.', '/']) && !labels.exists();
        fields.push(match labels.to_str().filter(is_own_array) {
            Some(name) => ("label", ArrayFile::of_file(&files, 0, Some(name))?),
            None => ("label", ArrayFile::open(labels)?),
        });
        job.choice.label = Some(crate::storage::shown(labels));
    }
    job.dataset(FileDataset::new(fields)?)
}

fn one_for_each_sample(mut job: Job<'_>, files: Files) -> Result<Opened> {
    let are_npy =
        (0..files.len()).all(|number| extension(&files.name(number)).eq_ignore_ascii_case("npy"));
    require!(
        are_npy && job.options.labels.is_none(),
        "{} and {} more array files were named; name one, with its --labels, or a folder with a .npy file for each sample",
        files.describe(0),
        files.len() - 1
    );
    let (mut labels, names) = label::by_folder(&files, "array")?;
    if let Some(doubt) = label::doubt_about(job.source, &names).filter(|_| job.reference.is_none())
    {
        return Err(doubt);
    } else if names.is_empty() {
        job.note(format_args!(
            "each of the {} files is taken for one sample, without a label",
            files.len()
        ));
        return job.dataset(SampleFiles::new(files, None)?);
    }
    let classes = job
        .reference
        .as_ref()
        .map_or_else(|| Classes::new(names.iter().cloned()), |reference| reference.classes.clone());
    if classes.names() != &*names {
        let renumber = |(number, &label): (usize, &u32)| {
            let label = classes.number(&names[label as usize]);
            label
                .map(|label| label as u32)
                .map_err(|cause| Error::at(files.describe(number), cause))
        };
        labels = labels.iter().enumerate().map(renumber).collect::<Result<_>>()?;
    }
    job.labels_by(BY_FOLDERS, LabelRule::Name(classes));
    job.dataset(SampleFiles::new(files, Some(labels))?)
}
