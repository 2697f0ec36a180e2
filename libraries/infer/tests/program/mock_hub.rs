//! A hub on the loopback interface, which serves a folder as the model `owner/model`.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[derive(Clone, Debug)]
pub struct Request {
    pub is_get: bool,
    pub path: String,
    pub authorization: Option<String>,
    /// The first byte that it asks for.
    pub first: usize,
}

pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// The connection drops after this much of the body.
    pub sent: usize,
}

impl Answer {
    pub fn bare(status: u16, headers: &[(&'static str, &str)]) -> Self {
        let headers = headers.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        Self { status, headers, body: Vec::new(), sent: usize::MAX }
    }

    /// The hub's own.
    fn to(request: &Request, file: PathBuf) -> Self {
        let commit = ("x-repo-commit", COMMIT);
        if !request.path.contains("/owner/model/resolve/") {
            return Self::bare(404, &[("x-error-code", "RepoNotFound")]);
        }
        let Ok(body) = fs::read(file) else {
            return Self::bare(404, &[commit, ("x-error-code", "EntryNotFound")]);
        };
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&body);
        let mut answer = Self::bare(200, &[commit, ("etag", &format!("\"{hash:040x}\""))]);
        if request.first > 0 {
            let range = format!("bytes {}-{}/{}", request.first, body.len() - 1, body.len());
            answer.status = 206;
            answer.headers.push(("content-range", range));
        }
        Self { body: body[request.first..].to_vec(), ..answer }
    }
}

pub struct MockHub {
    pub address: String,
    log: Arc<Mutex<Vec<Request>>>,
}

impl MockHub {
    /// `alter` may replace each of the hub's answers.
    pub fn new(
        folder: PathBuf,
        mut alter: impl FnMut(&Request, Answer) -> Answer + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            log: Arc::default(),
        };
        let log = hub.log.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request = parse(&Vec::from_iter(lines.take_while(|line| !line.is_empty())));
                log.lock().unwrap().push(request.clone());
                let file = folder.join(request.path.rsplit('/').next().unwrap());
                let Answer { status, headers, body, sent } =
                    alter(&request, Answer::to(&request, file));
                let headers =
                    String::from_iter(headers.iter().map(|it| format!("{}: {}\r\n", it.0, it.1)));
                let head = format!(
                    "HTTP/1.1 {status} \r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                );
                let body = &body[..if request.is_get { sent.min(body.len()) } else { 0 }];
                // The program may hang up first.
                let _ = stream.write_all(&[head.as_bytes(), body].concat());
            }
        });
        hub
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

fn parse(lines: &[String]) -> Request {
    let header = |start: &str| lines.iter().find_map(|line| line.strip_prefix(start));
    Request {
        is_get: lines[0].starts_with("GET"),
        path: lines[0].split(' ').nth(1).unwrap().to_owned(),
        authorization: header("authorization: ").map(String::from),
        first: header("range: bytes=").map_or(0, |it| it.trim_end_matches('-').parse().unwrap()),
    }
}
