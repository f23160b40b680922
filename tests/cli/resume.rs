//! Stopping at any moment, and going on. `RUNNER_THOROUGH=1` kills at 100 moments in place of a few.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::{Project, Ran, effort, eventually, scenario, shell, signal};

const TWO_ARMS: &str = "artifacts = { baseline.path = 'app', candidate = {} }\nprotocol = { repetitions = 3, order = 'alternate' }\n";

/// Stopped in the candidate's second run.
fn interrupted() -> Project {
    let script = "test {{ artifact.name }}{{ run.repetition }} = candidate2 && ! test -e up && touch up && sleep 600; true";
    let project = scenario(&(shell(script) + TWO_ARMS)).file("app", "one");
    let runner = project.start(&[]);
    project.wait_for("up");
    signal(runner.id(), Signal::TERM);
    project
        .finish(runner)
        .exits(130)
        .says("runner apply --resume out");
    project
}

fn usable(ran: &Ran) -> Vec<String> {
    let runs = ran.runs().iter().filter(|run| run["status"] == "ok");
    runs.map(|run| {
        format!(
            "{}{}",
            &run["arm"].as_str().unwrap()[..1],
            run["repetition"]
        )
    })
    .collect()
}

#[test]
fn only_the_unfinished_round_is_made_again_and_a_torn_line_does_no_harm() {
    let project = interrupted();
    let journal = project.read("out/runs.jsonl");
    // The manifest is stored with the results.
    let project = project
        .file("out/runs.jsonl", &format!("{journal}{{\"id\": \"00"))
        .file("scenario.toml", "gone");
    let ran = project.resume().exits(0);
    assert_eq!(
        ran.each("status"),
        [
            "ok",
            "ok",
            "interrupted",
            "interrupted",
            "ok",
            "ok",
            "ok",
            "ok"
        ]
    );
    assert_eq!(usable(&ran), ["b1", "c1", "b2", "c2", "b3", "c3"]);
    assert!(project.read("out/runs.jsonl").starts_with(&journal));
    assert_eq!(project.resume().exits(0).runs().len(), 8);
}

#[test]
fn another_artifact_or_host_is_refused_and_so_is_a_changed_plan() {
    let project = interrupted().file("app", "two");
    project
        .resume()
        .exits(2)
        .says("app has changed since these results were begun");
    let project = project.file("app", "one");
    project
        .run(&[
            "apply",
            "--resume",
            "out",
            "--set",
            "protocol.repetitions=1",
        ])
        .exits(2)
        .says("cannot be used with");
    project
        .run(&["apply", "--resume", "tmp"])
        .exits(2)
        .says("there is nothing to resume");
    assert_eq!(
        project
            .with_env("RUNNER_HOST", "other")
            .resume()
            .exits(2)
            .says("and this is other")
            .runs()
            .len(),
        4
    );
}

#[test]
fn teardown_that_is_owed_comes_first() {
    let teardown = "teardown = [{ kind = 'exec', command = ['sh', '-c', 'test -e mended && echo down >> log'] }]\n";
    let project = scenario(
        &(shell("echo up >> log")
            + teardown
            + "protocol = { repetitions = 2, allowed_failures = 1 }"),
    );
    project.apply().exits(1);
    project.resume().exits(1).says("teardown failed");
    let project = project.file("mended", "");
    project.resume().exits(0);
    assert_eq!(project.read("log"), "up\ndown\nup\ndown\n");
}

#[test]
fn an_artifact_that_changes_is_noticed_and_one_that_is_only_touched_is_not() {
    let project = scenario(
        &(shell("touch app; test {{ run.repetition }} = 2 && echo two > app; true") + TWO_ARMS),
    )
    .file("app", "one");
    let ran = project
        .apply()
        .exits(2)
        .ended("excluded", "app changed after it was hashed");
    assert_eq!(usable(&ran), ["b1", "c1"]);
}

#[test]
fn a_folder_that_changes_names_the_files() {
    for (change, named) in [
        ("echo two > app/lib/a", "(touched: lib/a)"),
        ("rm app/lib/a", "(touched: lib/a)"),
        (
            "mkdir app/cache; touch app/cache/x app/cache/y",
            "(touched: cache/x and 1 more)",
        ),
    ] {
        let project = scenario(&(shell(change) + TWO_ARMS))
            .file("app/lib/a", "one")
            .file("app/lib/b", "one");
        project.apply().exits(2).ended(
            "excluded",
            &format!("app changed after it was hashed {named}"),
        );
    }
}

