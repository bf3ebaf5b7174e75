//! Chats: the template's text, and labels on what the assistant says.

use batchwell::ErrorKind::{Config, Data};
use batchwell::text::{
    ChatTemplate, Encoder, HuggingFace, Packing, TextFiles, TextKeys, Texts, Truncation,
};
use batchwell::{IntoSource, Result};
use serde_json::{Value, json};

use crate::support::*;

const TAGS: &str = "{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>\n{% endfor %}";

pub fn encoder(template: &str) -> Encoder {
    characters().max_length(400).chat(ChatTemplate::new(template, [("eos_token", "</s>")]).unwrap())
}

fn chat(turns: &[&str]) -> Value {
    turns
        .iter()
        .zip(["user", "assistant"].iter().cycle())
        .map(|(content, role)| json!({"role": role, "content": content}))
        .collect()
}

/// Each row's text, with what is learnt in braces.
pub fn marked<M>(source: impl IntoSource<M>) -> Result<Vec<String>> {
    let loader = builder(source).build()?;
    let mark = |(ids, labels): (Vec<i64>, Vec<i64>)| {
        assert!(
            ids.len() == labels.len()
                && ids.iter().zip(&labels).all(|(id, label)| label == id || *label == -100)
        );
        let pairs: Vec<_> = ids.into_iter().zip(labels).filter(|(id, _)| *id != 0).collect();
        let runs = pairs.chunk_by(|a, b| (a.1 < 0) == (b.1 < 0)).map(|run| {
            let text = spell(&run.iter().map(|pair| pair.0).collect::<Vec<_>>());
            if run[0].1 < 0 { text } else { format!("{{{text}}}") }
        });
        runs.collect()
    };
    Ok(rows(loader.epoch(0), "input_ids")?
        .into_iter()
        .zip(rows(loader.epoch(0), "labels")?)
        .map(mark)
        .collect())
}

fn marked_chat(template: &str, chat: &Value) -> Result<String> {
    Ok(marked(encoder(template).dataset([&chat.to_string()].into_iter().collect::<Texts>())?)?
        .remove(0))
}

#[test]
fn the_assistants_content_and_its_end_of_turn_are_learnt() {
    let plain = chat(&["é<end>", "é", "b", "", "c", " d\n"]);
    for (template, expected) in [
        (
            TAGS,
            "<user>é<end><end>\n<assistant>{é<end>}\n<user>b<end>\n<assistant>{<end>}\n<user>c<end>\n<assistant>{ d\n<end>}\n",
        ),
        (
            "{% for m in messages %}{{ m.role[0] }}: {{ m.content | trim }} {{ eos_token }}{% endfor %}",
            "u: é<end> </s>a: {é </s>}u: b </s>a: { </s>}u: c </s>a: {d </s>}",
        ),
        (
            "{% for m in messages %}[{{ m.role.upper()[0] }}]{{ m.content.strip() }}{% endfor %}",
            "[U]é<end>[A]{é[U]}b[A]{[U]}c[A]{d}",
        ),
        (
            "{% for m in messages %}\n  {%- if m.role == 'assistant' %}{% generation %}{{ m.content }}.{%- endgeneration %}{% else %}{{ m.content }}>{% endif %};{% endfor %}",
            "é<end>>;{é.};b>;{.};c>;{ d\n.};",
        ),
    ] {
        assert_eq!(marked_chat(template, &plain).unwrap(), expected);
    }
    // As reasoning models do, it drops the thoughts of earlier turns.
    let thinking = "{% for m in messages %}<{{ m.role }}>{{ m.content if loop.last else m.content.split('</t>')[-1] }}<end>{% endfor %}";
    assert_eq!(
        marked_chat(thinking, &chat(&["a", "<t>x</t>b", "c", "<t>y</t>d"])).unwrap(),
        "<user>a<end><assistant>{b<end>}<user>c<end><assistant>{<t>y</t>d<end>}"
    );
}

#[test]
fn a_role_that_is_nearly_a_known_one_is_refused() {
    for role in ["Assistant", "assistant.", " assistant"] {
        let mut turns = chat(&["a", "b", "c", "d"]);
        turns[3]["role"] = role.into();
        assert_error(marked_chat(TAGS, &turns), Data, &[role, "must be written \"assistant\""]);
    }
}

