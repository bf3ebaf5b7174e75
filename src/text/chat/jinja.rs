//! Jinja as transformers sets it up.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind as Failure, Value};
use twox_hash::XxHash3_64;

use super::record::Chat;
use crate::error::require;
use crate::order::fingerprint;
use crate::record::ordered_json::entries;
use crate::text::model_files::{SpecialTokens, token};
use crate::{BoxError, Error, Result};

/// These go around what the assistant says. Unicode sets them aside for such use, and no text has them.
pub(super) const OPENING: char = '\u{fdd1}';
pub(super) const CLOSING: char = '\u{fdd2}';

const NAME: &str = "chat template";
/// A unit of fuel is one step, or 64 bytes. Real templates take some hundreds for each message.
const BASE_FUEL: u64 = 500_000;
const MOST_FUEL: u64 = 50_000_000;
/// Some templates print today's date, which would make batches depend on the day. This is the one
/// that Llama's take when they are told none.
const DATE: [(&str, &str); 11] = [
    ("%Y", "2024"),
    ("%y", "24"),
    ("%m", "07"),
    ("%B", "July"),
    ("%b", "Jul"),
    ("%d", "26"),
    ("%A", "Friday"),
    ("%a", "Fri"),
    ("%H", "00"),
    ("%M", "00"),
    ("%S", "00"),
];

pub(super) struct Jinja {
    environment: Environment<'static>,
    /// Whether it has `{% generation %}` blocks, whose output then comes between the two marks.
    pub marks_generation: bool,
    pub pad_token: Option<String>,
    pub fingerprint: u64,
}

fn failure(message: impl Into<String>) -> minijinja::Error {
    minijinja::Error::new(Failure::InvalidOperation, message.into())
}

impl Jinja {
    pub fn new(template: &str, tokens: &SpecialTokens) -> Result<Self> {
        let refuse =
            |cause| Error::config(format_args!("the chat template is not valid Jinja: {cause}"));
        // Jinja reads every line ending as LF.
        let template = template.replace("\r\n", "\n").replace('\r', "\n");
        let source = with_generation_as_filter(&template);
        let marks_generation = source != template;

        let mut environment = Environment::new();
        environment.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .build()
                .map_err(refuse)?,
        );
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_debug(false);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("generation", |text: String| format!("{OPENING}{text}{CLOSING}"));
        environment.add_filter("tojson", to_json);
        environment
            .add_function("raise_exception", |message: String| Err::<(), _>(failure(message)));
        environment.add_function("strftime_now", |format: String| {
            DATE.iter().fold(format, |text, (code, part)| text.replace(code, part))
        });
        environment
            .add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
        environment.add_global("documents", ());
        tokens.iter().for_each(|(name, token)| environment.add_global(name.clone(), &**token));
        environment.add_template_owned(NAME, source).map_err(refuse)?;

        let named = environment.get_template(NAME).map_err(refuse)?.undeclared_variables(false);
        for name in ["bos_token", "eos_token"].into_iter().filter(|_| tokens.is_empty()) {
            require!(
                !named.contains(name),
                "the chat template needs {name}; keep the model's tokenizer_config.json beside it"
            );
        }
        let pad_token = token(tokens, "pad_token");
        let used = tokens.iter().filter(|(name, _)| named.contains(name)).map(|(_, token)| token);
        let fingerprint =
            fingerprint(used.chain([&template]).map(|text| XxHash3_64::oneshot(text.as_bytes())));
        Ok(Self { environment, marks_generation, pad_token, fingerprint })
    }

    /// `messages` stand in for the chat's own.
    pub fn render(
        &self,
        chat: &Chat,
        messages: &[Value],
        adds_prompt: bool,
    ) -> Result<String, BoxError> {
        // Some templates look at every message, or copy all the text so far, for each message.
        let count = chat.messages.len() as u64;
        let fuel = count.saturating_mul(chat.bytes as u64 / 8 + 64 * count + 2000);
        let mut environment = self.environment.clone();
        environment.set_fuel(Some(fuel.saturating_add(BASE_FUEL).min(MOST_FUEL)));
        let context = Value::from_pairs(entries(&chat.settings).chain([
            ("messages".into(), Value::from(messages.to_vec())),
            ("tools".into(), chat.tools.clone().unwrap_or(().into())),
            ("add_generation_prompt".into(), adds_prompt.into()),
        ]));
        environment.get_template(NAME)?.render(context).map_err(|cause| {
            let mut causes = std::iter::successors(Some(&cause), |&cause| {
                std::error::Error::source(cause)?.downcast_ref()
            });
            match causes.any(|cause| cause.kind() == Failure::OutOfFuel) {
                true => Error::config(format_args!(
                    "the chat template loops, or does far too much for {count} messages: {cause}"
                ))
                .into(),
                false => format!("the chat template fails: {cause}").into(),
            }
        })
    }
}

