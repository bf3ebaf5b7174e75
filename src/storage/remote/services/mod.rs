//! The protocols. Each call is one attempt, and may be made again.

mod aws_credentials;
mod aws_profile;
mod azure;
mod gcs;
mod google_credentials;
mod hadoop;
mod hdfs;
mod hub;
mod s3;
mod service;
mod signing;
mod web;
mod webhdfs;

use std::sync::Arc;

pub(super) use self::service::{Entry, Page, Service, Shape};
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
        "s3" | "s3a" => shared(s3::S3::new(&address.host, patience)),
        "gs" => shared(gcs::Gcs::new(&address.host, patience)),
        "az" => shared(azure::Azure::new(&address.host, patience)),
        "hdfs" => shared(hdfs::Hdfs::new(address, patience)),
        "webhdfs" | "swebhdfs" => shared(webhdfs::WebHdfs::new(address, patience)),
        "http" | "https" => shared(web::Web::new(address, patience)),
        "hf" => shared(hub::Hub::new(address, patience)),
        _ => Err(Error::config(
            "the known schemes are s3, gs, az, hf, http, https, hdfs and webhdfs",
        )),
    }
}
