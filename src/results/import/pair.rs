//! Gives the rows of two imports the same cases and the same metrics.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::cargo_bench::remove_ignored_tests;
use super::case_labels::{LabelDifference, LabelledSides, SplitCase};
use super::row::Import;
use super::runs::ImportedRuns;
use super::tool::BenchmarkTool;

/// A metric in a case is summarised and compared, which takes as much memory as this many results.
const RESULTS_PER_COMPARISON: usize = 5;
const MAX_RESULTS_WITH_COMPARISONS: usize = 225_000;

/// Two imports whose runs are divided into cases by the same labels.
pub struct PairedImports {
    pub tool: BenchmarkTool,
    pub baseline: ImportedRuns,
    pub candidate: ImportedRuns,
    /// Differences in the host, the model, the unit or the status, which prevent a comparison.
    pub environment_differences: Vec<LabelDifference>,
    /// Differences in any other label, which may be the very thing that is being compared.
    pub setting_differences: Vec<LabelDifference>,
    pub split_cases: Vec<SplitCase>,
}

/// Pairs two imports from the same tool. The labels in `case_keys` identify a case. If there are
/// none, a case is identified by the benchmark's name and by the labels that vary within a file.
pub fn pair(
    mut baseline: Import,
    mut candidate: Import,
    case_keys: &[String],
) -> Result<PairedImports> {
    ensure!(
        baseline.tool == candidate.tool,
        "one file is from {} and the other from {}",
        baseline.tool,
        candidate.tool
    );
    if baseline.tool == BenchmarkTool::CargoBench {
        remove_ignored_tests([&mut baseline, &mut candidate]);
    }
    rename_colliding_metrics([&mut baseline, &mut candidate]);

    let sides = LabelledSides {
        baseline: &baseline,
        candidate: &candidate,
    };
    let case_labels;
    let mut split_cases = Vec::new();
    if case_keys.is_empty() {
        case_labels = sides.inferred_case_labels();
        split_cases = sides.split_cases(&case_labels);
    } else {
        case_labels = sides.given_case_labels(case_keys)?;
    }
    let differences = sides.differences(&case_labels).into_iter();
    let (environment_differences, setting_differences) =
        differences.partition(LabelDifference::prevents_comparison);

    // The rows are freed as they become runs, so the labels can no longer borrow from them.
    let case_labels: Vec<String> = case_labels.into_iter().map(String::from).collect();
    let case_labels: Vec<&str> = case_labels.iter().map(String::as_str).collect();
    let tool = baseline.tool;
    let baseline_runs = ImportedRuns::new(baseline, &case_labels);
    let mut candidate_runs = ImportedRuns::new(candidate, &case_labels);
    candidate_runs.adopt_definitions(&baseline_runs);
    check_number_of_comparisons(&baseline_runs, &candidate_runs)?;
    Ok(PairedImports {
        tool,
        baseline: baseline_runs,
        candidate: candidate_runs,
        environment_differences,
        setting_differences,
        split_cases,
    })
}

/// `candidate` has the metrics of both sides.
fn check_number_of_comparisons(baseline: &ImportedRuns, candidate: &ImportedRuns) -> Result<()> {
    let runs = baseline.runs.iter().chain(&candidate.runs);
    let cases = runs.map(|run| &run.case).collect::<HashSet<_>>().len();
    let metrics = candidate.metrics.len();
    let results = baseline.runs.len().max(candidate.runs.len());
    ensure!(
        results + RESULTS_PER_COMPARISON * cases * metrics <= MAX_RESULTS_WITH_COMPARISONS,
        "the number of results ({results}), plus 5 for each case ({cases}) times each metric \
         ({metrics}), exceeds 225,000; split the files, or name the fields that make a case with `--key`"
    );
    Ok(())
}

/// Numbers the metrics that have one name but different sources, such as Go's `B/op` and a custom
/// unit `bytes`, which becomes `bytes_2`. A metric that the format defines keeps its name.
fn rename_colliding_metrics(imports: [&mut Import; 2]) {
    let mut sources_by_name: IndexMap<String, Vec<(bool, String)>> = IndexMap::new();
    let rows = imports.iter().flat_map(|import| &import.rows);
    for metric in rows.flat_map(|row| &row.values).map(|value| &value.metric) {
        let sources = sources_by_name.entry(metric.name.clone()).or_default();
        if !sources.iter().any(|(_, source)| *source == metric.source) {
            // Only the metrics that the format defines have a unit.
            let is_custom = metric.unit == Default::default();
            sources.push((is_custom, metric.source.clone()));
        }
    }

    let mut new_names: IndexMap<(String, String), String> = IndexMap::new();
    for (name, sources) in &sources_by_name {
        let mut sources = sources.clone();
        sources.sort();
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let free_names = numbered.filter(|new_name| !sources_by_name.contains_key(new_name));
        for ((_, source), new_name) in sources.into_iter().skip(1).zip(free_names) {
            new_names.insert((name.clone(), source), new_name);
        }
    }
    if new_names.is_empty() {
        return;
    }
    let rows = imports.into_iter().flat_map(|import| &mut import.rows);
    for value in rows.flat_map(|row| &mut row.values) {
        let metric = &value.metric;
        if let Some(new_name) = new_names.get(&(metric.name.clone(), metric.source.clone())) {
            Rc::make_mut(&mut value.metric).name = new_name.clone();
        }
    }
}
