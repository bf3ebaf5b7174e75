//! AWS's credentials, found by its own `aws-config`.

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use reqsign_aws_v4::Credential;
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, ProvideCredential};

use crate::BoxError;
use crate::storage::remote::http::Client;

/// Whose requests they are.
#[derive(Clone, Debug)]
pub(super) enum CredentialSource {
    Variables,
    Profile(String),
    WebToken,
    Container,
    Machine,
}

#[derive(Debug)]
pub(super) struct Provider {
    identity: CredentialSource,
    region: String,
    client: reqwest::Client,
}

impl Provider {
    pub fn new(identity: CredentialSource, region: &str, client: &Client) -> Self {
        Self { identity, region: region.to_owned(), client: client.inner.clone() }
    }

    /// A new one each time, since it reads its files only once and a tool may rewrite them.
    fn of_identity(&self) -> SharedCredentialsProvider {
        let connector = SharedHttpConnector::new(Connector(self.client.clone()));
        let settings = ProviderConfig::without_region()
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_region(Some(Region::new(self.region.clone())))
            .with_http_client(http_client_fn(move |_, _| connector.clone()));
        use SharedCredentialsProvider as Shared;
        match &self.identity {
            CredentialSource::Variables => {
                Shared::new(EnvironmentVariableCredentialsProvider::new())
            }
            CredentialSource::Profile(name) => Shared::new(
                ProfileFileCredentialsProvider::builder()
                    .configure(&settings)
                    .profile_name(name)
                    .build(),
            ),
            CredentialSource::WebToken => Shared::new(
                WebIdentityTokenCredentialsProvider::builder().configure(&settings).build(),
            ),
            CredentialSource::Container => {
                Shared::new(EcsCredentialsProvider::builder().configure(&settings).build())
            }
            CredentialSource::Machine => {
                Shared::new(ImdsCredentialsProvider::builder().configure(&settings).build())
            }
        }
    }
}

impl ProvideCredential for Provider {
    type Credential = Credential;

    async fn provide_credential(&self, _: &Context) -> reqsign_core::Result<Option<Credential>> {
        let found =
            self.of_identity().provide_credentials().await.map_err(|cause| explain(&cause))?;
        let seconds = |end: std::time::SystemTime| {
            end.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_secs() as i64
        };
        Ok(Some(Credential {
            access_key_id: found.access_key_id().to_owned(),
            secret_access_key: found.secret_access_key().to_owned(),
            session_token: found.session_token().map(str::to_owned),
            expires_in: found
                .expiry()
                .map(|end| Timestamp::from_second(seconds(end)))
                .transpose()?,
        }))
    }
}

/// Only a mistake in the settings is told in full. The rest may quote a server or a program.
fn explain(error: &CredentialsError) -> reqsign_core::Error {
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    let is_mistake = matches!(error, CredentialsError::InvalidConfiguration(_));
    let told = |cause: &dyn std::error::Error| match cause.to_string() {
        text if is_mistake => text.replace(':', ","),
        text => text.split([':', '\n']).next().unwrap_or_default().to_owned(),
    };
    let mut texts: Vec<_> = causes.map(told).collect();
    texts.dedup();
    reqsign_core::Error::credential_invalid(texts.join(", "))
}

/// Has `aws-config` use our client, with its certificates, and spares the build another.
#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let client = self.0.clone();
        let exchange = async move {
            let request = request.try_into_http1x()?;
            let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
            let response = client.execute(request.try_into()?).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            let mut answer = HttpResponse::new(status.into(), response.bytes().await?.into());
            *answer.headers_mut() = headers.try_into()?;
            Ok::<_, BoxError>(answer)
        };
        HttpConnectorFuture::new(async { exchange.await.map_err(ConnectorError::io) })
    }
}
