//! The backend that measures on this machine, by calling the engine in this process.

use anyhow::Result;

use super::interface::{Backend, ScenarioJob, measure_in_order};
use crate::engine::{self, ApplyAbort, ApplyJob, Observer};
use crate::manifest::{LoadPurpose, Manifest};

/// Measures on this machine. It has no options.
pub struct LocalBackend;

impl Backend for LocalBackend {
    fn load_purpose(&self) -> LoadPurpose {
        LoadPurpose::Run
    }

    fn check_requirements(&self, manifest: &Manifest) -> Result<()> {
        engine::check_requirements(manifest)
    }

    fn announces_first_write(&self) -> bool {
        true
    }

    fn measure(
        &self,
        jobs: &[ScenarioJob],
        before_first_write: &dyn Fn() -> Result<()>,
        observer: &dyn Observer,
    ) -> Result<Option<ApplyAbort>> {
        measure_in_order(jobs, observer, |job| {
            engine::apply(ApplyJob {
                manifest: job.manifest,
                spec: job.spec,
                stored_baseline: job.spec.read_stored_baseline()?,
                folder: &job.folder,
                only_case: None,
                before_first_write,
                observer,
            })
        })
    }
}
