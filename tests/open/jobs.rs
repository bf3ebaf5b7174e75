//! The flags for real jobs: `--where`, `--elastic`, `--chat-template` and `--caption`.

use serde_json::json;

use crate::support::*;

#[test]
fn where_keeps_rows_of_every_kind_and_classes_keep_their_numbers() {
    let folder = folder();
    let records = json!([{"file_name": "p/a.png", "text": "red", "y": "ant", "n": 1}, {"file_name": "p/b.png", "text": "blue", "y": "bee", "n": 2}]);
    folder.write("a.jsonl", lines(records.clone()));
    folder.write("a.csv", "file_name,text,y,n\np/a.png,red,ant,1\np/b.png,blue,bee,2\n");
    let leaves = [
        strings([picture(1), picture(2)]),
        strings(["red", "blue"]),
        strings(["ant", "bee"]),
        ints([1, 2]),
    ];
    folder.write("a.parquet", parquet("required binary jpg; required binary text (UTF8); required binary y (UTF8); required int32 n;", leaves));
    let [first, second] = [0, 1].map(|number| records[number].to_string());
    folder.write(
        "a.tar",
        shard(&[
            ("a.png", &picture(1)),
            ("a.json", first.as_bytes()),
            ("b.png", &picture(2)),
            ("b.json", second.as_bytes()),
        ]),
    );
    for root in ["", "hub/"] {
        folder.write(&format!("{root}p/a.png"), picture(1));
        folder.write(&format!("{root}p/b.png"), picture(2));
    }
    folder.write("hub/metadata.jsonl", lines(records));
    for flags in ["--label y --where n>1", "--label y --where n>0 --where text!=red --elastic"] {
        assert_eq!(folder.export(&format!("a.csv {flags}")).features(), [2.0]);
        for source in ["a.jsonl", "a.csv", "a.parquet"] {
            let export = folder.export(&format!("{source} {TEXT} {flags}"));
            assert_eq!((export.ids(), export.labels()), (vec![4], vec![1]), "{source}");
        }
        for source in ["a.parquet", "a.tar", "hub", "a.csv --column file_name", "a.jsonl"] {
            let export = folder.export(&format!("{source} {PIXEL} {flags}"));
            assert_eq!((export.levels(), export.labels()), (vec![2], vec![1]), "{source}");
            let captioned =
                folder.export(&format!("{source} {PIXEL} {flags} {TEXT} --caption text"));
            assert_eq!((captioned.levels(), captioned.ids()), (vec![2], vec![4]), "{source}");
        }
    }
    assert_eq!(folder.export(&format!("a.tar {PIXEL} --where json.n=1")).levels(), [1]);
    assert_eq!(folder.export(&format!("a.tar {PIXEL} --where __key__=b")).levels(), [2]);
    folder.export("a.tar --where json.n=3").noting(&["no row that was read passes"]);
    folder.export("a.tar --where json.m=3").assert_fails(2, &["a.tar", "json.m"]);
    for source in ["p", "synthetic"] {
        folder
            .export(&format!("{source} --where n=1"))
            .assert_fails(2, &["--where needs named values"]);
    }
    folder.export("a.csv --where n").assert_fails(2, &["NAME OP VALUE"]);
}

#[test]
fn a_tokenizer_takes_the_captions_of_shards() {
    let folder = folder();
    folder.write(
        "set/00000.tar",
        shard(&[
            ("a.png", &picture(1)),
            ("a.txt", b"red green\n"),
            ("b.png", &picture(2)),
            ("b.txt", b"blue"),
        ]),
    );
    folder
        .write("set/00000.parquet", parquet("required binary url (UTF8);", [strings(["a", "b"])]));
    let export = folder.export(&format!("set {PIXEL} {TEXT}"));
    assert_eq!((export.levels(), export.ids()), (vec![1, 2], vec![2, 3, 4, 0]));
    assert_eq!(export.field::<i64>("attention_mask"), [1, 1, 1, 0]);
    folder
        .export(&format!("set {TEXT} --caption alt"))
        .assert_fails(2, &["no caption \"alt\"", "\"txt\""]);
}

