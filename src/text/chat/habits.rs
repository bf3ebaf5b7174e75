//! The form in which a template wants its messages. It is found by trying the template on small chats.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::jinja::{Jinja, to_python_json};
use super::messages::{ASSISTANT, CALLS, REASONING, ROLES, call, has_role, message};
use super::record::Chat;
use crate::BoxError;
use crate::record::ordered_json::{field, items, with, without};

/// A word that no template has, so that finding it in a rendering shows that a message was printed.
const WORD: &str = "Zyxwv";
/// Mistral's templates want nine letters.
const CALL_ID: &str = "abcdefghi";

/// What the content of a role's messages may be.
#[derive(Clone, Copy, Default)]
struct Content {
    text: bool,
    parts: bool,
}

#[derive(Default)]
pub(super) struct Habits {
    /// For each of the first four [`ROLES`].
    contents: [Content; 4],
    /// Whether it shows a call only if the content beside it is null.
    wants_null_beside_calls: bool,
    wants_arguments_as_text: bool,
    /// Those of [`REASONING`] that it shows beside an answer, and beside a call.
    reasoning: [Vec<&'static str>; 2],
    /// Made-up tools for the trial chats, if this is the template for chats with tools.
    tools: Option<Value>,
}

fn parts(text: Value) -> Value {
    vec![Value::from_pairs([("type", "text".into()), ("text", text)])].into()
}

fn calling(name: &str) -> Value {
    let function = Value::from_pairs([
        ("name", name.into()),
        ("arguments", Value::from_pairs([("place", "Brest")])),
    ]);
    with(&message(ASSISTANT, ""), CALLS, vec![with(&call(function), "id", CALL_ID)])
}

fn sample_tools() -> Result<Value, BoxError> {
    Ok(serde_json::from_str(
        r#"[{"type": "function", "function": {"name": "tide", "description": "Tells the tide.", "parameters":
        {"type": "object", "properties": {"place": {"type": "string", "description": "A port."}}, "required": []}}}]"#,
    )?)
}

impl Habits {
    pub fn of(jinja: &Jinja, needs_tools: bool) -> Result<Self, BoxError> {
        let mut habits =
            Self { tools: needs_tools.then(sample_tools).transpose()?, ..Self::default() };
        let exchange = || vec![message("user", "Hello."), message(ASSISTANT, WORD)];
        let as_text = habits.render(jinja, exchange());
        if !as_text.as_ref().is_ok_and(|text| text.contains(WORD)) {
            habits.contents = [Content { text: false, parts: true }; 4];
            if !habits.shows(jinja, exchange()) {
                as_text.map_err(|cause| format!("on a chat of two turns, {cause}"))?;
                return Err("the chat template does not show what the assistant says".into());
            }
        }
        habits.find_form_of_calls(jinja);
        habits.find_forms_of_content(jinja);
        for (beside, answer) in [message(ASSISTANT, "Hi."), calling("tide")].into_iter().enumerate()
        {
            for name in REASONING {
                habits.reasoning[beside].push(name);
                if !habits.shows(jinja, vec![message("user", "Hello."), with(&answer, name, WORD)])
                {
                    habits.reasoning[beside].pop();
                }
            }
        }
        Ok(habits)
    }

    fn find_form_of_calls(&mut self, jinja: &Jinja) {
        for form in [(false, false), (false, true), (true, false), (true, true), (false, false)] {
            (self.wants_null_beside_calls, self.wants_arguments_as_text) = form;
            if self.shows(jinja, vec![message("user", "Hello."), calling(WORD)]) {
                break;
            }
        }
    }

