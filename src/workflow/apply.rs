//! Run, then judge: measuring a scenario or a suite on a backend, and writing its reports.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::backend::{Backend, BackendConfig, ScenarioJob};
use super::observer::ApplyObserver;
use super::prepare::{FolderOrigin, PreparedApply, prepare};
use super::record::ApplyRecord;
use super::request::ApplyRequest;
use crate::analysis::{JudgedResults, JudgedScenario};
use crate::engine::{self, ApplyAbort, Event, JobSpec, Observer};
use crate::manifest::Manifest;
use crate::report::formats;
use crate::results::ResultsFolder;
use crate::template::secret;

/// What came of an [`apply`].
pub struct ApplyResult {
    /// The results folder as the user would type it, so possibly a relative path.
    pub results_dir: PathBuf,
    /// Why not every planned run took place, if that is so.
    pub abort: Option<ApplyAbort>,
    /// The verdicts on the stored runs, also after an abort. `None` if nothing was stored.
    pub judged: Option<JudgedResults>,
    /// Why summary.json or a report could not be written. The verdicts are valid all the same.
    pub report_error: Option<anyhow::Error>,
}

/// Measures what the request names, judges the stored runs, and writes summary.json, report.md and
/// report.html into the results folder.
///
/// An error means that the request was refused before measuring, or that the stored runs could not
/// be judged. Whatever goes wrong while measuring is returned as [`ApplyResult::abort`].
///
/// This can be called many times in one process. Two things last from one call to the next:
/// secrets stay redacted, and after an interrupt every later call is interrupted too.
pub fn apply(request: ApplyRequest, observer: &dyn ApplyObserver) -> Result<ApplyResult> {
    let resumed_dir = match &request {
        ApplyRequest::New(_) => None,
        ApplyRequest::Resume(resumed) => Some(resumed.results_dir.clone()),
    };
    let resumed = resumed_dir.as_deref().map(ResultsFolder::at).transpose()?;
    if let Err(abort) = engine::recover_first(resumed.as_ref(), observer) {
        observer.on_abort(&abort, resumed_dir.as_deref());
        return Ok(ApplyResult {
            results_dir: resumed_dir.unwrap_or_default(),
            abort: Some(abort),
            judged: None,
            report_error: None,
        });
    }
    let prepared = prepare(request, observer)?;
    measure_and_judge(&prepared, prepared.record.backend.as_backend(), observer)
}

/// Measures `manifest`, which `spec` describes, on this machine. If `results_dir` has some of its
/// runs already, only the others are made.
pub(super) fn apply_locally(
    manifest: Manifest,
    spec: JobSpec,
    results_dir: PathBuf,
    observer: &dyn ApplyObserver,
) -> Result<JudgedScenario, ApplyAbort> {
    let folder = ResultsFolder::at(&results_dir)?;
    engine::recover_first(Some(&folder), observer)?;
    let prepared = PreparedApply {
        results_dir,
        folder_origin: match ApplyRecord::read(&folder) {
            Ok(_) => FolderOrigin::Resumed,
            Err(_) => FolderOrigin::Named,
        },
        record: ApplyRecord::new(None, vec![spec], BackendConfig::Local),
        manifests: vec![manifest],
    };
    let result = measure_and_judge(&prepared, BackendConfig::Local.as_backend(), observer)?;
    if let Some(abort) = result.abort {
        return Err(abort);
    }
    let scenario = result.judged.and_then(|mut judged| judged.members.pop());
    Ok(scenario.context("nothing was run")?.judged)
}

fn measure_and_judge(
    prepared: &PreparedApply,
    backend: &dyn Backend,
    observer: &dyn ApplyObserver,
) -> Result<ApplyResult> {
    for (manifest, spec) in prepared.manifests.iter().zip(&prepared.record.specs) {
        register_secrets(manifest, spec, observer);
    }
    let active = ActiveApply::new(prepared, backend)?;

    observer.on_measuring_started();
    let measured = active.measure(observer);
    observer.on_measuring_ended();
    let abort = measured.unwrap_or_else(|error| Some(error.into()));
    if let Some(abort) = &abort {
        let is_resumable = ApplyRecord::read(&active.folder).is_ok();
        observer.on_abort(abort, is_resumable.then_some(&prepared.results_dir));
    }

    let mut result = ApplyResult {
        results_dir: prepared.results_dir.clone(),
        abort,
        judged: None,
        report_error: None,
    };
    if active.has_results()? {
        let judged = JudgedResults::read(&active.folder)?;
        result.report_error = write_reports(&judged, &active.folder).err();
        result.judged = Some(judged);
    } else {
        active.clean_up_unused_folder(result.abort.as_ref());
    }
    Ok(result)
}

