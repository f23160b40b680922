//! Groups the rows of two imports into the same cases, and finds the labels in which they differ.

use std::fmt;

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;

use super::row::{BenchmarkTool, CASE_LABEL, Import};
use super::runs::ImportedRuns;

/// Labels that say where or on what a benchmark ran. If one differs between the two sides, then
/// more than the build differs.
const ENVIRONMENT_LABELS: [&str; 9] = [
    "cpu",
    "goos",
    "goarch",
    "cpu_info",
    "gpu_info",
    "model_type",
    "model",
    "host_name",
    "host",
];

/// Two imports whose runs are divided into cases by the same labels.
pub struct PairedImports {
    pub tool: BenchmarkTool,
    pub baseline: ImportedRuns,
    pub candidate: ImportedRuns,
    /// Differences in the host or the model, which make the two sides incomparable.
    pub environment_differences: Vec<LabelDifference>,
    /// Differences in any other label, which may be the very thing that is being compared.
    pub setting_differences: Vec<LabelDifference>,
}

/// A label that has one value throughout the baseline, and another throughout the candidate.
#[derive(Clone, Debug)]
pub struct LabelDifference {
    label: String,
    baseline: String,
    candidate: String,
}

impl fmt::Display for LabelDifference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} was {}, and is {}",
            self.label, self.baseline, self.candidate
        )
    }
}

/// Pairs two imports from the same tool. The labels in `case_keys` identify a case. If there are
/// none, a case is identified by the benchmark's name and by every label that varies within a file.
pub fn pair(baseline: &Import, candidate: &Import, case_keys: &[String]) -> Result<PairedImports> {
    ensure!(
        baseline.tool == candidate.tool,
        "one file is from {} and the other from {}",
        baseline.tool,
        candidate.tool
    );
    let rows = baseline.rows.iter().chain(&candidate.rows);
    let labels: IndexSet<&String> = rows.flat_map(|row| row.labels.keys()).collect();
    if let Some(unknown) = case_keys.iter().find(|key| !labels.contains(key)) {
        bail!("--key: no row has the field `{unknown}`");
    }

    let mut case_labels = Vec::new();
    let mut environment_differences = Vec::new();
    let mut setting_differences = Vec::new();
    for label in labels {
        let identifies_case = if case_keys.is_empty() {
            identifies_case_by_default(label, baseline, candidate)
        } else {
            case_keys.contains(label)
        };
        if identifies_case {
            case_labels.push(label.as_str());
        }
        if let Some(difference) = label_difference(label, baseline, candidate) {
            if ENVIRONMENT_LABELS.contains(&label.as_str()) {
                environment_differences.push(difference);
            } else {
                setting_differences.push(difference);
            }
        }
    }
    Ok(PairedImports {
        tool: baseline.tool,
        baseline: ImportedRuns::from_rows(&baseline.rows, &case_labels),
        candidate: ImportedRuns::from_rows(&candidate.rows, &case_labels),
        environment_differences,
        setting_differences,
    })
}

fn identifies_case_by_default(label: &str, baseline: &Import, candidate: &Import) -> bool {
    if varies(label, baseline) || varies(label, candidate) {
        return true;
    }
    if label != CASE_LABEL {
        return false;
    }
    // hyperfine names a benchmark by its command, and `./old` against `./new` is a single case.
    baseline.tool != BenchmarkTool::Hyperfine
        || distinct_values(label, baseline) == distinct_values(label, candidate)
}

fn label_difference(label: &str, baseline: &Import, candidate: &Import) -> Option<LabelDifference> {
    let before = baseline.rows.first()?.labels.get(label)?;
    let after = candidate.rows.first()?.labels.get(label)?;
    if before == after || varies(label, baseline) || varies(label, candidate) {
        return None;
    }
    Some(LabelDifference {
        label: label.into(),
        baseline: before.clone(),
        candidate: after.clone(),
    })
}

fn varies(label: &str, import: &Import) -> bool {
    distinct_values(label, import).len() > 1
}

/// The values that `label` has in the rows of `import`, with `None` if some row lacks the label.
fn distinct_values<'a>(label: &str, import: &'a Import) -> IndexSet<Option<&'a String>> {
    let rows = import.rows.iter();
    rows.map(|row| row.labels.get(label)).collect()
}
