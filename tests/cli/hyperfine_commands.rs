//! `compare` on the commands inside one hyperfine export.

use serde_json::{Value, json};

use crate::imported_launches::fixture;
use crate::support::{Project, RunnerOutput};

fn compare_commands(export: &str, flags: &[&str]) -> RunnerOutput {
    let project = Project::empty().file("export.json", export);
    let command = ["compare", "export.json", "--gate", "wall_time=5%"];
    project.run(&[&command, flags].concat())
}

fn edited(name: &str, edit: impl Fn(&mut Vec<Value>)) -> String {
    let mut export: Value = serde_json::from_str(&fixture(name)).unwrap();
    edit(export["results"].as_array_mut().unwrap());
    export.to_string()
}

/// Each gate as its arm, its case and its outcome.
fn gates(export: &str, flags: &[&str]) -> Vec<Value> {
    let summary = compare_commands(export, &[flags, &["--format", "json"]].concat()).stdout_json();
    let gates = summary["gates"].as_array().unwrap().iter();
    gates
        .map(|gate| json!([gate["arm"], gate["case"], gate["outcome"]]))
        .collect()
}

#[test]
fn each_command_is_compared_with_the_first_or_with_the_reference() {
    let export = fixture("hyperfine/commands.json");
    let expected = [
        json!(["sleep 0.02", {}, "pass"]),
        json!(["sleep 0.1", {}, "fail"]),
    ];
    assert_eq!(gates(&export, &[]), expected);
    compare_commands(&export, &[])
        .exits(1)
        .says("Not interleaved");
    compare_commands(&export, &["--reference", "sleep 0.1"]).exits(0);
    compare_commands(&export, &["--reference", "sleep"])
        .exits(2)
        .says("only `sleep 0.05`, `sleep 0.02`, `sleep 0.1`");
}

#[test]
fn commands_are_compared_only_with_those_that_have_the_same_parameters() {
    let expected = [
        json!(["sleep 0.1{size}", {"size": "9"}, "fail"]),
        json!(["sleep 0.1{size}", {"size": "1"}, "fail"]),
    ];
    assert_eq!(gates(&fixture("hyperfine/sizes.json"), &[]), expected);
    let grid = fixture("hyperfine/grid.json");
    assert_eq!(gates(&grid, &["--key", "size"]), expected);
    compare_commands(&grid, &[])
        .exits(2)
        .says("differ in the parameters build, size");

    let renamed = grid.replace("sleep 0.19", "large");
    assert_eq!(gates(&renamed, &["--key", "size"])[0][0], "command 2");
}

#[test]
fn the_values_of_a_single_parameter_are_compared_with_each_other() {
    let export = edited("hyperfine/sizes.json", |results| {
        results.remove(3);
        results.remove(1);
    });
    assert_eq!(gates(&export, &[]), [json!(["sleep 0.01", {}, "pass"])]);
}

#[test]
fn failed_runs_and_damage_prevent_a_pass() {
    let flags = ["--reference", "sleep 0.1"];
    let failing = |command: usize| {
        edited("hyperfine/commands.json", |results| {
            results[command]["exit_codes"] = json!([1, 1, 1, 1, 1]);
        })
    };
    compare_commands(&failing(1), &flags)
        .exits(1)
        .says("006-sleep 0.02");
    compare_commands(&failing(2), &flags)
        .exits(3)
        .says("sleep 0.1 has no usable run");
    let damaged = fixture("hyperfine/commands.json") + "\n{\"results\": [";
    compare_commands(&damaged, &flags)
        .exits(3)
        .says("could not be read");
}

#[test]
fn a_file_with_nothing_to_compare_is_refused() {
    let one_command = edited("hyperfine/commands.json", |results| results.truncate(1));
    let stopped_early = edited("hyperfine/sizes.json", |results| results.truncate(3));
    let grid = fixture("hyperfine/grid.json");
    for (export, flags, message) in [
        (&one_command, "", "it has only one command"),
        (&stopped_early, "", "(size=1) has 1 of the 2 commands"),
        (&fixture("jmh/gc.json"), "", "name the new results too"),
        (&grid, "--key colour", "no command has the parameter"),
        (&grid, "--key size --key build", "nothing to compare"),
    ] {
        let flags: Vec<&str> = flags.split_whitespace().collect();
        compare_commands(export, &flags).exits(2).says(message);
    }
}

#[test]
fn an_undecided_gate_does_not_advise_the_keys_of_a_scenario() {
    let export = edited("hyperfine/commands.json", |results| {
        results.truncate(2);
        results[0]["times"] = json!([0.04, 0.05, 0.06, 0.045, 0.055]);
        results[1]["times"] = json!([0.06, 0.04, 0.05, 0.056, 0.046]);
    });
    for format in ["md", "pr-comment", "junit"] {
        let output = compare_commands(&export, &["--format", format]).exits(3);
        let report = output.says("Run the benchmark more often").stdout;
        assert!(!report.contains("protocol."), "{report}");
    }
}

#[test]
fn one_export_is_not_called_a_stored_baseline() {
    let output = compare_commands(&fixture("hyperfine/commands.json"), &["--format", "md"]);
    let report = output
        .says("**Imported from:** export.json")
        .says("**sleep 0.1:** read from export.json")
        .stdout;
    assert!(!report.contains("Stored baseline"), "{report}");
}
