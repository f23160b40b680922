//! Signals and kills at any moment of an `apply`.
//!
//! The tests that kill at random moments make 5 trials each, or 100 with `RUNNER_THOROUGH=1`.

use std::io::Read;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rustix::process::{Pid, Signal};

use crate::support::{
    Project, RunnerOutput, SOURCE_FLAGS, quick_or_thorough, scenario, send_signal, shell,
    wait_until,
};

/// A step that creates the file `up` and then hangs.
const HANGING_STEP: &str =
    "{ kind = 'exec', command = ['sh', '-c', 'touch up; sleep 600'], timeout = '1h' }";

/// Sends `signal` to the runner once the scenario has created the file `up`. Asserts that the
/// runner exits as interrupted, after it has run the teardown and written the reports.
fn assert_signal_interrupts(body: &str, signal: Signal) {
    let project = scenario(&format!(
        "{body}\nteardown = [{{ kind = 'exec', command = ['touch', 'restored'] }}]"
    ));
    let runner = project.start_apply(&[]);
    project.wait_for_file("up");
    send_signal(runner.id(), signal);
    project.finish(runner).exits(130);
    assert!(project.path("restored").exists(), "{body}");
    assert!(project.path("out/report.html").exists(), "{body}");
}

#[test]
fn a_signal_ends_every_stage() {
    // Under `nohup` the runner would inherit an ignored SIGHUP, and would rightly go on after one.
    // With a handler here, child processes get the default disposition instead.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::<AtomicBool>::default()).unwrap();

    let in_prepare = format!("launch.command = ['true']\nprepare = [{HANGING_STEP}]");
    assert_signal_interrupts(&in_prepare, Signal::INT);

    let before_ready = format!("launch.command = ['sleep', '600']\nlaunch.ready = {HANGING_STEP}");
    assert_signal_interrupts(&before_ready, Signal::TERM);

    let in_warm_up = shell("trap '' TERM; touch up; sleep 600")
        + "launch.stop.grace = '1h'\nprotocol = { warmup = '1h', steady = '1h' }";
    assert_signal_interrupts(&in_warm_up, Signal::HUP);

    let in_grace_period = shell("trap 'touch up' TERM; touch armed; while :; do sleep 0.05; done")
        + "launch.ready = { kind = 'file', path = 'armed' }\nlaunch.stop.grace = '1h'\nprotocol.steady = '10ms'";
    assert_signal_interrupts(&in_grace_period, Signal::INT);

    let in_cooldown = shell("touch up") + "protocol = { repetitions = 2, cooldown = '1h' }";
    assert_signal_interrupts(&in_cooldown, Signal::INT);
}

#[test]
fn a_second_signal_ends_teardown() {
    let project = scenario(&format!(
        "launch.command = ['true']\nteardown = [{HANGING_STEP}]"
    ));
    let runner = project.start_apply(&[]);
    project.wait_for_file("up");
    send_signal(runner.id(), Signal::INT);
    send_signal(runner.id(), Signal::TERM);
    project
        .finish(runner)
        .exits(1)
        .says("Check that production is restored");
}

#[test]
fn hashing_can_be_interrupted() {
    let project = scenario(&(shell("true") + "inputs.model.path = 'huge'"));
    // A sparse file of 1 TiB takes no space, but would take very long to hash.
    let huge_file = std::fs::File::create(project.path("huge")).unwrap();
    huge_file.set_len(1 << 40).unwrap();
    let mut runner = project.start_apply(&[]);
    // The runner's first message says that hashing has begun.
    let stderr = runner.stderr.as_mut().unwrap();
    stderr.read_exact(&mut [0; "hashing".len()]).unwrap();
    send_signal(runner.id(), Signal::INT);
    project.finish(runner).exits(130);
    assert!(!project.path("out").exists());
}

/// Three rounds of two arms, with a service and a daemon to clean up. `prepare` removes the file
/// `production`, and teardown restores it.
fn project_with_much_to_clean_up() -> Project {
    let settings = "prepare = [{ kind = 'exec', command = ['rm', 'production'] }]\nteardown = [{ kind = 'exec', command = ['touch', 'production'] }]\n\
        services.s.command = ['sleep', '600']\nlaunch.stop.grace = '20ms'\nartifacts = { baseline = {}, candidate = {} }\n\
        protocol = { repetitions = 3, order = 'alternate', steady = '50ms', allowed_failures = 9 }";
    let app = shell("(trap '' TERM; sleep 600 &); sleep 600");
    scenario(&(app + settings)).file("production", "")
}

/// The journal of runs, which is empty until the runner has created it.
fn read_journal(project: &Project) -> String {
    std::fs::read_to_string(project.path("out/runs.jsonl")).unwrap_or_default()
}

/// The round of each run that was completed, successfully or not, in ascending order.
fn completed_rounds(output: &RunnerOutput) -> Vec<u64> {
    let mut rounds: Vec<u64> = output
        .runs()
        .iter()
        .filter(|run| run["status"] == "ok" || run["status"] == "failed")
        .map(|run| run["repetition"].as_u64().unwrap())
        .collect();
    rounds.sort_unstable();
    rounds
}

/// In each trial, calls `kill` at a random moment of an `apply`. Asserts that production is
/// restored, and that resuming completes every round without losing a stored run.
fn assert_survives_kills_at_random_moments(kill: impl Fn(&Project, &mut Child)) {
    let mut random = fastrand::Rng::with_seed(1);
    for trial in 0..quick_or_thorough(5, 100) {
        let project = project_with_much_to_clean_up();
        let mut runner = project.start_apply(SOURCE_FLAGS[trial % SOURCE_FLAGS.len()]);
        let runs_before_kill = random.usize(..6);
        wait_until("the runs before the kill", || {
            project.path("out/apply.json").exists()
                && read_journal(&project).lines().count() >= runs_before_kill
        });
        std::thread::sleep(Duration::from_micros(random.u64(..120_000)));
        let journal_before = read_journal(&project);
        kill(&project, &mut runner);
        project.finish(runner);
        assert!(project.path("production").exists(), "trial {trial}");

        let output = project.resume();
        let complete_lines = &journal_before[..journal_before.rfind('\n').unwrap_or(0)];
        assert!(
            read_journal(&project).starts_with(complete_lines),
            "trial {trial}"
        );
        assert_eq!(
            completed_rounds(&output),
            [1, 1, 2, 2, 3, 3],
            "trial {trial}: {}",
            output.stderr
        );
        // Only the unfinished round may be run again.
        assert!(
            output.count_runs_with_status("interrupted") <= 1,
            "trial {trial}"
        );
    }
}

#[test]
fn a_runner_killed_at_any_moment_leaves_nothing_and_loses_nothing() {
    assert_survives_kills_at_random_moments(|_, runner| runner.kill().unwrap());
}

#[test]
fn a_keeper_killed_at_any_moment_leaves_nothing_and_loses_nothing() {
    assert_survives_kills_at_random_moments(|project, _| kill_last_keeper(project));
}

/// Kills the keeper that is listed last, if any is running at this moment.
fn kill_last_keeper(project: &Project) {
    let processes = project.processes();
    if let Some(keeper) = processes.iter().rfind(|process| process.is_keeper())
        && let Some(pid) = Pid::from_raw(keeper.pid)
    {
        // The keeper may have exited since it was listed.
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    }
}
