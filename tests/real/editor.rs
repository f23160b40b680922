//! The published schema in taplo, the validator and language server that TOML editors use.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Project, kill_and_wait, repository};

fn taplo() -> Command {
    Command::new(repository("examples/.installed/taplo/bin/taplo"))
}

/// The `file://` URL of a path in this repository.
fn file_url(path: &str) -> String {
    format!("file://{}", repository(path).display())
}

fn passes_schema(file: &Path) -> bool {
    let schema = file_url("schemas/scenario.schema.json");
    let check = taplo()
        .args(["check", "--no-auto-config", "--schema", &schema, "-"])
        .stdin(std::fs::File::open(file).unwrap())
        .output();
    check.unwrap().status.success()
}

#[test]
#[ignore = "needs examples/install.sh taplo"]
fn shipped_manifests_pass_and_wrong_ones_fail() {
    let entries = ["scenarios", "scenarios/parts", "examples"]
        .iter()
        .flat_map(|folder| std::fs::read_dir(repository(folder)).unwrap());
    let manifests: Vec<_> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "toml")
        })
        .collect();
    assert!(manifests.len() > 15);
    for path in &manifests {
        assert!(passes_schema(path), "{}", path.display());
    }
    for wrong in [
        "name = 'no format'",
        "format = 1\nname = 'x'\nlaunch.pty = true",
        "extends = 'a.toml'\nprotocol.stedy = '1s'",
        "extends = 'a.toml'\nlaunch.command = 'app --tray'",
        "extends = 'a.toml'\nsetup = [{ kind = 'sleep' }]",
        "extends = 'a.toml'\nguards.a = { kind = 'window', url = 'x' }",
        "format = 1\nname = 'x'\nprofiles.release.protocol.warmup = 60",
        "format = 1\nname = 'x'\nprofiles.release.collectors.a.kind = 'proces'",
    ] {
        let project = Project::empty().file("a.toml", wrong);
        assert!(!passes_schema(&project.path("a.toml")), "{wrong}");
    }
}

/// A connection to taplo's language server, which speaks JSON-RPC on its stdin and stdout.
struct LanguageServer {
    process: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
}

impl LanguageServer {
    /// Starts and initialises the server.
    fn start() -> Self {
        let mut process = taplo()
            .args(["lsp", "stdio"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut server = Self {
            stdin: process.stdin.take().unwrap(),
            stdout: BufReader::new(process.stdout.take().unwrap()),
            process,
        };
        server.request(1, "initialize", json!({"capabilities": {}}));
        // Without catalogues of schemas, the server needs no network.
        let settings = json!({"settings": {"schema": {"catalogs": []}}});
        server.notify("workspace/didChangeConfiguration", settings);
        server
    }

    /// Opens a document, and waits until the server has analysed it.
    fn open(&mut self, uri: &str, text: &str) {
        let document = json!({"uri": uri, "languageId": "toml", "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
        self.receive_until(|message| message["method"] == "textDocument/publishDiagnostics");
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    /// Sends a request and returns the response to it.
    fn request(&mut self, id: u32, method: &str, params: Value) -> Value {
        self.send(json!({"id": id, "method": method, "params": params}));
        self.receive_until(|message| message["id"] == id)
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let length = message.to_string().len();
        write!(self.stdin, "Content-Length: {length}\r\n\r\n{message}").unwrap();
    }

    /// Returns the first message that `is_wanted` accepts, and discards those before it.
    fn receive_until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            // The head is `Content-Length: N` and an empty line, which is the two bytes `\r\n`.
            let mut head = String::new();
            while self.stdout.read_line(&mut head).unwrap() > 2 {}
            let length = head.split_whitespace().nth(1).unwrap().parse().unwrap();
            let message = serde_json::from_reader(self.stdout.by_ref().take(length)).unwrap();
            if is_wanted(&message) {
                return message;
            }
        }
    }
}

impl Drop for LanguageServer {
    fn drop(&mut self) {
        kill_and_wait(&mut self.process);
    }
}

/// What the language server answers to `method` when the cursor is at the `|` in `text`.
fn answer_at_cursor(method: &str, text: &str) -> String {
    let schema = file_url("schemas/scenario.schema.json");
    let text = format!("#:schema {schema}\n{text}\n");
    let (line, character) = text
        .lines()
        .enumerate()
        .find_map(|(number, line)| Some((number, line.find('|')?)))
        .unwrap();
    let uri = file_url("a.toml");
    let mut server = LanguageServer::start();
    server.open(&uri, &text.replace('|', ""));
    let position = json!({"line": line, "character": character});
    let params = json!({"textDocument": {"uri": uri}, "position": position});
    let response = server.request(2, &format!("textDocument/{method}"), params);
    response["result"].to_string()
}

#[test]
#[ignore = "needs examples/install.sh taplo"]
fn completion_and_hover_work_in_profiles_and_in_files_that_extend_others() {
    for (method, text, expected) in [
        (
            "completion",
            "extends = 'a.toml'\n[protocol]\n|",
            "\"max_repetitions\"",
        ),
        ("completion", "[profiles.release.protocol]\n|", "\"steady\""),
        (
            "completion",
            "[profiles.release.guards.on_screen]\n|",
            "\"every\"",
        ),
        (
            "completion",
            "[[setup]]\nkind = 'llm'\n|",
            "\"prompt_tokens\"",
        ),
        ("completion", "[collectors.app]\nkind = |", "prometheus"),
        (
            "hover",
            "[profiles.release.protocol]\nrepe|titions = 3",
            "Default: `5`. Example: `repetitions = 10`",
        ),
        (
            "hover",
            "extends = 'a.toml'\n[collectors.app]\ngro|ups = {}",
            "--type=renderer",
        ),
    ] {
        let answer = answer_at_cursor(method, text);
        assert!(answer.contains(expected), "{text}: {answer}");
    }
}
