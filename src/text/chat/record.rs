//! A chat, from the keys of a record in OpenAI's, ShareGPT's or Alpaca's form.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::messages::{ASSISTANT, ROLES, call, has_role, is_only_shown, message, plain};
use crate::BoxError;
use crate::message::option;
use crate::record::ordered_json::{entries, field, is_given, items, unpacked, without_nulls};

/// The key or column that lists what a model may call.
pub(in crate::text) const TOOLS: &str = "tools";
/// OpenAI's older form of that.
const FUNCTIONS: &str = "functions";
const SYSTEM: [&str; 2] = ["system", "system_prompt"];
/// More variables for the template, as TRL stores them.
const SETTINGS: &str = "chat_template_kwargs";
/// What an instruction is about.
const INPUT: [&str; 2] = ["input", "context"];
/// Earlier questions, each with its answer.
const HISTORY: &str = "history";

/// The keys that are part of a chat wherever a record has them.
pub(in crate::text) fn context_keys(is_prompt: bool) -> impl Iterator<Item = &'static str> {
    let of_prompt = INPUT.into_iter().chain([HISTORY]).filter(move |_| is_prompt);
    SYSTEM.into_iter().chain([SETTINGS, FUNCTIONS]).chain(of_prompt)
}

/// One JSON text of a chat's parts, each of which is JSON already.
pub(in crate::text) fn join(
    messages: &str,
    completion: Option<&str>,
    tools: Option<&str>,
    context: &[(&str, std::borrow::Cow<'_, str>)],
) -> String {
    let completion =
        completion.map_or(String::new(), |completion| format!(r#","completion":{completion}"#));
    let mut json =
        format!(r#"{{"messages":{messages}{completion},"tools":{}"#, tools.unwrap_or("null"));
    json.extend(context.iter().map(|(name, value)| format!(r#","{name}":{value}"#)));
    json + "}"
}

#[derive(Clone, Default)]
pub(super) struct Chat {
    pub messages: Vec<Value>,
    /// For each message, whether the model is to learn it.
    pub are_learnt: Vec<bool>,
    pub tools: Option<Value>,
    pub settings: Value,
    /// The length of its JSON.
    pub bytes: usize,
}

impl Chat {
    /// From a list of messages, or from what [`join`] gives. With `is_prompt`, it need have no answer.
    pub fn parse(json: &str, is_prompt: bool) -> Result<Self, BoxError> {
        let mut record: Value =
            serde_json::from_str(json).map_err(|cause| format!("the chat is not JSON: {cause}"))?;
        if record.kind() == ValueKind::Seq {
            record = Value::from_pairs([("messages", record)]);
        }
        if has_passed_through_a_table(&record) {
            let completion = entries(&record)
                .filter(|(key, own)| key.as_str() == Some("completion") && own.is_none());
            record = Value::from_pairs(entries(&without_nulls(&record)).chain(completion));
        }
        let (first, completion) = (field(&record, "messages"), field(&record, "completion"));
        let (prompt, mut rest) = match completion.is_undefined() {
            true if is_prompt => (prompt(&record, &unpacked(first))?, Vec::new()),
            true => (Vec::new(), turns(&unpacked(first), None)?),
            false => (prompt(&record, &first)?, turns(&completion, Some(ASSISTANT))?),
        };
        let prompt =
            if repeats(&prompt, &rest) { rest.drain(..rest.len() - 1).collect() } else { prompt };
        let mut chat = Self {
            tools: Some(unpacked(field(&record, TOOLS)))
                .filter(Value::is_true)
                .map(tools)
                .or_else(|| functions_as_tools(&record)),
            settings: unpacked(field(&record, SETTINGS)),
            bytes: json.len(),
            ..Self::default()
        };
        let prompt_len = prompt.len();
        for (number, turn) in prompt.into_iter().chain(rest).enumerate() {
            let in_message = |cause| format!("message {number} {cause}");
            let turn = plain(turn).map_err(in_message)?;
            let is_answer = number >= prompt_len && has_role(&turn, ASSISTANT);
            chat.are_learnt.push(is_answer && !is_only_shown(&turn).map_err(in_message)?);
            chat.messages.push(turn);
        }
        chat.check_roles(is_prompt)?;
        chat.add_system(&record)?;
        Ok(chat)
    }

    fn check_roles(&self, is_prompt: bool) -> Result<(), String> {
        let is_unknown = |role: &Value| !ROLES.contains(&role.as_str().unwrap_or_default());
        let unknown = self.messages.iter().map(|message| field(message, "role")).find(is_unknown);
        match unknown {
            _ if self.messages.is_empty() => Err("the chat has no messages".to_owned()),
            Some(role)
                if !is_prompt
                    && !self.messages.iter().any(|message| has_role(message, ASSISTANT)) =>
            {
                Err(format!(
                    "nothing would be learnt: the chat has the role {role:?}, but no \"assistant\""
                ))
            }
            _ => Ok(()),
        }
    }

    fn add_system(&mut self, record: &Value) -> Result<(), String> {
        let Some((name, system)) = first_text(record, SYSTEM)? else { return Ok(()) };
        if !has_role(&self.messages[0], "system") {
            self.messages.insert(0, message("system", system));
            self.are_learnt.insert(0, false);
        } else if field(&self.messages[0], "content")
            .as_str()
            .is_none_or(|own| !own.contains(system.trim()))
        {
            return Err(format!(
                "the chat starts with a system message, but {name:?} holds another; keep one of them"
            ));
        }
        Ok(())
    }
}

/// A table gives every message the keys of all others, as nulls, and every call their arguments.
fn has_passed_through_a_table(record: &Value) -> bool {
    let mut turns =
        ["messages", "completion"].into_iter().flat_map(|name| items(&field(record, name)));
    turns
        .any(|turn| !has_role(&turn, ASSISTANT) && entries(&turn).any(|(_, value)| value.is_none()))
}

/// Whether a completion is the whole chat, with the prompt's last message before its one answer, as in UltraFeedback.
fn repeats(prompt: &[Value], completion: &[Value]) -> bool {
    let ([.., question], [.., again, _]) = (prompt, completion) else { return false };
    let parts = |turn: &Value| {
        plain(turn.clone()).ok().map(|turn| [field(&turn, "role"), field(&turn, "content")])
    };
    completion.len() > prompt.len()
        && parts(question)
            .is_some_and(|own| own[0].as_str() == Some("user") && Some(own) == parts(again))
}

fn tools(given: Value) -> Value {
    match given.kind() {
        ValueKind::Seq => items(&given).map(unpacked).collect::<Vec<_>>().into(),
        _ => given,
    }
}

fn functions_as_tools(record: &Value) -> Option<Value> {
    let functions = tools(unpacked(field(record, FUNCTIONS)));
    let as_tool = |own: Value| if is_given(&field(&own, "function")) { own } else { call(own) };
    Some(Value::from(items(&functions).map(as_tool).collect::<Vec<_>>())).filter(Value::is_true)
}

/// The first of some keys that holds more than space.
fn first_text(
    record: &Value,
    names: [&'static str; 2],
) -> Result<Option<(&'static str, String)>, String> {
    for name in names {
        let value = field(record, name);
        match value.as_str() {
            Some(text) if !text.trim().is_empty() => return Ok(Some((name, text.to_owned()))),
            None if value.is_true() => {
                return Err(format!(
                    "{name:?} is part of the prompt, but is a {}, not a text",
                    value.kind()
                ));
            }
            _ => {}
        }
    }
    Ok(None)
}

fn prompt(record: &Value, given: &Value) -> Result<Vec<Value>, BoxError> {
    let Some(instruction) = given.as_str() else { return turns(given, None) };
    let mut turns = Vec::new();
    for earlier in items(&unpacked(field(record, HISTORY))) {
        match &items(&earlier).collect::<Vec<_>>()[..] {
            [question, answer] => turns
                .extend([message("user", question.clone()), message(ASSISTANT, answer.clone())]),
            _ => turns.push(earlier),
        }
    }
    // Some files have the whole prompt beside its parts.
    let question = match first_text(record, INPUT)? {
        Some((_, input)) if instruction.is_empty() => input,
        Some((_, input))
            if !instruction.lines().skip(1).any(|line| input.lines().next() == Some(line)) =>
        {
            format!("{instruction}\n\n{input}")
        }
        _ => instruction.to_owned(),
    };
    turns.push(message("user", question));
    Ok(turns)
}

/// A list of messages, or a text that is one message of `role`.
fn turns(value: &Value, role: Option<&str>) -> Result<Vec<Value>, BoxError> {
    match (value.kind(), role) {
        (ValueKind::String, Some(role)) => Ok(vec![message(role, value.clone())]),
        (ValueKind::Number, Some(role)) => Ok(vec![message(role, value.to_string())]),
        (ValueKind::Seq, _) => Ok(items(value).collect()),
        (ValueKind::Map, Some(_)) => Ok(vec![value.clone()]),
        _ if !is_given(value) => Err("a part of the chat is null".into()),
        (kind, _) => Err(format!(
            "the chat is a {kind}, not a list of messages; a prompt needs its completion ({})",
            option("pair_column")
        )
        .into()),
    }
}
