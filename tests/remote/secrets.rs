//! No message holds a secret, even if the server repeats it.

use std::process::Command;

use crate::files::program::{Export, PROGRAM, export_with};
use crate::support::*;

fn run(url: &str, variables: &[(&str, &str)]) -> Export {
    let mut program = Command::new(PROGRAM);
    program.env("BATCHWELL_REMOTE_RETRIES", "1").envs(variables.iter().copied());
    export_with(&mut program, url, &[])
}

#[test]
fn failures_show_no_password_token_or_signature() {
    let echo = |status| {
        Server::start(move |request| match request.is_head() {
            true => reply(200, "", "id\n1\n"),
            false => reply(status, "", &request.head),
        })
    };
    for server in [echo(403), echo(500), Server::start(|_| Reply::Bytes(Vec::new()))] {
        let at = server.address;
        let endpoint = format!("http://{at}");
        let s3 = [
            ("AWS_ENDPOINT_URL", &*endpoint),
            ("AWS_ENDPOINT_URL_S3", &*endpoint),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", "hunter2-id"),
            ("AWS_SECRET_ACCESS_KEY", "hunter2-key"),
            ("AWS_SESSION_TOKEN", "hunter2-token"),
        ];
        for (url, variables) in [
            (format!("http://ann:hunter2@{at}/a.csv"), &[][..]),
            (format!("http://ann:hunter2?@{at}/a.csv"), &[]),
            (format!("http://{at}/a.csv?signature=hunter2"), &[]),
            (format!("http://{at}/a.csv"), &[("BATCHWELL_HTTP_TOKEN", "hunter2")]),
            (format!("webhdfs://{at}/a.csv"), &[("WEBHDFS_DELEGATION_TOKEN", "hunter2")]),
            (format!("webhdfs://{at}/a.csv?delegation=hunter2"), &[]),
            ("s3://bucket/a.csv".to_owned(), &s3),
        ] {
            let Export { status, messages, .. } = run(&url, variables);
            assert!(matches!(status, Some(1 | 2)), "{url}: {messages}");
            // The second is "ann:hunter2" as a header carries it.
            let secrets = ["hunter2", "YW5uOmh1bnRlcjI", "Signature="];
            assert!(!secrets.iter().any(|secret| messages.contains(secret)), "{url}: {messages}");
        }
    }
}

#[test]
fn a_password_or_token_reaches_the_server() {
    let server = Server::start(|request| match request.header("authorization") {
        Some("Basic YW5uOmh1bnRlcjI=" | "Bearer hunter2") => ranged(request, b"x\n4\n"),
        _ => reply(401, "", ""),
    });
    let url = |login| format!("http://{login}{}/a.csv", server.address);
    assert_eq!(run(&url("ann:hunter%32@"), &[]).field::<f32>("features"), [4.0]);
    assert_eq!(
        run(&url(""), &[("BATCHWELL_HTTP_TOKEN", "hunter2")]).field::<f32>("features"),
        [4.0]
    );
    run(&url(""), &[]).assert_fails(1, &["a.csv", "401"]);
}

#[test]
fn a_server_that_never_answers_times_out() {
    let url = format!("http://{}/a.csv", Server::start(|_| Reply::Stall).address);
    run(&url, &[("BATCHWELL_REMOTE_TIMEOUT", "1")])
        .assert_fails(1, &["a.csv", "timeout", "after 1 retry"]);
}

#[test]
fn no_credential_follows_a_redirect_to_another_server() {
    let other = Server::start(|request| ranged(request, b"x\n4\n"));
    let location = format!("Location: http://{}/a.csv\r\n", other.address);
    let first = Server::start(move |_| reply(302, &location, ""));
    let url = format!("http://{}/a.csv?sig=hunter2", first.address);
    assert_eq!(run(&url, &[("BATCHWELL_HTTP_TOKEN", "hunter2")]).field::<f32>("features"), [4.0]);
    assert!(other.requests().iter().all(|request| !request.head.contains("hunter2")));
}

#[test]
fn the_token_is_for_one_server_and_never_replaces_a_login() {
    let first = Server::start(|request| ranged(request, b"ant\n"));
    let second = Server::start(|request| ranged(request, b"x,y\n4,ant\n"));
    let export = |login: &str, hosts: &str| {
        let mut program = Command::new(PROGRAM);
        program.env("BATCHWELL_HTTP_TOKEN", "hunter2").env("BATCHWELL_HTTP_TOKEN_HOSTS", hosts);
        let flags =
            ["--label", "y", "--classes-from", &format!("http://{}/names.txt", first.address)];
        assert_eq!(
            export_with(&mut program, format!("http://{login}{}/a.csv", second.address), &flags)
                .field::<i64>("label"),
            [0]
        );
    };
    let has_had_it =
        |server: &Server| server.requests().iter().any(|request| request.head.contains("hunter2"));
    export("ann:other@", &second.address.to_string());
    assert!(!has_had_it(&first) && !has_had_it(&second));
    export("", "");
    assert!(has_had_it(&first) && !has_had_it(&second));
}

#[test]
fn a_named_identity_that_fails_is_not_replaced_by_the_machines() {
    // It stands for the store, for the machine's metadata service, and for a proxy to anywhere else.
    let server = Server::start(|_| reply(500, "", ""));
    let (home, url) = (crate::files::Folder::new(), format!("http://{}", server.address));
    home.write(".aws/config", "[profile broken]\ncredential_process = /bin/false\n");
    let address = server.address.to_string();
    let common = [
        ("HOME", home.root().to_str().unwrap()),
        ("AWS_ENDPOINT_URL", &url),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &url),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &url),
        ("GCE_METADATA_HOST", &address),
        ("HTTPS_PROXY", &url),
        ("HTTP_PROXY", &url),
    ];
    for (source, variable, cause) in [
        ("s3://data/a.csv", ("AWS_PROFILE", "broken"), "no usable credentials"),
        ("s3://data/a.csv", ("AWS_DEFAULT_PROFILE", "brokn"), "no such profile"),
        ("s3://data/a.csv", ("AWS_ACCESS_KEY_ID", "alone"), "only one of"),
        ("s3://data/a.csv", ("AWS_SHARED_CREDENTIALS_FILE", "credentails"), "credentails"),
        ("s3://data/./a.csv", ("AWS_PROFILE", "broken"), "`.` or `..`"),
        ("gs://data/a.csv", ("GOOGLE_APPLICATION_CREDENTIALS", "kye.json"), "names no file"),
        ("gs://data/a.csv", ("CLOUDSDK_CONFIG", "nowhere"), "no folder"),
    ] {
        let export = export_with(
            Command::new(PROGRAM).env_clear().envs(common).envs([variable]),
            source,
            &[],
        );
        assert!(export.status != Some(0) && export.messages.contains(cause), "{}", export.messages);
    }
    assert_eq!(server.requests().len(), 0);
}
