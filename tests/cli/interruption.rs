//! Ctrl-C and its kin, at any stage of an `apply`.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustix::process::Signal;

use crate::support::{scenario, send_signal, shell};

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
    assert!(project.has_apply_state(), "the next apply is to finish it");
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

#[test]
#[cfg(target_os = "linux")]
fn an_app_that_exits_cleanly_just_before_the_runner_is_signalled_is_no_fast_run() {
    // A cancelled job signals the app first. Here, what the app leaves behind signals the runner.
    let script = "set -- $(grep PPid /proc/$PPID/status); \
        (trap \"kill $2; sleep 1; exit\" TERM; touch up; while :; do sleep 0.1; done) & \
        until test -e up; do sleep 0.01; done";
    let output = scenario(&shell(script)).apply().exits(130);
    assert_eq!(output.statuses(), ["interrupted"]);
}
