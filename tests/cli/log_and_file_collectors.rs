//! The `log`, `latency` and `file` collectors.

use crate::support::{Project, RunnerOutput, assert_between, repository, scenario, shell};

#[test]
fn log_values_are_collapsed_in_base_units_and_lines_are_counted() {
    let collectors = "[collectors]\nload = { kind = 'log', pattern = 'took (.+) ms', unit = 'ms' }\n\
                      warnings = { kind = 'log', pattern = 'WARN', stream = 'stderr' }\nnone = { kind = 'log', pattern = 'x=(.+)' }";
    let script = r"printf 'took 1,900.0 ms\r\n\033[1mtook 20 ms\033[0m\nWARN\ntook 40,5 ms'; echo WARN >&2; echo WARN >&2";
    let output = scenario(&(shell(script) + collectors)).apply().exits(0);
    assert_eq!(
        ["load", "load.first", "load.max", "load.count", "warnings"]
            .map(|name| output.metric(name)),
        [0.0405, 1.9, 1.9, 3.0, 2.0]
    );
    assert_eq!(output.absent_reason("none"), "no line matched `x=(.+)`");
}

#[test]
fn an_ambiguous_number_is_an_error_that_quotes_its_line() {
    let collector = "collectors.load = { kind = 'log', pattern = 'took (.+) ms', unit = 'ms' }";
    let project = scenario(&(shell("echo 'load took 1,234 ms'") + collector));
    project.apply().exits(1).last_run_ended(
        "failed",
        "`1,234` is ambiguous (set `decimal` to \".\" or \",\"), in the line: load took 1,234 ms",
    );
    let output = project
        .apply_with(&["--set", "collectors.load.decimal=."])
        .exits(0);
    assert_eq!(output.metric("load"), 1.234);
}

#[test]
fn lines_from_before_the_window_count_only_when_asked_for() {
    let body = shell("echo n=1; sleep 600")
        + "launch.ready = { kind = 'log', pattern = 'n=' }\nprotocol.steady = '50ms'\n\
        collectors.inside = { kind = 'log', pattern = 'n=(.+)' }\ncollectors.all = { kind = 'log', pattern = 'n=(.+)', during = 'run' }";
    let output = scenario(&body).apply().exits(0);
    assert!(
        output
            .absent_reason("inside")
            .contains("only outside the window")
    );
    assert_eq!(output.metric("all"), 1.0);
}

#[test]
fn latency_pairs_stamped_lines_and_counts_the_starts_without_an_end() {
    let events = [
        "00,000 toggle",
        "00,900 opened",
        "01,000 opened",
        "02,000 toggle",
        "05,000 toggle",
        "05,020 opened",
        "06,000 toggle",
        "06,040 opened",
    ];
    let log: String = events
        .iter()
        .map(|event| format!("2026-12-25 16:21:{event}\n"))
        .collect();
    let collector = |name, end| {
        format!(
            "collectors.{name} = {{ kind = 'latency', start = 'toggle', end = '{end}', timestamp = 'python' }}\n"
        )
    };
    let body = shell("cat app.log") + &collector("wake", "opened") + &collector("never", "closed");
    let project = scenario(&body).file("app.log", &log);
    let output = project.apply().exits(0);
    assert_eq!(
        [
            "wake.first",
            "wake.count",
            "wake.unpaired",
            "never.unpaired"
        ]
        .map(|name| output.metric(name)),
        [0.9, 3.0, 1.0, 4.0]
    );
    assert_between(output.metric("wake.rest"), 0.02999, 0.03001);
    assert_eq!(
        output.absent_reason("never"),
        "a start event was not followed by its end event"
    );
    project
        .file("app.log", "toggle\n")
        .apply()
        .exits(1)
        .last_run_ended(
            "failed",
            "no timestamp in the given format, in the line: toggle",
        );
}

