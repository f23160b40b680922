//! Every step and matched line is stored, and those that gave no value keep a gate from passing.

use serde_json::{Value, json};

use crate::support::{Project, scenario, shell};

const TWO_ARMS: &str = "vars.n = 0\nartifacts = { baseline = {}, candidate.vars.n = 1 }\n";

/// The lines of `observations.jsonl` of the run `id` that come from `source`.
fn observations(project: &Project, id: &str, source: &str) -> Vec<Value> {
    let text = project.read(&format!("out/runs/{id}/observations.jsonl"));
    let lines = text.lines().map(|line| serde_json::from_str(line).unwrap());
    lines
        .filter(|line: &Value| line["source"] == source)
        .collect()
}

fn outcomes(observations: &[Value]) -> Vec<&str> {
    let outcomes = observations.iter().map(|line| line["outcome"].as_str());
    outcomes.map(Option::unwrap).collect()
}

/// Three optional steps called `request`. In the candidate, the second and third run `trouble`.
fn troubled_requests(trouble: &str, timeout: &str) -> String {
    let seen = "{{ run.home }}/seen";
    let script =
        format!("if [ -e {seen} ] && [ {{{{ vars.n }}}} = 1 ]; then {trouble}; fi; touch {seen}");
    format!(
        "{TWO_ARMS}[[phases]]\nname = 'p'\nrepeat = 3\n\
         steps = [{{ kind = 'exec', name = 'request', optional = true, timeout = '{timeout}', command = ['sh', '-c', '{script}'] }}]\n"
    )
}

#[test]
fn a_step_that_timed_out_counts_as_slow() {
    let gate = "gates.tail = { metric = 'request.max', max = '900ms' }\n";
    let project = scenario(&format!("{gate}{}", troubled_requests("sleep 600", "1s")));
    let output = project.apply().exits(1);
    assert!(output.metric("p.request.max") >= 1.0);
    let lower_bounds = &output.runs()[1]["lower_bounds"];
    assert_eq!(lower_bounds["p.request"], "the step timed out after 1 s");
    let steps = observations(&project, "002-candidate", "request");
    assert_eq!(outcomes(&steps)[1..], ["timed_out", "timed_out"]);
}

#[test]
fn steps_that_failed_are_stored_and_the_others_do_not_pass_a_gate() {
    let gate = "gates.tail = { metric = 'request.max', max = '1min' }\n";
    let project = scenario(&format!("{gate}{}", troubled_requests("exit 7", "1min")));
    let output = project.apply().exits(3).says("2 of 3 values are missing");
    assert_eq!(output.metric("p.request.count"), 1.0);
    assert!(project.read("out/report.md").contains("partial: "));

    let steps = observations(&project, "002-candidate", "request");
    assert_eq!(outcomes(&steps), ["ok", "failed", "failed"]);
    assert_eq!(steps[0]["phase"], "p");
    assert!(steps[0]["metrics"]["request"].as_f64().unwrap() > 0.0);
    assert!(steps[1]["reason"].as_str().unwrap().contains('7'));
}

/// The failed steps are the load, so the app looks cheaper in a metric that is not theirs.
#[test]
fn a_candidate_whose_optional_steps_fail_more_often_passes_no_gate() {
    let body = format!(
        "{}collectors.size = {{ kind = 'log', pattern = 'size (.+)', during = 'run', deterministic = true }}\n\
         launch.ready = {{ kind = 'log', pattern = 'size' }}\ngates.size.max_regression = '5%'\n",
        shell("echo size 10; exec sleep 600")
    );
    scenario(&format!("{body}{}", troubled_requests("true", "1min")))
        .apply()
        .exits(0);
    scenario(&format!("{body}{}", troubled_requests("exit 1", "1min")))
        .apply()
        .exits(3)
        .says("the optional step request failed or timed out 2 of 3 times");
}

