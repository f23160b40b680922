//! The `llm` step, against a loopback server that plays back real streams and faulty ones.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{MockServer, Project, repository, scenario};

const CHAT_PATH: &str = "/v1/chat/completions";

/// A response that was recorded from a real server.
fn recorded_stream(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/fixtures/streams/{name}"))).unwrap()
}

/// A scenario whose phase `p` has one `llm` step, which sends its requests to `path` on `server`.
fn llm_scenario(server: &MockServer, path: &str, step_keys: &str, top_level_keys: &str) -> Project {
    let step = format!(
        "[[phases]]\nname = 'p'\n[[phases.steps]]\nkind = 'llm'\nurl = '{}{path}'",
        server.url
    );
    scenario(&format!("{top_level_keys}\n{step}\n{step_keys}"))
}

#[test]
fn conversations_have_fresh_prompts_later_turns_and_a_key_that_is_stored_nowhere() {
    let server = MockServer::start(|_, _| (200, recorded_stream("llama-9222-chat.sse")));
    let keys = "prompt_tokens = [10, 20]\nconcurrency = 2\nfollow_ups = ['Why?']\nbody.temperature = 0\napi_key_env = 'KEY'";
    let project = llm_scenario(&server, CHAT_PATH, keys, "");
    project
        .apply()
        .exits(2)
        .says("the environment variable KEY is not set");
    let project = project.with_env("KEY", "sk-hush");
    let output = project.apply().exits(0);
    let names = [
        "ttft.count",
        "follow_up.ttft.count",
        "throughput.count",
        "output_tokens",
        "cached_tokens",
    ];
    assert_eq!(
        names.map(|name| output.metric(&format!("p.{name}"))),
        [4.0, 4.0, 2.0, 32.0, 0.0]
    );
    assert_eq!(output.metric("p.server_decode").round(), 10.0);
    assert!(!project.stored_text().contains("sk-hush"));

    let requests = server.requests();
    // A prompt is told apart from the others by its first word and its number of words.
    let mut distinct_prompts = HashSet::new();
    for request in &requests {
        assert!(request.head.contains("bearer sk-hush"));
        assert_eq!(request.body["temperature"], 0);
        let prompt = request.body["messages"][0]["content"].as_str().unwrap();
        let word_count = prompt.split(' ').count();
        assert!([10, 20].contains(&word_count));
        distinct_prompts.insert((prompt.split(' ').next(), word_count));
    }
    assert_eq!(distinct_prompts.len(), 4);

    // A follow-up carries the server's first answer, and then the new question.
    let messages = &requests.last().unwrap().body["messages"];
    assert!(messages[1]["content"].as_str().unwrap().starts_with("The"));
    assert_eq!(messages[2]["content"], "Why?");
}

#[test]
fn prompts_come_from_a_file_in_turn() {
    let server = MockServer::start(|_, _| (200, recorded_stream("ollama-generate.ndjson")));
    let keys = "prompts = 'p.jsonl'\nconcurrency = 3\nbody.options.seed = 1";
    let prompt_file = "\u{feff}\"a\\nb\"\r\n\r\n{\"prompt\": \"c\"}\r\n";
    let project = llm_scenario(&server, "/api/generate", keys, "").file("p.jsonl", prompt_file);
    let output = project.apply().exits(0);
    assert!(output.absent_reason("p.prefill").contains("cached"));
    assert_eq!(output.metric("p.prompt_tokens"), 15.0);

    let requests = server.requests();
    let mut prompts: Vec<&str> = requests
        .iter()
        .map(|request| request.body["prompt"].as_str().unwrap())
        .collect();
    prompts.sort();
    assert_eq!(prompts, ["a\nb", "a\nb", "c"]);
    assert_eq!(
        requests[0].body["options"],
        json!({"num_predict": 64, "seed": 1})
    );
    assert_eq!(requests[0].body["truncate"], false);
}

#[test]
fn a_truncated_prompt_is_accepted_if_the_manifest_asks_for_it() {
    let server = MockServer::start(|_, _| (200, recorded_stream("ollama-generate.ndjson")));
    let project = llm_scenario(&server, "/api/generate", "body.truncate = true", "");
    assert_eq!(project.apply().exits(0).metric("p.prompt_tokens"), 15.0);
    assert_eq!(server.requests()[0].body["truncate"], true);
}

