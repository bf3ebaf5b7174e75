//! Sources are joined, and checkpoints resumed, only where their numbers mean the same.

use batchwell::open::Options;
use batchwell::{DynLayout, ErrorKind, Filter, Loader, Source, concat, mix, mix_streams};

use crate::files::parquet::{self, ints};
use crate::support::*;

fn open(folder: &Folder, name: &str, set: impl FnOnce(&mut Options)) -> Source<DynLayout> {
    let mut options = Options::default();
    set(&mut options);
    batchwell::open(folder.root().join(name), &options).unwrap().source()
}

#[test]
fn sources_whose_classes_or_features_differ_are_not_joined() {
    let folder = folder();
    folder.write("a.csv", "v,w,y\n1,2,ant\n1,2,bee\n");
    folder.write("fewer.csv", "v,w,y\n1,2,ant\n");
    folder.write("classes.csv", "v,w,y\n1,2,bee\n");
    folder.write("order.csv", "w,v,y\n2,1,ant\n");
    let table = |name, elastic| {
        open(&folder, name, |own| (own.label, own.elastic) = (Some("y".into()), elastic))
    };
    let datasets = |other| ["a.csv", other].map(|name| table(name, false).into_dataset().unwrap());
    assert!(concat(datasets("fewer.csv")).is_ok());
    for (other, cause) in
        [("classes.csv", "number their classes"), ("order.csv", "in the same order")]
    {
        assert_error(concat(datasets(other)), ErrorKind::Config, &[cause]);
        assert_error(mix(datasets(other).map(|part| (part, 1.0)), 4), ErrorKind::Config, &[cause]);
        assert_error(
            mix_streams(["a.csv", other].map(|name| (table(name, true), 1.0))),
            ErrorKind::Config,
            &[cause],
        );
    }
}

#[test]
fn a_checkpoint_is_refused_under_other_ids_or_labels() {
    let folder = folder();
    folder.write(
        "a.csv",
        format!("text,item,kind,y,z\n{}", "red,7,ant,0,1\nblue,8,bee,1,0\n".repeat(4)),
    );
    let tokenizer = std::fs::read_to_string(folder.root().join(".tokenizer.json")).unwrap();
    folder.write("other.json", tokenizer.replace("red", "pink"));
    folder.write("spaced.json", tokenizer.replace(',', ",\n "));
    let resume = |before: &str, after: &str| {
        assert_eq!(
            folder
                .run(&format!("run a.csv --batch-size 2 --batches 1 --checkpoint at.json {before}"))
                .0,
            Some(0)
        );
        folder.run(&format!("run a.csv --batch-size 2 --resume at.json {after}"))
    };
    assert_eq!(resume(TEXT, "--tokenizer spaced.json").0, Some(0));
    for (before, after) in [
        (TEXT, "--tokenizer other.json"),
        ("--id-columns item --hash-ids 9", "--id-columns item --hash-ids 8"),
        ("--label kind --classes ant,bee", "--label kind --classes bee,ant"),
        ("--columns item --label y", "--columns item --label z"),
    ] {
        let (status, messages) = resume(before, after);
        assert!(status != Some(0) && messages.contains("checkpoint"), "{after}: {messages}");
    }
}

#[test]
fn the_names_that_a_file_stores_are_its_classes() {
    let folder = folder();
    let note =
        r#"{"info": {"features": {"y": {"_type": "ClassLabel", "names": ["low", "high"]}}}}"#;
    let note = ::parquet::file::metadata::KeyValue::new("huggingface".to_owned(), note.to_owned());
    let properties = parquet::pages(9, false).set_key_value_metadata(Some(vec![note]));
    folder.write(
        "a.parquet",
        parquet::file_with(
            properties,
            "required int64 x; required int64 y;",
            [[ints([5]), ints([1])]],
        ),
    );
    assert_eq!(folder.json("check a.parquet --label y")["classes"][1]["name"], "high");
    folder.export("a.parquet --label y --classes high,low").assert_fails(2, &["in its order"]);
}

#[test]
fn a_split_by_key_follows_its_seed_and_can_be_split_again() {
    let folder = folder();
    folder.write(
        "a.csv",
        format!("x\n{}", (0..4000).map(|number| format!("{number}\n")).collect::<String>()),
    );
    let rows = |filter: Filter| {
        let loader = Loader::builder(open(&folder, "a.csv", |own| own.filter = Some(filter)))
            .batch_size(4000)
            .build()
            .unwrap();
        let batch = loader.epoch(0).next().unwrap().unwrap();
        batch
            .field("features")
            .unwrap()
            .slice::<f32>()
            .unwrap()
            .iter()
            .map(|&x| x as i64)
            .collect::<Vec<_>>()
    };
    let ((rest, test), (train, valid)) =
        (Filter::split("x", 0.25).unwrap(), Filter::split("x", 0.2).unwrap());
    let parts = [rows(test), rows(rest.clone().and(valid)), rows(rest.and(train))];
    assert!(parts[0].len().abs_diff(1000) < 90 && parts[1].len().abs_diff(600) < 70);
    assert_eq!(sorted(parts.concat()), up_to(4000));
    assert_ne!(rows(Filter::split_with_seed("x", 0.25, 1).unwrap().1), parts[0]);
}
