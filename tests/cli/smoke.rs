//! `apply --smoke`.

use crate::support::{scenario, shell};

#[test]
fn an_hour_long_scenario_runs_each_arm_and_case_once_and_says_that_it_proves_nothing() {
    let body = shell("sleep 600")
        + "artifacts = { baseline = {}, candidate = {} }\nmatrix.size = [1, 2]\nvars.long = '1 h'\n\
           protocol = { repetitions = 10, budget = '1 h', cooldown = '1 h', warmup_runs = 3, order = 'together' }\n\
           gates.rss.max = '1 B'\nchecks.processes.min = 99\n\
           [[phases]]\nname = 'idle'\nwarmup = '{{ vars.long }}'\nsteady = '{{ vars.long }}'\n\
           [[phases]]\nname = 'busy'\nrepeat = 5000\n\
           steps = [{ kind = 'exec', command = ['sh', '-c', 'echo >> passes'] }]";
    let project = scenario(&body);
    let output = project.apply_with(&["--smoke"]).exits(0).says("smoke test");
    assert_eq!(output.statuses(), ["ok"; 4]);
    assert_eq!(output.summary["gates"], serde_json::json!([]));
    assert_eq!(project.read("passes").len(), 4 * 2);
    project
        .run(&["report", "out", "--format", "pr-comment"])
        .says("only a smoke test");
    for command in [
        "history add history out",
        "compare out out",
        "apply scenario.toml --baseline out",
    ] {
        let args: Vec<&str> = command.split(' ').collect();
        project.run(&args).exits(2).says("of a smoke test");
    }
}

#[test]
fn a_smoke_test_fails_on_a_crash_and_on_a_check_that_is_a_step() {
    let forgiving = "protocol.allowed_failures = 5\n";
    scenario(&(shell("exit 3") + forgiving))
        .apply_with(&["--smoke"])
        .exits(1);
    let check = "checks.works = { kind = 'exec', command = ['false'] }";
    scenario(&(shell("true") + check))
        .apply_with(&["--smoke"])
        .exits(1);
}

#[test]
fn the_outcome_of_a_suite_says_that_it_was_a_smoke_test() {
    let suite = "format = 1\nname = 'all'\nsuite.scenarios.one.path = 'scenario.toml'";
    scenario(&shell("true"))
        .file("all.toml", suite)
        .run(&["apply", "all.toml", "--smoke"])
        .exits(0)
        .says("PASS (one: pass), in a smoke test");
}
