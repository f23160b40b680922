//! The `llm` step, against a loopback server that plays back real streams and faulty ones.

use std::collections::HashSet;

use serde_json::json;

use crate::support::server::{Server, serve};
use crate::support::{Project, repository, scenario};

fn recorded(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/fixtures/streams/{name}"))).unwrap()
}

fn asking(server: &Server, path: &str, keys: &str, more: &str) -> Project {
    let step = format!(
        "[[phases]]\nname = 'p'\n[[phases.steps]]\nkind = 'llm'\nurl = '{}{path}'",
        server.url
    );
    scenario(&format!("{more}\n{step}\n{keys}"))
}

const CHAT: &str = "/v1/chat/completions";

#[test]
fn conversations_have_fresh_prompts_later_turns_and_a_key_that_is_stored_nowhere() {
    let server = serve(|_, _| (200, recorded("llama-9222-chat.sse")));
    let keys = "prompt_tokens = [10, 20]\nconcurrency = 2\nfollow_ups = ['Why?']\nbody.temperature = 0\napi_key_env = 'KEY'";
    let project = asking(&server, CHAT, keys, "");
    project.apply().exits(2).says("the variable KEY is not set");
    let project = project.with_env("KEY", "sk-hush");
    let ran = project.apply().exits(0);
    let names = [
        "ttft.count",
        "follow_up.ttft.count",
        "throughput.count",
        "output_tokens",
        "cached_tokens",
    ];
    assert_eq!(
        names.map(|name| ran.metric(&format!("p.{name}"))),
        [4.0, 4.0, 2.0, 32.0, 0.0]
    );
    assert_eq!(ran.metric("p.server_decode").round(), 10.0);
    assert!(!project.stored_text().contains("sk-hush"));

    let requests = server.requests.lock().unwrap();
    assert!(
        requests
            .iter()
            .all(|(head, body)| head.contains("bearer sk-hush") && body["temperature"] == 0)
    );
    let prompts = requests
        .iter()
        .map(|(_, body)| body["messages"][0]["content"].as_str().unwrap());
    let starts: HashSet<_> = prompts
        .map(|text| (text.split(' ').next(), text.split(' ').count()))
        .collect();
    assert!(starts.len() == 4 && starts.iter().all(|(_, words)| [10, 20].contains(words)));
    let later = &requests.last().unwrap().1["messages"];
    assert!(
        later[1]["content"].as_str().unwrap().starts_with("The") && later[2]["content"] == "Why?"
    );
}

#[test]
fn prompts_come_from_a_file_in_turn() {
    let server = serve(|_, _| (200, recorded("ollama-generate.ndjson")));
    let project = asking(
        &server,
        "/api/generate",
        "prompts = 'p.jsonl'\nconcurrency = 3\nbody.options.seed = 1",
        "",
    );
    let ran = project
        .file(
            "p.jsonl",
            "\u{feff}\"a\\nb\"\r\n\r\n{\"prompt\": \"c\"}\r\n",
        )
        .apply()
        .exits(0);
    assert!(ran.absent("p.prefill").contains("cached") && ran.metric("p.prompt_tokens") == 15.0);
    let requests = server.requests.lock().unwrap();
    let mut prompts: Vec<_> = requests
        .iter()
        .map(|(_, body)| body["prompt"].as_str().unwrap())
        .collect();
    prompts.sort();
    assert_eq!(
        (prompts, &requests[0].1["options"]),
        (
            vec!["a\nb", "a\nb", "c"],
            &json!({"num_predict": 64, "seed": 1})
        )
    );
}

#[test]
fn a_faulty_stream_fails_the_run_with_its_cause() {
    let text = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";
    for (status, stream, cause) in [
        (
            200,
            recorded("llama-9222-truncated.sse"),
            "the stream stopped before its end",
        ),
        (
            200,
            format!(
                "{text}data: {{\"error\":{{\"message\":\"out of memory\"}}}}\n\ndata: [DONE]\n\n"
            ),
            "an error: out of memory",
        ),
        (
            200,
            "{\"response\":\"a\",\"done\":false}\n{\"error\":\"model crashed\"}\n".into(),
            "an error: model crashed",
        ),
        (
            200,
            format!("{text}data: {{\"choi\n\n"),
            "an event is not JSON",
        ),
        (
            200,
            "<html>Log in</html>".into(),
            "the answer is no stream: <html>",
        ),
        (
            200,
            "{\"choices\":[{\"message\":{\"content\":\"a\"}}]}".into(),
            "in one piece",
        ),
        (
            401,
            "sk-hush is wrong".into(),
            "the status was 401: *** is wrong",
        ),
    ] {
        let server = serve(move |_, _| (status, stream.clone()));
        asking(&server, CHAT, "api_key_env = 'KEY'", "")
            .with_env("KEY", "sk-hush")
            .apply()
            .exits(1)
            .ended("failed", cause);
    }
}

#[test]
fn events_are_never_counted_for_tokens() {
    let event = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";
    let server = serve(move |_, _| (200, event.repeat(9) + "data: [DONE]\n\n"));
    let ran = asking(&server, CHAT, "", "").apply().exits(0);
    assert!(ran.metric("p.ttft") > 0.0);
    assert_eq!(
        ["p.decode", "p.output_tokens"].map(|name| ran.absent(name)),
        ["the server sent no token counts"; 2]
    );
}

#[test]
fn arms_that_did_unequal_work_are_reported_and_single_requests_are_fitted() {
    let server = serve(|_, body| {
        let words = body["prompt"].as_str().unwrap().split(' ').count();
        let usage = json!({"prompt_tokens": words, "completion_tokens": body["max_tokens"].as_u64().unwrap() as usize + 2 * words});
        (
            200,
            format!(
                "data: {}\n\n",
                json!({"choices": [{"text": "a", "finish_reason": "stop"}], "usage": usage})
            ),
        )
    });
    let more = "artifacts = { baseline.vars.most = 100, candidate.vars.most = 50 }\nderived.line.fit = { x = 'prompt_tokens', y = 'output_tokens' }";
    let project = asking(
        &server,
        "/v1/completions",
        "prompt_tokens = [10, 20, 30]\nmax_tokens = '{{ vars.most }}'",
        more,
    );
    let ran = project
        .apply()
        .exits(0)
        .says("did unequal work: p.output_tokens is 90 tokens against 140 tokens");
    assert_eq!(
        ["p.line.fixed", "p.line.per_unit"].map(|name| ran.metric(name)),
        [50.0, 2.0]
    );
    assert!(
        project
            .read("out/report.md")
            .contains("| p.line | 002-candidate | 3 | 50 tokens (50 to 50) |")
    );
}