/// `{% generation %}` is transformers' own tag. A filter block treats the space around it alike.
fn with_generation_as_filter(template: &str) -> String {
    let rewrite = |piece: &str| {
        let tag = piece
            .split_once("%}")?
            .0
            .trim_matches(|c: char| c.is_whitespace() || c == '-' || c == '+');
        match tag {
            "generation" => Some(piece.replacen(tag, "filter generation", 1)),
            "endgeneration" => Some(piece.replacen(tag, "endfilter", 1)),
            _ => None,
        }
    };
    template
        .split_inclusive("{%")
        .map(|piece| rewrite(piece).unwrap_or_else(|| piece.to_owned()))
        .collect()
}

/// As Python's `json.dumps` writes it by default.
pub(super) fn to_python_json(value: &Value) -> Result<String, String> {
    let style = JsonStyle { indent: None, separators: [", ", ": "], sorts_keys: false };
    style.write(value, 0).map_err(|cause| cause.to_string())
}

/// Python's `json.dumps`. Jinja's own filter escapes for HTML, which transformers' does not.
fn to_json(value: &Value, options: Kwargs) -> Result<String, minijinja::Error> {
    let indent: Option<usize> = options.get("indent")?;
    let separators: Option<Vec<String>> = options.get("separators")?;
    if options.get::<Option<bool>>("ensure_ascii")? == Some(true) {
        return Err(failure("tojson(ensure_ascii=True) is not supported"));
    }
    let sorts_keys = options.get::<Option<bool>>("sort_keys")? == Some(true);
    options.assert_all_used()?;
    let separators = match separators.as_deref() {
        Some([items, key]) => [&**items, key],
        _ => [if indent.is_some() { "," } else { ", " }, ": "],
    };
    JsonStyle { indent: indent.map(|spaces| spaces.min(64)), separators, sorts_keys }
        .write(value, 0)
}

struct JsonStyle<'a> {
    indent: Option<usize>,
    separators: [&'a str; 2],
    sorts_keys: bool,
}

impl JsonStyle<'_> {
    fn write(&self, value: &Value, depth: usize) -> Result<String, minijinja::Error> {
        const MOST_DEPTH: usize = 128;
        let inner = |value: &Value| self.write(value, depth + 1);
        let (items, [open, close]): (Result<Vec<_>, _>, _) = match value.kind() {
            _ if depth > MOST_DEPTH => {
                return Err(failure("tojson got a value that is nested too deeply"));
            }
            ValueKind::Seq | ValueKind::Iterable => {
                (value.try_iter()?.map(|item| inner(&item)).collect(), ['[', ']'])
            }
            ValueKind::Map => {
                let mut keys: Vec<_> = value.try_iter()?.collect();
                if self.sorts_keys {
                    keys.sort();
                }
                let entry = |key: &Value| {
                    Ok([inner(&key.to_string().into())?, inner(&value.get_item(key)?)?]
                        .join(self.separators[1]))
                };
                (keys.iter().map(entry).collect(), ['{', '}'])
            }
            _ => return serde_json::to_string(value).map_err(|cause| failure(cause.to_string())),
        };
        let items = items?;
        let line = |depth: usize| {
            self.indent
                .filter(|_| !items.is_empty())
                .map_or(String::new(), |spaces| format!("\n{}", " ".repeat(spaces * depth)))
        };
        let between = [self.separators[0], &line(depth + 1)].concat();
        Ok(format!("{open}{}{}{}{close}", line(depth + 1), items.join(&between), line(depth)))
    }
}
