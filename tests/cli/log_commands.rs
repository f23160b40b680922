//! Text from a manifest or an app must not become a command for a CI system or a terminal.

use crate::support::{Project, RunnerOutput, scenario};

/// As a TOML string has it.
const HOSTILE: &str =
    r"::error::a\n\u00a0::warning::b\r::debug::c ##[error] ##vso[x] ##teamcity[y] \u001b[2J\u009b";

#[track_caller]
fn assert_is_inert(output: &RunnerOutput) {
    let printed = format!("{}\n{}", output.stdout, output.stderr);
    assert!(printed.contains("teamcity"), "nothing is quoted: {printed}");
    for line in printed.lines() {
        assert!(!line.trim_start().starts_with("::"), "{printed}");
    }
    for forbidden in ["##[", "##vso[", "##teamcity[", "\r", "\u{1b}", "\u{9b}"] {
        assert!(!printed.contains(forbidden), "{forbidden:?} in {printed}");
    }
}

fn hostile_scenario() -> Project {
    scenario(&format!(
        "name = \"{HOSTILE}\"\ndescription = \"{HOSTILE}\"\n\
        launch.command = ['sh', '-c', 'echo \"$0\" >&2; exit 1', \"{HOSTILE}\"]"
    ))
}

#[test]
fn no_report_carries_a_command_and_machine_formats_still_parse() {
    let project = hostile_scenario();
    let applied = project.apply().exits(1);
    assert_is_inert(&applied);
    let report = |format| project.run(&["report", "out", "--format", format]).exits(0);
    for format in ["text", "md", "html", "json", "csv", "pr-comment", "junit"] {
        assert_is_inert(&report(format));
    }
    assert_eq!(report("json").stdout_json(), applied.summary);
    roxmltree::Document::parse(&report("junit").stdout).unwrap();
    let table = report("csv").stdout;
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(&rows[0][5], "failed");
}

#[test]
fn plan_diff_and_suites_carry_no_command() {
    let suite =
        format!("format = 1\nname = \"{HOSTILE}\"\nsuite.scenarios.one.path = 'scenario.toml'");
    let project = hostile_scenario().file("suite.toml", &suite);
    for format in ["text", "md", "html", "json"] {
        assert_is_inert(&project.run(&["plan", "suite.toml", "--format", format]));
        assert_is_inert(&project.run(&["diff", "base.toml", "scenario.toml", "--format", format]));
    }
    assert_is_inert(&project.run(&["apply", "suite.toml", "--out", "out"]));
}

#[test]
fn errors_carry_no_command_but_our_own_annotation() {
    let project = scenario(&format!("\"{HOSTILE}\" = 1"));
    assert_is_inert(&project.run(&["validate", "scenario.toml"]).exits(2));
    assert_is_inert(
        &project
            .run(&["plan", "--x\n::error::##teamcity[y]"])
            .exits(2),
    );

    let annotations = project.run(&["validate", "scenario.toml", "--format", "github"]);
    for line in annotations.exits(2).says("teamcity").stdout.lines() {
        assert!(line.starts_with("::error file="), "{line}");
        assert!(!line.contains("##["), "{line}");
    }
}
