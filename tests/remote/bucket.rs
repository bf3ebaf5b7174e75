//! What S3 buckets and AWS profiles are like, against a mock.

use std::collections::BTreeMap;
use std::process::Command;

use crate::files::program::{Export, PROGRAM, export, export_with};
use crate::support::*;

#[derive(Clone, Default)]
struct Bucket {
    objects: BTreeMap<String, Vec<u8>>,
    /// Where it is, if not in the default region.
    region: Option<&'static str>,
    /// As when the caller may list only some prefixes.
    denies_missing_keys: bool,
    /// What a listing gives in place of its second page.
    second_page: Option<&'static str>,
}

impl Bucket {
    fn with(objects: impl IntoIterator<Item = (&'static str, impl Into<Vec<u8>>)>) -> Self {
        let objects = objects.into_iter().map(|(key, bytes)| (key.to_owned(), bytes.into()));
        Self { objects: objects.collect(), ..Self::default() }
    }

    fn answer(&self, request: &Request) -> Reply {
        let signed = request.header("authorization").unwrap_or_default();
        if !signed.contains("Credential=static/") {
            return reply(403, "", "<Error><Code>InvalidAccessKeyId</Code></Error>");
        } else if let Some(region) = self.region.filter(|own| !signed.contains(&format!("/{own}/")))
        {
            return reply(301, &format!("x-amz-bucket-region: {region}\r\n"), "");
        }
        match request.path().strip_prefix("/bucket") {
            None => reply(404, "", "<Error><Code>NoSuchBucket</Code></Error>"),
            Some("") => reply(200, "", self.page(request)),
            Some(key) => match self.objects.get(&key[1..]) {
                Some(object) => ranged(request, object),
                None => reply(if self.denies_missing_keys { 403 } else { 404 }, "", ""),
            },
        }
    }

    /// Every other page is empty, and the rest have one key.
    fn page(&self, request: &Request) -> String {
        let number = request.query("continuation-token").map_or(0, |token| token.parse().unwrap());
        if let Some(page) = self.second_page.filter(|_| number == 1) {
            return page.to_owned();
        }
        let prefix = request.query("prefix").unwrap();
        let mut rest =
            self.objects.iter().filter(|(key, _)| key.starts_with(&prefix)).skip(number / 2);
        let next = rest.next();
        let contents = next.filter(|_| number % 2 == 1).map(|(key, object)| {
            format!("<Contents><Key>{key}</Key><Size>{}</Size></Contents>", object.len())
        });
        format!(
            "<ListBucketResult><IsTruncated>{}</IsTruncated><NextContinuationToken>{}\
             </NextContinuationToken>{}</ListBucketResult>",
            next.is_some(),
            number + 1,
            contents.unwrap_or_default()
        )
    }

    fn serve(&self) -> String {
        let own = self.clone();
        format!("http://{}", Server::start(move |request| own.answer(request)).address)
    }

    fn export(&self, url: &str, flags: &[&str]) -> Export {
        let mut program = without_metadata_service();
        program.env("AWS_ENDPOINT_URL", self.serve()).env("BATCHWELL_REMOTE_RETRIES", "1");
        program.env("AWS_ACCESS_KEY_ID", "static").env("AWS_SECRET_ACCESS_KEY", "static");
        export_with(&mut program, url, flags)
    }
}

fn without_metadata_service() -> Command {
    let mut program = Command::new(PROGRAM);
    program.env_clear().env("AWS_EC2_METADATA_DISABLED", "true").env("HOME", "/nonexistent");
    program
}

const PICTURES: [&str; 4] = ["--format", "images", "--size", "4"];

fn tree() -> Bucket {
    let pictures =
        ["train/ant/1.png", "train/bee/deep/2.png", "train//cat//3.png", "train/eel/4.png"];
    let others =
        ["train/annotations/a.xml", "train/dog/.keep", "train/.git/5.png", "train/eel/", "train"];
    let pictures = pictures.into_iter().zip(1..).map(|(key, shade)| (key, picture(shade)));
    Bucket::with(pictures.chain(others.map(|key| (key, Vec::new()))))
}

#[test]
fn a_tree_gives_the_same_labels_in_a_bucket_as_on_disk() {
    let (bucket, folder) = (tree(), Folder::new());
    for (key, object) in bucket.objects.iter().filter(|(key, _)| key.contains('.')) {
        folder.write(key, object);
    }
    let local = export(folder.root().join("train"), &PICTURES);
    assert_eq!(local.field::<i64>("label"), [1, 2, 3, 5]);
    let mut unmarked = Bucket { denies_missing_keys: true, ..bucket.clone() };
    unmarked.objects.remove("train");
    for (bucket, url) in [(&bucket, "train"), (&bucket, "train/"), (&unmarked, "train")] {
        let remote = bucket.export(&format!("s3://bucket/{url}"), &PICTURES);
        assert_eq!(remote.field::<i64>("label"), local.field::<i64>("label"));
        assert_eq!(remote.field::<u8>("image"), local.field::<u8>("image"));
    }
}

#[test]
fn a_listing_is_whole_or_an_error() {
    let pages = [
        "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
        "<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>train/a",
        "<Error><Code>InternalError</Code></Error>",
        "<html>Please log in</html>",
        "<ListBucketResult><NextContinuationToken>1</NextContinuationToken></ListBucketResult>",
    ];
    for page in pages {
        let bucket = Bucket { second_page: Some(page), ..tree() };
        bucket
            .export("s3://bucket/train/", &PICTURES)
            .assert_fails(1, &["s3://bucket/train", "the server's"]);
    }
    tree().export("s3://other/train/", &PICTURES).assert_fails(1, &["NoSuchBucket"]);
}

#[test]
fn a_key_is_taken_as_it_stands() {
    let bucket = Bucket::with([
        ("run[1].csv", "x\n1\n"),
        ("run1.csv", "x\n2\n"),
        ("run[2]/a.csv", "x\n3\n"),
        ("x y+%41é=.csv", "x\n4\n"),
        ("twins/a.csv", "x\n5\n"),
        ("twins//a.csv", "x\n6\n"),
    ]);
    let read = |key| bucket.export(&format!("s3://bucket/{key}"), &[]);
    let cases =
        [("run[1].csv", 1.0), ("run[0-1].csv", 2.0), ("run[2]", 3.0), ("x y+%41é=.csv", 4.0)];
    for (key, value) in cases.into_iter().chain([("twins//a.csv", 6.0), ("/run1.csv", 2.0)]) {
        assert_eq!(read(key).field::<f32>("features"), [value], "{key}");
    }
    read("twins").assert_fails(1, &["twins/a.csv", "doubled slash"]);
}

#[test]
fn a_bucket_in_another_region_is_found() {
    let bucket = Bucket { region: Some("eu-west-1"), ..Bucket::with([("a.csv", "x\n1\n")]) };
    assert_eq!(bucket.export("s3://bucket/a.csv", &[]).field::<f32>("features"), [1.0]);
}

#[test]
#[cfg(unix)]
fn a_profile_gives_the_endpoint_and_the_credentials() {
    let (endpoint, home) = (Bucket::with([("a.csv", "x\n1\n")]).serve(), Folder::new());
    let keys = r#"{"Version": 1, "AccessKeyId": "static", "SecretAccessKey": "static"}"#;
    let (keys, empty) = (home.write("keys.json", keys), home.write("empty.pem", ""));
    let given = "aws_access_key_id = static\naws_secret_access_key = static";
    let config = format!(
        "[default]\nendpoint_url = {endpoint}\n{given}\n\
         [profile process]\nendpoint_url = {endpoint}\ncredential_process = /bin/cat {}\n\
         [profile nested]\n{given}\ns3 =\n  endpoint_url = {endpoint}\n\
         [profile served]\n{given}\nendpoint_url = http://127.0.0.1:1\nservices = own\n\
         [services own]\ns3 =\n  endpoint_url = {endpoint}\n\
         [profile keyless]\nendpoint_url = {endpoint}\n\
         [profile trusting]\nendpoint_url = {endpoint}\n{given}\nca_bundle = {}\n",
        keys.display(),
        empty.display()
    );
    home.write(".aws/config", config);
    let read = |profile| {
        let mut program = without_metadata_service();
        // Were the endpoint overlooked, the request would end at this proxy, and not leave the machine.
        program.env("HTTPS_PROXY", &endpoint).env("BATCHWELL_REMOTE_RETRIES", "0");
        export_with(
            program.env("HOME", home.root()).env("AWS_PROFILE", profile),
            "s3://bucket/a.csv",
            &[],
        )
    };
    for profile in ["default", "process", "nested"] {
        assert_eq!(read(profile).field::<f32>("features"), [1.0], "{profile}");
    }
    read("keyless").assert_fails(1, &["no usable credentials", "AWS_SKIP_SIGNATURE"]);
    read("proces").assert_fails(2, &["\"proces\"", "no such profile"]);
    assert_eq!(read("served").field::<f32>("features"), [1.0]);
    read("trusting").assert_fails(2, &["empty.pem", "no certificate"]);
}
