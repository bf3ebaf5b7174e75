//! The one rule for files that lie beside data but are none.

/// The hidden folder that marks a Hudi table. A walk reports it, since it changes what the files beside it mean.
pub(super) const HUDI_FOLDER: &str = ".hoodie/";

/// Files that describe a dataset or a model: their extensions, and their names. The extension counts,
/// since `state.txt` may well be an article.
const DESCRIPTIONS: [(&[&str], &str); 3] = [
    (
        &["", "txt", "md"],
        "changelog checksums citation copying data_description dataset_card dataset_info \
         dataset_stats md5sums merges notice requirements sha256sums stats terms_of_use vocab",
    ),
    (
        &["json"],
        "added_tokens classes config croissant datapackage dataset_dict dataset_info dataset_infos \
         dataset_metadata meta metadata special_tokens_map state statistics stats tokenizer \
         tokenizer_config vocab",
    ),
    (
        &["csv", "tsv", "jsonl", "parquet"],
        "data_dictionary dataset_stats metadata sample_submission statistics stats",
    ),
];
/// These may go on, as in `LICENSE-MIT.txt` and `README.dataset.txt`.
const NOTICES: [&str; 3] = ["licence", "license", "readme"];

/// What archivers, editors and desktops leave behind. It is never listed.
pub(crate) fn is_litter(name: &[u8]) -> bool {
    name.starts_with(b".") || name == b"__MACOSX" || name.eq_ignore_ascii_case(b"Thumbs.db")
}

/// Spark and its kin start with `_` what is not data: `_SUCCESS` and `_temporary/`.
pub(crate) fn is_set_aside(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('_') && !part.contains('='))
}

/// Whether a name is that of a licence, a README, statistics or the like. Such a file is left out
/// only where there are others of its kind.
pub(crate) fn is_description(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase().replace('-', "_");
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_notice = |notice: &&str| match stem.strip_prefix(notice).map(str::as_bytes) {
        Some([]) => true,
        // `license_plates.csv` and `readme_017.txt` are data.
        Some([b'_' | b'.', next, ..]) => {
            matches!(extension, "" | "txt" | "md") && !next.is_ascii_digit()
        }
        _ => false,
    };
    let is_listed = |(extensions, names): &(&[&str], &str)| {
        extensions.contains(&extension) && names.split(' ').any(|name| name == stem)
    };
    DESCRIPTIONS.iter().any(is_listed)
        || NOTICES.iter().any(is_notice)
        || (extension == "json" && stem.ends_with("_stats"))
}
