//! Arrays, token files and synthetic data.

use super::guesser::{Guess, Guesser};
use crate::error::require;
use crate::folder::{by_folder, doubt_about};
use crate::message::option;
use crate::open::input::{FolderInput, Input};
use crate::open::options::ImageSpec;
use crate::open::spec::{ContainerSpec, FileSpec, FolderSpec, OutputSpec};
use crate::record::Key;
use crate::storage::kinds::extension;
use crate::storage::{Files, Kind, Listing};
use crate::text::TokenFile;
use crate::values::{Classes, LabelRule};
use crate::{DType, Error, Result};

pub(super) fn synthetic(mut guesser: Guesser<'_>) -> Result<Guess> {
    let unused = &mut guesser.unused;
    let samples = unused.samples.take().unwrap_or(10_000);
    let size = unused.size.take().unwrap_or(ImageSpec::SIZE);
    let delay_ms = unused.delay.take().map(|delay| 1e3 * delay.as_secs_f64());
    guesser.finish(ContainerSpec::Synthetic { samples, size, delay_ms }, Input::Nothing)
}

pub(super) fn tokens(
    mut guesser: Guesser<'_>,
    listing: Listing,
    dtype_of: fn(&Files) -> Result<DType>,
) -> Result<Guess> {
    // Windows of a token file are packed already, so `pack` is accepted and does nothing.
    guesser.unused.pack = None;
    let (spec, files) = guesser.reads(&listing.source.clone(), TokenFile::files_in(listing)?);
    let length = guesser.unused.max_length.take().ok_or_else(|| {
        Error::config(format_args!(
            "{}: a file of tokens is read in windows; give their length with {}",
            files.describe(0),
            option("max_length")
        ))
    })?;
    guesser.finish(
        ContainerSpec::Tokens { files: spec, dtype: dtype_of(&files)?, length },
        Input::Files(files),
    )
}

pub(super) fn arrays(mut guesser: Guesser<'_>, listing: Listing) -> Result<Guess> {
    let is_array = |path: &str| Kind::of_name(path) == Some(Kind::Array);
    let has_named = listing.files.names().any(|name| is_array(&name));
    let source = listing.source.clone();
    let (spec, files) =
        guesser.reads(&source, listing.choose("array files", |path| !has_named || is_array(path))?);
    if files.len() > 1 {
        return one_for_each_sample(guesser, spec, files);
    }
    let (array, labels) = (guesser.unused.array.take(), guesser.options.labels.clone());
    let is_own_array = |name: &&str| {
        array.is_some() && !name.contains(['.', '/']) && !std::path::Path::new(name).exists()
    };
    let label_array =
        labels.as_ref().and_then(|labels| labels.to_str().filter(is_own_array)).map(str::to_owned);
    let label_file = labels.filter(|_| label_array.is_none());
    guesser.finish(
        ContainerSpec::Arrays { files: spec, array, label_array, label_file },
        Input::Files(files),
    )
}

fn one_for_each_sample(mut guesser: Guesser<'_>, spec: FileSpec, files: Files) -> Result<Guess> {
    require!(
        files.names().all(|name| extension(&name).eq_ignore_ascii_case("npy"))
            && guesser.options.labels.is_none(),
        "{} and {} more array files were named; name one, with its {}, or a folder with a .npy file for each sample",
        files.describe(0),
        files.len() - 1,
        option("labels")
    );
    let (_, names) = by_folder(&files, "array")?;
    if let Some(doubt) =
        doubt_about(guesser.source, &names).filter(|_| guesser.reference().is_none())
    {
        return Err(doubt);
    } else if names.is_empty() {
        guesser.note(format_args!(
            "each of the {} files is taken for one sample, without a label",
            files.len()
        ));
    } else {
        let classes = guesser
            .reference()
            .map_or_else(|| Classes::new(names.to_vec()), |own| own.classes.clone());
        guesser.labels_by(&[Key::FOLDER.to_owned()], LabelRule::Name(classes));
    }
    guesser.outputs.push(OutputSpec::Array { name: None, key: None });
    let input = FolderInput { files: files.into(), tables: Vec::new(), transcripts: None };
    guesser.finish(ContainerSpec::Folder(FolderSpec::of(spec)), Input::Folder(input))
}
