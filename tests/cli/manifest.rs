//! How a manifest is put together: layers, templates, relative paths and requirements.

use crate::support::{Project, scenario, shell};

/// A `launch.command` that appends each of its arguments to the file `seen`, one to a line.
fn print_arguments(arguments: &str) -> String {
    format!("launch.command = ['sh', '-c', 'printf \"%s\\n\" \"$@\" >> seen', 'sh', {arguments}]\n")
}

#[test]
fn later_layers_win() {
    let body = print_arguments("'{{ vars.a }}{{ vars.b }}{{ vars.c }}{{ vars.d }}'")
        + "vars = { b = 2, c = 2, d = 2 }\nprofiles.p.vars = { c = 3, d = 3 }";
    let project = scenario(&body).file(
        "base.toml",
        "format = 1\nname = 't'\nprotocol.repetitions = 1\nvars = { a = 1, b = 1 }",
    );
    project
        .apply_with(&["--profile", "p", "--set", "vars.d=4"])
        .exits(0);
    assert_eq!(project.read("seen"), "1234\n");
    project
        .apply_with(&["--profile", "pp"])
        .exits(2)
        .says("did you mean `p`?");
    project
        .apply_with(&["--set", "protocol.steady=5"])
        .exits(2)
        .says("needs a unit")
        .says("--> --set:1:");
}

#[test]
fn text_from_the_command_line_and_from_variables_stays_as_typed() {
    let body = print_arguments(
        "'{{ vars.version }}', '{{ vars.commit }}', '{{ vars.text }}', '{{ vars.list }}', '$HOME *'",
    );
    let project = scenario(&(body + "vars = { text = '{{ 7 * 7 }}', list = [] }"));
    project
        .apply_with(&[
            "--set",
            "vars.version=1.10",
            "--set",
            "vars.commit=12e45",
            "--set",
            "vars.list=['a b', 2]",
        ])
        .exits(0);
    assert_eq!(
        project.read("seen"),
        "1.10\n12e45\n{{ 7 * 7 }}\na b\n2\n$HOME *\n"
    );
}

#[test]
fn paths_start_at_the_file_that_names_them() {
    let base = format!(
        "format = 1\nname = 't'\nprotocol.repetitions = 1\ninputs.model.path = 'model.bin'\n{}",
        print_arguments("'{{ inputs.model.path }}', '{{ artifact.path }}'")
    );
    let project = Project::empty()
        .file("common/base.toml", &base)
        .file("common/model.bin", "")
        .file("dist/{{ app", "")
        .file(
            "mein ördner/s.toml",
            "\u{feff}extends = '../common/base.toml'\r\n",
        );
    project
        .run(&[
            "apply",
            "mein ördner/s.toml",
            "--artifact",
            "baseline=dist/{{ app",
        ])
        .exits(0);
    let root = project.path("").canonicalize().unwrap();
    assert_eq!(
        project.read("mein ördner/seen"),
        format!("{0}/common/model.bin\n{0}/dist/{{{{ app\n", root.display())
    );
}

#[test]
fn a_path_that_begins_with_a_variable_starts_at_the_scenario() {
    let base = format!(
        "format = 1\nname = 't'\nprotocol.repetitions = 1\n\
         inputs = {{ own.path = '{{{{ vars.model }}}}', shared.path = './{{{{ vars.model }}}}' }}\n{}",
        print_arguments("'{{ inputs.own.path }}', '{{ inputs.shared.path }}'")
    );
    let project = Project::empty()
        .file("common/base.toml", &base)
        .file("common/m", "")
        .file("m", "")
        .file(
            "scenario.toml",
            "extends = 'common/base.toml'\nvars.model = 'm'",
        );
    project.apply().exits(0);
    let root = project.path("").canonicalize().unwrap();
    assert_eq!(
        project.read("seen"),
        format!("{0}/m\n{0}/common/m\n", root.display())
    );
}

#[test]
fn a_missing_requirement_stops_everything_or_skips_its_cases() {
    let body = print_arguments("'{{ case.backend }}'")
        + "matrix.backend = ['cpu', 'cuda']\n[[requires]]\nprograms = ['no-such-driver']\nhint = 'install it'\n";
    let project = scenario(&body);
    project
        .apply()
        .exits(2)
        .says("the program `no-such-driver` is not on PATH (install it)");
    assert!(!project.path("seen").exists());
    let output = project
        .apply_with(&["--set", "requires.0.when=case.backend == 'cuda'"])
        .exits(0)
        .last_run_ended("skipped", "install it");
    assert_eq!(project.read("seen"), "cpu\n");
    assert_eq!(
        output.summary["not_covered"][0]["what"],
        "baseline (backend=cuda)"
    );
}

#[test]
fn a_disruptive_scenario_needs_consent() {
    let project = scenario(&(shell("true") + "disruptive = 'It stops the mail server.'"));
    project.apply().exits(2).says("It stops the mail server.");
    project.apply_with(&["--allow-disruptive"]).exits(0);
}

#[test]
fn another_collector_does_not_displace_the_process_collector_unless_it_takes_one_of_its_names() {
    let with_collector = |name| {
        let collector = format!("collectors.{name} = {{ kind = 'log', pattern = 'took (\\d+)' }}");
        scenario(&(shell("echo took 7") + &collector))
    };
    let output = with_collector("took").apply().exits(0);
    assert_eq!(output.metric("took"), 7.0);
    assert!(output.metric("wall_time") > 0.0);

    let project = with_collector("cpu");
    project
        .run(&["validate", "scenario.toml"])
        .exits(0)
        .says("needs the name `cpu`");
    assert_eq!(project.apply().exits(0).metric("cpu"), 7.0);
}
