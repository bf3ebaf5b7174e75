//! CSV as people save it.

use batchwell::ErrorKind::Data;
use batchwell::table::{Column, ColumnKind, CsvOptions, Table, scalar};
use batchwell::{OnError, Result};

use crate::support::*;

const CLEAN: &str = "id,height,weight,pet\n1,1.75,-70.5,cat\n2,1.5,8,None\n3,0.25,1000,cat\n";
const VALUES: [f32; 12] = [1.0, 1.75, -70.5, 1.0, 2.0, 1.5, 8.0, 0.0, 3.0, 0.25, 1000.0, 1.0];

fn read_with(contents: impl AsRef<[u8]>, options: &CsvOptions) -> Result<Vec<f32>> {
    let folder = Folder::new();
    let table = Table::csv(folder.write("a.csv", contents), options)?;
    let pet = Column::new("pet").vocabulary(&table.vocabulary("pet", 1)?);
    vectors(&table, ["id".into(), "height".into(), "weight".into(), pet])
}

fn read(contents: impl AsRef<[u8]>) -> Result<Vec<f32>> {
    read_with(contents, &CsvOptions::default())
}

fn each_line(change: impl Fn(&str) -> String) -> String {
    CLEAN.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn every_way_of_saving_gives_the_clean_files_values() {
    let german = CLEAN.replace(',', ";").replace('.', ",");
    let quoted = each_line(|line| format!("\"{}\"", line.replace(',', "\",\"")));
    let texts = [
        CLEAN.to_owned(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replace('\n', "\n\n,,,\n  \n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace("id,height", "ID, Height "),
        CLEAN.replace("1000", "1.0E+3"),
        CLEAN.replace("-70.5", "\u{2212}70.5"),
        CLEAN.replace("1.75", "\u{a0}1.75\u{a0}"),
        format!("\u{feff}{CLEAN}"),
        format!("\u{feff}{quoted}"),
        each_line(|line| format!("{line},note")).replacen("cat,note", "cat,note\0", 1),
        format!("Pets of 2024\n\n{CLEAN}"),
        format!("Pets,,,\nExported on 3 May,,,\n,,,\n{CLEAN}"),
        format!("Pets, by owner, 2024\n\n{CLEAN}"),
        format!("# made by hand, twice\n{CLEAN}"),
        format!("sep=;\n{german}"),
        format!("Tiere, 2024\n{german}"),
        each_line(|line| format!(",{line}")),
        each_line(|line| format!("{line},\"two\nlines, \"\"quoted\"\"\"")),
        quoted.replace('.', ","),
        quoted,
        german,
    ];
    let problems: Vec<_> = texts
        .iter()
        .map(|text| (text, read(text)))
        .filter(|(_, read)| !read.as_ref().is_ok_and(|values| values == &VALUES))
        .collect();
    assert!(problems.is_empty(), "{problems:#?}");
    let wide =
        [u16::to_le_bytes, u16::to_be_bytes].map(|order| utf16(&CLEAN.replace(',', "\t"), order));
    for bytes in [gzip(CLEAN), zstd(CLEAN), gzip(&wide[0])].iter().chain(&wide) {
        assert_eq!(read(bytes).unwrap(), VALUES);
    }
}

#[test]
fn what_cannot_be_read_names_its_line_and_cause() {
    for (from, to, phrases) in [
        ("1.5", "NA", &["line 3", "\"height\"", "missing"][..]),
        ("1.5", "", &["line 3", "\"height\"", "missing"]),
        ("1.5", "#DIV/0!", &["line 3", "\"#DIV/0!\" is not a number"]),
        ("1.5", "1e999", &["line 3", "1e999"]),
        ("1.5,", "", &["line 3", "3 fields"]),
        ("1.5", "1,5", &["line 3", "5 fields"]),
        ("1000", "\"1,000\"", &["line 4", "\"1,000\" is not a number"]),
        ("None", "\"None", &["line 3", "quote"]),
        ("\n2,1.5", "\n\n\n2,x", &["line 5"]),
        ("cat\n2,1.5", "\"c\nat\"\r\n2,x", &["line 4"]),
        ("id,height,weight,pet\n", "", &["line 1", "header"]),
    ] {
        assert_mentions(assert_error(read(CLEAN.replace(from, to)), Data, phrases), &["a.csv"]);
    }
    let cut = gzip(CLEAN);
    assert_error(read(&cut[..cut.len() - 12]), Data, &["gzip", "cut off"]);
    assert_error(read(b"PK\x03\x04rest"), Data, &["save a spreadsheet as CSV"]);
}

#[test]
fn an_ambiguous_comma_needs_the_option() {
    let (text, mut options) = ("id;height;weight;pet\n1;1,750;70;cat\n", CsvOptions::default());
    assert_error(read(text), Data, &["line 2", "\"1,750\"", "decimal mark"]);
    assert_error(read(text.replace(',', ".")), Data, &["line 2", "\"1.750\"", "decimal mark"]);
    options.decimal_mark = Some(b',');
    assert_eq!(read_with(text, &options).unwrap(), [1.0, 1.75, 70.0, 0.0]);
}

#[test]
fn a_file_may_have_no_header() {
    let (folder, mut options) = (Folder::new(), CsvOptions::default());
    options.header_line = Some(0);
    let table = Table::csv(folder.write("a.csv", "5,6\n7,8\n"), &options).unwrap();
    assert_eq!(vectors::<i64>(&table, ["1", "0"]).unwrap(), [6, 5, 8, 7]);
}

#[test]
fn a_header_is_not_passed_over_for_having_few_names() {
    let (_folder, table) = open("a.csv", "id,,,x\n1,a,b,5\n2,c,d,6\n3,e,f,7\n");
    assert_eq!(vectors::<i64>(&table, ["id", "x"]).unwrap(), [1, 5, 2, 6, 3, 7]);
}

#[test]
fn integers_dates_and_truths_are_exact() {
    let text = "id,day,ok,age\n9007199254740993,2024-02-29,TRUE,NA\n-4.0,1969-12-31,false,3\n";
    let (_folder, table) = open("a.csv", text);
    assert_eq!(table.column("day").unwrap().kind, ColumnKind::Date);
    let columns = ["id".into(), "day".into(), "ok".into(), Column::new("age").fill_null(-1)];
    assert_eq!(
        vectors::<i64>(&table, columns).unwrap(),
        [(1 << 53) + 1, 19_782, 1, -1, -4, -1, 0, 3]
    );
}

#[test]
fn a_file_of_several_blocks_resumes_and_keeps_its_line_numbers() {
    let note = format!("\"{}\r\n\"\",\"", "x".repeat(1000));
    let row =
        |id| format!("{},{note}\r\n", if id == 8900 { "oops".to_owned() } else { format!("{id}") });
    let (_folder, table) =
        open("a.csv", format!("id,note\r\n{}", (0..9000).map(row).collect::<String>()));
    let loader =
        builder(table.select(scalar::<i64>("id", "id")).unwrap(), 500).on_error(OnError::Skip);
    let loader = loader.shuffle(true).shuffle_window(700).build().unwrap();
    let record = |batch: batchwell::Batch<_>| (values::<i64, _>(&batch, "id"), batch.checkpoint());
    let (ids, places): (Vec<_>, Vec<_>) = loader.epoch(0).map(Result::unwrap).map(record).unzip();
    assert!(sorted(ids.concat()).into_iter().eq((0..9000).filter(|&id| id != 8900)));
    assert_mentions(&loader.bad_samples()[0], &["line 17802", "oops"]);
    let rest: Vec<i64> = gather(loader.resume(&places[14]).unwrap(), "id").unwrap();
    assert_eq!(rest, ids[15..].concat());
}

#[test]
fn thousands_separators_never_pass_for_decimal_marks() {
    for other in ["\"1,234,567\"", "\"$1,200\"", "\"1,234.5\"", "555.123.4567"] {
        let folder = Folder::new();
        let table =
            Table::open(folder.write("a.csv", format!("other,income\n{other},\"52,300\"\n")));
        assert_error(table.and_then(|table| scalars::<f32>(&table, "income")), Data, &["line 2"]);
    }
    let (_folder, hosts) = open("a.csv", "a,ip\n1.5,10.200.1.1\n3,192.168.100.200\n");
    assert_eq!(scalars::<f32>(&hosts, "a").unwrap(), [1.5, 3.0]);
    let (_folder, late) = open("a.csv", format!("a;b\n{}1.234;1,5\n", "1;2\n".repeat(2000)));
    assert_error(scalars::<f32>(&late, "a"), Data, &["line 2002", "1.234"]);
    assert_eq!(scalars::<f32>(&late, "b").unwrap()[2000], 1.5);
}

#[test]
fn a_quote_that_a_later_row_seems_to_close_swallows_no_rows() {
    let rows = "\"one said\t1\ntwo\t2\nthree\"\t3\n";
    let (_folder, early) = open("a.tsv", format!("text\tlabel\n{rows}"));
    assert_eq!(scalars::<i64>(&early, "label").unwrap(), [1, 2, 3]);
    let (_folder, late) = open("a.tsv", format!("text\tlabel\n{}{rows}", "a\t0\n".repeat(300_000)));
    assert_error(scalars::<i64>(&late, "label"), Data, &["line 300002", "stray quote"]);
    let (_folder, bars) = open("a.csv", "text|label\n\"I said no|0\nfine|1\nsix \" tall|2\n");
    assert_eq!(scalars::<i64>(&bars, "label").unwrap(), [0, 1, 2]);
}

#[test]
fn bare_quotes_join_no_rows() {
    let rows = "\"I said no\t0\nfine\t1\nhe is 6 feet 2\" tall\t2\n\"last\t3\n";
    let (_folder, bare) = open("a.tsv", format!("text\tlabel\n{rows}"));
    assert_eq!(scalars::<i64>(&bare, "label").unwrap(), [0, 1, 2, 3]);
    let (_folder, quoted) = open("a.tsv", "text\tlabel\n\"two\nlines\"\t4\n");
    assert_eq!(scalars::<i64>(&quoted, "label").unwrap(), [4]);
    let (_folder, mostly) = open("a.tsv", "\"text\"\t\"label\"\n\"say \\\"hi\\\" ok\"\t\"5\"\n");
    assert_eq!(scalars::<i64>(&mostly, "label").unwrap(), [5]);
    let (_folder, code) =
        open("a.csv", format!("code,label\n{}", "\"f\n\ta\n\tb\n\tc\",6\n".repeat(9)));
    assert_eq!(scalars::<i64>(&code, "label").unwrap(), [6; 9]);

    let (folder, mut options) = (Folder::new(), CsvOptions::default());
    let text = format!(
        "text,label\nfirst,9\nsecond,9\n{}",
        rows.replace('\t', ",").replace("\"last", "last")
    );
    let labels = |options: &CsvOptions| {
        scalars::<i64>(&Table::csv(folder.write("a.csv", &text), options)?, "label")
    };
    assert_error(labels(&options), Data, &["line 4", "stray quote"]);
    options.quoting = Some(false);
    assert_eq!(labels(&options).unwrap(), [9, 9, 0, 1, 2, 3]);
}

#[test]
fn a_missing_value_is_a_row_and_no_header() {
    let (folder, table) = open("a.csv", "x\n1.0\n\"\"\n\n3.0\n");
    assert_eq!(scalars::<f32>(&table, Column::new("x").fill_null(0.0)).unwrap(), [1.0, 0.0, 3.0]);
    let headless = Table::open(folder.write("b.csv", "1.5,NA,3\n1,2,3\n4,5,6\n"));
    assert_error(headless, Data, &["line 1", "header"]);
}

#[test]
fn a_part_without_rows_does_not_decide_the_kinds() {
    let folder = Folder::new();
    folder.write("0.csv", "x\n");
    folder.write("1.csv", "x\n10\n2\n");
    folder.write("_rejects.csv", "x\n7\n");
    let table = Table::open(folder.root()).unwrap();
    assert_eq!(table.column("x").unwrap().kind, ColumnKind::Integer);
    assert_eq!(scalars::<i64>(&table, "x").unwrap(), [10, 2]);
    let matched = Table::open(folder.root().join("*.csv")).unwrap();
    assert_eq!(scalars::<i64>(&matched, "x").unwrap(), [10, 2, 7]);
}

#[test]
fn a_checkpoint_is_refused_once_the_file_is_longer() {
    let loader = |last: &str| {
        let (folder, table) = open("a.csv", format!("x\n{}{last}\n", "1\n".repeat(200_000)));
        (builder(table.select(scalar::<i64>("x", "x")).unwrap(), 9).build().unwrap(), folder)
    };
    let saved = loader("2").0.epoch(0).checkpoint();
    assert!(loader("2").0.resume(&saved).is_ok());
    assert_error(loader("22").0.resume(&saved), batchwell::ErrorKind::Checkpoint, &["fingerprint"]);
}
