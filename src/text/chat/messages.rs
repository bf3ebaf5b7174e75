//! The forms in which people store a chat, as the one form that templates take.

use minijinja::Value;
use minijinja::value::ValueKind;

use crate::BoxError;

/// The key or column that lists what a model may call.
pub(in crate::text) const TOOLS: &str = "tools";
const ASSISTANT: &str = "assistant";
const OTHER_ROLES: [&str; 5] = ["system", "developer", "user", "tool", "ipython"];

/// One JSON text of a chat's parts, each of which is JSON already.
pub(in crate::text) fn join(
    messages: &str,
    completion: Option<&str>,
    tools: Option<&str>,
) -> String {
    let completion =
        completion.map_or(String::new(), |completion| format!(r#","completion":{completion}"#));
    format!(r#"{{"messages":{messages}{completion},"tools":{}}}"#, tools.unwrap_or("null"))
}

#[derive(Clone)]
pub(super) struct Chat {
    pub messages: Vec<Value>,
    pub tools: Value,
    /// The length of its JSON.
    pub bytes: usize,
}

pub(super) fn field(message: &Value, name: &str) -> Value {
    message.get_attr(name).unwrap_or_default()
}

pub(super) fn is_assistant(message: &Value) -> bool {
    field(message, "role").as_str() == Some(ASSISTANT)
}

pub(super) fn message(role: &str, content: impl Into<Value>) -> Value {
    Value::from_pairs([("role", role.into()), ("content", content.into())])
}

impl Chat {
    /// From a list of messages, or from what [`join`] gives.
    pub fn parse(json: &str) -> Result<Self, BoxError> {
        let chat: Value =
            serde_json::from_str(json).map_err(|cause| format!("the chat is not JSON: {cause}"))?;
        let first =
            if chat.kind() == ValueKind::Seq { chat.clone() } else { field(&chat, "messages") };
        let messages = match field(&chat, "completion") {
            completion if completion.is_undefined() => turns(&unpacked(first), None)?,
            completion => {
                [turns(&first, Some("user"))?, turns(&completion, Some(ASSISTANT))?].concat()
            }
        };
        let is_unknown = |role: &Value| !OTHER_ROLES.contains(&role.as_str().unwrap_or_default());
        let unknown = messages.iter().map(|message| field(message, "role")).find(is_unknown);
        if messages.is_empty() {
            return Err("the chat has no messages".into());
        } else if let Some(role) = unknown.filter(|_| !messages.iter().any(is_assistant)) {
            return Err(format!(
                "nothing would be learnt: the chat has the role {role:?}, but no \"assistant\""
            )
            .into());
        }
        messages.iter().try_for_each(check_spelling)?;
        let tools = Some(unpacked(field(&chat, TOOLS))).filter(Value::is_true);
        Ok(Self { messages, tools: tools.unwrap_or(Value::from(())), bytes: json.len() })
    }
}

/// Templates compare roles exactly, so a turn of "Assistant" would be passed over in silence.
fn check_spelling(message: &Value) -> Result<(), String> {
    let role = field(message, "role");
    let role = role.as_str().unwrap_or_default();
    let bare = role.trim_matches(|letter: char| !letter.is_alphanumeric());
    match OTHER_ROLES.iter().chain([&ASSISTANT]).find(|known| known.eq_ignore_ascii_case(bare)) {
        Some(&known) if known != role => {
            Err(format!("the role {role:?} must be written {known:?}"))
        }
        _ => Ok(()),
    }
}

/// A table may hold a list as JSON in a string.
fn unpacked(value: Value) -> Value {
    value.as_str().and_then(|json| serde_json::from_str(json).ok()).unwrap_or(value)
}

/// A list of messages, or a text that is one message of `role`.
fn turns(value: &Value, role: Option<&str>) -> Result<Vec<Value>, BoxError> {
    match (value.kind(), role) {
        (ValueKind::String, Some(role)) => Ok(vec![message(role, value.clone())]),
        (ValueKind::Seq, _) => value.try_iter()?.enumerate().map(|(number, turn)| plain(turn).map_err(|cause| format!("message {number} {cause}").into())).collect(),
        (kind, _) => Err(format!("the chat is a {kind}, not a list of messages; a prompt needs its completion (--pair-column)").into()),
    }
}

fn plain(turn: Value) -> Result<Value, &'static str> {
    let turn = match (field(&turn, "role").as_str(), field(&turn, "from").as_str()) {
        (Some(_), _) => turn,
        (None, Some("human")) => message("user", field(&turn, "value")),
        (None, Some("gpt" | "chatgpt" | "bard" | "bing" | "model")) => {
            message(ASSISTANT, field(&turn, "value"))
        }
        (None, Some(role)) => message(role, field(&turn, "value")),
        (None, None) => return Err("has neither \"role\" nor \"from\""),
    };
    let has_content = matches!(field(&turn, "content").kind(), ValueKind::String | ValueKind::Seq);
    if has_content || field(&turn, "tool_calls").is_true() {
        Ok(turn)
    } else {
        Err("has no text in \"content\" or \"value\"")
    }
}
