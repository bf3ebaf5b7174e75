//! Google's credentials, from the places where its own clients look.

use std::path::{Path, PathBuf};

use reqsign_core::{Context, ProvideCredential};
use reqsign_google::{
    Credential, FileCredentialProvider, RequestSigner, ServiceAccountTokenCredentialProvider,
    TokenCredentialProvider, VmMetadataCredentialProvider,
};

use super::signing::Signer;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::Client;
use crate::storage::remote::settings::variable;

const SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_only";
const ADVICE: &str = "set GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_OAUTH_ACCESS_TOKEN, or \
    GOOGLE_SKIP_SIGNATURE=true for a public bucket";

/// The signer, and the project that pays for its requests if one is named.
pub(super) fn find(client: &Client) -> Attempt<(Signer<Credential>, Option<String>)> {
    let (scheme, project) = (RequestSigner::new("storage"), variable("GOOGLE_CLOUD_QUOTA_PROJECT"));
    if let Some(token) = variable("GOOGLE_OAUTH_ACCESS_TOKEN") {
        let given = TokenCredentialProvider::new(token);
        return Ok((Signer::new(client, given, scheme, ADVICE), project));
    }
    let Some(path) = key_file()? else {
        let machine = VmMetadataCredentialProvider::new();
        return Ok((Signer::new(client, machine, scheme, ADVICE), project));
    };
    let in_file = || {
        let settings: serde_json::Value =
            serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
        Some(settings["quota_project_id"].as_str()?.to_owned())
    };
    let tokens = Tokens(FileCredentialProvider::new(path.to_string_lossy()));
    Ok((Signer::new(client, tokens, scheme, ADVICE), project.or_else(in_file)))
}

/// The file that says whose requests they are. If there is one, the machine's own identity is never tried.
fn key_file() -> Attempt<Option<PathBuf>> {
    if let Some(path) = variable("GOOGLE_APPLICATION_CREDENTIALS") {
        let fail = |cause| {
            Failure::permanent(format_args!(
                "GOOGLE_APPLICATION_CREDENTIALS names no file that can be read: {cause}"
            ))
        };
        return std::fs::File::open(&path).map(|_| Some(path.into())).map_err(fail);
    }
    let settings = variable("APPDATA").or_else(|| variable("XDG_CONFIG_HOME")).map(PathBuf::from);
    let usual = settings
        .or_else(|| Some(std::env::home_dir()?.join(".config")))
        .map(|folder| folder.join("gcloud"));
    let folder = match variable("CLOUDSDK_CONFIG") {
        Some(given) if !Path::new(&given).is_dir() => {
            return Err(Failure::permanent(format_args!(
                "CLOUDSDK_CONFIG is {given:?}, which is no folder"
            )));
        }
        given => given.map(PathBuf::from).or(usual),
    };
    Ok(folder
        .map(|folder| folder.join("application_default_credentials.json"))
        .filter(|path| path.exists()))
}

/// Trades a service account's key for a token, so that it is renewed as any other is.
#[derive(Debug)]
struct Tokens(FileCredentialProvider);

impl ProvideCredential for Tokens {
    type Credential = Credential;

    async fn provide_credential(
        &self,
        context: &Context,
    ) -> reqsign_core::Result<Option<Credential>> {
        match self.0.provide_credential(context).await? {
            Some(Credential { service_account: Some(account), .. }) => {
                let tokens = ServiceAccountTokenCredentialProvider::new(account).with_scope(SCOPE);
                tokens.provide_credential(context).await
            }
            other => Ok(other),
        }
    }
}
