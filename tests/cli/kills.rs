//! `kill -9` of any of our processes, or of all of them, at random moments.
//!
//! Each test makes 5 seeded trials, or 250 with `RUNNER_THOROUGH=1`.

use std::process::Child;
use std::time::Duration;

use rustix::process::Signal;

use crate::support::{
    Project, RunnerOutput, RunningProcess, SOURCE_FLAGS, has_cgroup, quick_or_thorough, scenario,
    shell, wait_until,
};

#[derive(Clone, Copy, PartialEq)]
enum Victim {
    Runner,
    Keeper,
    Watchdog,
    All,
}

/// Three rounds of two arms, whose app and service each leave a daemon. `prepare` removes the file
/// `production`, and notes if it was missing. Teardown restores it, and notes if it runs twice at once.
fn project_with_much_to_clean_up() -> Project {
    let settings = r#"
        prepare = [{ kind = 'exec', command = ['sh', '-c', 'rm production || touch stayed-down'] }]
        teardown = [{ kind = 'exec', command = ['sh', '-c', 'mkdir busy || touch overlap; sleep 0.02; touch production; rmdir busy'] }]
        services.s.command = ['sh', '-c', '(sleep 600 &); sleep 600']
        launch.stop.grace = '20ms'
        artifacts = { baseline = {}, candidate = {} }
        protocol = { repetitions = 3, order = 'alternate', steady = '50ms', allowed_failures = 9 }
    "#;
    let app = shell("(trap '' TERM; sleep 600 &); sleep 600");
    scenario(&(app + settings)).file("production", "")
}

/// The journal of runs, which is empty until the runner has created it.
fn read_journal(project: &Project) -> String {
    std::fs::read_to_string(project.path("out/runs.jsonl")).unwrap_or_default()
}

/// The round and the arm of each run that was completed, successfully or not, in ascending order.
fn completed_runs(output: &RunnerOutput) -> Vec<String> {
    let mut runs = Vec::new();
    for run in output.runs() {
        if run["status"] == "ok" || run["status"] == "failed" {
            let arm = run["arm"].as_str().unwrap();
            runs.push(format!("{}{}", run["repetition"], &arm[..1]));
        }
    }
    runs.sort();
    runs
}

/// Kills one of the helpers that `is_victim` picks. Returns false if the `apply` ended before there
/// was one.
fn kill_helper(
    project: &Project,
    runner: &mut Child,
    is_victim: fn(&RunningProcess) -> bool,
    random: &mut fastrand::Rng,
) -> bool {
    loop {
        let mut helpers = project.processes();
        helpers.retain(is_victim);
        if let Some(helper) = random.choice(helpers) {
            helper.signal(Signal::KILL);
            return true;
        }
        if runner.try_wait().unwrap().is_some() {
            return false;
        }
    }
}

/// Kills `victim` at a random moment of an `apply`, and checks what a resume makes of it. Returns
/// false if the moment came too late for a kill.
fn run_trial(victim: Victim, flags: &[&str], random: &mut fastrand::Rng) -> bool {
    let project = project_with_much_to_clean_up();
    let mut runner = project.start_apply(flags);
    let runner_pid = runner.id();
    let runs_before_kill = random.usize(..6);
    wait_until("the runs before the kill", || {
        project.path("out/apply.json").exists()
            && read_journal(&project).lines().count() >= runs_before_kill
    });
    std::thread::sleep(Duration::from_micros(random.u64(..150_000)));
    let journal_before = read_journal(&project);
    let is_running = runner.try_wait().unwrap().is_none();
    let has_killed = match victim {
        _ if !is_running => false,
        Victim::Runner => runner.kill().is_ok(),
        Victim::Keeper => kill_helper(&project, &mut runner, RunningProcess::is_keeper, random),
        Victim::Watchdog => kill_helper(&project, &mut runner, RunningProcess::is_watchdog, random),
        Victim::All => {
            project.kill_runner_and_helpers(&mut runner);
            true
        }
    };
    // While one of our processes survives, nothing has to wait for the resume.
    if victim != Victim::All {
        project.finish(runner);
        assert!(project.path("production").exists());
    }

    let output = project.resume();
    assert!(project.path("production").exists(), "{}", output.stderr);
    assert!(!project.path("stayed-down").exists() && !project.path("overlap").exists());
    assert!(!has_cgroup(runner_pid) && !project.has_apply_state());
    assert!(!project.path("out/teardown-owed.json").exists());
    let complete_lines = &journal_before[..journal_before.rfind('\n').unwrap_or(0)];
    assert!(read_journal(&project).starts_with(complete_lines));
    let expected_runs = ["1b", "1c", "2b", "2c", "3b", "3c"];
    assert_eq!(completed_runs(&output), expected_runs, "{}", output.stderr);
    // Only the unfinished round may be run again, and only a run that lost a keeper may fail.
    assert!(output.count_runs_with_status("interrupted") <= 1);
    let allowed_failures = usize::from(victim == Victim::Keeper);
    assert!(
        output.count_runs_with_status("failed") <= allowed_failures,
        "{}",
        output.stdout
    );
    has_killed
}

fn assert_survives_kills_of(victim: Victim) {
    let mut random = fastrand::Rng::with_seed(victim as u64);
    let mut kills = 0;
    while kills < quick_or_thorough(5, 250) {
        println!("kill {kills}");
        if run_trial(
            victim,
            SOURCE_FLAGS[kills % SOURCE_FLAGS.len()],
            &mut random,
        ) {
            kills += 1;
        }
    }
}

#[test]
fn killing_the_runner_leaves_nothing_and_loses_nothing() {
    assert_survives_kills_of(Victim::Runner);
}

#[test]
fn killing_a_keeper_leaves_nothing_and_loses_nothing() {
    assert_survives_kills_of(Victim::Keeper);
}

#[test]
fn killing_the_watchdog_leaves_nothing_and_loses_nothing() {
    assert_survives_kills_of(Victim::Watchdog);
}

#[test]
fn killing_them_all_leaves_nothing_and_loses_nothing_after_a_resume() {
    assert_survives_kills_of(Victim::All);
}
