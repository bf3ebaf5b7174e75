//! A large file that is sorted is shuffled from all its parts, and still gives each row once.

use batchwell::text::{Encoder, Packing, TextFiles, Tokenizer};
use batchwell::{BoxError, DynLayout, IntoSource, Source};

use crate::support::*;

const ROWS: i64 = 4400;

/// Each line that starts with a number is that one token.
struct Numbers;

impl Tokenizer for Numbers {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        ids.extend(text.lines().filter_map(|line| line.get(..5)?.parse::<u32>().ok()));
        Ok(())
    }
}

fn assert_well_shuffled(source: &Source<DynLayout>, name: &str, window: usize) {
    for is_elastic in [false, true] {
        let loader = builder(source.clone())
            .batch_size(window / 8)
            .shuffle(true)
            .shuffle_window(window)
            .elastic(is_elastic)
            .build()
            .unwrap();
        let batches: Vec<_> = loader
            .epoch(0)
            .map(Result::unwrap)
            .map(|batch| (rows_of(&batch, name).concat(), batch.checkpoint()))
            .collect();
        let numbers: Vec<_> = batches
            .iter()
            .flat_map(|(rows, _)| rows.clone())
            .filter(|&number| number > 0)
            .collect();
        let late =
            numbers[..numbers.len() / 2].iter().filter(|&&number| number > ROWS / 2).count() as i64;
        assert!((ROWS / 10..ROWS * 4 / 10).contains(&late), "{late}");
        assert!(sorted(numbers).into_iter().eq(1..=ROWS));
        let done = batches.len() * 4 / 5;
        let rest = loader
            .resume(&batches[done].1)
            .unwrap()
            .map(|batch| rows_of(&batch.unwrap(), name).concat());
        assert!(rest.eq(batches[done + 1..].iter().map(|(rows, _)| rows.clone())));
    }
}

#[test]
fn lines_and_packed_text() {
    let (folder, filler) = (Folder::new(), "x".repeat(4000));
    let text: String = (1..=ROWS).map(|number| format!("{number:05}{filler}\r\n")).collect();
    let (files, encoder) =
        (TextFiles::lines(folder.write("a.txt", text)).unwrap(), Encoder::new(Numbers).pad_id(0));
    assert_well_shuffled(&encoder.stream(files.clone()).unwrap().into_source(), "input_ids", 400);
    let packed =
        encoder.max_length(10).pack_stream(files, Packing::concatenate().end_token(0)).unwrap();
    assert_well_shuffled(&packed.into_source(), "input_ids", 80);
}

#[cfg(feature = "csv")]
#[test]
fn a_table_whose_quoted_fields_look_like_rows() {
    use batchwell::table::{Table, vector};
    let (folder, note) = (Folder::new(), format!("7,\"\"{}\"\"\n", "x".repeat(2000)).repeat(4));
    let text: String = (1..=ROWS).map(|number| format!("{number},\"{note}\"\n")).collect();
    let table = Table::open(folder.write("a.csv", format!("id,note\n{text}"))).unwrap();
    assert_well_shuffled(
        &table.select(vector::<i64>("id", ["id".into()])).unwrap().into_source().into_dyn(),
        "id",
        400,
    );
}
