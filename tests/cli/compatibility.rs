//! Files that were stored in format 1 must open in every later version, so the fixtures must never
//! be regenerated.

use serde_json::json;

use crate::support::llm_server::{LlmServer, answer_with};
use crate::support::{Project, repository, scenario, shell};

fn fixture(name: &str) -> String {
    repository(&format!("tests/fixtures/format-1/{name}"))
        .display()
        .to_string()
}

#[test]
fn results_a_history_and_a_manifest_in_format_1_open_whole() {
    let project = Project::empty();
    project
        .run(&["validate", &fixture("scenario.toml")])
        .exits(0);
    project
        .run(&["report", &fixture("results")])
        .exits(0)
        .says("| work.score | 10.5 ms (10.2–10.8) | 20.5 ms (20.2–20.8) |")
        .says("**Fail:** the gate score failed")
        .says("commit ccc3333")
        .says("008-baseline");
    project
        .run(&["report", &fixture("results"), "--format", "html"])
        .exits(0)
        .says("<h2>Timelines</h2>");
    project
        .run(&["history", "show", &fixture("history")])
        .exits(0)
        .says("Entries: 2")
        .says("20.5 ms (aaa1111)");
    project
        .run(&["compare", &fixture("history"), &fixture("results")])
        .exits(3)
        .says("the history has 2");
}

#[test]
fn results_with_the_keys_that_were_added_to_format_1_keep_their_verdicts() {
    let project = Project::empty();
    let expected = [
        (
            "command",
            "inconclusive",
            "exited with code 1 in 2 of 2 runs",
            4,
        ),
        ("resident", "fail", "is a regression of more than 5%", 8),
    ];
    for (name, outcome, reason, run_count) in expected {
        let results = repository(&format!("tests/fixtures/format-1-extended/{name}"));
        let manifest = results.with_extension("toml");
        project
            .run(&["validate", manifest.to_str().unwrap()])
            .exits(0);

        let entries = results.with_file_name("history").join(name).join("example");
        let entry = std::fs::read_dir(entries)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        for stored in [results, entry] {
            let report = project.run(&["report", stored.to_str().unwrap(), "--format", "json"]);
            let summary = report.exits(0).says(reason).stdout_json();
            assert_eq!(summary["outcome"], outcome);
            assert_eq!(summary["runs"].as_array().unwrap().len(), run_count);
        }
    }
}

#[test]
fn a_newer_format_is_refused() {
    let project = Project::empty()
        .file("out/provenance.json", r#"{"format": 2, "other": true}"#)
        .file("out/apply.json", r#"{"format": 2}"#)
        .file("history/a.json", r#"{"provenance": {"format": 2}}"#)
        .file("a.toml", "format = 2\nnew_key = 1");
    for command in [
        "report out",
        "compare out out",
        "history show history",
        "validate a.toml",
        "apply --resume out",
    ] {
        let args: Vec<&str> = command.split(' ').collect();
        project.run(&args).exits(2).says("update");
    }
}

#[test]
fn a_name_that_format_1_leaves_free_keeps_the_meaning_that_a_manifest_gives_it() {
    let usage = json!({"usage": {"prompt_tokens": 4, "completion_tokens": 1}});
    let server = LlmServer::start(move |_| answer_with(usage.clone()));
    let own_metrics = "derived.private.expr = '7'\nderived.uncached_tokens.expr = '9'\n\
                       gates.private.max = 6\n";
    let own_step = "[[phases.steps]]\nkind = 'sleep'\nname = 'connect'\nduration = '300ms'\n";
    let phase = server.phase("p", 1, "prompt_tokens = 4") + own_step;
    let output = scenario(&(shell("sleep 600") + own_metrics + &phase))
        .apply()
        .exits(1)
        .says("the gate private failed");
    assert_eq!(output.metric("private"), 7.0);
    assert_eq!(output.metric("uncached_tokens"), 9.0);
    assert!(output.metric("p.connect") >= 0.3);
}
