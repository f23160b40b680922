//! The `diff` command, which says how two versions of a manifest differ.

use crate::support::{Project, RunnerOutput};

const OLD: &str = "format = 1\nname = 'x'\nvars = { poll = '2s', window = '120s', other = 1 }\nmatrix.m = [1, 2]\n\
    artifacts.baseline = { path = 'app', sha256 = 'aa' }\nlaunch.command = ['app', '{{ vars.poll }}']\n\
    protocol = { steady = '120s', warmup = '{{ vars.window }}' }\nguards.idle.kind = 'input_idle'\nchecks.processes.min = 3\n\
    gates.cpu.max_regression = '5%'\ngates.rss.max = '300MB'\n[profiles.release]\nprotocol.repetitions = 10\n";

/// Runs `diff` on `OLD` and on a copy of it in which `from` is replaced by `to`.
fn diff_after_replacing(from: &str, to: &str) -> RunnerOutput {
    assert!(OLD.contains(from));
    Project::empty()
        .file("old.toml", OLD)
        .file("new.toml", &OLD.replace(from, to))
        .run(&["diff", "old.toml", "new.toml"])
        .exits(0)
}

#[test]
fn spelling_order_comments_and_defaults_are_no_change() {
    for (from, to) in [
        ("'120s'", "'2m'"),
        ("'300MB'", "'0.3 GB' # the same"),
        ("\n", "\r\n"),
        ("[1, 2]", "[2, 1]"),
        ("{{ vars.poll }}", "{{vars.poll}}"),
        (
            "format = 1\nname = 'x'",
            "name = 'x'\nformat = 1\nlaunch.stop.signal = 'SIGTERM'",
        ),
        ("steady =", "repetitions = 5, steady ="),
    ] {
        diff_after_replacing(from, to).says("No change.");
    }
}

#[test]
fn weaker_gates_guards_and_checks_are_called_out() {
    for (from, to, message) in [
        (
            "'5%'",
            "'10%'",
            "Gate loosened: gates.cpu.max_regression changed from 5% to 10%.",
        ),
        (
            "'300MB'",
            "'1 GB'",
            "Gate loosened: gates.rss.max changed from 300 MB to 1 GB.",
        ),
        ("gates.rss.max = '300MB'", "", "Gate removed: gates.rss"),
        (
            "guards.idle.kind = 'input_idle'",
            "",
            "Guard removed: guards.idle",
        ),
        (
            "'input_idle'",
            "'input_idle'\nguards.idle.optional = true",
            "Guard changed",
        ),
        ("checks.processes.min = 3", "", "Check removed"),
        ("min = 3", "min = 1", "Check loosened"),
    ] {
        diff_after_replacing(from, to).says(message);
    }
}

#[test]
fn a_weaker_or_incomparable_protocol_is_called_out() {
    for (from, to, message) in [
        (
            "steady =",
            "repetitions = 4, steady =",
            "Fewer runs: protocol.repetitions changed from 5 to 4.",
        ),
        (
            "repetitions = 10",
            "repetitions = 6",
            "Review carefully with the profile release\n- Fewer runs",
        ),
        ("steady = '120s'", "steady = '1 min'", "Shorter window"),
        (
            "window = '120s'",
            "window = '1s'",
            "no longer comparable, because of changes to protocol.warmup",
        ),
    ] {
        diff_after_replacing(from, to).says(message);
    }
}

#[test]
fn a_change_to_what_is_measured_is_called_out() {
    for (from, to, message) in [
        ("['app',", "['app', '--fast',", "Command changed"),
        ("poll = '2s'", "poll = '3s'", "Command changed: vars.poll"),
        ("'aa'", "'bb'", "Expected hash changed"),
        (
            "matrix.m =",
            "matrix.poll = ['9s']\nmatrix.m =",
            "Command changed: matrix.poll",
        ),
        (
            "matrix.m =",
            "collectors.cpu = { kind = 'log', pattern = 'a' }\nmatrix.m =",
            "process collector no longer added",
        ),
        (
            "matrix.m =",
            "files.a.content = 'less'\nmatrix.m =",
            "Setup changed",
        ),
        ("[1, 2]", "[1]", "Case removed"),
        (
            "[profiles.release]",
            "[profiles.other]",
            "Profile removed: release",
        ),
    ] {
        diff_after_replacing(from, to).says(message);
    }
}

#[test]
fn stricter_and_harmless_changes_are_not_called_out() {
    for (from, to) in [
        ("'5%'", "'2%'"),
        ("min = 3", "min = 4"),
        ("other = 1", "other = 2"),
        ("repetitions = 10", "repetitions = 20"),
    ] {
        diff_after_replacing(from, to)
            .says("1 change, 0 to review carefully. Old results remain comparable.");
    }
}