#[test]
fn matched_lines_are_stored_with_their_labels_and_without_secrets() {
    let body = format!(
        "{}collectors.gc = {{ kind = 'log', pattern = '(?<heap>.+) pause (?<value>.+)', unit = 'ms' }}\n\
         secrets = ['TOKEN']\nlaunch.env.TOKEN = '{{{{ env.TOKEN }}}}'",
        shell("echo young pause 5; echo $TOKEN pause 20")
    );
    let project = scenario(&body).with_env("TOKEN", "hunter2hunter2");
    let output = project.apply().exits(0);
    assert_eq!(output.metric("gc.min"), 0.005);
    let lines = observations(&project, "001-baseline", "gc");
    assert_eq!(lines[0]["labels"], json!({ "heap": "young" }));
    assert_eq!(lines[1]["metrics"], json!({ "gc": 0.02 }));
    assert_eq!(lines[1]["labels"], json!({ "heap": "[secret TOKEN]" }));
}

/// The exit code of a gate on the number of pauses, of which the baseline has 4.
fn gate_on_pause_count(candidate_pauses: u32, options: &str) -> Option<i32> {
    let body = format!(
        "protocol.repetitions = 4\nvars.n = 4\nartifacts = {{ baseline = {{}}, candidate.vars.n = {candidate_pauses} }}\n{}\
         collectors.gc = {{ kind = 'log', pattern = 'pause (.+)'{options} }}\n\
         gates.pauses = {{ metric = 'gc.count', max_regression = '5%' }}",
        shell("for i in $(seq {{ vars.n }}); do echo pause 5; done")
    );
    scenario(&body).apply().code
}

#[test]
fn the_direction_of_a_count_is_stated_or_else_any_change_fails() {
    assert_eq!(gate_on_pause_count(40, ", better = 'lower'"), Some(1));
    assert_eq!(gate_on_pause_count(2, ", better = 'lower'"), Some(0));
    let more_is_better = ", better = 'lower', count_better = 'higher'";
    assert_eq!(gate_on_pause_count(2, more_is_better), Some(1));
    assert_eq!(gate_on_pause_count(40, ""), Some(1));
    assert_eq!(gate_on_pause_count(2, ""), Some(1));
    assert_eq!(gate_on_pause_count(4, ""), Some(0));
}

#[test]
fn the_worst_value_of_a_rate_can_be_gated() {
    let body = format!(
        "{}collectors.fps = {{ kind = 'log', pattern = 'fps (.+)', better = 'higher' }}\n\
         gates.stutter = {{ metric = 'fps.min', min = 30 }}",
        shell("echo fps 60; echo fps 4; echo fps 60")
    );
    scenario(&body).apply().exits(1);
}

#[test]
fn a_start_whose_end_never_came_keeps_a_latency_from_passing() {
    let body = |script: &str| {
        format!(
            "{}collectors.wake = {{ kind = 'latency', start = 'go', end = 'done' }}\ngates.wake.max = '1min'",
            shell(script)
        )
    };
    scenario(&body(
        "echo go; sleep 0.3; echo done; echo go; sleep 0.3; echo done",
    ))
    .apply()
    .exits(0);
    let project = scenario(&body("echo go; echo go; sleep 1; echo done"));
    project
        .apply()
        .exits(3)
        .says("a start event was not followed by its end event");
    let starts = observations(&project, "001-baseline", "wake");
    assert_eq!(outcomes(&starts), ["failed", "ok"]);
}

#[test]
fn a_value_that_is_derived_from_a_partial_one_is_partial() {
    let top = "derived.double.expr = 'request.max * 2'\ngates.double.max = '1h'\n";
    let output = scenario(&format!("{top}{}", troubled_requests("exit 1", "1min")))
        .apply()
        .exits(3);
    let reason = output.runs()[1]["partial"]["p.double"].as_str().unwrap();
    assert!(reason.starts_with("p.request.max: 2 of 3"), "{reason}");
}
