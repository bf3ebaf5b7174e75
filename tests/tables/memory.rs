//! What a table's footers tell the plan, and what its bad rows cost.

use batchwell::table::{Table, scalar};
use batchwell::{ErrorKind, Field, OnError, Preparation, Stream};

use crate::support::*;

const MB: u64 = 1_000_000;

fn texts(rows: usize, bytes: usize) -> Vec<u8> {
    let group = |first: usize| [strings((first..first + 100).map(|row| format!("{row:>bytes$}")))];
    file_with(pages(20, false), "required binary text (UTF8);", (0..rows).step_by(100).map(group))
}

#[test]
fn the_plan_sees_large_rows_in_a_later_file_and_a_refusal_names_it() {
    let folder = Folder::new();
    folder.write("a.parquet", texts(100, 10));
    folder.write("b.parquet", texts(3000, 10_000));
    let loader = || {
        let lengths = Table::open(folder.root()).unwrap().map(
            ["text"],
            Field::<u64, _>::new("x", []),
            |record, mut out, _| {
                out.fill(record.bytes(0)?.len() as u64);
                Ok(())
            },
        );
        builder(lengths.unwrap(), 8).shuffle(true)
    };
    let roomy = loader().build().unwrap();
    assert_eq!(gather::<u64, _>(roomy.epoch(0), "x").unwrap().iter().sum::<u64>(), 30_001_000);
    let (plan, peak) = (roomy.memory_plan(), roomy.stats().budget_peak_bytes);
    assert!(
        !plan.is_estimate && (30 * MB..=plan.total_bytes()).contains(&peak),
        "{peak} for {plan}"
    );

    assert_error(
        loader().memory_limit(20 * MB).build(),
        ErrorKind::Memory,
        &["b.parquet", "`shuffle_window`"],
    );
    let narrow = loader().shuffle_window(300).memory_limit(20 * MB).build().unwrap();
    assert_eq!(gather::<u64, _>(narrow.epoch(0), "x").unwrap().len(), 3100);
}

#[test]
fn a_row_group_that_was_rewritten_in_place_is_noticed() {
    let (folder, table) = open("a.parquet", file("required int64 id;", [ints([1, 2, 3])]));
    let loader = builder(table.select(scalar::<i64>("x", "id")).unwrap(), 8).build().unwrap();
    folder.write("a.parquet", file("required int64 id;", [ints([4, 5, 6])]));
    assert_error(
        gather::<i64, _>(loader.epoch(0), "x"),
        ErrorKind::Data,
        &["a.parquet", "has changed"],
    );
}

#[test]
fn a_column_of_nulls_costs_no_message_for_each_row() {
    let (_folder, table) =
        open("a.csv", "a,b\n".to_owned() + &"1,2\n".repeat(2000) + &"1,\n".repeat(200_000));
    let loader =
        builder(table.select(scalar::<f32>("x", "b")).unwrap(), 1000).on_error(OnError::Skip);
    let loader = loader.error_budget(u64::MAX, 1.0).memory_limit(12 * MB).build().unwrap();
    let last = loader.epoch(0).map(Result::unwrap).last().unwrap();
    assert_mentions(&last.bad_samples()[998], &["line 202000, column \"b\": the value is missing"]);
    assert_eq!((loader.stats().samples, loader.stats().skipped), (2000, 200_000));
}

#[test]
fn loading_and_vocabularies_keep_to_the_limit_of_a_preparation() {
    let (_folder, table) = open("a.parquet", numbered(0..600_000, pages(10_000, false)));
    let tight = Preparation::new().memory_limit(4 * MB);
    let loaded = tight.run(|| table.select(scalar::<i64>("x", "id"))?.load());
    assert_error(loaded, ErrorKind::Memory, &["4.0 MB", "stream it instead"]);
    assert_error(
        tight.run(|| table.vocabulary("id", 1)),
        ErrorKind::Memory,
        &["a.parquet", "hash the column"],
    );
}

#[test]
fn damaged_zstd_is_bad_data() {
    let mut file = zstd((0..200_000).fold("id\n".to_owned(), |text, id| text + &format!("{id}\n")));
    let middle = file.len() / 2;
    file[middle..].fill(0xFF);
    let folder = Folder::new();
    let read =
        Table::open(folder.write("a.csv.zst", file)).and_then(|table| scalars::<i64>(&table, "id"));
    assert_error(read, ErrorKind::Data, &["a.csv.zst", "zstd data is cut off or damaged"]);
}

#[test]
fn a_broken_line_of_a_csv_file_spoils_no_parquet_row_in_a_mix() {
    let (_a, csv) = open("a.csv", "id,other\n-1,0\n-1\n-1,0\n");
    let groups = (0..20).map(|group| [ints(5 * group..5 * group + 5)]);
    let (_b, parquet) = open("b.parquet", file_with(pages(5, false), "required int64 id;", groups));
    let parts = [csv, parquet].map(|table| (table.select(scalar::<i64>("x", "id")).unwrap(), 1.0));
    let loader = builder(batchwell::mix_streams(parts).unwrap(), 10).on_error(OnError::Skip);
    let loader = loader.batches_per_epoch(12).build().unwrap();
    let mut ids = gather::<i64, _>(loader.epoch(0), "x").unwrap();
    ids.retain(|&id| id >= 0);
    assert!(ids.len() > 30 && ids == up_to(ids.len() as i64), "{ids:?}");
}