#[test]
fn a_rotating_log_file_is_followed_and_its_growth_is_marked() {
    let script = "cd; echo up; until test -e go; do sleep 0.01; done; echo n=100 >> log; touch one; until test -e on; do sleep 0.01; done; \
                  mv log log.1; echo n=2 > log; sleep 600";
    let steps = r#"
        launch.ready = { kind = 'log', pattern = 'up' }
        protocol.interval = '10ms'
        collectors.n = { kind = 'log', pattern = 'n=(.+)', file = '{{ run.home }}/log' }
        collectors.growth = { kind = 'file', path = '{{ run.home }}/log' }
        collectors.nowhere = { kind = 'file', path = 'nowhere' }
        [[phases]]
        name = 'a'
        steps = [
            { kind = 'exec', command = ['touch', '{{ run.home }}/go'] },
            { kind = 'log', pattern = 'n=100', file = '{{ run.home }}/log' },
        ]
        [[phases]]
        name = 'b'
        steps = [
            { kind = 'exec', command = ['touch', '{{ run.home }}/on'] },
            { kind = 'log', pattern = 'n=2', file = '{{ run.home }}/log' },
        ]"#;
    let output = scenario(&(shell(script) + steps)).apply().exits(0);
    assert_eq!(
        ["a.n", "b.n", "a.growth.size", "b.growth.size"].map(|name| output.metric(name)),
        [100.0, 2.0, 6.0, 4.0]
    );
    let lower_bounds = &output.runs()[0]["lower_bounds"];
    assert!(lower_bounds.get("a.growth").is_none());
    assert!(
        lower_bounds["b.growth"]
            .as_str()
            .unwrap()
            .contains("the size decreased")
    );
    assert_eq!(output.absent_reason("a.nowhere"), "the path did not exist");
}

/// Applies four rounds of a scenario in `scenarios/`, and asserts that no run failed.
fn apply_shipped(name: &str) -> RunnerOutput {
    let path = repository(&format!("scenarios/{name}.toml"));
    let project = Project::empty().file(
        "scenario.toml",
        &format!("extends = '{}'\nprotocol.repetitions = 4", path.display()),
    );
    // The exit code is not checked, because a gate on two identical arms may be inconclusive on a
    // busy machine.
    let output = project.apply();
    assert!(
        output.statuses().iter().all(|status| *status != "failed"),
        "{}",
        output.stderr
    );
    output
}

#[test]
fn the_keep_alive_scenario_sees_the_model_leave_and_return() {
    let output = apply_shipped("keep-alive");
    let unloaded = output.metric("unloaded.rss");
    assert_between(output.metric("loaded.rss") - unloaded, 190e6, 210e6);
    assert_between(output.metric("woken.rss") - unloaded, 190e6, 210e6);
}

#[test]
fn the_wake_latency_scenario_keeps_the_first_wake_apart() {
    let output = apply_shipped("wake-latency");
    assert_eq!(output.metric("toggles.wake.count"), 5.0);
    assert_eq!(output.metric("toggles.wake.unpaired"), 0.0);
    let first_wake = output.metric("toggles.wake.first");
    assert!(first_wake >= 0.1);
    assert!(output.metric("toggles.wake.rest") < first_wake);
}

#[test]
fn a_log_file_that_never_exists_gives_no_count() {
    let collector = "collectors.errors = { kind = 'log', pattern = 'ERROR', file = 'app.log' }\n\
                     gates.errors.max = 0";
    let project = scenario(&(shell("echo ERROR > renamed.log") + collector));
    let output = project.apply().exits(3);
    assert!(
        output
            .absent_reason("errors")
            .contains("app.log does not exist")
    );
    assert_eq!(
        project
            .file("app.log", "")
            .apply()
            .exits(0)
            .metric("errors"),
        0.0
    );
}

#[test]
fn buffered_output_gives_no_latency() {
    let collector = "collectors.wake = { kind = 'latency', start = 'begin', end = 'done' }\n\
                     gates.wake.max = '100ms'";
    let script = "(echo begin; sleep 0.3; echo done) > buffer; cat buffer";
    let output = scenario(&(shell(script) + collector)).apply().exits(3);
    assert!(output.absent_reason("wake").contains("launch.pty"));
}