/// A manifest that was only checked has not registered its secrets for redaction.
fn register_secrets(manifest: &Manifest, spec: &JobSpec, observer: &dyn Observer) {
    for name in manifest.scenario.secret_variables() {
        secret::register(name);
        if secret::occurs_in(name, &spec.scenario) {
            observer.on_event(Event::Notice(format!(
                "warning: the value of the secret {name} also occurs in the manifest, which is \
                stored with the results as it is written"
            )));
        }
    }
}

/// Stops at the first file that cannot be rendered or written.
pub(super) fn write_reports(judged: &JudgedResults, folder: &ResultsFolder) -> Result<()> {
    folder.write("summary.json", &formats::summary_json(judged)?)?;
    folder.write("report.md", &formats::markdown(judged)?)?;
    folder.write("report.html", &formats::html(judged)?)
}

/// An `apply` that is under way, and what it has done to its results folder.
struct ActiveApply<'a> {
    prepared: &'a PreparedApply,
    backend: &'a dyn Backend,
    folder: ResultsFolder,
    /// Our `apply.json` is in the folder, so whatever else is in it belongs to this `apply`. Until
    /// then, another `apply` that was given the same folder may still take it.
    owns_folder: Cell<bool>,
}

impl<'a> ActiveApply<'a> {
    fn new(prepared: &'a PreparedApply, backend: &'a dyn Backend) -> Result<Self> {
        Ok(Self {
            prepared,
            backend,
            folder: ResultsFolder::at(&prepared.results_dir)?,
            owns_folder: Cell::new(prepared.folder_origin == FolderOrigin::Resumed),
        })
    }

    fn measure(&self, observer: &dyn Observer) -> Result<Option<ApplyAbort>> {
        // Where it can be, the folder is claimed only just before the first write, so that a
        // scenario that cannot run leaves nothing behind.
        let is_suite = self.prepared.record.suite.is_some();
        if is_suite || !self.backend.announces_first_write() {
            self.check_all_scenarios()?;
            self.claim_folder()?;
        }
        if let Some(suite) = &self.prepared.record.suite {
            self.folder.initialize_suite(suite)?;
        }
        self.backend
            .measure(&self.scenario_jobs(), &|| self.claim_folder(), observer)
    }

    /// Checks every scenario before any is run, so that the last one of a suite does not turn out
    /// to lack something hours from now.
    fn check_all_scenarios(&self) -> Result<()> {
        if self.prepared.folder_origin != FolderOrigin::Resumed {
            for manifest in &self.prepared.manifests {
                self.backend.check_requirements(manifest)?;
            }
        }
        for spec in &self.prepared.record.specs {
            spec.read_stored_baseline()?;
        }
        Ok(())
    }

    /// Creates the folder and writes `apply.json` into it, unless that has been done.
    fn claim_folder(&self) -> Result<()> {
        if !self.owns_folder.get() {
            self.folder.ensure_unused()?;
            self.folder.create()?;
            self.prepared.record.write(&self.folder)?;
            self.owns_folder.set(true);
        }
        Ok(())
    }

    /// A job for each scenario. Those of a suite each get a subfolder with their name.
    fn scenario_jobs(&self) -> Vec<ScenarioJob<'a>> {
        let specs = &self.prepared.record.specs;
        let mut jobs = Vec::new();
        for (manifest, spec) in self.prepared.manifests.iter().zip(specs) {
            let folder = match &spec.member {
                Some(name) => self.folder.subfolder(name),
                None => self.folder.clone(),
            };
            jobs.push(ScenarioJob {
                manifest,
                spec,
                folder,
            });
        }
        jobs
    }

    /// Whether the folder holds results of this `apply` that can be judged.
    fn has_results(&self) -> Result<bool> {
        if !self.owns_folder.get() {
            return Ok(false);
        }
        Ok(self.folder.has_results() || self.folder.read_suite()?.is_some())
    }

    /// Removes what a new `apply` created, when it has measured nothing. After an interrupt or a
    /// lost connection, `apply.json` and therefore the folder stay, so that `--resume` works.
    fn clean_up_unused_folder(&self, abort: Option<&ApplyAbort>) {
        let origin = self.prepared.folder_origin;
        if origin == FolderOrigin::Resumed {
            return;
        }
        let owns_folder = self.owns_folder.get();
        let ended_in_error = matches!(
            abort,
            Some(ApplyAbort::InvalidManifest(_) | ApplyAbort::Error(_))
        );
        if owns_folder && ended_in_error && !self.backend.is_resumable_after_error() {
            ApplyRecord::remove(&self.folder);
        }
        // `remove_dir` only removes a folder that is empty.
        if owns_folder || origin == FolderOrigin::Generated {
            let is_removed = fs::remove_dir(&self.prepared.results_dir).is_ok();
            if is_removed && origin == FolderOrigin::Generated {
                let _ = fs::remove_dir("results");
            }
        }
    }
}

