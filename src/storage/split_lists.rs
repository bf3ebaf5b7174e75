//! The lists by which a dataset states its splits: VOC's `ImageSets`, Food-101's `meta`, YOLO's
//! `train.txt`, CUB's, and those of Speech Commands.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::mixture::last_part;
use super::split_names::Splits;
use super::{Files, Kind, Listing};
use crate::message::{listing, option};
use crate::storage::encoding;
use crate::{BoxError, Error, Result};

/// The folders that hold the pictures where there are lists, and those that hold the lists.
const LAYOUTS: [(&str, &str); 3] = [
    ("JPEGImages", "ImageSets/Main"),
    ("JPEGImages", "ImageSets/Segmentation"),
    ("images", "meta"),
];
/// Long recordings to mix in, which are no class.
const SPEECH_NOISE: &str = "_background_noise_";
/// CUB numbers its pictures in the first, and gives each number a 1 for training in the second.
const NUMBERED_LISTS: [&str; 2] = ["images.txt", "train_test_split.txt"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// A list for each split, of names within the pictures' folder.
    Names,
    /// The same with paths from anywhere, and perhaps a label after each.
    Paths,
    Numbered,
    Speech,
}

pub(crate) struct SplitLists {
    lists: Files,
    /// The folder below the source in which the listed files lie.
    folder: &'static str,
    form: Form,
}

fn stem(path: &str) -> &str {
    path.rsplit_once('.').filter(|_| Kind::of_name(path).is_some()).map_or(path, |(stem, _)| stem)
}

/// A line's path within the folder `images`, without any label after it.
fn listed_path(line: &str) -> &str {
    let is_label = |(_, last): &(&str, &str)| last.parse::<i64>().is_ok();
    let path = line.rsplit_once([' ', '\t']).filter(is_label).map_or(line, |(path, _)| path);
    path.rsplit_once("images/").map_or(path, |(_, inside)| inside)
}

impl SplitLists {
    /// Whatever is in neither of these is for training.
    pub const OF_SPEECH: [&str; 2] = ["validation_list.txt", "testing_list.txt"];

    /// `wants_masks` chooses among VOC's lists.
    pub fn of(listing: &Listing, wants_masks: bool) -> Option<Self> {
        let Listing { source, files } = listing;
        let mut lists = files.emptied();
        let paths = (0..files.len()).map(|number| files.name_bytes(number));
        paths
            .filter(|path| Self::OF_SPEECH.iter().any(|name| name.as_bytes() == *path))
            .for_each(|path| lists.push(path));
        if !lists.is_empty() {
            return Some(Self { lists, folder: "", form: Form::Speech });
        }
        let root = files.local_root().map_or(source.clone(), |root| Path::new(".").join(root));
        let order = if wants_masks { [1, 0, 2] } else { [0, 1, 2] };
        order
            .into_iter()
            .map(|number| LAYOUTS[number])
            .find_map(|(pictures, lists)| {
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
                let has_list = lists.names().any(|name| is_list(&name));
                has_list.then_some(Self { lists, folder, form: Form::Names })
            })
            .or_else(|| Self::beside_images(files, &root))
    }

    /// The lists that lie right beside a local folder `images`.
    fn beside_images(files: &Files, root: &Path) -> Option<Self> {
        files.local_root()?;
        let (dataset, folder) = match files.folders().iter().any(|own| own == b"images") {
            true => (root.to_owned(), "images"),
            false if last_part(root) == "images" => (root.join(".."), ""),
            false => return None,
        };
        let is_numbered = NUMBERED_LISTS.iter().all(|name| dataset.join(name).is_file());
        let is_list = |name: &str| match is_numbered {
            true => NUMBERED_LISTS.contains(&name),
            false => !Splits::as_whole_name(name).is_empty(),
        };
        let lists = Files::find(dataset.join("*.txt"), is_list).ok()?;
        // A corpus of text has such names too.
        let head = (!lists.is_empty()).then(|| lists.open(0).ok()?.head(4096).ok())??;
        let first = String::from_utf8_lossy(&head)
            .trim_start()
            .split(['\n', '\r'])
            .next()?
            .replace('\0', "");
        let form = if is_numbered { Form::Numbered } else { Form::Paths };
        (is_numbered || Kind::of_name(listed_path(first.trim())) == Some(Kind::Picture))
            .then_some(Self { lists, folder, form })
    }

