//! Amazon S3, and stores that speak its protocol.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use async_trait::async_trait;
use http::{HeaderName, Method};
use reqsign_aws_v4::{Credential, RequestSigner, S3ExpressSessionConfig, S3ExpressSessionProvider};
use roxmltree::Node;

use super::aws_credentials::Provider;
use super::aws_profile::Profile;
use super::signing::{self, Signer};
use super::{Entry, Page, Service};
use crate::storage::remote::address::decoded;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::{
    Client, Reply, Request, child_text, endpoint, escaped, escaped_path, receive_range,
};
use crate::storage::remote::settings::{Patience, is_true, variable};
use crate::storage::remote::version::{Pin, Tag, TagKind, Version};
use crate::system::lock;

const ADVICE: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or \
    AWS_SKIP_SIGNATURE=true for a public bucket";

pub(super) struct S3 {
    bucket: Bucket,
    requester_pays: bool,
    route: Mutex<Arc<Route>>,
}

struct Bucket {
    name: String,
    /// None for Amazon's own, which depends on the region.
    endpoint: Option<String>,
    profile: Profile,
    client: Client,
}

/// How to reach the bucket, if it is in this region.
struct Route {
    region: String,
    bucket_url: String,
    signer: Option<Signer<Credential>>,
}

impl S3 {
    pub fn new(bucket: &str, patience: Patience) -> Attempt<Self> {
        let profile = Profile::load()?;
        let bundle = profile.get("AWS_CA_BUNDLE", "ca_bundle");
        let client = match bundle.or_else(|| variable("REQUESTS_CA_BUNDLE")) {
            Some(bundle) => Client::trusting(&bundle, patience)?,
            None => Client::new(patience)?,
        };
        let endpoint = profile.endpoint().map(|given| endpoint(&given, "https"));
        let endpoint = endpoint.filter(|endpoint| endpoint != "https://s3.amazonaws.com");
        let region = variable("AWS_REGION").or_else(|| profile.get("AWS_DEFAULT_REGION", "region"));
        let bucket = Bucket { name: bucket.to_owned(), endpoint, profile, client };
        let route = bucket.route(region.as_deref().unwrap_or("us-east-1"))?;
        Ok(Self {
            bucket,
            requester_pays: is_true("AWS_REQUEST_PAYER")
                || variable("AWS_REQUEST_PAYER").is_some_and(|payer| payer == "requester"),
            route: Arc::new(route).into(),
        })
    }

    /// `make` is given the bucket's URL. If the bucket is in another region, it goes there.
    async fn send(&self, make: impl Fn(&str) -> Attempt<Request>) -> Attempt<Reply> {
        let route = Arc::clone(&lock(&self.route));
        let reply = self.send_by(&route, make(&route.bucket_url)?).await?;
        let is_other = |region: &&str| {
            **region != route.region
                && region.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
        };
        let named = reply.header("x-amz-bucket-region").filter(|_| reply.status() >= 300);
        let Some(region) = named.filter(is_other) else { return Ok(reply) };
        let route = Arc::new(self.bucket.route(region)?);
        *lock(&self.route) = Arc::clone(&route);
        self.send_by(&route, make(&route.bucket_url)?).await
    }

    async fn send_by(&self, route: &Route, mut request: Request) -> Attempt<Reply> {
        if self.requester_pays {
            request = request.with(HeaderName::from_static("x-amz-request-payer"), "requester")?;
        }
        signing::send(request, route.signer.as_ref(), &self.bucket.client).await
    }
}

/// Where a bucket is, unless it is a directory bucket.
fn bucket_url(bucket: &str, region: &str, endpoint: Option<&str>, profile: &Profile) -> String {
    let is_fips = endpoint.is_none() && profile.is_on("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint");
    let server = endpoint.map(str::to_owned).unwrap_or_else(|| {
        let fips = if is_fips { "-fips" } else { "" };
        let stack = if profile.is_on("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint") {
            ".dualstack"
        } else {
            ""
        };
        let country = if region.starts_with("cn-") { ".cn" } else { "" };
        format!("https://s3{fips}{stack}.{region}.amazonaws.com{country}")
    });
    // Amazon's FIPS servers take no other style.
    match is_fips || profile.for_s3("addressing_style").is_some_and(|style| style == "virtual") {
        true => server.replacen("://", &format!("://{bucket}."), 1),
        false => format!("{server}/{bucket}"),
    }
}

