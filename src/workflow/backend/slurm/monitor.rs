//! Waiting for submitted jobs: polling Slurm's queue, reporting changes, and cancelling.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::commands::{self, MAX_CONTROLLER_OUTAGE};
use super::job_id::SlurmJobId;
use super::submitted_job::SubmittedJob;
use crate::engine::{Event, Interrupted, Observer};
use crate::platform::Moment;
use crate::process::wait;

const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// When the jobs are to be cancelled.
#[derive(Clone, Copy, PartialEq)]
pub enum CancelJobs {
    OnInterrupt,
    Immediately,
}

/// Waits until the jobs are over, even if they are cancelled, because they still have to run their
/// teardown. Only a second interrupt ends the wait early.
///
/// An error means that `squeue` has not answered for too long. The jobs may still be running then.
pub fn wait_for_jobs(
    jobs: &mut [SubmittedJob],
    cancel: CancelJobs,
    observer: &dyn Observer,
) -> Result<()> {
    let must_cancel = || cancel == CancelJobs::Immediately || wait::interrupted();
    let mut notices = ChangeNotices {
        last_by_subject: HashMap::new(),
        observer,
    };
    let mut is_cancelled = false;
    let mut last_answer = Moment::now();
    loop {
        let handled_interrupts = wait::interrupt_count();
        if must_cancel() && !is_cancelled {
            let active = jobs.iter().filter(|job| job.may_be_active());
            match commands::scancel(active.map(|job| &job.id)) {
                Ok(()) => is_cancelled = true,
                Err(error) => notices.report_failure(NoticeSubject::Scancel, &error),
            }
        }
        if wait::interrupted_twice() {
            return Ok(());
        }
        match commands::squeue(jobs.iter().map(|job| &job.id)) {
            Ok(queue) => {
                last_answer = Moment::now();
                for job in jobs.iter_mut() {
                    job.update(&queue);
                    notices.report(NoticeSubject::Job(job.id.clone()), job.status_line());
                }
                // After we have cancelled the jobs, late files are left for `--resume` to merge.
                let is_done =
                    |job: &SubmittedJob| job.is_over() || (must_cancel() && !job.may_be_active());
                if jobs.iter().all(is_done) {
                    return Ok(());
                }
            }
            Err(_) if jobs.iter().all(SubmittedJob::has_ending) => return Ok(()),
            Err(error) if Moment::now() - last_answer > MAX_CONTROLLER_OUTAGE => return Err(error),
            Err(error) => notices.report_failure(NoticeSubject::Squeue, &error),
        }
        wait::until_true(Some(Moment::now() + POLL_INTERVAL), || {
            wait::interrupt_count() > handled_interrupts
        });
    }
}

#[derive(PartialEq, Eq, Hash)]
enum NoticeSubject {
    Job(SlurmJobId),
    Squeue,
    Scancel,
}

/// Passes on a notice only if it differs from the last one on its subject.
struct ChangeNotices<'a> {
    last_by_subject: HashMap<NoticeSubject, String>,
    observer: &'a dyn Observer,
}

impl ChangeNotices<'_> {
    fn report(&mut self, subject: NoticeSubject, notice: String) {
        let last = self.last_by_subject.insert(subject, notice.clone());
        if last.as_ref() != Some(&notice) {
            self.observer.on_event(Event::Notice(notice));
        }
    }

    fn report_failure(&mut self, command: NoticeSubject, error: &anyhow::Error) {
        if !error.is::<Interrupted>() {
            self.report(command, format!("{error:#}; trying again"));
        }
    }
}
