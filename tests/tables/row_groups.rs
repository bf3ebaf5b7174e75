//! One large row group is shared, shuffled and resumed.

use std::sync::LazyLock;

use ::parquet::basic::{Compression, Encoding};
use ::parquet::file::properties::WriterVersion;
use batchwell::table::{Table, ragged, scalar, vector};
use batchwell::{Checkpoint, Ragged, Shard, Stream, Uneven};

use crate::support::*;

const ROWS: i64 = 200_003;
static SORTED: LazyLock<[Vec<u8>; 2]> =
    LazyLock::new(|| [false, true].map(|has_index| numbered(0..ROWS, pages(3000, has_index))));

#[test]
fn ranks_share_one_row_group_in_equal_steps() {
    for (file, shuffle) in SORTED.iter().zip([true, false]) {
        let (_folder, table) = open("a.parquet", file);
        let (mut all, mut steps) = (Vec::new(), Vec::new());
        for rank in 0..3 {
            let stream = table.select((scalar::<i64>("id", "id"), scalar::<f32>("half", "half")));
            let loader = builder(stream.unwrap(), 4096).shuffle(shuffle).threads(rank);
            let loader = loader.shard(Shard::new(rank, 3).unwrap()).uneven(Uneven::Exact);
            let before = all.len();
            for batch in loader.build().unwrap().epoch(0) {
                let batch = batch.unwrap();
                let (ids, halves) = batch.views();
                assert_eq!(ids.mapv(|id| id as f32 / 2.0), halves);
                all.extend(ids.iter().copied());
            }
            steps.push(all.len() - before);
        }
        assert_eq!(sorted(steps), [66_667, 66_668, 66_668]);
        assert!(sorted(all) == up_to(ROWS));
    }
}

#[test]
fn a_row_group_of_over_a_million_rows_is_cut_at_its_pages() {
    let rows = 1_100_000;
    let leaves = [ints(0..rows)];
    let properties = pages(20_000, false).set_dictionary_enabled(false);
    let (_folder, table) = open("a.parquet", file_with(properties, "required int32 id;", [leaves]));
    let stream = table.select(scalar::<i64>("id", "id")).unwrap();
    assert!(stream.partitions() > 10);
    let loader = builder(stream, 8192).shard(Shard::new(7, 11).unwrap()).build().unwrap();
    let ids: Vec<i64> = gather(loader.epoch(0), "id").unwrap();
    assert!(ids == (700_000..800_000).collect::<Vec<_>>());
}

#[test]
fn a_shuffled_pass_resumes_exactly_with_other_threads() {
    let (_folder, table) = open("a.parquet", &SORTED[0]);
    let build = |threads| {
        let loader = builder(table.select(scalar::<i64>("id", "id")).unwrap(), 5000);
        let loader = loader.shuffle(true).shuffle_window(20_000).seed(3).threads(threads);
        loader.shard(Shard::new(1, 2).unwrap()).build().unwrap()
    };
    let record =
        |batch: batchwell::Batch<_>| (values::<i64, _>(&batch, "id"), batch.checkpoint().to_json());
    let (ids, places): (Vec<_>, Vec<_>) = build(2).epoch(1).map(Result::unwrap).map(record).unzip();
    for step in [0, 9, 18] {
        let rest = build(step % 2).resume(&Checkpoint::from_json(&places[step]).unwrap()).unwrap();
        assert!(gather::<i64, _>(rest, "id").unwrap() == ids[step + 1..].concat(), "after {step}");
    }
}

#[test]
fn a_file_sorted_by_label_gives_mixed_batches() {
    let (_folder, table) = open("a.parquet", &SORTED[0]);
    let loader = builder(table.select(scalar::<i64>("id", "id")).unwrap(), 2048).shuffle(true);
    for batch in loader.drop_last(true).build().unwrap().epoch(0) {
        let late = batch.unwrap().views().iter().filter(|&&id| id > ROWS / 2).count();
        assert!((850..1200).contains(&late), "{late} of 2048 are from the second half");
    }
}

