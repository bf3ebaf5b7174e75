//! A cache changes no byte, and spares the file.

use batchwell::fields::{Start, Video};
use batchwell::image::Transform;
use batchwell::open::Options;
use batchwell::{DiskStore, DynLayout, Loader, Preparation};

use crate::containers::three;
use crate::support::*;

fn epochs(loader: &Loader<DynLayout>) -> Vec<Vec<u8>> {
    (0..4)
        .map(|epoch| {
            loader.epoch(epoch).next().unwrap().unwrap().field("clip").unwrap().bytes().to_vec()
        })
        .collect()
}

fn clip() -> Video {
    Video::default().frames(3).start(Start::Random).transform(Transform::train(8))
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_full_or_a_partly_full_cache_gives_the_same_bytes() {
    let folder = Folder::new();
    three(&folder);
    let loader = |clip: &Video, cache| {
        let mut options = Options::default().field("clip", clip.clone());
        options.cache = cache;
        builder(&folder.root().join("set"), &options).unwrap().build().unwrap()
    };
    let [plain, shrunk] = [clip(), clip().cache_side(15)].map(|clip| {
        let expected = epochs(&loader(&clip, None));
        assert!(
            [40_000, 1 << 20].iter().all(|&bytes| epochs(&loader(&clip, Some(bytes))) == expected)
        );
        expected
    });
    assert!(plain != shrunk);
    let warm = loader(&clip(), Some(1 << 20));
    warm.epoch(9).for_each(drop);
    std::fs::remove_dir_all(folder.root().join("set")).unwrap();
    assert!(epochs(&warm) == plain);
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_store_keeps_frames_for_later_runs_until_the_file_changes() {
    let (folder, mut options) = (Folder::new(), with(Video::default().frames(2)));
    options.cache = Some(1 << 20);
    let (path, store) = (
        folder.video("a.mp4", 0..30, H264),
        DiskStore::open(folder.root().join("store"), 1 << 30).unwrap(),
    );
    let run = || {
        let opened =
            Preparation::new().disk_store(&store).run(|| batchwell::open(&path, &options)).unwrap();
        let loader = Loader::builder(opened).build().unwrap();
        numbers(&loader.epoch(0).next().unwrap().unwrap())
    };
    assert_eq!(run(), [14, 15]);
    let stored =
        batchwell::storage::Files::find(folder.root().join("store"), |_| true).unwrap().len();
    assert!(stored >= 30, "{stored}");
    assert_eq!(run(), [14, 15]);
    folder.video("a.mp4", 100..120, H264);
    assert_eq!(run(), [109, 110]);
}
