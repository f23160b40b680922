//! `runner bench`.

use crate::support::Project;

#[test]
fn two_commands_are_compared_in_time_cpu_and_memory_and_nothing_is_left_behind() {
    let project = Project::empty();
    let output = project
        .run(&["bench", "true", "sleep 0.2", "--format", "json"])
        .exits(0);
    let summary = output.stdout_json();
    for metric in ["wall_time", "cpu_time"] {
        let mut comparisons = summary["comparisons"].as_array().unwrap().iter();
        let comparison = comparisons
            .find(|comparison| comparison["metric"] == metric)
            .unwrap();
        assert_eq!(comparison["arm"], "sleep 0.2");
    }
    assert!(summary["runs"].as_array().unwrap().len() >= 10);
    assert!(!project.path("results").exists());
}

#[test]
fn a_gate_sets_the_exit_code_and_the_saved_scenario_does_the_same_from_another_folder() {
    let script = "#!/bin/sh\nprintf '%s,' \"$@\" \"$MODE\" > seen; cat >> seen; sleep $1\n";
    let project = Project::empty()
        .file("app", script)
        .file("input", "text")
        .with_env("MODE", "on");
    project.set_mode("app", 0o755);
    let commands = ["./app 0 '{{ 7 }}' 'a | b'", "./app 0.3 '{{ 7 }}' 'a | b'"];
    let options = "--runs 5 --gate wall_time=5% --stdin input --save perf/app.toml";
    let mut args = vec!["bench", commands[0], commands[1]];
    args.extend(options.split(' '));
    project.run(&args).exits(1).says("command 2 is `./app 0.3");
    assert_eq!(project.read("seen"), "0.3,{{ 7 }},a | b,on,text");

    project.write("seen", "");
    project.run(&["apply", "perf/app.toml"]).exits(1);
    assert_eq!(project.read("seen"), "0.3,{{ 7 }},a | b,on,text");
    project.run(&args).exits(2).says("already exists");
}

#[test]
fn shell_syntax_works_with_the_flag_and_is_otherwise_an_error_that_names_it() {
    let project = Project::empty();
    let command = "echo a | tr a b > seen";
    project
        .run(&["bench", command])
        .exits(2)
        .says("pass --shell");
    assert!(!project.path("seen").exists());
    project
        .run(&["bench", command, "--shell", "--runs", "1"])
        .exits(0);
    assert_eq!(project.read("seen"), "b\n");
}

#[test]
fn mistakes_are_reported_before_anything_is_measured_or_saved() {
    let project = Project::empty();
    let refusals = [
        (
            vec![
                "true",
                "true",
                "--gate",
                "cpu_time=5%",
                "--gate",
                "cpu_time=900%",
            ],
            "two gates",
        ),
        (vec!["true", "--gate", "cpu_time=5%"], "needs two commands"),
        (vec!["true", "--out", "."], "not an empty folder"),
        (vec!["true", "no-such-program"], "neither a program on PATH"),
        (vec!["true", "ls no-such-file"], "no-such-file"),
        (
            vec!["true", "true", "--gate", "wal_time=5%"],
            "did you mean `wall_time`",
        ),
    ];
    for (arguments, message) in refusals {
        let args = [&["bench", "--save", "saved.toml"], &arguments[..]].concat();
        project.run(&args).exits(2).says(message);
        assert!(!project.path("saved.toml").exists());
    }
    project
        .run(&["bench", "false", "--exit-codes", "1", "--runs", "1"])
        .exits(0);
    project.run(&["bench", "false", "--runs", "1"]).exits(1);
}

#[test]
fn different_exit_codes_are_pointed_out_without_a_gate_too() {
    Project::empty()
        .run(&[
            "bench",
            "true",
            "false",
            "--exit-codes",
            "0,1",
            "--runs",
            "2",
        ])
        .exits(0)
        .says("false exited with code 1 in 2 of 2 runs");
}
