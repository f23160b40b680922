//! The commands that help to write a manifest (`init`, `validate`, `plan` and the help), and the
//! handling of secrets.

use std::os::unix::fs::symlink;

use crate::support::{Project, repository, scenario};

#[test]
fn every_shipped_scenario_can_be_started_from_in_an_empty_folder() {
    for entry in std::fs::read_dir(repository("scenarios")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".toml") else {
            continue;
        };
        let project = Project::empty();
        project
            .run(&["init", name])
            .exits(0)
            .says("scenario.schema.json");
        let plan = project.run(&["plan", &file]).exits(0).stdout;
        let manifest = project.read(&file);
        assert!(manifest.starts_with("#:schema ./scenario.schema.json"));
        assert!(!plan.contains("examples/"), "{plan}");
        if plan.contains("./install.sh") {
            assert!(project.path("install.sh").exists());
            assert!(project.path("convert_model.py").exists());
        }
        project.run(&["init", name]).exits(2).says("already exists");
    }
}

#[test]
fn a_scenario_around_a_command_runs_as_it_is_with_its_arguments_intact() {
    let arguments = ["{{ 7 }}", "a \"b\" \\c", "--flag=ü"];
    for (last_line, keeps_running) in [("", false), ("exec sleep 600", true)] {
        let script = format!("#!/bin/sh\nprintf '%s\\n' \"$@\" > seen\n{last_line}");
        let project = Project::empty().file("my app", &script);
        project.set_mode("my app", 0o755);

        let mut init = vec!["init", "--out", "perf/app.toml", "--", "./my app"];
        init.extend(arguments);
        project.run(&init).exits(0);
        let has_window = project.read("perf/app.toml").contains("\nsteady = \"4s\"");
        assert_eq!(has_window, keeps_running);

        // `init` has run the app once already.
        project.write("seen", "");
        let mut apply = vec!["apply", "perf/app.toml", "--set", "protocol.repetitions=1"];
        if keeps_running {
            apply.extend(["--set", "protocol.steady=200ms"]);
        }
        project.run(&apply).exits(0);
        assert_eq!(project.read("seen"), arguments.join("\n") + "\n");
    }
    Project::empty()
        .run(&["init", "--", "./absent"])
        .exits(2)
        .says("neither a program on PATH nor an executable file");
}

#[test]
fn all_errors_are_reported_at_once_each_once_and_with_its_fix() {
    let text = "format = 1\nname = 'x'\nvars.poll = 1\n[launch]\ncommand = 'app --tray'\nenv.A = '{{ vars.pol }}'\n\
        ready = { kind = 'lgo', patern = '(' }\n[protocol]\nwarmup = 60\nstedy = '2s'\n[gates.cpuu]\nmax = 1\n\
        [profiles.release.protocol]\ninterval = '1 parsec'\n";
    let project = Project::empty().file("a,b.toml", text);
    let annotations = project
        .run(&["validate", "a,b.toml", "--format", "github"])
        .exits(2)
        .stdout;
    let expected = [
        (5, "as in [\"app\", \"--tray\"]"),
        (6, "did you mean `vars.poll`"),
        (7, "did you mean `log`"),
        (7, "did you mean `pattern`"),
        (7, "not a valid regex"),
        (9, "as in \"60s\""),
        (10, "did you mean `steady`"),
        (11, "did you mean `cpu`"),
        (
            14,
            "with the profile release:%0A`1 parsec` is not a duration",
        ),
    ];
    for (line, fix) in expected {
        let start = format!("::error file=a%2Cb.toml,line={line},col=");
        assert!(
            annotations
                .lines()
                .any(|annotation| annotation.starts_with(&start) && annotation.contains(fix)),
            "no {fix} in {annotations}"
        );
    }
    assert_eq!(annotations.lines().count(), expected.len(), "{annotations}");
    let diagnostics = project.run(&["validate", "a,b.toml"]).stderr;
    assert_eq!(diagnostics.matches("--> a,b.toml:").count(), expected.len());
}