#[test]
fn lists_and_nulls_are_found_from_the_middle_of_a_row_group() {
    let rows = 70_000;
    for (has_index, version) in [
        (true, WriterVersion::PARQUET_1_0),
        (false, WriterVersion::PARQUET_1_0),
        (false, WriterVersion::PARQUET_2_0),
    ] {
        let items = (0..rows).flat_map(|id| std::iter::repeat_n(id % 1000, id as usize % 3));
        let definitions: Vec<_> =
            (0..rows).flat_map(|id| [&[0][..], &[1], &[1, 1]][id as usize % 3]).copied().collect();
        let repetitions: Vec<_> =
            (0..rows).flat_map(|id| [&[0][..], &[0], &[0, 1]][id as usize % 3]).copied().collect();
        let present: Vec<_> = (0..rows).map(|id| i16::from(id % 5 > 0)).collect();
        let leaves = [
            ints((0..rows).filter(|id| id % 5 > 0)).levels(&present, &[]),
            ints(items).levels(&definitions, &repetitions),
        ];
        let properties = pages(1500, has_index)
            .set_writer_version(version)
            .set_dictionary_page_size_limit(20_000);
        let file = file_with(properties, "optional int64 id; repeated int32 items;", [leaves]);
        let (_folder, table) = open("a.parquet", file);
        let id = scalar::<i64>("id", batchwell::table::Column::new("id").fill_null(-1));
        let stream = table.select((id, ragged(Ragged::<i64, _>::new("items", [2]), "items")));
        let loader = builder(stream.unwrap(), 1000).shard(Shard::new(5, 7).unwrap());
        let mut row = 50_000;
        for batch in loader.build().unwrap().epoch(0) {
            let batch = batch.unwrap();
            let (ids, items) = batch.views();
            for (&id, items) in ids.iter().zip(items.values.rows()) {
                assert_eq!(id, if row % 5 > 0 { row } else { -1 });
                assert_eq!(
                    items.to_vec(),
                    [1, 2].map(|n| if row % 3 >= n { row % 1000 } else { 0 })
                );
                row += 1;
            }
        }
        assert_eq!(row, 60_000);
    }
}

#[test]
fn every_codec_and_encoding_gives_the_same_values() {
    let codecs = [
        Compression::SNAPPY,
        Compression::GZIP(Default::default()),
        Compression::BROTLI(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::LZ4,
        Compression::LZ4_RAW,
    ];
    let encodings = [Encoding::PLAIN, Encoding::DELTA_BINARY_PACKED, Encoding::BYTE_STREAM_SPLIT];
    for (codec, encoding) in codecs.into_iter().zip(encodings.into_iter().cycle()) {
        let properties = pages(100, false).set_compression(codec).set_dictionary_enabled(false);
        let groups = [0..250, 250..250, 250..700].map(|ids| [ints(ids)]);
        let file = file_with(properties.set_encoding(encoding), "required int64 id;", groups);
        assert_eq!(
            scalars::<i64>(&open("a.parquet", file).1, "id").unwrap(),
            up_to(700),
            "{codec}"
        );
    }
}

#[test]
fn only_the_chosen_columns_are_read() {
    let (folder, mut file) = (Folder::new(), numbered(0..1000, pages(100, false)));
    file[4..4000].fill(0xFF);
    let table = Table::open(folder.write("a.parquet", file)).unwrap();
    assert_eq!(scalars::<f32>(&table, "half").unwrap()[999], 499.5);
    let stream = table.select(vector::<f32>("x", ["id".into()])).unwrap();
    let error = builder(stream, 8).build().unwrap().epoch(0).next().unwrap().err().unwrap();
    assert_mentions(error, &["a.parquet", "\"id\"", "damaged"]);
}

#[test]
fn blocks_are_sized_by_the_decoded_strings() {
    let words = (0..4000).map(|row| vec![b'a' + row as u8 % 4; 8000]);
    let (_folder, table) =
        open("a.parquet", file("required binary text (UTF8);", [strings(words)]));
    let flag = batchwell::Field::<u8, _>::new("x", []);
    let info = batchwell::Stream::info(&table.map(["text"], flag, |_, _, _| Ok(())).unwrap());
    assert!((400..600).contains(&info.block_rows), "{info:?}");
}
