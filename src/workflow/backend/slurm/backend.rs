//! The Slurm backend: it submits the jobs, waits for them, and merges their results.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::commands;
use super::job::SlurmJob;
use super::job_files::JobEnding;
use super::job_id::SlurmJobId;
use super::merge::merge_results;
use super::monitor::{CancelJobs, wait_for_jobs};
use super::queue::SlurmQueue;
use super::submitted_job::SubmittedJob;
use crate::engine::{ApplyAbort, Event, Observer};
use crate::process::wait;
use crate::workflow::backend::interface::{Backend, ScenarioJob};

/// Measures on the nodes of the Slurm cluster that this machine can submit to.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SlurmBackend {
    /// The user's own arguments for `sbatch`.
    pub sbatch_arguments: Vec<String>,
}

impl Backend for SlurmBackend {
    /// The jobs' folders stay in the results folder, and some jobs may still be in the queue.
    fn is_resumable_after_error(&self) -> bool {
        true
    }

    fn measure(
        &self,
        scenarios: &[ScenarioJob],
        _before_first_write: &dyn Fn() -> Result<()>,
        observer: &dyn Observer,
    ) -> Result<Option<ApplyAbort>> {
        let jobs_by_scenario: Vec<Vec<SlurmJob>> =
            scenarios.iter().map(SlurmJob::one_per_case).collect();
        let mut unfinished = Vec::new();
        for job in jobs_by_scenario.iter().flatten() {
            if !matches!(job.ending(), JobEnding::Finished) {
                unfinished.push((job, job.last_id()?));
            }
        }
        // Nothing is submitted again until Slurm has said that the earlier submission has ended.
        let queue = match commands::squeue(unfinished.iter().flat_map(|(_, id)| id)) {
            Ok(queue) => queue,
            Err(error) => return Ok(Some(abort_without_answer(&error))),
        };

        // Errors are held back until the submitted jobs have ended and their results are merged.
        let mut submitted = Vec::new();
        let submission = self.submit_unfinished(unfinished, &queue, &mut submitted);
        let cancel = match submission {
            Ok(()) => CancelJobs::OnInterrupt,
            Err(_) => CancelJobs::Immediately,
        };
        let waiting = wait_for_jobs(&mut submitted, cancel, observer);
        for (scenario, jobs) in scenarios.iter().zip(&jobs_by_scenario) {
            merge_results(jobs, &scenario.folder)?;
        }
        submission?;
        if let Err(error) = waiting {
            return Ok(Some(abort_without_answer(&error)));
        }

        if wait::interrupted() {
            return Ok(Some(ApplyAbort::Interrupted));
        }
        // The most severe abort decides the exit code, and the others are only reported.
        let mut aborts: Vec<ApplyAbort> = submitted.iter().filter_map(abort_of).collect();
        aborts.sort_by_key(severity);
        let most_severe = aborts.pop();
        for abort in aborts {
            report_abort(abort, observer);
        }
        Ok(most_severe)
    }
}

impl SlurmBackend {
    /// Makes sure that each job, given with its last id, is in the queue, and adds it to
    /// `submitted`. After an error, `submitted` holds the jobs that came before it.
    fn submit_unfinished<'a>(
        &self,
        unfinished: Vec<(&'a SlurmJob<'a>, Option<SlurmJobId>)>,
        queue: &SlurmQueue,
        submitted: &mut Vec<SubmittedJob<'a>>,
    ) -> Result<()> {
        for (job, last_id) in unfinished {
            let id = match last_id {
                Some(id) if is_still_expected(job, &id, queue) => id,
                _ if wait::interrupted() => continue,
                _ => job.submit(&self.sbatch_arguments)?,
            };
            submitted.push(SubmittedJob::new(id, job));
        }
        Ok(())
    }
}

/// Whether an earlier submission is still waiting or running, or has left files that have yet to
/// arrive here.
fn is_still_expected(job: &SlurmJob, id: &SlurmJobId, queue: &SlurmQueue) -> bool {
    queue.get(id).is_some_and(|entry| {
        let has_aborted = matches!(job.ending(), JobEnding::Aborted(_));
        entry.is_active() || (entry.is_completed() && !has_aborted)
    })
}

fn abort_without_answer(error: &anyhow::Error) -> ApplyAbort {
    if wait::interrupted() {
        return ApplyAbort::Interrupted;
    }
    ApplyAbort::Deferred(format!(
        "Slurm does not answer, and the jobs may still be running: {error:#}"
    ))
}

/// Why a job that is over did not finish, or `None` if it did.
fn abort_of(submitted: &SubmittedJob) -> Option<ApplyAbort> {
    let job = submitted.job;
    match job.ending() {
        JobEnding::Finished => None,
        // We were not interrupted, so an interrupted job was cancelled by someone else.
        JobEnding::Unknown | JobEnding::Aborted(ApplyAbort::Interrupted) => {
            Some(ApplyAbort::Deferred(format!(
                "job {}, {}, was lost or cancelled ({}); its output is in {}",
                submitted.id,
                job.title,
                submitted.state(),
                job.log_path().display()
            )))
        }
        JobEnding::Aborted(abort) => Some(abort),
    }
}

/// Ranks an abort. A higher number is more severe.
fn severity(abort: &ApplyAbort) -> u8 {
    match abort {
        ApplyAbort::Interrupted | ApplyAbort::Deferred(_) => 0,
        ApplyAbort::InvalidManifest(_) | ApplyAbort::Error(_) => 1,
        ApplyAbort::TeardownFailed(_) => 2,
    }
}

fn report_abort(abort: ApplyAbort, observer: &dyn Observer) {
    let notice = match abort {
        ApplyAbort::Deferred(reason)
        | ApplyAbort::TeardownFailed(reason)
        | ApplyAbort::InvalidManifest(reason) => reason,
        ApplyAbort::Error(reason) => format!("error: {reason}"),
        ApplyAbort::Interrupted => return,
    };
    observer.on_event(Event::Notice(notice));
}