impl Bucket {
    fn route(&self, region: &str) -> Attempt<Route> {
        let Self { name: bucket, endpoint, profile, client } = self;
        let endpoint = endpoint.as_deref();
        let identity = (!is_true("AWS_SKIP_SIGNATURE")).then(|| profile.identity()).transpose()?;
        let credentials = identity.map(|identity| Provider::new(identity, region, client));
        let is_amazon = endpoint.is_none_or(|endpoint| endpoint.contains(".amazonaws.com"));
        // A directory bucket has an endpoint and sessions of its own.
        let (bucket_url, signer) = if is_amazon && bucket.ends_with("--x-s3") {
            let config = S3ExpressSessionConfig::from_bucket(bucket, region);
            let sessions = credentials
                .map(|own| S3ExpressSessionProvider::new(bucket, own).with_region(region));
            let signer = sessions.map(|own| {
                Signer::new(client, own, RequestSigner::new("s3express", region), ADVICE)
            });
            (config.map_err(Failure::permanent)?.endpoint().to_owned(), signer)
        } else {
            let signer = credentials
                .map(|own| Signer::new(client, own, RequestSigner::new("s3", region), ADVICE));
            (bucket_url(bucket, region, endpoint, profile), signer)
        };
        Ok(Route { region: region.to_owned(), bucket_url, signer })
    }
}

fn parse_page(result: Node<'_, '_>) -> Option<Page> {
    // Some stores ignore the request to escape keys, which XML could not all hold.
    let are_escaped = child_text(result, "EncodingType") == Some("url");
    let plain =
        |key: &str| if are_escaped { decoded(&key.replace('+', " ")) } else { key.to_owned() };
    let entry = |object| {
        let tag = child_text(object, "ETag").map(|tag| Tag::new(TagKind::ETag, tag));
        let version = Version { len: child_text(object, "Size")?.parse().ok()?, tag };
        Some((plain(child_text(object, "Key")?), Entry::File(Some(version))))
    };
    let objects = result.children().filter(|child| child.has_tag_name("Contents"));
    let token = child_text(result, "NextContinuationToken").map(str::to_owned);
    let next = match child_text(result, "IsTruncated") {
        Some("true") => Some(token?),
        Some(_) => None,
        None => token,
    };
    Some(Page { entries: objects.map(entry).collect::<Option<_>>()?, next })
}

#[async_trait]
impl Service for S3 {
    fn identity(&self) -> String {
        format!("s3 {:?} {}", self.bucket.endpoint, self.bucket.name)
    }

    fn renews_credentials_from_before(&self, start: Instant) -> bool {
        signing::renews_from_before(lock(&self.route).signer.as_ref(), start)
    }

    async fn look_up(&self, path: &str) -> Attempt<Entry> {
        let request = |method, bucket: &str| {
            Request::new(method, &format!("{bucket}/{}", escaped_path(path)))
        };
        let mut reply = self.send(|bucket| request(Method::HEAD, bucket)).await?;
        // Only a body tells why a request is refused.
        if matches!(reply.status(), 400 | 403) {
            reply = self.send(|bucket| request(Method::GET, bucket)?.ranged(0, 1)).await?;
        }
        Ok(Entry::File(Some(reply.version().await?)))
    }

    async fn list(&self, folder: &str, token: Option<&str>) -> Attempt<Page> {
        let token = token.map(|token| format!("&continuation-token={}", escaped(token)));
        let query = format!(
            "list-type=2&encoding-type=url&prefix={}{}",
            escaped(folder),
            token.unwrap_or_default()
        );
        let reply = self.send(|bucket| Request::get(&format!("{bucket}?{query}"))).await?;
        reply.xml("ListBucketResult", parse_page).await
    }

    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<usize> {
        let (path, len) = (escaped_path(path), out.len());
        let get = |bucket: &str| Request::get(&format!("{bucket}/{path}"))?.ranged(offset, len);
        receive_range(self.send(get), pin, offset, out).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_where_the_profile_says() {
        let url = |settings: &[(&str, &str)], endpoint| {
            bucket_url("data", "us-west-2", endpoint, &Profile::of(settings))
        };
        assert_eq!(url(&[], Some("https://data.example.com")), "https://data.example.com/data");
        assert_eq!(
            url(&[("s3", "\naddressing_style = virtual")], Some("https://example.com")),
            "https://data.example.com"
        );
        assert_eq!(
            url(&[("use_dualstack_endpoint", "true")], None),
            "https://s3.dualstack.us-west-2.amazonaws.com/data"
        );
        assert_eq!(
            url(&[("use_fips_endpoint", "true")], None),
            "https://data.s3-fips.us-west-2.amazonaws.com"
        );
    }
}
