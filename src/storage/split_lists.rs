//! The lists by which a dataset states its splits: VOC's `ImageSets`, Food-101's `meta`, and those of
//! Speech Commands.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::mixture::last_part;
use super::split_names::Splits;
use super::{Files, Kind, Listing};
use crate::util::listing;
use crate::{BoxError, Error, Result, encoding};

/// The folders that hold the pictures where there are lists, and those that hold the lists.
const LAYOUTS: [(&str, &str); 3] = [
    ("JPEGImages", "ImageSets/Main"),
    ("JPEGImages", "ImageSets/Segmentation"),
    ("images", "meta"),
];
/// Whatever is in neither of these is for training.
const SPEECH_LISTS: [&str; 2] = ["validation_list.txt", "testing_list.txt"];
/// Long recordings to mix in, which are no class.
const SPEECH_NOISE: &str = "_background_noise_";

pub(crate) struct SplitLists {
    lists: Files,
    /// The folder below the source in which the listed files lie.
    folder: &'static str,
    is_speech: bool,
}

fn stem(path: &str) -> &str {
    path.rsplit_once('.').filter(|_| Kind::of_name(path).is_some()).map_or(path, |(stem, _)| stem)
}

impl SplitLists {
    /// `wants_masks` chooses among VOC's lists.
    pub fn of(listing: &Listing, wants_masks: bool) -> Option<Self> {
        let Listing { source, files } = listing;
        let mut lists = files.emptied();
        let paths = (0..files.len()).map(|number| files.name_bytes(number));
        paths
            .filter(|path| SPEECH_LISTS.iter().any(|name| name.as_bytes() == *path))
            .for_each(|path| lists.push(path));
        if !lists.is_empty() {
            return Some(Self { lists, folder: "", is_speech: true });
        }
        let root = files.local_root().map_or(source.clone(), |root| Path::new(".").join(root));
        let order = if wants_masks { [1, 0, 2] } else { [0, 1, 2] };
        order.into_iter().map(|number| LAYOUTS[number]).find_map(|(pictures, lists)| {
            let has_pictures = files.folders().iter().any(|own| own == pictures.as_bytes());
            let (dataset, folder): (PathBuf, _) = match has_pictures {
                true => (root.clone(), pictures),
                false if last_part(&root) != pictures => return None,
                false if files.local_root().is_some() => (root.join(".."), ""),
                // A look costs a request, and `images` is a usual name.
                false => (root.parent().filter(|_| lists != "meta")?.to_owned(), ""),
            };
            let is_list = |name: &str| {
                name.strip_suffix(".txt")
                    .is_some_and(|stem| !Splits::as_whole_name(stem).is_empty())
            };
            let lists = Files::find(dataset.join(lists), |name| name.ends_with(".txt")).ok()?;
            (0..lists.len()).any(|number| is_list(&lists.name(number))).then_some(Self {
                lists,
                folder,
                is_speech: false,
            })
        })
    }

    fn names(&self) -> Vec<String> {
        if self.is_speech {
            return ["train", "validation", "test"].map(str::to_owned).into();
        }
        let names = (0..self.lists.len())
            .map(|number| self.lists.name(number).trim_end_matches(".txt").to_owned());
        names.filter(|name| !Splits::as_whole_name(name).is_empty()).collect()
    }

    /// Fails if a whole folder has lists of several splits.
    pub fn refuse_all_at_once(&self, source: &Listing) -> Result<()> {
        if !source.files.is_whole_folder() || self.names().len() < 2 {
            return Ok(());
        }
        let (shown, list) = (source.shown(), self.lists.describe(0));
        let all = if self.is_speech { "[a-z]*".to_owned() } else { format!("{}/*", self.folder) };
        Err(Error::config(format_args!(
            "{shown}: {list} and the lists beside it state the splits {}; take one with --split, or all with '{}/{}'",
            listing(self.names()),
            shown.trim_end_matches('/'),
            all.trim_start_matches('/')
        )))
    }

    /// The files in a list, without their extensions.
    fn read(&self, number: usize) -> Result<HashSet<String>> {
        let read = || {
            let mut bytes = Vec::new();
            self.lists.open(number)?.reader(0).read_to_end(&mut bytes)?;
            let lines = encoding::decode(&bytes)?
                .split(['\n', '\r'])
                .map(|line| line.trim().trim_start_matches("./"));
            Ok(lines
                .filter(|line| !line.is_empty())
                .map(|line| stem(line).replace('\\', "/"))
                .collect())
        };
        read().map_err(|cause: BoxError| Error::at(self.lists.describe(number), cause))
    }

    /// The files of one split. None if there is no list for it.
    pub fn narrow(&self, whole: &Listing, split: &str) -> Result<Option<Listing>> {
        let (wanted, numbers) = (Splits::in_name(split), 0..self.lists.len());
        let is_named =
            |number: &usize| self.lists.name(*number).eq_ignore_ascii_case(&format!("{split}.txt"));
        let of = if self.is_speech { Splits::in_name } else { Splits::as_whole_name };
        let is_alike = |number: &usize| wanted.is_one() && of(&self.lists.name(*number)) == wanted;
        let own = numbers.clone().find(is_named).or_else(|| numbers.clone().find(is_alike));
        let mut names = match own {
            Some(number) => self.read(number)?,
            None if self.is_speech && wanted == Splits::TRAINING => numbers
                .map(|number| self.read(number))
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect(),
            None => return Ok(None),
        };
        let mut narrowed = if self.folder.is_empty() {
            whole.clone()
        } else {
            Listing::of(&whole.source.join(self.folder))?
        };
        let (files, mut found) = (&mut narrowed.files, HashSet::new());
        let mut is_kept = |path: &str| match Kind::of_name(path) {
            Some(Kind::Picture | Kind::Audio) if own.is_some() => {
                found.extend(names.get(stem(path)).cloned());
                names.contains(stem(path))
            }
            Some(Kind::Picture | Kind::Audio) => {
                !names.contains(stem(path)) && !path.starts_with(SPEECH_NOISE)
            }
            _ => false,
        };
        let kept: Vec<_> =
            (0..files.len()).filter(|&number| is_kept(&files.name(number))).collect();
        files.select(&kept);
        files.forget_folder(SPEECH_NOISE);
        names.retain(|name| !found.contains(name));
        if let Some((number, first)) =
            own.zip(names.iter().min()).filter(|_| whole.files.is_whole_folder())
        {
            let cause = format!(
                "{} of the files that it lists are not in {}, such as {first:?}",
                names.len(),
                narrowed.shown()
            );
            return Err(Error::at(self.lists.describe(number), cause));
        }
        Ok(Some(narrowed))
    }
}
