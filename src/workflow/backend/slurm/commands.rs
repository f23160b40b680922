//! Calling Slurm's commands: `sbatch`, `squeue` and `scancel`.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::job_id::SlurmJobId;
use super::queue::{QUEUE_FORMAT, SlurmQueue, parse_queue};
use crate::engine::Interrupted;
use crate::platform::{Moment, Pid, process_control};
use crate::process::wait;

/// How long Slurm may take to answer. Its controller may be busy or restarting, and the jobs keep
/// running meanwhile.
pub const MAX_CONTROLLER_OUTAGE: Duration = Duration::from_secs(300);

/// The starts of the names of the environment variables that would make `squeue` and `scancel`
/// pass over our jobs, such as `SQUEUE_PARTITION`, or ask another cluster.
const FILTER_VARIABLES: [&str; 3] = ["SQUEUE_", "SCANCEL_", "SLURM_CLUSTERS"];

/// Submits `script` as a job, and returns the job's id.
pub fn sbatch(arguments: &[String], script: &str) -> Result<SlurmJobId> {
    // With `--wait`, the id would come only after the job, which cannot start without it.
    let arguments = arguments
        .iter()
        .filter(|argument| !matches!(argument.as_str(), "--wait" | "-W"));
    let command = duct::cmd("sbatch", arguments)
        .env_remove("SBATCH_WAIT")
        .stdin_bytes(script);
    // The first Ctrl-C lets `sbatch` finish, because we need the id to cancel the job.
    let output = run("sbatch", &command, wait::interrupted_twice)?;
    // A site's wrapper around `sbatch` may print lines of its own.
    let id = output.lines().rev().find_map(|line| line.parse().ok());
    id.context("sbatch did not print a job id")
}

/// Asks each job's cluster about it. Slurm includes the hidden partitions when it is asked for
/// jobs by their ids.
pub fn squeue<'a>(ids: impl IntoIterator<Item = &'a SlurmJobId>) -> Result<SlurmQueue> {
    let mut queue = SlurmQueue::new();
    for (cluster, numbers) in numbers_by_cluster(ids) {
        // For a single id that Slurm has forgotten, `squeue` fails as it does in an outage. For a
        // list it succeeds and leaves that id out, so the first id is given twice.
        let jobs = format!("--jobs={},{}", numbers[0], numbers.join(","));
        let format = format!("--format={QUEUE_FORMAT}");
        let arguments = ["--me", "--noheader", "--states=all", &jobs, &format].map(String::from);
        let output = run_on_cluster("squeue", cluster, &arguments)?;
        queue.extend(parse_queue(&output, cluster));
    }
    Ok(queue)
}

/// Cancels the jobs. One cluster's failure does not keep the others from being asked.
pub fn scancel<'a>(ids: impl IntoIterator<Item = &'a SlurmJobId>) -> Result<()> {
    let mut result = Ok(());
    for (cluster, numbers) in numbers_by_cluster(ids) {
        if let Err(error) = run_on_cluster("scancel", cluster, &numbers) {
            result = Err(error);
        }
    }
    result
}

fn numbers_by_cluster<'a>(
    ids: impl IntoIterator<Item = &'a SlurmJobId>,
) -> BTreeMap<Option<&'a str>, Vec<String>> {
    let mut by_cluster: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for id in ids {
        let numbers = by_cluster.entry(id.cluster.as_deref()).or_default();
        numbers.push(id.number.to_string());
    }
    by_cluster
}

/// Runs `squeue` or `scancel` without the user's filters. The next interrupt ends it.
fn run_on_cluster(program: &str, cluster: Option<&str>, arguments: &[String]) -> Result<String> {
    let mut all_arguments = Vec::from_iter(cluster.map(|name| format!("--clusters={name}")));
    all_arguments.extend_from_slice(arguments);
    let environment = std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy();
        !FILTER_VARIABLES.iter().any(|start| name.starts_with(start))
    });
    let command = duct::cmd(program, all_arguments)
        .full_env(environment)
        .stdin_null();
    let earlier_interrupts = wait::interrupt_count();
    run(program, &command, || {
        wait::interrupt_count() > earlier_interrupts
    })
}

/// Runs a command and returns its output. It is killed if `must_stop` becomes true, or if it takes
/// longer than [`MAX_CONTROLLER_OUTAGE`].
fn run(program: &str, command: &duct::Expression, must_stop: impl Fn() -> bool) -> Result<String> {
    let child = command
        .before_spawn(|command| {
            // This keeps the terminal's Ctrl-C away from it, and lets us kill a wrapper script
            // together with the command that it started.
            process_control::use_own_process_group(command);
            Ok(())
        })
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .start()
        .with_context(|| format!("cannot run {program}"))?;
    let deadline = Moment::now() + MAX_CONTROLLER_OUTAGE;
    let ended = OnceLock::new();
    let has_answered = std::thread::scope(|threads| {
        threads.spawn(|| {
            let _ = ended.set(child.wait().is_ok());
            wait::notify();
        });
        wait::until_true(Some(deadline), || ended.get().is_some() || must_stop());
        let has_answered = ended.get().is_some();
        if !has_answered {
            for pid in child.pids() {
                process_control::kill_process_group(pid as Pid);
            }
        }
        has_answered
    });
    if !has_answered {
        ensure!(!must_stop(), Interrupted);
        let seconds = MAX_CONTROLLER_OUTAGE.as_secs();
        bail!("{program} did not answer within {seconds} s");
    }
    let output = child.into_output()?;
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
