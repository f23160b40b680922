//! `apply --slurm`, on the one-node cluster that `.ci/with-slurm` starts.

use rustix::process::Signal;

use crate::support::{Project, RunnerOutput, scenario, send_signal, shell};

/// Two cases, and so two jobs. Unless the file `up` exists, the second case creates it in its
/// second round and hangs. Each teardown appends its job's id to the file `jobs`.
fn scenario_with_two_jobs() -> Project {
    assert!(
        std::env::var_os("RUNNER_TEST_CLUSTER").is_some(),
        "run this under .ci/with-slurm, so that no real cluster gets these jobs"
    );
    let script = "test {{ case.n }}{{ run.repetition }} = 22 && ! test -e up && touch up && sleep 600; echo score {{ case.n }}";
    let settings = "matrix.n = [1, 2]\nartifacts = { baseline = {}, candidate = {} }\nprotocol.repetitions = 2\n\
        collectors.score = { kind = 'log', pattern = 'score (.*)' }\nteardown = [{ kind = 'exec', command = ['sh', '-c', 'echo $SLURM_JOB_ID >> jobs'] }]";
    scenario(&(shell(script) + settings))
}

#[test]
#[ignore = "needs examples/install.sh slurm, and .ci/with-slurm"]
fn each_case_is_one_job_and_the_report_names_its_node() {
    let project = scenario_with_two_jobs().file("up", "");
    let output = project
        .apply_with(&["--slurm", "--sbatch=--time=5"])
        .exits(0);
    assert_eq!(output.statuses(), ["ok"; 8]);
    assert_eq!(output.metric("score"), 2.0);
    let jobs = project.read("jobs");
    let job_ids: Vec<&str> = jobs.lines().collect();
    let runs_per_job: Vec<usize> = job_ids
        .chunk_by(|a, b| a == b)
        .map(|runs| runs.len())
        .collect();
    assert_eq!(runs_per_job, [4, 4]);
    let report = project.read("out/report.md");
    assert!(report.contains("Node (n=1)"));
    assert!(report.contains("Node (n=2)"));
    assert_eq!(
        project.read("out/runs/2.001-baseline/stdout.log"),
        "score 2\n"
    );
    project
        .apply_with(&["--slurm", "--sbatch=--partition=none"])
        .exits(2)
        .says("sbatch failed");
}

#[test]
#[ignore = "needs examples/install.sh slurm, and .ci/with-slurm"]
fn ctrl_c_cancels_the_jobs_and_they_can_be_resumed() {
    let project = scenario_with_two_jobs();
    let runner = project.start_apply(&["--slurm"]);
    project.wait_for_file("up");
    send_signal(runner.id(), Signal::INT);
    let output = project.finish(runner).exits(130).says("interrupted");
    assert_stopped_cleanly_and_resumes(&project, output);
}

#[test]
#[ignore = "needs examples/install.sh slurm, and .ci/with-slurm"]
fn a_cancelled_job_is_reported_and_can_be_resumed() {
    let project = scenario_with_two_jobs();
    let runner = project.start_apply(&["--slurm"]);
    project.wait_for_file("up");
    duct::cmd!("scancel", project.read("out/jobs/2/job-id"))
        .run()
        .unwrap();
    let output = project
        .finish(runner)
        .exits(75)
        .says("test (n=2), was lost or cancelled");
    assert_stopped_cleanly_and_resumes(&project, output);
}

/// Asserts that no job is left in the queue, that every run was torn down, and that resuming
/// completes all eight runs.
fn assert_stopped_cleanly_and_resumes(project: &Project, stopped: RunnerOutput) {
    let stopped = stopped.last_run_ended("interrupted", "");
    assert_eq!(duct::cmd!("squeue", "--noheader").read().unwrap(), "");
    assert_eq!(project.read("jobs").lines().count(), stopped.runs().len());
    let resumed = project.resume().exits(0);
    assert_eq!(resumed.runs().len(), 9);
    assert_eq!(resumed.count_runs_with_status("ok"), 8);
}
