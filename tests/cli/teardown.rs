//! Teardown restores production, whatever happened.

use rustix::process::Signal;

use crate::support::{Project, scenario, shell, signal};

fn disruptive(app: &str, more: &str) -> Project {
    let steps = r#"
        prepare = [{ kind = 'exec', command = ['rm', 'production'] }]
        teardown = [{ kind = 'exec', command = ['sh', '-c', 'echo "{{ artifact.name }} $FROM_SERVICE" > production'] }]
        services.s = { command = ['sleep', '600'], exports.FROM_SERVICE = 'exported' }
    "#;
    scenario(&(shell(app) + steps + more)).file("production", "")
}

#[test]
fn it_runs_after_a_failure_an_interrupt_and_a_kill() {
    let project = disruptive("exit 1", "");
    project.apply().exits(1);
    assert_eq!(project.read("production"), "baseline exported\n");
    for how in [Signal::INT, Signal::TERM, Signal::KILL] {
        let project = disruptive("touch up; sleep 600", "");
        let runner = project.start(&[]);
        project.wait_for("up");
        assert!(
            project.path("out/teardown-owed.json").exists() && !project.path("production").exists()
        );
        signal(runner.id(), how);
        assert_eq!(
            project.finish(runner).code,
            (how != Signal::KILL).then_some(130)
        );
        assert_eq!(project.read("production"), "baseline exported\n");
        assert!(!project.path("out/teardown-owed.json").exists());
    }
}

#[test]
fn every_step_is_attempted_and_a_failure_halts_the_apply() {
    let teardown = "teardown = [{ kind = 'exec', command = ['false'] }, { kind = 'exec', command = ['touch', 'second'] }]";
    let project = scenario(&(shell("true") + teardown + "\nprotocol.repetitions = 3"));
    let ran = project
        .apply()
        .exits(1)
        .ended("failed", "teardown failed")
        .says("No further run was started");
    assert!(
        ran.runs().len() == 1
            && project.path("second").exists()
            && project.path("out/teardown-owed.json").exists()
    );
}

#[test]
fn what_it_starts_outlives_the_runner() {
    // Without our TMPDIR, so that it is not taken for something left behind.
    let restart =
        "env -u TMPDIR sh -c 'until test -e asked; do sleep 0.02; done; touch answered' &";
    let project = scenario(&format!(
        "{}teardown = [{{ kind = 'exec', command = ['sh', '-c', \"{restart}\"] }}]",
        shell("true")
    ));
    project.apply().exits(0);
    project.file("asked", "").wait_for("answered");
}
