//! Judges a candidate against a baseline that was measured separately, for `runner compare`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::no_shared_case::{CaseSource, NoSharedCase};
use crate::analysis::adapters::{self, CaseSelection};
use crate::analysis::comparability::select_baseline;
use crate::analysis::evaluate::{JudgedScenario, evaluate};
use crate::analysis::experiment::Experiment;
use crate::analysis::reasons::UnjudgedResults;
use crate::manifest::{GateOverrides, Gates, Scenario};
use crate::results::import::{self, BenchmarkTool, ReadOptions};
use crate::results::{Better, Metric, ResultsFolder, RunStatus, StoredBaseline, StoredResults};

/// What to compare, and by which rules.
pub struct CompareRequest {
    /// A results folder, a history, an entry of a history, or another tool's output.
    pub baseline: PathBuf,
    /// A results folder, or output of the same tool as the baseline's. If this is `None`, the
    /// baseline is a hyperfine export whose commands are compared with each other.
    pub candidate: Option<PathBuf>,
    /// The command of that export that the others are compared with. It is the first by default.
    pub reference: Option<String>,
    /// The tool that wrote both sides. It is detected if this is `None`.
    pub tool: Option<BenchmarkTool>,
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

impl CompareRequest {
    fn read_options(&self) -> ReadOptions<'_> {
        ReadOptions {
            tool: self.tool,
            case_keys: &self.case_keys,
        }
    }
}

/// Reads the two sides that `request` names, and judges the cases that they have in common.
pub fn compare(request: &CompareRequest) -> Result<JudgedScenario> {
    let (experiment, overrides) = match &request.candidate {
        Some(candidate) if holds_results(candidate)? => read_results(request, candidate)?,
        Some(candidate) => read_imports(request, candidate)?,
        None => read_commands(request)?,
    };
    let mut cases = experiment.design.cases.clone();
    if let Some(pairing) = experiment.baseline.pairing() {
        cases.extend_from_slice(&pairing.missing_cases);
        cases.extend_from_slice(&pairing.new_cases);
    }
    let judged = evaluate(experiment);
    if let Some(overrides) = overrides {
        overrides.check(&cases, &judged.summary.provenance.metrics)?;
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
fn read_results(
    request: &CompareRequest,
    candidate_path: &Path,
) -> Result<(Experiment, Option<GateOverrides>)> {
    ensure!(
        request.tool.is_none(),
        "--from is for another tool's files, and {} is a results folder",
        candidate_path.display()
    );
    let mut candidate = StoredResults::read(candidate_path)?;
    candidate.provenance.ensure_is_evidence()?;
    let baseline = select_baseline(StoredBaseline::read(&request.baseline)?, &candidate);
    ensure!(
        !baseline.entries.is_empty(),
        "{} has no entry of the scenario {} that is older than these results",
        baseline.source,
        candidate.scenario_name()
    );
    override_directions(&mut candidate.provenance.metrics, request)?;
    let overrides = load_gate_overrides(request)?;

    let scenario = Scenario::from_resolved(&candidate.scenario)?;
    let mut experiment =
        adapters::from_stored_baseline(&scenario, &candidate, &baseline, CaseSelection::Shared);
    ensure_shared_case(&experiment, CaseSource::Matrix)?;
    if let Some(overrides) = &overrides {
        experiment.design.gates = overrides.gates()?;
    }
    Ok((experiment, overrides))
}

/// The experiment for two outputs of another tool, and the gates that were given for it.
fn read_imports(
    request: &CompareRequest,
    candidate_path: &Path,
) -> Result<(Experiment, Option<GateOverrides>)> {
    ensure!(
        !holds_results(&request.baseline)?,
        "{} is not a results folder, as the baseline is",
        candidate_path.display()
    );
    let options = request.read_options();
    let baseline = import::read(&request.baseline, options)?;
    let candidate = import::read(candidate_path, options)?;
    let mut imports = import::pair(baseline, candidate, &request.case_keys)?;
    for name in override_directions(&mut imports.candidate.metrics, request)? {
        imports.candidate.guessed_directions.remove(&name);
    }
    let overrides = load_gate_overrides(request)?;

    let gates = given_gates(overrides.as_ref())?;
    let source = request.baseline.display().to_string();
    let case_source = CaseSource::Tool(imports.tool);
    let experiment = adapters::from_imports(imports, source, gates);
    ensure_shared_case(&experiment, case_source)?;
    Ok((experiment, overrides))
}

/// The experiment for the commands of one hyperfine export, and the gates that were given for it.
fn read_commands(request: &CompareRequest) -> Result<(Experiment, Option<GateOverrides>)> {
    let source = request.baseline.display().to_string();
    ensure!(
        !request.baseline.is_dir(),
        "{source} is a folder, and only a hyperfine export can be compared within itself; name the new results too"
    );
    let import = import::read(&request.baseline, request.read_options())?;
    let reference = request.reference.as_deref();
    let mut commands = import::split_commands(import, reference, &request.case_keys)
        .with_context(|| format!("cannot use {source}"))?;
    override_directions(&mut commands.runs.metrics, request)?;
    let overrides = load_gate_overrides(request)?;
    let gates = given_gates(overrides.as_ref())?;
    Ok((adapters::from_commands(commands, source, gates), overrides))
}

/// Another tool's output has no gates of its own.
fn given_gates(overrides: Option<&GateOverrides>) -> Result<Gates> {
    match overrides {
        Some(overrides) => overrides.gates(),
        None => Ok(Gates::new()),
    }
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

/// Without a shared case there is nothing to judge, unless runs failed or could not be read. That
/// may be why no case is shared, and the outcome reports it.
fn ensure_shared_case(experiment: &Experiment, source: CaseSource) -> Result<()> {
    let mut runs = experiment.runs.iter();
    let has_failure = runs.any(|run| run.status == RunStatus::Failed);
    if let Some(pairing) = experiment.baseline.pairing()
        && experiment.design.cases.is_empty()
        && !has_failure
        && !pairing.unjudged.iter().any(UnjudgedResults::is_damage)
    {
        bail!(NoSharedCase::new(pairing, source));
    }
    Ok(())
}
