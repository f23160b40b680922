//! The published schema in taplo, which is what TOML editors use.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Project, repository};

fn taplo() -> Command {
    Command::new(repository("examples/.installed/taplo/bin/taplo"))
}

fn passes(file: &std::path::Path) -> bool {
    let schema = format!(
        "file://{}",
        repository("schemas/scenario.schema.json").display()
    );
    let check = taplo()
        .args(["check", "--no-auto-config", "--schema", &schema, "-"])
        .stdin(std::fs::File::open(file).unwrap())
        .output();
    check.unwrap().status.success()
}

#[test]
#[ignore = "needs examples/install.sh taplo"]
fn shipped_manifests_pass_and_wrong_ones_fail() {
    let all = ["scenarios", "scenarios/parts", "examples"]
        .iter()
        .flat_map(|folder| std::fs::read_dir(repository(folder)).unwrap());
    let manifests: Vec<_> = all
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|own| own == "toml"))
        .collect();
    assert!(manifests.len() > 15);
    manifests
        .iter()
        .for_each(|path| assert!(passes(path), "{}", path.display()));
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
        assert!(
            !passes(&Project::empty().file("a.toml", wrong).path("a.toml")),
            "{wrong}"
        );
    }
}

/// What the language server answers to `method` at the `|` in `text`.
fn ask(method: &str, text: &str) -> String {
    let text = format!(
        "#:schema file://{}\n{text}\n",
        repository("schemas/scenario.schema.json").display()
    );
    let (line, character) = text
        .lines()
        .enumerate()
        .find_map(|(line, own)| Some((line, own.find('|')?)))
        .unwrap();
    let mut server = taplo()
        .args(["lsp", "stdio"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut to, mut from) = (
        server.stdin.take().unwrap(),
        BufReader::new(server.stdout.take().unwrap()),
    );
    let mut send = |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        write!(
            to,
            "Content-Length: {}\r\n\r\n{message}",
            message.to_string().len()
        )
        .unwrap();
    };
    let mut wait_for = |wanted: &dyn Fn(&Value) -> bool| loop {
        let mut head = String::new();
        while from.read_line(&mut head).unwrap() > 2 {}
        let length = head.split_whitespace().nth(1).unwrap().parse().unwrap();
        let message: Value = serde_json::from_reader((&mut from).take(length)).unwrap();
        if wanted(&message) {
            break message;
        }
    };
    let document = json!({"uri": format!("file://{}", repository("a.toml").display()), "languageId": "toml", "version": 1, "text": text.replace('|', "")});
    send(json!({"id": 1, "method": "initialize", "params": {"capabilities": {}}}));
    wait_for(&|message| message["id"] == 1);
    // Without catalogues of schemas, it needs no network.
    send(
        json!({"method": "workspace/didChangeConfiguration", "params": {"settings": {"schema": {"catalogs": []}}}}),
    );
    send(json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}));
    wait_for(&|message| message["method"] == "textDocument/publishDiagnostics");
    let params = json!({"textDocument": {"uri": document["uri"]}, "position": {"line": line, "character": character}});
    send(json!({"id": 2, "method": format!("textDocument/{method}"), "params": params}));
    let answer = wait_for(&|message| message["id"] == 2);
    server.kill().and_then(|()| server.wait()).unwrap();
    answer["result"].to_string()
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
        let answer = ask(method, text);
        assert!(answer.contains(expected), "{text}: {answer}");
    }
}
