//! The sentences that say why a build is worse: in which process, thread and function.

use super::contributions::process_sentences;
use super::profiles::function_sentence;
use crate::analysis::{Outcome, ScenarioResults};
use crate::report::regressions::regressions;

const EXPLAIN_HINT: &str =
    "To find the functions that changed, run `runner explain` on the results folder.";

pub fn cause_sentences(scenario: &ScenarioResults) -> Vec<String> {
    let mut sentences = process_sentences(&scenario.judged.summary);
    sentences.extend(scenario.profiles.iter().filter_map(function_sentence));
    sentences
}

/// What to do next, if a gate failed on a regression that a profiler has not yet looked into.
pub fn cause_hint(scenario: &ScenarioResults) -> Option<String> {
    let summary = &scenario.judged.summary;
    let can_be_profiled = summary.basis.is_none() && scenario.folder.is_some();
    if !can_be_profiled || !scenario.profiles.is_empty() || summary.outcome != Outcome::Fail {
        return None;
    }
    let worse = regressions(&scenario.judged.design, summary);
    let is_gated = worse.iter().any(|(_, comparison)| comparison.gated);
    is_gated.then(|| EXPLAIN_HINT.into())
}
