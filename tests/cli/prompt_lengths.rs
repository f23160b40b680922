//! An `llm` step with several prompt lengths: its tables, fits and gates, and unequal work.
//!
//! The tests judge `server_prefill`, which the server states, so that load cannot change a verdict.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::llm_server::{Action, LlmServer, ScriptedRequest, answer_with};
use crate::support::{Project, scenario, shell};

const GATE: &str = "gates.server_prefill.max_regression = '20%'";

/// A server whose prefill takes a millisecond for each token, and 10 more. The model's name says
/// what is wrong with it.
fn respond(request: &ScriptedRequest) -> Vec<Action> {
    let is_longest = request.words == 90;
    let mut cached = 0;
    let mut output = 20;
    let mut slowdown = 1;
    match request.model.as_str() {
        "slow_when_long" if is_longest => slowdown = 2,
        "short_when_long" if is_longest => output = 10,
        "cached" => cached = request.words / 2,
        "no_timings" => slowdown = 0,
        _ => {}
    }
    let usage = json!({"prompt_tokens": request.words, "completion_tokens": output});
    let milliseconds = (10 + request.words - cached) * slowdown;
    answer_with(json!({"usage": usage, "timings": {"cache_n": cached, "prompt_ms": milliseconds}}))
}

fn project_on(server: &LlmServer, top_level_keys: &str) -> Project {
    let step_keys = "model = '{{ vars.model }}'\nprompt_tokens = [10, 40, '{{ vars.longest }}']";
    let phase = server.phase("p", 1, step_keys);
    scenario(&format!(
        "vars = {{ model = 'good', longest = 90 }}\n{top_level_keys}{phase}"
    ))
}

fn project(top_level_keys: &str) -> Project {
    project_on(&LlmServer::start(respond), top_level_keys)
}

