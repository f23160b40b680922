//! Calling Slurm's commands: `sbatch`, `squeue` and `scancel`.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use crate::platform::process_control;

/// The user's jobs that are waiting or running. It maps the id of each to its state and node, such
/// as `RUNNING node1`.
pub type SlurmQueue = HashMap<String, String>;

/// Submits `script` as a job, and returns the job's id.
pub fn sbatch(arguments: &[String], script: &str) -> Result<String> {
    let output = run("sbatch", arguments, script)?;
    // With `--parsable`, the last line is `ID` or `ID;CLUSTER`.
    let id = output
        .lines()
        .last()
        .and_then(|line| line.split(';').next())
        .context("sbatch did not print a job id")?;
    Ok(id.into())
}

pub fn squeue() -> Result<SlurmQueue> {
    let arguments = ["--me", "--noheader", "--format=%i %T %N"].map(String::from);
    let output = run("squeue", &arguments, "")?;
    Ok(output
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(id, state)| (id.into(), state.trim().into()))
        .collect())
}

pub fn scancel(job_ids: &[String]) -> Result<()> {
    run("scancel", job_ids, "")?;
    Ok(())
}

/// Runs a command to its end, and returns its trimmed output.
fn run(program: &str, arguments: &[String], input: &str) -> Result<String> {
    let output = duct::cmd(program, arguments)
        .before_spawn(|command| {
            // Otherwise Ctrl-C could end `sbatch` after it has submitted a job, but before it has
            // printed the id that we need to cancel that job.
            process_control::use_own_process_group(command);
            Ok(())
        })
        .stdin_bytes(input)
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .run()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
