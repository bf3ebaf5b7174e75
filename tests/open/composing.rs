//! Sources that are chosen at run time compose like typed ones, and their notes reach Rust.

use std::sync::Mutex;

use batchwell::open::{Access, Options};
use batchwell::{
    DynLayout, IntoSource, Loader, Source, concat, mix, mix_streams, split, subset, zip,
};

use crate::support::*;

fn opened(folder: &Folder, values: std::ops::Range<i32>, access: Access) -> Source<DynLayout> {
    let rows: String = values.clone().map(|value| format!("{value}\n")).collect();
    let mut options = Options::default();
    options.access = access;
    batchwell::open(folder.write(&format!("{}.csv", values.start), format!("x\n{rows}")), &options)
        .unwrap()
        .source()
}

fn values<M>(source: impl IntoSource<M>, field: &str) -> Vec<i32> {
    let loader = Loader::builder(source).threads(2).build().unwrap();
    let batches = loader
        .epoch(0)
        .map(|batch| batch.unwrap().field(field).unwrap().slice::<f32>().unwrap().to_vec());
    batches.flatten().map(|value| value as i32).collect()
}

#[test]
fn datasets_and_streams_compose() {
    let folder = Folder::new();
    for access in [Access::Suitable, Access::Stream] {
        let (low, high) = (opened(&folder, 0..4, access), opened(&folder, 10..14, access));
        let is_stream = access == Access::Stream;
        assert_eq!((low.is_stream(), low.samples()), (is_stream, (!is_stream).then_some(4)));
        let doubled = high.clone().edit(|mut row, _| {
            row.get("features")?.into_slice::<f32>()?[0] *= 2.0;
            Ok(())
        });
        assert_eq!(
            (doubled.is_stream(), values(doubled, "features")),
            (is_stream, vec![20, 22, 24, 26])
        );
        let renamed =
            high.clone().rename_field("features", "other").unwrap().into_dataset().unwrap();
        if is_stream {
            assert_eq!(
                values(mix_streams([(low.clone(), 0.0), (high.clone(), 1.0)]).unwrap(), "features"),
                [10, 11, 12, 13]
            );
        }

        let [low, high] = [low, high].map(|source| source.into_dataset().unwrap());
        assert_eq!(values(subset(low.clone(), [3, 1]).unwrap(), "features"), [3, 1]);
        let (train, valid) = split(low.clone(), 0.25, 1).unwrap();
        assert_eq!(
            sorted([values(train, "features"), values(valid, "features")].concat()),
            [0, 1, 2, 3]
        );
        assert_eq!(
            values(concat([high.clone(), low.clone()]).unwrap(), "features"),
            [10, 11, 12, 13, 0, 1, 2, 3]
        );
        let mixed = values(mix([(low.clone(), 1.0), (high, 3.0)], 4).unwrap(), "features");
        assert_eq!(mixed.iter().filter(|&&value| value >= 10).count(), 3);
        let zipped = zip(vec![low, renamed]).unwrap();
        assert_eq!(
            (values(zipped.clone(), "features"), values(zipped, "other")),
            (vec![0, 1, 2, 3], vec![10, 11, 12, 13])
        );
    }
}

struct Recorder(Mutex<Vec<String>>);

impl log::Log for Recorder {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }
    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(record.args().to_string());
    }
    fn flush(&self) {}
}

#[test]
fn notes_come_by_a_method_and_through_log() {
    static LOGGED: Recorder = Recorder(Mutex::new(Vec::new()));
    log::set_logger(&LOGGED).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let folder = Folder::new();
    let opened =
        batchwell::open(folder.write("a.csv", "x,remark\n1,a\n"), &Options::default()).unwrap();
    assert_eq!(opened.notes(), ["left out, as not numeric: \"remark\" (Text)"]);
    assert!(LOGGED.0.lock().unwrap().contains(&opened.notes()[0]));
    folder.write("book.txt", "red");
    folder.write("COPYING.txt", "red");
    batchwell::text::TextFiles::lines(folder.root()).unwrap();
    assert!(LOGGED.0.lock().unwrap().iter().any(|note| note.contains("COPYING.txt")));
}

#[test]
fn a_stream_that_is_counted_tells_its_length_and_gives_the_same_rows() {
    let folder = Folder::new();
    let counted = opened(&folder, 0..3, Access::Stream).counted().unwrap();
    assert_eq!((counted.is_stream(), counted.samples()), (true, Some(3)));
    assert_eq!(values(counted, "features"), [0, 1, 2]);
}

#[test]
fn steps_of_ones_own_replace_the_preset() {
    let folder = Folder::new();
    folder.write("grey/0.png", picture(255));
    let mut options = Options::default();
    options.steps = Some(batchwell::image::Transform::new().resize(1, 2));
    let source = batchwell::open(folder.root(), &options).unwrap().source();
    assert_eq!(values(source, "image"), [1; 6]);
}
