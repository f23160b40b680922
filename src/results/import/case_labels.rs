//! Decides which labels of two imports identify a case, and finds the others in which they differ.
//!
//! Only measured rows take part in this. A failed row often has other labels than the rest, such as
//! a message, which must not move it or them to a case of its own.

use std::collections::{HashMap, HashSet};
use std::fmt;

use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};

use super::json_lines::{ID_FIELD, SETTING_FIELDS};
use super::json_status::is_status_field;
use super::row::{CASE_LABEL, Import, ImportedRow};
use super::tool::BenchmarkTool;
use crate::results::Case;

/// Labels that say where, on what or in which unit a benchmark was measured. If one differs between
/// the two sides, then more than the build differs.
const ENVIRONMENT_LABELS: [&str; 11] = [
    "cpu",
    "goos",
    "goarch",
    "cpu_info",
    "gpu_info",
    "model_type",
    "model",
    "host_name",
    "host",
    "unit",
    "time_unit",
];

/// The label that holds the package of a Go benchmark.
const PACKAGE_LABEL: &str = "pkg";

/// A label that has one value in the baseline, and another in the candidate.
#[derive(Clone, Debug)]
pub struct LabelDifference {
    label: String,
    baseline: String,
    candidate: String,
}

impl LabelDifference {
    pub(super) fn prevents_comparison(&self) -> bool {
        ENVIRONMENT_LABELS.contains(&self.label.as_str()) || is_status_field(&self.label)
    }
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

/// A case that only the candidate has, and whose runs may belong to a case of the baseline. A text
/// such as `"note": "retried"` in the slow runs would otherwise take them out of the comparison.
#[derive(Clone, Debug, PartialEq)]
pub struct SplitCase {
    pub case: Case,
    pub runs: usize,
}

pub struct LabelledSides<'a> {
    pub baseline: &'a Import,
    pub candidate: &'a Import,
}

impl<'a> LabelledSides<'a> {
    /// The labels in `case_keys`, in the order in which the rows have them.
    pub fn given_case_labels(&self, case_keys: &[String]) -> Result<Vec<&'a str>> {
        let mut labels = self.all_labels();
        if let Some(unknown) = case_keys.iter().find(|key| !labels.contains(key.as_str())) {
            bail!("--key: no row has the field `{unknown}`");
        }
        labels.retain(|label| case_keys.iter().any(|key| key == label));
        Ok(labels.into_iter().collect())
    }

    pub fn inferred_case_labels(&self) -> Vec<&'a str> {
        let labels = self.all_labels().into_iter();
        labels.filter(|label| self.identifies_case(label)).collect()
    }

    fn all_labels(&self) -> IndexSet<&'a str> {
        let rows = self.baseline.rows.iter().chain(&self.candidate.rows);
        let labels = rows.flat_map(|row| row.labels.keys());
        labels.map(String::as_str).collect()
    }

    fn identifies_case(&self, label: &str) -> bool {
        let before = distinct_values(label, self.baseline);
        let after = distinct_values(label, self.candidate);
        let varies = before.len() > 1 || after.len() > 1;
        let shares_value = before.intersection(&after).any(Option::is_some);
        let either_side = |test: fn(&str, &Import) -> bool| {
            test(label, self.baseline) || test(label, self.candidate)
        };
        match (self.baseline.tool, label) {
            // hyperfine names a benchmark by its command, and `./old` against `./new` is one case.
            (BenchmarkTool::Hyperfine, CASE_LABEL) => varies || shares_value,
            (_, CASE_LABEL) => true,
            (BenchmarkTool::JsonLines, ID_FIELD) => {
                varies && shares_value && either_side(has_rows_with_equal_labels)
            }
            // A benchmark's own output, such as `seed: 81`, can have the form of a configuration
            // line. It is new in each file, and is not needed to tell any two results apart.
            (BenchmarkTool::Go, _) => {
                varies && (shares_value || either_side(separates_results_of_one_name))
            }
            _ => varies,
        }
    }

    /// The labels outside `case_labels` that have no value in common between the two sides.
    pub fn differences(&self, case_labels: &[&str]) -> Vec<LabelDifference> {
        let mut differences = Vec::new();
        for label in self.all_labels() {
            let is_id = self.baseline.tool == BenchmarkTool::JsonLines && label == ID_FIELD;
            let before = distinct_values(label, self.baseline);
            let after = distinct_values(label, self.candidate);
            let varies = before.len() > 1 || after.len() > 1;
            if is_id || (varies && case_labels.contains(&label)) {
                continue;
            }
            if let Some(baseline) = before.iter().flatten().next()
                && let Some(candidate) = after.iter().flatten().next()
                && !before.intersection(&after).any(Option::is_some)
            {
                differences.push(LabelDifference {
                    label: label.into(),
                    baseline: baseline.to_string(),
                    candidate: candidate.to_string(),
                });
            }
        }
        differences
    }

    /// The candidate's new cases that differ from one of the baseline's only in free-form labels,
    /// if that case has lost runs or if no case of the baseline has those labels.
    pub fn split_cases(&self, case_labels: &[&str]) -> Vec<SplitCase> {
        let tool = self.baseline.tool;
        if !matches!(tool, BenchmarkTool::Go | BenchmarkTool::JsonLines) {
            return Vec::new();
        }
        let before = count_by_case(self.baseline, case_labels);
        let after = count_by_case(self.candidate, case_labels);
        let mut siblings_by_identity: HashMap<Case, Vec<&Case>> = HashMap::new();
        for case in before.keys() {
            let siblings = siblings_by_identity.entry(without_free_form_labels(case));
            siblings.or_default().push(case);
        }

        let mut split_cases = Vec::new();
        for (case, &runs) in after.iter().filter(|(case, _)| !before.contains_key(*case)) {
            let Some(siblings) = siblings_by_identity.get(&without_free_form_labels(case)) else {
                continue;
            };
            let has_lost_runs = |sibling: &&Case| after.get(*sibling) < before.get(*sibling);
            let has_same_labels = |sibling: &&Case| sibling.0.keys().eq(case.0.keys());
            if siblings.iter().any(has_lost_runs) || !siblings.iter().any(has_same_labels) {
                let case = case.clone();
                split_cases.push(SplitCase { case, runs });
            }
        }
        split_cases
    }
}

