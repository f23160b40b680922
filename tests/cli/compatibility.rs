//! Files that were stored in format 1 must open in every later version, so the fixtures must never
//! be regenerated.

use crate::support::{Project, repository};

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
