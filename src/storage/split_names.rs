//! Which split of a dataset the name of a file or a folder stands for.

/// The names that each split goes by.
const SPLITS: [&[&str]; 4] = [
    &["train", "training", "trn"],
    &["val", "valid", "validation", "dev", "eval", "evaluation"],
    &["test", "testing", "tst", "testa", "testb", "holdout", "heldout"],
    &["unsupervised", "unlabeled", "unlabelled"],
];

/// Some of [`SPLITS`], with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Splits(u8);

impl Splits {
    pub const TRAINING: Self = Self(1);
    pub const VALIDATION: Self = Self(2);
    pub const TEST: Self = Self(4);

    /// Those that a name such as `c4-train.00001-of-01024.json`, `val2017` or `trainval` has as words.
    pub fn in_name(name: &str) -> Self {
        Self(words(name).fold(0, |all, word| all | Self::in_word(word).0))
    }

    pub fn in_word(word: &str) -> Self {
        let after = |name: &str| {
            Some(
                &word[word.get(..name.len()).filter(|own| own.eq_ignore_ascii_case(name))?.len()..],
            )
        };
        let joined = |bit: usize, rest: &str| match Self::in_word(rest) {
            _ if ["", "set", "data"].iter().any(|end| rest.eq_ignore_ascii_case(end)) => 1 << bit,
            Self(0) => 0,
            Self(others) => others | 1 << bit,
        };
        let names = SPLITS
            .iter()
            .enumerate()
            .flat_map(|(bit, names)| names.iter().map(move |name| (bit, name)));
        Self(names.filter_map(|(bit, name)| Some(joined(bit, after(name)?))).max().unwrap_or(0))
    }

    /// The same if the name has nothing else but numbers and extensions.
    pub fn as_whole_name(name: &str) -> Self {
        let stem = name.split('.').next().unwrap_or(name);
        let is_bare = words(stem).all(|word| word == "of" || !Self::in_word(word).is_empty());
        if is_bare { Self::in_name(stem) } else { Self::default() }
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn is_one(self) -> bool {
        self.0.is_power_of_two()
    }

    pub fn is_within(self, others: Self) -> bool {
        self.0 & !others.0 == 0
    }

    /// Whether it is one split that a model must not be trained on.
    pub fn is_held_out(self) -> bool {
        self == Self::VALIDATION || self == Self::TEST
    }

    /// The names of one split.
    pub fn names(self) -> &'static [&'static str] {
        if self.is_one() { SPLITS[self.0.trailing_zeros() as usize] } else { &[] }
    }
}

/// The names that may stand for a split that the user asks for. `testa` and `testb` are two test sets, so
/// neither has any.
pub(crate) fn synonyms(split: &str) -> &'static [&'static str] {
    let is_one_of_two = ["testa", "testb"].iter().any(|own| own.eq_ignore_ascii_case(split));
    if is_one_of_two { &[] } else { Splits::in_word(split).names() }
}

/// The runs of letters in a name. A capital starts another if a small letter is next to it, as in `KDDTrainSet`.
pub(crate) fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|letter: char| !letter.is_ascii_alphabetic()).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let letters = rest.as_bytes();
            let is_small = |at: usize| letters.get(at).is_some_and(u8::is_ascii_lowercase);
            let starts_word = |&at: &usize| !is_small(at) && (is_small(at - 1) || is_small(at + 1));
            let word;
            (word, rest) =
                rest.split_at((1..letters.len()).find(starts_word).unwrap_or(letters.len()));
            (!word.is_empty()).then_some(word)
        })
    })
}

/// A file's name without its extensions, its numbers and its hashes. The parts of one table have the same.
pub(crate) fn family(name: &str) -> String {
    let stem = super::kinds::without_compression(name);
    let stem = stem.rsplit_once('.').map_or(stem, |(stem, _)| stem).to_lowercase();
    let is_hash = |run: &str| {
        run.bytes().all(|byte| byte.is_ascii_hexdigit())
            && (run.len() >= 4 || run.contains(char::is_numeric))
    };
    let is_version =
        |run: &str| run.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok());
    let runs = stem
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|run| !is_hash(run) && *run != "of");
    let kept =
        runs.map(
            |run| if is_version(run) { run.to_owned() } else { run.replace(char::is_numeric, "") },
        );
    kept.filter(|run| !run.is_empty()).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_names_a_split_but_a_part_of_one_does_not() {
        let cases = [
            ("c4-train.00001-of-01024.json", 1),
            ("val2017", 2),
            ("TestData.csv", 4),
            ("trainval.txt", 3),
            ("train_test_split", 5),
            ("trainer_state.json", 0),
            ("KDDTrain+.csv", 1),
            ("latest", 0),
            ("values.csv", 0),
        ];
        assert_eq!(cases.map(|(name, _)| (name, Splits::in_name(name).0)), cases);
    }

    #[test]
    fn the_parts_of_a_table_are_one_family() {
        assert_eq!(
            family("train-00000-of-00002-2a1df75c6bce91ab.parquet"),
            family("train-00001-of-00002-f0.parquet")
        );
        assert_ne!(family("train_sft-00000.parquet"), family("train_gen-00000.parquet"));
        assert_ne!(family("train_v1.csv"), family("train_v2.csv"));
    }
}
