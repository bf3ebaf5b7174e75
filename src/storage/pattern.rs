//! Globs and brace patterns.

use globset::{GlobBuilder, GlobSet};

use crate::error::require;
use crate::{Error, Result};

const MAX_EXPANSIONS: usize = 1 << 22;

pub(super) fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Splits into the folder before the first special character, and the rest.
pub(super) fn split_at_pattern(source: &str) -> Option<(&str, &str)> {
    let special = source.find(['*', '?', '[', '{'])?;
    Some(
        source.split_at(
            source[..special].rfind(std::path::is_separator).map_or(0, |slash| slash + 1),
        ),
    )
}

/// Spells out `{a,b}` and `{00..12}`, which keeps its leading zeros.
pub(super) fn expand_braces(pattern: &str) -> Result<Vec<String>> {
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some((before, after)) = rest.split_once('{')
        && let Some((inside, after)) = after.split_once('}')
    {
        let numbers = inside.split_once("..").and_then(|(first, last)| {
            Some((first.parse::<usize>().ok()?..=last.parse::<usize>().ok()?, first.len()))
        });
        let choices: Vec<String> = match numbers {
            Some((range, width)) => {
                require!(!range.is_empty(), "the range {{{inside}}} in {pattern:?} counts down");
                range.take(MAX_EXPANSIONS + 1).map(|number| format!("{number:0width$}")).collect()
            }
            None => inside.split(',').map(str::to_owned).collect(),
        };
        let count = names.len().saturating_mul(choices.len());
        require!(count <= MAX_EXPANSIONS, "{pattern:?} names more than {MAX_EXPANSIONS} files");
        names = names
            .iter()
            .flat_map(|name| choices.iter().map(move |c| format!("{name}{before}{c}")))
            .collect();
        rest = after;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

/// Globs, any of which a path may match. One that matches a folder means the files in it.
pub(crate) struct Globs {
    whole: GlobSet,
    /// The folders on the way to a match.
    leading: GlobSet,
}

impl Globs {
    pub fn new(globs: &[String]) -> Result<Self> {
        let set = |globs: &mut dyn Iterator<Item = String>| {
            let built = globs.map(|glob| GlobBuilder::new(&glob).literal_separator(true).build());
            built.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new).map_err(Error::config)
        };
        let inside = |glob: &str| format!("{}/**", glob.trim_end_matches('/'));
        let mut whole = globs.iter().flat_map(|glob| [glob.clone(), inside(glob)]);
        let fronts =
            globs.iter().flat_map(|glob| glob.match_indices('/').map(|(at, _)| &glob[..at]));
        // A slash between brackets ends no folder's name.
        let mut leading =
            fronts.filter(|front| front.rfind('[') <= front.rfind(']')).map(str::to_owned);
        Ok(Self { whole: set(&mut whole)?, leading: set(&mut leading)? })
    }

    pub fn matches(&self, path: &str) -> bool {
        self.whole.is_match(path)
    }

    pub fn may_match_in(&self, folder: &str) -> bool {
        self.matches(folder) || self.leading.is_match(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::{Globs, expand_braces};

    #[test]
    fn only_folders_that_can_hold_a_match_are_entered() {
        let enters = |glob: &str| {
            let globs = Globs::new(&[glob.to_owned()]).unwrap();
            ["lost+found", "day=1", "day=1/a"].map(|folder| globs.may_match_in(folder))
        };
        assert_eq!(enters("*.csv"), [false; 3]);
        assert_eq!(enters("day=*/*.csv"), [false, true, false]);
        assert_eq!(enters("day=*"), [false, true, true]);
        assert_eq!(enters("**/*.csv"), [true; 3]);
        assert_eq!(enters("[^/]*.csv"), [false; 3]);
        let folders = Globs::new(&["*/".to_owned()]).unwrap();
        assert!(
            folders.may_match_in("a") && folders.matches("a/b.csv") && !folders.matches("b.csv")
        );
    }

    #[test]
    fn braces_keep_their_zeros_and_multiply() {
        assert_eq!(
            expand_braces("{a,b}-{09..10}.tar").unwrap(),
            ["a-09.tar", "a-10.tar", "b-09.tar", "b-10.tar"]
        );
        assert_eq!(expand_braces("{9..10}{").unwrap(), ["9{", "10{"]);
        assert!(expand_braces("{0..99999999999}").unwrap_err().to_string().contains("more than"));
    }
}
