//! The files that name the classes of YOLO's labels: Ultralytics' YAML, and Darknet's list.

use std::path::Path;

use yaml_rust2::{Yaml, YamlLoader};

use super::annotations::MAX_CLASS_NUMBER;
use super::reading::contents;
use crate::storage::Files;
use crate::storage::encoding;
use crate::storage::kinds::extension;
use crate::{BoxError, Error, Result};

/// Such a file is looked for in so many folders, from that of the labels upward, as for `labels/train` or `train/labels`.
const FOLDERS_LOOKED_AT: usize = 3;
const USUAL_NAMES: [&str; 6] =
    ["data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.names", "classes.txt"];

#[derive(Default)]
pub(crate) struct YoloDescription {
    pub names: Vec<String>,
    /// If the numbers after a box are keypoints. They look just like a polygon's corners.
    pub pose: Option<Pose>,
}

pub(crate) struct Pose {
    pub points: usize,
    /// Whether each has a third number after its x and its y.
    pub has_visibility: bool,
    /// The point that each becomes in a mirror, if that is stated.
    pub mirrored: Box<[usize]>,
}

impl Pose {
    fn of_yaml(yaml: &Yaml) -> Result<Self, BoxError> {
        let numbers = |key: &str| {
            let number = |own: &Yaml| usize::try_from(own.as_i64()?).ok();
            yaml[key].as_vec().into_iter().flatten().map(number).collect::<Option<Box<[_]>>>()
        };
        let Some(&[points @ 1..=0xFFFF, width @ (2 | 3)]) = numbers("kpt_shape").as_deref() else {
            return Err("`kpt_shape` is not a count of points and then 2 or 3".into());
        };
        let fits = |own: &[usize]| {
            own.is_empty() || (own.len() == points && own.iter().all(|&other| other < points))
        };
        let mirrored = numbers("flip_idx")
            .filter(|own| fits(own))
            .ok_or("`flip_idx` does not have one point's number for each point")?;
        Ok(Self { points, has_visibility: width == 3, mirrored })
    }
}

impl YoloDescription {
    pub fn at(path: &Path) -> Result<Self> {
        Self::read(&Files::find(path, |_| true)?.require_some(path, "classes")?, 0)
    }

    pub fn read(files: &Files, number: usize) -> Result<Self> {
        let read = || {
            let bytes = contents(files, number)?;
            let text = encoding::decode(&bytes)?;
            if matches!(extension(&files.name(number)), "yaml" | "yml") {
                return Self::of_yaml(
                    YamlLoader::load_from_str(text)?.first().unwrap_or(&Yaml::Null),
                );
            }
            let lines = text.trim_end().lines().flat_map(|line| line.split('\r'));
            Ok(Self { names: lines.map(|name| name.trim().to_owned()).collect(), pose: None })
        };
        read().map_err(|cause: BoxError| Error::at(files.describe(number), cause))
    }

    fn of_yaml(yaml: &Yaml) -> Result<Self, BoxError> {
        let name = |value: &Yaml| match value {
            Yaml::String(name) | Yaml::Real(name) => Ok(name.clone()),
            Yaml::Integer(number) => Ok(number.to_string()),
            Yaml::Boolean(truth) => Ok(truth.to_string()),
            _ => Err("`names` holds something that is no name"),
        };
        let mut names = yaml["names"]
            .as_vec()
            .into_iter()
            .flatten()
            .map(name)
            .collect::<Result<Vec<_>, _>>()?;
        for (key, value) in yaml["names"].as_hash().into_iter().flatten() {
            let number =
                name(key)?.parse().ok().filter(|&number| number <= MAX_CLASS_NUMBER as usize);
            let number = number.ok_or("a key of `names` is no number of a class")?;
            names.extend((names.len()..=number).map(|gap| gap.to_string()));
            names[number] = name(value)?;
        }
        let pose = (!yaml["kpt_shape"].is_badvalue()).then(|| Pose::of_yaml(yaml));
        Ok(Self { names, pose: pose.transpose()? })
    }

    /// That which lies in or above a local folder of labels.
    pub fn near(labels: &Files) -> Result<Self> {
        let Some(root) =
            labels.local_root().and_then(|root| Path::new(".").join(root).canonicalize().ok())
        else {
            return Ok(Self::default());
        };
        for folder in root.ancestors().take(FOLDERS_LOOKED_AT) {
            // Ultralytics names the file for the dataset.
            let named = folder.join(folder.file_name().unwrap_or_default()).with_extension("yaml");
            let paths = USUAL_NAMES.iter().map(|name| folder.join(name)).chain([named]);
            for path in paths.filter(|path| path.is_file()) {
                let own = Self::at(&path)?;
                if own.pose.is_some() || !own.names.is_empty() {
                    return Ok(own);
                }
            }
        }
        Ok(Self::default())
    }
}