#[test]
fn every_stored_form_gives_the_same_chat() {
    let (folder, expected) = (Folder::new(), ["<user>a<end>\n<assistant>{b<end>}\n"]);
    let whole = chat(&["a", "b"]);
    for (keys, record) in [
        (TextKeys::chat("messages"), json!({"messages": whole})),
        (TextKeys::chat("data.turns"), json!({"data": {"turns": whole.to_string()}})),
        (
            TextKeys::chat("conversations"),
            json!({"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]}),
        ),
        (TextKeys::chat("prompt").pair("completion"), json!({"prompt": "a", "completion": "b"})),
        (
            TextKeys::chat("prompt").pair("completion"),
            json!({"prompt": [whole[0]], "completion": [whole[1]]}),
        ),
    ] {
        let files = TextFiles::jsonl(folder.write("a.jsonl", record.to_string()), keys).unwrap();
        assert_eq!(
            marked(encoder(TAGS).dataset(files.index().unwrap()).unwrap().cache(1 << 20).unwrap())
                .unwrap(),
            expected
        );
        assert_eq!(marked(encoder(TAGS).stream(files).unwrap()).unwrap(), expected);
    }
}

#[test]
fn tool_calls_keep_the_order_of_their_keys_and_are_learnt() {
    let template = "{{ tools | tojson(indent=1) if tools }}{% for m in messages %}<{{ m.role }}>{{ m.tool_calls | tojson if m.tool_calls else m.content }}<end>{% endfor %}";
    let line = r#"{"tools": [{"z": []}], "messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": null, "tool_calls": [{"function": {"name": "f", "arguments": {"z": "<é>", "a": 1.5}}}]}]}"#;
    let folder = Folder::new();
    let files =
        TextFiles::jsonl(folder.write("a.jsonl", line), TextKeys::chat("messages")).unwrap();
    let expected = "[\n {\n  \"z\": []\n }\n]<user>a<end><assistant>{[{\"function\": {\"name\": \"f\", \"arguments\": {\"z\": \"<é>\", \"a\": 1.5}}}]<end>}";
    assert_eq!(marked(encoder(template).stream(files).unwrap()).unwrap(), [expected]);
}

#[test]
fn packing_keeps_labels_and_never_splits_a_chat_that_fits() {
    let (folder, encoder) = (Folder::new(), encoder(TAGS).max_length(100));
    let lines: String = (1..60)
        .map(|len| format!("{}\n", json!({"messages": chat(&["q", &"a".repeat(len)])})))
        .collect();
    let files =
        TextFiles::jsonl(folder.write("a.jsonl", lines), TextKeys::chat("messages")).unwrap();
    let alone = sorted(marked(encoder.stream(files.clone()).unwrap()).unwrap());
    for packing in [Packing::best_fit(), Packing::concatenate()] {
        let dataset = encoder.pack(files.index().unwrap(), packing.clone()).unwrap().into_source();
        for source in [dataset, encoder.pack_stream(files.clone(), packing).unwrap().into_source()]
        {
            let rows = marked(source).unwrap();
            assert!(rows.len() < 45);
            assert_eq!(
                sorted(
                    rows.iter()
                        .flat_map(|row| row.split_inclusive("}\n"))
                        .map(String::from)
                        .collect()
                ),
                alone
            );
        }
    }
}

#[test]
fn a_packed_chat_is_never_split_and_is_cut_only_if_asked() {
    fn notes<M>(source: impl IntoSource<M>) -> String {
        let loader = builder(source).build().unwrap();
        rows(loader.epoch(0), "labels").unwrap();
        loader.notes().join("\n")
    }
    let folder = Folder::new();
    let line = json!({"messages": chat(&[&"q".repeat(30), "a"])}).to_string();
    let files =
        TextFiles::jsonl(folder.write("a.jsonl", line), TextKeys::chat("messages")).unwrap();
    let packed = |encoder: &Encoder| {
        let dataset = encoder.pack(files.index().unwrap(), Packing::best_fit()).unwrap();
        let stream = encoder.pack_stream(files.clone(), Packing::best_fit()).unwrap();
        [dataset.into_source(), stream.into_source()]
    };
    let (roomy, tight) = (encoder(TAGS), encoder(TAGS).max_length(40));
    assert_eq!(notes(roomy.stream(files.clone()).unwrap()), "");
    assert_eq!(packed(&roomy).map(notes), ["", ""]);
    assert_mentions(notes(tight.stream(files.clone()).unwrap()), &["some chats have no labels"]);
    for source in packed(&tight.clone().truncation(Truncation::LongestFirst)) {
        assert_mentions(notes(source), &["some chats have no labels"]);
    }
    for source in packed(&tight) {
        assert_error(marked(source), Data, &["a.jsonl", "over the maximum of 40"]);
    }
}

#[test]
fn a_template_that_fails_or_loops_is_a_clear_error() {
    for (template, phrase) in [
        ("{% for m in messages %}", "not valid Jinja"),
        ("{{ bos_token }}{{ messages[1].content }}", "needs bos_token"),
        ("{{ missing() }}", "on a chat of two turns"),
        ("nothing", "does not show what the assistant says"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "loops"),
        (
            "{% set s = namespace(t='ab') %}{% for a in range(60) %}{% set s.t = s.t ~ s.t %}{% endfor %}",
            "loops",
        ),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
    ] {
        assert_error(ChatTemplate::new(template, []), Config, &[phrase]);
    }
    let strict = format!("{{{{ raise_exception('too long') if messages[2] }}}}{TAGS}");
    assert_error(marked_chat(&strict, &chat(&["a", "b", "c"])), Data, &["sample 0", "too long"]);
    for (chat, phrase) in [
        (json!([]), "no messages"),
        (json!({"messages": "hello"}), "not a list of messages"),
        (json!([{"role": "user"}]), "message 0 has no text"),
        (
            json!([{"role": "user", "content": "a"}, {"role": "AI", "content": "b"}]),
            "nothing would be learnt",
        ),
    ] {
        assert_error(marked_chat(TAGS, &chat), Data, &[phrase]);
    }
    // What users wrote is never run as a template.
    assert_eq!(marked_chat(TAGS, &chat(&["{{ 1 + 1 }}"])).unwrap(), "<user>{{ 1 + 1 }}<end>\n");
}

#[test]
fn a_template_is_found_in_each_of_a_models_files() {
    let (folder, template) = (
        Folder::new(),
        "{{ bos_token }}{{ messages | map(attribute='content') | join }}\r\n{{ eos_token }}\n",
    );
    let config = |template: Value| {
        json!({"chat_template": template, "bos_token": {"content": "<s>"}, "eos_token": "</s>"})
            .to_string()
    };
    folder.write("a/tokenizer_config.json", config(template.into()));
    folder.write("b/tokenizer_config.json", config(json!([{"name": "tool_use", "template": "no"}, {"name": "default", "template": template}])));
    folder.write("c/tokenizer_config.json", config(Value::Null));
    folder.write("c/chat_template.jinja", format!("\u{feff}{template}"));
    std::fs::copy(folder.root().join("a/tokenizer_config.json"), folder.root().join("A.JSON"))
        .unwrap();
    for path in ["a", "a/tokenizer_config.json", "A.JSON", "b", "c", "c/chat_template.jinja"] {
        let template = ChatTemplate::from_file(folder.root().join(path)).unwrap();
        assert_eq!(template.render(&chat(&["hi"]).to_string()).unwrap(), "<s>hi\n</s>", "{path}");
    }
    assert_error(
        ChatTemplate::from_file(folder.write("d/tokenizer_config.json", "{}")),
        Data,
        &["tokenizer_config.json", "no \"chat_template\""],
    );
}

#[test]
#[ignore = "needs BATCHWELL_DATA, BATCHWELL_PYTHON with transformers, and a download"]
fn ids_and_labels_equal_transformers() {
    let folder = Folder::new();
    let theirs =
        reference("chat_ids.py", [real_data("text/gsm8k-test.jsonl"), folder.root().into()])
            .remove(0);
    let texts = TextFiles::jsonl(folder.root().join("chats.jsonl"), TextKeys::chat("messages"))
        .unwrap()
        .index()
        .unwrap();
    let tokenizer = HuggingFace::from_file(folder.root().join("tokenizer.json")).unwrap();
    // Their mask needs generation blocks. Ours is the same for the model's own template, which has none.
    for template in ["tokenizer_config.json", "generation.jinja"] {
        let template = ChatTemplate::from_file(folder.root().join(template)).unwrap();
        let dataset = Encoder::new(tokenizer.clone())
            .max_length(4096)
            .chat(template)
            .dataset(texts.clone())
            .unwrap();
        for name in ["input_ids", "labels"] {
            let ours = field(dataset.clone(), name).unwrap();
            assert!(ours.len() > 200 && ours.len() == theirs[name].as_array().unwrap().len());
            ours.into_iter().enumerate().for_each(|(row, ours)| {
                assert_eq!(Value::from(ours), theirs[name][row], "{name}, row {row}")
            });
        }
    }
}

#[test]
fn a_long_chat_is_learnt_as_its_turns_are_in_a_short_one() {
    let trimming = "{% for m in messages %}[{{ m.role[0] }}]{{ m.content | trim }}{% if loop.last %}!{% endif %}.{% endfor %}";
    let turns = |count| marked_chat(trimming, &chat(&[" a ", " b "].repeat(count))).unwrap();
    let (short, last) = (turns(2), turns(1));
    assert_eq!(turns(30), short.strip_suffix(&last).unwrap().repeat(29) + &last);
}
