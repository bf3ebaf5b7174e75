//! Finds a chat template and the special tokens among a model's files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::BoxError;
use crate::record::json;
use crate::storage::encoding;
use crate::storage::hub_cache::{is_model_name, model_folder};
use crate::storage::{Files, shown};

const CONFIG: &str = "tokenizer_config.json";
const JINJA: &str = "chat_template.jinja";
const TOOL_USE_JINJA: &str = "additional_chat_templates/tool_use.jinja";
pub(super) const MAX_FILE_BYTES: u64 = 1 << 28;

/// Each special token after its name.
pub(super) type SpecialTokens = Vec<(String, String)>;

/// The path itself, or for the name of a model on the Hub, the folder of its files.
pub(super) fn resolved(path: &Path) -> crate::Result<PathBuf> {
    const NEEDED: [&str; 5] =
        ["tokenizer.json", CONFIG, JINJA, TOOL_USE_JINJA, "generation_config.json"];
    if is_model_name(path) { model_folder(path, &NEEDED) } else { Ok(path.to_owned()) }
}

fn text_of(path: &Path) -> Result<String, BoxError> {
    let files = Files::find(path, |_| true)?.require_some(path, "chat template")?;
    Ok(encoding::decode(&files.open(0)?.head(MAX_FILE_BYTES)?)?.to_owned())
}

fn config_at(path: &Path) -> Result<Value, BoxError> {
    Ok(serde_json::from_str(&text_of(path)?)
        .map_err(|cause| format!("{} is not JSON: {cause}", shown(path)))?)
}

fn beside(path: &Path, name: &str) -> PathBuf {
    if path.is_dir() { path.join(name) } else { path.with_file_name(name) }
}

/// The pad token that is named beside a tokenizer on a disk, as Whisper's is.
pub(super) fn pad_token(tokenizer: &Path) -> Option<String> {
    let place = Some(beside(tokenizer, CONFIG)).filter(|place| place.is_file())?;
    token(&tokens_in(&config_at(&place).ok()?), "pad_token")
}

/// The special token of this name.
pub(super) fn token(tokens: &SpecialTokens, name: &str) -> Option<String> {
    tokens.iter().find(|(own, _)| own == name).map(|(_, token)| token.clone())
}

/// A model's chat templates, and what they need from its other files.
#[derive(Default)]
pub(super) struct Templates {
    pub usual: String,
    pub for_tools: Option<String>,
    pub tokens: SpecialTokens,
    /// The tokens at which the model stops, by its `generation_config.json`.
    pub stops: Vec<String>,
}

pub(super) fn chat_templates(path: &Path, tokenizer: Option<&Path>) -> Result<Templates, BoxError> {
    // A tokenizer's file stands for the model's that lie beside it.
    let path = &resolved(&if tokenizer == Some(path) && path.is_file() {
        beside(path, CONFIG)
    } else {
        path.to_owned()
    })?;
    let tokenizer = tokenizer.map(resolved).transpose()?;
    let (path, tokenizer) = (path.as_path(), tokenizer.as_deref());
    let nearby = |name: &str| {
        [path]
            .into_iter()
            .chain(tokenizer)
            .map(|path| beside(path, name))
            .find(|place| place.is_file())
    };
    let is_model = path.is_dir() || path.file_name().is_some_and(|name| name == CONFIG);
    let own = |name: &str| Some(beside(path, name)).filter(|place| is_model && place.is_file());
    // As in transformers, the file of its own is the newer.
    let named = own(JINJA)
        .unwrap_or_else(|| if path.is_dir() { path.join(CONFIG) } else { path.to_owned() });
    let is_json = named.extension().is_some_and(|own| own.eq_ignore_ascii_case("json"));
    let mut templates = if is_json {
        templates_in(&config_at(&named)?, &named)?
    } else {
        let for_tools = own(TOOL_USE_JINJA).map(|place| text_of(&place)).transpose()?;
        Templates { usual: text_of(&named)?, for_tools, ..Templates::default() }
    };
    if let Some(config) = nearby(CONFIG).filter(|_| templates.tokens.is_empty()) {
        templates.tokens = tokens_in(&config_at(&config)?);
    }
    let vocabulary = tokenizer
        .filter(|path| path.is_file())
        .map(Path::to_owned)
        .or_else(|| nearby("tokenizer.json"));
    if let Some((settings, vocabulary)) = nearby("generation_config.json").zip(vocabulary) {
        templates.stops = stop_tokens(&config_at(&settings)?, &vocabulary)?;
    }
    Ok(templates)
}

fn templates_in(config: &Value, path: &Path) -> Result<Templates, BoxError> {
    let given = &config["chat_template"];
    let named = |name: &str| {
        let listed = given.as_array().and_then(|all| all.iter().find(|own| own["name"] == name));
        listed.map_or(&given[name], |own| &own["template"]).as_str().map(str::to_owned)
    };
    let usual = match given {
        Value::String(template) => template.clone(),
        Value::Null if beside(path, JINJA).is_file() => text_of(&beside(path, JINJA))?,
        Value::Null => {
            return Err(
                format!("it has no \"chat_template\", and there is no {JINJA} beside it").into()
            );
        }
        _ => named("default").ok_or("none of its chat templates is named \"default\"")?,
    };
    let (for_tools, tokens) = (named("tool_use"), tokens_in(config));
    Ok(Templates { usual, for_tools, tokens, stops: Vec::new() })
}

fn stop_tokens(settings: &Value, tokenizer: &Path) -> Result<Vec<String>, BoxError> {
    #[derive(serde::Deserialize)]
    struct Added {
        #[serde(default)]
        added_tokens: Vec<Value>,
    }
    let ids = &settings["eos_token_id"];
    let ids = ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice);
    let Added { added_tokens } = serde_json::from_str(&text_of(tokenizer)?)?;
    let stops = added_tokens.iter().filter(|token| ids.contains(&token["id"]));
    Ok(stops.filter_map(|token| token["content"].as_str().map(str::to_owned)).collect())
}

/// Each is a string, or an object with the string in it.
fn tokens_in(config: &Value) -> SpecialTokens {
    let named =
        config.as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("_token"));
    let token =
        |value: &Value| Some(json::get(value, "content").unwrap_or(value).as_str()?.to_owned());
    named.filter_map(|(name, value)| Some((name.clone(), token(value)?))).collect()
}
