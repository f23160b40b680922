//! What a caller asks `apply` to do.

use std::path::PathBuf;

use super::backend::BackendConfig;
use super::load::ScenarioSelection;

/// The input of [`apply`](super::apply()).
pub enum ApplyRequest {
    New(NewApply),
    Resume(ResumedApply),
}

/// A request to measure a scenario or a suite from the start.
pub struct NewApply {
    pub selection: ScenarioSelection,
    /// A new or empty folder for the results. Without it, `results/NAME-TIME` is created.
    pub results_dir: Option<PathBuf>,
    pub backend: BackendConfig,
    /// The commit that names the results in a history. Without it, the manifest's note `commit` is
    /// used, or else git's HEAD.
    pub commit: Option<String>,
    /// Run a scenario even if its manifest marks it as `disruptive`.
    pub allow_disruptive: bool,
    /// Measure without the cgroup and the exit records, even where they are available.
    pub unprivileged: bool,
    /// Run each arm and case once, with short windows and without gates.
    pub smoke: bool,
}

/// A request to make the runs that an earlier `apply` left undone, with the same manifests and the
/// same backend.
pub struct ResumedApply {
    pub results_dir: PathBuf,
    /// If this is given, the request is refused unless the results were begun in the same place.
    pub expected_backend: Option<BackendConfig>,
    /// Continue even if a manifest is marked as `disruptive`. A pending teardown runs in any case.
    pub allow_disruptive: bool,
}
