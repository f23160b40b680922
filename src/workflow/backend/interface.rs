//! The `Backend` trait, which holds everything that differs between the places where an `apply`
//! can measure.

use anyhow::Result;

use crate::engine::{ApplyAbort, Event, JobSpec, Observer};
use crate::manifest::{LoadPurpose, Manifest};
use crate::results::ResultsFolder;

/// One scenario to measure, and the folder on this machine that receives its results.
pub struct ScenarioJob<'a> {
    pub manifest: &'a Manifest,
    pub spec: &'a JobSpec,
    pub folder: ResultsFolder,
}

/// A place where scenarios are measured. The default methods suit another machine.
pub trait Backend {
    /// How manifests are loaded on this machine. Another machine has its own environment, so for
    /// it they are only checked here, and loaded again there.
    fn load_purpose(&self) -> LoadPurpose {
        LoadPurpose::Check
    }

    /// Fails if the scenario is known to be unable to run. Another machine only finds out what it
    /// lacks when the scenario arrives there.
    fn check_requirements(&self, _manifest: &Manifest) -> Result<()> {
        Ok(())
    }

    /// Whether [`measure`](Self::measure) calls `before_first_write`. If it does not, the caller
    /// has to set up the results folder beforehand.
    fn announces_first_write(&self) -> bool {
        false
    }

    /// Whether an `apply` that ended in an error without any results has still left something
    /// that `--resume` can use.
    fn is_resumable_after_error(&self) -> bool {
        false
    }

    /// Measures the scenarios and stores their runs, adding to any that are stored already.
    /// Returns `None` if every planned run took place.
    fn measure(
        &self,
        jobs: &[ScenarioJob],
        before_first_write: &dyn Fn() -> Result<()>,
        observer: &dyn Observer,
    ) -> Result<Option<ApplyAbort>>;
}

/// Measures one scenario after another, and stops at the first that is aborted.
pub fn measure_in_order(
    jobs: &[ScenarioJob],
    observer: &dyn Observer,
    measure_scenario: impl Fn(&ScenarioJob) -> Result<Option<ApplyAbort>>,
) -> Result<Option<ApplyAbort>> {
    for job in jobs {
        if let Some(name) = &job.spec.member {
            observer.on_event(Event::Notice(format!("== {name}")));
        }
        if let Some(abort) = measure_scenario(job)? {
            return Ok(Some(abort));
        }
    }
    Ok(None)
}
