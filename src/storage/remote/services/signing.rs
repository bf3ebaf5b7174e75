//! Signs requests, and keeps a cloud's credentials fresh.
//!
//! They are renewed well before they run out. While the old ones are good, a renewal may fail.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqsign_core::time::Timestamp;
use reqsign_core::{
    Context, Env, OsEnv, ProvideCredential, ProvideCredentialDyn, SignRequest, SignRequestDyn,
    SigningCredential,
};

use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::{Client, Reply, Request};
use crate::storage::remote::settings::{Patience, variable};
use crate::system::lock;

const RENEWED_BEFORE_THE_END: Duration = Duration::from_secs(15 * 60);
/// A provider may go on giving the same credentials until they have nearly run out.
const BETWEEN_EARLY_RENEWALS: Duration = Duration::from_secs(60);

/// The environment as the clouds' own clients see it, in which an empty variable is unset.
#[derive(Debug)]
struct Variables;

impl Env for Variables {
    fn var(&self, name: &str) -> Option<String> {
        variable(name)
    }

    fn vars(&self) -> HashMap<String, String> {
        OsEnv.vars().into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    fn home_dir(&self) -> Option<PathBuf> {
        OsEnv.home_dir()
    }
}

pub(super) struct Signer<K> {
    context: Context,
    provider: Box<dyn ProvideCredentialDyn<Credential = K>>,
    scheme: Box<dyn SignRequestDyn<Credential = K>>,
    patience: Patience,
    /// Says how to give credentials.
    advice: &'static str,
    held: Mutex<Option<Held<K>>>,
    /// Many requests find at once that there are none, and one of them asks.
    turn_to_ask: tokio::sync::Mutex<()>,
}

struct Held<K> {
    credentials: K,
    since: Instant,
    next_early_renewal: Instant,
    is_refused: bool,
}

impl<K: SigningCredential> Signer<K> {
    pub fn new(
        client: &Client,
        provider: impl ProvideCredential<Credential = K>,
        scheme: impl SignRequest<Credential = K>,
        advice: &'static str,
    ) -> Self {
        let context = Context::new()
            .with_env(Variables)
            .with_file_read(reqsign_file_read_tokio::TokioFileRead)
            .with_command_execute(reqsign_command_execute_tokio::TokioCommandExecute)
            .with_http_send(reqsign_http_send_reqwest::ReqwestHttpSend::new(client.inner.clone()));
        Self {
            context,
            provider: Box::new(provider),
            scheme: Box::new(scheme),
            patience: client.patience,
            advice,
            held: Mutex::default(),
            turn_to_ask: tokio::sync::Mutex::default(),
        }
    }

    async fn credentials(&self) -> Attempt<K> {
        if let Some(good) = self.good_credentials() {
            let is_due = self.take_early_renewal();
            return Ok(if is_due { self.renew().await.unwrap_or(good) } else { good });
        }
        let _turn = self.turn_to_ask.lock().await;
        match self.good_credentials() {
            Some(good) => Ok(good),
            None => self.renew().await,
        }
    }

    fn good_credentials(&self) -> Option<K> {
        let held = lock(&self.held);
        let Held { credentials, is_refused, .. } = held.as_ref()?;
        let needed_until = self.scheme.required_valid_until_dyn(credentials, None);
        (!is_refused && credentials.is_valid_at(needed_until)).then(|| credentials.clone())
    }

    /// Whether the caller is the one to renew credentials that are still good.
    fn take_early_renewal(&self) -> bool {
        let (mut held, now) = (lock(&self.held), Instant::now());
        let is_due = |held: &&mut Held<K>| {
            now >= held.next_early_renewal
                && !held.credentials.is_valid_at(Timestamp::now() + RENEWED_BEFORE_THE_END)
        };
        let due = held.as_mut().filter(is_due);
        due.map(|held| held.next_early_renewal = now + BETWEEN_EARLY_RENEWALS).is_some()
    }

    async fn renew(&self) -> Attempt<K> {
        let asked = self.patience.within(self.provider.provide_credential_dyn(&self.context));
        let none = || reqsign_core::Error::credential_invalid("none are set");
        let found = asked.await?.and_then(|found| found.ok_or_else(none));
        let (credentials, since) = (found.map_err(|cause| self.explain(&cause))?, Instant::now());
        *lock(&self.held) = Some(Held {
            credentials: credentials.clone(),
            since,
            next_early_renewal: since + BETWEEN_EARLY_RENEWALS,
            is_refused: false,
        });
        Ok(credentials)
    }

    fn explain(&self, error: &reqsign_core::Error) -> Failure {
        // What follows a colon may quote a server or a program, and with it a credential.
        let cause = error.to_string();
        let cause = cause.split([':', '\n']).next().unwrap_or_default();
        let failure = Failure::permanent(format_args!("found no usable credentials ({cause})"));
        // A provider that has worked is likely to again.
        let is_transient = error.is_retryable() || lock(&self.held).is_some();
        Failure { is_transient, ..failure.advised(self.advice) }
    }

    async fn sign(&self, request: &mut Request) -> Attempt<()> {
        let credentials = self.credentials().await?;
        let signing =
            self.scheme.sign_request_dyn(&self.context, &mut request.0, Some(&credentials), None);
        self.patience.within(signing).await?.map_err(|cause| self.explain(&cause))
    }
}

/// Without a signer, the request is anonymous.
pub(super) async fn send<K: SigningCredential>(
    mut request: Request,
    signer: Option<&Signer<K>>,
    client: &Client,
) -> Attempt<Reply> {
    if let Some(signer) = signer {
        signer.sign(&mut request).await?;
    }
    client.send(request).await
}

/// As [`Service::renews_credentials_from_before`](super::Service::renews_credentials_from_before).
pub(super) fn renews_from_before<K>(signer: Option<&Signer<K>>, start: Instant) -> bool {
    let Some(signer) = signer else { return false };
    if let Some(held) = lock(&signer.held).as_mut().filter(|held| held.since <= start) {
        held.is_refused = true;
    }
    true
}

#[cfg(all(test, feature = "s3"))]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use reqsign_aws_v4::{Credential, RequestSigner};

    use super::*;

    /// Gives keys that last ten minutes, and fails when it is asked for the second time.
    #[derive(Debug, Default)]
    struct Flaky(AtomicU32);

    impl ProvideCredential for Flaky {
        type Credential = Credential;

        async fn provide_credential(
            &self,
            _: &Context,
        ) -> reqsign_core::Result<Option<Credential>> {
            let number = self.0.fetch_add(1, Relaxed);
            Ok((number != 1).then(|| Credential {
                access_key_id: number.to_string(),
                secret_access_key: "made up".to_owned(),
                session_token: None,
                expires_in: Some(Timestamp::now() + Duration::from_secs(600)),
            }))
        }
    }

    #[test]
    fn a_failed_renewal_leaves_the_old_credentials_in_use() {
        let (client, provider) =
            (Client::new(Patience::from_env().unwrap()).unwrap(), Arc::new(Flaky::default()));
        let signer =
            Signer::new(&client, Arc::clone(&provider), RequestSigner::new("s3", "here"), "");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let key = || runtime.block_on(signer.credentials()).unwrap().access_key_id;
        let a_minute_later =
            || lock(&signer.held).as_mut().unwrap().next_early_renewal = Instant::now();
        assert_eq!([key(), key()], ["0", "0"]);
        a_minute_later();
        assert_eq!(([key(), key()], provider.0.load(Relaxed)), (["0".into(), "0".into()], 2));
        a_minute_later();
        assert_eq!(key(), "2");
    }
}