#[test]
fn a_prompt_that_starts_like_an_earlier_one_may_be_cached() {
    let server = MockServer::start(|_, _| (200, recorded_stream("ollama-generate.ndjson")));
    let start = "instructions ".repeat(6);
    let launch = "launch.command = ['sleep', '60']";
    let keys = "prompts = 'p.txt'\nconcurrency = 3";
    let project = llm_scenario(&server, "/api/generate", keys, launch)
        .file("p.txt", &format!("{start}one\nother\n{start}two\n"));
    let output = project.apply().exits(0);
    assert_eq!(output.metric("p.uncached_tokens.count"), 2.0);
}

#[test]
fn a_faulty_stream_fails_the_run_with_its_cause() {
    let event = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";
    for (status, stream, cause) in [
        (
            200,
            recorded_stream("llama-9222-truncated.sse"),
            "the stream ended prematurely",
        ),
        (
            200,
            format!(
                "{event}data: {{\"error\":{{\"message\":\"out of memory\"}}}}\n\ndata: [DONE]\n\n"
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
            format!("{event}data: {{\"choi\n\n"),
            "a stream event is not valid JSON",
        ),
        (200, "data: [DONE]\n\n".into(), "the answer is empty"),
        (
            200,
            format!("{event}event: error\ndata: {{\"message\":\"busy\"}}\n\ndata: [DONE]\n\n"),
            "an error: busy",
        ),
        (
            200,
            recorded_stream("llama-9222-chat.sse"),
            "the server truncated the prompt: it counted 41 tokens for 128 words",
        ),
        (
            200,
            "<html>Log in</html>".into(),
            "the response is not in a known streaming format: <html>",
        ),
        (
            200,
            "{\"choices\":[{\"message\":{\"content\":\"a\"}}]}".into(),
            "a single response instead of a stream",
        ),
        (
            401,
            "sk-hush is wrong".into(),
            "the HTTP status was 401: *** is wrong",
        ),
    ] {
        let server = MockServer::start(move |_, _| (status, stream.clone()));
        llm_scenario(&server, CHAT_PATH, "api_key_env = 'KEY'", "")
            .with_env("KEY", "sk-hush")
            .apply()
            .exits(1)
            .last_run_ended("failed", cause);
    }
}

#[test]
fn events_are_never_counted_for_tokens() {
    let event = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";
    let server = MockServer::start(move |_, _| (200, event.repeat(9) + "data: [DONE]\n\n"));
    let output = llm_scenario(&server, CHAT_PATH, "", "").apply().exits(0);
    assert!(output.metric("p.ttft") > 0.0);
    assert_eq!(
        ["p.decode", "p.output_tokens"].map(|name| output.absent_reason(name)),
        ["the server sent no token counts"; 2]
    );
}

/// A completion that reports `max_tokens` output tokens, plus two for each word of the prompt.
fn completion_sized_by(request: &Value) -> String {
    let words = request["prompt"].as_str().unwrap().split(' ').count();
    let max_tokens = request["max_tokens"].as_u64().unwrap() as usize;
    let usage = json!({"prompt_tokens": words, "completion_tokens": max_tokens + 2 * words});
    let event = json!({"choices": [{"text": "a", "finish_reason": "stop"}], "usage": usage});
    format!("data: {event}\n\n")
}

#[test]
fn arms_that_did_unequal_work_are_reported_and_single_requests_are_fitted() {
    let server = MockServer::start(|_, request| (200, completion_sized_by(request)));
    let top_level_keys = "artifacts = { baseline.vars.most = 100, candidate.vars.most = 50 }\nderived.line.fit = { x = 'prompt_tokens', y = 'output_tokens' }";
    let project = llm_scenario(
        &server,
        "/v1/completions",
        "prompt_tokens = [10, 20, 30]\nmax_tokens = '{{ vars.most }}'",
        top_level_keys,
    );
    let output = project
        .apply()
        .exits(0)
        .says("did different amounts of work: p.output_tokens is 90 tokens against 140 tokens");
    assert_eq!(
        ["p.line.fixed", "p.line.per_unit"].map(|name| output.metric(name)),
        [50.0, 2.0]
    );
    assert!(
        project
            .read("out/report.md")
            .contains("| p.line | 002-candidate | 3 | 50 tokens (50 to 50) |")
    );
}
