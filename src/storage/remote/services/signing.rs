//! Finds a cloud's credentials and signs requests, through `reqsign`.

use std::collections::HashMap;
use std::path::PathBuf;

use reqsign_core::{Context, Env, OsEnv, Signer, SigningCredential};

use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::{Client, Request};
use crate::storage::remote::settings::variable;

/// The environment as the clouds' own clients see it, in which an empty variable is unset.
#[derive(Debug)]
struct Variables;

impl Env for Variables {
    fn var(&self, name: &str) -> Option<String> {
        if name == "AWS_PROFILE" { super::aws_profile::chosen_name() } else { variable(name) }
    }

    fn vars(&self) -> HashMap<String, String> {
        let names = OsEnv.vars().into_keys().chain(["AWS_PROFILE".to_owned()]);
        names.filter_map(|name| self.var(&name).map(|value| (name, value))).collect()
    }

    fn home_dir(&self) -> Option<PathBuf> {
        OsEnv.home_dir()
    }
}

/// What a provider of credentials may use.
pub(super) fn context(client: &Client) -> Context {
    Context::new()
        .with_env(Variables)
        .with_file_read(reqsign_file_read_tokio::TokioFileRead)
        .with_command_execute(reqsign_command_execute_tokio::TokioCommandExecute)
        .with_http_send(reqsign_http_send_reqwest::ReqwestHttpSend::new(client.inner.clone()))
}

/// Without a signer, the request is anonymous. `advice` says how to give credentials.
pub(super) async fn signed<K: SigningCredential>(
    mut request: Request,
    signer: Option<&Signer<K>>,
    client: &Client,
    advice: &str,
) -> Attempt<Request> {
    let Some(signer) = signer else { return Ok(request) };
    let Err(error) = client.patience.within(signer.sign(&mut request.0, None)).await? else {
        return Ok(request);
    };
    // What follows a colon may quote a server or a program, and with it a credential.
    let cause = error.to_string();
    let cause = cause.split([':', '\n']).next().unwrap_or_default();
    let text = format!("found no usable credentials ({cause}); {advice}");
    Err(Failure { may_pass: error.is_retryable(), ..Failure::lasting(text) })
}
