//! Layers, templates, and the errors that a manifest's mistakes give.

use crate::support::{Project, scenario, shell};

const TWO_ARMS: &str = "artifacts = { baseline = {}, candidate = {} }\nlaunch.command = ['true']\n";

/// Prints each of its arguments on a line of `seen`.
fn printing(arguments: &str) -> String {
    format!("launch.command = ['sh', '-c', 'printf \"%s\\n\" \"$@\" >> seen', 'sh', {arguments}]\n")
}

#[test]
fn an_error_underlines_its_place_in_the_file_that_holds_it() {
    let project = scenario(&shell("true")).file(
        "base.toml",
        "format = 1\nname = 'x'\n\n[protocol]\nwarmup = 60\nstedy = '2s'\n",
    );
    let ran = project.apply().exits(2);
    let expected = "error: a duration needs a unit, as in \"60s\"\n --> base.toml:5:10\n  |\n5 | warmup = 60\n  |          ^^\n";
    ran.says(expected)
        .says("unknown key `stedy`; did you mean `steady`?\n --> base.toml:6:1");
    assert!(!project.path("out").exists());
}

#[test]
fn each_mistake_names_its_cause() {
    let two = |more: &str| format!("{TWO_ARMS}{more}");
    for (body, message) in [
        ("launch.command = 'app --tray'".into(), r#"an array of arguments, as in ["app", "--tray"]"#),
        ("launch.command = ['a', 1.10]".into(), "put this number in quotes"),
        ("launch = { command = ['a'], ready = { kind = 'lgo' } }".into(), "did you mean `log`?"),
        ("launch = { command = ['a'], ready = { kind = 'log' } }".into(), "`pattern` is missing here"),
        (
            "launch = { command = ['a'], ready = { kind = 'log', pattern = '(' } }".into(),
            "not a valid regex: unclosed group",
        ),
        ("launch = { command = ['a'], stop.signal = 'TREM' }".into(), "`TREM` is not a signal"),
        ("launch.command = ['{{ vars.pol }}']\nvars.poll = 1".into(), "did you mean `vars.poll`?"),
        ("launch.command = ['{{ oops']".into(), "syntax error"),
        ("launch.command = ['a'\n".into(), "unclosed array"),
        ("".into(), "there is nothing to measure"),
        (two("vars.x = nan"), "a number must be finite"),
        (two("format = 2"), "this runner reads up to 1"),
        (two("protocol.warmup = '1s'"), "so it has no warm-up"),
        (two("protocol = { steady = '5s', timeout = '5s' }"), "every run would time out"),
        (two("protocol.repetitions = 5001"), "this plans 10002 runs"),
        (two("baseline = 'candidat'"), "did you mean `candidate`?"),
        (two("gates.cpuu.max = 1"), "there is no metric `cpuu`; did you mean `cpu`?"),
        (two("gates.rss.max = 300"), "300 needs a unit"),
        (two("gates.cpu.max = '3 MB'"), "this is in bytes, but the metric is in %"),
        (two("gates.cpu = {}"), "a gate needs"),
        (two("gates.cpu.max_regression = 5"), "write \"5%\""),
        (two("gates.cpu.max_regression = '5%'"), "could never fail with 1 repetitions; it needs 4"),
        (
            two("protocol.repetitions = 5\nmatrix.n = [1,2,3,4,5,6,7]\ngates.cpu.max_regression = '5%'"),
            "it needs 6, since 7 gated",
        ),
        ("launch.command = ['a']\ngates.cpu.max_regression = '5%'".into(), "no baseline to regress from"),
        (
            two("phases = [{ name = 'a', steady = '1s' }]\ncollectors.a.kind = 'process'"),
            "`a` is already the name of a phase",
        ),
        (
            two("collectors = { a.kind = 'process', cpu = { kind = 'log', pattern = 'x' } }"),
            "this gives the metric `cpu`, and so does",
        ),
        (
            two("collectors.l = { kind = 'latency', start = { stp = 'a' }, end = 'b' }"),
            "did you mean `step`?",
        ),
        (
            two("collectors.l = { kind = 'latency', start = { step = 'a' }, end = 'b' }"),
            "no step is called `a`",
        ),
        (two("phases = [{ name = 'a' }]"), "a phase needs `steps`"),
        (two("files.'../x'.content = ''"), "inside the fresh home"),
        (two("teardown = [{ kind = 'signal', signal = 'HUP' }]"), "cannot use the app"),
        (
            "attach.pid = 1\nphases = [{ name = 'a', steps = [{ kind = 'signal', signal = 'HUP' }] }]".into(),
            "never signalled",
        ),
    ] {
        scenario(&body).run(&["validate", "scenario.toml"]).exits(2).says(message).says("--> ");
    }
}

#[test]
fn files_that_cannot_be_used_are_refused() {
    scenario("")
        .file("base.toml", "extends = 'scenario.toml'")
        .apply()
        .exits(2)
        .says("goes round in a loop");
    scenario(&format!("# {}", "x".repeat(1 << 20)))
        .apply()
        .exits(2)
        .says("larger than 1 MiB");
    scenario(&format!(
        "vars.deep = {}{}",
        "[".repeat(5000),
        "]".repeat(5000)
    ))
    .apply()
    .exits(2)
    .says("recurs");
    Project::empty()
        .apply()
        .exits(2)
        .says("cannot read scenario.toml");
}

#[test]
fn later_layers_win() {
    let body = printing("'{{ vars.a }}{{ vars.b }}{{ vars.c }}{{ vars.d }}'")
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
    let body = printing(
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
        printing("'{{ inputs.model.path }}', '{{ artifact.path }}'")
    );
    let project = Project::empty()
        .file("common/base.toml", &base)
        .file("common/model.bin", "")
        .file("dist/{{ app", "");
    let project = project.file(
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
    scenario(TWO_ARMS)
        .apply_with(&["--artifact", "candidat=x"])
        .exits(2)
        .says("did you mean `candidate`?");
}

#[test]
fn a_path_that_begins_with_a_variable_starts_at_the_scenario() {
    let base = format!(
        "format = 1\nname = 't'\nprotocol.repetitions = 1\n\
         inputs = {{ own.path = '{{{{ vars.model }}}}', shared.path = './{{{{ vars.model }}}}' }}\n{}",
        printing("'{{ inputs.own.path }}', '{{ inputs.shared.path }}'")
    );
    let project = Project::empty()
        .file("common/base.toml", &base)
        .file("common/m", "")
        .file("m", "");
    let project = project.file(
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
    let body = printing("'{{ case.backend }}'")
        + "matrix.backend = ['cpu', 'cuda']\n[[requires]]\nprograms = ['no-such-driver']\nhint = 'install it'\n";
    let project = scenario(&body);
    project
        .apply()
        .exits(2)
        .says("the program `no-such-driver` is not on PATH (install it)");
    assert!(!project.path("seen").exists());
    let ran = project
        .apply_with(&["--set", "requires.0.when=case.backend == 'cuda'"])
        .exits(0)
        .ended("skipped", "install it");
    assert_eq!(
        (
            project.read("seen").as_str(),
            ran.summary["not_covered"][0]["what"].as_str()
        ),
        ("cpu\n", Some("baseline (backend=cuda)"))
    );
}

#[test]
fn a_disruptive_scenario_needs_consent() {
    let project = scenario(&(shell("true") + "disruptive = 'It stops the mail server.'"));
    project.apply().exits(2).says("It stops the mail server.");
    project.apply_with(&["--allow-disruptive"]).exits(0);
}
