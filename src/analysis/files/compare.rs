//! Judges a candidate against a baseline that was measured separately, for `runner compare`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::analysis::adapters::{self, CaseSelection};
use crate::analysis::comparability::select_baseline;
use crate::analysis::evaluate::{JudgedScenario, evaluate};
use crate::analysis::experiment::Experiment;
use crate::analysis::summary::Summary;
use crate::manifest::{GateOverrides, Gates, Scenario};
use crate::results::StoredBaseline;
use crate::results::{Better, Metric, ResultsFolder, StoredResults, import};

/// The error about having no case in common lists at most this many gaps.
const MAX_LISTED_GAPS: usize = 6;

/// What to compare, and by which rules.
pub struct CompareRequest {
    /// A results folder, a history, an entry of a history, or another tool's output.
    pub baseline: PathBuf,
    /// A results folder, or output of the same tool as the baseline's.
    pub candidate: PathBuf,
    /// A manifest whose gates are used. Any gate that is given replaces all the stored ones.
    pub gates_file: Option<PathBuf>,
    /// Regression gates, each as the name of a metric and a tolerance.
    pub max_regressions: Vec<(String, String)>,
    /// Upper bounds, each as the name of a metric and a quantity.
    pub maximums: Vec<(String, String)>,
    /// Lower bounds, each as the name of a metric and a quantity.
    pub minimums: Vec<(String, String)>,
    /// The fields that identify a case in another tool's output. They are inferred if this is
    /// empty.
    pub case_keys: Vec<String>,
    /// The names of metrics in which higher is better, whatever the candidate says.
    pub higher_is_better: Vec<String>,
    /// The same for lower. A metric that is in both lists counts as being in this one.
    pub lower_is_better: Vec<String>,
}

/// Reads the two sides that `request` names, and judges the cases that they have in common.
pub fn compare(request: &CompareRequest) -> Result<JudgedScenario> {
    let (experiment, overrides) = if holds_results(&request.candidate)? {
        read_results(request)?
    } else {
        read_imports(request)?
    };
    let judged = evaluate(experiment);
    ensure_shared_case(&judged.summary)?;
    if let Some(overrides) = overrides {
        overrides.check(&judged.design.cases, &judged.summary.provenance.metrics)?;
    }
    Ok(judged)
}

/// Whether `path` is the results folder of one scenario. That of a suite is an error.
fn holds_results(path: &Path) -> Result<bool> {
    let folder = ResultsFolder::at(path)?;
    ensure!(
        folder.read_suite()?.is_none(),
        "{} holds a suite; name one of the scenarios' folders in it",
        path.display()
    );
    Ok(folder.has_results())
}

/// The experiment for a candidate that is a results folder, and the gates that replace its own.
fn read_results(request: &CompareRequest) -> Result<(Experiment, Option<GateOverrides>)> {
    let mut candidate = StoredResults::read(&request.candidate)?;
    let baseline = select_baseline(StoredBaseline::read(&request.baseline)?, &candidate);
    override_directions(&mut candidate.provenance.metrics, request)?;
    let overrides = load_gate_overrides(request)?;

    let scenario = Scenario::from_resolved(&candidate.scenario)?;
    let mut experiment =
        adapters::from_stored_baseline(&scenario, &candidate, &baseline, CaseSelection::Shared);
    if let Some(overrides) = &overrides {
        experiment.design.gates = overrides.gates()?;
    }
    Ok((experiment, overrides))
}

/// The experiment for two outputs of another tool, and the gates that were given for it.
fn read_imports(request: &CompareRequest) -> Result<(Experiment, Option<GateOverrides>)> {
    ensure!(
        !holds_results(&request.baseline)?,
        "{} is not a results folder, as the baseline is",
        request.candidate.display()
    );
    let baseline = import::read(&request.baseline, &request.case_keys)?;
    let candidate = import::read(&request.candidate, &request.case_keys)?;
    let mut imports = import::pair(&baseline, &candidate, &request.case_keys)?;
    for name in override_directions(&mut imports.candidate.metrics, request)? {
        imports.candidate.guessed_directions.remove(&name);
    }
    let overrides = load_gate_overrides(request)?;

    let gates = match &overrides {
        Some(overrides) => overrides.gates()?,
        None => Gates::new(),
    };
    let source = request.baseline.display().to_string();
    Ok((adapters::from_imports(imports, source, gates), overrides))
}

/// Sets the directions that `request` gives, and returns the full names of the metrics that it set.
fn override_directions(metrics: &mut [Metric], request: &CompareRequest) -> Result<Vec<String>> {
    let mut overridden = Vec::new();
    for (names, better) in [
        (&request.higher_is_better, Better::Higher),
        (&request.lower_is_better, Better::Lower),
    ] {
        for name in names {
            ensure!(
                metrics.iter().any(|metric| metric.matches_name(name)),
                "there is no metric `{name}`"
            );
            for metric in metrics
                .iter_mut()
                .filter(|metric| metric.matches_name(name))
            {
                metric.better = better;
                overridden.push(metric.name.clone());
            }
        }
    }
    Ok(overridden)
}

/// The gates that `request` gives. `None` if it gives none.
fn load_gate_overrides(request: &CompareRequest) -> Result<Option<GateOverrides>> {
    let mut flags = Vec::new();
    flags.extend(gate_flags(
        "--gate",
        "max_regression",
        &request.max_regressions,
    ));
    flags.extend(gate_flags("--max", "max", &request.maximums));
    flags.extend(gate_flags("--min", "min", &request.minimums));
    if flags.is_empty() && request.gates_file.is_none() {
        return Ok(None);
    }
    GateOverrides::load(request.gates_file.as_deref(), flags.into_iter()).map(Some)
}

/// `limits` in the form that `GateOverrides` takes. `flag` is how an error names where a limit came
/// from, and `gate_key` is the key of a gate that it sets.
fn gate_flags<'a>(
    flag: &'a str,
    gate_key: &'a str,
    limits: &'a [(String, String)],
) -> impl Iterator<Item = [&'a str; 4]> {
    let limits = limits.iter();
    limits.map(move |(metric, limit)| [flag, gate_key, metric, limit])
}

fn ensure_shared_case(summary: &Summary) -> Result<()> {
    if !summary.runs.is_empty() {
        return Ok(());
    }
    let gaps: String = summary
        .not_covered
        .iter()
        .take(MAX_LISTED_GAPS)
        .map(|gap| format!("\n  {} is {}", gap.subject, gap.reason))
        .collect();
    bail!("the two sides have no case in common; `--key` says which fields make a case{gaps}")
}