    fn find_forms_of_content(&mut self, jinja: &Jinja) {
        let (question, answer) = (message("user", "Hello."), message(ASSISTANT, "Hi."));
        let result = with(&with(&message("tool", WORD), "tool_call_id", CALL_ID), "name", "tide");
        let chats = [
            vec![message("system", WORD), question.clone(), answer.clone()],
            vec![message("user", WORD), answer.clone()],
            vec![question.clone(), message(ASSISTANT, WORD)],
            vec![question, calling("tide"), result, answer],
        ];
        for (role, chat) in chats.into_iter().enumerate() {
            let usual = self.contents[role];
            let [text, parts] = [false, true].map(|parts| {
                self.contents[role] = Content { text: !parts, parts };
                self.render(jinja, chat.clone()).ok().filter(|text| text.contains(WORD))
            });
            // A template that takes only text prints a list with its keys.
            let keys = |text: &String| text.matches("type").count();
            let parts = parts
                .is_some_and(|parts| text.as_ref().is_none_or(|text| keys(&parts) == keys(text)));
            self.contents[role] = if parts || text.is_some() {
                Content { text: text.is_some(), parts }
            } else {
                usual
            };
        }
    }

    /// A chat of these messages, in the template's form.
    pub fn sample(&self, messages: Vec<Value>) -> Result<Chat, BoxError> {
        let are_learnt = messages.iter().map(|message| has_role(message, ASSISTANT)).collect();
        self.adapt(Chat { messages, are_learnt, tools: self.tools.clone(), ..Chat::default() })
    }

    fn render(&self, jinja: &Jinja, messages: Vec<Value>) -> Result<String, BoxError> {
        let chat = self.sample(messages)?;
        jinja.render(&chat, &chat.messages, false)
    }

    fn shows(&self, jinja: &Jinja, messages: Vec<Value>) -> bool {
        self.render(jinja, messages).is_ok_and(|text| text.contains(WORD))
    }

    pub fn adapt(&self, mut chat: Chat) -> Result<Chat, BoxError> {
        for (number, message) in chat.messages.iter_mut().enumerate() {
            self.adapt_content(message).map_err(|cause| format!("message {number} {cause}"))?;
            if message.len() > Some(2) {
                self.adapt_reasoning(message);
                self.adapt_calls(message)?;
            }
        }
        Ok(chat)
    }

    fn adapt_content(&self, message: &mut Value) -> Result<(), String> {
        let role = ROLES[..4].iter().position(|role| has_role(message, role));
        let (takes, content) = (self.contents[role.unwrap_or(1)], field(message, "content"));
        if content.kind() == ValueKind::Seq && !takes.parts {
            let text_of = |part: Value| match field(&part, "text").as_str() {
                Some(text) => Ok(text.to_owned()),
                None => Err(format!(
                    "has a part of the type {:?}, but the chat template takes only text",
                    field(&part, "type")
                )),
            };
            *message = with(
                message,
                "content",
                items(&content).map(text_of).collect::<Result<String, _>>()?,
            );
        } else if content.kind() == ValueKind::String && takes.parts && !takes.text {
            *message = with(message, "content", parts(content));
        }
        Ok(())
    }

    fn adapt_reasoning(&self, message: &mut Value) {
        let is_there = |name: &&&str| field(message, name).is_true();
        let shown = &self.reasoning[usize::from(field(message, CALLS).is_true())];
        if let Some((own, wanted)) = REASONING.iter().find(is_there).zip(shown.first())
            && shown.iter().find(is_there).is_none()
        {
            *message = with(&without(message, &[own]), wanted, field(message, own));
        }
    }

    fn adapt_calls(&self, message: &mut Value) -> Result<(), String> {
        let calls = field(message, CALLS);
        if calls.is_true() && self.wants_null_beside_calls && !field(message, "content").is_true() {
            *message = with(message, "content", ());
        }
        if calls.is_true() && self.wants_arguments_as_text {
            let with_text = |call: Value| {
                let function = field(&call, "function");
                let arguments = to_python_json(&field(&function, "arguments"))?;
                Ok(with(&call, "function", with(&function, "arguments", arguments)))
            };
            *message = with(
                message,
                CALLS,
                items(&calls).map(with_text).collect::<Result<Vec<_>, String>>()?,
            );
        }
        Ok(())
    }
}
