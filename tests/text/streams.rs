//! Text that is filtered, packed or bucketed as it is read.

use std::collections::HashSet;

use batchwell::ErrorKind::{Checkpoint as Refused, Config};
use batchwell::text::{Packing, TextFiles, TextKeys};
use batchwell::{
    Batch, Buckets, Checkpoint, DynLayout, Filter, IntoSource, OnError, Result, Rng, Shard, Source,
    Stream, Uneven, mix_streams,
};
use serde_json::json;

use crate::support::*;

/// Documents in which every character is the same, and differs from those of all others.
fn documents(first: u32, count: u32, longest: usize) -> Vec<String> {
    let document = |number: u32| {
        char::from_u32(0x1_0000 + number)
            .unwrap()
            .to_string()
            .repeat(Rng::new(number.into()).range(1..=longest))
    };
    (first..first + count).map(document).collect()
}

fn write_shards(folder: &Folder, name: &str, documents: &[String], shards: usize) -> TextFiles {
    for (number, own) in documents.chunks(documents.len().div_ceil(shards)).enumerate() {
        let lines: String = own.iter().map(|text| format!("{}\n", json!({"text": text}))).collect();
        match number % 2 {
            0 => folder.write(&format!("{name}/{number:04}.jsonl.zst"), zstd(lines)),
            _ => folder.write(&format!("{name}/{number:04}.jsonl"), lines),
        };
    }
    TextFiles::jsonl(folder.root().join(name), TextKeys::new("text")).unwrap()
}

fn tokens_of(documents: &[String]) -> Vec<i64> {
    documents.iter().flat_map(|text| text.chars()).map(|c| c as i64).collect()
}

fn without_padding(rows: &[Vec<i64>]) -> Vec<i64> {
    rows.iter().flatten().copied().filter(|&id| id != 0).collect()
}

#[test]
fn a_packed_stream_has_every_token_little_padding_and_other_rows_in_each_epoch() {
    let (folder, documents) = (Folder::new(), documents(0, 6000, 90));
    for (packing, shards) in [Packing::best_fit(), Packing::concatenate()]
        .into_iter()
        .flat_map(|packing| [(packing.clone(), 2), (packing, 1500)])
    {
        let files = write_shards(&folder, &format!("in{shards}"), &documents, shards);
        let stream = characters().max_length(64).pack_stream(files, packing).unwrap();
        let loader =
            builder(stream.counted().unwrap()).elastic(true).shuffle(true).build().unwrap();
        let [first, second] = [0, 1].map(|epoch| rows(loader.epoch(epoch), "input_ids").unwrap());
        assert_eq!(sorted(without_padding(&first)), tokens_of(&documents));
        assert_eq!(sorted(without_padding(&second)), tokens_of(&documents));
        assert_eq!([first.len(), second.len()], [loader.samples_per_epoch().unwrap() as usize; 2]);
        assert!(
            tokens_of(&documents).len() as f64 > 0.97 * (64 * first.len()) as f64,
            "{shards}: {}",
            first.len()
        );
        // A row of one document is the same whenever it comes.
        let mixed = |rows: Vec<Vec<i64>>| -> HashSet<_> {
            rows.into_iter()
                .map(sorted)
                .filter(|row| row.iter().any(|id| *id != 0 && *id != row[63]))
                .collect()
        };
        let (first, second) = (mixed(first), mixed(second));
        let same = first.intersection(&second).count();
        assert!(same < first.len() * 2 / 3, "{shards}: {same} of {}", first.len());
    }
}

#[test]
fn packed_rows_have_positions_and_segments_and_a_bad_line_is_one_bad_sample() {
    let folder = Folder::new();
    let files = TextFiles::jsonl(
        folder.write("a.jsonl", "{\"text\": \"abc\"}\n{\n{\"text\": \"de\"}\n"),
        TextKeys::new("text"),
    )
    .unwrap();
    let stream = characters()
        .max_length(5)
        .pack_stream(files, Packing::concatenate().end_token('.'.into()))
        .unwrap();
    let loader = builder(stream).on_error(OnError::Skip).build().unwrap();
    assert_eq!(spelled(loader.epoch(0)).unwrap(), ["abc.d", "e.\0\0\0"]);
    assert_mentions(&loader.bad_samples()[0], &["a.jsonl", "line 2", "broken JSON"]);
    assert_eq!(rows(loader.epoch(0), "position_ids").unwrap(), [[0, 1, 2, 3, 0], [0, 1, 0, 0, 0]]);
    assert_eq!(rows(loader.epoch(0), "segment_ids").unwrap(), [[1, 1, 1, 1, 2], [1, 1, 0, 0, 0]]);
}

