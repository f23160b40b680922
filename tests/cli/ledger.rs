//! `history ledger`: which levers a sweep keeps, closes or leaves untried.

use serde_json::json;

use crate::support::{MockServer, Project, RunnerOutput, scenario, shell};

/// Applies a sweep of four rounds, whose app prints `vars.score` and `vars.wait`.
fn sweep(rest: &str) -> Project {
    let common = "vars = { score = 100, wait = 10 }\nprotocol.repetitions = 4\n\
        collectors.score = { kind = 'log', pattern = 'score (\\d+)' }\n\
        collectors.wait = { kind = 'log', pattern = 'wait (\\d+)' }\n";
    let project =
        scenario(&(shell("echo score {{ vars.score }} wait {{ vars.wait }}") + common + rest));
    project.apply();
    project
}

fn add(project: &Project, flags: &[&str]) -> RunnerOutput {
    project.run(&[&["history", "ledger", "levers.toml", "--add", "out"], flags].concat())
}

/// Asserts that judging by `metric` leaves the only lever untried, and that the ledger gives `reason`.
#[track_caller]
fn assert_untried(project: &Project, metric: &str, reason: &str) {
    add(project, &["--metric", metric])
        .exits(0)
        .says("0 kept, 0 closed, 1 untried")
        .says(reason);
}

#[test]
fn a_sweep_adds_to_the_ledger_whose_figures_come_from_stored_results() {
    let ledger = "format = 1\nname = 'Knobs'\n# keep me\n[levers.fast]\nstatus = 'untried'\nwhat = 'a | b'\n\
        [levers.later]\nstatus = 'untried'\nrank = 1\ncost = 'a day'\nfirst_test = 'one prompt'\n";
    let project =
        sweep("artifacts = { baseline = {}, fast.vars.score = 70, idle.vars.score = 101 }")
            .file("levers.toml", ledger);
    let added = add(&project, &["--metric", "score"])
        .exits(0)
        .says("1 kept, 1 closed, 1 untried")
        .says(r"| fast | a \| b | score | 100 to 70, -30.0% | better |")
        .says("| 1 | later | a day | one prompt |");
    std::fs::remove_dir_all(project.path("out")).unwrap();
    assert_eq!(
        project.run(&["history", "ledger", "levers.toml"]).stdout,
        added.stdout
    );
    let text = project.read("levers.toml");
    assert!(text.contains("# keep me"));
    project.write("levers.toml", &text.replace("'untried'", "'kept'"));
    project
        .run(&["history", "ledger", "levers.toml"])
        .exits(2)
        .says("levers.toml:")
        .says("needs the `results`");
}

#[test]
fn the_metric_must_be_named_or_gated_and_what_else_got_worse_is_shown() {
    let project = sweep(
        "headline = ['score']\nartifacts = { baseline = {}, knob.vars = { score = 70, wait = 70 } }",
    );
    add(&project, &[])
        .exits(2)
        .says("name a metric with --metric");
    assert!(!project.path("levers.toml").exists() && !project.path("levers.results").exists());
    add(&project, &["--metric", "score"])
        .says("1 kept")
        .says("| better | wait (+600%) |");
}

#[test]
fn every_gated_metric_takes_part_in_the_decision() {
    let project = sweep(
        "artifacts = { baseline = {}, quick.vars.wait = 5, mixed.vars = { score = 70, wait = 70 } }\n\
        protocol.max_repetitions = 6\n\
        gates = { score.max_regression = '5%', wait.max_regression = '5%' }",
    );
    add(&project, &[])
        .says("1 kept, 1 closed, 0 untried")
        .says("| quick | wait=5 | wait | 10 to 5, -50.0% | better |")
        .says("| wait | 10 to 70, +600% | worse |");
}

#[test]
fn too_few_runs_or_a_failed_gate_leave_a_lever_untried() {
    let project = sweep(
        "artifacts = { baseline = {}, knob.vars = { score = 70, wait = 70 } }\ngates.wait.max = 20",
    );
    assert_untried(
        &project,
        "score",
        "it is better, but it failed the gate wait",
    );
    project.apply_with(&[
        "--set",
        "protocol.repetitions=2",
        "--set",
        "protocol.control=true",
    ]);
    assert_untried(
        &project,
        "score",
        "a test needs 4 per arm, and there were 2 | wait (+600%, no test)",
    );
}

#[test]
fn a_change_that_the_control_made_too_leaves_a_lever_untried() {
    let script = "echo score {{ 100 if artifact.name == 'baseline' else 70 }}";
    let rest = "artifacts = { baseline = {}, knob = {} }\nprotocol = { repetitions = 4, control = true }\n\
        collectors.score = { kind = 'log', pattern = 'score (.*)' }";
    let project = scenario(&(shell(script) + rest));
    project.apply().exits(0);
    assert_untried(&project, "score", "it may be drift of the host");
}

#[test]
fn a_rate_in_a_run_to_exit_leaves_a_lever_untried() {
    let rest = "artifacts = { baseline = {}, knob = {} }\ncollectors.log = { kind = 'file', path = '{{ run.home }}' }";
    let project = scenario(&(shell("sleep 0.05") + rest));
    project.apply().exits(0);
    assert_untried(&project, "log", "the metric is a rate per second");
}

#[test]
fn a_fit_that_makes_no_sense_leaves_a_lever_untried() {
    let script = "for x in 10 20 30 40; do echo x $x y $((x * {{ vars.slope }} + x % 20 + {{ vars.fixed }})); done";
    let rest = "vars = { slope = 500, fixed = 500 }\nprotocol.repetitions = 4\n\
        artifacts = { baseline = {}, knob.vars = { slope = 300, fixed = -2410 } }\n\
        collectors.x = { kind = 'log', pattern = 'x (\\d+)' }\n\
        collectors.y = { kind = 'log', pattern = 'y (\\d+)', unit = 'ms' }\n\
        derived.cost.fit = { x = 'x', y = 'y' }";
    let project = scenario(&(shell(script) + rest));
    project.apply().exits(0);
    for metric in ["cost.fixed", "cost.per_unit"] {
        assert_untried(
            &project,
            metric,
            "the fit of knob has a negative fixed cost",
        );
    }
    project
        .apply_with(&["--set", "artifacts.knob.vars.fixed=1"])
        .exits(0);
    assert_untried(&project, "cost.fixed", "the fit of knob contains zero");
    add(&project, &["--metric", "cost.per_unit"]).says("1 kept");
}

#[test]
fn shorter_answers_leave_a_lever_untried_and_pass_no_gate() {
    let server = MockServer::start(|_, request| {
        let usage = json!({"prompt_tokens": 10, "completion_tokens": request["max_tokens"]});
        let event = json!({"choices": [{"text": "a", "finish_reason": "stop"}], "usage": usage});
        (200, format!("data: {event}\n\n"))
    });
    let project = scenario(&format!(
        "artifacts = {{ baseline.vars.most = 100, knob.vars.most = 50 }}\ngates.total_time.max = '10 min'\n\
        [[phases]]\nname = 'p'\n[[phases.steps]]\nkind = 'llm'\nurl = '{}/v1/completions'\n\
        prompt_tokens = 10\nmax_tokens = '{{{{ vars.most }}}}'",
        server.url
    ));
    project
        .apply()
        .exits(3)
        .says("knob did less work than the baseline");
    assert_untried(&project, "total_time", "did different amounts of work");
}
