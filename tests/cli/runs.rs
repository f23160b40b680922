//! Rounds, the fresh home, and the end of a run.

use crate::support::{Project, assert_between, repository, sample_app, scenario, shell};

#[test]
fn the_tray_scenario_tells_its_two_settings_apart() {
    let (project, tray) = (Project::empty(), repository("scenarios/tray.toml"));
    let short = [
        "--set",
        "protocol.warmup=500ms",
        "--set",
        "protocol.steady=1s",
        "--set",
        "gates.cpu.metric=workers.cpu",
    ];
    // Other tests' processes share the binary's pages, which moves this one's share of them.
    let loose = ["--set", "gates.footprint.max_regression=50%"];
    let ran = project
        .run(
            &[
                &["apply", tray.to_str().unwrap(), "--out", "out"],
                &short[..],
                &loose,
            ]
            .concat(),
        )
        .exits(0);
    let workers = ran.summary["comparisons"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["metric"] == "workers.cpu")
        .unwrap();
    assert_eq!(workers["verdict"], "better");
    assert_between(workers["change"].as_f64().unwrap(), -0.75, -0.4);
    ran.says("candidate against baseline").says("PASS");
}

#[test]
fn arms_take_turns_in_the_chosen_order() {
    let order = |sets: &[&str]| {
        let arms =
            "baseline = 'A'\nartifacts = { B = {}, A = {}, C = {} }\nprotocol.repetitions = 4\n";
        let project = scenario(&(shell("printf {{ artifact.name }} >> order") + arms));
        project
            .apply_with(
                &sets
                    .iter()
                    .flat_map(|set| ["--set", set])
                    .collect::<Vec<_>>(),
            )
            .exits(0);
        project.read("order")
    };
    assert_eq!(order(&[]), "ABCBCACABABC");
    assert_eq!(order(&["protocol.order=alternate"]), "ABCABCABCABC");
    let shuffled = order(&["protocol.order=shuffle", "protocol.seed=1"]);
    assert_eq!(
        shuffled,
        order(&["protocol.order=shuffle", "protocol.seed=1"])
    );
    assert_ne!(
        shuffled,
        order(&["protocol.order=shuffle", "protocol.seed=2"])
    );
    assert!(
        shuffled
            .as_bytes()
            .chunks(3)
            .all(|round| b"ABC".iter().all(|arm| round.contains(arm)))
    );
}

#[test]
fn each_run_has_a_fresh_home_and_a_short_environment() {
    let script = r#"test ! -e "$XDG_CONFIG_HOME/mark" && touch "$XDG_CONFIG_HOME/mark" && cat ~/a/b.txt ~/copy/f ~/link && env"#;
    let files = "files.'a/b.txt'.content = \"round {{ run.repetition }}\\n\"\nfiles.copy.copy = 'data'\nfiles.link.link = 'data/f'\n";
    let project =
        scenario(&(shell(script) + files + "launch.env.OWN = 3\nprotocol.repetitions = 2"))
            .file("data/f", "data\n");
    project
        .finish(
            project
                .command(&["apply", "scenario.toml", "--out", "out"])
                .env("TOKEN", "hush")
                .spawn()
                .unwrap(),
        )
        .exits(0);
    let output = project.read("out/runs/002-baseline/stdout.log");
    assert!(
        output.starts_with("round 2\ndata\ndata\n")
            && output.contains("OWN=3")
            && !output.contains("TOKEN"),
        "{output}"
    );
    assert_eq!(project.read("data/f"), "data\n");
}

#[test]
fn a_run_without_a_window_is_measured_from_launch_to_exit() {
    for project in [scenario(""), scenario("").without_root()] {
        let flags = "--threads=0 --workers=1 --memory=60MB --startup-work=300ms --exit-after=200ms";
        let ran = project
            .file(
                "scenario.toml",
                &format!("extends = 'base.toml'\n{}", sample_app(flags)),
            )
            .apply()
            .exits(0);
        assert_between(ran.metric("cpu_time"), 0.3, 1.5);
        assert!(ran.metric("wall_time") >= 0.5 && ran.metric("rss.max") >= 60e6);
        assert!(ran.runs()[0]["lower_bounds"].get("wakeups").is_none());
    }
}

#[test]
fn an_app_gets_its_stop_signal_and_then_its_grace() {
    let app = |script: &str| {
        shell(script)
            + "launch.ready = { kind = 'log', pattern = 'up' }\nprotocol.steady = '50ms'\n"
    };
    let polite = scenario(
        &(app(
            "trap 'sleep 0.2; echo saved > state; exit' INT; echo up; while :; do sleep 0.05; done",
        ) + "launch.stop.signal = 'INT'"),
    );
    polite.apply().exits(0);
    assert_eq!(polite.read("state"), "saved\n");
    let deaf = scenario(&(app("trap '' TERM; echo up; sleep 600") + "launch.stop.grace = '200ms'"));
    deaf.apply()
        .exits(0)
        .says("did not end within 200 ms of SIGTERM, and was killed");
}

#[test]
fn a_launcher_that_daemonises_is_followed() {
    let body = shell("{{ runner.exe }} sample-app --workers=1 &")
        + "launch.ready = { kind = 'log', pattern = 'listening' }\nprotocol.steady = '200ms'";
    let ran = scenario(&body)
        .apply()
        .exits(0)
        .says("what it left running was measured");
    assert_eq!(ran.metric("processes"), 2.0);
}

#[test]
fn a_terminal_releases_output_that_a_pipe_holds_back() {
    let body = shell("test -t 1 && echo up; sleep 600")
        + "launch.ready = { kind = 'log', pattern = '^up$' }\nprotocol.steady = '50ms'\n";
    scenario(&body)
        .apply_with(&["--set", "launch.ready.timeout=300ms"])
        .exits(1)
        .ended("failed", "no line matched");
    scenario(&(body + "launch.pty = true")).apply().exits(0);
}
