//! AWS's variables and its two files of profiles, as its own clients read them.

use std::collections::HashMap;
use std::path::PathBuf;

use ini::{Ini, ParseOption};

use super::aws_credentials::CredentialSource;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::settings::variable;

/// A profile with any of these says whose requests they are.
const IDENTITY_KEYS: [&str; 8] = [
    "aws_access_key_id",
    "aws_secret_access_key",
    "credential_process",
    "login_session",
    "role_arn",
    "sso_session",
    "sso_start_url",
    "web_identity_token_file",
];

pub(super) struct Profile {
    name: String,
    settings: HashMap<String, String>,
    /// The block `s3` of its section `services`.
    service: String,
    /// A variable that names a file which is not there.
    missing_file: Option<String>,
}

fn read(name: &str, usual: &str, missing: &mut Option<String>) -> Attempt<Ini> {
    let (home, given) = (std::env::home_dir().unwrap_or_default(), variable(name));
    let path = match given.as_deref() {
        Some(path) => path.strip_prefix("~/").map_or(PathBuf::from(path), |rest| home.join(rest)),
        None => home.join(usual),
    };
    let options = ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        enabled_indented_mutiline_value: true,
        ..ParseOption::default()
    };
    match std::fs::read_to_string(&path) {
        // The parser's message may quote a key.
        Ok(text) => Ini::load_from_str_opt(&text, options).map_err(|cause| {
            Failure::permanent(format_args!(
                "{}, line {}: it is not INI",
                path.display(),
                cause.line
            ))
        }),
        Err(cause) => {
            *missing = given.map(|path| format!("{name} is {path:?}: {cause}")).or(missing.take());
            Ok(Ini::new())
        }
    }
}

/// Settings for S3 lie in an indented block under `s3 =`.
fn in_block(block: &str, key: &str) -> Option<String> {
    let mut pairs = block.lines().filter_map(|line| line.split_once('='));
    Some(pairs.find(|(own, _)| own.trim() == key)?.1.trim().to_owned())
}

impl Profile {
    pub fn load() -> Attempt<Self> {
        let mut missing_file = None;
        let config = read("AWS_CONFIG_FILE", ".aws/config", &mut missing_file)?;
        let credentials =
            read("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", &mut missing_file)?;
        let name = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
        let name = name.unwrap_or("default".to_owned());
        let title = if name == "default" { name.clone() } else { format!("profile {name}") };
        let sections = [config.section(Some(title)), credentials.section(Some(&*name))];
        if name != "default" && sections.iter().all(Option::is_none) {
            return Err(Failure::permanent(format_args!(
                "AWS_PROFILE is {name:?}, but there is no such profile in AWS's config or credentials"
            )));
        }
        let pairs = sections.into_iter().flatten().flat_map(|section| section.iter());
        let settings: HashMap<_, _> =
            pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        let service = match settings.get("services") {
            None => None,
            Some(own) => {
                let section = config.section(Some(format!("services {own}")));
                section.ok_or_else(|| Failure::permanent(format_args!("the profile {name:?} names the services {own:?}, but there is no such section")))?.get("s3")
            }
        };
        Ok(Self { name, service: service.unwrap_or_default().to_owned(), settings, missing_file })
    }

    #[cfg(test)]
    pub fn of(settings: &[(&str, &str)]) -> Self {
        let settings =
            settings.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        Self { name: String::new(), settings, service: String::new(), missing_file: None }
    }

    /// A setting, unless its variable overrides it.
    pub fn get(&self, name: &str, key: &str) -> Option<String> {
        variable(name).or_else(|| self.settings.get(key).cloned().filter(|value| !value.is_empty()))
    }

    pub fn for_s3(&self, key: &str) -> Option<String> {
        in_block(self.settings.get("s3")?, key)
    }

    pub fn is_on(&self, name: &str, key: &str) -> bool {
        self.get(name, key)
            .or_else(|| self.for_s3(key))
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn endpoint(&self) -> Option<String> {
        let by_variable = variable("AWS_ENDPOINT_URL_S3").or_else(|| variable("AWS_ENDPOINT_URL"));
        let given = by_variable.or_else(|| in_block(&self.service, "endpoint_url"));
        given
            .or_else(|| self.settings.get("endpoint_url").cloned())
            .or_else(|| self.for_s3("endpoint_url"))
    }

    /// Once an identity is named, no other is tried. The machine's own may have far more rights.
    pub fn identity(&self) -> Attempt<CredentialSource> {
        let keys =
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| variable(name).is_some());
        if keys[0] != keys[1] {
            return Err(Failure::permanent(
                "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set",
            ));
        } else if let Some(missing) =
            self.missing_file.as_ref().filter(|_| !keys[0] && !self.names_identity())
        {
            return Err(Failure::permanent(missing));
        }
        let is_in_container =
            ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"]
                .iter()
                .any(|name| variable(name).is_some());
        Ok(if keys[0] {
            CredentialSource::Variables
        } else if self.names_identity() {
            CredentialSource::Profile(self.name.clone())
        } else if variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
            CredentialSource::WebToken
        } else if is_in_container {
            CredentialSource::Container
        } else {
            CredentialSource::Machine
        })
    }

    fn names_identity(&self) -> bool {
        IDENTITY_KEYS.iter().any(|key| self.settings.contains_key(*key))
    }
}
