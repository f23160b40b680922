//! `apply --slurm`, on the one-node cluster that `.ci/with-slurm` starts.

use rustix::process::Signal;

use crate::support::{Project, scenario, shell, signal};

/// Two cases, of which the second hangs once.
fn two_jobs() -> Project {
    assert!(
        std::env::var_os("RUNNER_TEST_CLUSTER").is_some(),
        "run this under .ci/with-slurm, so that no real cluster gets these jobs"
    );
    let script = "test {{ case.n }}{{ run.repetition }} = 22 && ! test -e up && touch up && sleep 600; echo score {{ case.n }}";
    let more = "matrix.n = [1, 2]\nartifacts = { baseline = {}, candidate = {} }\nprotocol.repetitions = 2\n\
        collectors.score = { kind = 'log', pattern = 'score (.*)' }\nteardown = [{ kind = 'exec', command = ['sh', '-c', 'echo $SLURM_JOB_ID >> jobs'] }]";
    scenario(&(shell(script) + more))
}

#[test]
#[ignore = "needs examples/install.sh slurm, and .ci/with-slurm"]
fn each_case_is_one_job_and_the_report_names_its_node() {
    let project = two_jobs().file("up", "");
    let ran = project
        .apply_with(&["--slurm", "--sbatch=--time=5"])
        .exits(0);
    assert_eq!(
        (ran.each("status"), ran.metric("score")),
        (vec!["ok"; 8], 2.0)
    );
    let jobs = project.read("jobs");
    let jobs: Vec<&str> = jobs.lines().collect();
    assert_eq!(
        jobs.chunk_by(|a, b| a == b)
            .map(<[_]>::len)
            .collect::<Vec<_>>(),
        [4, 4]
    );
    assert!(
        ["Node (n=1)", "Node (n=2)"]
            .iter()
            .all(|fact| project.read("out/report.md").contains(fact))
    );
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
fn ctrl_c_cancels_the_jobs_a_cancelled_job_is_reported_and_both_can_be_resumed() {
    for by_ctrl_c in [true, false] {
        let project = two_jobs();
        let runner = project.start(&["--slurm"]);
        project.wait_for("up");
        match by_ctrl_c {
            true => signal(runner.id(), Signal::INT),
            false => {
                _ = duct::cmd!("scancel", project.read("out/jobs/2/job-id"))
                    .run()
                    .unwrap()
            }
        }
        let (code, words) = if by_ctrl_c {
            (130, "interrupted")
        } else {
            (75, "test (n=2), was lost or cancelled")
        };
        let ran = project
            .finish(runner)
            .exits(code)
            .says(words)
            .ended("interrupted", "");
        assert_eq!(duct::cmd!("squeue", "--noheader").read().unwrap(), "");
        assert_eq!(project.read("jobs").lines().count(), ran.runs().len());
        let ran = project.resume().exits(0);
        assert_eq!(
            (
                ran.runs().len(),
                ran.each("status")
                    .iter()
                    .filter(|status| **status == "ok")
                    .count()
            ),
            (9, 8)
        );
    }
}
