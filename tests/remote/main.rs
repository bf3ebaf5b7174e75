//! Remote storage, against servers on loopback.
#![cfg(all(feature = "remote", feature = "cli"))]

#[path = "../files/mod.rs"]
mod files;

mod ahead;
mod azure;
mod bucket;
mod clips;
mod clouds;
mod credentials;
mod disk_store;
mod hdfs;
mod http;
mod hub;
mod s3;
mod secrets;
mod server;
#[path = "../audio/sounds.rs"]
#[allow(dead_code)]
mod sounds;
mod support;
mod video;
#[path = "../video/videos.rs"]
#[allow(dead_code)]
mod videos;
mod webhdfs;
