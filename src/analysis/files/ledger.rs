//! Adds a sweep's levers to a ledger, and looks up the results that decided a lever.

use std::path::Path;

use anyhow::{Result, ensure};

use super::history::ensure_finished;
use crate::analysis::evaluate::judge;
use crate::analysis::lever_evidence::LeverEvidence;
use crate::analysis::sweep_decisions::{LeverMetricError, find_metric, levers_from_sweep};
use crate::manifest::{Ledger, Lever, LeverStatus};
use crate::results::{Case, ResultsFolder, StoredResults, history};

/// The new text of a ledger, which has not been written yet.
pub struct LedgerUpdate<'a> {
    path: &'a Path,
    text: String,
    /// The levers that the ledger had decided already, and that are left as they are.
    pub already_decided: Vec<String>,
}

impl<'a> LedgerUpdate<'a> {
    /// Decides the levers of the results at `sweep`, for the ledger at `path`, which need not
    /// exist.
    ///
    /// Results folders are seldom committed, so this copies the sweep's results into a history
    /// beside the ledger, and the new levers refer to that copy.
    pub fn from_sweep(path: &'a Path, sweep: &Path, metric_name: Option<&str>) -> Result<Self> {
        let results = StoredResults::read(sweep)?;
        ensure!(
            results.reference.is_none(),
            "a lever is decided by arms that were run in turns, and these were not"
        );
        ensure_finished(&results, sweep)?;
        let judged = judge(results.clone())?;
        ensure!(
            !judged.design.arms.candidates.is_empty(),
            "{} compares no arm with a baseline",
            sweep.display()
        );
        let mut levers = levers_from_sweep(&judged, metric_name)?;
        // An invalid ledger must be refused before anything is copied.
        if path.exists() {
            Ledger::load(path)?;
        }

        let copy = history::add(&path.with_extension("results"), results)?;
        let relative_copy = copy.strip_prefix(parent_dir(path)).unwrap_or(&copy);
        for (_, lever) in &mut levers {
            lever.results = Some(relative_copy.to_string_lossy().into_owned());
        }
        let (text, already_decided) = Ledger::with_added(path, levers)?;
        Ok(Self {
            path,
            text,
            already_decided,
        })
    }

    /// Replaces the ledger's file atomically.
    pub fn write(self) -> Result<()> {
        let file_name = self.path.file_name().unwrap_or_default().to_string_lossy();
        // The parent of a bare file name is the empty path, which `.` makes usable.
        let folder = ResultsFolder::at(&parent_dir(self.path).join("."))?;
        folder.write(&file_name, &self.text)
    }
}

fn parent_dir(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Why a kept or closed lever has no evidence.
#[derive(Debug, thiserror::Error)]
pub enum LeverEvidenceError {
    #[error("a kept or closed lever needs the `results` and the `metric` that decided it")]
    NotCited,
    #[error("{0:#}")]
    UnusableResults(anyhow::Error),
    #[error(transparent)]
    Metric(#[from] LeverMetricError),
    #[error("these results do not compare {} on {metric}", .case.qualify(.arm))]
    NotCompared {
        arm: String,
        case: Case,
        metric: String,
    },
}

impl LeverEvidence {
    /// Reads and judges the results that `lever` cites. `name` is the lever's name in `ledger`. Only
    /// an untried lever may cite results that have no value for it.
    pub fn read(ledger: &Ledger, name: &str, lever: &Lever) -> Result<Self, LeverEvidenceError> {
        let (Some(results), Some(metric_name)) = (&lever.results, &lever.metric) else {
            return Err(LeverEvidenceError::NotCited);
        };
        let sweep = StoredResults::read(&ledger.dir().join(results))
            .and_then(judge)
            .map_err(LeverEvidenceError::UnusableResults)?;
        let metric = find_metric(&sweep.summary, metric_name)?;
        let arm = lever.arm.as_deref().unwrap_or(name);
        let evidence = Self::new(&sweep, metric, &lever.case, arm);
        if evidence.result.is_none() && lever.status != LeverStatus::Untried {
            return Err(LeverEvidenceError::NotCompared {
                arm: arm.into(),
                case: lever.case.clone(),
                metric: metric_name.clone(),
            });
        }
        Ok(evidence)
    }
}
