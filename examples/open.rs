//! Opens whatever it is given, says what it took it for, and holds a fifth of it out.
//!
//!     cargo run --release --features open --example open [SOURCE [LABEL]]

use batchwell::open::Options;
use batchwell::{BoxError, Loader, split};

fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let (mut arguments, mut options) = (std::env::args().skip(1), Options::default());
    let opened = match arguments.next() {
        Some(source) => {
            options.label = arguments.next();
            batchwell::open(source, &options)?
        }
        None => {
            let rows: String =
                (0..100).map(|n| format!("{n},{},{}\n", n % 7, ["ant", "bee"][n % 2])).collect();
            std::fs::write(
                folder.path().join("insects.csv"),
                format!("Unnamed: 0,length,kind\n{rows}"),
            )?;
            options.label = Some("kind".to_owned());
            batchwell::open(folder.path(), &options)?
        }
    };
    opened.notes().iter().for_each(|note| println!("note: {note}"));
    println!("{:?}\nclasses: {:?}", opened.choice(), opened.classes());

    let (train, valid) = split(opened.source().into_dataset()?, 0.2, 7)?;
    for (name, part) in [("train", train), ("valid", valid)] {
        let loader = Loader::builder(part).shuffle(true).build()?;
        let samples =
            loader.epoch(0).map(|batch| Ok(batch?.len())).sum::<batchwell::Result<usize>>()?;
        println!("{name}: {samples} samples");
    }
    Ok(())
}
