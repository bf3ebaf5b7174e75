//! A model's files by its name on Hugging Face's Hub, through the cache that its own libraries share.

use std::path::{Component, Path, PathBuf};

use crate::Result;

/// The folder of the login and of the caches.
pub(super) fn hub_home() -> PathBuf {
    let caches = || path_in("XDG_CACHE_HOME").unwrap_or_else(|| home().join(".cache"));
    path_in("HF_HOME").unwrap_or_else(|| caches().join("huggingface"))
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

pub(super) fn path_in(variable: &str) -> Option<PathBuf> {
    let given = PathBuf::from(std::env::var_os(variable).filter(|own| !own.is_empty())?);
    Some(given.strip_prefix("~").map_or(given.clone(), |rest| home().join(rest)))
}

/// Whether a path is no file's, and is written as `OWNER/NAME` or `NAME` is. A slip in a local path is not.
pub(crate) fn is_model_name(path: &Path) -> bool {
    let parts: Vec<_> = path.components().collect();
    let is_plain = |part: &Component<'_>| {
        let is_allowed = |own: &u8| own.is_ascii_alphanumeric() || b"-_.".contains(own);
        matches!(part, Component::Normal(part) if part.as_encoded_bytes().iter().all(is_allowed))
    };
    (1..=2).contains(&parts.len())
        && parts.iter().all(is_plain)
        && !path.extension().is_some_and(|own| own == "json" || own == "jinja")
        && !Path::new(&parts[0]).exists()
}

/// The folder with those of `names` that a model has; it must have the first. Only what the cache
/// knows nothing of is asked for, so a model stays at the revision that is there.
pub(crate) fn model_folder(model: &Path, names: &[&str]) -> Result<PathBuf> {
    let model = model.to_string_lossy();
    let cache = path_in("HF_HUB_CACHE").unwrap_or_else(|| hub_home().join("hub"));
    let cache = ModelCache(cache.join(format!("models--{}", model.replace('/', "--"))));
    let mut commit =
        std::fs::read_to_string(cache.0.join("refs/main")).ok().map(|own| own.trim().to_owned());
    let is_known = |name: &&str| commit.as_ref().is_some_and(|commit| cache.knows(commit, name));
    let unknown: Vec<_> = names.iter().copied().filter(|name| !is_known(name)).collect();
    let is_offline = std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|own| ["1", "on", "yes", "true"].contains(&&*own.to_lowercase()));
    if !unknown.is_empty() && !is_offline {
        let fetched = cache.fetch(&model, commit.as_deref(), &unknown);
        commit = fetched.map_err(|cause| {
            crate::Error::at(
                format_args!("there is no file {model:?}, so it was taken for a model on the Hub"),
                cause,
            )
        })?;
    }
    let folder =
        commit.map(|commit| cache.folder(&commit)).filter(|own| own.join(names[0]).is_file());
    folder.ok_or_else(|| {
        let advice = match is_offline || !cfg!(feature = "hub") {
            true => {
                format!("get it with `hf download {model} --include '*.json' --include '*.jinja'`")
            }
            false => "in Python, give the tokenizer that transformers loads".to_owned(),
        };
        crate::Error::config(format_args!(
            "there is no file {model:?}, and no {} of a model by that name in {}; {advice}",
            names[0],
            cache.0.display()
        ))
    })
}

struct ModelCache(PathBuf);

impl ModelCache {
    fn folder(&self, commit: &str) -> PathBuf {
        self.0.join("snapshots").join(commit)
    }

    /// An empty file here says that the model has none of this name.
    fn mark_of_absence(&self, commit: &str, name: &str) -> PathBuf {
        self.0.join(".no_exist").join(commit).join(name)
    }

    fn knows(&self, commit: &str, name: &str) -> bool {
        self.folder(commit).join(name).is_file() || self.mark_of_absence(commit, name).is_file()
    }

    #[cfg(not(feature = "hub"))]
    fn fetch(
        &self,
        _: &str,
        commit: Option<&str>,
        _: &[&str],
    ) -> Result<Option<String>, crate::BoxError> {
        Ok(commit.map(str::to_owned))
    }

    /// Returns the commit that the files are of.
    #[cfg(feature = "hub")]
    fn fetch(
        &self,
        model: &str,
        known: Option<&str>,
        names: &[&str],
    ) -> Result<Option<String>, crate::BoxError> {
        use std::io::Write;

        const MOST_BYTES: u64 = 1 << 28;
        let save = |path: PathBuf, bytes: &[u8]| {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            let mut file = crate::AtomicFile::create(path)?;
            file.write_all(bytes)?;
            Ok::<_, crate::BoxError>(file.commit()?)
        };
        let url = format!("hf://models/{model}@{}/", known.unwrap_or("main"));
        let files = super::Files::find(url, |path| names.contains(&path))?;
        let commit = known.or(files.hub_commit()).ok_or("the Hub names no commit")?.to_owned();
        if !commit.bytes().all(|own| own.is_ascii_alphanumeric()) {
            return Err(format!("{commit:?} is no commit").into());
        }
        for name in names {
            match files.names().position(|own| own == *name) {
                Some(at) => {
                    save(self.folder(&commit).join(name), &files.open(at)?.head(MOST_BYTES)?)?
                }
                None => save(self.mark_of_absence(&commit, name), &[])?,
            }
        }
        save(self.0.join("refs/main"), commit.as_bytes())?;
        Ok(Some(commit))
    }
}
