//! Finds a chat template and the special tokens among a model's files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::storage::Files;
use crate::{BoxError, encoding, json};

const CONFIG: &str = "tokenizer_config.json";
const JINJA: &str = "chat_template.jinja";
const MAX_FILE_BYTES: u64 = 1 << 26;

type Tokens = Vec<(String, String)>;

fn text_of(path: &Path) -> Result<String, BoxError> {
    let files = Files::find(path, |_| true)?.require_some(path, "chat template")?;
    Ok(encoding::decode(&files.open(0)?.head(MAX_FILE_BYTES)?)?.to_owned())
}

fn config_at(path: &Path) -> Result<Value, BoxError> {
    Ok(serde_json::from_str(&text_of(path)?)
        .map_err(|cause| format!("{} is not JSON: {cause}", path.display()))?)
}

fn beside(path: &Path, name: &str) -> PathBuf {
    if path.is_dir() { path.join(name) } else { path.with_file_name(name) }
}

/// The pad token that is named beside a tokenizer on a disk, as Whisper's is.
pub(super) fn pad_token(tokenizer: &Path) -> Option<String> {
    let place = Some(beside(tokenizer, CONFIG)).filter(|place| place.is_file())?;
    let tokens = tokens_in(&config_at(&place).ok()?);
    tokens.into_iter().find(|(name, _)| name == "pad_token").map(|(_, token)| token)
}

pub(super) fn chat_template(
    path: &Path,
    tokenizer: Option<&Path>,
) -> Result<(String, Tokens), BoxError> {
    let named = if path.is_dir() { &path.join(CONFIG) } else { path };
    let nearby = || {
        let mut places = [path].into_iter().chain(tokenizer).map(|path| beside(path, CONFIG));
        places
            .find(|place| place.is_file())
            .map_or(Ok(Tokens::new()), |place| config_at(&place).map(|config| tokens_in(&config)))
    };
    if !named.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        return Ok((text_of(named)?, nearby()?));
    }
    let config = config_at(named)?;
    let template = match &config["chat_template"] {
        Value::String(template) => template.clone(),
        Value::Array(several) => {
            let default = several.iter().find(|own| own["name"] == "default");
            default
                .and_then(|own| own["template"].as_str())
                .ok_or("none of its chat templates is named \"default\"")?
                .to_owned()
        }
        // Newer models keep it in a file of its own.
        _ if beside(named, JINJA).is_file() => text_of(&beside(named, JINJA))?,
        _ => {
            return Err(
                format!("it has no \"chat_template\", and there is no {JINJA} beside it").into()
            );
        }
    };
    let tokens = tokens_in(&config);
    Ok((template, if tokens.is_empty() { nearby()? } else { tokens }))
}

/// Each is a string, or an object with the string in it.
fn tokens_in(config: &Value) -> Tokens {
    let named =
        config.as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("_token"));
    let token =
        |value: &Value| Some(json::get(value, "content").unwrap_or(value).as_str()?.to_owned());
    named.filter_map(|(name, value)| Some((name.clone(), token(value)?))).collect()
}
