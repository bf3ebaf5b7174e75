//! WebHDFS, against a mock of a name node and a data node as Hadoop's REST documentation has them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use batchwell::ErrorKind::{Data, Io};
use batchwell::storage::Files;
use batchwell::table::Table;
use serde_json::{Value, json};

use crate::support::*;

type Tree = BTreeMap<String, Vec<u8>>;

/// The entries of one reply to `LISTSTATUS_BATCH`; Hadoop's `dfs.ls.limit`.
const LISTING_LIMIT: usize = 2;

fn hdfs_path(request: &Request) -> String {
    request.path().strip_prefix("/webhdfs/v1").unwrap().trim_end_matches('/').to_owned()
}

fn children<'a>(tree: &'a Tree, folder: &str) -> BTreeSet<&'a str> {
    let below = tree.keys().filter_map(|path| path.strip_prefix(folder)?.strip_prefix('/'));
    below.filter_map(|rest| rest.split('/').next()).collect()
}

fn status(tree: &Tree, path: &str, suffix: &str) -> Value {
    let file = tree.get(path);
    json!({"accessTime": 0, "blockSize": 0, "group": "supergroup", "length": file.map_or(0, Vec::len),
        "modificationTime": 1_320_173_277_227u64, "owner": "webuser", "pathSuffix": suffix,
        "permission": "644", "replication": 1, "type": if file.is_some() { "FILE" } else { "DIRECTORY" }})
}

fn json_reply(status: u16, body: Value) -> Reply {
    reply(status, "Content-Type: application/json\r\n", body.to_string())
}

fn exception(status: u16, class: &str, message: String) -> Reply {
    let name = class.rsplit('.').next();
    json_reply(
        status,
        json!({"RemoteException": {"exception": name, "javaClassName": class, "message": message}}),
    )
}

fn name_node(tree: &Tree, data_node: &Server, request: &Request) -> Reply {
    let path = hdfs_path(request);
    if request.query("user.name").as_deref() != Some("ann") {
        return exception(
            403,
            "org.apache.hadoop.security.AccessControlException",
            "Permission denied: user=dr.who".into(),
        );
    } else if !tree.contains_key(&path) && children(tree, &path).is_empty() {
        return exception(
            404,
            "java.io.FileNotFoundException",
            format!("File does not exist: {path}"),
        );
    }
    match &*request.query("op").unwrap() {
        "GETFILESTATUS" => json_reply(200, json!({"FileStatus": status(tree, &path, "")})),
        "LISTSTATUS_BATCH" => {
            let after = request.query("startAfter").unwrap_or_default();
            let later = children(tree, &path).into_iter().filter(|name| **name > *after);
            let mut page: Vec<_> =
                later.map(|name| status(tree, &format!("{path}/{name}"), name)).collect();
            let remaining = page.split_off(page.len().min(LISTING_LIMIT)).len();
            let partial = json!({"FileStatuses": {"FileStatus": page}});
            json_reply(
                200,
                json!({"DirectoryListing": {"partialListing": partial, "remainingEntries": remaining}}),
            )
        }
        "OPEN" => {
            let target = request.head.split(' ').nth(1).unwrap();
            reply(307, &format!("Location: http://{}{target}\r\n", data_node.address), "")
        }
        other => {
            exception(400, "java.lang.IllegalArgumentException", format!("Invalid value: {other}"))
        }
    }
}

fn cluster(tree: Tree, faults: Option<Arc<Faults>>) -> Server {
    let tree = Arc::new(tree);
    let blocks = Arc::clone(&tree);
    let data_node = Server::start(move |request| {
        let number = |name| request.query(name).map(|text| text.parse::<usize>().unwrap());
        let rest = &blocks[&hdfs_path(request)][number("offset").unwrap_or(0)..];
        let sound = reply(
            200,
            "Content-Type: application/octet-stream\r\n",
            &rest[..number("length").unwrap_or(usize::MAX).min(rest.len())],
        );
        faults.iter().fold(sound, |sound, faults| faults.spoil(request, sound))
    });
    Server::start(move |request| name_node(&tree, &data_node, request))
}

