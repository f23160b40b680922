//! Builds an experiment from the files that another benchmark tool wrote.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::merge_separate_results::{CaseSelection, SideData, as_stored_run, merge_sides};
use crate::analysis::design::{Arms, ComparisonSide, Design};
use crate::analysis::experiment::{Baseline, Experiment, Pairing, StoredOrigin};
use crate::analysis::looks::LookPlan;
use crate::analysis::reasons::{Mismatch, UnjudgedResults, Warning};
use crate::analysis::scenario_info::{ArtifactInfo, ScenarioInfo};
use crate::analysis::summary::{BasisKind, Summary};
use crate::manifest::Gates;
use crate::results::import::{BenchmarkTool, ImportedCommands, PairedImports};
use crate::results::{
    Case, FORMAT, Metric, Provenance, Readings, RunRecord, RunStatus, TestMethod,
};
use crate::stats::MIN_RUNS_FOR_INTERVAL;

/// The experiment is named after the tool. `source` is the path of the baseline's file.
pub fn from_imports(imports: PairedImports, source: String, gates: Gates) -> Experiment {
    let unjudged = unjudged_results(&imports);
    let mut import_warnings = import_warnings(&imports, &gates);
    import_warnings.extend(unjudged.iter().cloned().map(Warning::Unjudged));
    let baseline = SideData {
        side: ComparisonSide::Baseline,
        metrics: imports.baseline.annotated_metrics(),
        runs: imports
            .baseline
            .runs
            .into_iter()
            .map(as_stored_run)
            .collect(),
    };
    let candidate = SideData {
        side: ComparisonSide::Candidate,
        metrics: imports.candidate.annotated_metrics(),
        runs: imports.candidate.runs,
    };
    let merged = merge_sides(baseline, candidate, CaseSelection::Shared);

    let differences = imports.environment_differences.into_iter();
    let pairing = Pairing {
        source,
        mismatches: differences.map(Mismatch::Environment).collect(),
        warnings: [merged.warnings, import_warnings].concat(),
        one_sided: merged.one_sided,
        missing_cases: merged.missing_cases,
        new_cases: merged.new_cases,
        unjudged,
        candidate_is_unfinished: false,
    };
    let data = ImportedData {
        arms: Arms::two_sides(ComparisonSide::Baseline),
        cases: merged.cases,
        metrics: merged.metrics,
        runs: merged.runs,
    };
    data.into_experiment(imports.tool, pairing, gates)
}

/// Each command of a hyperfine export is an arm. hyperfine finishes one command before it starts the
/// next, so the arms are not interleaved. `source` is the path of the export.
pub fn from_commands(commands: ImportedCommands, source: String, gates: Gates) -> Experiment {
    let mut unjudged = Vec::new();
    if !commands.runs.unreadable.is_empty() {
        unjudged.push(UnjudgedResults::Unreadable {
            side: ComparisonSide::Candidate,
            results: commands.runs.unreadable,
        });
    }
    let pairing = Pairing {
        source,
        mismatches: Vec::new(),
        warnings: unjudged.iter().cloned().map(Warning::Unjudged).collect(),
        one_sided: Vec::new(),
        missing_cases: Vec::new(),
        new_cases: Vec::new(),
        unjudged,
        candidate_is_unfinished: false,
    };
    let data = ImportedData {
        arms: Arms {
            baseline: commands.reference,
            candidates: commands.others,
            control: None,
        },
        cases: commands.cases,
        metrics: commands.runs.metrics,
        runs: commands.runs.runs,
    };
    data.into_experiment(BenchmarkTool::Hyperfine, pairing, gates)
}

impl Summary {
    /// Whether another tool measured the runs.
    pub fn is_imported(&self) -> bool {
        let basis = self.basis.as_ref();
        basis.is_some_and(|basis| basis.kind == BasisKind::Imported)
    }

    /// Whether the arms are the commands of one export, so that no run is from a stored baseline.
    pub fn is_from_one_export(&self) -> bool {
        // `as_stored_run` gives this prefix to the runs of a baseline that has its own file.
        self.is_imported() && !self.runs.iter().any(|run| run.id.starts_with("stored-"))
    }
}

/// What another tool has measured, by arm and case.
struct ImportedData {
    arms: Arms,
    cases: Vec<Case>,
    metrics: Vec<Metric>,
    runs: Vec<RunRecord>,
}

