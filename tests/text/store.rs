//! Tokens in the store on disk.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use batchwell::text::{Encoder, Packing, TextFiles, Texts, Tokenizer};
use batchwell::{BoxError, DiskStore, ErrorKind};

use crate::support::*;

/// Adds a number to each character, and counts its calls.
struct Shifted(u32, Arc<AtomicUsize>);

impl Tokenizer for Shifted {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        self.1.fetch_add(1, Relaxed);
        ids.extend(text.chars().map(|character| u32::from(character) + self.0));
        Ok(())
    }

    fn fingerprint(&self) -> Option<u64> {
        Some(self.0.into())
    }
}

/// One run with the folder's store: the rows as text, and how many texts were tokenised.
fn run(folder: &Folder, shift: u32, max_length: usize, packs: bool) -> (Vec<String>, usize) {
    let calls = Arc::new(AtomicUsize::new(0));
    let encoder = Encoder::new(Shifted(shift, calls.clone())).pad_id(0).max_length(max_length);
    let store = DiskStore::open(folder.root().join("store"), 1 << 20).unwrap();
    let texts = TextFiles::lines(folder.root().join("a.txt")).unwrap().index().unwrap();
    let rows = if packs {
        let packing = Packing::concatenate().cache_in(&store, 1 << 20);
        field(encoder.pack(texts, packing).unwrap(), "input_ids")
    } else {
        field(encoder.dataset(texts).unwrap().cache_in(&store, 1 << 20).unwrap(), "input_ids")
    };
    (rows.unwrap().iter().map(|ids| spell(ids)).collect(), calls.load(Relaxed))
}

#[test]
fn a_later_run_tokenises_nothing_unless_a_text_or_a_setting_has_changed() {
    let folder = Folder::new();
    folder.write("a.txt", "abc\nde\n");
    let expect = |rows: [&str; 2], calls| (rows.map(String::from).to_vec(), calls);
    assert_eq!(run(&folder, 0, 9, false), expect(["abc", "de"], 2));
    assert_eq!(run(&folder, 0, 9, false), expect(["abc", "de"], 0));
    assert_eq!(run(&folder, 1, 9, false), expect(["bcd", "ef"], 2));
    assert_eq!(run(&folder, 0, 2, false).0, ["ab", "de"]);
    folder.write("a.txt", "abc\nxy\n");
    assert_eq!(run(&folder, 0, 9, false).0, ["abc", "xy"]);
}

#[test]
fn packing_takes_its_tokens_from_the_store_too() {
    let folder = Folder::new();
    folder.write("a.txt", "abcde\n");
    let rows = vec!["abc".to_owned(), "de\n".to_owned()];
    assert_eq!(run(&folder, 0, 3, true), (rows.clone(), 1));
    assert_eq!(run(&folder, 0, 3, true), (rows, 0));
}

#[test]
fn a_tokenizer_without_a_fingerprint_is_refused() {
    let folder = Folder::new();
    let store = DiskStore::open(folder.root(), 1 << 20).unwrap();
    let tokens = characters().dataset(["a"].into_iter().collect::<Texts>()).unwrap();
    assert_error(tokens.cache_in(&store, 1 << 20), ErrorKind::Config, &["fingerprint"]);
}