    fn names(&self) -> Vec<String> {
        match self.form {
            Form::Speech => return ["train", "validation", "test"].map(str::to_owned).into(),
            Form::Numbered => return ["train", "test"].map(str::to_owned).into(),
            Form::Names | Form::Paths => {}
        }
        let names = self.lists.names().map(|name| name.trim_end_matches(".txt").to_owned());
        names.filter(|name| !Splits::as_whole_name(name).is_empty()).collect()
    }

    /// Fails if a whole folder has lists of several splits.
    pub fn refuse_all_at_once(&self, source: &Listing) -> Result<()> {
        if !source.files.is_whole_folder() || self.names().len() < 2 {
            return Ok(());
        }
        let (shown, list) = (source.shown(), self.lists.describe(0));
        let all = if self.form == Form::Speech {
            "[a-z]*".to_owned()
        } else {
            format!("{}/*", self.folder)
        };
        Err(Error::config(format_args!(
            "{shown}: {list} and the lists beside it state the splits {}; take one with {}, or all with '{}/{}'",
            listing(self.names()),
            option("split"),
            shown.trim_end_matches('/'),
            all.trim_start_matches('/')
        )))
    }

    fn lines(&self, number: usize) -> Result<Vec<String>> {
        let read = || {
            let mut bytes = Vec::new();
            self.lists.open(number)?.reader(0).read_to_end(&mut bytes)?;
            let lines = encoding::decode(&bytes)?
                .split(['\n', '\r'])
                .map(|line| line.trim().trim_start_matches("./"));
            Ok(lines.filter(|line| !line.is_empty()).map(|line| line.replace('\\', "/")).collect())
        };
        read().map_err(|cause: BoxError| Error::at(self.lists.describe(number), cause))
    }

    /// The files in a list, without their extensions.
    fn read(&self, number: usize) -> Result<HashSet<String>> {
        let name = |line: &String| {
            stem(if self.form == Form::Paths { listed_path(line) } else { line }).to_owned()
        };
        Ok(self.lines(number)?.iter().map(name).collect())
    }

    /// The same for one side of [`NUMBERED_LISTS`].
    fn read_numbered(&self, is_training: bool) -> Result<HashSet<String>> {
        let (paths, sides) = (self.lines(0)?, self.lines(1)?);
        let side = if is_training { " 1" } else { " 0" };
        let numbers: HashSet<_> = sides.iter().filter_map(|line| line.strip_suffix(side)).collect();
        let listed = paths.iter().filter_map(|line| line.split_once(' '));
        Ok(listed
            .filter(|(number, _)| numbers.contains(number))
            .map(|(_, path)| stem(path).to_owned())
            .collect())
    }

    /// The files of one split. None if there is no list for it.
    pub fn narrow(&self, whole: &Listing, split: &str) -> Result<Option<Listing>> {
        let (wanted, numbers) = (Splits::in_name(split), 0..self.lists.len());
        let is_named =
            |number: &usize| self.lists.name(*number).eq_ignore_ascii_case(&format!("{split}.txt"));
        let of = if self.form == Form::Speech { Splits::in_name } else { Splits::as_whole_name };
        let is_alike = |number: &usize| wanted.is_one() && of(&self.lists.name(*number)) == wanted;
        let own = numbers.clone().find(is_named).or_else(|| numbers.clone().find(is_alike));
        let own = own.or((self.form == Form::Numbered
            && [Splits::TRAINING, Splits::TEST].contains(&wanted))
        .then_some(0));
        let mut names = match own {
            Some(_) if self.form == Form::Numbered => {
                self.read_numbered(wanted == Splits::TRAINING)?
            }
            Some(number) => self.read(number)?,
            None if self.form == Form::Speech && wanted == Splits::TRAINING => {
                let lists = numbers.map(|number| self.read(number)).collect::<Result<Vec<_>>>()?;
                lists.into_iter().flatten().collect()
            }
            None => return Ok(None),
        };
        let mut narrowed = if self.folder.is_empty() {
            whole.clone()
        } else {
            Listing::of(&whole.source.join(self.folder))?
        };
        let (files, mut found) = (&mut narrowed.files, HashSet::new());
        let is_kept = |path: &str| match Kind::of_name(path) {
            Some(kind) if kind.is_medium() && own.is_some() => {
                found.extend(names.get(stem(path)).cloned());
                names.contains(stem(path))
            }
            Some(kind) if kind.is_medium() => {
                !names.contains(stem(path)) && !path.starts_with(SPEECH_NOISE)
            }
            _ => false,
        };
        files.narrow_to(is_kept);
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
