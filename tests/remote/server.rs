//! A small HTTP server on loopback, with one request to a connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers.
    pub head: String,
}

fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8().unwrap().into_owned()
}

impl Request {
    fn target(&self) -> (&str, &str) {
        let target = self.head.split(' ').nth(1).unwrap();
        target.split_once('?').unwrap_or((target, ""))
    }

    pub fn path(&self) -> String {
        decoded(self.target().0)
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = self.target().1.split('&').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| decoded(value))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut pairs = self.head.lines().filter_map(|line| line.split_once(": "));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// The first and the last byte.
    pub fn range(&self) -> Option<(usize, usize)> {
        let (first, last) = self.header("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some((first.parse().unwrap(), last.parse().unwrap()))
    }

    pub fn is_head(&self) -> bool {
        self.head.starts_with("HEAD ")
    }
}

pub enum Reply {
    Bytes(Vec<u8>),
    /// Nothing, until the client hangs up.
    Stall,
    /// The head, and then a byte of the body now and then.
    Drip(Vec<u8>),
}

/// Each of `headers` ends in CRLF.
pub fn reply(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Reply {
    let (body, close) = (body.as_ref(), "Connection: close\r\n");
    let head =
        format!("HTTP/1.1 {status} -\r\n{close}Content-Length: {}\r\n{headers}\r\n", body.len());
    Reply::Bytes([head.as_bytes(), body].concat())
}

#[derive(Default)]
pub struct Seen {
    pub requests: Mutex<Vec<Request>>,
    pub stalls: AtomicUsize,
    pub hang_ups: AtomicUsize,
}

pub struct Server {
    pub address: SocketAddr,
    pub seen: Arc<Seen>,
}

impl Server {
    /// It serves until the process ends.
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
        let server = Self { address: listener.local_addr().unwrap(), seen: Arc::default() };
        let seen = Arc::clone(&server.seen);
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let (answer, seen) = (Arc::clone(&answer), Arc::clone(&seen));
                std::thread::spawn(move || serve(&connection, &*answer, &seen));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.requests.lock().unwrap().clone()
    }
}

fn head_len(reply: &[u8]) -> usize {
    reply.windows(4).position(|four| four == b"\r\n\r\n").map_or(reply.len(), |at| at + 4)
}

fn serve(mut connection: &TcpStream, answer: &dyn Fn(&Request) -> Reply, seen: &Seen) {
    let mut reader = BufReader::new(connection);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).map(|line| line + "\r\n").collect();
    let request = Request { head };
    if request.head.is_empty() {
        return;
    }
    // Closing with a body unread would reset the connection.
    let body_len = request.header("content-length").map_or(0, |len| len.parse().unwrap());
    drop(reader.read_exact(&mut vec![0; body_len]));
    seen.requests.lock().unwrap().push(request.clone());
    match answer(&request) {
        Reply::Bytes(bytes) => {
            let end = if request.is_head() { head_len(&bytes) } else { bytes.len() };
            drop(connection.write_all(&bytes[..end]));
        }
        Reply::Drip(bytes) => {
            let (head, body) = bytes.split_at(head_len(&bytes));
            let _ends_with_a_hang_up =
                [head].into_iter().chain(body.chunks(1)).try_for_each(|part| {
                    std::thread::sleep(std::time::Duration::from_millis(200));
                    connection.write_all(part)
                });
        }
        Reply::Stall => {
            seen.stalls.fetch_add(1, SeqCst);
            drop(connection.read(&mut [0]));
            seen.hang_ups.fetch_add(1, SeqCst);
        }
    }
}

/// Spoils every other reply that carries much data: with a 503, a connection dropped halfway
/// and one dropped at once, by turns. No request fails twice, so retries cannot run out.
#[derive(Default)]
pub struct Faults {
    replies: AtomicUsize,
    spoiled: Mutex<Vec<String>>,
}

impl Faults {
    pub fn spoil(&self, request: &Request, sound: Reply) -> Reply {
        let Reply::Bytes(bytes) = &sound else { return sound };
        let key = format!("{:?} {:?}", request.target(), request.header("range"));
        let mut spoiled = self.spoiled.lock().unwrap();
        if request.is_head()
            || bytes.len() < 5000
            || spoiled.contains(&key)
            || !self.replies.fetch_add(1, SeqCst).is_multiple_of(2)
        {
            return sound;
        }
        spoiled.push(key);
        match spoiled.len() % 3 {
            0 => Reply::Bytes(Vec::new()),
            1 => Reply::Bytes(bytes[..bytes.len() / 2].to_vec()),
            _ => reply(503, "", "busy"),
        }
    }

    pub fn assert_all_kinds_happened(&self) {
        assert!(self.spoiled.lock().unwrap().len() >= 3);
    }
}
