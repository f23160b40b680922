//! Programs that crash, hang or are missing, and a runner that is stopped or killed.

use rustix::process::Signal;

use crate::support::{SOURCE_FLAGS, scenario, send_signal, shell, wait_until};

/// A script with a child and an orphan that ignores SIGTERM. It creates `up` once both exist.
const LINGERING_APP: &str = "sleep 600 & (trap '' TERM; sleep 600 &) ; touch up; wait";

#[test]
fn a_failed_run_names_its_cause_and_the_others_stay_stored() {
    for (script, settings, cause) in [
        (
            "echo boom >&2; kill -SEGV $$",
            "",
            "was killed by SIGSEGV during the run; last output:\nboom",
        ),
        (
            "printf 'no newline'; exit 137",
            "",
            "exited with code 137 during the run; last output:\nno newline",
        ),
        (
            "echo stuck; sleep 600",
            "protocol.timeout = '2s'",
            "timed out during the run: `protocol.timeout` is 2 s; last output:\nstuck",
        ),
    ] {
        let script = format!("test {{{{ artifact.name }}}} = baseline && exit; {script}");
        let body = shell(&script) + "artifacts = { baseline = {}, candidate = {} }\n" + settings;
        let project = scenario(&body);
        let output = project
            .apply()
            .exits(1)
            .last_run_ended("failed", cause)
            .says("1 of 2 runs failed");
        assert_eq!(output.statuses(), ["ok", "failed"]);
        assert_eq!(project.read("out/runs.jsonl").lines().count(), 2);
    }
}

#[test]
fn waiting_ends_when_the_app_does() {
    for (settings, stage) in [
        (
            "launch.ready = { kind = 'log', pattern = 'never', timeout = '1h' }\nprotocol.steady = '1h'",
            "during the start",
        ),
        (
            "protocol = { warmup = '1h', steady = '1h' }",
            "during the warm-up",
        ),
        (
            "phases = [{ name = 'p', steps = [{ kind = 'exec', command = ['sleep', '600'], timeout = '1h' }] }]",
            "during the window of p",
        ),
    ] {
        scenario(&(shell("sleep 1") + settings))
            .apply()
            .exits(1)
            .last_run_ended("failed", &format!("exited with code 0 {stage}"));
    }
}

#[test]
fn a_missing_program_is_refused_before_any_run() {
    scenario("launch.command = ['no-such-program']")
        .apply()
        .exits(2)
        .says("the program `no-such-program` is not on PATH");
    scenario("launch.command = ['./base.toml']")
        .apply()
        .exits(2)
        .says("is not executable");
    scenario("launch.command = ['{{ artifact.path }}']\nartifacts.baseline.path = 'dist/app'")
        .apply()
        .exits(2)
        .says("dist/app does not exist");
}

#[test]
fn ctrl_c_stops_the_app_and_reports_what_finished() {
    let script = format!("test {{{{ run.repetition }}}} = 1 && exit; {LINGERING_APP}");
    let project = scenario(&(shell(&script) + "protocol.repetitions = 3"));
    let runner = project.start_apply(&[]);
    project.wait_for_file("up");
    send_signal(runner.id(), Signal::INT);
    let output = project.finish(runner).exits(130);
    assert_eq!(output.statuses(), ["ok", "interrupted"]);
    assert_eq!(output.summary["outcome"], "inconclusive");
}

#[test]
fn a_killed_runner_leaves_nothing_behind() {
    for flags in SOURCE_FLAGS {
        let project = scenario(&shell(LINGERING_APP));
        let mut runner = project.start_apply(flags);
        project.wait_for_file("up");
        let processes = project.processes();
        assert!(
            processes
                .iter()
                .any(|process| process.command_line.starts_with("sleep"))
        );
        runner.kill().unwrap();
        assert_eq!(project.finish(runner).code, None);
    }
}

#[test]
fn a_killed_keeper_fails_the_run_and_the_runner_cleans_up() {
    for flags in SOURCE_FLAGS {
        let project = scenario(&shell(LINGERING_APP));
        let runner = project.start_apply(flags);
        project.wait_for_file("up");
        let processes = project.processes();
        let keeper = processes.iter().find(|process| process.is_keeper());
        send_signal(keeper.unwrap().pid, Signal::KILL);
        project.finish(runner).exits(1).last_run_ended(
            "failed",
            "the keeper process that supervises the program was killed",
        );
    }
}

#[test]
fn a_window_in_which_the_sampler_stalled_is_excluded_and_replaced() {
    let project =
        scenario(&(shell("sleep 600") + "protocol = { steady = '3s', interval = '100ms' }"));
    let runner = project.start_apply(&[]);
    let samples = project.path("out/runs/001-baseline/samples.jsonl");
    wait_until("samples on disk", || {
        std::fs::read_to_string(&samples).is_ok_and(|text| text.lines().count() > 1)
    });
    send_signal(runner.id(), Signal::STOP);
    std::thread::sleep(std::time::Duration::from_millis(1500));
    send_signal(runner.id(), Signal::CONT);
    let output = project.finish(runner).exits(0).last_run_ended("ok", "");
    assert!(output.field_of_each_run("reason")[0].starts_with("the sampler stalled for"));
}
