//! A loopback HTTP server that plays back what a test gives it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

pub struct Server {
    pub url: String,
    /// The head of each request in lower case, and its body.
    pub requests: Arc<Mutex<Vec<(String, Value)>>>,
}

/// `answer` is given the request's number and body. Each line of its answer is sent a millisecond after the last.
pub fn serve(answer: impl Fn(usize, &Value) -> (u16, String) + Send + Sync + 'static) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server {
        url: format!("http://{}", listener.local_addr().unwrap()),
        requests: Arc::default(),
    };
    let requests = server.requests.clone();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let (mut reader, mut head) = (BufReader::new(&socket), String::new());
            while reader.read_line(&mut head).is_ok_and(|length| length > 2) {}
            let head = head.to_lowercase();
            let length = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let body =
                serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
            let (status, text) = answer(requests.lock().unwrap().len(), &body);
            requests.lock().unwrap().push((head, body));
            for line in format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{text}")
                .split_inclusive('\n')
            {
                let _ = socket.write_all(line.as_bytes());
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    });
    server
}
