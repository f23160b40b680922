//! `apply --resume`, and artifacts that change while they are being measured.

use rustix::process::Signal;

use crate::support::{Project, RunnerOutput, scenario, send_signal, shell};

const TWO_ARMS: &str = "artifacts = { baseline.path = 'app', candidate = {} }\nprotocol = { repetitions = 3, order = 'alternate' }\n";

/// A project whose `apply` of three rounds was interrupted during the candidate's second run.
fn interrupted_project() -> Project {
    let script = "test {{ artifact.name }}{{ run.repetition }} = candidate2 && ! test -e up && touch up && sleep 600; true";
    let project = scenario(&(shell(script) + TWO_ARMS)).file("app", "one");
    let runner = project.start_apply(&[]);
    project.wait_for_file("up");
    send_signal(runner.id(), Signal::TERM);
    project
        .finish(runner)
        .exits(130)
        .says("runner apply --resume out");
    project
}

/// The runs whose status is `ok`, each as its arm's initial and its round, such as `b1`.
fn usable_runs(output: &RunnerOutput) -> Vec<String> {
    let mut labels = Vec::new();
    for run in output.runs() {
        if run["status"] == "ok" {
            let initial = &run["arm"].as_str().unwrap()[..1];
            labels.push(format!("{initial}{}", run["repetition"]));
        }
    }
    labels
}

#[test]
fn only_the_unfinished_round_is_made_again_and_a_torn_line_does_no_harm() {
    let project = interrupted_project();
    let journal = project.read("out/runs.jsonl");
    // The journal ends in a partly written line. The manifest is ruined too, which does no harm
    // because the results hold a copy of it.
    let project = project
        .file("out/runs.jsonl", &format!("{journal}{{\"id\": \"00"))
        .file("scenario.toml", "gone");
    let output = project.resume().exits(0);
    assert_eq!(
        output.statuses(),
        [
            "ok",
            "ok",
            "interrupted",
            "interrupted",
            "ok",
            "ok",
            "ok",
            "ok"
        ]
    );
    assert_eq!(usable_runs(&output), ["b1", "c1", "b2", "c2", "b3", "c3"]);
    assert!(project.read("out/runs.jsonl").starts_with(&journal));
    assert_eq!(project.resume().exits(0).runs().len(), 8);
}

#[test]
fn another_artifact_or_host_is_refused_and_so_is_a_changed_plan() {
    let project = interrupted_project().file("app", "two");
    project
        .resume()
        .exits(2)
        .says("app has changed since these results were started");
    project.write("app", "one");
    project
        .run(&[
            "apply",
            "--resume",
            "out",
            "--set",
            "protocol.repetitions=1",
        ])
        .exits(2)
        .says("cannot be used with");
    project
        .run(&["apply", "--resume", "tmp"])
        .exits(2)
        .says("there is nothing to resume");
    let on_another_host = project.with_env("RUNNER_HOST", "other");
    let output = on_another_host
        .resume()
        .exits(2)
        .says("but this host is other");
    assert_eq!(output.runs().len(), 4);
}

#[test]
fn a_pending_teardown_runs_before_anything_is_resumed() {
    let teardown = "teardown = [{ kind = 'exec', command = ['sh', '-c', 'test -e mended && echo down >> log'] }]\n";
    let body =
        shell("echo up >> log") + teardown + "protocol = { repetitions = 2, allowed_failures = 1 }";
    let project = scenario(&body);
    project.apply().exits(1);
    project.resume().exits(1).says("teardown failed");
    project.write("mended", "");
    project.resume().exits(0);
    assert_eq!(project.read("log"), "up\ndown\nup\ndown\n");
}

#[test]
fn an_artifact_that_changes_is_noticed_and_one_that_is_only_touched_is_not() {
    let app = shell("touch app; test {{ run.repetition }} = 2 && echo two > app; true");
    let project = scenario(&(app + TWO_ARMS)).file("app", "one");
    let output = project
        .apply()
        .exits(2)
        .last_run_ended("excluded", "app changed after it was hashed");
    assert_eq!(usable_runs(&output), ["b1", "c1"]);
}

#[test]
fn a_folder_that_changes_names_the_files() {
    for (change, named) in [
        ("echo two > app/lib/a", "(touched: lib/a)"),
        ("rm app/lib/a", "(touched: lib/a)"),
        (
            "mkdir app/cache; touch app/cache/x app/cache/y",
            "(touched: cache/x and 1 more)",
        ),
    ] {
        let project = scenario(&(shell(change) + TWO_ARMS))
            .file("app/lib/a", "one")
            .file("app/lib/b", "one");
        project.apply().exits(2).last_run_ended(
            "excluded",
            &format!("app changed after it was hashed {named}"),
        );
    }
}
