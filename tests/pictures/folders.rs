//! Which files count, and their labels.

use batchwell::image::{ImageFolder, Transform};
use batchwell::{ErrorKind, Loader};

use crate::support::*;

fn folder_of(names: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    names.iter().for_each(|name| write(folder.path(), name, png(&scene(4, 4, 1))));
    folder
}

fn loaded_labels(folder: &ImageFolder) -> Vec<i64> {
    let loader = Loader::builder(folder.transform(Transform::eval(4).element())).build().unwrap();
    rows(loader.epoch(0)).unwrap().into_iter().map(|row| row.1).collect()
}

#[test]
fn litter_is_ignored_and_content_decides() {
    let pictures = ["Z/a.JPG", "a b/1.png", "a/deep/er/2.webp", "a/no_extension"];
    let root = folder_of(&pictures);
    for litter in
        [".ipynb_checkpoints/x.png", "a/._x.jpg", "a/.DS_Store", "__MACOSX/a/x.png", "a/Thumbs.db"]
    {
        write(root.path(), litter, png(&scene(4, 4, 1)));
    }
    ["a/notes.txt", "LICENSE"].iter().for_each(|name| write(root.path(), name, "words"));
    let folder = ImageFolder::open(root.path()).unwrap();
    assert_eq!(folder.classes(), ["Z", "a", "a b"]);
    assert_eq!(loaded_labels(&folder), [0, 2, 1, 1]);
    for (index, name) in pictures.iter().enumerate() {
        assert!(std::path::Path::new(&folder.path(index)).ends_with(name));
    }
}

#[test]
fn a_flat_folder_has_no_classes_and_an_empty_class_keeps_its_number() {
    let root = folder_of(&["a/1.png", "c/1.png", "c/2.png"]);
    std::fs::create_dir(root.path().join("b")).unwrap();
    assert_eq!(ImageFolder::open(root.path()).unwrap().labels().collect::<Vec<_>>(), [0, 2, 2]);
    let flat = ImageFolder::open(root.path().join("c")).unwrap();
    assert_eq!((flat.classes().len(), flat.labels().collect()), (0, vec![-1, -1]));
}

#[test]
fn a_stray_picture_is_refused_and_the_advice_works() {
    let root = folder_of(&["a/1.png", "b/1.png", "stray.png"]);
    assert_fails(ImageFolder::open(root.path()), ErrorKind::Data, "stray.png");
    assert_eq!(
        ImageFolder::open(root.path().join("*/*")).unwrap().labels().collect::<Vec<_>>(),
        [0, 1]
    );
}

#[test]
fn empty_and_missing_folders_are_named() {
    let root = folder_of(&[".hidden.png"]);
    assert_fails(ImageFolder::open(root.path()), ErrorKind::Data, "found no pictures");
    assert_fails(ImageFolder::open(root.path().join("absent")), ErrorKind::Io, "absent");
}

#[test]
fn a_class_list_can_be_reused() {
    let root = folder_of(&["bee/1.png", "cat/1.png"]);
    let folder = || ImageFolder::open(root.path()).unwrap();
    assert_eq!(loaded_labels(&folder().with_classes(&["cat", "ant", "bee"]).unwrap()), [2, 0]);
    assert_fails(folder().with_classes(&["ant", "bee"]), ErrorKind::Data, "\"cat\" is unknown");
    assert_fails(folder().with_classes(&["bee", "cat", "bee"]), ErrorKind::Config, "twice");
}

#[cfg(target_os = "linux")]
#[test]
fn links_loops_and_names_that_are_not_utf8() {
    use std::os::unix::{ffi::OsStrExt, fs::symlink};
    let (root, elsewhere) = (folder_of(&["a/1.png"]), folder_of(&["2.png"]));
    symlink(root.path(), root.path().join("a/loop")).unwrap();
    symlink(elsewhere.path(), root.path().join("b")).unwrap();
    for name in [b"\xFE/\xFF.png", b"\xFF/\xFF.png"] {
        write(root.path(), std::ffi::OsStr::from_bytes(name), png(&scene(4, 4, 1)));
    }
    let folder = ImageFolder::open(root.path()).unwrap();
    assert_eq!(folder.classes(), ["a", "b", "\\xfe", "\\xff"]);
    assert_eq!(loaded_labels(&folder), [0, 1, 2, 3]);
}

#[cfg(feature = "csv")]
#[test]
fn a_csv_file_lists_paths_and_labels() {
    let root = folder_of(&["x/1.png", "x/2, too.png"]);
    let listed = |text: &str| {
        write(root.path(), "list.csv", text);
        ImageFolder::from_csv(root.path().join("list.csv"), &Default::default(), "file", "kind")
    };
    let named = listed("file,kind\n\"x/2, too.png\",dog\nx\\1.png,cat\n").unwrap();
    assert_eq!((named.classes().join(" "), loaded_labels(&named)), ("cat dog".into(), vec![1, 0]));
    let absolute = root.path().join("x/1.png");
    let numbered = listed(&format!("kind,file\n10,x/1.png\n2,{}\n", absolute.display())).unwrap();
    assert_eq!(loaded_labels(&numbered), [10, 2]);
    // pandas writes whole numbers this way once their column has had a gap.
    assert_fails(
        listed("file,kind\nx/1.png,0\nx/1.png,-1\n"),
        ErrorKind::Data,
        "line 3: the label -1",
    );
    assert_eq!(
        listed("file,kind\nx/1.png,10.0\nx/1.png,2.0\n").unwrap().labels().collect::<Vec<_>>(),
        [10, 2]
    );
    assert_fails(listed("file,kind\nx/1.png,cat\nx/1.png,\n"), ErrorKind::Data, "list.csv");
    assert_fails(listed("path,kind\nx/1.png,1\n"), ErrorKind::Config, "file");
}
