//! `apply --slurm`: a job for each scenario and case, on a node of its own. The nodes share our file system.

mod job;
mod merge;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use job::Job;
pub use job::{SUBCOMMAND, serve};

use crate::engine::{ApplyAbort, Event, JobSpec, Observer};
use crate::manifest::Manifest;
use crate::platform::Moment;
use crate::process::wait;
use crate::results::ResultsFolder;

const POLL: Duration = Duration::from_secs(2);
/// The controller may be restarting, and the jobs go on meanwhile.
const PATIENCE: Duration = Duration::from_secs(300);

fn call(program: &str, arguments: &[String], input: &str) -> Result<String> {
    // In a group of its own, so that Ctrl-C cannot come between a job's start and our learning its id.
    let apart = |command: &mut std::process::Command| {
        Ok(_ = std::os::unix::process::CommandExt::process_group(command, 0))
    };
    let command = duct::cmd(program, arguments)
        .before_spawn(apart)
        .stdin_bytes(input);
    let done = command
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .run()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        done.status.success(),
        "{program} failed: {}",
        String::from_utf8_lossy(&done.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&done.stdout).trim().into())
}

/// The state and node of each job of ours that is waiting or running.
fn queue() -> Result<HashMap<String, String>> {
    let lines = call(
        "squeue",
        &["--me", "--noheader", "--format=%i %T %N"].map(String::from),
        "",
    )?;
    Ok(lines
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(id, state)| (id.into(), state.trim().into()))
        .collect())
}

/// `options` are more arguments for `sbatch`.
pub fn apply(
    parts: &[(&Manifest, &JobSpec, ResultsFolder)],
    options: &[String],
    observer: &dyn Observer,
) -> Result<Option<ApplyAbort>> {
    let jobs: Vec<Vec<Job>> = parts
        .iter()
        .map(|(manifest, assignment, folder)| Job::all(manifest, assignment, folder))
        .collect();
    let (queued, mut active) = (queue()?, Vec::new());
    let submitted = jobs
        .iter()
        .flatten()
        .filter(|job| !matches!(job.ending(), Some(None)))
        .try_for_each(|job| {
            // One that an earlier `apply` submitted may still be there.
            let id = job
                .id()
                .filter(|id| queued.contains_key(id))
                .map_or_else(|| job.submit(options), Ok)?;
            active.push((job, id));
            anyhow::Ok(())
        });
    let watched = watch(&active, submitted.is_err(), observer);
    for ((_, _, folder), jobs) in parts.iter().zip(&jobs) {
        merge::merge(jobs, folder)?;
    }
    submitted.and(watched)?;
    if wait::interrupted() {
        return Ok(Some(ApplyAbort::Interrupted));
    }
    let cuts = active.iter().filter_map(|(job, id)| match job.ending() {
        None | Some(Some(ApplyAbort::Interrupted)) => Some(ApplyAbort::Deferred(format!(
            "job {id}, {}, was lost or cancelled; its output is in {}",
            job.title,
            job.log().display()
        ))),
        Some(cut) => cut,
    });
    // The gravest comes last, and decides the exit code.
    let mut cuts: Vec<ApplyAbort> = cuts.collect();
    cuts.sort_by_key(|cut| {
        (
            matches!(cut, ApplyAbort::TeardownFailed(_)),
            matches!(cut, ApplyAbort::InvalidManifest(_) | ApplyAbort::Error(_)),
        )
    });
    let last = cuts.pop();
    for cut in cuts {
        match cut {
            ApplyAbort::Deferred(why)
            | ApplyAbort::TeardownFailed(why)
            | ApplyAbort::InvalidManifest(why) => observer.on_event(Event::Notice(why)),
            ApplyAbort::Error(why) => observer.on_event(Event::Notice(format!("error: {why}"))),
            ApplyAbort::Interrupted => {}
        }
    }
    Ok(last)
}

/// Until none of the jobs is left. They are cancelled on an interrupt, or at once with `cancel`.
fn watch(jobs: &[(&Job, String)], cancel: bool, observer: &dyn Observer) -> Result<()> {
    let (mut shown, mut cancelled, mut answered) = (HashMap::new(), false, Moment::now());
    while !jobs.is_empty() && !wait::interrupted_twice() {
        if (cancel || wait::interrupted()) && !std::mem::replace(&mut cancelled, true) {
            call(
                "scancel",
                &jobs.iter().map(|(_, id)| id.clone()).collect::<Vec<_>>(),
                "",
            )?;
        }
        match queue() {
            Err(error) if Moment::now() > answered + PATIENCE => return Err(error),
            Err(_) => {}
            Ok(queued) => {
                answered = Moment::now();
                for (job, id) in jobs {
                    let state = queued.get(id).map_or("ENDED", String::as_str);
                    let line = format!(
                        "job {id}, {}: {state}, runs stored: {}",
                        job.title,
                        job.runs_stored()
                    );
                    if shown.insert(id, line.clone()).as_ref() != Some(&line) {
                        observer.on_event(Event::Notice(line));
                    }
                }
                if jobs.iter().all(|(_, id)| !queued.contains_key(id)) {
                    break;
                }
            }
        }
        wait::until(Some(Moment::now() + POLL), || {
            (wait::interrupted() && !cancelled || wait::interrupted_twice()).then_some(())
        });
    }
    Ok(())
}
