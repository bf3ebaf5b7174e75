//! Credentials that are traded for others, that expire, or that are not needed.

use std::process::Command;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::files::program::{Export, PROGRAM, export_with};
use crate::support::*;

const TABLE: &[u8] = b"x\n1\n";

/// Every service that a client of AWS's might ask is this server.
fn from_s3(server: &Server, home: &Folder, profile: &str) -> Export {
    let (mut program, url) = (Command::new(PROGRAM), format!("http://{}", server.address));
    program.env_clear().env("AWS_EC2_METADATA_DISABLED", "true").env("HOME", home.root());
    program.env("AWS_ENDPOINT_URL", &url).env("HTTPS_PROXY", &url).env("AWS_PROFILE", profile);
    export_with(program.env("BATCHWELL_REMOTE_RETRIES", "2"), "s3://bucket/a.csv", &[])
}

fn is_signed_by(request: &Request, key: &str) -> bool {
    request.header("authorization").is_some_and(|own| own.contains(&format!("Credential={key}/")))
}

fn keys(profile: &str, key: &str) -> String {
    format!("[{profile}]\naws_access_key_id = {key}\naws_secret_access_key = static\n")
}

#[test]
fn a_role_is_assumed_with_the_keys_of_another_profile() {
    let server = Server::start(|request| match &*request.path() {
        "/" if is_signed_by(request, "user") => reply(
            200,
            "",
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role</AccessKeyId>\
             <SecretAccessKey>static</SecretAccessKey><SessionToken>static</SessionToken>\
             <Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult>\
             </AssumeRoleResponse>",
        ),
        "/bucket/a.csv" if is_signed_by(request, "role") => ranged(request, TABLE),
        _ => reply(403, "", ""),
    });
    let home = Folder::new();
    home.write(".aws/credentials", keys("user", "user"));
    let role = "role_arn = arn:aws:iam::123456789012:role/reader\nsource_profile = user";
    home.write(".aws/config", format!("[profile reader]\n{role}\n"));
    assert_eq!(from_s3(&server, &home, "reader").field::<f32>("features"), [1.0]);
    from_s3(&server, &home, "user").assert_fails(1, &["permission denied"]);
}

#[test]
fn keys_that_expire_in_mid_run_are_read_again() {
    let home = Folder::new();
    let (file, requests) =
        (home.write(".aws/credentials", keys("default", "old")), AtomicUsize::new(0));
    let server = Server::start(move |request| {
        if requests.fetch_add(1, SeqCst) == 0 || is_signed_by(request, "new") {
            return ranged(request, TABLE);
        }
        std::fs::write(&file, keys("default", "new")).unwrap();
        reply(400, "", "<Error><Code>ExpiredToken</Code></Error>")
    });
    assert_eq!(from_s3(&server, &home, "default").field::<f32>("features"), [1.0]);
    assert!(is_signed_by(server.requests().last().unwrap(), "new"));
}

#[test]
fn a_public_container_of_azure_is_read_without_a_signature() {
    let server = Server::start(|request| match request.header("authorization") {
        None => ranged(request, TABLE),
        Some(_) => reply(403, "", ""),
    });
    let connection =
        format!("accountname=ann;AccountKey=c3RhdGlj;BlobEndpoint=http://{}/ann", server.address);
    let read = |is_public| {
        let mut program = Command::new(PROGRAM);
        program.env_clear().env("AZURE_STORAGE_CONNECTION_STRING", &connection);
        export_with(program.env("AZURE_SKIP_SIGNATURE", is_public), "az://open/a.csv", &[])
    };
    assert_eq!(read("true").field::<f32>("features"), [1.0]);
    read("").assert_fails(1, &["permission denied"]);
}