/// A project, and a function that changes its server's model without a change to the manifest.
fn project_with_deployments(top_level_keys: &str) -> (Project, impl Fn(&'static str) + use<>) {
    let deployed = Arc::new(Mutex::new("good"));
    let servers_model = deployed.clone();
    let server = LlmServer::start(move |request| {
        let model = servers_model.lock().unwrap().to_string();
        respond(&ScriptedRequest { model, ..*request })
    });
    let deploy = move |model| *deployed.lock().unwrap() = model;
    (project_on(&server, top_level_keys), deploy)
}

fn two_arms(candidate_model: &str, top_level_keys: &str) -> Project {
    project(&format!(
        "artifacts = {{ baseline = {{}}, candidate.vars.model = '{candidate_model}' }}\n\
        protocol.repetitions = 5\n{top_level_keys}"
    ))
}

/// Each gate result as its metric and its outcome.
fn gates(summary: &Value) -> Vec<String> {
    let describe = |gate: &Value| {
        let parts = ["metric", "outcome"].map(|field| gate[field].as_str().unwrap());
        parts.join(" ")
    };
    let gates = summary["gates"].as_array().unwrap();
    gates.iter().map(describe).collect()
}

fn assert_only_the_longest_failed(summary: &Value) {
    let expected = ["10 pass", "40 pass", "90 fail"].map(|end| format!("p.server_prefill.{end}"));
    assert_eq!(gates(summary), expected);
}

#[test]
fn a_gate_covers_every_length_and_the_report_has_a_row_for_each() {
    two_arms("good", GATE).apply().exits(0);

    let project = two_arms("slow_when_long", GATE);
    assert_only_the_longest_failed(&project.apply().exits(1).summary);
    let report = project.read("out/report.md");
    for (row, rate) in [
        ("| 10 | candidate |", "500"),
        ("| 90 | baseline |", "900"),
        ("| 90 | candidate |", "450"),
    ] {
        let line = report.lines().find(|line| line.starts_with(row));
        assert!(
            line.is_some_and(|line| line.contains(rate)),
            "{row} in {report}"
        );
    }
}

#[test]
fn a_limit_applies_to_every_length_or_to_the_one_that_it_names() {
    // The rates are 500, 800 and 900 tokens a second.
    for (limit, code) in [
        ("gates.server_prefill.min = '600 tokens/s'", 1),
        (
            "checks.fast = { metric = 'server_prefill', min = '600 tokens/s' }",
            1,
        ),
        (
            "gates.g = { metric = 'server_prefill.min', min = '450 tokens/s' }",
            0,
        ),
        (
            "gates.g = { metric = 'server_prefill.90', min = '850 tokens/s' }",
            0,
        ),
        (
            "gates.g = { metric = 'server_prefill.91', min = '1 tokens/s' }\ngates.ttft.max = '1 min'",
            3,
        ),
    ] {
        project(limit).apply().exits(code);
    }
}

#[test]
fn a_case_without_the_metric_does_not_pass_on_the_lengths_of_another_case() {
    let keys = "model = '{{ case.model }}'\nprompt_tokens = [10, 40]";
    let manifest = "matrix.model = ['good', 'no_timings']\ngates.server_prefill.min = '1 tokens/s'";
    let project = scenario(&format!(
        "{manifest}{}",
        LlmServer::start(respond).phase("p", 1, keys)
    ));
    project
        .apply()
        .exits(3)
        .says("the server sent no timings of its own");
}

#[test]
fn each_case_is_gated_on_its_own_lengths() {
    let keys = "prompt_tokens = [10, '{{ case.longest }}']";
    let manifest = "matrix.longest = [40, 90]\ngates.server_prefill.min = '1 tokens/s'";
    let project = scenario(&format!(
        "{manifest}{}",
        LlmServer::start(respond).phase("p", 1, keys)
    ));
    let expected = [10, 40, 10, 90].map(|length| format!("p.server_prefill.{length} pass"));
    assert_eq!(gates(&project.apply().exits(0).summary), expected);
}

#[test]
fn a_fit_uses_the_requests_of_all_lengths_and_its_x_can_be_the_uncached_tokens() {
    let project = project("derived.line.fit = { x = 'uncached_tokens', y = 'prompt_tokens' }");
    let output = project.apply_with(&["--set", "vars.model=cached"]).exits(0);
    assert_eq!(output.metric("p.uncached_tokens.90"), 45.0);
    assert_eq!(output.metric("p.line.per_unit"), 2.0);
    assert_eq!(
        output.runs()[0]["fits"][0]["points"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn an_expression_is_computed_for_each_length_unless_it_shares_out_a_total() {
    let derived = "derived.prefill_time.expr = 'uncached_tokens / server_prefill'\n\
        derived.growth.expr = 'server_prefill.90 / server_prefill.10'\n\
        derived.each.expr = 'total / ttft.count'\n\
        collectors.total = { kind = 'command', command = ['echo', '60'] }\n\
        gates.prefill_time.max = '70ms'\n";
    let output = project(&(shell("sleep 60") + derived)).apply().exits(1);
    assert_eq!(output.metric("p.prefill_time.10"), 0.02);
    assert_eq!(
        gates(&output.summary).last().unwrap(),
        "p.prefill_time.90 fail"
    );
    assert_eq!(output.metric("p.growth"), 1.8);
    assert_eq!(output.metric("p.each"), 20.0);
    assert!(output.runs()[0]["metrics"].get("p.each.10").is_none());
}

#[test]
fn stored_results_are_compared_at_every_length() {
    let (project, deploy) = project_with_deployments("protocol.repetitions = 5");
    let store = |folder: &str, setting: &str| {
        project
            .run(&["apply", "scenario.toml", "--out", folder, "--set", setting])
            .exits(0);
    };
    store("old", "vars.longest=90");
    store("shorter", "vars.longest=50");
    deploy("slow_when_long");
    store("slow", "vars.longest=90");
    let compare = |new| project.run(&["compare", "old", new, "--gate", "server_prefill=20%"]);
    compare("old").exits(0);
    compare("slow").exits(1).says("p.server_prefill.90");
    compare("shorter").exits(3);
}

#[test]
fn a_history_judges_every_length() {
    let (project, deploy) = project_with_deployments(&format!("history = 'history'\n{GATE}"));
    for _ in 0..3 {
        project.apply().exits(3);
        project.run(&["history", "add", "history", "out"]).exits(0);
    }
    project.apply().exits(0);
    deploy("slow_when_long");
    assert_only_the_longest_failed(&project.apply().exits(1).summary);
}
