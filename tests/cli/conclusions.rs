//! What a report concludes, and that it claims no more than the runs show.

use crate::support::{scenario, shell};

const SCORE_COLLECTOR: &str =
    "collectors.score = { kind = 'log', pattern = 'score (.*)' }\nheadline = ['score']\n";

#[test]
fn a_users_name_is_not_shown_as_a_badge() {
    let rest = "artifacts = { baseline = {}, worse = {} }\ngates.score.max = 5";
    let project = scenario(&(shell("echo score 1") + SCORE_COLLECTOR + rest));
    project.apply().exits(0);
    let html = project.read("out/report.html");
    assert!(html.contains(r#"<td>worse</td><td><span class="badge pass">pass</span></td>"#));
    assert!(!html.contains("badge worse"));
}

#[test]
fn every_format_shows_the_same_change_and_the_drift_band_judges_that_one() {
    // The medians are 36% apart, but most pairs of runs are not.
    let arms = "vars.v = [100, 101, 102, 140, 141]\nprotocol = { repetitions = 5, control = true }\n\
        artifacts = { baseline = {}, candidate.vars.v = [100, 101, 139, 140, 141] }\n";
    let script = "echo score {{ vars.v[run.repetition - 1] }}";
    let project = scenario(&(shell(script) + arms + SCORE_COLLECTOR));
    let output = project.apply().exits(0);
    assert_eq!(output.summary["comparisons"][0]["change"], 0.0);
    for format in ["text", "md", "html", "pr-comment"] {
        let report = project.run(&["report", "out", "--format", format]);
        assert!(!report.says("139 (0.0%, inside").stdout.contains("+36.3%"));
    }
}

#[test]
fn a_coefficient_whose_interval_spans_zero_has_no_percentage() {
    let script = "for x in 10 20 30 40; do echo x $x y $((x * {{ vars.slope }} + x % 20 + {{ vars.fixed }})); done";
    let rest = "vars = { slope = 10, fixed = 1 }\nprotocol.control = true\n\
        artifacts = { baseline = {}, candidate.vars = { slope = 20, fixed = 6 } }\n\
        collectors.x = { kind = 'log', pattern = 'x (\\d+)' }\n\
        collectors.y = { kind = 'log', pattern = 'y (\\d+)', unit = 'ms' }\n\
        derived.cost.fit = { x = 'x', y = 'y' }";
    let project = scenario(&(shell(script) + rest));
    let output = project
        .apply_with(&["--format", "md"])
        .exits(0)
        .says("16.0 ms (+5.00 ms, outside")
        .says("(+102%, outside");
    let entry = project
        .run(&["history", "add", "history", "out"])
        .exits(0)
        .stdout;
    let from_history = project.run(&["report", entry.trim(), "--format", "json"]);
    for summary in [output.summary, from_history.stdout_json()] {
        let mut comparisons = summary["comparisons"].as_array().unwrap().iter();
        let fixed = comparisons.find(|comparison| comparison["metric"] == "cost.fixed");
        assert!(fixed.unwrap()["change"].is_null());
    }
}

#[test]
fn outside_the_drift_band_names_the_metric_and_the_side_and_is_no_test() {
    let arms = "vars.score = 100\nprotocol.control = true\n\
        artifacts = { baseline = {}, fast.vars.score = 70, slow.vars.score = 150 }\n";
    let project = scenario(&(shell("echo score {{ vars.score }}") + arms + SCORE_COLLECTOR));
    project
        .apply()
        .exits(0)
        .says("Outside the drift band, slow is on the worse side in score (+50.0%); fast is on the better side in score (-30.0%).")
        .says("With 1 run per arm, the drift band is no test");
    let html = project.read("out/report.html");
    assert!(html.contains("the shaded band is the drift band"));
    assert!(!html.contains("95%"));

    let output = project.apply_with(&["--set", "protocol.repetitions=4"]);
    assert!(
        !output
            .says("fast is better in score (-30.0%)")
            .stdout
            .contains("no test")
    );
    assert!(
        project
            .read("out/report.html")
            .contains("the bar is its 95% confidence interval")
    );
}

#[test]
fn a_pass_names_the_skipped_cases_in_every_format() {
    let rest = "matrix.backend = ['cpu', 'cuda']\ngates.score = { max = 5, case.backend = 'cpu' }\n\
        requires = [{ programs = ['no-such-driver'], when = \"case.backend == 'cuda'\" }]";
    let suite = "format = 1\nname = 'all'\nsuite.scenarios.one.path = 'scenario.toml'";
    let project =
        scenario(&(shell("echo score 1") + SCORE_COLLECTOR + rest)).file("all.toml", suite);
    project
        .apply()
        .exits(0)
        .says("PASS: the gate score passed, but the case backend=cuda was skipped.");
    project
        .run(&["apply", "all.toml", "--out", "all"])
        .exits(0)
        .says("PASS (one: pass), with skipped cases in one.");
    for folder in ["out", "all"] {
        for format in ["text", "md", "html", "json", "pr-comment", "junit"] {
            project
                .run(&["report", folder, "--format", format])
                .says("passed, but the case backend=cuda was skipped");
        }
    }
    project
        .run(&["report", "out", "--format", "junit"])
        .says(r#"tests="3" errors="0" failures="0" skipped="1""#);
}

#[test]
fn a_gate_on_a_rate_warns_if_the_app_decides_the_length_of_the_window() {
    let gates = "gates = { cpu.max = '1000%', wakeups.max = '1e9/s' }\n";
    let project = scenario(&(shell("true") + gates));
    for output in [
        project.run(&["validate", "scenario.toml"]).exits(0),
        project.apply(),
    ] {
        output
            .says("The gate cpu can pass a build that takes twice as long")
            .says("Gate cpu_time instead.")
            .says("the derived metric `wakeups * wall_time`");
    }
    project
        .run(&["validate", "scenario.toml", "--format", "github"])
        .exits(0)
        .says("::warning file=scenario.toml,line=3");

    let phase = "[[phases]]\nname = 'p'\nsteps = [{ kind = 'exec', command = ['true'] }]\n";
    let totals =
        "derived.all.expr = 'wakeups * wall_time'\ngates = { cpu_time.max = '1s', all.max = 9 }";
    for (rest, warns) in [
        (format!("{gates}{phase}"), true),
        (format!("{gates}{phase}steady = '1s'"), false),
        (format!("{gates}protocol.steady = '1s'"), false),
        (totals.into(), false),
        ("gates.private.max = '1 GB'".into(), true),
        (
            "gates = { private.max = '1 GB', 'rss.max'.max = '1 GB' }".into(),
            false,
        ),
        (
            "gates.private.max = '1 GB'\nprotocol.steady = '1s'".into(),
            false,
        ),
    ] {
        let output = scenario(&(shell("true") + &rest)).run(&["validate", "scenario.toml"]);
        assert_eq!(output.exits(0).stderr.contains("warning"), warns, "{rest}");
    }
}
