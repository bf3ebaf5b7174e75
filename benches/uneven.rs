//! Runs one job of `benches/compare/uneven.py` as a user's program would, on the system's allocator.

mod support;

use std::path::PathBuf;

use batchwell::audio::{Crop, Features};
use batchwell::open::{Options, PackHow};
use batchwell::{BoxError, Loader, Preparation, mix_streams};
use serde_json::Value;

fn number(value: &Value) -> Option<usize> {
    value.as_u64().map(|number| number as usize)
}

fn options(given: &Value) -> Options {
    let (mut options, path) = (Options::default(), |key| given[key].as_str().map(PathBuf::from));
    options.size = number(&given["size"]);
    options.annotations = path("annotations");
    options.instance_masks = given["instance_masks"] == true;
    options.max_seconds = given["max_seconds"].as_f64();
    options.features = (given["features"] == "whisper").then_some(Features::Whisper);
    options.crop = (given["crop"] == "random").then_some(Crop::Random);
    options.tokenizer = path("tokenizer");
    options.chat_template = path("chat_template");
    options.pad_id = number(&given["pad_id"]).map(|id| id as u32);
    options.max_length = number(&given["max_length"]);
    options.pack = (given["pack"] == true).then_some(PackHow::BestFit);
    options.elastic = given["elastic"] == true;
    options
}

fn main() -> Result<(), BoxError> {
    let [job] = &support::arguments()[..] else {
        eprintln!("benches/compare/uneven.py runs this");
        return Ok(());
    };
    let job: Value = serde_json::from_str(job)?;
    println!("ready");
    std::io::stdin().read_line(&mut String::new())?;

    let (threads, limit) = (number(&job["threads"]).ok_or("no threads")?, &job["memory_limit"]);
    let mut preparation = Preparation::new().threads(threads);
    if let Some(limit) = limit.as_u64() {
        preparation = preparation.memory_limit(limit);
    }
    let path = job["source"].as_str().ok_or("no source")?;
    let open =
        || preparation.run(|| Ok(batchwell::open(path, &options(&job["options"]))?.source()));
    let weights: Vec<f64> = serde_json::from_value(job["weights"].clone())?;
    let parts = weights.into_iter().map(|weight| Ok((open()?, weight)));
    let parts = parts.collect::<batchwell::Result<Vec<_>>>()?;
    let source = if parts.is_empty() { open()? } else { mix_streams(parts)? };

    let setting = |key: &str| number(&job["loader"][key]);
    let mut builder = Loader::builder(source).shuffle(true).threads(threads);
    builder = builder.batch_size(setting("batch_size").unwrap_or(32));
    if let Some(limit) = limit.as_u64() {
        builder = builder.memory_limit(limit);
    }
    if let Some(rows) = setting("shuffle_window") {
        builder = builder.shuffle_window(rows);
    }
    let loader = builder.build()?;
    for epoch in 0..job["epochs"].as_u64().ok_or("no epochs")? {
        println!("epoch {epoch} {}", support::load_epoch(&loader, epoch));
    }
    Ok(())
}
