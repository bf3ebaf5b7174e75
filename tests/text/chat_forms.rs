//! Whatever form a chat is stored in, exactly what the model should say is learnt.

use batchwell::ErrorKind::Data;
use batchwell::Result;
use batchwell::text::{ChatTemplate, TextFiles, TextKeys};
use serde_json::{Value, json};

use crate::chats::{encoder, marked};
use crate::support::*;

const PROMPT: &str = "{% if add_generation_prompt %}<assistant>{% endif %}";
const CALLS: &str = "{% for c in m.tool_calls %}<call>{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %}";

fn each_turn(body: &str) -> String {
    format!("{{% for m in messages %}}{body}{{% endfor %}}{PROMPT}")
}

fn with_tools() -> String {
    each_turn(&format!("<{{{{ m.role }}}}>{{{{ m.content }}}}{CALLS}<end>"))
}

fn load(template: &str, keys: TextKeys, record: &Value) -> Result<String> {
    let folder = Folder::new();
    let files = TextFiles::jsonl(folder.write("a.jsonl", record.to_string()), keys)?;
    Ok(marked(encoder(template).stream(files)?)?.remove(0))
}

fn load_chat(template: &str, messages: Value) -> Result<String> {
    load(template, TextKeys::chat("messages"), &json!({"messages": messages}))
}

