//! Of a remote MP4 file, only the index and a clip's own packets are fetched.

use batchwell::fields::{Start, Video};
use batchwell::image::Transform;
use batchwell::open::Options;
use batchwell::{DType, Loader};

use crate::files::Folder;
use crate::support::Site;
use crate::videos::{SIZE, number_in, write_video};

#[test]
#[ignore = "needs FFmpeg"]
fn a_clip_costs_only_its_own_ranges() {
    for (name, most_share) in [("long.mp4", 0.15), ("long.mkv", 2.0)] {
        let folder = Folder::new();
        let path = folder.root().join(name);
        write_video(&path, 0..1000, "-c:v libx264 -g 10 -qp 0 -vf noise=alls=30:allf=t");
        let bytes = std::fs::read(path).unwrap();
        let (len, site) = (bytes.len(), Site::new([(name, bytes)]));
        let as_it_is = Transform::new().resize(SIZE.1, SIZE.0).channels_last(true);
        let clip = Video::default()
            .frames(2)
            .start(Start::Frame(605))
            .transform(as_it_is)
            .dtype(DType::U8);
        let opened =
            batchwell::open(site.url(name), &Options::default().field("clip", clip)).unwrap();
        let batch = Loader::builder(opened).build().unwrap().batch_of(&[0]).unwrap();
        assert!(
            batch
                .field("clip")
                .unwrap()
                .bytes()
                .chunks(3 * SIZE.0 * SIZE.1)
                .map(number_in)
                .eq([605, 606])
        );
        let fetched: usize = site.range_sizes().into_iter().sum();
        assert!(
            fetched > 0 && (fetched as f64) < most_share * len as f64,
            "{name}: {fetched} of {len}"
        );
    }
}