impl ImportedData {
    fn into_experiment(self, tool: BenchmarkTool, pairing: Pairing, gates: Gates) -> Experiment {
        let arm_names = self.arms.names().into_iter();
        let artifacts = arm_names.map(|arm| (arm.to_owned(), ArtifactInfo::default()));
        Experiment {
            info: ScenarioInfo {
                name: tool.to_string(),
                artifacts: artifacts.collect(),
                ..ScenarioInfo::default()
            },
            design: Design {
                arms: self.arms,
                cases: self.cases,
                gates,
                looks: LookPlan::single_look(),
                arms_run_together: false,
                allowed_failures: 0,
                declared_gaps: Vec::new(),
            },
            baseline: Baseline::Stored(StoredOrigin::OtherTool, pairing),
            provenance: Provenance {
                format: FORMAT,
                runner: env!("CARGO_PKG_VERSION").into(),
                method: TestMethod::TTest,
                metrics: self.metrics,
                ..Provenance::default()
            },
            runs: self.runs,
        }
    }
}

fn unjudged_results(imports: &PairedImports) -> Vec<UnjudgedResults> {
    let mut unjudged = Vec::new();
    for (side, runs) in [
        (ComparisonSide::Candidate, &imports.candidate),
        (ComparisonSide::Baseline, &imports.baseline),
    ] {
        if !runs.unreadable.is_empty() {
            let results = runs.unreadable.clone();
            unjudged.push(UnjudgedResults::Unreadable { side, results });
        }
    }
    let split_cases = imports.split_cases.iter().cloned();
    unjudged.extend(split_cases.map(UnjudgedResults::SplitOff));

    let baseline_runs = imports.baseline.runs.iter();
    let usable_runs = baseline_runs
        .clone()
        .filter(|run| run.status == RunStatus::Ok);
    let other_runs = usable_runs.chain(&imports.candidate.runs);
    let mut reported_cases: HashSet<&Case> = other_runs.map(|run| &run.case).collect();
    for run in baseline_runs {
        if run.status == RunStatus::Failed && reported_cases.insert(&run.case) {
            unjudged.push(UnjudgedResults::FailedInBaseline {
                case: run.case.clone(),
                reason: run.reason.clone().unwrap_or_default(),
            });
        }
    }
    unjudged
}

/// The cases whose samples are the same on both sides. If all are, a file is being compared with
/// itself, and none is returned.
fn cases_not_run_again(imports: &PairedImports) -> Vec<Case> {
    let baseline = readings_by_case(&imports.baseline.runs);
    let candidate = readings_by_case(&imports.candidate.runs);
    let mut cases = Vec::new();
    for (&case, readings) in &candidate {
        if baseline.get(case) == Some(readings) {
            cases.push(case.clone());
        }
    }
    if cases.len() == candidate.len() {
        cases.clear();
    }
    cases
}

fn readings_by_case(runs: &[RunRecord]) -> IndexMap<&Case, Vec<&Readings>> {
    let mut by_case: IndexMap<&Case, Vec<&Readings>> = IndexMap::new();
    for run in runs {
        by_case.entry(&run.case).or_default().push(&run.readings);
    }
    by_case
}

/// Whether a case that both sides have has too few runs on one of them for a confidence interval.
fn has_case_with_too_few_runs(imports: &PairedImports) -> bool {
    let baseline = readings_by_case(&imports.baseline.runs);
    for (case, candidate_runs) in readings_by_case(&imports.candidate.runs) {
        if let Some(baseline_runs) = baseline.get(case)
            && baseline_runs.len().min(candidate_runs.len()) < MIN_RUNS_FOR_INTERVAL
        {
            return true;
        }
    }
    false
}

fn import_warnings(imports: &PairedImports, gates: &Gates) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if !imports.setting_differences.is_empty() {
        warnings.push(Warning::SettingsDiffer(imports.setting_differences.clone()));
    }
    if imports.tool.samples_one_launch() {
        warnings.push(Warning::SamplesFromOneLaunch);
    }
    if imports.tool.has_row_per_launch() && has_case_with_too_few_runs(imports) {
        warnings.push(Warning::TooFewLaunches(imports.tool));
    }
    if imports.tool == BenchmarkTool::Criterion {
        let stale_cases = cases_not_run_again(imports).into_iter();
        warnings.extend(stale_cases.map(Warning::NotRunAgain));
    }
    for metric in &imports.candidate.metrics {
        let is_guessed = imports.candidate.guessed_directions.contains(&metric.name);
        if is_guessed && has_regression_gate(gates, &metric.name) {
            warnings.push(Warning::GuessedDirection {
                metric: metric.name.clone(),
                better: metric.better,
            });
        }
    }
    warnings
}

fn has_regression_gate(gates: &Gates, metric_name: &str) -> bool {
    gates
        .iter()
        .any(|(name, gate)| gate.max_regression.is_some() && gate.metric(name) == metric_name)
}
