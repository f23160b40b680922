//! Teardown restores production, whatever happened.

use rustix::process::Signal;

use crate::support::{Project, scenario, send_signal, shell};

/// A scenario whose `prepare` removes the file `production`. Teardown restores it, with the arm's
/// name and a value that a service exported.
fn disruptive_scenario(script: &str) -> Project {
    let steps = r#"
        prepare = [{ kind = 'exec', command = ['rm', 'production'] }]
        teardown = [{ kind = 'exec', command = ['sh', '-c', 'echo "{{ artifact.name }} $FROM_SERVICE" > production'] }]
        services.s = { command = ['sleep', '600'], exports.FROM_SERVICE = 'exported' }
    "#;
    scenario(&(shell(script) + steps)).file("production", "")
}

#[test]
fn teardown_runs_after_a_failure_an_interrupt_and_a_kill() {
    let project = disruptive_scenario("exit 1");
    project.apply().exits(1);
    assert_eq!(project.read("production"), "baseline exported\n");
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let project = disruptive_scenario("touch up; sleep 600");
        let runner = project.start_apply(&[]);
        project.wait_for_file("up");
        assert!(project.path("out/teardown-owed.json").exists());
        assert!(!project.path("production").exists());
        send_signal(runner.id(), signal);
        let expected_code = if signal == Signal::KILL {
            None
        } else {
            Some(130)
        };
        assert_eq!(project.finish(runner).code, expected_code);
        assert_eq!(project.read("production"), "baseline exported\n");
        assert!(!project.path("out/teardown-owed.json").exists());
    }
}

#[test]
fn every_step_is_attempted_and_a_failure_halts_the_apply() {
    let teardown = "teardown = [{ kind = 'exec', command = ['false'] }, { kind = 'exec', command = ['touch', 'second'] }]";
    let project = scenario(&(shell("true") + teardown + "\nprotocol.repetitions = 3"));
    let output = project
        .apply()
        .exits(1)
        .last_run_ended("failed", "teardown failed")
        .says("No further run was started");
    assert_eq!(output.runs().len(), 1);
    assert!(project.path("second").exists());
    assert!(project.path("out/teardown-owed.json").exists());
}

#[test]
fn what_teardown_starts_outlives_the_runner() {
    // The process drops the project's TMPDIR, so that `Project::finish` does not count it as a leak.
    let restart =
        "env -u TMPDIR sh -c 'until test -e asked; do sleep 0.02; done; touch answered' &";
    let project = scenario(&format!(
        "{}teardown = [{{ kind = 'exec', command = ['sh', '-c', \"{restart}\"] }}]",
        shell("true")
    ));
    project.apply().exits(0);
    project.file("asked", "").wait_for_file("answered");
}