#[test]
fn chats_are_found_in_json_and_parquet() {
    let folder = folder();
    folder.write(".chat.jinja", "{% for m in messages %}{{ m.content }} green {% endfor %}");
    folder.write("messages.jsonl", lines(json!([{"messages": [{"role": "user", "content": "red"}, {"role": "assistant", "content": "blue"}]}])));
    folder.write("prompts.csv", "prompt,completion\nred,blue\n");
    for (name, [who, what], roles) in [
        ("messages", ["role", "content"], ["user", "assistant"]),
        ("conversations", ["from", "value"], ["human", "gpt"]),
    ] {
        let fields = format!(
            "required group {name} (LIST) {{ repeated group list {{ required group element {{ required binary {who} (UTF8); required binary {what} (UTF8); }} }} }}"
        );
        let leaves =
            [roles, ["red", "blue"]].map(|values| strings(values).levels(&[1, 1], &[0, 1]));
        folder.write(&format!("{name}.parquet"), parquet(&fields, leaves));
    }
    for source in ["messages.jsonl", "prompts.csv", "messages.parquet", "conversations.parquet"] {
        for flags in ["", "--elastic", "--pack --max-length 4", "--pack --max-length 4 --elastic"] {
            let export =
                folder.export(&format!("{source} {TEXT} --chat-template .chat.jinja {flags}"));
            assert_eq!(
                (export.ids(), export.field::<i64>("labels")),
                (vec![2, 3, 4, 3], vec![-100, -100, 4, 3]),
                "{source} {flags}"
            );
        }
    }
    folder
        .export(&format!("messages.jsonl {TEXT} --column messages"))
        .assert_fails(1, &["--chat-template"]);
    folder
        .export(&format!("messages.parquet {TEXT} --column messages.content"))
        .assert_fails(2, &["--chat-template"]);
}

#[test]
fn every_kind_of_stream_goes_on_with_other_ranks() {
    let folder = folder();
    for part in 0..5 {
        // The first part is tiny.
        let ids = || if part == 0 { 0..1 } else { 30 * part - 29..30 * part + 1 };
        folder.write(
            &format!("csv/{part}.csv.gz"),
            gzip(ids().fold("x,y\n".to_owned(), |text, id| format!("{text}0,{id}\n"))),
        );
        folder.write(
            &format!("json/{part}.jsonl"),
            lines(ids().map(|id| json!({"text": "red", "y": id})).collect()),
        );
        folder.write(
            &format!("parquet/{part}.parquet"),
            parquet("required int32 x; required int32 y;", [ints(ids()), ints(ids())]),
        );
        let members: Vec<_> = ids()
            .flat_map(|id| {
                [
                    (format!("{id}.png"), picture(1)),
                    (format!("{id}.y"), id.to_string().into_bytes()),
                ]
            })
            .collect();
        folder.write(
            &format!("tar/{part}.tar"),
            shard(&members.iter().map(|(name, bytes)| (&**name, &**bytes)).collect::<Vec<_>>()),
        );
    }
    for source in
        ["csv", &format!("json {TEXT}"), "parquet", "parquet --where x>=0", "tar --size 1"]
    {
        let (mut seen, mut resume) = (Vec::new(), String::new());
        let job =
            format!("{source} --label y --elastic --shuffle --shuffle-window 20 --batch-size 4");
        for (world, stop) in
            [(4, "--batches 2"), (1, "--batches 3"), (6, "--batches 1 --uneven exact"), (3, "")]
        {
            let place = |rank| format!("{}/{world}-{rank}.json", folder.root().display());
            for rank in 0..world {
                let export = folder.export(&format!(
                    "{job} --rank {rank} --world-size {world} {stop} {resume} --checkpoint {}",
                    place(rank)
                ));
                seen.extend(
                    export
                        .labels()
                        .into_iter()
                        .zip(export.field::<u8>("valid"))
                        .filter(|(_, valid)| *valid == 1)
                        .map(|(id, _)| id),
                );
            }
            resume = (0..world).map(|rank| format!("--resume {} ", place(rank))).collect();
        }
        assert_eq!(sorted(seen), up_to(121), "{source}");
        folder.export(&format!("{job} --resume 4-1.json")).assert_fails(1, &["rank 0, 2, 3"]);

        let steps = format!(
            "{source} --label y --shuffle --shuffle-window 20 --batch-size 11 --batches-per-epoch 1"
        );
        let epochs = (0..11).flat_map(|epoch| {
            folder.export(&format!("{steps} --elastic --epoch {epoch}")).labels()
        });
        assert_eq!(sorted(epochs.collect()), up_to(121), "{source}");
        let unasked =
            (0..11).flat_map(|epoch| folder.export(&format!("{steps} --epoch {epoch}")).labels());
        assert_eq!(sorted(unasked.collect()), up_to(121), "{source}");
    }
    folder.export("synthetic --samples 1 --elastic").noting(&["--elastic has no effect"]);
}
