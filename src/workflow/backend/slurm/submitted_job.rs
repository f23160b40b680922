//! A job that Slurm has accepted, and the decision that it is over.

use std::time::Duration;

use super::job::SlurmJob;
use super::job_files::{self, JobEnding, MAX_FILE_DELAY};
use super::job_id::SlurmJobId;
use super::queue::{QueueEntry, SlurmQueue};
use crate::platform::Moment;

pub struct SubmittedJob<'a> {
    pub id: SlurmJobId,
    pub job: &'a SlurmJob<'a>,
    /// What Slurm last said about the job, or `None` if it has not listed it.
    entry: Option<QueueEntry>,
    /// Since when every answer from Slurm has said that the job is not active.
    inactive_since: Option<Moment>,
}

impl<'a> SubmittedJob<'a> {
    pub fn new(id: SlurmJobId, job: &'a SlurmJob<'a>) -> Self {
        Self {
            id,
            job,
            entry: None,
            inactive_since: None,
        }
    }

    /// Takes in an answer from Slurm.
    pub fn update(&mut self, queue: &SlurmQueue) {
        self.entry = queue.get(&self.id).cloned();
        if self.entry.as_ref().is_some_and(QueueEntry::is_active) {
            self.inactive_since = None;
        } else if self.inactive_since.is_none() {
            self.inactive_since = Some(Moment::now());
        }
    }

    pub fn may_be_active(&self) -> bool {
        self.inactive_since.is_none()
    }

    pub fn has_ending(&self) -> bool {
        !matches!(self.job.ending(), JobEnding::Unknown)
    }

    /// Whether the job has ended, and no more of its files can be on their way here.
    pub fn is_over(&self) -> bool {
        self.inactive_since.is_some_and(|since| {
            self.has_ending() || !may_get_files(self.entry.as_ref(), Moment::now() - since)
        })
    }

    /// Slurm's state for the job, such as `TIMEOUT`.
    pub fn state(&self) -> &str {
        self.entry
            .as_ref()
            .map_or("not listed", |entry| &entry.state)
    }

    /// The line that shows the job's progress.
    pub fn status_line(&self) -> String {
        let mut line = format!("job {}, {}: {}", self.id, self.job.title, self.state());
        if let Some(node) = self.entry.as_ref().and_then(|entry| entry.node.as_ref()) {
            line += &format!(" {node}");
        }
        let stored_runs = job_files::stored_run_count(&self.job.folder);
        line += &format!(", runs stored: {stored_runs}");
        if !self.may_be_active() && !self.is_over() {
            let seconds = MAX_FILE_DELAY.as_secs();
            line += &format!("; waiting up to {seconds} s for its files");
        }
        line
    }
}

/// Whether files may still arrive from a job that has ended. One that never had a node wrote none.
fn may_get_files(entry: Option<&QueueEntry>, time_since_end: Duration) -> bool {
    let never_started = entry.is_some_and(|entry| entry.node.is_none() && !entry.is_completed());
    !never_started && time_since_end < MAX_FILE_DELAY
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_awaited_for_a_limited_time_unless_the_job_never_started() {
        let cancelled = |node: Option<&str>| QueueEntry {
            state: "CANCELLED".into(),
            node: node.map(String::from),
        };
        let minute = Duration::from_secs(60);
        for entry in [None, Some(&cancelled(Some("n1")))] {
            assert!(may_get_files(entry, minute));
            assert!(!may_get_files(entry, 2 * minute));
        }
        assert!(!may_get_files(Some(&cancelled(None)), Duration::ZERO));
    }
}
