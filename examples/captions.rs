//! Picture and caption pairs from WebDataset shards, filtered by a score in their metadata.
//!
//!     cargo run --release --features text --example captions [SHARDS tokenizer.json]

#[path = "support/pictures.rs"]
mod pictures;
#[path = "support/words.rs"]
mod words;

use std::path::{Path, PathBuf};

use batchwell::image::Transform;
use batchwell::tar::Shards;
use batchwell::text::{Encoder, HuggingFace};
use batchwell::{BoxError, Filter, Loader, Rng};

fn main() -> Result<(), BoxError> {
    let made = tempfile::tempdir()?;
    let (shards, tokenizer) = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [shards, tokenizer] => (shards.into(), HuggingFace::from_file(tokenizer)?),
        [] => (make_shard(made.path())?, words::tiny_tokenizer()?),
        _ => return Err("give SHARDS tokenizer.json, or nothing".into()),
    };

    let (transform, encoder) = (Transform::train(224), Encoder::new(tokenizer).max_length(77));
    let layout = (transform.field("image")?, encoder.field("caption")?);
    let shards = Shards::open(shards)?.filter(Filter::new("json.similarity >= 0.3")?)?;
    let pairs = shards.map(layout, move |sample, (image, caption), cx| {
        transform.apply(sample.get("jpg")?, image, cx)?;
        encoder.apply(str::from_utf8(sample.get("txt")?)?, caption, cx)
    });
    let loader = Loader::builder(pairs).batch_size(8).elastic(true).shuffle(true).build()?;

    for batch in loader.epoch(0) {
        let batch = batch?;
        let (images, captions) = batch.views();
        println!("pictures {:?}, with captions of {:?} tokens", images.shape(), captions.lengths);
    }
    Ok(())
}

fn make_shard(folder: &Path) -> Result<PathBuf, BoxError> {
    pictures::make_pictures(folder, 20)?;
    let (mut shard, mut rng) =
        (tar::Builder::new(std::fs::File::create(folder.join("0.tar"))?), Rng::new(0));
    for number in 0..20 {
        let members = [
            ("jpg", std::fs::read(folder.join(format!("class{}/{number}.jpg", number % 4)))?),
            ("txt", words::sentence(&mut rng, 12).into_bytes()),
            ("json", format!(r#"{{"similarity": 0.{}}}"#, number % 10).into_bytes()),
        ];
        for (extension, bytes) in members {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            shard.append_data(&mut header, format!("{number}.{extension}"), &bytes[..])?;
        }
    }
    shard.finish()?;
    Ok(folder.join("0.tar"))
}
