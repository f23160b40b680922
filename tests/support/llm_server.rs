//! A loopback server that streams scripted answers, with pauses and on connections that it keeps.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::mock_server::read_request;

/// One thing that the server does in response to a request.
#[derive(Clone)]
pub enum Action {
    Send(String),
    Pause(Duration),
    /// Closes the connection, without ending the response.
    HangUp,
}

impl Action {
    pub fn event(event: &Value) -> Self {
        Self::Send(format!("data: {event}\n\n"))
    }

    pub fn pause_ms(milliseconds: u64) -> Self {
        Self::Pause(Duration::from_millis(milliseconds))
    }
}

/// A whole answer in one chunk, which ends with `fields` such as `usage`.
pub fn answer_with(mut fields: Value) -> Vec<Action> {
    fields["choices"] = json!([{"text": "yes", "finish_reason": "stop"}]);
    let done = Action::Send("data: [DONE]\n\n".into());
    vec![Action::event(&fields), done]
}

/// A request to the completions API.
pub struct ScriptedRequest {
    pub model: String,
    pub words: u64,
    /// How many requests came before it on its connection.
    pub position: usize,
}

pub struct LlmServer {
    /// The keys of an `llm` step that sends its requests to this server.
    pub step_keys: String,
    connections: Arc<AtomicUsize>,
}

impl LlmServer {
    pub fn start(script: impl Fn(&ScriptedRequest) -> Vec<Action> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = Self {
            step_keys: format!("kind = 'llm'\nurl = 'http://{address}/v1/completions'"),
            connections: Arc::default(),
        };
        let connections = server.connections.clone();
        let script = Arc::new(script);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::SeqCst);
                let script = script.clone();
                std::thread::spawn(move || serve(socket, &*script));
            }
        });
        server
    }

    /// How many connections have been opened so far.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    /// A phase called `name`, with one `llm` step.
    pub fn phase(&self, name: &str, repeat: u32, step_keys: &str) -> String {
        format!(
            "\n[[phases]]\nname = '{name}'\nrepeat = {repeat}\n[[phases.steps]]\n{}\n{step_keys}\n",
            self.step_keys
        )
    }
}

/// Answers the requests of one connection, until either side closes it.
fn serve(
    mut socket: TcpStream,
    script: impl Fn(&ScriptedRequest) -> Vec<Action>,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    for position in 0.. {
        let body = read_request(&socket).body;
        let Some(prompt) = body["prompt"].as_str() else {
            break;
        };
        let request = ScriptedRequest {
            model: body["model"].as_str().unwrap_or_default().into(),
            words: prompt.split(' ').count() as u64,
            position,
        };
        let mut head = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";
        for action in script(&request) {
            match action {
                Action::Send(text) => {
                    socket.write_all(format!("{head}{:x}\r\n{text}\r\n", text.len()).as_bytes())?;
                    head = "";
                }
                Action::Pause(duration) => std::thread::sleep(duration),
                Action::HangUp => return Ok(()),
            }
        }
        socket.write_all(b"0\r\n\r\n")?;
    }
    Ok(())
}
