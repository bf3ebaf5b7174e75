//! The forms in which people store a message, as the one form that templates take: `role` and
//! `content`, no null, and calls whose arguments are objects.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::jinja::to_python_json;
use crate::record::ordered_json::{entries, field, is_given, items, unpacked, with, without};

pub(super) const ASSISTANT: &str = "assistant";
pub(super) const ROLES: [&str; 6] = ["system", "user", ASSISTANT, "tool", "developer", "ipython"];
pub(super) const CALLS: &str = "tool_calls";
/// Where data and templates keep what a model thinks before it answers.
pub(super) const REASONING: [&str; 5] =
    ["reasoning_content", "reasoning", "thinking", "thought", "tool_plan"];

pub(super) fn has_role(message: &Value, role: &str) -> bool {
    field(message, "role").as_str() == Some(role)
}

pub(super) fn message(role: &str, content: impl Into<Value>) -> Value {
    Value::from_pairs([("role", role.into()), ("content", content.into())])
}

/// A call from its name and its arguments.
pub(super) fn call(function: Value) -> Value {
    Value::from_pairs([("type", "function".into()), ("function", function)])
}

/// Whether a message is marked as one to be shown, but not learnt.
pub(super) fn is_only_shown(message: &Value) -> Result<bool, String> {
    let mut is_only_shown = field(message, "masked").is_true();
    for name in ["weight", "train", "training", "loss", "loss_mask"] {
        let value = field(message, name);
        match value.kind() {
            ValueKind::Bool => is_only_shown |= !value.is_true(),
            ValueKind::Number if value == Value::from(0) => is_only_shown = true,
            _ if !is_given(&value) || value == Value::from(1) => {}
            _ => {
                return Err(format!(
                    "has the {name} {value:?}, but a turn is learnt (1) or not (0)"
                ));
            }
        }
    }
    Ok(is_only_shown)
}

/// A stored message in the one form that templates take.
pub(super) fn plain(turn: Value) -> Result<Value, String> {
    let mut turn = unpacked(turn);
    if entries(&turn).any(|(_, value)| value.is_none()) {
        turn = Value::from_pairs(entries(&turn).filter(|(_, value)| is_given(value)));
    }
    let role = match (field(&turn, "role"), field(&turn, "from")) {
        (role, _) if role.kind() == ValueKind::String => role,
        (_, speaker) if speaker.kind() == ValueKind::String => {
            let own = message(speaker.as_str().unwrap_or_default(), field(&turn, "value"));
            turn = Value::from_pairs(
                entries(&own).chain(entries(&without(&turn, &["from", "value"]))),
            );
            speaker
        }
        _ => return Err("has neither \"role\" nor \"from\"".to_owned()),
    };
    turn = match role.as_str().unwrap_or_default() {
        "human" => with(&turn, "role", "user"),
        "gpt" | "chatgpt" | "bard" | "bing" | "model" => with(&turn, "role", ASSISTANT),
        "observation" | "function" | "function_response" | "tool_response" => {
            with(&turn, "role", "tool")
        }
        "function_call" | "tool_call" => {
            let turn = with(&with(&turn, "role", ASSISTANT), CALLS, field(&turn, "content"));
            with(&turn, "content", "")
        }
        role => check_spelling(role).map(|()| turn)?,
    };
    if field(&turn, "tool_responses").is_true() {
        return Err(
            "holds \"tool_responses\"; give each result a message of the role \"tool\"".to_owned()
        );
    }
    with_plain_content(with_plain_calls(turn)?)
}

/// Templates compare roles exactly, so a turn of "Assistant" would be passed over in silence.
fn check_spelling(role: &str) -> Result<(), String> {
    let bare = role.trim_matches(|letter: char| !letter.is_alphanumeric());
    match ROLES.iter().find(|known| known.eq_ignore_ascii_case(bare)) {
        Some(&known) if known != role => {
            Err(format!("has the role {role:?}, which must be written {known:?}"))
        }
        _ => Ok(()),
    }
}

fn with_plain_content(turn: Value) -> Result<Value, String> {
    let content = field(&turn, "content");
    let are_parts = || items(&content).all(|part| is_given(&field(&part, "type")));
    match content.kind() {
        ValueKind::String => Ok(turn),
        ValueKind::Seq if are_parts() => Ok(turn),
        _ if is_given(&content) && has_role(&turn, "tool") => {
            Ok(with(&turn, "content", to_python_json(&content)?))
        }
        _ if !is_given(&content) && field(&turn, CALLS).is_true() => Ok(with(&turn, "content", "")),
        _ => Err("has no text in \"content\" or \"value\"".to_owned()),
    }
}

fn with_plain_calls(turn: Value) -> Result<Value, String> {
    // OpenAI's older form has one call.
    const OLDER: &str = "function_call";
    let Some(given) = [CALLS, OLDER]
        .map(|name| field(&turn, name))
        .into_iter()
        .rev()
        .max_by_key(Value::is_true)
        .filter(is_given)
    else {
        return Ok(turn);
    };
    let (given, turn) = (unpacked(given), without(&turn, &[OLDER]));
    if !given.is_true() {
        return Ok(without(&turn, &[CALLS]));
    }
    let calls = if given.kind() == ValueKind::Seq { items(&given).collect() } else { vec![given] };
    Ok(with(&turn, CALLS, calls.into_iter().map(plain_call).collect::<Result<Vec<_>, _>>()?))
}

fn plain_call(given: Value) -> Result<Value, String> {
    let given = unpacked(given);
    let given = Value::from_pairs(entries(&given).filter(|(_, value)| is_given(value)));
    let (outer, function) = match field(&given, "function") {
        function if is_given(&function) => (given, unpacked(function)),
        _ => {
            let function = without(&given, &["id", "type"]);
            let id = entries(&given).filter(|(key, _)| key.as_str() == Some("id"));
            (Value::from_pairs(id.chain(entries(&call(function.clone())))), function)
        }
    };
    let name = field(&function, "name");
    if name.as_str().is_none_or(str::is_empty) {
        return Err("has a call that is not JSON with a \"name\" and \"arguments\"".to_owned());
    }
    let stored =
        ["arguments", "parameters"].map(|name| field(&function, name)).into_iter().find(is_given);
    let arguments = match stored.filter(Value::is_true).map(unpacked) {
        None => Value::from_pairs([] as [(Value, Value); 0]),
        Some(arguments) if arguments.kind() == ValueKind::Map => arguments,
        Some(_) => return Err(format!("calls {name:?} with arguments that are no JSON object")),
    };
    Ok(with(&outer, "function", with(&without(&function, &["parameters"]), "arguments", arguments)))
}