pub fn case_of(row: &ImportedRow, case_labels: &[&str]) -> Case {
    let mut case = Case(serde_json::Map::with_capacity(case_labels.len()));
    for &label in case_labels {
        if let Some(value) = row.labels.get(label) {
            case.0.insert(label.into(), value.as_str().into());
        }
    }
    case
}

/// `case` with only the labels that are known to say what was run.
fn without_free_form_labels(case: &Case) -> Case {
    let mut known = case.clone();
    known.0.retain(|label, _| {
        label == CASE_LABEL || label == PACKAGE_LABEL || SETTING_FIELDS.contains(&label.as_str())
    });
    known
}

fn count_by_case(import: &Import, case_labels: &[&str]) -> IndexMap<Case, usize> {
    let mut counts = IndexMap::new();
    for row in import.measured_rows() {
        *counts.entry(case_of(row, case_labels)).or_default() += 1;
    }
    counts
}

/// The values that `label` has in the rows of `import`, with `None` if some row lacks the label.
fn distinct_values<'a>(label: &str, import: &'a Import) -> IndexSet<Option<&'a String>> {
    let rows = import.measured_rows();
    rows.map(|row| row.labels.get(label)).collect()
}

/// Whether two rows that have `label` agree in all their labels, so that it is not a run's own id.
fn has_rows_with_equal_labels(label: &str, import: &Import) -> bool {
    let mut seen = HashSet::new();
    for row in import.measured_rows() {
        if row.labels.contains_key(label) && !seen.insert(row.labels.as_slice()) {
            return true;
        }
    }
    false
}

/// Whether some benchmark has results under two different values of `label`.
fn separates_results_of_one_name(label: &str, import: &Import) -> bool {
    let mut values_by_name = HashMap::new();
    for row in import.measured_rows() {
        let value = row.labels.get(label);
        let first_value = values_by_name.entry(row.labels.get(CASE_LABEL));
        if *first_value.or_insert(value) != value {
            return true;
        }
    }
    false
}