fn spark_folder() -> Tree {
    let name = |n: usize| format!("/data/my table/day={}/part-{n}.parquet", n / 5);
    let parts = parts().into_iter().enumerate().map(|(n, part)| (name(n), part));
    let litter = ["_SUCCESS", "day=0/.part-0.parquet.crc", "day=1/part-6.parquet"];
    parts.chain(litter.map(|name| (format!("/data/my table/{name}"), Vec::new()))).collect()
}

#[test]
fn a_folder_a_glob_and_a_file_are_read_through_the_redirect() {
    let server = cluster(spark_folder(), None);
    let url = |rest| format!("webhdfs://ann@{}/data/my table{rest}", server.address);
    assert!(ids(&url("")).unwrap() == up_to(ROWS));
    assert_eq!(Table::open(url("/")).unwrap().vocabulary("day", 1).unwrap().words(), ["0", "1"]);
    assert!(ids(&url("/*/part-[01].parquet")).unwrap() == up_to(ROWS / 3));
    assert!(ids(&url("/day={0}")).unwrap() == up_to(ROWS / 6 * 5));
    assert!(ids(&url("/day=0/part-{0..1}.parquet")).unwrap() == up_to(ROWS / 3));
    assert_error(ids(&url("/day={0,7}")), Io, &["day=7", "not found"]);
    assert!(ids(&url("/day=0/part-0.parquet")).unwrap() == up_to(ROWS / 6));
    assert_error(ids(&url("/gone")), Data, &["my table/gone", "found no"]);
    assert_error(ids(&url("").replace("ann@", "bo@")), Io, &["permission denied"]);
}

#[test]
fn a_listing_continues_after_any_name() {
    let names = ["a", "b&c", "d", "e+f g", "h", "i%20#", "j"].into_iter().zip(0..);
    let server = cluster(
        names.map(|(name, n)| (format!("/t/{name}.parquet"), part(n..n + 1))).collect(),
        None,
    );
    assert_eq!(ids(&format!("webhdfs://ann@{}/t", server.address)).unwrap(), up_to(7));
}

#[test]
fn a_failing_data_node_loses_nothing() {
    let faults = Arc::new(Faults::default());
    let server = cluster(spark_folder(), Some(Arc::clone(&faults)));
    assert!(ids(&format!("webhdfs://ann@{}/data", server.address)).unwrap() == up_to(ROWS));
    faults.assert_all_kinds_happened();
}

#[test]
fn a_folder_whose_listing_fails_is_listed_again_or_named() {
    let (tree, data_node) = (spark_folder(), Server::start(|_| Reply::Stall));
    let attempts = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        if !request.path().contains("day=1") {
            return name_node(&tree, &data_node, request);
        }
        match attempts.fetch_add(1, SeqCst) {
            0 => reply(503, "", "busy"),
            1 => name_node(&tree, &data_node, request),
            _ => reply(404, "", ""),
        }
    });
    let list = || Files::find(format!("webhdfs://ann@{}/data", server.address), |_| true);
    assert_eq!(list().unwrap().len(), 8);
    assert_error(list(), Io, &["my table/day=1", "not found"]);
}

#[test]
fn a_name_node_that_goes_on_standby_is_left_for_the_other() {
    let (real, requests) = (cluster(spark_folder(), None), AtomicUsize::new(0));
    let real_address = real.address;
    let first = Server::start(move |request| match requests.fetch_add(1, SeqCst) {
        0 => {
            let target = request.head.split(' ').nth(1).unwrap();
            reply(307, &format!("Location: http://{real_address}{target}\r\n"), "")
        }
        _ => exception(403, "org.apache.hadoop.ipc.StandbyException", "in state standby".into()),
    });
    assert!(
        ids(&format!("webhdfs://ann@{},{real_address}/data", first.address)).unwrap()
            == up_to(ROWS)
    );
    assert!(first.requests().len() >= 2 && first.requests().len() < real.requests().len() / 2);
}
