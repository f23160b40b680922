//! `init`, `validate`, `plan` and secrets.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Project, repository, scenario, shell};

#[test]
fn every_shipped_scenario_can_be_started_from_in_an_empty_folder() {
    let shipped = std::fs::read_dir(repository("scenarios"))
        .unwrap()
        .flatten()
        .map(|entry| entry.file_name().into_string().unwrap());
    for file in shipped.filter(|file| file.ends_with(".toml")) {
        let project = Project::empty();
        project
            .run(&["init", file.trim_end_matches(".toml")])
            .exits(0)
            .says("scenario.schema.json");
        let plan = project.run(&["plan", &file]).exits(0).stdout;
        assert!(
            project
                .read(&file)
                .starts_with("#:schema ./scenario.schema.json")
        );
        assert!(!plan.contains("examples/"), "{plan}");
        assert!(
            !plan.contains("./install.sh")
                || project.path("install.sh").exists() && project.path("convert_model.py").exists()
        );
        project
            .run(&["init", file.trim_end_matches(".toml")])
            .exits(2)
            .says("is there already");
    }
}

#[test]
fn a_scenario_around_a_command_runs_as_it_is_with_its_arguments_intact() {
    let arguments = ["{{ 7 }}", "a \"b\" \\c", "--flag=ü"];
    for (rest, steady) in [("", false), ("exec sleep 600", true)] {
        let project = Project::empty().file(
            "my app",
            &format!("#!/bin/sh\nprintf '%s\\n' \"$@\" > seen\n{rest}"),
        );
        std::fs::set_permissions(
            project.path("my app"),
            std::fs::Permissions::from_mode(0o755),
        )
        .unwrap();
        project
            .run(
                &[
                    &["init", "--out", "perf/app.toml", "--", "./my app"],
                    &arguments[..],
                ]
                .concat(),
            )
            .exits(0);
        assert_eq!(
            project.read("perf/app.toml").contains("\nsteady = \"4s\""),
            steady
        );
        let project = project.file("seen", "");
        let shorter: &[&str] = if steady {
            &["--set", "protocol.steady=200ms"]
        } else {
            &[]
        };
        project
            .run(
                &[
                    &["apply", "perf/app.toml", "--set", "protocol.repetitions=1"],
                    shorter,
                ]
                .concat(),
            )
            .exits(0);
        assert_eq!(project.read("seen"), arguments.join("\n") + "\n");
    }
    Project::empty()
        .run(&["init", "--", "./absent"])
        .exits(2)
        .says("neither a program on PATH nor a file");
}

#[test]
fn all_errors_are_reported_at_once_each_once_and_with_its_fix() {
    let text = "format = 1\nname = 'x'\nvars.poll = 1\n[launch]\ncommand = 'app --tray'\nenv.A = '{{ vars.pol }}'\n\
        ready = { kind = 'lgo', patern = '(' }\n[protocol]\nwarmup = 60\nstedy = '2s'\n[gates.cpuu]\nmax = 1\n\
        [profiles.release.protocol]\ninterval = '1 parsec'\n";
    let project = Project::empty().file("a,b.toml", text);
    let lines = project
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
            lines
                .lines()
                .any(|own| own.starts_with(&start) && own.contains(fix)),
            "no {fix} in {lines}"
        );
    }
    assert_eq!(lines.lines().count(), expected.len(), "{lines}");
    assert_eq!(
        project
            .run(&["validate", "a,b.toml"])
            .stderr
            .matches("--> a,b.toml:")
            .count(),
        expected.len()
    );
}

#[test]
fn the_plan_has_the_runs_commands_metrics_skips_and_duration() {
    let body = "artifacts = { baseline = {}, candidate.vars.poll = '9 s' }\nvars.poll = '1s'\nmatrix.gpu = [false, true]\n\
        launch.command = ['app', '{{ vars.poll }}', '{{ ports.api }}']\nrequires = [{ programs = ['no-such-tool'], when = 'case.gpu' }]\n\
        protocol = { warmup = '1 min', steady = '1m30s', repetitions = 2 }";
    let plan = scenario(body)
        .run(&["plan", "scenario.toml", "--format", "md"])
        .exits(0)
        .says("4 runs, 10 min 0 s in all");
    plan.says("| 2 | 1 | candidate | gpu=false | 2 min 30 s |\n| 3 | 2 | candidate |")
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
        for ran in [
            project.run(&["validate", file]).exits(code),
            project.run(&["plan", file]).exits(code),
            project.run(&["diff", "base.toml", file]),
        ] {
            let text = ran.stdout + &ran.stderr;
            assert!(!text.contains("hush") && !text.contains("PATH="), "{text}");
        }
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn a_secret_reaches_the_app_and_no_file_or_report() {
    let secret = "sk-\"very\"-private";
    // It is printed whole, in two writes, and where the last lines are cut.
    let script = r#"echo "$T" > seen; echo "a $T"; printf %.6s "$T"; sleep 0.1; echo "$T" | cut -c7-; printf '%0190d%s\n' 0 "$T" >&2; exit 1"#;
    let more = "secrets = ['TOKEN']\nlaunch.env.T = '{{ env.TOKEN }}'\nteardown = [{ kind = 'exec', command = ['echo', '{{ env.TOKEN }}'] }]";
    let project = scenario(&(shell(script) + more));
    project.apply().exits(2).says("TOKEN is not set");
    let project = project.with_env("TOKEN", secret);
    let ran = project.apply().exits(1);
    assert_eq!(project.read("seen").trim(), secret);
    assert_eq!(
        project.read("out/runs/001-baseline/stdout.log"),
        "a [secret TOKEN]\n[secret TOKEN]\n"
    );
    assert!(!(project.stored_text() + &ran.stdout + &ran.stderr).contains("sk-"));
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let deep = format!("vars.a = {}{}", "[".repeat(40), "]".repeat(40));
    for (body, cause) in [
        (&*deep, "nested 32 deep at most"),
        (
            "launch.command = ['{{ [0] * 1000000000 }}']",
            "launch.command",
        ),
        (
            "launch.command = ['a {{ \"x\" * 9000000 }}']",
            "does not end",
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
    let (help, script) = (
        project.run(&["--help"]).stdout,
        project.run(&["completions", "bash"]).exits(0).stdout,
    );
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<&str> = commands.filter(|command| *command != "help").collect();
    assert!(commands.len() > 10);
    for command in commands {
        project
            .run(&[command, "--help"])
            .says(&format!("Example: runner {command}"));
        assert!(script.contains(&format!("runner,{command})")));
    }
}