#[test]
fn a_signal_ends_every_stage_and_a_second_one_ends_teardown() {
    let wait = "{ kind = 'exec', command = ['sh', '-c', 'touch up; sleep 600'], timeout = '1h' }";
    let stopping = "launch.ready = { kind = 'file', path = 'armed' }\nlaunch.stop.grace = '1h'\nprotocol.steady = '10ms'";
    for (body, how) in [
        (
            format!("launch.command = ['true']\nprepare = [{wait}]"),
            Signal::INT,
        ),
        (
            format!("launch.command = ['sleep', '600']\nlaunch.ready = {wait}"),
            Signal::TERM,
        ),
        (
            shell("trap '' TERM; touch up; sleep 600")
                + "launch.stop.grace = '1h'\nprotocol = { warmup = '1h', steady = '1h' }",
            Signal::HUP,
        ),
        (
            shell("trap 'touch up' TERM; touch armed; while :; do sleep 0.05; done") + stopping,
            Signal::INT,
        ),
        (
            shell("touch up") + "protocol = { repetitions = 2, cooldown = '1h' }",
            Signal::INT,
        ),
    ] {
        let project = scenario(&format!(
            "{body}\nteardown = [{{ kind = 'exec', command = ['touch', 'restored'] }}]"
        ));
        // Were the tests started under `nohup`, the runner would rightly go on after a hangup.
        signal_hook::flag::register(
            signal_hook::consts::SIGHUP,
            std::sync::Arc::<std::sync::atomic::AtomicBool>::default(),
        )
        .unwrap();
        let runner = project.start(&[]);
        project.wait_for("up");
        signal(runner.id(), how);
        project.finish(runner).exits(130);
        assert!(
            project.path("restored").exists() && project.path("out/report.html").exists(),
            "{body}"
        );
    }

    let project = scenario(&format!("launch.command = ['true']\nteardown = [{wait}]"));
    let runner = project.start(&[]);
    project.wait_for("up");
    [Signal::INT, Signal::TERM]
        .into_iter()
        .for_each(|how| signal(runner.id(), how));
    project
        .finish(runner)
        .exits(1)
        .says("Check that production is restored");
}

#[test]
fn hashing_can_be_interrupted() {
    let project = scenario(&(shell("true") + "inputs.model.path = 'huge'"));
    std::fs::File::create(project.path("huge"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    let mut runner = project.start(&[]);
    std::io::Read::read_exact(runner.stderr.as_mut().unwrap(), &mut [0; "hashing".len()]).unwrap();
    signal(runner.id(), Signal::INT);
    project.finish(runner).exits(130);
    assert!(!project.path("out").exists());
}

/// Starts an `apply` with a service, a daemon and a production to restore, and calls `kill` at seeded moments.
fn at_seeded_moments(kill: impl Fn(&Project, &mut std::process::Child)) {
    let steps = "prepare = [{ kind = 'exec', command = ['rm', 'production'] }]\nteardown = [{ kind = 'exec', command = ['touch', 'production'] }]\n\
        services.s.command = ['sleep', '600']\nlaunch.stop.grace = '20ms'\nartifacts = { baseline = {}, candidate = {} }\n\
        protocol = { repetitions = 3, order = 'alternate', steady = '50ms', allowed_failures = 9 }";
    let mut random = fastrand::Rng::with_seed(1);
    for trial in 0..effort(5, 100) {
        let project = scenario(&(shell("(trap '' TERM; sleep 600 &); sleep 600") + steps))
            .file("production", "");
        let mut runner = project.start(if trial % 2 == 0 {
            &[]
        } else {
            &["--unprivileged"]
        });
        let stored = || std::fs::read_to_string(project.path("out/runs.jsonl")).unwrap_or_default();
        let runs = random.usize(..6);
        eventually("the runs before the kill", || {
            project.path("out/apply.json").exists() && stored().lines().count() >= runs
        });
        std::thread::sleep(Duration::from_micros(random.u64(..120_000)));
        let before = stored();
        kill(&project, &mut runner);
        project.finish(runner);
        assert!(project.path("production").exists(), "trial {trial}");

        let ran = project.resume();
        assert!(
            stored().starts_with(&before[..before.rfind('\n').unwrap_or(0)]),
            "trial {trial}"
        );
        let counted = ran
            .runs()
            .iter()
            .filter(|run| run["status"] == "ok" || run["status"] == "failed");
        let mut rounds: Vec<_> = counted
            .map(|run| run["repetition"].as_u64().unwrap())
            .collect();
        rounds.sort_unstable();
        assert_eq!(rounds, [1, 1, 2, 2, 3, 3], "trial {trial}: {}", ran.stderr);
        // No more than the one unfinished round was made again.
        assert!(
            ran.each("status")
                .iter()
                .filter(|status| **status == "interrupted")
                .count()
                <= 1,
            "trial {trial}"
        );
    }
}

#[test]
fn a_runner_killed_at_any_moment_leaves_nothing_and_loses_nothing() {
    at_seeded_moments(|_, runner| runner.kill().unwrap());
}

#[test]
fn so_does_a_killed_keeper() {
    at_seeded_moments(|project, _| {
        let keeper = project
            .processes()
            .into_iter()
            .rfind(|(_, command)| command.contains("__keeper"));
        let keeper = keeper.and_then(|(pid, _)| rustix::process::Pid::from_raw(pid));
        keeper
            .into_iter()
            .for_each(|pid| _ = rustix::process::kill_process(pid, Signal::KILL));
    });
}
