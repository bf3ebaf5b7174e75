//! The protocols. Each call is one attempt, and may be made again.

#[cfg(feature = "s3")]
mod aws_credentials;
#[cfg(feature = "s3")]
mod aws_profile;
#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "gcs")]
mod gcs;
#[cfg(feature = "gcs")]
mod google_credentials;
#[cfg(any(feature = "hdfs", feature = "webhdfs"))]
mod hadoop;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(feature = "hub")]
mod hub;
#[cfg(feature = "s3")]
mod s3;
mod service;
#[cfg(feature = "_signing")]
mod signing;
#[cfg(feature = "http")]
mod web;
#[cfg(feature = "webhdfs")]
mod webhdfs;

use std::sync::Arc;

pub(super) use self::service::{Entry, ListingStyle, Page, Service};
use super::address::Address;
use super::failure::Attempt;
use super::settings::Patience;
use crate::{Error, Result};

/// It reads settings, and makes no request.
pub(super) fn connect(address: &Arc<Address>, patience: Patience) -> Result<Arc<dyn Service>> {
    fn shared(service: Attempt<impl Service + 'static>) -> Result<Arc<dyn Service>> {
        Ok(Arc::new(service.map_err(|failure| Error::config(failure.text))?))
    }
    match &*address.scheme {
        #[cfg(feature = "s3")]
        "s3" | "s3a" => shared(s3::S3::new(&address.host, patience)),
        #[cfg(feature = "gcs")]
        "gs" => shared(gcs::Gcs::new(&address.host, patience)),
        #[cfg(feature = "azure")]
        "az" => shared(azure::Azure::new(&address.host, patience)),
        #[cfg(feature = "hdfs")]
        "hdfs" => shared(hdfs::Hdfs::new(address, patience)),
        #[cfg(feature = "webhdfs")]
        "webhdfs" | "swebhdfs" => shared(webhdfs::WebHdfs::new(address, patience)),
        #[cfg(feature = "http")]
        "http" | "https" => shared(web::Web::new(address, patience)),
        #[cfg(feature = "hub")]
        "hf" => shared(hub::Hub::new(address, patience)),
        _ if cfg!(feature = "remote") => Err(Error::config(
            "the known schemes are s3, gs, az, hf, http, https, hdfs and webhdfs",
        )),
        _ => Err(Error::config(
            "this scheme needs its own feature of batchwell, or `remote` for all",
        )),
    }
}