/// Runs each world for some batches, the last to the end, and returns all the rows.
fn through_worlds(
    source: &Source<DynLayout>,
    buckets: Option<&Buckets>,
    worlds: &[(usize, usize)],
) -> Vec<Vec<i64>> {
    let (mut seen, mut place) = (Vec::new(), None);
    for &(world, batches) in worlds {
        let run = |rank| {
            let loader = builder(source.clone())
                .elastic(true)
                .shuffle(true)
                .shuffle_window(500)
                .uneven(Uneven::Exact);
            let loader = buckets
                .into_iter()
                .cloned()
                .fold(loader, |loader, buckets| loader.buckets(buckets));
            let loader = loader.shard(Shard::new(rank, world).unwrap()).build().unwrap();
            let mut pass = place
                .as_ref()
                .map_or_else(|| loader.epoch(0), |place| loader.resume(place).unwrap());
            seen.extend(rows(pass.by_ref().take(batches), "input_ids").unwrap());
            pass.checkpoint()
        };
        place = Some(Checkpoint::merge((0..world).map(run)).unwrap());
    }
    seen
}

#[test]
fn a_mix_of_packed_shards_loses_no_token_on_four_ranks_then_three_then_five() {
    let folder = Folder::new();
    let corpora = [
        (documents(0, 12_000, 40), 6, 0.7),
        (documents(20_000, 3000, 40), 300, 0.2),
        (documents(30_000, 5000, 40), 1, 0.1),
    ];
    let pack = |(number, (documents, shards, weight)): (usize, &(Vec<String>, usize, f64))| {
        let files = write_shards(&folder, &format!("{number}"), documents, *shards);
        (characters().max_length(16).pack_stream(files, Packing::best_fit()).unwrap(), *weight)
    };
    let mix = mix_streams(corpora.iter().enumerate().map(pack)).unwrap();
    let seen = through_worlds(&mix, None, &[(4, 70), (3, 45), (5, usize::MAX)]);
    // The streams that run out first begin again.
    let mut all: Vec<_> = corpora.iter().flat_map(|(documents, ..)| tokens_of(documents)).collect();
    let (mut seen, least) = (sorted(without_padding(&seen)), all.len());
    assert!(seen.len() > least);
    seen.dedup();
    all.dedup();
    assert!(seen == all);
}

#[test]
fn another_width_or_packing_is_not_resumed() {
    let folder = Folder::new();
    let files = write_shards(&folder, "a", &documents(0, 50, 9), 2);
    let loader = |width, packing| {
        builder(characters().max_length(width).pack_stream(files.clone(), packing).unwrap())
            .elastic(true)
            .build()
            .unwrap()
    };
    let place = loader(8, Packing::best_fit()).epoch(0).checkpoint();
    for other in [
        loader(9, Packing::best_fit()),
        loader(8, Packing::concatenate()),
        loader(8, Packing::best_fit().end_token(1)),
    ] {
        assert_error(other.resume(&place), Refused, &["fingerprint"]);
    }
}

