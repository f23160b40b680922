//! Builds an experiment from two files that another benchmark tool wrote.

use super::merge_separate_results::{CaseSelection, SideData, as_stored_run, merge_sides};
use crate::analysis::design::{Arms, ComparisonSide, Design, LookPlan};
use crate::analysis::experiment::{Baseline, Experiment, Pairing, StoredOrigin};
use crate::analysis::reasons::{Mismatch, Warning};
use crate::analysis::scenario_info::{ArtifactInfo, ScenarioInfo};
use crate::manifest::Gates;
use crate::results::import::PairedImports;
use crate::results::{FORMAT, Provenance};

/// The experiment is named after the tool. `source` is the path of the baseline's file.
pub fn from_imports(imports: PairedImports, source: String, gates: Gates) -> Experiment {
    let import_warnings = import_warnings(&imports, &gates);
    let baseline = SideData {
        side: ComparisonSide::Baseline,
        metrics: imports.baseline.annotated_metrics(),
        runs: imports.baseline.runs.iter().map(as_stored_run).collect(),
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
        candidate_is_unfinished: false,
    };
    let arms = Arms::two_sides(ComparisonSide::Baseline);
    let arm_names = arms.names().into_iter();
    let artifacts = arm_names.map(|arm| (arm.to_owned(), ArtifactInfo::default()));
    Experiment {
        info: ScenarioInfo {
            name: imports.tool.to_string(),
            artifacts: artifacts.collect(),
            ..ScenarioInfo::default()
        },
        design: Design {
            arms,
            cases: merged.cases,
            gates,
            looks: LookPlan::single_look(),
            allowed_failures: 0,
            declared_gaps: Vec::new(),
        },
        baseline: Baseline::Stored(StoredOrigin::OtherTool, pairing),
        provenance: Provenance {
            format: FORMAT,
            runner: env!("CARGO_PKG_VERSION").into(),
            metrics: merged.metrics,
            ..Provenance::default()
        },
        runs: merged.runs,
    }
}

fn import_warnings(imports: &PairedImports, gates: &Gates) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if !imports.setting_differences.is_empty() {
        warnings.push(Warning::SettingsDiffer(imports.setting_differences.clone()));
    }
    if imports.tool.samples_one_launch() {
        warnings.push(Warning::SamplesFromOneLaunch);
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
