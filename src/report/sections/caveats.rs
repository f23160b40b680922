//! What limits the results: the warnings, and what was not measured or not compared.

use indexmap::{IndexMap, IndexSet};

use crate::analysis::{GapReason, Summary};
use crate::report::summary_index::metric_named;

const NOT_INTERLEAVED: &str = "Not interleaved: the baseline and the candidate were measured at different times, so the state of the host may differ as well as the build.";

pub fn warnings(summary: &Summary) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(basis) = &summary.basis {
        warnings.push(NOT_INTERLEAVED.to_owned());
        for mismatch in &basis.mismatches {
            warnings.push(format!("Not comparable: {mismatch}."));
        }
    }
    warnings.extend(summary.warnings.iter().map(ToString::to_string));
    warnings
}

/// A sentence for each case or arm that only one side of the comparison has.
pub fn one_sided_gaps(summary: &Summary) -> Vec<String> {
    let gaps = summary.not_covered.iter();
    gaps.filter(|gap| matches!(gap.reason, GapReason::OnlyIn(_)))
        .map(|gap| format!("Not compared: {} is {}.", gap.subject, gap.reason))
        .collect()
}

/// Pairs of what is not covered and why. The manifest's own items come first, without a reason.
///
/// To keep the list short, subjects with the same reason share a pair, and a detail such as
/// `wake.p95` is left out if `wake` is already listed for that reason.
pub fn not_covered(summary: &Summary) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    let mut subjects_by_reason: IndexMap<&GapReason, IndexSet<String>> = IndexMap::new();
    for gap in &summary.not_covered {
        if gap.reason == GapReason::Declared {
            pairs.push((gap.subject.to_string(), String::new()));
            continue;
        }
        let subjects = subjects_by_reason.entry(&gap.reason).or_default();
        let parent = gap.subject.parent_metric();
        if !parent.is_some_and(|parent| subjects.contains(parent)) {
            subjects.insert(gap.subject.to_string());
        }
    }
    for (reason, subjects) in subjects_by_reason {
        let list = list_by_phase(summary, &subjects)
            .unwrap_or_else(|| Vec::from_iter(subjects).join(", "));
        pairs.push((list, reason.to_string()));
    }
    pairs
}

/// For example: "vram, power in the phases loaded, unloaded". Returns `None` unless `subjects` are
/// the same several metrics in each of several phases.
fn list_by_phase(summary: &Summary, subjects: &IndexSet<String>) -> Option<String> {
    let mut names = IndexSet::new();
    let mut phases = IndexSet::new();
    for subject in subjects {
        let metric = metric_named(summary, subject)?;
        names.insert(metric.name_without_phase());
        phases.insert(metric.phase.as_deref()?);
    }
    if names.len() < 2 || phases.len() < 2 || names.len() * phases.len() != subjects.len() {
        return None;
    }
    let [names, phases] = [names, phases].map(|words| Vec::from_iter(words).join(", "));
    Some(format!("{names} in the phases {phases}"))
}
