//! A loopback HTTP server that records requests and streams the responses that a test gives it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

/// A server that handles one request at a time, until the test process ends.
pub struct MockServer {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// A request that the server received.
#[derive(Clone)]
pub struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    /// The JSON body, or null if there was none.
    pub body: Value,
}

impl MockServer {
    /// `respond` is given the number of earlier requests and the body of this one, and returns
    /// the status and the body of the response.
    pub fn start(respond: impl Fn(usize, &Value) -> (u16, String) + Send + 'static) -> Self {
        Self::start_raw(move |earlier_requests, request| {
            let (status, body) = respond(earlier_requests, &request.body);
            format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}")
        })
    }

    /// Like `start`, but `respond` is given the whole request and returns the whole response.
    pub fn start_raw(respond: impl Fn(usize, &Request) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let request = read_request(&socket);
                let earlier_requests = requests.lock().unwrap().len();
                let response = respond(earlier_requests, &request);
                requests.lock().unwrap().push(request);
                stream_response(socket, &response);
            }
        });
        server
    }

    /// The requests so far, in the order of their arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

pub(super) fn read_request(socket: &TcpStream) -> Request {
    let mut reader = BufReader::new(socket);
    let mut head = String::new();
    // The head ends with an empty line, which is the two bytes `\r\n`.
    while reader.read_line(&mut head).is_ok_and(|length| length > 2) {}
    let head = head.to_lowercase();
    let body_length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .unwrap_or(0);
    let body = serde_json::from_reader(reader.take(body_length)).unwrap_or_default();
    Request { head, body }
}

/// Sends the lines a millisecond apart, so that the client sees a stream.
fn stream_response(mut socket: TcpStream, response: &str) {
    for line in response.split_inclusive('\n') {
        // The client may hang up before the end of a faulty stream.
        let _ = socket.write_all(line.as_bytes());
        std::thread::sleep(Duration::from_millis(1));
    }
}