/// The engine starts the current executable again as its keeper and its watchdog, which a test
/// binary cannot be. So these tests replace the backend, and `tests/cli` covers the real ones.
#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::analysis::Outcome;
    use crate::workflow::load::ScenarioSelection;
    use crate::workflow::request::NewApply;

    struct SilentObserver;

    impl Observer for SilentObserver {
        fn on_event(&self, _event: Event) {}
    }

    impl ApplyObserver for SilentObserver {}

    /// A backend that calls a function with the results folder in place of measuring.
    struct FakeBackend<F>(F);

    impl<F: Fn(&ResultsFolder) -> Result<Option<ApplyAbort>>> Backend for FakeBackend<F> {
        fn measure(
            &self,
            jobs: &[ScenarioJob],
            _before_first_write: &dyn Fn() -> Result<()>,
            _observer: &dyn Observer,
        ) -> Result<Option<ApplyAbort>> {
            self.0(&jobs[0].folder)
        }
    }

    /// Applies a small scenario with the results in `dir/out`.
    fn apply_with(
        dir: &Path,
        measure: impl Fn(&ResultsFolder) -> Result<Option<ApplyAbort>>,
    ) -> ApplyResult {
        let path = dir.join("scenario.toml");
        let manifest = "format = 1\nname = 'test'\nlaunch.command = ['true']";
        fs::write(&path, manifest).unwrap();
        let request = ApplyRequest::New(NewApply {
            selection: ScenarioSelection {
                path,
                ..ScenarioSelection::default()
            },
            results_dir: Some(dir.join("out")),
            backend: BackendConfig::Local,
            commit: Some("test".into()),
            allow_disruptive: false,
            unprivileged: false,
            smoke: false,
        });
        let prepared = prepare(request, &SilentObserver).unwrap();
        measure_and_judge(&prepared, &FakeBackend(measure), &SilentObserver).unwrap()
    }

    fn store_fixture(name: &str, folder: &ResultsFolder) -> Result<Option<ApplyAbort>> {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stored");
        folder.initialize(&ResultsFolder::at(&fixtures.join(name))?.read()?)?;
        Ok(None)
    }

    #[test]
    fn each_call_in_one_process_judges_its_own_results_and_writes_their_reports() {
        for (fixture, expected) in [("fail", Outcome::Fail), ("pass", Outcome::Pass)] {
            let dir = tempfile::tempdir().unwrap();
            let result = apply_with(dir.path(), |folder| store_fixture(fixture, folder));
            assert!(result.abort.is_none() && result.report_error.is_none());
            assert_eq!(result.judged.unwrap().outcome(), expected);
            for name in ["apply.json", "summary.json", "report.md", "report.html"] {
                assert!(result.results_dir.join(name).is_file(), "{name}");
            }
        }
    }

    #[test]
    fn a_report_that_cannot_be_written_does_not_lose_the_verdict() {
        let dir = tempfile::tempdir().unwrap();
        let result = apply_with(dir.path(), |folder| {
            fs::create_dir(folder.path().join("report.md"))?;
            store_fixture("pass", folder)
        });
        assert!(result.report_error.is_some());
        assert_eq!(result.judged.unwrap().outcome(), Outcome::Pass);
    }

    #[test]
    fn without_results_the_folder_stays_only_if_it_is_worth_resuming() {
        let dir = tempfile::tempdir().unwrap();
        let failed = apply_with(dir.path(), |_| anyhow::bail!("the disk is full"));
        assert!(matches!(failed.abort, Some(ApplyAbort::Error(_))));
        assert!(failed.judged.is_none() && !failed.results_dir.exists());

        let interrupted = apply_with(dir.path(), |_| Ok(Some(ApplyAbort::Interrupted)));
        assert!(interrupted.judged.is_none());
        assert!(interrupted.results_dir.join("apply.json").is_file());
    }
}