#[test]
fn buckets_on_a_stream_save_padding_keep_a_budget_and_change_ranks() {
    let (folder, documents) = (Folder::new(), documents(0, 5000, 100));
    let source =
        characters().stream(write_shards(&folder, "a", &documents, 7)).unwrap().into_source();
    let shape = |batch: Result<Batch<DynLayout>>| {
        batch.unwrap().field("input_ids").unwrap().shape().iter().product::<usize>()
    };
    for (buckets, shuffle, most) in [
        (Buckets::new(), true, 3200),
        (Buckets::new(), false, 3200),
        (Buckets::new().token_budget(500), true, 500),
    ] {
        let loader = builder(source.clone())
            .elastic(true)
            .shuffle(shuffle)
            .buckets(buckets.clone())
            .build()
            .unwrap();
        let sizes: Vec<_> = loader.epoch(0).map(shape).collect();
        assert!(sizes.iter().all(|&size| size <= most));
        assert!(sizes.iter().sum::<usize>() < tokens_of(&documents).len() * 106 / 100);
        assert_eq!(sizes != loader.epoch(1).map(shape).collect::<Vec<_>>(), shuffle);

        let all = spelled(loader.epoch(0)).unwrap();
        let mut pass = loader.epoch(0);
        let head = spelled(pass.by_ref().take(37)).unwrap();
        assert_eq!(
            [head, spelled(loader.resume(&pass.checkpoint()).unwrap()).unwrap()].concat(),
            all
        );
        let seen = through_worlds(&source, Some(&buckets), &[(2, 11), (3, 5), (1, usize::MAX)]);
        assert_eq!(sorted(seen.iter().map(|row| spell(row)).collect()), documents);
    }
    assert_error(builder(source).buckets(Buckets::new()).build(), Config, &["elastic"]);
}

#[test]
fn a_default_window_is_sized_in_bytes_whatever_the_first_file() {
    let folder = Folder::new();
    folder.write("0.txt", "a\n".repeat(50));
    (1..4).for_each(|number| {
        drop(folder.write(
            &format!("{number}.txt.zst"),
            zstd(format!("{}\n", "b".repeat(200_000)).repeat(200)),
        ))
    });
    let stream =
        characters().max_length(4).stream(TextFiles::lines(folder.root()).unwrap()).unwrap();
    let loader =
        builder(stream).elastic(true).shuffle(true).batch_size(1).prefetch(0).build().unwrap();
    let place = loader.epoch(0).next().unwrap().unwrap().checkpoint().to_json();
    // The 50 short lines, and as many long ones as make 32 MiB.
    assert_mentions(place, &["\"window\":[1,218]"]);
}

#[test]
fn lines_are_filtered_alike_in_an_index_and_in_a_stream() {
    let folder = Folder::new();
    let mut lines: Vec<_> = (0..30_000)
        .map(|n| {
            json!({"text": n.to_string(), "meta": {"n": n}, "lang": (["en", "de"][n % 2])})
                .to_string()
        })
        .collect();
    lines.extend(
        [r#"{"text": "no keys"}"#, r#"{"text": "odd", "lang": "en", "meta": {"n": "many"}}"#, "{"]
            .map(String::from),
    );
    let files =
        TextFiles::jsonl(folder.write("a.jsonl", lines.join("\n")), TextKeys::new("text")).unwrap();
    let filter = Filter::new("lang = en").unwrap().and(Filter::new("meta.n >= 29994").unwrap());
    let filtered = files.clone().filter(filter).unwrap();
    for source in [
        characters().dataset(filtered.index().unwrap()).unwrap().into_source(),
        characters().stream(filtered).unwrap().into_source(),
    ] {
        let loader = builder(source).on_error(OnError::Skip).build().unwrap();
        assert_eq!(spelled(loader.epoch(0)).unwrap(), ["29994", "29996", "29998"]);
        assert_eq!(loader.bad_samples().len(), 2);
        assert_mentions(&loader.bad_samples()[0], &["line 30002", "needs a number in \"meta.n\""]);
    }
    assert_error(
        files.filter(Filter::new("lnag = en").unwrap()),
        Config,
        &["a.jsonl", "no key \"lnag\"", "\"lang\""],
    );

    let plain = TextFiles::lines(folder.write("b.txt", "a\nbbb\ncc\n")).unwrap();
    let long = plain.clone().filter(Filter::text("text", |line| line.len() > 1)).unwrap();
    assert_eq!(
        spelled(builder(characters().stream(long).unwrap()).build().unwrap().epoch(0)).unwrap(),
        ["bbb", "cc"]
    );
    assert_error(plain.filter(Filter::new("lang = en").unwrap()), Config, &["only \"text\""]);
}