/// Runs git in the project, with settings that let it commit on any machine.
fn git(project: &Project, command: &str) {
    let settings = "-c user.name=t -c user.email=t@localhost -c commit.gpgsign=false";
    duct::cmd("git", settings.split(' ').chain(command.split(' ')))
        .dir(project.path(""))
        .stdout_null()
        .run()
        .unwrap();
}

#[test]
fn a_revision_is_read_with_what_it_extended_then() {
    let project = Project::empty()
        .file("parts/base.toml", OLD)
        .file("s/a.toml", "extends = '../parts/base.toml'");
    git(&project, "init -q");
    git(&project, "add parts s");
    git(&project, "commit -m one");
    project.write("parts/base.toml", &OLD.replace("'5%'", "'6%'"));
    project
        .run(&["diff", "HEAD:s/a.toml", "s/a.toml", "--format", "md"])
        .exits(0)
        .says("1 change")
        .says("## Review carefully\n\n- Gate loosened");
    git(&project, "commit -am two");
    project
        .run(&["diff", "HEAD~", "HEAD", "s/a.toml"])
        .exits(0)
        .says("Gate loosened");
    project
        .run(&["diff", "nope:s/a.toml", "s/a.toml"])
        .exits(2)
        .says("cannot read nope:s/a.toml");
}

#[test]
fn a_matrix_variable_may_be_called_kind() {
    diff_after_replacing("matrix.m = [1, 2]", "matrix = { m = [1, 2], kind = ['a'] }")
        .says("matrix.kind");
}

#[test]
fn the_default_timeout_of_a_step_depends_on_its_kind() {
    let exec = "kind = 'exec', command = ['true']";
    let llm = "kind = 'llm', url = 'http://127.0.0.1:1/v1/completions'";
    let sleep = "kind = 'sleep', duration = '1 min'";
    for (step, timeout, message) in [
        (exec, "30s", "No change."),
        (exec, "10 min", "timeout changed from 30 s to 600 s"),
        (llm, "10 min", "No change."),
        (llm, "30s", "timeout changed from 600 s to 30 s"),
        (sleep, "30s", "setup.0.timeout"),
    ] {
        let manifest = |keys: &str| format!("format = 1\nname = 'x'\nsetup = [{{ {keys} }}]");
        Project::empty()
            .file("old.toml", &manifest(step))
            .file(
                "new.toml",
                &manifest(&format!("{step}, timeout = '{timeout}'")),
            )
            .run(&["diff", "old.toml", "new.toml"])
            .says(message);
    }
}

#[test]
fn the_exit_code_says_whether_the_scenario_may_prove_less() {
    let base = "format = 1\nname = 'x'\nnot_covered = ['Start-up']\nlaunch.command = ['app']\n\
                gates.cpu_time.max = '1s'\nvars.scale = 1\nderived.cost.expr = 'wall_time*vars.scale'\n";
    let weaker = [
        "gates.cpu_time.max = '2s'",
        "protocol.replacements = 4",
        "not_covered = []",
        "launch.command = ['true']",
        "launch.exit_codes = [0, 1]",
        "launch.stdin = 'smaller.txt'",
        "launch.inherit_env = ['*']",
        "vars.scale = 0.1",
        "setup = [{ kind = 'signal', signal = 'STOP' }]",
        "checks.pause = { kind = 'signal', signal = 'STOP', every = '1s' }",
        "guards.pause = { kind = 'exec', command = ['pkill', '-STOP', 'app'] }",
        "collectors.cpu_time = { kind = 'log', pattern = '(\\d)', unit = 's' }",
    ];
    let harmless = [
        "gates.cpu_time.max = '500ms'",
        "protocol.replacements = 0",
        "not_covered = ['Start-up', 'Shutdown']",
        "checks.works = { kind = 'exec', command = ['true'] }",
        "collectors.lines = { kind = 'log', pattern = 'x' }",
        "profiles.quick.protocol.repetitions = 1",
    ];
    let project = Project::empty().file("old.toml", base);
    for (changes, code) in [(&weaker[..], 1), (&harmless[..], 0)] {
        for change in changes {
            project.write("new.toml", &format!("extends = 'old.toml'\n{change}"));
            let output = project.run(&["diff", "old.toml", "new.toml", "--exit-code"]);
            assert_eq!(output.code, Some(code), "{change}: {}", output.stdout);
            project.run(&["diff", "old.toml", "new.toml"]).exits(0);
        }
    }
}