#[test]
fn the_plan_has_the_runs_commands_metrics_skips_and_duration() {
    let body = "artifacts = { baseline = {}, candidate.vars.poll = '9 s' }\nvars.poll = '1s'\nmatrix.gpu = [false, true]\n\
        launch.command = ['app', '{{ vars.poll }}', '{{ ports.api }}']\nrequires = [{ programs = ['no-such-tool'], when = 'case.gpu' }]\n\
        protocol = { warmup = '1 min', steady = '1m30s', repetitions = 2 }";
    scenario(body)
        .run(&["plan", "scenario.toml", "--format", "md"])
        .exits(0)
        .says("4 runs, 10 min 0 s in total")
        .says("| 2 | 1 | candidate | gpu=false | 2 min 30 s |\n| 3 | 2 | candidate |")
        .says(r"app '9 s' '\<ports.api\>'")
        .says("| footprint | bytes | lower |")
        .says("baseline (gpu=true): the program");
}

#[test]
fn a_strangers_manifest_runs_nothing_and_shows_nothing_of_the_environment() {
    let steps = "launch.command = ['touch', 'ran', '{{ env.HIDDEN }}']\nprepare = [{ kind = 'exec', command = ['touch', 'ran'] }]\n\
        requires = [{ programs = ['{{ env.HIDDEN }}'], files = ['{{ env.HIDDEN }}'] }]\nartifacts.baseline.path = '{{ env.HIDDEN }}'";
    let project = scenario(steps)
        .with_env("HIDDEN", "hush-hush")
        .file(
            "timed.toml",
            "extends = 'scenario.toml'\nprotocol.steady = '{{ env.HIDDEN }}'",
        )
        .file("environ.toml", "extends = '/proc/self/environ'")
        .file("linked.toml", "extends = 'link.toml'");
    symlink("/proc/self/environ", project.path("link.toml")).unwrap();
    for (file, code) in [
        ("scenario.toml", 0),
        ("timed.toml", 2),
        ("environ.toml", 2),
        ("linked.toml", 2),
        ("link.toml", 2),
    ] {
        for output in [
            project.run(&["validate", file]).exits(code),
            project.run(&["plan", file]).exits(code),
            project.run(&["diff", "base.toml", file]),
        ] {
            let text = output.stdout + &output.stderr;
            assert!(!text.contains("hush") && !text.contains("PATH="), "{text}");
        }
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let deep = format!("vars.a = {}{}", "[".repeat(40), "]".repeat(40));
    for (body, cause) in [
        (deep.as_str(), "nested at most 32 levels deep"),
        (
            "launch.command = ['{{ [0] * 1000000000 }}']",
            "launch.command",
        ),
        (
            "launch.command = ['a {{ \"x\" * 9000000 }}']",
            "exceeds the limit",
        ),
        (
            "launch.command = ['a']\nprotocol.max_repetitions = 20000",
            "the limit is 10000",
        ),
    ] {
        scenario(body)
            .run(&["validate", "scenario.toml"])
            .exits(2)
            .says(cause);
    }
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let project = Project::empty();
    let help = project.run(&["--help"]).stdout;
    let completions = project.run(&["completions", "bash"]).exits(0).stdout;
    let commands: Vec<&str> = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next())
        .filter(|command| *command != "help")
        .collect();
    assert!(commands.len() > 10);
    for command in commands {
        project
            .run(&[command, "--help"])
            .says(&format!("Example: runner {command}"));
        assert!(completions.contains(&format!("runner,{command})")));
    }
}

#[test]
fn init_writes_nothing_for_a_command_that_crashes_and_offers_a_display_if_that_is_missing() {
    let project = Project::empty();
    let init = |script| project.run(&["init", "--", "sh", "-c", script]).exits(2);
    let crashed = init("echo bad config >&2; kill -SEGV $$").says("bad config");
    assert!(!crashed.stderr.contains("--display"));
    init("echo 'Gtk-WARNING: cannot open display:' >&2; exit 1").says("--display");
    assert!(!project.path("sh.toml").exists());

    project
        .run(&["init", "--display", "--stays", "--", "sh"])
        .exits(0);
    project.run(&["plan", "sh.toml"]).exits(0).says("Xvfb");
}
