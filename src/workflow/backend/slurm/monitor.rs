//! Waiting for submitted jobs: polling Slurm's queue, reporting changes, and cancelling.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::commands::{self, SlurmQueue};
use super::job::SubmittedJob;
use crate::engine::{Event, Observer};
use crate::platform::Moment;
use crate::process::wait;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How long `squeue` may keep failing. Slurm's controller may be restarting, and the jobs keep
/// running meanwhile.
const MAX_CONTROLLER_OUTAGE: Duration = Duration::from_secs(300);

/// When the jobs are to be cancelled.
#[derive(Clone, Copy, PartialEq)]
pub enum CancelJobs {
    OnInterrupt,
    Immediately,
}

/// Waits until none of the jobs is in the queue, even if they are cancelled, because they still
/// have to run their teardown. Only a second interrupt ends the wait early.
pub fn wait_for_jobs(
    jobs: &[SubmittedJob],
    cancel: CancelJobs,
    observer: &dyn Observer,
) -> Result<()> {
    let mut last_status_by_id = HashMap::new();
    let mut is_cancelled = false;
    let mut last_answer = Moment::now();
    while !jobs.is_empty() && !wait::interrupted_twice() {
        if !is_cancelled && (cancel == CancelJobs::Immediately || wait::interrupted()) {
            is_cancelled = true;
            let ids: Vec<String> = jobs.iter().map(|job| job.id.clone()).collect();
            commands::scancel(&ids)?;
        }
        match commands::squeue() {
            Ok(queue) => {
                last_answer = Moment::now();
                report_changes(jobs, &queue, &mut last_status_by_id, observer);
                if !jobs.iter().any(|job| queue.contains_key(&job.id)) {
                    break;
                }
            }
            Err(error) if Moment::now() > last_answer + MAX_CONTROLLER_OUTAGE => return Err(error),
            Err(_) => {}
        }
        wait::until(Some(Moment::now() + POLL_INTERVAL), || {
            let must_cancel = wait::interrupted() && !is_cancelled;
            (must_cancel || wait::interrupted_twice()).then_some(())
        });
    }
    Ok(())
}

/// Reports a status line for each job whose line differs from the last one reported.
fn report_changes(
    jobs: &[SubmittedJob],
    queue: &SlurmQueue,
    last_status_by_id: &mut HashMap<String, String>,
    observer: &dyn Observer,
) {
    for SubmittedJob { id, job } in jobs {
        let state = queue.get(id).map_or("ENDED", String::as_str);
        let status = format!(
            "job {id}, {}: {state}, runs stored: {}",
            job.title,
            job.stored_run_count()
        );
        if last_status_by_id.get(id) != Some(&status) {
            last_status_by_id.insert(id.clone(), status.clone());
            observer.on_event(Event::Notice(status));
        }
    }
}
