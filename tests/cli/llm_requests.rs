//! The requests of the `llm` step: their connections, and how each one is stored.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::llm_server::{Action, LlmServer, ScriptedRequest, answer_with};
use crate::support::{Project, scenario};

fn answer(request: &ScriptedRequest) -> Vec<Action> {
    answer_with(json!({"usage": {"prompt_tokens": request.words, "completion_tokens": 1}}))
}

/// The requests in `observations.jsonl` of the first run.
fn stored_requests(project: &Project) -> Vec<Value> {
    let text = project.read("out/runs/001-baseline/observations.jsonl");
    let lines = text.lines().map(|line| serde_json::from_str(line).unwrap());
    lines
        .filter(|line: &Value| line["kind"] == "request")
        .collect()
}

/// Each request as its prompt length, its turn and its outcome.
fn outcomes(project: &Project) -> Vec<String> {
    let describe = |request: &Value| {
        let labels = &request["labels"];
        let parts = [
            &labels["prompt_length"],
            &labels["turn"],
            &request["outcome"],
        ];
        parts.map(|part| part.as_str().unwrap()).join(" ")
    };
    stored_requests(project).iter().map(describe).collect()
}

#[test]
fn a_connection_is_kept_within_a_phase_and_not_into_the_next() {
    let server = LlmServer::start(|request| {
        let usage = json!({"completion_tokens": request.position + 1});
        answer_with(json!({"usage": usage}))
    });
    let keys = "prompt_tokens = [8, 16]";
    let manifest = server.phase("a", 5, keys) + &server.phase("b", 1, keys);
    let output = scenario(&manifest).apply().exits(0);
    // On a busy host, the end of a response may come too late for its connection to be reused.
    assert!(output.metric("a.output_tokens.max") >= 3.0);
    assert_eq!(output.metric("b.output_tokens.first"), 1.0);
    assert_eq!(output.metric("a.connect.count"), 10.0);
    assert!(output.metric("a.connect.first") > 0.0);
}

#[test]
fn a_stream_that_stays_open_after_its_last_event_holds_nothing_up() {
    let server =
        LlmServer::start(|request| [answer(request), vec![Action::pause_ms(60_000)]].concat());
    let project = scenario(&server.phase("p", 2, "timeout = '20s'"));
    assert_eq!(project.apply().exits(0).metric("p.ttft.count"), 2.0);
    assert_eq!(server.connections(), 2);
}

#[test]
fn a_request_is_sent_again_if_a_kept_connection_is_closed_and_the_lost_time_counts() {
    let server = LlmServer::start(|request| match request.position {
        0 => answer(request),
        _ => vec![Action::pause_ms(50), Action::HangUp],
    });
    let project = scenario(&server.phase("p", 4, ""));
    project.apply().exits(0);
    let mut resent = stored_requests(&project);
    resent.retain(|request| request["labels"]["resent"] == "true");
    assert!(!resent.is_empty());
    for request in resent {
        // The server's pause starts when it has read the body, which is after `connect` has ended.
        assert!(request["metrics"]["ttft"].as_f64().unwrap() >= 0.05);
    }
}

#[test]
fn a_request_on_a_new_connection_is_not_sent_again() {
    let server = LlmServer::start(|_| vec![Action::HangUp]);
    let output = scenario(&server.phase("p", 1, "")).apply().exits(1);
    output.last_run_ended("failed", "no response");
    assert_eq!(server.connections(), 1);
}

#[test]
fn a_failed_request_is_stored_beside_those_that_succeeded() {
    let server = LlmServer::start(|request| {
        let mut actions = answer(request);
        if request.words > 16 {
            actions = vec![
                Action::event(&json!({"choices": [{"text": "a"}]})),
                Action::HangUp,
            ];
        }
        actions
    });
    let keys = "prompt_tokens = [8, 16]\nconcurrency = 2\nfollow_ups = [' and then']";
    let project = scenario(&server.phase("p", 1, keys));
    project.apply().exits(1);
    let expected = [
        ["8 1 ok", "8 2 ok"].repeat(2),
        ["16 1 ok", "16 2 failed"].repeat(2),
    ];
    assert_eq!(outcomes(&project), expected.concat());
    let last = stored_requests(&project).pop().unwrap();
    assert_eq!(last["labels"]["conversation"], "2");
    assert!(
        last["reason"].as_str().unwrap().contains("stream"),
        "{last}"
    );
}

#[test]
fn a_request_that_timed_out_is_stored_and_no_gate_passes_on_the_others() {
    let server = LlmServer::start(|request| match request.words {
        8 => answer(request),
        _ => vec![Action::pause_ms(60_000)],
    });
    let keys = "prompt_tokens = [8, 16]\noptional = true\ntimeout = '2s'";
    let project = scenario(&format!(
        "gates.ttft.max = '1 min'{}",
        server.phase("p", 1, keys)
    ));
    project.apply().exits(3).says("timed out after 2");
    assert_eq!(outcomes(&project), ["8 1 ok", "16 1 timed_out"]);
}

#[test]
fn failed_tries_are_stored_and_make_the_metrics_partial_only_inside_a_phase() {
    let requests = AtomicUsize::new(0);
    let server =
        LlmServer::start(
            move |request| match requests.fetch_add(1, Ordering::SeqCst) % 2 {
                0 => vec![Action::HangUp],
                _ => answer(request),
            },
        );
    let setup = format!(
        "[[setup]]\n{}\nname = 'cold'\nretry = true",
        server.step_keys
    );
    let project = scenario(&(setup + &server.phase("p", 1, "retry = true")));
    let output = project.apply().exits(0);
    assert_eq!(outcomes(&project), ["128 1 failed", "128 1 ok"].repeat(2));
    let partial = &output.runs()[0]["partial"];
    assert!(partial["p.ttft"].is_string() && partial["cold.ttft"].is_null());
    assert!(output.metric("cold.ttft") > 0.0);
}