fn said(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

#[test]
fn a_prompts_history_and_a_turn_of_weight_zero_are_only_shown() {
    let shown =
        "<system>s<end><user>q<end><assistant>no<end><user>r\n\ni<end><assistant>{yes<end>}";
    let turns = [said("user", "q"), said("assistant", "no"), said("user", "r\n\ni")];
    let from = |speaker, value| json!({"from": speaker, "value": value});
    let pair = || TextKeys::chat("a").pair("b");
    for (keys, record) in [
        (pair(), json!({"system": "s", "a": turns, "b": [said("assistant", "yes")]})),
        (
            pair(),
            json!({"system": "s", "history": [["q", "no"]], "a": "r", "input": "i", "b": "yes"}),
        ),
        (
            TextKeys::chat("a"),
            json!({"system_prompt": "s", "a": [from("human", "q"), {"from": "gpt", "value": "no", "weight": 0.0}, from("human", "r\n\ni"), from("gpt", "yes")]}),
        ),
    ] {
        assert_eq!(load(&with_tools(), keys, &record).unwrap(), shown, "{record}");
    }
    let half = json!([said("user", "q"), {"role": "assistant", "content": "a", "weight": 0.5}]);
    assert_error(load_chat(&with_tools(), half), Data, &["weight 0.5"]);
}

fn calling(call: Value) -> Value {
    json!([said("user", "q"), call, said("tool", "<assistant>result<end>"), said("assistant", "a")])
}

const WITH_CALL: &str = "<user>q<end><assistant>{<call>f{\"x\": 1}<end>}<tool><assistant>result<end><end><assistant>{a<end>}";

#[test]
fn a_call_is_learnt_in_each_of_its_forms_and_its_result_never() {
    let (function, as_text) = (
        json!({"name": "f", "arguments": {"x": 1}}),
        json!({"name": "f", "arguments": "{\"x\":1}"}),
    );
    for call in [
        json!({"role": "assistant", "content": null, "tool_calls": [{"id": "1", "function": as_text}]}),
        json!({"role": "assistant", "tool_calls": [function]}),
        json!({"role": "assistant", "function_call": as_text}),
        json!({"from": "function_call", "value": function.to_string()}),
    ] {
        assert_eq!(load_chat(&with_tools(), calling(call.clone())).unwrap(), WITH_CALL, "{call}");
    }
    let chat = || calling(json!({"role": "assistant", "tool_calls": [function]}));
    // The template's own block takes in the result, and leaves out the stop token.
    let inside = each_turn(&format!(
        "{{% if m.role == 'user' %}}<user>{{{{ m.content }}}}<end><assistant>{{% else %}}{{% generation %}}{CALLS}\
         {{{{ m.content }}}}{{{{ '<result>' if m.tool_calls }}}}{{{{ '</result>' if m.role == 'tool' }}}}{{% endgeneration %}}\
         {{{{ '<end>' if m.role == 'assistant' and not m.tool_calls }}}}{{% endif %}}"
    ));
    assert_eq!(
        load_chat(&inside.replace(PROMPT, ""), chat()).unwrap(),
        "<user>q<end><assistant>{<call>f{\"x\": 1}<result>}<assistant>result<end></result>{a<end>}"
    );
    let without_tools = each_turn("<{{ m.role }}>{{ m.content }}<end>");
    assert_error(load_chat(&without_tools, chat()), Data, &["leaves out a tool call of message 1"]);
}

#[cfg(feature = "parquet")]
#[test]
fn calls_in_parquet_have_only_their_own_arguments() {
    use crate::files::parquet::{file, ints, strings};
    let calls = "optional group tool_calls (LIST) { repeated group list { required group element { required group function { \
                 required binary name (UTF8); required group arguments { optional int64 x; optional boolean y; } } } } }";
    let schema = format!(
        "required group messages (LIST) {{ repeated group list {{ required group element {{ \
         required binary role (UTF8); optional binary content (UTF8); {calls} }} }} }}"
    );
    // The second message has two calls.
    let leaves = [
        strings(["user", "assistant"]).levels(&[1, 1], &[0, 1]),
        strings(["q"]).levels(&[2, 1], &[0, 1]),
        strings(["f", "g"]).levels(&[1, 3, 3], &[0, 1, 2]),
        ints([1]).levels(&[1, 4, 3], &[0, 1, 2]),
        ints([1]).levels(&[1, 3, 4], &[0, 1, 2]),
    ];
    let folder = Folder::new();
    let table =
        batchwell::table::Table::open(folder.write("a.parquet", file(&schema, leaves))).unwrap();
    assert_eq!(
        marked(encoder(&with_tools()).table(&table, TextKeys::chat("messages")).unwrap()).unwrap(),
        ["<user>q<end><assistant>{<call>f{\"x\": 1}<call>g{\"y\": true}<end>}"]
    );
}

#[test]
fn reasoning_is_learnt_from_where_the_model_takes_over() {
    let thinking = each_turn(
        "<{{ m.role }}>{% if m.role == 'assistant' and loop.last %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}<end>",
    );
    let chat =
        |key: &str| json!([said("user", "q"), {"role": "assistant", "content": "a", key: "t"}]);
    for key in ["reasoning_content", "reasoning", "thinking"] {
        assert_eq!(
            load_chat(&thinking, chat(key)).unwrap(),
            "<user>q<end><assistant>{<think>t</think>a<end>}"
        );
    }
    let opening = thinking.replace("<assistant>{% endif", "<assistant><think>{% endif");
    assert_eq!(
        load_chat(&opening, chat("reasoning")).unwrap(),
        "<user>q<end><assistant><think>{t</think>a<end>}"
    );
    assert_error(load_chat(&with_tools(), chat("reasoning")), Data, &["leaves out the reasoning"]);
    let stripping = each_turn("<{{ m.role }}>{{ m.content.split('</think>')[-1] }}<end>");
    let inline = json!([said("user", "q"), said("assistant", "<think>t</think>a")]);
    assert_error(load_chat(&stripping, inline), Data, &["leaves out the reasoning"]);
}

#[test]
fn content_gets_the_form_that_the_template_takes() {
    let of_parts =
        each_turn("<{{ m.role }}>{% for part in m.content %}{{ part.text }}{% endfor %}<end>");
    let chat = json!([said("user", "q"), {"role": "assistant", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}]);
    for template in [&of_parts, &with_tools()] {
        assert_eq!(load_chat(template, chat.clone()).unwrap(), "<user>q<end><assistant>{ab<end>}");
    }
    let picture = json!([{"role": "user", "content": [{"type": "image"}]}, said("assistant", "a")]);
    assert_error(load_chat(&with_tools(), picture), Data, &["'image'", "only text"]);
}

#[test]
fn a_template_that_hides_the_assistants_words_is_refused_by_name() {
    let folder = Folder::new();
    let path = folder.write("odd.jinja", each_turn("<{{ m.role }}>{{ m.content[:5] }}<end>"));
    assert_mentions(
        ChatTemplate::from_file(path).unwrap_err(),
        &["odd.jinja", "cannot be found for certain"],
    );
}

#[test]
fn a_models_files_give_its_newest_template_its_template_for_tools_and_its_stop_tokens() {
    let folder = Folder::new();
    let named = [
        ("default", each_turn("<{{ m.role }}>{{ m.content }}</said>")),
        ("tool_use", with_tools()),
    ];
    let named = named.map(|(name, template)| json!({"name": name, "template": template}));
    folder.write("tokenizer_config.json", json!({"chat_template": named}).to_string());
    let shown = |record: Value| {
        let files = TextFiles::jsonl(
            folder.write("a.jsonl", record.to_string()),
            TextKeys::chat("messages"),
        )
        .unwrap();
        marked(
            characters()
                .chat(ChatTemplate::from_file(folder.root()).unwrap())
                .stream(files)
                .unwrap(),
        )
        .unwrap()
        .remove(0)
    };
    let call = json!({"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"x": 1}}]});
    assert_eq!(shown(json!({"tools": [{"name": "f"}], "messages": calling(call)})), WITH_CALL);

    let plain = json!({"messages": [said("user", "q"), said("assistant", "a"), said("user", "r")]});
    assert_eq!(shown(plain.clone()), "<user>q</said><assistant>{a</said>}<user>r</said>");
    folder.write("chat_template.jinja", each_turn("<{{ m.role }}>{{ m.content }}<stop><gap>"));
    folder.write("generation_config.json", r#"{"eos_token_id": [7]}"#);
    folder.write("tokenizer.json", r#"{"added_tokens": [{"id": 7, "content": "<stop>"}]}"#);
    assert_eq!(shown(plain), "<user>q<stop><gap><assistant>{a<stop>}<gap><user>r<stop><gap>");
}

#[test]
fn older_functions_are_tools_and_a_number_is_an_answer() {
    let template = format!(
        "{{% for t in tools or [] %}}{{{{ t.function.name }}}}{{% endfor %}}{}",
        with_tools()
    );
    let record = json!({"functions": [{"name": "sum"}], "instruction": "q", "output": 42});
    let keys = TextKeys::chat("instruction").pair("output");
    assert_eq!(load(&template, keys, &record).unwrap(), "sum<user>q<end><assistant>{42<end>}");
}
